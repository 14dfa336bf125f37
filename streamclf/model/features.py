"""Turns documents into blocks: strips markup and boilerplate, vectorizes, checks familiarity."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from streamclf.kernels.jit import Bytes, Doubles, Flags, Floats
from streamclf.learners.base import DenseLearner, Learner
from streamclf.model.familiarity import Familiarity
from streamclf.model.sentinel import Sentinel
from streamclf.records import Document, Labels, Snapshot, without_labels
from streamclf.settings import NO_ENCODER, STATIC, ModelSettings
from streamclf.text.block import Block
from streamclf.text.boilerplate import Boilerplate
from streamclf.text.encoded import EncodedTexts
from streamclf.text.encoders import Encoders
from streamclf.text.html.reader import HtmlReader
from streamclf.text.packing import pack
from streamclf.text.vectorizer import TERM_RULES, Vectorizer
from streamclf.text.vocabulary import Vocabulary


class Extracted(Struct, frozen=True):
    """A block, and how well the words of each of its rows are known."""

    block: Block
    unknown: Floats
    """The share of each row's words that were never learned."""
    unfamiliar: Flags
    novelty: Doubles
    alarms: Flags
    """Whether the sentinel's alarm is on after the row."""


class Features:
    """The part of a model that turns documents into vectors, and knows nothing of classes."""

    def __init__(
        self, settings: ModelSettings, members: Iterable[Learner[Any]], saved: Snapshot | None
    ) -> None:
        """Prepare to extract only what the `members` read. `saved` is an earlier snapshot."""
        members = list(members)
        dense = [each for each in members if isinstance(each, DenseLearner)]
        only_static = STATIC if all(each.settings.static for each in dense) else settings.encoder
        self.encoders = Encoders(
            only_static if dense else NO_ENCODER,
            settings.encoder_files,
            saved and saved["encoders"],
        )
        self._reads_text = any([self.encoders.transformer, *(each.reads_text for each in members)])
        self.vocabulary = Vocabulary.restore(saved["vocabulary"]) if saved else Vocabulary()
        self._term_rules: int = saved["term_rules"] if saved else max(TERM_RULES)
        # A model that learned markup as words goes on doing so, until `read_html`.
        html = saved and saved["html"]
        self._html = HtmlReader(html) if html or not saved else None
        tf_idf = settings.weighting == "tf-idf"
        rules = TERM_RULES[self._term_rules if tf_idf else min(TERM_RULES)]
        subwords = settings.subwords if any(each.reads_subwords for each in members) else 0
        self._vectorizer = Vectorizer(self.vocabulary, subwords, tf_idf, rules)
        self._boilerplate = Boilerplate() if rules.removes_boilerplate else None
        self._familiarity = Familiarity()
        self._sentinel = Sentinel()
        if saved:
            self._familiarity.restore(saved["familiarity"])
        if saved and saved["sentinel"]:
            self._sentinel.restore(saved["sentinel"])
        if saved and self._boilerplate:
            self._boilerplate.restore(saved["boilerplate"])

    def read_html(self) -> bool:
        """Read HTML as its visible text from now on. Returns whether that is a change."""
        was_off, self._html = self._html is None, self._html or HtmlReader()
        return was_off

    def extract(
        self,
        documents: Sequence[Document],
        learn: Flags,
        retracted: Sequence[Labels | None],
        stored: Bytes | None = None,
    ) -> Extracted:
        """Vectorize each row by the examples before it, and then count the row if labelled."""
        return self._extract(
            documents, learn, retracted, counted=learn, boilerplate=self._boilerplate, stored=stored
        )

    def extract_unlabelled(self, documents: Sequence[Document]) -> Extracted:
        bare = without_labels(documents)
        return self.extract(bare, np.zeros(len(bare), np.bool_), [None] * len(bare))

    def extract_descriptions(self, descriptions: Sequence[Document]) -> Block:
        """Vectorize descriptions. Their terms are learned, but not as a sample of documents."""
        learn = np.ones(len(descriptions), np.bool_)
        retracted = [None] * len(learn)
        return self._extract(descriptions, learn, retracted, counted=~learn, boilerplate=None).block

    def snapshot(self, scoring_only: bool) -> Snapshot:
        return {
            "term_rules": self._term_rules,
            "html": self._html and self._html.snapshot(),
            "encoders": self.encoders.snapshot(),
            "vocabulary": self.vocabulary.snapshot(),
            "familiarity": self._familiarity.snapshot(),
            "boilerplate": self._boilerplate and self._boilerplate.snapshot(),
            "sentinel": None if scoring_only else self._sentinel.snapshot(),
        }

    def _extract(
        self,
        documents: Sequence[Document],
        learn: Flags,
        retracted: Sequence[Labels | None],
        counted: Flags,
        boilerplate: Boilerplate | None,
        stored: Bytes | None = None,
    ) -> Extracted:
        ids, labels = [each.id for each in documents], [each.labels for each in documents]
        with_format = documents
        if self._html:
            documents, with_format = self._html.read(documents, counted)
        texts = EncodedTexts.of(documents)
        if boilerplate:
            boilerplate.remove(texts, labels, learn)
        packed = pack(with_format, texts)
        documents = texts.put_into(documents) if self._reads_text else ()
        rows = self._vectorizer.vectorize(packed, learn)
        familiar = self._familiarity.check(rows.sketches, rows.coverage, counted)
        block = Block(
            ids,
            labels,
            learn,
            retracted,
            rows.words,
            rows.rich,
            self.encoders.encode(documents, packed, learn, stored),
            rows.fingerprints,
            familiar.repeats,
            len(self.vocabulary),
            documents,
        )
        alarms = self._sentinel.alarms(labels, rows.keywords, counted)
        return Extracted(block, rows.unknown, familiar.unfamiliar, familiar.novelty, alarms)
