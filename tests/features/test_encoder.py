"""Finding, identifying and running a sentence encoder, without Spark."""

import json
import pickle
import shutil
import sys

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from support.encoders import MINILM, SIZE, write_tiny_encoder

from hierspark import InputError
from hierspark.features.embedding import EmbeddingFeaturiser
from hierspark.features.encoder import Encoder, encoder_files


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_tiny_encoder(tmp_path_factory.mktemp("encoder") / "tiny")


@pytest.fixture(scope="module")
def encoder(original):
    return Encoder.fetch(str(original))


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def test_embeddings_are_the_librarys_of_the_joined_and_cut_text(encoder, original):
    from sentence_transformers import SentenceTransformer

    titles = ["green tea", None, "jam", "green tea", " ", "ab " * 100_000]
    notes = ["loose", "plum", None, "loose", None, "unseen"]
    embeddings = encoder.encode([pa.array(titles), pa.array(notes, pa.large_string())])
    texts = ["green tea loose", "plum", "jam", "green tea loose", "ab " * 63]
    expected = SentenceTransformer(str(original)).encode(texts, normalize_embeddings=True)
    assert_allclose(embeddings, np.insert(expected, 4, 0, axis=0), atol=1e-5)
    assert encoder.encode([pa.array([], pa.string())]).shape == (0, SIZE)


def test_a_batch_is_bounded_by_its_tokens(encoder, monkeypatch):
    model, shapes = encoder._model(), []
    forward = model.forward

    def record(features, **keywords):
        shapes.append(features["input_ids"].shape)
        return forward(features, **keywords)

    monkeypatch.setattr(model, "forward", record)
    encoder.encode([pa.array(["a " * length for length in range(1, 200)])])
    assert sum(n_rows for n_rows, _ in shapes) == 199
    assert max(n_rows * n_tokens for n_rows, n_tokens in shapes) == 2048


def test_features_are_centred_and_of_unit_length(encoder):
    texts = pa.array(["tea", "plum jam", ""])
    features = EmbeddingFeaturiser.fit(encoder, texts).transform([texts]).toarray()
    assert_allclose(np.linalg.norm(features, axis=1), [1, 1, 0], atol=1e-5)
    assert_allclose(features[0], -features[1], atol=1e-5)


def test_only_the_files_that_are_loaded_identify_an_encoder(encoder, original, copy):
    for name in ("README.md", "pytorch_model.bin", "onnx/config.json", ".git/x.json", "._a.json"):
        (copy / name).parent.mkdir(exist_ok=True)
        (copy / name).write_text("{}")
    assert encoder_files(copy) == encoder_files(original)
    assert {"model.safetensors", "1_Pooling/config.json"} < set(encoder_files(copy))
    assert encoder.moved_to(str(copy)).folder == copy


def test_a_changed_or_missing_encoder_is_refused(encoder, copy):
    stored = pickle.dumps(encoder.moved_to(str(copy)))
    weights = copy / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\1\1\1\1")
    with pytest.raises(InputError, match=r"now holds another .* or train the model again"):
        encoder.moved_to(str(copy))
    with pytest.raises(InputError, match="now holds another"):
        pickle.loads(stored).encode([pa.array(["tea"])])
    shutil.rmtree(copy)
    with pytest.raises(InputError, match="Say with --embed where it is now"):
        pickle.loads(stored).encode([pa.array(["tea"])])


def test_an_encoders_own_code_is_not_run(copy):
    modules = json.loads((copy / "modules.json").read_text())
    modules[0]["type"] = "custom.Module"
    (copy / "modules.json").write_text(json.dumps(modules))
    (copy / "custom.py").write_text(f"open({str(copy / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="needs code of its own"):
        Encoder.fetch(str(copy))
    assert not (copy / "ran").exists()


def test_what_is_no_encoder_is_refused(original, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="is not a folder on the driver's disk"):
        Encoder.fetch(str(tmp_path / "absent"))
    with pytest.raises(InputError, match="cannot be loaded"):
        Encoder.fetch(str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="acme/absent cannot be downloaded"):
        Encoder.fetch("acme/absent")


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r'pip install ".\[embed\]"'):
        Encoder.fetch(MINILM)


@pytest.mark.slow
def test_a_hub_encoder_is_pinned_to_its_commit(tmp_path, monkeypatch):
    pytest.importorskip("sentence_transformers")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    encoder = Encoder.fetch(MINILM)
    assert (encoder.name, len(encoder.revision), encoder.size) == (MINILM, 40, 384)
    assert (
        sum(file.stat().st_size for file in encoder.folder.rglob("*")) < 95e6
    )  # one set of weights
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    restored = pickle.loads(pickle.dumps(encoder))
    dog, puppy, tax = restored.encode([pa.array(["a dog", "the puppy", "income tax"])])
    assert dog @ puppy > dog @ tax + 0.3
