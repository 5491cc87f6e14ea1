"""The steps work together, in a run and as separate jobs."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose


def metrics(output):
    return pd.read_parquet(output / "metrics").set_index(["classifier", "metric"]).value


def predictions(output):
    return pd.read_parquet(output / "predictions").sort_values("id", ignore_index=True)


@pytest.mark.portable
def test_run_from_a_config(cli, shop, tmp_path):
    (tmp_path / "run.yaml").write_text(
        "text-col: text\ncost-matrix: {layout: label}\n"
        "predict: {decode: most-likely, keep-col: text}\n"
    )
    out = tmp_path / "an [odd] name"
    cli(
        "run",
        config=tmp_path / "run.yaml",
        **shop.flags,
        test_input=shop.test,
        output=out,
        layout="dense",
    )
    assert json.loads((out / "cost-matrix/run.json").read_text())["layout"] == "dense"
    assert (
        json.loads((out / "train/run.json").read_text())["options"]["costs_from"]
        == f"{out}/cost-matrix"
    )
    rows, scores = predictions(out / "predict"), metrics(out / "evaluate")
    assert list(rows) == [
        *("id", "label", "prediction", "path", "confidence"),
        *("label_probability", "expected_loss", "text"),
    ]
    assert set(rows.path[rows.prediction == "021"]) == {"Women > Bags, <b>big</b>"}
    assert {"women", "NA"} <= set(rows.prediction)  # an interior label and a shallow leaf
    assert scores["prediction", "accuracy"] == (rows.prediction == rows.label).mean() > 0.85
    assert scores["prediction", "calibrated_risk"] < scores["baseline_root", "calibrated_risk"] / 5


def test_a_test_fraction_splits_the_rows(cli, shop, tmp_path):
    flags = {"text_col": "text", "test_fraction": 0.25, "interior_labels": "leaf", "layout": "path"}
    cli("run", **shop.flags, output=tmp_path / "out", **flags)
    trained = set(pd.read_parquet(tmp_path / "out/cost-matrix/costs").id)
    tested = set(predictions(tmp_path / "out/predict").id)
    assert (len(trained | tested), len(trained & tested)) == (600, 0)
    assert 120 < len(tested) < 180


def test_the_model_depends_on_neither_partitioning_nor_how_exact_costs_arrive(
    cli, spark, shop, tmp_path
):
    spark.read.parquet(str(shop.train)).repartition(5).write.parquet(str(tmp_path / "shuffled"))
    variants = {"plain": {}, "shuffled": {"input": tmp_path / "shuffled"}}
    for layout in ("dense", "path", "label"):
        cli("cost-matrix", **shop.flags, output=tmp_path / layout, layout=layout, estimator="exact")
        variants[f"from-{layout}"] = {"costs_from": tmp_path / layout}
    scores, fixed = [], {"text_col": "text", "c": 1, "temperature": 0.25}
    for name, flags in variants.items():
        cli("train", **shop.flags | flags, **fixed, output=tmp_path / f"model-{name}")
        cli(
            "predict",
            model=tmp_path / f"model-{name}",
            input=shop.test,
            scores=True,
            output=tmp_path / f"p-{name}",
        )
        scores.append(np.stack(predictions(tmp_path / f"p-{name}").scores))
    assert (scores[0] == scores[1]).all()
    assert_allclose(scores[2:], [scores[0]] * 3, atol=1e-3)


@pytest.mark.portable
@pytest.mark.parametrize("kind", ["array", "vector"])
def test_numeric_features(cli, spark, shop, tmp_path, kind):
    from pyspark.ml.linalg import Vectors

    labels = ["010", "011", "020", "030"] * 10
    hot = [[float(k == at % 4) for k in range(4)] for at in range(40)]
    if kind == "vector":
        hot = [
            Vectors.sparse(4, {at % 4: 1}) if at % 3 else Vectors.dense(x)
            for at, x in enumerate(hot)
        ]
    spark.createDataFrame(list(zip(labels, hot, strict=True)), ["label", "x"]).write.parquet(
        str(tmp_path / "rows")
    )
    cli(
        "train",
        taxonomy=shop.taxonomy,
        input=tmp_path / "rows",
        features_col="x",
        output=tmp_path / "m",
    )
    cli("predict", model=tmp_path / "m", input=tmp_path / "rows", output=tmp_path / "p")
    predicted = spark.read.parquet(str(tmp_path / "p/predictions"))
    assert (
        predicted.schema["x"] == spark.read.parquet(str(tmp_path / "rows")).schema["x"]
    )  # no id: all kept
    assert predicted.where("prediction = label").count() == 40


def test_one_observed_class_and_empty_text(cli, shop, tmp_path):
    (tmp_path / "rows.csv").write_text('id,text,label\n1,"a\n""b""",030\n2,,030\n')
    cli(
        "train",
        taxonomy=shop.taxonomy,
        input=tmp_path / "rows.csv",
        text_col="text",
        output=tmp_path / "m",
    )
    cli("predict", model=tmp_path / "m", input=tmp_path / "rows.csv", output=tmp_path / "p")
    assert predictions(tmp_path / "p").path.tolist() == ["Home > Kitchen > Pans"] * 2


@pytest.mark.portable
def test_catalog_tables_in_and_out(cli, spark, shop, tmp_path):
    spark.read.parquet(str(shop.train)).createOrReplaceTempView("shop_rows")
    flags = {
        "taxonomy": shop.taxonomy,
        "input": ["table:shop_rows", shop.test],
        "output_tables": "default.counted",
    }
    cli("marginals", **flags, output=tmp_path / "m")
    assert spark.table("counted_nodes").where("depth = 0").first()["count"] == 800
    assert (
        "counted_nodes exists" in cli("marginals", **flags, output=tmp_path / "again", expect=2).err
    )
