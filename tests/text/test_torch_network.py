"""Models that sentence-transformers runs: real ones from the hub, and small ones made here."""

import json
import subprocess
import sys

import numpy as np
import pytest

from streamclf.errors import SettingsError
from streamclf.model.model import Model
from streamclf.settings import ModelSettings
from streamclf.text import transformer_files
from streamclf.text.embeddings import UNIT
from streamclf.text.transformer import load_transformer
from tests.corpus_streams import E5, MULTILINGUAL

TEXTS = ["cancel my subscription", "菜很好吃，送得也快", "sunny weather " * 300, "[SEP] a.png", ""]
WORDS = "card lost new my the top up pin cash fee rate late".split()
MANY = [" ".join(np.random.default_rng(seed).choice(WORDS, 1 + seed % 3)) for seed in range(60)]


def assert_same_to_a_step(ours, theirs):
    """Ours are rounded to 8 bits."""
    theirs = UNIT * theirs / np.linalg.norm(theirs, axis=1, keepdims=True)
    assert np.abs(ours[:, : theirs.shape[1]] - theirs.clip(-127, 127)).max() < 0.501


@pytest.fixture
def small(library, tmp_path):
    """The folder of a random model with first-token pooling, a dense layer and a prompt."""
    from sentence_transformers.sentence_transformer import modules
    from transformers import BertConfig, BertModel, BertTokenizer

    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    BertTokenizer({word: at for at, word in enumerate(vocabulary)}).save_pretrained(tmp_path)
    shape = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(vocabulary), initializer_range=0.5, **shape)
    BertModel(config).save_pretrained(tmp_path)
    parts = modules.Transformer(str(tmp_path)), modules.Pooling(32, "cls"), modules.Dense(32, 48)
    library.SentenceTransformer(
        modules=parts, prompts={"topic": "my card "}, default_prompt_name="topic"
    ).save(str(tmp_path / "model"), create_model_card=False)
    return tmp_path / "model"


@pytest.mark.parametrize(
    ("name", "prefix"),
    [(E5, "query: "), (MULTILINGUAL, ""), ("sentence-transformers/all-mpnet-base-v2", "")],
)
def test_a_model_by_its_name_alone_gives_the_librarys_vectors(library, name, prefix):
    theirs = library.SentenceTransformer(name).encode(TEXTS, prompt=prefix, batch_size=2)
    assert_same_to_a_step(load_transformer(name).encode(TEXTS), theirs)


def test_pooling_dense_layers_and_prompts_are_the_librarys(library, small):
    theirs = library.SentenceTransformer(str(small))
    assert_same_to_a_step(load_transformer(str(small)).encode(MANY), theirs.encode(MANY))
    for prefix in ("", "new fee "):
        ours = load_transformer(f"{small}:prefix={prefix}").encode(MANY)
        assert_same_to_a_step(ours, theirs.encode(MANY, prompt=prefix))


def test_a_static_model_gives_the_librarys_vectors(library, small, tmp_path):
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer

    table = StaticEmbedding(Tokenizer.from_file(str(small / "tokenizer.json")), embedding_dim=40)
    theirs = library.SentenceTransformer(modules=[table])
    theirs.save(str(tmp_path / "static"), create_model_card=False)
    ours = load_transformer(str(tmp_path / "static"))
    assert_same_to_a_step(ours.encode(MANY), theirs.encode(MANY))
    assert not ours.encode([""]).any()


def test_a_vector_does_not_depend_on_the_batch(library):
    e5 = load_transformer(E5)
    assert (e5.encode(MANY) == np.concatenate([e5.encode([text]) for text in MANY])).all()


def test_nor_on_a_processor_whose_arithmetic_follows_the_batch(library, small, monkeypatch):
    encode = library.SentenceTransformer.encode
    monkeypatch.setattr(
        library.SentenceTransformer,
        "encode",
        lambda *texts, **options: encode(*texts, **options) + 0.1 * options["batch_size"],
    )
    model = load_transformer(str(small))
    assert (model.encode(MANY) == np.concatenate([model.encode([text]) for text in MANY])).all()


def test_a_models_own_code_is_not_run(small):
    modules = json.loads((small / "modules.json").read_text())
    modules[-1]["type"] = "own.Layer"
    (small / "modules.json").write_text(json.dumps(modules))
    (small / "own.py").write_text(f"open({str(small / 'ran')!r}, 'w')\nclass Layer: ...")
    with pytest.raises(SettingsError, match=r"cannot be run.*own\.Layer"):
        load_transformer(str(small))
    assert not (small / "ran").exists()


def test_a_model_from_saved_settings_refuses_changed_files_and_names_a_missing_extra(
    small, monkeypatch
):
    settings = Model(ModelSettings(encoder=str(small))).settings
    (small / "1_Pooling/config.json").write_text('{"embedding_dimension": 32}')
    with pytest.raises(SettingsError, match="SHA-256"):
        Model(settings)
    monkeypatch.setattr(transformer_files, "find_spec", lambda _: None)
    for each in (settings, ModelSettings(encoder=E5)):
        with pytest.raises(SettingsError, match=r"streamclf\[sentence-transformers\]"):
            Model(each)


def test_the_default_model_imports_no_extra():
    program = "import sys, streamclf; streamclf.Classifier(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "streamclf.text.encoders" in loaded
    assert {"torch", "onnxruntime", "huggingface_hub"}.isdisjoint(loaded)
