"""`hierspark.train` and `hierspark.predict` give what the jobs give."""

import pandas as pd
import pytest

import hierspark
from hierspark import InputError, Taxonomy

TRAINING = {"text_col": "text", "max_features": 2000, "c": 1.0, "seed": -1}


@pytest.fixture(scope="module")
def taxonomy(shop):
    return Taxonomy.read(shop.taxonomy)


@pytest.fixture(scope="module")
def rows(spark, shop):
    return spark.read.parquet(str(shop.train))


@pytest.fixture(scope="module")
def model(rows, taxonomy):
    return hierspark.train(rows, taxonomy, **TRAINING)


def by_id(predictions):
    return predictions.sort_values("id", ignore_index=True)


def test_the_functions_and_the_jobs_agree(spark, cli, shop, model, tmp_path):
    cli("train", **shop.flags, **TRAINING, output=tmp_path / "trained")
    model.save(tmp_path / "saved")
    cli("predict", model=tmp_path / "saved", input=shop.test, top_k=2, output=tmp_path / "p")
    expected = by_id(pd.read_parquet(tmp_path / "p/predictions"))

    new = spark.read.parquet(str(shop.test))
    for given in (model, tmp_path / "trained"):
        predictions = hierspark.predict(new, given, top_k=2).toPandas()
        pd.testing.assert_frame_equal(by_id(predictions), expected, check_dtype=False)
    trained = hierspark.load_model(tmp_path / "trained").training
    assert (model.training.rows, model.training.options) == (trained.rows, trained.options)


def test_rows_without_an_id_keep_their_columns(spark, model):
    new = spark.createDataFrame([("x", "anything")], ["shop", "title"])
    predictions = hierspark.predict(new, model, text_col="title")
    assert predictions.columns == [
        *("shop", "title", "prediction", "path", "confidence"),
        *("label_probability", "expected_loss"),
    ]


@pytest.mark.parametrize(
    ("function", "keywords", "named"),
    [
        (hierspark.train, {"text_col": "txt"}, "`text_col`"),
        (hierspark.train, {}, "`features_col`"),
        (hierspark.train, {"text_col": "text", "learner": "svm"}, "`learner`"),
        (hierspark.cost_matrix, {"id_col": "key"}, "`id_col`"),
        (hierspark.label_marginals, {"label_col": "id"}, '`on_invalid="skip"`'),
        (hierspark.evaluate, {"prediction_col": "guess"}, "`prediction_col`"),
    ],
)
def test_an_error_names_the_keyword(rows, taxonomy, function, keywords, named):
    with pytest.raises(InputError) as caught:
        function(rows, taxonomy, **keywords)
    assert named in str(caught.value)
    assert "--" not in str(caught.value)


@pytest.mark.parametrize(
    "function",
    [hierspark.train, hierspark.cost_matrix, hierspark.label_marginals, hierspark.evaluate],
)
def test_a_pandas_table_is_refused_with_the_remedy(taxonomy, function):
    keywords = {"text_col": "text"} if function is hierspark.train else {}
    with pytest.raises(InputError, match="createDataFrame"):
        function(pd.DataFrame({"text": ["a"], "label": ["b"]}), taxonomy, **keywords)


def test_predict_refuses_what_is_no_model(rows, taxonomy):
    with pytest.raises(InputError, match="Expected a Model or its folder, not Taxonomy"):
        hierspark.predict(rows, taxonomy)
