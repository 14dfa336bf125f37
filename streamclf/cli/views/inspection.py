"""What a saved model holds, as one value for JSON and laid out for a person."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from streamclf.cli.config.setting import settings_of
from streamclf.cli.views.summary import count, facts, plain_console, table
from streamclf.cli.views.terminal import printable
from streamclf.examples.labellers import LabellerCounts
from streamclf.messages import well_formed
from streamclf.settings import ModelSettings
from streamclf.state import describe, load_scorer
from streamclf.teaching.figures import TrackRecord
from streamclf.teaching.notebook import read_track_record


class EarlierModel(Struct, frozen=True):
    path: str
    model_version: int
    saved_at: datetime


class SavedState(Struct, frozen=True):
    service: bool
    saved_at: datetime
    waiting_documents: int
    earlier_models: list[EarlierModel]
    kept_examples: int
    base_examples: int
    """The examples that only the base model holds, out of the reach of edits."""
    labellers: dict[str, LabellerCounts]
    renamed_classes: dict[str, str]
    erasing_since: datetime | None
    """When the oldest erasure that is still under way was asked for."""
    teacher: TrackRecord | None


class Inspection(Struct, frozen=True):
    """What `inspect` shows of a model."""

    path: str
    model_version: int
    terms: int
    review_threshold: float | None
    segment_thresholds: dict[str, float]
    review_rules: list[str]
    settings: ModelSettings
    weights: dict[str, float]
    feature_fields: list[str]
    classes: dict[str, int]
    """How many examples each has had, commonest first."""
    strongest_terms: dict[str, list[str]]
    rules: dict[str, list[str]]
    state: SavedState | None
    """None for a lone model file."""


def examine(path: Path, terms: int) -> Inspection:
    scorer = load_scorer(path)
    model = scorer.model
    return Inspection(
        path=well_formed(str(path)),
        model_version=model.version,
        terms=model.terms,
        review_threshold=scorer.status().review_threshold,
        segment_thresholds=scorer.status().segment_thresholds,
        review_rules=[rule.name for rule in scorer.gate.settings.rules],
        settings=model.settings,
        weights=model.weights(),
        feature_fields=model.feature_fields,
        classes=dict(Counter(model.examples).most_common()),
        strongest_terms=model.strongest_terms(terms) if terms else {},
        rules=model.describe(),
        state=_saved_state(path) if path.is_dir() else None,
    )


def _saved_state(directory: Path) -> SavedState:
    found = describe(directory)
    earlier = [
        EarlierModel(well_formed(str(each.path(directory))), each.version, _moment(each.saved_at))
        for each in found.earlier
    ]
    labellers = dict(sorted(found.labellers.items(), key=lambda item: -item[1].labels))
    return SavedState(
        *(found.service, _moment(found.saved_at), found.waiting, earlier),
        *(found.examples, found.base_examples, labellers, found.renamed),
        _moment(found.erasing_since) if found.erasing_since else None,
        read_track_record(directory, found.renamed),
    )


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


def print_inspection(found: Inspection) -> None:
    parts = [Text(printable(found.path), "bold"), _overview(found)]
    parts += ["", _learners(found), "", _classes(found)]
    if found.state and found.state.labellers:
        parts += ["", _labellers(found.state.labellers)]
    if found.state and found.state.teacher and found.state.teacher.confusions:
        parts += ["", _confusions(found.state.teacher)]
    for learner, rules in found.rules.items():
        parts += ["", Text(printable(learner), "bold"), *map(printable, rules)]
    console = plain_console()
    console.print(Group(*parts))
    if found.state and found.state.earlier_models:
        console.print("\nEarlier models, for `run --adopt-model`", style="bold")
        for each in found.state.earlier_models:
            # Never wrapped, so that a path can be copied.
            line = f"{each.saved_at:%F %T %Z}  version {each.model_version:,}  {each.path}"
            console.print(printable(line), soft_wrap=True)


def _overview(found: Inspection) -> RenderableType:
    flags = [
        setting.spell(getattr(found.settings, setting.field.name))
        for setting in settings_of(ModelSettings)
        if setting.name != "learner"
    ]
    rows = {
        "Learned": f"{count(found.model_version, 'example')}, {count(len(found.classes), 'class')}"
        f", {count(found.terms, 'term')}",
        "Settings": " ".join(flag.replace(" ", "=") for flag in flags),
        "Fields": ", ".join(found.feature_fields),
    }
    if found.review_threshold is not None:
        rows["Review"] = f"answers with a confidence under {found.review_threshold:.2f}"
    thresholds = (f"{name} under {its:.2f}" for name, its in found.segment_thresholds.items())
    rows |= {"Review by segment": ", ".join(thresholds), "Rules": ", ".join(found.review_rules)}
    if state := found.state:
        rows["Saved"] = (
            f"{state.saved_at:%F %T %Z}, by {'a service' if state.service else 'a replay'}"
        )
        rows["Waiting"] = f"{count(state.waiting_documents, 'document')} without a label"
        rows["Kept"] = count(state.kept_examples, "example")
        if state.base_examples:
            rows["Kept"] += f", and a base model of {state.base_examples:,} that cannot be edited"
        rows["Renamed"] = ", ".join(f"{old} to {new}" for old, new in state.renamed_classes.items())
        if record := state.teacher:
            rows["Teacher"] = (
                f"{count(record.answers, 'answer')}, {record.mended:,} mended; "
                f"people checked {record.checked:,} and disagreed with {record.wrong:,}"
            )
        if state.erasing_since:
            rows["Erasing"] = f"under way since {state.erasing_since:%F %T %Z}"
    return facts(rows)


def _learners(found: Inspection) -> RenderableType:
    learners = table("learner", "weight")
    for name, weight in found.weights.items():
        learners.add_row(printable(name), f"{weight:.0%}")
    return learners


def _labellers(counts: dict[str, LabellerCounts]) -> RenderableType:
    labellers = table("labeller", "labels", "model was confident", "disagreed")
    for name, each in counts.items():
        share = f" ({each.disagreed / each.confident:.0%})" if each.confident else ""
        figures = f"{each.labels:,}", f"{each.confident:,}", f"{each.disagreed:,}{share}"
        labellers.add_row(printable(name), *figures)
    return labellers


def _confusions(record: TrackRecord) -> RenderableType:
    confusions = table("the teacher said", "people said", "times")
    for each in record.confusions:
        confusions.add_row(printable(each.said), printable(each.truth), f"{each.count:,}")
    return confusions


def _classes(found: Inspection) -> RenderableType:
    classes = table("class", "examples")
    classes.add_column(" strongest terms", overflow="fold")
    for name, examples in found.classes.items():
        terms = ", ".join(found.strongest_terms.get(name, []))
        classes.add_row(printable(name), f"{examples:,}", Padding(printable(terms), (0, 0, 0, 1)))
    return classes
