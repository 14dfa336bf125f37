"""`compare`: ranks learners on pairs of a document and its label."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from streamclf.api.arguments import checked, listed, model_spec
from streamclf.api.classifier import Classifier
from streamclf.api.inputs import Text, names_of, read_document, read_labels
from streamclf.comparison.ranking import rank
from streamclf.comparison.sample import Sample
from streamclf.comparison.settings import ComparisonSettings
from streamclf.errors import SettingsError
from streamclf.messages.masking import Masker
from streamclf.model.members import everyone, unused_name

_DEFAULTS = ComparisonSettings()


def compare(
    examples: Iterable[tuple[Text, Any]],
    contenders: Iterable[Any] | Mapping[str, Any] | None = None,
    *,
    sample: int = _DEFAULTS.sample,
    resamples: int = _DEFAULTS.resamples,
    **settings: Any,
) -> dict[str, Any]:
    """Run learners side by side on `(x, y)` pairs. The result is that of `compare --json`.

    A contender is whatever `Classifier` takes as its learners, and `settings` are the rest of its
    arguments. A `Classifier` itself competes with its own settings. A mapping gives them names.
    """
    limits = checked(ComparisonSettings, {"sample": sample, "resamples": resamples})
    reader = Classifier(**settings)
    if not isinstance(contenders, Mapping):
        shared = model_spec([], reader.multi_label, reader.settings).settings
        contenders = _named(listed(contenders) or everyone(shared))
    specs = {}
    for name, contender in contenders.items():
        made = contender if isinstance(contender, Classifier) else Classifier(contender, **settings)
        specs[name] = model_spec(made.learners, made.multi_label, made.settings)
    if {each.settings.multi_label for each in specs.values()} != {reader.multi_label}:
        raise SettingsError("Give at least one contender, and the same multi_label throughout.")
    drawn = Sample(limits.sample)
    masker = Masker(model_spec([], reader.multi_label, reader.settings).settings.mask)
    for number, (x, y) in enumerate(examples):
        if (labels := names_of(read_labels(y, reader.multi_label))) is not None:
            document = read_document(x, str(number), reader.text_fields, reader.feature_fields)
            masker.apply([document])
            drawn.offer(msgspec.structs.replace(document, labels=labels))
    return dict(msgspec.to_builtins(rank(drawn, specs, limits.resamples)))


def _named(contenders: list[Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for each in contenders:
        named[unused_name("+".join(map(str, listed(each))), named)] = each
    return named
