import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel
from sklearn.linear_model import LogisticRegression
from support.servers import ROOT

from hierspark import HiersparkWarning, InputError, Taxonomy, load_model
from hierspark.ml import HierarchicalClassifier, HierarchicalClassifierModel, HierarchicalEvaluator

STORED = ROOT / "tests/fixtures/format-1/models"


def predicted(df, column="prediction"):
    return [row[column] for row in df.orderBy("id").collect()]


@pytest.mark.portable
def test_a_pipeline_is_fitted_saved_and_shared_with_the_jobs(spark, cli, shop, tmp_path):
    train, test = (spark.read.parquet(str(path)) for path in (shop.train, shop.test))
    classifier = HierarchicalClassifier(
        taxonomy=Taxonomy.read(shop.taxonomy), textCol="text", c=1, predictionCol="a.b", topK=2
    )
    Pipeline(stages=[classifier]).save(str(tmp_path / "unfitted"))
    Pipeline.load(str(tmp_path / "unfitted")).fit(train).save(str(tmp_path / "fitted"))
    pipeline = PipelineModel.load(str(tmp_path / "fitted"))
    model = pipeline.stages[0].setPathCol("")
    rows = pipeline.transform(test.withMetadata("text", {"note": "kept"}))
    assert rows.columns == ["id", "text", "label", "a.b", "confidence", "top_k"]
    assert rows.schema["text"].metadata == {"note": "kept"}
    texts, predictions = pd.read_parquet(shop.test).text.tolist(), predicted(rows, "a.b")
    assert predictions == model.predict(texts).prediction.tolist()
    assert model.predict(texts[0]) == predictions[0]
    first = test.orderBy("id").first()
    for row in (first, first.asDict(), pd.Series(first.asDict())):
        assert model.predict(row) == predictions[0]
        assert model.explain(row).equals(model.explain(texts[0]))
    assert model.summary["rows"] == 600
    assert "030word" in "".join(model.explain("homeword1 030word1").feature)
    with pytest.raises(InputError, match="already exists"):
        model.transform(rows)

    model.setC(5).write().overwrite().save(str(tmp_path / "model"))
    training = load_model(tmp_path / "model").training
    assert (training.options["c"], training.rows) == (1, {"read": 600, "used": 600, "rejected": 0})
    cli(
        "predict",
        model=tmp_path / "model",
        input=shop.test,
        correctness=0.95,
        top_k=2,
        output=tmp_path / "p",
    )
    careful = pd.read_parquet(tmp_path / "p/predictions").sort_values("id")
    local = load_model(tmp_path / "model").predict(texts, correctness=0.95)
    assert careful.prediction.tolist() == local.prediction.tolist()


@pytest.mark.portable
@pytest.mark.slow
def test_cross_validator_with_vectors_and_a_scikit_learn_base(spark, shop, tmp_path, monkeypatch):
    labels, taxonomy = ["010", "011", "020", "030"], Taxonomy.read(shop.taxonomy)
    rows = [(at, labels[at % 4], Vectors.sparse(4, {at % 4: 1})) for at in range(60)]
    df = spark.createDataFrame(rows, ["id", "label", "features"])
    for method in ("cache", "persist"):  # CrossValidator caches, which our Connect session refuses
        monkeypatch.setattr(type(df), method, lambda self, *_: self)
    classifier = HierarchicalClassifier(taxonomy=taxonomy, base=LogisticRegression(C=50))
    CrossValidator(
        estimator=classifier,
        estimatorParamMaps=[{classifier.minMass: 0.9}, {classifier.minMass: 0.1}],
        evaluator=HierarchicalEvaluator(taxonomy=taxonomy),
        numFolds=2,
        seed=0,
    ).fit(df).save(str(tmp_path / "tuned"))
    with pytest.warns(HiersparkWarning, match="trust"):
        best = CrossValidatorModel.load(str(tmp_path / "tuned")).bestModel
    assert (best.getMinMass(), best.getBase().C, best.numFeatures) == (0.1, 50, 4)
    assert predicted(best.transform(df)) == labels * 15
    assert best.predict(rows[1][2]) == "011"


def test_the_model_opens_the_output_of_train(spark, cli, shop, tmp_path):
    cli(
        "train",
        **shop.flags,
        text_col="text",
        c=1,
        temperature=1,
        seed=7,
        scratch=tmp_path / "s",
        output=tmp_path / "m",
    )
    model = HierarchicalClassifierModel.load(str(tmp_path / "m"))
    assert model.getTextCol() == ("text",)
    assert (model.getC(), model.getTemperature(), model.getSeed()) == (1, 1, 7)
    set_params = {param.name for param in model.params if model.isSet(param)}
    assert set_params == {"taxonomy", "textCol", "c", "temperature", "seed"}
    top = model.topFeatures("011", 30)
    assert top[top.kind == "word"].feature.iloc[0].startswith("011word")
    with pytest.raises(InputError, match="`correctness` needs held-out"):
        model.transform(spark.read.parquet(str(shop.test)), {model.correctness: 0.9})


def test_the_model_opens_what_model_save_wrote(spark, tmp_path):
    load_model(STORED / "split").save(tmp_path / "m")
    model = HierarchicalClassifierModel.load(str(tmp_path / "m"))
    assert (model.getLearner(), model.getBase(), model.getWordNgrams()) == (
        "split",
        "naive-bayes",
        "1",
    )
    with pytest.raises(InputError, match="has no metadata"):
        HierarchicalClassifier.load(str(tmp_path / "m"))
    HierarchicalClassifier().save(str(tmp_path / "unfitted"))
    with pytest.raises(InputError, match="Load it with that class"):
        HierarchicalClassifierModel.load(str(tmp_path / "unfitted"))


def test_each_method_refuses_the_other_kind_of_dataframe(spark):
    model, rows = (
        HierarchicalClassifierModel.load(str(STORED / "mllib")),
        pd.DataFrame({"text": ["a"]}),
    )
    classifier = HierarchicalClassifier(taxonomy=model.getTaxonomy(), textCol="text")
    for method in (classifier.fit, model.transform):
        with pytest.raises(InputError, match=r"Spark DataFrame, not pandas\.DataFrame"):
            method(rows)
    df = spark.createDataFrame([("a",)], ["text"])
    with pytest.raises(InputError, match="rows that are in memory"):
        model.predict(df)
    with pytest.raises(InputError, match="trained with `textCol` 'text'"):
        model.setTextCol(["text", "text"]).transform(df)
