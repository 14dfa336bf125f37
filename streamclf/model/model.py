"""The model: a vectorizer, an ensemble and its drift handling, run over documents in order.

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

from streamclf.errors import ClassLimitError, SettingsError, StateError
from streamclf.kernels.jit import Flags
from streamclf.kernels.threads import Prefetcher
from streamclf.learners import build, default_learners
from streamclf.model.drift.challengers import Challengers
from streamclf.model.ensemble import Ensemble, Members
from streamclf.model.explain import explain_row, strongest_terms
from streamclf.model.familiarity import Familiarity
from streamclf.model.predictions import Answers, flatten_unsure
from streamclf.model.spans import Span, spans
from streamclf.records import Document, Labels, Snapshot
from streamclf.settings import ModelSettings, ReviewSettings
from streamclf.text.block import Block
from streamclf.text.vectorizer import Vectorized, Vectorizer
from streamclf.text.vocabulary import Vocabulary

BOUNDS_EVERY = 128
"""The examples between two checks of the bounds."""
_LONGEST_SPAN = 256
_KEPT_AT_PRUNING = 0.75
_NEAR = 0.7
_MOST_FIELDS = 1000
_NO_COSTS = ReviewSettings()
_NO_CORRECTIONS: Mapping[int, Labels] = MappingProxyType({})


class Model:
    """An online text classifier: predicts each document, and learns those that have labels."""

    def __init__(self, settings: ModelSettings, river_members: Members | None = None) -> None:
        """`river_members` run beside the learners that the settings name."""
        specs = settings.learners or (
            () if river_members else default_learners(settings.multi_label)
        )
        self.settings = msgspec.structs.replace(settings, learners=tuple(dict.fromkeys(specs)))
        self.examples: dict[str, int] = {}
        """How many examples each class has had, in the order that the classes appeared."""
        self.text_fields: list[str] = []
        """The fields that its texts were joined from, where the user named them."""
        self.feature_fields: list[str] = []
        """The fields besides the text that it has learned from."""
        self.version = 0
        """How many examples it has learned."""
        members = {**{spec: build(spec) for spec in specs}, **(river_members or {})}
        for name, learner in members.items():
            if settings.multi_label and not learner.multi_label:
                raise SettingsError(f"The learner {name} cannot learn multi-label data.")
        self._vocabulary = Vocabulary()
        self._familiarity = Familiarity()
        ensemble = Ensemble(members, settings.multi_label, settings.rehearsal)
        self._challengers = Challengers(ensemble, adapt=settings.drift)
        self._scoring_only = False
        self._near_bound = True
        """Whether the weights may outgrow their memory by the next check of the bounds."""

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
        return self._challengers.leader.in_doubt

    def weights(self) -> dict[str, float]:
        """Each learner's share of the combiner's weight."""
        return self._challengers.leader.weights

    def process(
        self,
        documents: Sequence[Document],
        corrections: Mapping[int, Labels] = _NO_CORRECTIONS,
        explain: bool = False,
        review: ReviewSettings = _NO_COSTS,
    ) -> Answers:
        """Answer each document in turn, and then learn it if it has labels.

        `corrections` gives, by row, the labels that a document was wrongly learned with before.
        `review` gives the costs and the number of scores, which change only the answers.
        """
        self._admit(documents, corrections)
        learn = np.array([document.labels is not None for document in documents], np.bool_)
        versions = list(accumulate(learn.tolist(), initial=self.version))
        ids, names = [document.id for document in documents], self.learner_names
        answers = Answers(
            self.settings.multi_label, ids, versions[:-1], {name: [] for name in names}
        )
        cuts = list(spans(versions, BOUNDS_EVERY, 1 if explain else _LONGEST_SPAN))

        def vectorize(span: Span) -> Vectorized:
            rows = slice(span.start, span.stop)
            return self._vectorizer.vectorize(documents[rows], learn[rows])

        with closing(Prefetcher(vectorize, cuts)) as vectors:
            for start, stop, due in cuts:
                if explain:
                    self._explain(documents[start], answers, review)
                vectorized = next(vectors)
                retracted = list(map(corrections.get, range(start, stop)))
                block, unfamiliar = self._block(
                    documents[start:stop], learn[start:stop], retracted, vectorized
                )
                # Vectorizing changes the vocabulary, so it cannot run ahead of a pruning.
                may_prune = due and (self._near_bound or block.terms > self.settings.max_terms)
                if not (may_prune or explain):
                    vectors.prefetch()
                parts, drifts = self._challengers.predict_then_learn(
                    block, versions[start : stop + 1]
                )
                answers.drifts += [(start + row, drift) for row, drift in drifts]
                answers.unknown += vectorized.unknown.tolist()
                answers.repeats += block.repeats.tolist()
                for scored in parts:
                    answers.add(
                        scored,
                        unfamiliar[len(answers.chosen) - start :][: len(scored.chosen)],
                        review,
                    )
                self.version = versions[stop]
                if may_prune:
                    self._prune()
                if due:
                    self._near_bound = self._challengers.nbytes > _NEAR * self._most_bytes
        return answers

    def probabilities(self, documents: Sequence[Document]) -> list[dict[str, float]]:
        """The probability of every class, for each document. Nothing is learned."""
        found: list[dict[str, float]] = []
        for start in range(0, len(documents), _LONGEST_SPAN):
            block, unfamiliar = self._unlabelled(documents[start : start + _LONGEST_SPAN])
            scored = self._challengers.leader.predict_then_learn(block)
            flatten_unsure(scored, unfamiliar, self.settings.multi_label)
            rows = scored.combined.probabilities.tolist()
            found += [dict(zip(scored.classes, row, strict=True)) for row in rows]
        return found

    def strongest_terms(self, count: int) -> dict[str, list[str]]:
        return strongest_terms(self._challengers.leader, self._vocabulary, count)

    def describe(self) -> dict[str, list[str]]:
        """What each learner has to show of itself, such as a tree's rules."""
        leader = self._challengers.leader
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
        leader = self._challengers.leader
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
            "near_bound": self._near_bound,
            "scoring_only": scoring_only,
            "learned": leader.snapshot(True) if scoring_only else self._challengers.snapshot(),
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
            model._scoring_only, model._near_bound = (
                snapshot["scoring_only"],
                snapshot["near_bound"],
            )
            # A spec names only what differs from the defaults, and those may have moved since.
            saved = zip(model._members.items(), snapshot["learner_settings"], strict=True)
            members = {
                spec: type(learner)(msgspec.convert(settings, learner.Settings))
                for (spec, learner), settings in saved
            }
            ensemble = Ensemble(members, model.settings.multi_label, model.settings.rehearsal)
            if model._scoring_only:
                model._challengers = Challengers(
                    ensemble.restored(snapshot["learned"]), adapt=False
                )
            else:
                model._challengers = Challengers(ensemble, adapt=model.settings.drift)
                model._challengers.restore(snapshot["learned"])
        except (KeyError, TypeError, ValueError) as error:
            raise StateError(f"The saved model makes no sense: {error!r}") from error
        return model

    @property
    def _members(self) -> Members:
        return self._challengers.leader.members

    @property
    def _most_bytes(self) -> int:
        return self.settings.max_memory << 20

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
    ) -> tuple[Block, Flags]:
        """Also returns which rows are made mostly of unknown words."""
        repeats, unfamiliar = self._familiarity.check(rows.sketches, rows.coverage, learn)
        vectors = rows.words, rows.rich
        block = Block(documents, learn, retracted, *vectors, rows.fingerprints, repeats, self.terms)
        return block, unfamiliar

    def _unlabelled(self, documents: Sequence[Document]) -> tuple[Block, Flags]:
        bare = [msgspec.structs.replace(document, labels=None) for document in documents]
        learn = np.zeros(len(bare), np.bool_)
        rows = self._vectorizer.vectorize(bare, learn)
        return self._block(bare, learn, [None] * len(bare), rows)

    def _explain(self, document: Document, answers: Answers, review: ReviewSettings) -> None:
        """Append the reasons for the answer that the document is about to get."""
        block, _ = self._unlabelled([document])
        [label] = self.process(block.documents, review=review).best
        terms, neighbours = explain_row(block, label, self._challengers.leader, self._vocabulary)
        answers.terms.append(terms)
        answers.neighbours.append(neighbours)

    def _prune(self) -> None:
        most = self.settings.max_terms
        while self.terms > most or (self.terms and self._challengers.nbytes > self._most_bytes):
            kept = self._vocabulary.prune(int(_KEPT_AT_PRUNING * min(self.terms, most)))
            self._challengers.keep(kept)
