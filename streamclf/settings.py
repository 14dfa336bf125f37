"""The settings that shape a model. They are saved with it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

LearnerSpec = str
"""A learner's name, then any settings of its own: `knn` or `knn:k=5,window=20000`."""


class ModelSettings(Struct, frozen=True, forbid_unknown_fields=True):
    learners: Annotated[
        tuple[LearnerSpec, ...],
        Meta(
            description="A learner, as NAME or NAME:SETTING=VALUE,... Give one to use it alone. "
            "With none, the default ensemble runs."
        ),
    ] = ()
    multi_label: Annotated[
        bool, Meta(description="Any-of labels: a document has no, one or several classes.")
    ] = False
    weighting: Annotated[
        Literal["tf-idf", "counts"], Meta(description="How much each term of a document weighs.")
    ] = "tf-idf"
    subwords: Annotated[
        int,
        Meta(ge=0, description="Characters at the start that also give word pairs and 4-grams."),
    ] = 200
    drift: Annotated[bool, Meta(description="Watch for drift, and answer it with challengers.")] = (
        True
    )
    rehearsal: Annotated[
        int,
        Meta(
            ge=0,
            le=100_000,
            description="Earlier examples kept to learn again when labels come sorted or wrong. "
            "With 0, each learner follows its textbook rule.",
        ),
    ] = 4096
    max_classes: Annotated[
        int, Meta(ge=2, le=30_000, description="The most classes that the model may hold.")
    ] = 1000
    max_terms: Annotated[int, Meta(ge=16, description="The most terms in the vocabulary.")] = (
        500_000
    )
    max_memory: Annotated[int, Meta(ge=1, description="Megabytes for the learners' weights.")] = 256
