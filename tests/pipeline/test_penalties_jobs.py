"""One file of penalties, through the jobs, the Python functions and MLlib."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import penalties
from support.corpora import shop_rows

import hierspark
from hierspark import HiersparkWarning, InputError, Taxonomy
from hierspark.ml import HierarchicalClassifier, HierarchicalClassifierModel

TABLE = pd.DataFrame({"node": ["home", "men"], "missed": [30, None], "wrong_cost": [None, 2]})
QUICK = {"text_col": "text", "word_ngrams": 1, "char_ngrams": "none", "node_text": "none", "c": 1}


def vague_rows(rows, seed):
    """Half of the texts are only noise, so that the prices decide."""
    table = shop_rows(rows, seed)
    return table.assign(text=table.text.where(table.id % 2 == 0, table.text.str[:20]))


def missed(rows, predictions):
    return int(((rows.label == "030") & ~predictions.isin(["home", "kitchen", "030"])).sum())


@pytest.mark.portable
def test_a_run_honours_penalties_from_the_matrix_to_the_gate(cli, shop, tmp_path):
    TABLE.to_csv(tmp_path / "penalties.csv", index=False)
    train, test = vague_rows(600, 0), vague_rows(300, 5)
    train.to_parquet(tmp_path / "train.parquet")
    test.to_parquet(tmp_path / "test.parquet")
    files = {"input": tmp_path / "train.parquet", "test_input": tmp_path / "test.parquet"}
    flags = {"penalties": tmp_path / "penalties.csv", "gate": "business_risk<=0.1", **QUICK}
    out = tmp_path / "out"
    cli("run", taxonomy=shop.taxonomy, **files, **flags, output=out, expect=3)

    taxonomy, matrix = Taxonomy.read(shop.taxonomy), hierspark.load_costs(out / "cost-matrix")
    information = -np.log((train.label == "030").mean())
    assert matrix.costs[matrix.labels == "030", 0].mean() == pytest.approx(30 * information, 0.1)
    steps = "cost-matrix", "train", "evaluate"
    records = [json.loads((out / step / "run.json").read_text()) for step in steps]
    fingerprint = penalties.read(TABLE, taxonomy).fingerprint
    assert {record["penalties_fingerprint"] for record in records} == {fingerprint}

    (tmp_path / "penalties.csv").unlink()
    model = hierspark.load_model(out / "train")
    kept, without = model.predict(test, scores=True), model.predict(test, penalties="none")
    written = pd.read_parquet(out / "predict/predictions").sort_values("id")
    assert written.prediction.tolist() == kept.prediction.tolist()
    assert missed(test, kept.prediction) < missed(test, without.prediction) / 3
    decoded = hierspark.decode_scores(
        np.stack(kept.scores),
        taxonomy,
        scores_kind="subtree",
        marginals=out / "marginals",
        penalties=TABLE,
    )
    assert decoded.prediction.tolist() == kept.prediction.tolist()


@pytest.mark.parametrize("job", ["cost-matrix", "train"])
def test_an_unknown_node_is_refused(cli, shop, tmp_path, job):
    (tmp_path / "p.csv").write_text("node,missed\nhom,2\n")
    flags = {"penalties": tmp_path / "p.csv"} | (QUICK if job == "train" else {})
    said = cli(job, **shop.flags, **flags, output=tmp_path / "out", expect=2)
    assert "Did you mean 'home'" in said.err


def test_the_label_layout_takes_a_spark_dataframe(spark, shop):
    taxonomy, rows = Taxonomy.read(shop.taxonomy), spark.read.parquet(str(shop.train))
    table = spark.createDataFrame([("home", 3.0)], ["node", "missed"])
    plain, priced = (
        hierspark.cost_matrix(rows, taxonomy, layout="label", interior_labels="leaf", penalties=p)
        .where("id = '030'")
        .first()
        .costs
        for p in (None, table)
    )
    assert_allclose(priced[0], 3 * plain[0], rtol=1e-6)


def test_an_mllib_model_keeps_its_penalties_until_it_is_given_others(spark, shop, tmp_path):
    taxonomy, rows = Taxonomy.read(shop.taxonomy), vague_rows(120, 0)
    df = spark.createDataFrame(rows)
    table = spark.createDataFrame([("home", 100.0)], ["node", "missed"])
    classifier = HierarchicalClassifier(taxonomy=taxonomy, textCol="text", penalties=table)
    classifier.fit(df).save(str(tmp_path / "model"))
    model = HierarchicalClassifierModel.load(str(tmp_path / "model"))
    assert model.predict("") == "030"
    model.setPenalties(pd.DataFrame({"node": ["011"], "missed_cost": [1e6]}))
    model.write().overwrite().save(str(tmp_path / "model"))
    model = HierarchicalClassifierModel.load(str(tmp_path / "model"))
    assert model.transform(spark.createDataFrame([("",)], ["text"])).first().prediction == "011"
    with pytest.raises(InputError, match="ignores costs"):
        model.setDecode("most-likely").predict("")


@pytest.mark.parametrize(
    "learner", ["one-vs-rest", pytest.param("cost-svm", marks=pytest.mark.slow)]
)
def test_decoding_follows_a_column_of_costs(spark, shop, tmp_path, learner):
    taxonomy, train, test = Taxonomy.read(shop.taxonomy), vague_rows(600, 0), vague_rows(400, 5)
    paths = taxonomy.closure(np.arange(len(taxonomy))).toarray()
    edges = (paths[[taxonomy.index(label) for label in train.label], None] != paths).sum(axis=2)
    is_unrestricted = ~paths[:, taxonomy.index("home")]
    costs = edges * np.where((train.label == "030").to_numpy()[:, None] & is_unrestricted, 20, 1.0)
    df = spark.createDataFrame(train.assign(costs=costs.tolist()))
    hierspark.train(df, taxonomy, **QUICK, learner=learner, costs_col="costs").save(tmp_path / "m")
    model = hierspark.load_model(tmp_path / "m")
    followed = model.predict(test).prediction
    plain = hierspark.train(df, taxonomy, **QUICK, learner=learner).predict(test).prediction
    assert missed(test, followed) < missed(test, plain) / 3
    assert (model.predict(test, penalties="none").prediction == plain).mean() > 0.9
    cost_of = dict(zip(train.label, costs, strict=True))
    followed_cost, plain_cost = (
        np.mean([cost_of[y][taxonomy.index(u)] for y, u in zip(test.label, nodes, strict=True)])
        for nodes in (followed, plain)
    )
    assert followed_cost < 0.7 * plain_cost


def test_label_sets_take_penalties_and_say_that_they_cannot_follow_a_column(spark, shop):
    taxonomy, rows = Taxonomy.read(shop.taxonomy), vague_rows(200, 0)
    sets = [[label, "NA"][: 1 + (row % 7 == 0)] for row, label in enumerate(rows.label)]
    df = spark.createDataFrame(rows.assign(label=sets, costs=[[0.0] * len(taxonomy)] * 200))
    model = hierspark.train(df, taxonomy, **QUICK, penalties=TABLE)
    assert "030" in model.predict([""]).prediction[0]
    assert "030" not in model.predict([""], penalties="none").prediction[0]
    with pytest.warns(HiersparkWarning, match="cannot follow"):
        hierspark.train(df, taxonomy, **QUICK, temperature=1, costs_col="costs")
