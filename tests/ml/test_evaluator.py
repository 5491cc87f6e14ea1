from dataclasses import replace

import pandas as pd
import pytest
from pyspark.ml import Estimator, Model, Pipeline
from pyspark.ml.param.shared import HasLabelCol
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel
from pyspark.sql import functions as F
from support.corpora import MUSIC, MUSIC_LABELS

from hierspark import HiersparkWarning, InputError, Taxonomy, label_marginals, metrics
from hierspark.ml import HierarchicalEvaluator
from hierspark.ml.persistence import Persistent


class Copier(HasLabelCol, Persistent, Estimator, Model):
    """A stage whose prediction is a copy of one of the columns."""

    def _fit(self, dataset):
        return self.copy()

    def _transform(self, dataset):
        return dataset.withColumn("prediction", F.col(self.getLabelCol()))


@pytest.fixture
def df(spark):
    return spark.createDataFrame([(y, "music") for y in MUSIC_LABELS * 5], ["label", "broad"])


def test_params():
    evaluator = HierarchicalEvaluator(taxonomy=MUSIC, smoothing=1)
    other = evaluator.copy({evaluator.metricName: "macro_f1"}).setSmoothing(None)
    assert (evaluator.getSmoothing(), evaluator.isLargerBetter()) == (1, False)
    assert (other.getSmoothing(), other.isLargerBetter(), other.getTaxonomy()) == (
        None,
        True,
        MUSIC,
    )
    assert "interiorLabels: Whether" in evaluator.explainParams()
    for values, message in (
        ({"estimator": "scan"}, "`estimator` must be one of"),
        ({"onInvalid": "keep"}, "`onInvalid` must be one of"),
        ({"taxonomy": "tree.csv"}, "Taxonomy.read"),
        ({"taxonomy": MUSIC, "metricName": "f1"}, "is no metric"),
    ):
        with pytest.raises(InputError, match=message):
            HierarchicalEvaluator(**values).isLargerBetter()
    with pytest.raises(TypeError, match="label_col"):
        HierarchicalEvaluator(label_col="y")


def test_a_pandas_dataframe_is_refused():
    with pytest.raises(InputError, match=r"Spark DataFrame, not pandas\.DataFrame"):
        HierarchicalEvaluator(taxonomy=MUSIC).evaluate(pd.DataFrame({"label": ["jazz"]}))


@pytest.mark.portable
def test_it_splits_label_sets_and_names_params_in_errors(spark):
    taxonomy = Taxonomy.from_edges([("a", None), ("b", None), ("c", None)])
    df = spark.createDataFrame([("a;b", "b; a"), ("b;c", "c")], ["label", "prediction"])
    evaluator = HierarchicalEvaluator(taxonomy=taxonomy, metricName="accuracy", labelSeparator=";")
    assert evaluator.evaluate(df) == 0.5
    with pytest.raises(InputError, match="Set `labelCol` to"):
        evaluator.setLabelCol("truth").evaluate(df)


@pytest.mark.portable
def test_it_evaluates_and_saves_alone(df, tmp_path):
    path, marginals = str(tmp_path / "saved"), label_marginals(df.limit(7), MUSIC)
    taxonomy = replace(MUSIC, aliases={"swing": "jazz"})
    evaluator = HierarchicalEvaluator(taxonomy=taxonomy, predictionCol="broad", marginals=marginals)
    HierarchicalEvaluator().save(path)
    with pytest.raises(InputError, match=r"Add `write\(\)\.overwrite\(\)`"):
        evaluator.save(path)
    evaluator.write().overwrite().save(path)
    loaded = HierarchicalEvaluator.load(path)
    assert (loaded.uid, loaded.getTaxonomy().root_added) == (evaluator.uid, True)
    assert loaded.getTaxonomy().aliases == {"swing": "jazz"}
    risk = metrics.calibrated_risk(MUSIC_LABELS, ["music"] * 8, MUSIC, marginals=MUSIC_LABELS[:7])
    assert loaded.evaluate(df) == pytest.approx(risk)
    with pytest.warns(HiersparkWarning, match="class indices"):
        loaded.evaluate(df.withColumn("broad", F.lit(1.0)))
    with pytest.raises(InputError, match="holds a hierspark"):
        Copier.load(path)


@pytest.mark.portable
def test_it_tunes_and_saves_inside_a_cross_validator(df, tmp_path, monkeypatch):
    for method in ("cache", "persist"):  # CrossValidator caches, which our Connect session refuses
        monkeypatch.setattr(type(df), method, lambda self, *_: self)
    copier, evaluator = Copier(), HierarchicalEvaluator(taxonomy=MUSIC)
    grid = [{copier.labelCol: column} for column in ("broad", "label")]
    model = CrossValidator(
        estimator=Pipeline(stages=[copier]),
        estimatorParamMaps=grid,
        evaluator=evaluator,
        numFolds=2,
    ).fit(df)
    assert model.avgMetrics[0] > model.avgMetrics[1] == 0
    model.save(str(tmp_path / "tuned"))
    loaded = CrossValidatorModel.load(str(tmp_path / "tuned"))
    assert loaded.getEvaluator().evaluate(loaded.transform(df)) == 0


def test_the_business_risk_needs_penalties_and_keeps_them_when_saved(df, tmp_path):
    evaluator = HierarchicalEvaluator(
        taxonomy=MUSIC, predictionCol="broad", metricName="business_risk"
    )
    assert not evaluator.isLargerBetter()
    with pytest.raises(InputError, match="needs `penalties`"):
        evaluator.evaluate(df)
    penalties = pd.DataFrame({"node": ["jazz"], "missed_cost": [100]})
    evaluator.setPenalties(penalties).save(str(tmp_path / "saved"))
    labels = MUSIC_LABELS * 5
    assert HierarchicalEvaluator.load(str(tmp_path / "saved")).evaluate(df) == pytest.approx(
        metrics.business_risk(labels, ["music"] * len(labels), MUSIC, penalties=penalties)
    )
