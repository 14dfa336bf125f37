"""The settings of a model, which are saved with it, and those of the pipeline.

Unlike a model's, the pipeline's may differ from one start to the next.
"""

import difflib
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from streamclf.errors import SettingsError
from streamclf.options import option
from streamclf.rules import Rule, read_rules

SERVICE_RETENTION = 7 * 24 * 3600.0
KEEP_EXAMPLES = 1024

STATIC, NO_ENCODER = "static", "none"
MASKS, DEFAULT_MASK, NO_MASK = ("card", "iban", "email", "phone"), ("card", "iban"), ("none",)
Mask = Annotated[
    tuple[str, ...] | str,
    option(
        "What is replaced by a placeholder before a text is stored or learned: any of "
        "card,iban,email,phone, or none.",
        "KIND,...",
    ),
]


LearnerSpec = str
"""A learner's name, then any settings of its own: `knn` or `knn:k=5,window=20000`."""


class TransformerFiles(Struct, frozen=True):
    """The identity of a transformer, which a saved model keeps to find the same files again."""

    weights: str
    """An ONNX file, or a pattern for PyTorch's files."""
    revision: str | None
    """The commit on the hub."""
    sha256: str
    encoder: str = ""
    """The setting that named the files."""
    names: tuple[str, ...] = ()
    prefix: str | None = None
    """What is put before each text. With None, the model's default prompt."""
    unchecked: bool = False
    """The ONNX model is read as release 0.3.0 read it, whatever its conventions."""

    @property
    def is_onnx(self) -> bool:
        return self.weights.endswith(".onnx")


def split_encoder(encoder: str) -> tuple[str, str | None]:
    """The name and the prefix in `NAME` or `NAME:prefix=TEXT`."""
    name, given, prefix = encoder.partition(":prefix=")
    return name, prefix if given else None


class ModelSettings(Struct, frozen=True, forbid_unknown_fields=True):
    learners: Annotated[
        tuple[LearnerSpec, ...],
        option(
            "A learner, as NAME or NAME:SETTING=VALUE,... Give one to use it alone. "
            "With none, the default ensemble runs."
        ),
    ] = ()
    multi_label: Annotated[bool, option("A document has no, one or several classes.")] = False
    encoder: Annotated[
        str,
        option(
            "Where meaning comes from: static (pretrained word vectors), none, or a "
            "sentence-transformers or ONNX model, by its name on the Hugging Face hub or its "
            "folder. NAME:prefix=TEXT puts TEXT before each document.",
            "NAME",
            min_length=1,
        ),
    ] = STATIC
    weighting: Annotated[
        Literal["tf-idf", "counts"], option("How much each term of a document weighs.")
    ] = "tf-idf"
    subwords: Annotated[
        int, option("Characters at the start that also give word pairs and 4-grams.", ge=0)
    ] = 200
    drift: Annotated[bool, option("Watch for drift, and answer it with challengers.")] = True
    rehearsal: Annotated[
        int,
        option(
            "Earlier examples kept to learn again when labels come sorted or wrong. "
            "With 0, each learner follows its textbook rule.",
            ge=0,
            le=100_000,
        ),
    ] = 4096
    max_classes: Annotated[
        int, option("The most classes that the model may hold.", ge=2, le=30_000)
    ] = 1000
    max_terms: Annotated[int, option("The most terms in the vocabulary.", ge=16)] = 500_000
    max_memory: Annotated[int, option("Megabytes for the learners' weights.", ge=1)] = 96
    mask: Mask = DEFAULT_MASK
    encoder_files: TransformerFiles | None = None
    """A model fills this in, so that a rebuild from its settings reads the same files."""

    def __post_init__(self) -> None:
        """Make an encoder's folder absolute, so that a saved model finds it from anywhere."""
        force_setattr(self, "mask", _mask_kinds(self.mask))
        name, _ = split_encoder(self.encoder)
        if name not in (STATIC, NO_ENCODER, "") and (folder := Path(name).expanduser()).is_dir():
            force_setattr(self, "encoder", f"{folder.absolute()}{self.encoder[len(name) :]}")
        if self.encoder_files and self.encoder_files.encoder != self.encoder:
            force_setattr(self, "encoder_files", None)


def _mask_kinds(given: tuple[str, ...] | str) -> tuple[str, ...]:
    words = set(" ".join([given] if isinstance(given, str) else given).replace(",", " ").split())
    if words != set(NO_MASK) and not (words and words.issubset(MASKS)):
        raise SettingsError(f"--mask takes any of {','.join(MASKS)}, or else none.")
    return tuple(kind for kind in MASKS if kind in words) or NO_MASK


class LabelSettings(Struct, frozen=True, forbid_unknown_fields=True):
    retention: (
        Annotated[
            float,
            option(
                "How long a document waits for its label, and a label for its "
                "document: 7d in the service, and no limit in a replay.",
                "DURATION",
                gt=0,
            ),
        ]
        | None
    ) = None
    max_waiting: Annotated[
        int,
        option("Megabytes of documents kept on disk for labels. The oldest go first.", "MB", ge=1),
    ] = 4096
    assume_correct_after: (
        Annotated[
            float,
            option(
                "Learn the served answer if no label has come after this long.", "DURATION", gt=0
            ),
        ]
        | None
    ) = None
    keep_examples: (
        Annotated[
            int,
            option(
                "Megabytes of labelled examples kept for edits and rebuilds: "
                f"{KEEP_EXAMPLES}, unless --retention is given. With 0, they go when a waiting "
                "document would.",
                "MB",
                ge=0,
            ),
        ]
        | None
    ) = None
    automatic_labellers: Annotated[
        tuple[str, ...],
        option("A labeller whose labels never override a person's. It may hold *.", "PATTERN"),
    ] = ()

    def __post_init__(self) -> None:
        if (self.assume_correct_after or 0) >= (self.retention or SERVICE_RETENTION):
            raise SettingsError(
                "Documents would expire before they are assumed correct. "
                "Give a --retention (7d by default) longer than --assume-correct-after."
            )


class ReviewSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How probabilities become answers and review flags. None of it changes what is learned."""

    target_precision: Annotated[
        float, option("How often answers not marked for review should be right.", ge=0, le=1)
    ] = 0.95
    audit_share: Annotated[
        float, option("The least share of confident answers that is audited.", gt=0, le=1)
    ] = 0.02
    miss_cost: Annotated[
        dict[str, Annotated[float, Meta(gt=0, le=10**9)]],
        option("Missing this class costs N times as much as any other mistake.", "CLASS=N"),
    ] = {}
    class_precision: Annotated[
        dict[str, Annotated[float, Meta(ge=0, le=1)]],
        option("The target precision for the answers of this class, from 0 to 1.", "CLASS=P"),
    ] = {}
    top: Annotated[int, option("How many classes' scores a prediction has.", ge=1)] = 3
    rules: Annotated[
        tuple[Rule, ...],
        option(
            "Patterns that give a class or force review, in TOML. The first match decides.",
            "FILE",
            read=read_rules,
        ),
    ] = ()
    segment_field: Annotated[
        str, option("Meet the target precision for each value of this field, such as a language.")
    ] = ""

    @property
    def metadata_fields(self) -> set[str]:
        """The fields of a message that the rules and the segments read."""
        return set(filter(None, [self.segment_field, *(rule.field for rule in self.rules)]))

    def check_classes(self, classes: Collection[str]) -> None:
        """Raise if a cost or a precision names a class that is not one of these."""
        named = {"--miss-cost": self.miss_cost, "--class-precision": self.class_precision}
        for flag, names in named.items():
            for name in sorted(names.keys() - classes):
                close = difflib.get_close_matches(name, classes, n=1)
                raise SettingsError(
                    f"{flag} names the class {name!r}, which the model does not know."
                    + (f" Did you mean {close[0]!r}?" if close else "")
                )


class CheckpointSettings(Struct, frozen=True, forbid_unknown_fields=True):
    checkpoint_every: Annotated[
        float, option("The time between checkpoints.", "DURATION", gt=0)
    ] = 30.0
    keep_models: Annotated[
        int, option("How many earlier models are kept to roll back to.", ge=0)
    ] = 5


class PipelineSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """All that decides, besides the model and the input, what a batch does.

    A checkpoint keeps them, so that recovery repeats batches under the rules they first ran under.
    """

    labels: LabelSettings = LabelSettings()
    review: ReviewSettings = ReviewSettings()
    learn_only: bool = False
    """Publish no predictions: others serve them."""
    classes: dict[str, str] = {}
    """The classes that labels may name, each with its description. If empty, any."""

    def __post_init__(self) -> None:
        if self.learn_only and self.labels.assume_correct_after:
            raise SettingsError(
                "--assume-correct-after needs the served answers, which --learn-only never sees. "
                "Leave one of them out."
            )
