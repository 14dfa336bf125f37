"""The model: a vocabulary and an ensemble that adapts, walked over documents in order.

It is a function of its sequence of labelled examples, and of nothing else.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property
from itertools import accumulate
from types import MappingProxyType
from typing import Self

import msgspec
import numpy as np

from streamclf import reasons
from streamclf.answers import Answers, temper
from streamclf.block import Block
from streamclf.compiled import Flags
from streamclf.cores import Ahead
from streamclf.drift.contest import Contest
from streamclf.ensemble import Ensemble, Members
from streamclf.errors import ClassLimitError, SettingsError, StateError
from streamclf.familiarity import Familiarity
from streamclf.learners import build, default_learners
from streamclf.records import Document, Labels, Prediction
from streamclf.settings import ModelSettings
from streamclf.snapshot import Snapshot
from streamclf.spans import Span, spans
from streamclf.text.vectorizer import Vectorized, Vectorizer
from streamclf.text.vocabulary import Vocabulary

UPKEEP_EVERY = 128
"""The examples between two checks of the bounds."""
_LONGEST_SPAN = 256
_KEPT_AT_PRUNING = 0.75
_MOST_FIELDS = 1000
_NO_CORRECTIONS: Mapping[int, Labels] = MappingProxyType({})


class Model:
    def __init__(self, settings: ModelSettings, guests: Members | None = None) -> None:
        """`guests` are learners from elsewhere, to run beside those that the settings name."""
        specs = settings.learners or (() if guests else default_learners(settings.multi_label))
        self.settings = msgspec.structs.replace(settings, learners=tuple(dict.fromkeys(specs)))
        self.examples: dict[str, int] = {}
        """How many examples each class has had, in the order that the classes appeared."""
        self.text_fields: list[str] = []
        """The fields that its texts were joined from, where the user named them."""
        self.feature_fields: list[str] = []
        """The fields besides the text that it has learned from."""
        self.version = 0
        """How many examples it has learned."""
        members = {**{spec: build(spec) for spec in specs}, **(guests or {})}
        for name, learner in members.items():
            if settings.multi_label and not learner.any_of:
                raise SettingsError(f"The learner {name} cannot learn any-of labels.")
        self._vocabulary = Vocabulary()
        self._familiarity = Familiarity()
        ensemble = Ensemble(members, settings.multi_label, settings.rehearsal)
        self._contest = Contest(ensemble, adapt=settings.drift)
        self._scoring_only = False

    @property
    def classes(self) -> list[str]:
        return list(self.examples)

    @property
    def learner_names(self) -> tuple[str, ...]:
        return tuple(self._members)

    @property
    def terms(self) -> int:
        return len(self._vocabulary)

    @property
    def in_doubt(self) -> bool:
        """Whether the latest labels so contradict it that every answer is marked for review."""
        return self._contest.leader.in_doubt

    def weights(self) -> dict[str, float]:
        """Each learner's share of the say."""
        return self._contest.leader.weights

    def process(
        self,
        documents: Sequence[Document],
        corrections: Mapping[int, Labels] = _NO_CORRECTIONS,
        explain: bool = False,
    ) -> Answers:
        """Answer each document in turn, and then learn it if it has labels.

        `corrections` gives, by row, the labels that a document was wrongly learned with before.
        """
        self._admit(documents, corrections)
        answers = Answers({name: [] for name in self.learner_names})
        learn = np.array([document.labels is not None for document in documents], np.bool_)
        versions = list(accumulate(learn.tolist(), initial=self.version))
        cuts = list(spans(versions, UPKEEP_EVERY, 1 if explain else _LONGEST_SPAN))

        def vectorize(span: Span) -> tuple[Vectorized, int]:
            rows = slice(span.start, span.stop)
            return self._vectorizer.vectorize(documents[rows], learn[rows]), self.terms

        with closing(Ahead(vectorize, cuts, eager=not explain)) as blocks:
            for start, stop, due in cuts:
                explained = self._explained(documents[start]) if explain else None
                vectorized, terms = next(blocks)
                retracted = list(map(corrections.get, range(start, stop)))
                block, unfamiliar = self._block(
                    documents[start:stop], learn[start:stop], retracted, vectorized, terms
                )
                answers.unknown += vectorized.unknown.tolist()
                answers.unfamiliar += unfamiliar.tolist()
                answers.repeats += block.repeats.tolist()
                verdicts, drifts = self._contest.walk(block, versions[start : stop + 1])
                answers.drifts += [(start + row, drift) for row, drift in drifts]
                for verdict in verdicts:
                    answers.add(verdict, documents, versions, self.settings.multi_label)
                if explained:
                    answers.predictions[-1] = explained
                self.version = versions[stop]
                if due and self._is_out_of_bounds(block.terms):
                    if blocks.recall():
                        ahead = cuts[cuts.index(Span(start, stop, due)) + 1]
                        self._vectorizer.take_back(documents[ahead.start : ahead.stop])
                    self._prune()
        return answers

    def probabilities(self, documents: Sequence[Document]) -> list[dict[str, float]]:
        """The probability of every class, for each document. Nothing is learned."""
        found: list[dict[str, float]] = []
        for start in range(0, len(documents), _LONGEST_SPAN):
            block, unfamiliar = self._unlabelled(documents[start : start + _LONGEST_SPAN])
            verdict = self._contest.leader.walk(block)
            temper(verdict, unfamiliar, self.settings.multi_label)
            rows = verdict.combined.probabilities.tolist()
            found += [dict(zip(verdict.classes, row, strict=True)) for row in rows]
        return found

    def strongest_terms(self, count: int) -> dict[str, list[str]]:
        return reasons.strongest_terms(self._contest.leader, self._vocabulary, count)

    def describe(self) -> dict[str, list[str]]:
        """What each learner has to show of itself, such as a tree's rules."""
        leader = self._contest.leader
        return {
            name: lines
            for name, learner in leader.members.items()
            if (lines := learner.describe(self._vocabulary.name, leader.classes))
        }

    def check_saveable(self) -> None:
        for name, learner in self._members.items():
            if not learner.saveable:
                raise SettingsError(
                    f"The learner {name} could only be saved with pickle, which is not safe to "
                    "load. Leave it out, or run without saving."
                )

    def snapshot(self, scoring_only: bool = False) -> Snapshot:
        """With `scoring_only`, a smaller model that gives the same answers and cannot learn."""
        self.check_saveable()
        scoring_only |= self._scoring_only
        leader = self._contest.leader
        return {
            "settings": msgspec.to_builtins(self.settings),
            "learner_settings": [
                msgspec.to_builtins(each.settings) for each in self._members.values()
            ],
            "examples": list(self.examples.items()),
            "text_fields": list(self.text_fields),
            "feature_fields": list(self.feature_fields),
            "version": self.version,
            "vocabulary": self._vocabulary.snapshot(),
            "familiarity": self._familiarity.snapshot(),
            "scoring_only": scoring_only,
            "learned": leader.snapshot(True) if scoring_only else self._contest.snapshot(),
        }

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        """The model takes over the snapshot's arrays."""
        try:
            model = cls(msgspec.convert(snapshot["settings"], ModelSettings))
            model.examples, model.version = dict(snapshot["examples"]), snapshot["version"]
            model.text_fields = snapshot["text_fields"]
            model.feature_fields = snapshot["feature_fields"]
            model._vocabulary = Vocabulary.restore(snapshot["vocabulary"])
            model._familiarity.restore(snapshot["familiarity"])
            model._scoring_only = snapshot["scoring_only"]
            # A spec names only what differs from the defaults, and those may have moved since.
            saved = zip(model._members.items(), snapshot["learner_settings"], strict=True)
            members = {
                spec: type(learner)(msgspec.convert(settings, learner.Settings))
                for (spec, learner), settings in saved
            }
            ensemble = Ensemble(members, model.settings.multi_label, model.settings.rehearsal)
            if model._scoring_only:
                model._contest = Contest(ensemble.restored(snapshot["learned"]), adapt=False)
            else:
                model._contest = Contest(ensemble, adapt=model.settings.drift)
                model._contest.restore(snapshot["learned"])
        except (KeyError, TypeError, ValueError) as error:
            raise StateError(f"The saved model makes no sense: {error!r}") from error
        return model

    @property
    def _members(self) -> Members:
        return self._contest.leader.members

    @cached_property
    def _vectorizer(self) -> Vectorizer:
        wanted = any(learner.settings.subwords for learner in self._members.values())
        subwords = self.settings.subwords if wanted else 0
        return Vectorizer(self._vocabulary, subwords, self.settings.weighting == "tf-idf")

    def _admit(self, documents: Sequence[Document], corrections: Mapping[int, Labels]) -> None:
        """Count the examples, or refuse them all before anything has changed."""
        examples = [document for document in documents if document.labels is not None]
        if not examples:
            return
        if self._scoring_only:
            raise StateError("This model was saved for scoring only, and cannot learn.")
        if not self.settings.multi_label and any(len(each.labels or ()) != 1 for each in examples):
            raise ValueError("A document has exactly one label, unless the model is multi-label.")
        counts = Counter(self.examples)
        counts.update(name for example in examples for name in example.labels or ())
        if len(counts) > (most := self.settings.max_classes):
            raise ClassLimitError(
                f"The label {list(counts)[most]!r} would pass the limit of {most} classes. "
                "Check that the labels are classes, or raise max_classes."
            )
        counts.subtract(name for old in corrections.values() for name in old if name in counts)
        self.examples = dict(counts)
        fields = {name for example in examples for name, _ in example.fields}
        self.feature_fields = sorted(fields.union(self.feature_fields))[:_MOST_FIELDS]

    def _block(
        self,
        documents: Sequence[Document],
        learn: Flags,
        retracted: Sequence[Labels | None],
        rows: Vectorized,
        terms: int,
    ) -> tuple[Block, Flags]:
        """Also returns which rows are made mostly of unknown words."""
        repeats, unfamiliar = self._familiarity.check(rows.sketches, rows.coverage, learn)
        vectors = rows.words, rows.rich
        block = Block(documents, learn, retracted, *vectors, rows.fingerprints, repeats, terms)
        return block, unfamiliar

    def _unlabelled(self, documents: Sequence[Document]) -> tuple[Block, Flags]:
        bare = [msgspec.structs.replace(document, labels=None) for document in documents]
        learn = np.zeros(len(bare), np.bool_)
        rows = self._vectorizer.vectorize(bare, learn)
        return self._block(bare, learn, [None] * len(bare), rows, self.terms)

    def _explained(self, document: Document) -> Prediction:
        block, _ = self._unlabelled([document])
        [prediction] = self.process(block.documents).predictions
        reasons.explain(prediction, block, self._contest.leader, self._vocabulary)
        return prediction

    def _is_out_of_bounds(self, terms: int) -> bool:
        most_terms, most_bytes = self.settings.max_terms, self.settings.max_memory << 20
        return terms > most_terms or (terms > 0 and self._contest.nbytes > most_bytes)

    def _prune(self) -> None:
        while self._is_out_of_bounds(self.terms):
            size = min(self.terms, self.settings.max_terms)
            self._contest.keep(self._vocabulary.prune(int(_KEPT_AT_PRUNING * size)))
