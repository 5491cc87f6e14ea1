"""Fitting one featuriser to text, numbers, categories and vectors."""

from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest

from hierspark import InputError
from hierspark.features.blocks import feature_blocks, featurise_texts
from hierspark.options.training import TrainOptions
from hierspark.spark.features.fitting import fit_features, input_columns
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.cluster import Cluster

ROWS = [("green tea", "loose", 2.0, [1.0, 5.0], "acme"), ("plum jam", "", 4.0, [3.0, 2.0], "zeta")]
SCHEMA = "title string, notes string, price double, image array<double>, brand string"


def fit(spark, rows, extra_texts=(), **values):
    options = TrainOptions(word_ngrams="1", char_ngrams="none", **values)
    df = spark.createDataFrame(rows, SCHEMA).coalesce(1)
    features = arrow.select(df, input_columns(df, options.text_col, options.features_col))
    with closing(Cluster(spark)) as cluster:
        return fit_features(cluster, features, len(rows), options, extra_texts).featuriser


def test_each_text_column_the_table_and_each_vector_is_a_block(spark):
    texts, others = ("title", "notes"), ("price", "image", "brand")
    featuriser = fit(spark, ROWS * 2, ["toys"], text_col=texts, features_col=others)
    blocks = feature_blocks(featuriser, texts + others)
    assert [(block.name, block.kind, block.features) for block in blocks] == [
        ("title", "text", range(5)),
        ("notes", "text", range(5, 7)),
        ("price, brand", "table", range(7, 10)),
        ("image", "vector", range(10, 12)),
    ]
    features = featuriser.transform([pa.array(column) for column in zip(*ROWS, strict=True)])
    assert features.dtype == np.float32
    for span in (slice(7), slice(7, 10), slice(10, 12)):
        assert np.square(features[:, span].toarray()).sum() == pytest.approx(len(ROWS))
    assert featuriser.describe(np.array([11, 6, 8]), texts + others).to_numpy().tolist() == [
        ["image[1]", "vector", "image"],
        ["toys", "word", "notes"],
        ["brand=acme", "table", "brand"],
    ]
    assert sorted(featurise_texts(featuriser, pa.array(["toys"])).indices) == [4, 6]


def test_extra_texts_alone_give_a_vocabulary(spark):
    featuriser = fit(spark, [], ["tea", "toys"], text_col=("title", "notes"))
    assert featuriser.vocabulary["term"].to_pylist() == ["tea", "toys"] * 2
    assert sorted(featurise_texts(featuriser, pa.array(["toys"])).indices) == [1, 3]
    with pytest.raises(InputError, match="--features-col needs labelled rows"):
        fit(spark, [], ["tea"], text_col="title", features_col="price")
