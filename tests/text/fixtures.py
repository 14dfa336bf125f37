"""Fixtures for tests that need a transformer."""

import pytest

from streamclf.errors import SettingsError
from streamclf.text.transformer import Transformer, load_transformer
from tests.corpus_streams import MINILM


@pytest.fixture(scope="session")
def minilm():
    try:
        return load_transformer(MINILM)
    except SettingsError as error:
        if "did not give it" not in str(error):
            raise
        pytest.skip(f"needs {MINILM} from the Hugging Face hub")


@pytest.fixture
def encoded(minilm, monkeypatch):
    """Every text that a transformer encodes."""
    encode, texts = Transformer.encode, []
    monkeypatch.setattr(Transformer, "encode", lambda it, new: texts.extend(new) or encode(it, new))
    return texts
