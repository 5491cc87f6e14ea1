import numpy as np
import pytest
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F
from support.corpora import MUSIC

import hierspark
from hierspark import InputError, metrics
from hierspark.ml import HierarchicalEvaluator
from hierspark.spark.evaluation import measure

RANDOM = np.random.default_rng(0)
LABELS, PREDICTIONS = (RANDOM.choice(MUSIC.ids[1:], (60, size)).tolist() for size in (3, 2))
SCORES, WEIGHTS = RANDOM.integers(0, 16, (60, len(MUSIC))) / 16, RANDOM.random(60)


@pytest.fixture
def rows(spark):
    records = [*zip(range(60), LABELS, PREDICTIONS, SCORES.tolist(), WEIGHTS.tolist(), strict=True)]
    schema = "id int, label array<string>, prediction array<string>, scores array<float>, w double"
    return spark.createDataFrame([*records, (60, ["polka"], ["jazz"], None, 1.0)], schema)


@pytest.mark.portable
@pytest.mark.filterwarnings("ignore::hierspark.errors.HiersparkWarning")
def test_own_joined_and_absent_scores(rows, tmp_path):
    rows.where("id >= 10").write.parquet(str(tmp_path / "vendor"))
    result = hierspark.evaluate(
        rows.withColumn("other", F.col("prediction")),
        MUSIC,
        prediction_col=["prediction", "other"],
        predictions=f"vendor={tmp_path / 'vendor'}",
        weight_col="w",
        on_invalid="skip",
        gate=["prediction:auprc>=0.1", "structured_distance<=9", "vendor:log_loss_level_2<=99"],
    )
    value = result.metrics.set_index(["metric", "classifier"]).value
    expected = [
        metrics.auprc(LABELS, scores, MUSIC, sample_weight=WEIGHTS)
        for scores in (SCORES, SCORES * (np.arange(60) >= 10)[:, None])
    ]
    assert value["auprc"].dropna().to_dict() == pytest.approx(
        dict(zip(["prediction", "vendor"], expected, strict=True))
    )
    assert value["structured_distance", "other"] == pytest.approx(
        metrics.structured_distance(LABELS, PREDICTIONS, MUSIC, sample_weight=WEIGHTS)
    )
    for name in ("log_loss", "calibration_error"):
        expected = getattr(metrics, name)(LABELS, SCORES, MUSIC, level=2, sample_weight=WEIGHTS)
        assert value[f"{name}_level_2", "prediction"] == pytest.approx(expected)
        assert set(value[name].index) == {"prediction", "vendor"}
        assert f"{expected:.3f}" in str(result)
    assert result.passed
    assert len(result.facts["level_weights"]) == 3


@pytest.mark.portable
def test_many_scores_stay_on_the_executors(rows, monkeypatch):
    monkeypatch.setattr(measure, "_MAX_SCORES_ON_DRIVER", 0)
    monkeypatch.setattr(measure, "_SCORES_IN_A_PART", 50)
    evaluator = HierarchicalEvaluator(taxonomy=MUSIC, metricName="auprc", scoresCol="vector")
    rows = rows.where("id < 60").withColumn("vector", array_to_vector(F.col("scores")))
    assert evaluator.evaluate(rows) == pytest.approx(metrics.auprc(LABELS, SCORES, MUSIC))
    assert evaluator.isLargerBetter()
    evaluator.setMetricName("log_loss")
    assert evaluator.evaluate(rows) == pytest.approx(metrics.log_loss(LABELS, SCORES, MUSIC))
    assert not evaluator.isLargerBetter()
    with pytest.raises(InputError, match="a row of 3 numbers"):
        evaluator.evaluate(rows.withColumn("vector", F.slice("scores", 1, 3)))
