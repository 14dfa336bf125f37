"""Decides which answers a person should look at, so that the rest are right often enough.

An answer is marked if the model asks for it, if its confidence is under the threshold, if its class
can no longer be given, or if it falls in the audit sample of its class. With segments, each
has a gate of its own. A document that a rule matches bypasses the gates.
"""

import copy
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from streamclf.kernels.arrays import padded
from streamclf.kernels.codes import Codes
from streamclf.kernels.hashing import id_hashes
from streamclf.kernels.jit import Bytes, Doubles, Flags, Floats, Ints, leaf
from streamclf.model import audits, class_precision, threshold
from streamclf.model.predictions import (
    ALL,
    AUDIT,
    CHECK,
    NOVEL,
    RETIRED,
    RULE,
    UNMARKED,
    UNSURE,
    Answers,
)
from streamclf.records import Answer
from streamclf.segments import segment_of
from streamclf.settings import ReviewSettings

_NO_CLASS = ""
"""Stands for the empty list of a multi-label model, and for no answer."""


class ReviewGateState(Struct, frozen=True):
    """Each history has that of all documents, and then that of those that are no repeats."""

    settings: ReviewSettings
    traffic: list[float]
    labels: list[float]
    surplus: list[float]
    counts: list[int]
    by_class: dict[str, bytes] = {}
    confident: list[float] = field(default_factory=lambda: [0.0] * 4)
    suspicion: dict[str, list[float]] = {}
    audits: list[float] | None = None
    """With None, every label of the histories counts as an audit."""
    withdrawn: list[str] = []
    segments: dict[str, "ReviewGateState"] = {}


class Given(NamedTuple):
    """Some answers, as columns."""

    ids: Sequence[str]
    label_sets: Codes[Answer]
    chosen: Ints
    confidences: Doubles
    reasons: Bytes
    """The model's own reason for review, if any."""
    unusual: Flags
    """That reason is dropped if answers of this confidence have been meeting the target."""
    rules: Sequence[str | None] | None = None
    segments: Sequence[str] | None = None

    @classmethod
    def of(cls, answers: Answers, rows: slice = ALL) -> Self:
        answer = answers.label_sets, answers.choices[-1, rows], answers.confidences[rows]
        policies = (
            answers.rules and answers.rules[rows],
            answers.segments and answers.segments[rows],
        )
        return cls(
            answers.ids[rows], *answer, answers.reasons[rows], answers.unusual[rows], *policies
        )

    def take(self, rows: list[int]) -> "Given":
        """Some of the answers, without their rules and segments."""
        columns = self.chosen[rows], self.confidences[rows], self.reasons[rows], self.unusual[rows]
        return Given([self.ids[row] for row in rows], self.label_sets, *columns)


class Evidence(NamedTuple):
    """What the gate learns from, for each of some answers."""

    traffic: Flags
    """The answer counts as part of the traffic."""
    labelled: Flags
    fair: Flags
    """The answer has a label that counts, and that label is a fair test of it."""
    in_run: Flags
    """The label comes in a run of one class that chance would hardly give."""
    right: Flags
    corrected: Flags
    """The label is a correction. If the answer is right by it, that speaks for the class."""
    repeats: Flags
    trusted: Flags
    in_doubt: Flags
    """The labels before this one mostly agreed with the model, or strongly contradicted it."""
    by_teacher: Flags
    """The row has a teacher's label, whether or not that is evidence."""

    @classmethod
    def of(cls, answers: Answers, traffic: Flags, labelled: Flags, right: Flags) -> Self:
        """The evidence on the first of some answers, with no corrections among them."""
        columns = answers.fair, answers.repeats, answers.trusted, answers.in_doubt
        fair, *facts = (column[: len(right)] for column in columns)
        facts.append(np.zeros_like(fair))  # None is by a teacher.
        return cls(traffic, labelled, fair.copy(), ~fair, right, np.zeros_like(fair), *facts)


class Marks(NamedTuple):
    """The gate's decisions, for each of some answers."""

    reasons: Bytes
    chances: Doubles
    """The answer's chance of review, which is under 1 only if the audit sample decided."""

    @property
    def confident(self) -> Flags:
        """The answers that need no review, unless they are in the audit sample."""
        return self.chances < 1


class _Classes(NamedTuple):
    """A row for each class that has been answered."""

    counts: Floats
    suspicion: Doubles
    targets: Doubles


class ReviewGate:
    """Keeps the thresholds and the audit shares by which answers are marked for review."""

    def __init__(self, settings: ReviewSettings) -> None:
        self._settings = settings
        self.withdrawn: frozenset[str] = frozenset()
        """The classes that are no longer to be answered."""
        self.segments: dict[str, ReviewGate] = {}
        """The gates that decide for the segments. This gate then only follows the whole stream."""
        self._histories, self._audits = threshold.Histories.empty(), audits.no_audits()
        self._rows: dict[str, int] = {}
        self._counts = class_precision.from_bytes([])
        self._suspicion = np.zeros((0, audits.COLUMNS))
        self._histories.choose_threshold(settings.target_precision)

    @property
    def settings(self) -> ReviewSettings:
        return self._settings

    @property
    def threshold(self) -> float:
        """The least confidence that needs no review. At 1, every answer needs it."""
        return self._histories.threshold

    @property
    def checked_classes(self) -> list[str]:
        """The classes whose answers have clearly failed, and are yet to prove themselves."""
        if self._settings.segment_field:
            return sorted({name for its in self.segments.values() for name in its.checked_classes})
        failed = audits.under_check(self._suspicion, self._audits).tolist()
        return sorted(name for name, row in self._rows.items() if name and failed[row])

    def configure(self, settings: ReviewSettings) -> None:
        if settings != self._settings:
            if settings.segment_field != self._settings.segment_field:
                self.segments = {}
            self._settings = settings
            self._histories.choose_threshold(settings.target_precision)
            for gate in self.segments.values():
                gate.configure(self._segment_settings())

    def restart_audits(self) -> None:
        """Audit more often again: the model is about to meet traffic that it is not tested on."""
        self._audits[: audits.ANSWERS] = self._histories.confident[0, threshold.LABELS] = 0
        self._histories.choose_threshold(self._settings.target_precision)
        for gate in self.segments.values():
            gate.restart_audits()

    def succeed(self, live: Self) -> None:
        """Take over from the gate of the model that a rebuilt model replaces.

        A rebuild sees the labelled documents alone. Where those are mostly the doubtful ones,
        only the live gate knows the traffic.
        """
        if not audits.is_plenty(threshold.labelled_share(known := live._histories)):
            own, self._audits[: audits.ANSWERS] = self._histories, live._audits[: audits.ANSWERS]
            own.traffic[:], own.confident[:] = known.traffic, known.confident
            own.choose_threshold(self._settings.target_precision)
        # A rebuild may have started from a model that was saved under another segment field.
        self.configure(replace(self._settings, segment_field=live._settings.segment_field))
        rebuilt = self.segments
        self.segments = {
            name: rebuilt.get(name) or copy.deepcopy(gate) for name, gate in live.segments.items()
        }
        for name, gate in self.segments.items():
            gate.succeed(live.segments[name])

    def audited(self, ids: Sequence[str]) -> Flags:
        """Which documents are audited even at the least share. Every replica agrees on them."""
        return _draws(ids) < self._settings.audit_share

    def mark(self, given: Given, evidence: Evidence | None = None, sampled: bool = False) -> Marks:
        """Decide on each answer in turn, and then learn from the evidence on it.

        With `sampled`, the traffic in the evidence is only that which is `audited`.
        """
        size = len(given.chosen)
        evidence = evidence or Evidence(*[np.zeros(size, np.bool_)] * len(Evidence._fields))
        if self.withdrawn:
            gone = [not self.withdrawn.isdisjoint(labels or ()) for labels in given.label_sets]
            retired = np.array(gone, np.bool_)[given.chosen] & (given.reasons != RULE)
            given = given._replace(reasons=np.where(retired, np.uint8(RETIRED), given.reasons))
        if not (given.rules or given.segments):
            return self._decide(given, evidence, sampled)
        marks = Marks(given.reasons.copy(), np.ones(size))
        for gate, rows in self._gates_for(given, evidence):
            own = Evidence(*(column[rows] for column in evidence))
            marks.reasons[rows], marks.chances[rows] = gate._decide(given.take(rows), own, sampled)
        return marks

    def labels(self) -> list[tuple[float, float, float]]:
        """The recent labels by confidence: each level, its labels, and the errors in them."""
        return class_precision.labels_by_confidence(self._counts)

    def state(self) -> ReviewGateState:
        histories = {
            name: each.ravel().tolist() for name, each in self._histories._asdict().items()
        }
        rows = sorted(self._rows.items())
        counts = {name: self._counts[row] for name, row in rows if self._counts[row].any()}
        suspicion = {name: self._suspicion[row].tolist() for name, row in rows}
        return ReviewGateState(
            self._settings,
            **histories,
            by_class={name: class_precision.to_bytes(own) for name, own in counts.items()},
            suspicion={name: own for name, own in suspicion.items() if any(own)},
            audits=self._audits.tolist(),
            withdrawn=sorted(self.withdrawn),
            segments={name: gate.state() for name, gate in self.segments.items()},
        )

    @classmethod
    def restore(cls, state: ReviewGateState) -> Self:
        gate = cls(state.settings)
        # The first formats have only the first line, which then stands for both.
        for name, history in gate._histories._asdict().items():
            history[:] = np.reshape(getattr(state, name), (-1, history.shape[1]))
        gate._audits[:] = state.audits or state.counts[threshold.LABELS]
        gate._counts = class_precision.from_bytes(state.by_class.values())
        gate._add_classes([*state.by_class, *state.suspicion])
        for name, own in state.suspicion.items():
            gate._suspicion[gate._rows[name]] = own
        gate.withdrawn = frozenset(state.withdrawn)
        gate.segments = {name: cls.restore(own) for name, own in state.segments.items()}
        return gate

    def _gates_for(
        self, given: Given, evidence: Evidence
    ) -> Iterator[tuple["ReviewGate", list[int]]]:
        """This gate with the rows that no rule matches, and then each segment's gate with its own.

        Only evidence adds a segment, so that answering alone changes nothing.
        """
        rows = [row for row in range(len(given.ids)) if not (given.rules and given.rules[row])]
        yield self, rows
        if not given.segments:
            return
        teaches = (evidence.traffic | evidence.labelled).tolist()
        groups: dict[str, list[int]] = {}
        for row in rows:
            name = segment_of(given.segments[row], self.segments)
            if teaches[row] and name not in self.segments:
                self.segments[name] = ReviewGate(self._segment_settings())
            groups.setdefault(name, []).append(row)
        for name, own in groups.items():
            yield self.segments.get(name) or ReviewGate(self._segment_settings()), own

    def _segment_settings(self) -> ReviewSettings:
        return replace(self._settings, rules=(), segment_field="")

    def _decide(self, given: Given, evidence: Evidence, sampled: bool) -> Marks:
        size, settings = len(given.chosen), self._settings
        stands_for = 1 / settings.audit_share if sampled else 1.0
        rows = self._rows_of(given.label_sets, given.chosen)
        targets = np.full(len(self._rows), class_precision.NO_TARGET)
        for name in settings.class_precision.keys() & self._rows.keys():
            targets[self._rows[name]] = settings.class_precision[name]
        marks = Marks(given.reasons.copy(), np.ones(size))
        _mark(
            (self._histories, self._audits, _Classes(self._counts, self._suspicion, targets)),
            (float(settings.target_precision), float(settings.audit_share), stands_for),
            (rows, given.confidences, given.unusual, _draws(given.ids)),
            evidence,
            marks,
        )
        return marks

    def _rows_of(self, label_sets: Codes[Answer], chosen: Ints) -> Ints:
        """The class that counts each answer. A list goes to its class of highest target."""
        targets, answers = self._settings.class_precision, list(label_sets)
        names = {
            code: max(answers[code] or [_NO_CLASS], key=lambda name: targets.get(name, -1))
            for code in dict.fromkeys(chosen.tolist())
        }
        self._add_classes(names.values())
        rows = np.empty(len(answers), np.int64)
        rows[list(names)] = [self._rows[name] for name in names.values()]
        return rows[chosen]

    def _add_classes(self, names: Collection[str]) -> None:
        for name in names:
            self._rows.setdefault(name, len(self._rows))
        if len(self._suspicion) < (size := len(self._rows)):
            self._counts = padded(self._counts, size)
            self._suspicion = padded(self._suspicion, size)


def _draws(ids: Sequence[str]) -> Doubles:
    """A number from 0 to 1 for each id. A document is audited if its number is under the share."""
    return id_hashes(ids) / 2.0**64


@leaf
def _mark(
    state: tuple[threshold.Histories, Doubles, _Classes],
    rules: tuple[float, float, float],
    answers: tuple[Ints, Doubles, Flags, Doubles],
    evidence: Evidence,
    out: Marks,
) -> None:
    (histories, counters, classes), (target, least_share, stands_for) = state, rules
    class_rows, confidences, unusual, draws = answers
    for row, confidence in enumerate(confidences):
        at, own_reason = class_rows[row], out.reasons[row]
        counts, suspicion = classes.counts[at], classes.suspicion[at]
        accuracy = threshold.expected_accuracy(histories, confidence)
        plenty = audits.is_plenty(threshold.labelled_share(histories))
        usual = least_share if plenty else audits.usual_share(counters, least_share)
        raised = audits.raised_share(suspicion, plenty)
        if raised < 1 and threshold.is_judged_by_teacher(histories):
            raised = 0.0  # A single contradiction is too often the teacher's own mistake.
        if classes.targets[at] == class_precision.NO_TARGET:
            passed = threshold.passes(histories, confidence)
        else:
            passed = class_precision.passes(counts, classes.targets[at], confidence)

        excused = own_reason == NOVEL and unusual[row] and accuracy >= target
        if passed and (own_reason == UNMARKED or excused):
            out.chances[row], out.reasons[row] = max(usual, raised), UNMARKED
            if draws[row] < out.chances[row]:
                out.reasons[row] = AUDIT if draws[row] < usual and raised < 1 else CHECK
        elif own_reason == UNMARKED:
            out.reasons[row] = UNSURE

        traffic, right = evidence.traffic[row], evidence.right[row]
        labelled = evidence.labelled[row]
        threshold.note_judge(histories, evidence.by_teacher[row], labelled)
        tested, documents = labelled and evidence.fair[row], traffic * stands_for
        counters[audits.ANSWERS] += documents
        if tested or traffic:
            suspicion[audits.LAST_ANSWERED] = counters[audits.ANSWERS]
        # While the whole model is in doubt, a burst of wrong labels would indict every class.
        telling = tested and (raised == 1 or not evidence.in_doubt[row])
        telling = telling or (right and (labelled or evidence.corrected[row]))
        if telling and own_reason not in (UNSURE, RETIRED):
            in_run = evidence.in_run[row] and not evidence.corrected[row]
            has_failed = audits.observe(suspicion, accuracy, right, in_run)
            if has_failed and not plenty:
                threshold.after_a_change(histories, audits.errors_missed(usual))
                counters[audits.ASKED] = counters[audits.ANSWERED] = 0

        # The answers of a class that all goes to review say nothing of the unmarked ones.
        if own_reason == UNMARKED and raised < 1:
            extra_audit = passed and raised > 0 and draws[row] >= usual
            tested = tested and evidence.trusted[row] and not extra_audit
            if passed:
                counters[audits.ASKED] += usual * documents
                counters[audits.ANSWERED] += tested
                threshold.count_confident(histories, documents, labelled)
            facts = traffic, tested, right, evidence.repeats[row]
            threshold.count(histories, target, confidence, facts)
            class_precision.count(counts, confidence, traffic, tested, right)
