from dataclasses import replace

import pytest
from pyspark.ml import Estimator, Model, Pipeline
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel
from pyspark.sql import functions as F
from support.corpora import MUSIC, MUSIC_LABELS

from hierspark import HiersparkWarning, InputError, label_marginals, metrics
from hierspark.ml import HierarchicalEvaluator
from hierspark.ml.params import params_from
from hierspark.ml.persistence import Persistent
from hierspark.options.steps import RowOptions


@params_from(RowOptions, "label_col")
class Copier(Persistent, Estimator, Model):
    """Answers with one of the columns."""

    def _fit(self, dataset):
        return self.copy()

    def _transform(self, dataset):
        return dataset.withColumn("prediction", F.col(self.getLabelCol()))


@pytest.fixture
def frame(spark):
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
        ({"label_col": "y"}, "Unknown Param"),
        ({"onInvalid": "keep"}, "onInvalid must be one of"),
        ({"taxonomy": "tree.csv"}, "Taxonomy.read"),
        ({"taxonomy": MUSIC, "metricName": "f1"}, "is no metric"),
    ):
        with pytest.raises(InputError, match=message):
            HierarchicalEvaluator(**values).isLargerBetter()


@pytest.mark.portable
def test_it_evaluates_and_saves_alone(frame, tmp_path):
    path, marginals = str(tmp_path / "saved"), label_marginals(frame.limit(7), MUSIC)
    taxonomy = replace(MUSIC, aliases={"swing": "jazz"})
    evaluator = HierarchicalEvaluator(taxonomy=taxonomy, predictionCol="broad", marginals=marginals)
    HierarchicalEvaluator().save(path)
    with pytest.raises(InputError, match="overwrite"):
        evaluator.save(path)
    evaluator.write().overwrite().save(path)
    loaded = HierarchicalEvaluator.load(path)
    assert (loaded.uid, loaded.getTaxonomy().root_added) == (evaluator.uid, True)
    assert loaded.getTaxonomy().aliases == {"swing": "jazz"}
    risk = metrics.calibrated_risk(MUSIC_LABELS, ["music"] * 8, MUSIC, marginals=MUSIC_LABELS[:7])
    assert loaded.evaluate(frame) == pytest.approx(risk)
    with pytest.warns(HiersparkWarning, match="class indices"):
        loaded.evaluate(frame.withColumn("broad", F.lit(1.0)))
    with pytest.raises(InputError, match="holds a hierspark"):
        Copier.load(path)


@pytest.mark.portable
def test_it_tunes_and_saves_inside_a_cross_validator(frame, tmp_path, monkeypatch):
    for method in ("cache", "persist"):  # CrossValidator caches, which our Connect session refuses
        monkeypatch.setattr(type(frame), method, lambda self, *_: self)
    copier, evaluator = Copier(), HierarchicalEvaluator(taxonomy=MUSIC)
    grid = [{copier.labelCol: column} for column in ("broad", "label")]
    model = CrossValidator(
        estimator=Pipeline(stages=[copier]),
        estimatorParamMaps=grid,
        evaluator=evaluator,
        numFolds=2,
    ).fit(frame)
    assert model.avgMetrics[0] > model.avgMetrics[1] == 0
    model.save(str(tmp_path / "tuned"))
    loaded = CrossValidatorModel.load(str(tmp_path / "tuned"))
    assert loaded.getEvaluator().evaluate(loaded.transform(frame)) == 0
