"""A comparison from Python, on pairs of a document and its label."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from streamclf.api.arguments import checked, line_up, listed
from streamclf.api.classifier import Classifier
from streamclf.api.inputs import Text, names_of, read_document, read_labels
from streamclf.comparison.judge import judge
from streamclf.comparison.sample import Sample
from streamclf.comparison.settings import ComparisonSettings
from streamclf.errors import SettingsError
from streamclf.model.members import everyone, unused_name

_USUAL = ComparisonSettings()


def compare(
    examples: Iterable[tuple[Text, Any]],
    contenders: Iterable[Any] | Mapping[str, Any] | None = None,
    *,
    sample: int = _USUAL.sample,
    resamples: int = _USUAL.resamples,
    **settings: Any,
) -> dict[str, Any]:
    """Run learners side by side on `(x, y)` pairs. The result is that of `compare --json`.

    A contender is whatever `Classifier` takes as its learners, and `settings` are the rest of its
    arguments. A `Classifier` itself competes with its own settings. A mapping gives them names.
    """
    effort = checked(ComparisonSettings, {"sample": sample, "resamples": resamples})
    reader = Classifier(**settings)
    if not isinstance(contenders, Mapping):
        contenders = _named(listed(contenders) or everyone(reader.multi_label))
    line_ups = {}
    for name, contender in contenders.items():
        made = contender if isinstance(contender, Classifier) else Classifier(contender, **settings)
        line_ups[name] = line_up(made.learners, made.multi_label, made.settings)
    if {each.settings.multi_label for each in line_ups.values()} != {reader.multi_label}:
        raise SettingsError("Give at least one contender, and the same multi_label throughout.")
    drawn = Sample(effort.sample)
    for number, (x, y) in enumerate(examples):
        if (labels := names_of(read_labels(y, reader.multi_label))) is not None:
            document = read_document(x, str(number), reader.text_fields, reader.feature_fields)
            drawn.offer(msgspec.structs.replace(document, labels=labels))
    return dict(msgspec.to_builtins(judge(drawn, line_ups, effort.resamples)))


def _named(contenders: list[Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for each in contenders:
        named[unused_name("+".join(map(str, listed(each))), named)] = each
    return named
