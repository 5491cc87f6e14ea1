"""`--embed` in training, prediction and cross-validation."""

import json
import shutil
from contextlib import closing
from dataclasses import astuple
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from support.encoders import MINILM, SIZE, write_tiny_encoder

import hierspark
from hierspark import InputError, Taxonomy
from hierspark.features.blocks import feature_blocks, featurise_texts
from hierspark.features.encoder import Encoder
from hierspark.ml import HierarchicalClassifierModel
from hierspark.options.training import TrainOptions
from hierspark.spark.features.embedding import EMBEDDING
from hierspark.spark.features.fitting import fit_features
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.training.rows import _BatchReader

WORDS = {
    "animal": "dog cat horse cow sheep goat pig rabbit wolf bear lion tiger deer fox zebra",
    "tool": "hammer saw drill wrench chisel pliers axe shovel clamp crowbar trowel rake knife",
    "fruit": "apple pear plum peach cherry mango lemon orange grape melon banana apricot fig",
}
TAXONOMY = Taxonomy.from_edges([(label, None) for label in WORDS])
ROWS = [(word, label) for label, words in WORDS.items() for word in words.split()]
QUICK = {"text_col": "text", "char_ngrams": "none", "c": 1, "temperature": 1, "node_text": "none"}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_tiny_encoder(tmp_path_factory.mktemp("encoder") / "tiny")


@pytest.fixture(scope="module")
def rows(spark):
    return spark.createDataFrame([*ROWS, (None, "tool")], "text string, label string").coalesce(1)


@pytest.fixture(scope="module")
def stored(tiny, rows, tmp_path_factory):
    home = tmp_path_factory.mktemp("model")
    model = hierspark.train(rows, TAXONOMY, embed=tiny, scratch=home / "scratch", **QUICK)
    model.save(home / "model")
    return home / "model"


@pytest.mark.portable
def test_executors_and_the_driver_predict_alike(rows, stored):
    predicted = hierspark.predict(rows, stored, scores=True).toPandas()
    expected = hierspark.load_model(stored).predict(predicted.text, scores=True)
    assert predicted.columns.tolist() == ["text", "label", *expected]
    assert_allclose(np.stack(predicted.scores), np.stack(expected.scores), atol=1e-4)


def test_the_embedding_is_a_block_centred_on_the_rows_with_text(tiny, stored):
    model, texts = hierspark.load_model(stored), pa.array([text for text, _ in ROWS])
    *_, block = feature_blocks(model.featuriser, model.columns)
    assert (block.kind, block.features) == ("embedding", range(len(ROWS), len(ROWS) + SIZE))
    embeddings = Encoder.fetch(str(tiny)).encode([texts])
    centred = embeddings - embeddings.mean(axis=0)
    expected = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    features = featurise_texts(model.featuriser, texts)
    assert_allclose(features[:, block.features].toarray(), expected, atol=1e-4)


def test_without_rows_the_centre_is_that_of_the_extra_texts(spark, rows, tiny):
    options, names = TrainOptions(text_col="text", embed=tiny), ["animal", "tool"]
    with closing(Cluster(spark)) as cluster:
        fitted = fit_features(cluster, rows.select("text").limit(0), 0, options, names)
    animal, tool = featurise_texts(fitted.featuriser, pa.array(names)).toarray()[:, -SIZE:]
    assert animal @ tool == pytest.approx(-1, abs=1e-4)


def test_the_keys_that_hold_rows_out_ignore_the_embedding(stored):
    featuriser, labels = hierspark.load_model(stored).featuriser, pa.array(["animal"] * 3)
    codes = SimpleNamespace(encode=lambda _: SimpleNamespace(nodes=np.ones(3, int)))
    names = ["label", "feature_0", EMBEDDING]
    reader = _BatchReader(names, codes, featuriser, TAXONOMY, all_costs=False, has_sets=False)
    embeddings = pa.array(list(np.eye(3, SIZE, dtype=np.float32)))
    keys = reader.read([labels, pa.array(["dog", "dog", "cat"]), embeddings]).keys
    assert keys[0] == keys[1] != keys[2]


def test_an_explanation_has_one_line_for_the_embedding(stored):
    model = hierspark.load_model(stored)
    explanation = model.explain("zebra", decode="most-likely")
    assert sorted(explanation.feature) == ["embedding", "zebra"]
    weights = model.scorer.node_weights(np.array([TAXONOMY.index("animal")]))
    margin = weights.multiply(model.featuriser.transform([pa.array(["zebra"])])).sum()
    assert explanation.contribution.sum() == pytest.approx(margin, rel=1e-4)
    assert set(model.top_features("animal", 100).kind) == {"word"}


def test_a_model_takes_its_own_encoder_from_elsewhere_and_no_other(tiny, stored, rows, tmp_path):
    moved, other = shutil.copytree(tiny, tmp_path / "a"), write_tiny_encoder(tmp_path / "b", seed=1)
    expected = hierspark.load_model(stored).predict(["zebra"])
    assert hierspark.load_model(stored, embed=moved).predict(["zebra"]).equals(expected)
    with pytest.raises(InputError, match="now holds another"):
        hierspark.load_model(stored, embed=other)
    with pytest.raises(InputError, match="now holds another"):
        hierspark.predict(rows, stored, embed=other)
    stage = HierarchicalClassifierModel.load(str(stored))
    assert (stage.getEmbed(), stage.predict("zebra")) == (str(tiny), expected.prediction[0])
    with pytest.raises(InputError, match="now holds another"):
        stage.setEmbed(other).transform(rows)


def test_cross_validation_embeds_each_row_once(cli, tiny, tmp_path, monkeypatch):
    log = tmp_path / "embedded.txt"

    class Logging(Encoder):
        def encode(self, columns):
            with open(log, "a") as file:
                file.write("".join(f"{text}\n" for text in columns[0].to_pylist()))
            return super().encode(columns)

    for module in ("features.embedding", "prediction.predictor"):
        monkeypatch.setattr(f"hierspark.spark.{module}.ship", lambda _, own: Logging(*astuple(own)))
    pd.DataFrame(ROWS, columns=["text", "label"]).to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "taxonomy.csv").write_text("id,parent\nanimal,\ntool,\nfruit,\n")
    files = {"input": tmp_path / "rows.csv", "taxonomy": tmp_path / "taxonomy.csv"}
    scratch = {"scratch": tmp_path / "scratch", "output": tmp_path / "out"}
    cli("cross-validate", **files, **QUICK, **scratch, embed=tiny, folds=2)
    assert sorted(log.read_text().split()) == sorted(text for text, _ in ROWS)
    columns = pd.read_parquet(tmp_path / "out/predictions").columns
    assert {"text", "label", "prediction"} < set(columns)
    assert not [name for name in columns if "embed" in name]


@pytest.mark.slow
def test_a_pretrained_encoder_places_words_that_no_row_has(rows, tmp_path):
    pytest.importorskip("sentence_transformers")
    hierspark.train(rows, TAXONOMY, embed=MINILM, **QUICK).save(tmp_path / "model")
    *_, part = json.loads((tmp_path / "model/model.json").read_text())["features"]["parts"]
    assert (part["encoder"]["name"], len(part["encoder"]["revision"])) == (MINILM, 40)
    unseen = ["elephant", "screwdriver", "strawberry"]
    predicted = hierspark.load_model(tmp_path / "model").predict(unseen, decode="most-likely")
    assert predicted.prediction.tolist() == list(WORDS)
