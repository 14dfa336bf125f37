"""Adapts to drift with challenger ensembles, which take over only by making fewer mistakes.

When the error rises, a trial begins. Beside the incumbent run
- a fresh ensemble, for a change that leaves little of the past true, and while the error stays
  high, later ones;
- the ensemble that lost the last trial, for a change that returns;
- a copy of the incumbent with its classes renamed, if its mistakes show such a pattern.

Each challenger is first taught the examples since the change began. The candidate with the best
recent record answers, if that record is clearly better than chance, and inherits the classes that
did not change. A false alarm therefore costs some time, and no knowledge. A rise that the choice of
labels could explain counts as a drift only once a challenger leads.

Only fair tests count, so neither corrections nor a run of one class can begin or win a trial.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import compress
from operator import attrgetter
from typing import Literal

import msgspec
import numpy as np

from streamclf.kernels.jit import Flags
from streamclf.model.drift import backlog
from streamclf.model.drift.detector import DriftDetector, Rise
from streamclf.model.drift.dormancy import dormant_classes, unchanged_classes
from streamclf.model.drift.recent_labels import History, RecentLabels
from streamclf.model.drift.renaming import best_renaming
from streamclf.model.drift.trial import MOSTLY_WRONG, Trial
from streamclf.model.ensemble import Ensemble
from streamclf.model.scores import Scores
from streamclf.records import Drift, Snapshot
from streamclf.text.block import Block

Role = Literal["incumbent", "fresh", "former", "renamed"]

_SOONEST, _LATEST = 32, backlog.LENGTH
"""The examples between two checks for doubt and drift: where either may be near, and otherwise."""
_RECORD = 256
"""Candidates are compared on this many of their latest answers."""
_TO_LEAD, _TO_PROVE, _TO_DROP = 1.0, 3.0, 4.0
"""The leads, in standard deviations, to answer, to prove a drift, and to drop a candidate."""
_LEAST_KAPPA, _KAPPA_ON_COMPLAINTS, _BEYOND_CHANCE = 0.25, 0.6, 2.5
_FEW_CLASSES = 0.3
_WORTH_RENAMING = 0.3
"""The share of the incumbent's mistakes that a renaming must mend."""
_FEWEST_MENDED = 6
_HEAD_START = 128
"""The number of examples that a later fresh start is taught before running."""


@dataclass(eq=False)
class _Candidate:
    """An ensemble that takes part in a trial, with its recent predictions."""

    role: Role
    ensemble: Ensemble
    answers: History = field(default_factory=list)
    """The candidate's answers, each from before the example was learned."""


class Challengers:
    """The leading ensemble, and during a trial the others that may replace it."""

    def __init__(self, incumbent: Ensemble, adapt: bool, most_bytes: float = math.inf) -> None:
        """`truncate` brings the weights of all the ensembles within `most_bytes`."""
        self._adapt, self._most_bytes = adapt, most_bytes
        self._candidates = [_Candidate("incumbent", incumbent)]
        self._former: Ensemble | None = None
        self._detector = DriftDetector()
        self._backlog = backlog.Backlog(incumbent.reads_text)
        self._recent = RecentLabels([], [], [])
        self._trial: Trial | None = None
        self._checked = 0
        """How many examples had been learned at the last check."""

    @property
    def leader(self) -> Ensemble:
        return self._candidates[0].ensemble

    @property
    def nbytes(self) -> int:
        return sum(ensemble.nbytes for ensemble in self._ensembles())

    def predict_then_learn(self, block: Block, versions: list[int], alarms: Flags) -> list[Scores]:
        """Learn a block, and give the leader's scores for one run of its rows after another.

        `versions` counts the examples before each row, and after the last. `alarms` says for
        each row whether the sentinel asks for frequent checks.
        """
        parts, start = [], 0
        for version in range(_SOONEST * (versions[0] // _SOONEST + 1), versions[-1] + 1, _SOONEST):
            stop = bisect_left(versions, version)
            is_watchful = self._trial or self.leader.is_suspicious or alarms[stop - 1]
            if is_watchful or version % _LATEST == 0:
                scored = self._teach(block.part(start, stop))
                parts.append(msgspec.structs.replace(scored, drift=self._check(version)))
                start = stop
        if start < len(block):
            parts.append(self._teach(block.part(start, len(block))))
        return parts

    def learn_descriptions(self, block: Block) -> None:
        for ensemble in self._ensembles():
            ensemble.learn_descriptions(block)

    def keep(self, kept: Flags) -> None:
        self._backlog.keep(kept)
        for ensemble in self._ensembles():
            ensemble.keep(kept)

    def truncate(self, to_copy: Ensemble | None = None) -> None:
        """Truncate the largest ensemble until all fit, with room for a copy of `to_copy`.

        Among ensembles of equal size, the leader is spared.
        """
        while self.nbytes + (to_copy.nbytes if to_copy else 0) > self._most_bytes:
            max(reversed(self._ensembles()), key=attrgetter("nbytes")).truncate()

    def _teach(self, block: Block) -> Scores:
        """Give the leader's scores, and let every candidate learn."""
        leader, *others = self._candidates
        scored = leader.ensemble.predict_then_learn(block)
        if block.examples and self._adapt:
            leader.answers += compress(scored.chosen, block.learn.tolist())
            self._recent.add(block, scored.fair, scored.combined.confidences)
            self._backlog.add(block)
            if others and block.examples < len(block):
                block = block.rows(block.learn)
            for candidate in others:
                candidate.answers += candidate.ensemble.predict_then_learn(block).chosen
        return scored

    def _check(self, version: int) -> Drift | None:
        """Check for doubt and drift, after `version` examples have been learned."""
        for candidate in self._candidates:
            candidate.ensemble.check_trust()
        count, self._checked = version - self._checked, version
        rise = self._check_for_drift(count) if self._adapt else None
        return Drift(version, rise.before, rise.after) if rise else None

    def _check_for_drift(self, count: int) -> Rise | None:
        """Test the latest `count` examples, and return any drift that is new."""
        rise = self._detector.check(*self._recent.results(self._candidates[0].answers, count))
        trial, news = self._trial, None
        if trial:
            trial.age += count
        if rise and (not trial or trial.recovered or (trial.unproven and rise.surprising)):
            self._trial = trial = self._begin_trial(rise)
            news = rise if rise.surprising else None
        if trial:
            self._judge(trial)
            self.truncate()  # Challengers grow fast.
            if trial.unproven and self._candidates[0].role != "incumbent":
                news, trial.unproven = Rise(trial.age, trial.calm, trial.unproven), None
        self._recent.keep_latest(backlog.LENGTH)
        for candidate in self._candidates:
            del candidate.answers[: -backlog.LENGTH]
        return news

    def _begin_trial(self, rise: Rise) -> Trial:
        count = self._recent.holding(rise.ago)
        examples = self._backlog.latest(count)
        complaints = rise.before >= MOSTLY_WRONG or self._recent.are_hard_cases(count)
        unproven = None if rise.surprising else rise.after
        for candidate in self._candidates[1:]:
            self._drop(candidate)
        self._candidates[0].role = "incumbent"
        self._enter("fresh", self.leader.fresh(), examples)
        if self._former:
            self._enter("former", self._former, examples)
            self._former = None
        return Trial(rise.before, len(examples), complaints=complaints, unproven=unproven)

    def _judge(self, trial: Trial) -> None:
        self._try_renaming(trial.age)
        count = min(trial.age, _RECORD)

        def error(candidate: _Candidate) -> float:
            return self._recent.error(candidate.answers, count)

        def lead(one: _Candidate, other: _Candidate) -> float:
            return self._recent.lead(one.answers, other.answers, count)

        best = min(
            (each for each in self._candidates if self._may_lead(each, trial, count)), key=error
        )
        # Labels that follow the leader's doubts flatter any rival.
        if lead(best, self._candidates[0]) >= (_TO_PROVE if trial.unproven else _TO_LEAD):
            self._candidates.sort(key=lambda candidate: candidate is not best)
        leader, *others = self._candidates
        if trial.age >= _RECORD:
            self._carry_over(trial)
        for other in others:
            had_its_chance = min(trial.age, len(other.answers)) >= _RECORD
            if trial.over or (had_its_chance and lead(leader, other) >= _TO_DROP):
                self._drop(other)
        trial.observe(error(leader))
        if trial.over:
            self._trial = None
        elif trial.renew():
            fresh = [other for other in self._candidates[1:] if other.role == "fresh"]
            for other in fresh[:-1]:
                self._drop(other)
            self._enter("fresh", self.leader.fresh(), self._backlog.latest(_HEAD_START))

    def _may_lead(self, candidate: _Candidate, trial: Trial, count: int) -> bool:
        """Whether a challenger clearly reads the text. Less bad on noise is not enough."""
        if candidate is self._candidates[0] or candidate.role == "incumbent":
            return True
        found = self._recent.agreement(candidate.answers, count, candidate.role == "renamed")
        # Among complaints about two or three classes, the opposite of the model is always right.
        if trial.complaints and (found.chance > _FEW_CLASSES or found.kappa < _KAPPA_ON_COMPLAINTS):
            return False
        return found.kappa >= _LEAST_KAPPA and found.deviations >= _BEYOND_CHANCE

    def _carry_over(self, trial: Trial) -> None:
        """Teach a new leader the classes that the change left alone, or that have not come up."""
        incumbent = next((each for each in self._candidates if each.role == "incumbent"), None)
        if incumbent and trial.dormant is None:
            pairs = self._recent.beside(incumbent.answers, trial.age)
            trial.dormant = dormant_classes(incumbent.ensemble.shares, pairs)
        donor = incumbent.ensemble if incumbent else self._former
        if not donor or self._candidates[0].role not in ("fresh", "former"):
            return
        if incumbent and trial.unchanged is None:
            pairs = self._recent.beside(incumbent.answers, _RECORD)
            trial.unchanged = unchanged_classes(incumbent.ensemble.shares, pairs)
        wanted = dict.fromkeys(trial.dormant or (), 0.0) | dict.fromkeys(trial.unchanged or (), 0.5)
        self.leader.learn_from(donor, wanted, self._backlog.terms)

    def _enter(self, role: Role, ensemble: Ensemble, examples: Block) -> None:
        self._candidates.append(
            _Candidate(role, ensemble, ensemble.predict_then_learn(examples).chosen)
        )

    def _try_renaming(self, count: int) -> None:
        """Enter a renamed copy of the incumbent, or mend that copy's names as more classes show."""
        roles = {candidate.role: candidate for candidate in self._candidates}
        source = roles.get("renamed") or roles.get("incumbent")
        if source is None or count > backlog.LENGTH:
            return
        names, mended = best_renaming(self._recent.beside(source.answers, count))
        if source.role == "incumbent":
            mistakes = self._recent.mistakes(source.answers, count).sum()
            if mended < max(_FEWEST_MENDED, _WORTH_RENAMING * mistakes):
                return
            self.truncate(to_copy=source.ensemble)
            copy = source.ensemble.restored(source.ensemble.snapshot())
            source = _Candidate("renamed", copy, source.answers)
            self._candidates.append(source)
        elif mended <= 0:
            return
        source.ensemble.rename(names)
        source.answers = [
            answer and tuple(sorted(names.get(name, name) for name in answer))
            for answer in source.answers
        ]

    def _drop(self, loser: _Candidate) -> None:
        self._candidates.remove(loser)
        if loser.role == "incumbent" or (loser.role == "former" and not self._former):
            self._former = loser.ensemble

    def _ensembles(self) -> list[Ensemble]:
        ensembles = [candidate.ensemble for candidate in self._candidates]
        return [*ensembles, self._former] if self._former else ensembles

    def snapshot(self) -> Snapshot:
        return {
            "contenders": {
                str(place): {
                    "role": candidate.role,
                    "answers": list(candidate.answers),
                    "ensemble": candidate.ensemble.snapshot(),
                }
                for place, candidate in enumerate(self._candidates)
            },
            "former": self._former and self._former.snapshot(),
            "watch": self._detector.snapshot(),
            "backlog": self._backlog.latest(backlog.LENGTH).snapshot() if self._backlog else None,
            "truths": list(self._recent.labels),
            "fingerprints": np.array(self._recent.fingerprints, np.uint64),
            "confidences": np.array(self._recent.confidences),
            "trial": msgspec.to_builtins(self._trial),
            "checked": self._checked,
        }

    @staticmethod
    def leader_in(snapshot: Snapshot) -> Snapshot:
        """The leading ensemble's part of a snapshot."""
        return dict(snapshot["contenders"]["0"]["ensemble"])

    def restore(self, snapshot: Snapshot) -> None:
        ensemble = self.leader.restored

        def labels(saved: list[list[str] | None]) -> History:
            return [None if names is None else tuple(names) for names in saved]

        self._candidates = [
            _Candidate(saved["role"], ensemble(saved["ensemble"]), labels(saved["answers"]))
            for _, saved in sorted(snapshot["contenders"].items())
        ]
        self._former = snapshot["former"] and ensemble(snapshot["former"])
        self._detector = DriftDetector(snapshot["watch"])
        if snapshot["backlog"]:
            self._backlog.add(Block.restore(snapshot["backlog"]))
        self._recent = RecentLabels(
            labels(snapshot["truths"]),
            snapshot["fingerprints"].tolist(),
            snapshot["confidences"].tolist(),
        )
        self._trial = msgspec.convert(snapshot["trial"], Trial | None)
        self._checked = snapshot["checked"]
