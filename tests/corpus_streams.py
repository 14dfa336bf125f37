"""The public corpora, as documents."""

import json
import lzma
from functools import cache

from streamclf.records import Document

MINILM = "Xenova/all-MiniLM-L6-v2"
E5 = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@cache
def lines(corpora, name):
    with lzma.open(corpora / "streams" / f"{name}.jsonl.xz") as file:
        return [json.loads(line) for line in file]


def documents(corpora, name):
    return [
        Document(line["id"], line["text"], tuple(sorted(line.get("labels") or [line["label"]])))
        for line in lines(corpora, name)
    ]


def train_and_test(corpora, name):
    pairs = list(zip(documents(corpora, name), lines(corpora, name), strict=True))
    return [[it for it, line in pairs if line.get("split") == split] for split in ("TRAIN", "TEST")]
