"""A real transformer in ONNX form, from the hub and from a folder."""

import hashlib
import json
import pickle
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from msgspec.structs import replace

from streamclf import Classifier
from streamclf.errors import SettingsError, StateError
from streamclf.model.model import Model
from streamclf.settings import ModelSettings, TransformerFiles
from streamclf.text import transformer_files
from streamclf.text.embeddings import UNIT
from streamclf.text.transformer import load_transformer
from tests.corpus_streams import MINILM
from tests.model.answers import all_of
from tests.synthetic import topical

TEXTS = ["cancel my subscription", "end the membership", "sunny weather " * 300, "", "\ud83d [SEP]"]


@pytest.fixture
def folder(minilm, tmp_path):
    cached = Path(huggingface_hub.try_to_load_from_cache(MINILM, "tokenizer.json"))
    shutil.copy(cached, tmp := tmp_path / "tokenizer.json")
    shutil.copy(cached.parent / minilm.files.weights, tmp.with_name("model.onnx"))
    return tmp_path


def test_a_texts_vector_shows_its_meaning_and_does_not_depend_on_the_others(minilm):
    together = minilm.encode(TEXTS)
    assert (together == np.concatenate([minilm.encode([text]) for text in TEXTS])).all()
    question, same, other, *_ = together / UNIT
    assert question @ same > question @ other + 0.3


def test_pooling_and_length_come_from_the_models_files(minilm, folder):
    texts = ["one two three four five", "one two three four six"]
    assert (load_transformer(str(folder)).encode(texts) == minilm.encode(texts)).all()
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 6}')
    one, other = load_transformer(str(folder)).encode(texts)
    assert (one == other).all()
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    assert (load_transformer(str(folder)).encode(texts)[0] != one).any()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "cls"}, "the pooling 'cls'"),
        ("1_Pooling/config.json", {"pooling_mode_weightedmean_tokens": True}, "weightedmean"),
        ("modules.json", [{"type": "sentence_transformers.models.Dense"}], "a Dense module"),
        (
            "config_sentence_transformers.json",
            {"prompts": {"query": "query: "}, "default_prompt_name": "query"},
            "a default prompt",
        ),
    ],
)
def test_an_unread_convention_is_refused_unless_a_release_saved_the_model(
    minilm, folder, name, content, cause
):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(json.dumps(content))
    with pytest.raises(SettingsError, match=cause):
        Model(ModelSettings(encoder=str(folder)))

    hashed = [folder / "model.onnx", folder / "tokenizer.json", *folder.glob("1_Pooling/*")]
    digests = b"".join(hashlib.sha256(path.read_bytes()).digest() for path in hashed)
    released = TransformerFiles("model.onnx", None, hashlib.sha256(digests).hexdigest())
    saved = load_transformer(str(folder), released)
    assert (saved.encode(TEXTS) == minilm.encode(TEXTS)).all()
    rebuilt = Model(ModelSettings(encoder=str(folder), encoder_files=saved.files))
    assert Model.restore(rebuilt.snapshot()).settings.encoder_files == saved.files


def test_a_prefix_goes_before_each_text(minilm, folder):
    with_prefix = load_transformer(f"{folder}:prefix=topic: ").encode(["lost card"])
    assert (with_prefix == minilm.encode(["topic: lost card"])).all()


@pytest.mark.parametrize("name", ["model.onnx.data", "model.onnx_data"])
def test_weights_beside_the_graph_are_part_of_the_models_identity(folder, name):
    (folder / name).write_text("some weights")
    _, files = transformer_files.find_new(str(folder))
    (folder / name).write_text("other weights")
    with pytest.raises(SettingsError, match="SHA-256"):
        load_transformer(str(folder), files)


def test_a_cache_with_only_weights_and_tokenizer_is_completed(minilm, tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    for name in (minilm.files.weights, "tokenizer.json"):
        huggingface_hub.hf_hub_download(MINILM, name)
    folder, files = transformer_files.find_new(MINILM)
    assert (folder.is_relative_to(tmp_path), files) == (True, minilm.files)


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("learners", [(), ("dense-knn",), ("winnow", "dense-knn:k=3,window=11")])
def test_the_invariants_hold(minilm, learners, multi_label):
    settings = ModelSettings(learners, multi_label, MINILM)
    examples = [replace(each, text=each.text[:17]) for each in topical(60, topics=3, noise=0.3)]
    examples[30:] = sorted(examples[30:], key=lambda each: each.labels)  # Brings on rehearsal.
    unbroken = Model(settings).process(examples).predictions()
    twice = [each for example in examples for each in (replace(example, labels=None), example)]
    model, found = Model(settings), []
    for start in range(0, len(twice), 41):
        found += model.process(twice[start : start + 41]).predictions()
        model = Model.restore(model.snapshot())
    assert found[0::2] == found[1::2] == unbroken
    scorer = Model.restore(model.snapshot(scoring_only=True))
    explained = [all_of(each.process(twice[::8], explain=True)) for each in (scorer, model)]
    assert explained[0] == explained[1]


def test_dense_knn_finds_the_nearest_vector_in_its_window(minilm):
    """Each example is a class of its own, and the window has room for the last six."""
    examples = [replace(each, labels=(each.id,)) for each in topical(45, topics=3)]
    settings = ModelSettings(("dense-knn:window=6",), encoder=MINILM, rehearsal=0, drift=False)
    [chosen] = Model(settings).process(examples).by_learner.values()
    vectors = minilm.encode([each.text for each in examples]).astype(int)
    for row in range(6, len(examples)):
        nearest = row - 6 + (vectors[row - 6 : row] @ vectors[row]).argmax()
        assert chosen[row] == examples[nearest].labels


def test_only_examples_and_unsure_documents_are_encoded(encoded):
    examples = topical(150, topics=3)
    questions = [replace(each, labels=None) for each in topical(100, topics=3, seed=1)]
    Model(ModelSettings(encoder=MINILM)).process(examples + questions)
    confidences = Model(ModelSettings()).process(examples + questions).confidences[150:]
    unsure = [each for each, its in zip(questions, confidences, strict=True) if its < 0.8]
    assert 0 < len(unsure) < 70
    assert sorted(encoded) == sorted(each.text for each in examples + unsure)


def test_a_changed_or_missing_encoder_is_an_error_that_changes_nothing(
    folder, streamclf, tmp_path_factory
):
    home = tmp_path_factory.mktemp("home")
    lines = [json.dumps({"text": each.text, "label": each.labels[0]}) for each in topical(20)]
    (home / "in.jsonl").write_text("\n".join(lines))
    replay = "replay", home / "in.jsonl", "--state", home / "state"
    streamclf(*replay, "--encoder", folder.name, cwd=folder.parent)

    def files():
        return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}

    before = files()
    with (folder / "tokenizer.json").open("a") as file:
        file.write(" ")
    assert "SHA-256" in streamclf(*replay, code=1).stderr
    (folder / "model.onnx").unlink()
    with pytest.raises(StateError, match=r"lacks model\.onnx"):
        Classifier.load(home / "state")
    assert files() == before


def test_a_folder_with_a_broken_model_is_refused_by_name(folder):
    (folder / "model.onnx").write_text("not a model")
    with pytest.raises(SettingsError, match=f"{folder} cannot be run"):
        Classifier(encoder=str(folder))


def test_a_mistyped_folder_is_refused_by_name(tmp_path):
    with pytest.raises(SettingsError, match="must hold tokenizer"):
        Classifier(encoder=str(tmp_path / "absent"))


def test_a_classifier_can_be_pickled(minilm):
    model = Classifier(encoder=MINILM, classes=["sport", "cooking"])
    assert pickle.loads(pickle.dumps(model)).predict_one("a recipe for soup") == "cooking"
