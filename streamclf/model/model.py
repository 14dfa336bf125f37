"""The model: feature extraction, an ensemble and its drift handling, run over documents in order.

The model is a function of its sequence of labelled examples and class descriptions, and of nothing
else.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import accumulate, compress
from operator import call
from types import MappingProxyType
from typing import Self

import msgspec
import numpy as np

from streamclf.errors import ClassLimitError, SettingsError, StateError
from streamclf.kernels.jit import Bytes
from streamclf.kernels.threads import Prefetcher, in_parallel
from streamclf.learners import build, default_learners
from streamclf.learners.base import DenseLearner
from streamclf.model.bounds import Bounds
from streamclf.model.descriptions import as_examples
from streamclf.model.drift.challengers import Challengers
from streamclf.model.ensemble import Ensemble, Members
from streamclf.model.explain import Reasons, deciding_terms, nearest_examples, strongest_terms
from streamclf.model.features import Extracted, Features
from streamclf.model.predictions import Answers, flatten_if_unsure
from streamclf.model.scores import Scores
from streamclf.model.spans import learning_spans, scoring_spans
from streamclf.records import Document, Labels, Snapshot, without_labels
from streamclf.settings import NO_ENCODER, ModelSettings, ReviewSettings
from streamclf.text.block import Block

_MOST_FIELDS = 1000
_NO_COSTS = ReviewSettings()
_NO_CORRECTIONS: Mapping[int, Labels] = MappingProxyType({})


class Model:
    """An online text classifier: predicts each document, and learns those that have labels."""

    def __init__(
        self,
        settings: ModelSettings,
        river_members: Members | None = None,
        saved: Snapshot | None = None,
    ) -> None:
        """`river_members` run beside the learners that the settings name. `saved` is a snapshot."""
        specs = settings.learners or (() if river_members else default_learners(settings))
        self.settings = settings = msgspec.structs.replace(
            settings, learners=tuple(dict.fromkeys(specs))
        )
        self.descriptions: dict[str, str] = {}
        """The description of each class that `describe_classes` named."""
        self.examples: dict[str, int] = {}
        """How many examples each class has had, in the order that the classes appeared."""
        self.text_fields: list[str] = []
        """The fields that the model's texts were joined from, where the user named them."""
        self.feature_fields: list[str] = []
        """The fields besides the text that the model has learned from."""
        self.version = 0
        """The number of examples that the model has learned."""
        members = {**_build_members(settings, saved), **(river_members or {})}
        self._features = Features(settings, members.values(), saved)
        if transformer := self._features.encoders.transformer:
            self.settings = msgspec.structs.replace(settings, encoder_files=transformer.files)
        ensemble = Ensemble(
            members,
            settings.multi_label,
            settings.rehearsal,
            self._features.encoders,
            not saved or saved["cheap_first"],
        )
        self._bounds = Bounds(settings, all(learner.truncates for learner in members.values()))
        self._challengers = Challengers(ensemble, settings.drift, self._bounds.truncation_limit)
        self._scoring_only = False

    @property
    def classes(self) -> list[str]:
        return list(self.examples)

    @property
    def learner_names(self) -> tuple[str, ...]:
        return tuple(self._members)

    @property
    def terms(self) -> int:
        return len(self._features.vocabulary)

    @property
    def stored_width(self) -> int:
        """The bytes of an example's stored vector. 0 for a model without a transformer."""
        return self._features.encoders.stored_width

    @property
    def in_doubt(self) -> bool:
        """Whether the latest labels contradict the model enough to mark every answer for review."""
        return self._challengers.leader.in_doubt

    def weights(self) -> dict[str, float]:
        """Each learner's share of the combiner's weight."""
        return self._challengers.leader.weights

    def describe_classes(self, descriptions: Mapping[str, str]) -> None:
        """Learn each class's name and description, which may be empty, unless already learned.

        The class can then be predicted, and is marked for review until its first example.
        """
        new = {
            name: text for name, text in descriptions.items() if self.descriptions.get(name) != text
        }
        if not new:
            return
        examples = as_examples(new)
        self._admit(
            examples, dict(enumerate(zip(sorted(new))))
        )  # Taken back at once, so none is counted.
        self._challengers.learn_descriptions(self._features.extract_descriptions(examples))
        self.descriptions |= new

    def read_html(self) -> bool:
        """Read HTML as visible text from now on. Return whether the model did not before."""
        return self._features.read_html()

    def process(
        self,
        documents: Sequence[Document],
        corrections: Mapping[int, Labels] = _NO_CORRECTIONS,
        explain: bool = False,
        review: ReviewSettings = _NO_COSTS,
        stored: Bytes | None = None,
    ) -> Answers:
        """Answer each document in turn, and then learn the document if labelled.

        `corrections` gives, by row, the labels that a document was wrongly learned with before.
        `review` gives the costs and the number of scores, which change only the answers.
        `stored` has each example's stored vector, and those that are out of date are overwritten.
        """
        self._admit(documents, corrections)
        answers = self._blank_answers(documents, self.learner_names, review)
        self._process(documents, corrections, explain, review, answers, 0, stored)
        return answers

    def score(
        self,
        documents: Sequence[Document],
        review: ReviewSettings = _NO_COSTS,
        explain: bool = False,
    ) -> Answers:
        """The answers of `process` to unlabelled documents, sooner, without each learner's own."""
        if review.miss_cost:  # A costly class is looked for among the learners' own answers.
            return self.process(documents, explain=explain, review=review)
        answers = self._blank_answers(documents, (), review)
        for first, extracted, scored in self._scored(documents):
            answers.add(first, self.version, extracted, [scored], review)
            if explain:
                self._add_reasons(answers, first, extracted.block, scored)
        return answers

    def process_into(
        self, answers: Answers, first: int, documents: Sequence[Document], review: ReviewSettings
    ) -> None:
        """Like `process`, but fill in blank `answers`, from the row `first` on."""
        self._admit(documents, _NO_CORRECTIONS)
        self._process(documents, _NO_CORRECTIONS, False, review, answers, first)

    def cannot_refuse(self, example: Document) -> bool:
        """Whether the example is sure to be learned: no class is new, and no learner is River's."""
        labels = example.labels or ()
        for name in labels:
            if name not in self.examples:
                return False
        fits = len(labels) == 1 or self.settings.multi_label
        return fits and not (self._scoring_only or self._challengers.leader.reads_text)

    def probabilities(self, documents: Sequence[Document]) -> list[dict[str, float]]:
        """The probability of every class, for each document. Nothing is learned."""
        found: list[dict[str, float]] = []
        for _, extracted, scored in self._scored(documents):
            pairs = zip(scored.combined.probabilities, extracted.unfamiliar.tolist(), strict=True)
            for row, unfamiliar in pairs:
                flatten_if_unsure(row, len(row), unfamiliar, self.settings.multi_label)
                found.append(dict(zip(scored.classes, row.tolist(), strict=True)))
        return found

    def explain(
        self, document: Document, classes: Sequence[str]
    ) -> tuple[dict[str, dict[str, float]], list[str]]:
        """The terms that favour each of these classes, and the ids of the nearest examples."""
        block = self._features.extract_unlabelled([document] * max(1, len(classes))).block
        scored = self._challengers.leader.predict_then_learn(block, ask_all=False)
        reasons = self._reasons(block, [*classes] or [None], scored)
        return dict(zip(classes, reasons.terms, strict=False)), reasons.neighbours[0]

    def strongest_terms(self, count: int) -> dict[str, list[str]]:
        return strongest_terms(self._challengers.leader, self._features, count)

    def describe(self) -> dict[str, list[str]]:
        """Return each learner's readable knowledge, such as a tree's rules."""
        leader = self._challengers.leader
        return {
            name: lines
            for name, learner in leader.members.items()
            if (lines := learner.describe(self._features.vocabulary.name, leader.classes))
        }

    def check_saveable(self) -> None:
        for name, learner in self._members.items():
            if not learner.saveable:
                raise SettingsError(
                    f"The learner {name} could only be saved with pickle, which is not safe to "
                    "load. Leave it out, or run without saving."
                )

    def snapshot(self, scoring_only: bool = False) -> Snapshot:
        """Return the model's state. With `scoring_only`, leave out what only learning needs."""
        self.check_saveable()
        scoring_only |= self._scoring_only
        leader = self._challengers.leader
        learned = partial(leader.snapshot, True) if scoring_only else self._challengers.snapshot
        parts: list[Callable[[], Snapshot]] = [
            partial(self._features.snapshot, scoring_only),
            learned,
        ]
        features, weights = in_parallel(call, parts)  # A service answers nothing meanwhile.
        return {
            "settings": msgspec.to_builtins(self.settings),
            "learner_settings": [
                msgspec.to_builtins(self._members[spec].settings) for spec in self.settings.learners
            ],
            "descriptions": list(self.descriptions.items()),
            "examples": list(self.examples.items()),
            "text_fields": list(self.text_fields),
            "feature_fields": list(self.feature_fields),
            "version": self.version,
            **features,
            "bounds": self._bounds.snapshot(),
            "scoring_only": scoring_only,
            "cheap_first": leader.cheap_first,
            "learned": weights,
        }

    @classmethod
    def restore(cls, snapshot: Snapshot, scoring_only: bool = False) -> Self:
        """Build a model from a snapshot, whose arrays the model takes over."""
        try:
            model = cls(msgspec.convert(snapshot["settings"], ModelSettings), saved=snapshot)
            model.descriptions = dict(snapshot["descriptions"])
            model.examples, model.version = dict(snapshot["examples"]), snapshot["version"]
            model.text_fields = snapshot["text_fields"]
            model.feature_fields = snapshot["feature_fields"]
            model._scoring_only = scoring_only or snapshot["scoring_only"]
            model._bounds.restore(snapshot["bounds"])
            if model._scoring_only:
                learned = snapshot["learned"]
                saved = learned if snapshot["scoring_only"] else Challengers.leader_in(learned)
                leader = model._challengers.leader.restored(saved | {"reservoir": None})
                model._challengers = Challengers(leader, adapt=False)
            else:
                model._challengers.restore(snapshot["learned"])
        except SettingsError as error:  # Its encoder is missing, or has changed.
            raise StateError(f"The saved model cannot be used. {error}") from error
        except (KeyError, TypeError, ValueError) as error:
            raise StateError(f"The saved model makes no sense: {error!r}") from error
        return model

    @property
    def _members(self) -> Members:
        return self._challengers.leader.members

    def _blank_answers(
        self, documents: Sequence[Document], learners: Sequence[str], review: ReviewSettings
    ) -> Answers:
        ids = [each.id for each in documents]
        most_scores = min(review.top, max(3, len(self.examples)))
        return Answers(ids, learners, self.settings.multi_label, most_scores)

    def _scored(self, documents: Sequence[Document]) -> Iterator[tuple[int, Extracted, Scores]]:
        """Each block's first row, features and scores. Labels are ignored."""
        spans = scoring_spans(documents, len(self.examples))
        blocks = Prefetcher(
            lambda span: self._features.extract_unlabelled(documents[slice(*span)]), spans
        )
        with closing(blocks):
            for first, _ in spans:
                extracted = next(blocks)
                blocks.prefetch()
                scored = self._challengers.leader.predict_then_learn(extracted.block, ask_all=False)
                yield first, extracted, scored

    def _admit(self, documents: Sequence[Document], corrections: Mapping[int, Labels]) -> None:
        """Count the examples, or refuse them all before anything has changed."""
        counts = self.examples.copy()
        fields: set[str] = set()
        for document in documents:
            if (labels := document.labels) is None:
                continue
            if self._scoring_only:
                raise StateError("This model was saved for scoring only, and cannot learn.")
            if len(labels) != 1 and not self.settings.multi_label:
                raise ValueError(
                    "A document has exactly one label, unless the model is multi-label."
                )
            for name in labels:
                counts[name] = counts.get(name, 0) + 1
            for name, _ in document.fields:
                fields.add(name)
        if len(counts) > (most := self.settings.max_classes):
            raise ClassLimitError(
                f"The label {list(counts)[most]!r} would pass the limit of {most} classes. "
                "Check that the labels are classes, or raise max_classes."
            )
        for wrong in corrections.values():
            for name in counts.keys() & wrong:
                counts[name] -= 1
        self.examples = counts
        if fields:
            self.feature_fields = sorted(fields.union(self.feature_fields))[:_MOST_FIELDS]

    def _process(
        self,
        documents: Sequence[Document],
        corrections: Mapping[int, Labels],
        explain: bool,
        review: ReviewSettings,
        answers: Answers,
        first: int,
        stored: Bytes | None = None,
    ) -> None:
        labelled = [document.labels is not None for document in documents]
        versions = [*accumulate(labelled, initial=self.version)]
        retracted: list[Labels | None] = [None] * len(labelled)
        for row, wrong in corrections.items():
            retracted[row] = wrong
        checks = self._bounds.plan(documents, self.version)
        cuts = [*checks, len(labelled)]
        if explain:  # An example changes the reasons for the rows after it.
            cuts = sorted([*cuts, *compress(range(1, len(labelled)), labelled)])
        spans = learning_spans(cuts, len(self.examples))

        def extract(span: tuple[int, int]) -> Extracted:
            rows = slice(*span)
            learn = np.array(labelled[rows], np.bool_)
            lines = None if stored is None else stored[rows]
            return self._features.extract(documents[rows], learn, retracted[rows], lines)

        blocks = Prefetcher(extract, spans)
        try:
            for start, stop in spans:
                if explain and labelled[stop - 1]:
                    bare = without_labels(documents[start:stop])
                    answers.add_reasons(self.score(bare, review, explain=True).explained)
                extracted, due = next(blocks), stop in checks
                block = extracted.block
                # Vectorizing changes the vocabulary, so it cannot run ahead of a pruning.
                may_prune = due and self._bounds.may_prune(block.terms)
                if not (may_prune or explain):
                    blocks.prefetch()
                parts = self._challengers.predict_then_learn(
                    block, versions[start : stop + 1], extracted.alarms
                )
                answers.add(first + start, self.version, extracted, parts, review)
                if explain and not labelled[stop - 1]:
                    self._add_reasons(answers, first + start, block, parts[0])
                self.version = versions[stop]
                if may_prune:
                    self._bounds.prune(self._features.vocabulary, self._challengers)
                if due:
                    self._bounds.truncate(self._challengers)
        finally:
            blocks.close()

    def _add_reasons(self, answers: Answers, first: int, block: Block, scored: Scores) -> None:
        best = answers.names.decode(answers.likeliest[first : first + len(block)])
        answers.add_reasons(self._reasons(block, best, scored))

    def _reasons(self, block: Block, classes: Sequence[str | None], scored: Scores) -> Reasons:
        """The reasons for giving these classes to the rows of an unlabelled block."""
        leader, probabilities = self._challengers.leader, scored.combined.probabilities
        terms = deciding_terms(block, classes, probabilities, leader, self._features)
        return Reasons(terms, *nearest_examples(block, leader))


def _build_members(settings: ModelSettings, saved: Snapshot | None) -> Members:
    members = {spec: build(spec) for spec in settings.learners}
    for spec, learner in members.items():
        if settings.multi_label and not learner.multi_label:
            raise SettingsError(f"The learner {spec} cannot learn multi-label data.")
        if settings.encoder == NO_ENCODER and isinstance(learner, DenseLearner):
            raise SettingsError(f"The learner {spec} reads embeddings, so it needs an --encoder.")
    if not saved:
        return members
    # A spec names only what differs from the defaults, and those may have moved since.
    return {
        spec: type(learner)(msgspec.convert(held, learner.Settings))
        for (spec, learner), held in zip(members.items(), saved["learner_settings"], strict=True)
    }
