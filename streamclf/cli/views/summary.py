"""Formats the figures of a run for the terminal."""

import logging
from collections.abc import Iterable

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from streamclf.cli.views.terminal import printable
from streamclf.evaluation.figures import PREVIOUS, SERVED, Breakdown, Figures

_MOST_CLASSES = 10
_MOST_DRIFTS = 5
_WIDEST_NAME = 32

log = logging.getLogger(__name__)


def plain_console(stderr: bool = False) -> Console:
    """A console that reads no markup or emoji codes into the text it is given."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def table(first: str, *figures: str) -> Table:
    """Names on the left, and figures aligned right."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    made.add_column(first, max_width=_WIDEST_NAME, overflow="fold")
    for heading in figures:
        made.add_column(f" {heading}", justify="right", no_wrap=True)
    return made


def facts(rows: dict[str, str]) -> Table:
    """Named lines of text. The empty ones are left out."""
    made = Table.grid(padding=(0, 2))
    made.add_column(style="bold", max_width=_WIDEST_NAME, overflow="fold")
    made.add_column(overflow="fold")
    for name, value in rows.items():
        if value:
            made.add_row(printable(name), printable(value))
    return made


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def count(number: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def so_far(figures: Figures | None) -> str:
    """A few words on a run that is under way."""
    if figures is None or not figures.documents:
        return ""
    error = figures.traffic.now.estimated_error
    return count(figures.documents, "document") + ("" if error is None else f", error {error:.1%}")


def warn_of_misleading(figures: Figures) -> None:
    if not figures.status.model_version:
        log.warning(
            "No document had a label, so nothing was learned. Check --label-field. If there are no "
            "classes yet, `streamclf discover` drafts some from the same input."
        )
    if figures.order_gives_labels_away:
        log.warning(
            "The order gives the labels away: repeating the previous label is wrong only %.2f%% "
            "of the time, so the error means little. Use --shuffle SEED.",
            100 * (figures.baselines[PREVIOUS].error_rate or 0),
        )


def print_summary(title: str, figures: Figures, seconds: float, stderr: bool = False) -> None:
    assumed, automatic = figures.events["assumed_correct"], figures.events["automatic_labels"]
    parts: list[RenderableType] = [
        Text(printable(title), "bold"),
        f"{count(figures.documents, 'document')}, {figures.labelled:,} labelled, "
        + (f"{automatic:,} labelled by programs, " if automatic else "")
        + (f"{assumed:,} assumed correct, " if assumed else "")
        + f"{count(figures.status.classes, 'class')}, in {seconds:.1f} s",
    ]
    if figures.documents > figures.answered_by_rules:
        parts += ["", Text(_headline(figures), "bold")]
    if ruled := figures.answered_by_rules:
        parts.append(f"The model's figures leave out the {count(ruled, 'answer')} that rules gave.")
    if figures.judged_by_programs:
        parts.append("Only programs label, so these figures measure agreement with a program.")
    if figures.judged and not _only_rules_answered(figures):
        parts += ["", _errors(figures), "", _classes(figures.by_class)]
    if any(each.documents for each in figures.segments):
        parts += ["", _segments(figures)]
    if figures.rules:
        parts += ["", _rules(figures)]
    plain_console(stderr).print(Group(*parts, "", facts(_findings(figures))))


def _only_rules_answered(figures: Figures) -> bool:
    return 0 < figures.documents == figures.answered_by_rules


def _headline(figures: Figures) -> str:
    traffic, on_labels = figures.traffic, figures.served.error_rate
    if figures.labelled >= figures.documents:
        return f"Error {percent(on_labels)}, with every document labelled"
    estimate = f"Estimated error {percent(traffic.estimated_error_rate)} over all documents"
    if on_labels is None or traffic.documents_since_label is None:
        return f"{estimate}, none labelled"
    since = count(traffic.documents_since_label, "document")
    return f"{estimate}\n{percent(on_labels)} on labels, the last of which came {since} ago"


def _errors(figures: Figures) -> Table:
    recent = f"last {figures.served.rolling_scored:,}"
    errors = table("", "errors", "error", recent, "weight")
    for name, each in figures.predictors.items():
        baseline = name in figures.baselines
        weight = figures.status.weights.get(name)
        errors.add_row(
            name if name == SERVED else f"baseline: {name}" if baseline else f"  {name}",
            f"{each.errors:,}",
            "–" if each.error_rate is None else f"{each.error_rate:.2%}",
            percent(each.rolling_error),
            "" if weight is None else f"{weight:.0%}",
            style="bold" if name == SERVED else "dim" if baseline else None,
        )
    return errors


def _classes(breakdown: Breakdown) -> Table:
    classes = table("class", "labelled", "precision", "recall", "F1")
    for each in breakdown.classes[:_MOST_CLASSES]:
        shares = [*map(percent, (each.precision, each.recall, each.f1))]
        if each.f1 is None:
            shares = ["too few labels"]
        classes.add_row(printable(each.name), f"{each.support:,}", *shares)
    if unlisted := breakdown.classes[_MOST_CLASSES:]:
        support = sum(each.support for each in unlisted)
        classes.add_row(f"{len(unlisted):,} more", f"{support:,}", style="dim")
    return classes


def _segments(figures: Figures) -> Table:
    headings = "documents", "labelled", "error", "unreviewed", "of those right"
    segments = table(printable(figures.status.segment_field), *headings)
    for each in (each for each in figures.segments if each.documents):
        shares = each.estimated_error_rate, each.automatic_share, each.automatic_precision
        counts = f"{each.documents:,}", f"{each.labelled:,}"
        segments.add_row(printable(each.name), *counts, *map(percent, shares))
    return segments


def _rules(figures: Figures) -> Table:
    rules = table("rule", "documents", "labelled", "precision")
    for each in figures.rules:
        counts = f"{each.documents:,}", f"{each.labelled:,}"
        rules.add_row(printable(each.name), *counts, percent(each.precision))
    return rules


def _findings(figures: Figures) -> dict[str, str]:
    found: dict[str, str] = {}
    if figures.judged:
        by_class = figures.by_class
        found["F1"] = f"{percent(by_class.macro_f1)} macro, {percent(by_class.micro_f1)} micro"
    found["Unreviewed"] = f"{percent(figures.automatic_share)} of the answers need no review"
    if figures.automatic_precision is not None:
        found["Unreviewed"] += f", and {percent(figures.automatic_precision)} of those are right"
    found["Marked"] = _nonzero_counts(figures.review_reasons.items())
    found["Under check"] = ", ".join(figures.status.checked_classes)
    found["Routable"] = ", ".join(
        f"{each.coverage:.0%} at {each.precision:.0%}" for each in figures.traffic.routable
    )
    found["Routable"] += " precision" if found["Routable"] else ""
    if _only_rules_answered(figures):
        found = {"Marked": found["Marked"]}
    found["Drift"] = _drifts(figures)
    found["Labels"] = _nonzero_counts(
        [*figures.events.items(), ("waiting_labels", figures.status.waiting_labels)]
    )
    found["Rejected"] = _nonzero_counts(figures.rejections.items())
    return found


def _drifts(figures: Figures) -> str:
    if not figures.drift_count:
        return "none seen" if figures.judged else ""
    shown = figures.drifts[-_MOST_DRIFTS:]
    earlier = figures.drift_count - len(shown)
    places = ", ".join(f"{drift.document:,}" for drift in shown)
    return f"at document {places}" + (f", and {earlier:,} earlier" if earlier else "")


def _nonzero_counts(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{name.replace('_', ' ')}: {n:,}" for name, n in counts if n)
