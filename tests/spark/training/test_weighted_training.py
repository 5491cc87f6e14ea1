"""Training depends only on the ratios between row weights."""

import numpy as np
import pytest
from pyspark.sql import functions as F
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support.corpora import shop_rows

import hierspark
from hierspark import InputError, Taxonomy
from hierspark.spark.training.row_weights import relative_weights

ROWS = shop_rows(160, seed=0).assign(w=np.tile([1, 0, 3, 0.1, 20], 32))
FIXED = {"c": 1, "temperature": 0.25}
slow = pytest.mark.slow


@pytest.mark.portable
def test_weights_of_any_size_get_the_mean_one(spark):
    df = spark.createDataFrame([(i, w) for i, w in enumerate([0.0, 0.5, 1.0, 1.5])], ["id", "w"])
    for factor in (1 / 3000, 1e-310, 1e308):  # the sum of the last overflows
        scaled = df.withColumn("w", F.col("w") * factor)
        weights = [row[0] for row in scaled.select(relative_weights(scaled, "w", "id")).collect()]
        np.testing.assert_allclose(weights, [0, 0.5, 1, 1.5])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([0.0, 0.0], "Every row has the weight 0"),
        *(([1.0, bad], "null, NaN, infinite or negative") for bad in (None, np.nan, np.inf)),
    ],
)
def test_bad_weights_are_refused(spark, weights, message):
    df = spark.createDataFrame([(weight,) for weight in weights], "w double")
    with pytest.raises(InputError, match=message):
        relative_weights(df, "w", "id")


@pytest.mark.parametrize(
    "options",
    [
        FIXED,
        pytest.param({}, marks=slow),
        pytest.param({"base": "logistic"}, marks=slow),
        pytest.param({"base": "naive-bayes"}, marks=slow),
        pytest.param({"base": make_pipeline(LogisticRegression())}, marks=slow),
        pytest.param({"learner": "binarized"}, marks=slow),
        pytest.param({"learner": "cost-svm"}, marks=slow),
        pytest.param({"label_col": "labels"}, marks=slow),
        pytest.param({"label_col": "labels", "learner": "split"}, marks=slow),
        pytest.param({**FIXED, "task_memory": 0.08}, marks=slow),
        pytest.param({**FIXED, "task_memory": 0.08, "task_disk": 0}, marks=slow),
    ],
    ids=str,
)
def test_a_common_factor_changes_no_model(spark, shop, options):
    df = spark.createDataFrame(ROWS).withColumn("labels", F.array("label", F.lit("011")))
    given = {"text_col": "text", "word_ngrams": "1", "char_ngrams": "none", "weight_col": "w"}

    def scores(factor):
        scaled = df.withColumn("w", F.col("w") * factor)
        model = hierspark.train(scaled, Taxonomy.read(shop.taxonomy), **given, **options)
        return np.stack(model.predict(ROWS, scores=True).scores)

    expected = scores(1 / 3000)
    assert expected.std(axis=0).max() > 0.3
    np.testing.assert_allclose(scores(1e200), expected, atol=1e-5)
