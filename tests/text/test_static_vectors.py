import json
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file

from streamclf.records import Document
from streamclf.text.characters import normalize
from streamclf.text.embeddings import STATIC_WIDTH, UNIT
from streamclf.text.packing import pack
from streamclf.text.static_vectors import static_vectors

PACKAGE = Path(find_spec("wordllama").origin).parent


def encoded(*texts):
    embeddings = np.zeros((len(texts), STATIC_WIDTH), np.int8)
    static_vectors().encode(pack([Document("", text) for text in texts]), embeddings)
    return embeddings / UNIT


@pytest.fixture(scope="module")
def plain_encoder():
    [table] = load_file(PACKAGE / "weights/l2_supercat_256.safetensors").values()
    tokenizer = (PACKAGE / "tokenizers/l2_supercat_tokenizer_config.json").read_bytes()
    numbers = json.loads(tokenizer)["model"]["vocab"]

    def encode(text):
        rest, tokens = "".join(f"▁{word}" for word in normalize(text).lower().split()), []
        while rest and len(tokens) < 128:
            lengths = [n for n in range(1, 17) if numbers.get(rest[:n], 0) > 258]
            unknown = [numbers[f"<0x{byte:02X}>"] for byte in rest[0].encode()]
            tokens += [numbers[rest[: max(lengths)]]] if lengths else unknown
            rest = rest[max(lengths, default=1) :]
        total = table[tokens].astype(float).sum(axis=0)
        return total / (np.linalg.norm(total) or 1)

    return encode


WORDS = [
    "Card",
    "arrived",
    "unbelievably",
    "xqzt",
    "?",
    "12",
    " ",
    "\n",
    "é",
    "退货",
    "🎉",
    "<s>",
    "ѩ",
]


@given(
    st.lists(st.lists(st.sampled_from(WORDS), max_size=200).map("".join), min_size=1, max_size=3)
)
def test_the_kernel_gives_the_mean_of_the_tables_rows(plain_encoder, texts):
    for text, found in zip(texts, encoded(*texts), strict=True):
        assert found == pytest.approx(plain_encoder(text), abs=0.02)


def test_texts_that_mean_the_same_are_near_though_they_share_no_word():
    question, same, other = encoded("cancel my subscription", "end the membership", "sunny weather")
    assert question @ same > question @ other + 0.2


def test_only_the_start_of_a_huge_text_is_read():
    short, huge = encoded("word " * 200, "word " * 200 + "other " * 200_000)
    assert (short == huge).all()


def test_many_texts_whose_last_character_runs_past_the_token_limit(plain_encoder):
    text = "🎉" * 100  # Each is spelled in four tokens, after one for the space.
    assert encoded(*[text] * 500) == pytest.approx(np.tile(plain_encoder(text), (500, 1)), abs=0.02)
