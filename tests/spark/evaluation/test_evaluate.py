import json
import re

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pyspark.sql import functions as F
from support import oracles
from support.corpora import shop_rows
from support.servers import ROOT

import hierspark
from hierspark.metrics import all_metrics
from hierspark.spark.runtime import pickled_records, reduction

pytestmark = pytest.mark.filterwarnings("ignore::hierspark.HiersparkWarning")


@pytest.fixture(scope="module")
def rows():
    table, random = shop_rows(1200, seed=0).drop(columns="text"), np.random.default_rng(1)
    for name, accuracy in (("prediction", 0.9), ("old", 0.5)):
        guesses = random.permutation(table.label)
        table[name] = table.label.where(random.random(len(table)) < accuracy, guesses)
    table.loc[:5, "old"] = [None, "", "no such node"] * 2
    region = random.choice(["north", "<south>", None], len(table))
    return table.assign(region=region, w=random.random(len(table)), sure=random.random(len(table)))


@pytest.fixture(scope="module")
def flags(shop, rows, tmp_path_factory):
    file = tmp_path_factory.mktemp("scored") / "rows.parquet"
    rows.to_parquet(file)
    return {"taxonomy": shop.taxonomy, "input": file}


@pytest.fixture(scope="module")
def taxonomy(shop):
    return hierspark.Taxonomy.read(shop.taxonomy)


@pytest.fixture
def df(spark, flags):
    return spark.read.parquet(str(flags["input"]))


def metrics_of(metrics, classifier):
    return metrics[metrics.classifier == classifier].drop(columns="classifier").set_index("metric")


@pytest.mark.portable
def test_a_failed_gate_exits_3_after_every_output(cli, spark, flags, rows, taxonomy, tmp_path):
    out = tmp_path / "out"
    finished = cli(
        "evaluate",
        **flags,
        prediction_col=["prediction", "old"],
        confidence_col="sure",
        slice_col="region",
        weight_col="w",
        marginals="self",
        gate=["accuracy>=0.8", "prediction:calibrated_risk<=2"],
        champion="prediction",
        history="table:gated_history",
        run_id="monday",
        output=out,
        output_tables="nightly",
        expect=3,
    )
    assert "old is worse than prediction" in finished.out
    assert pd.read_parquet(out / "gates").passed.tolist() == [True, False, True, False]
    assert json.loads((out / "run.json").read_text())["passed"] is False
    assert (out / "report.html").stat().st_size
    metrics = pd.read_parquet(out / "metrics")
    expected = all_metrics(rows.label, rows.old, taxonomy, sample_weight=rows.w)
    assert_frame_equal(metrics_of(metrics, "old").drop("auprc"), expected)
    pairs = zip(rows.label, rows.prediction, strict=True)
    is_right = [prediction in taxonomy.ancestors(label).tolist() for label, prediction in pairs]
    assert metrics_of(metrics, "prediction").value["confidence_error"] == pytest.approx(
        oracles.calibration_error(rows.sure.tolist(), is_right, rows.w.tolist())
    )
    assert set(pd.read_parquet(out / "slices").slice) == {"north", "<south>", None}
    assert spark.table("nightly_metrics").count() == len(metrics)
    assert len(hierspark.read_history("table:gated_history", spark)) == len(metrics)
    for row in pd.read_parquet(out / "confusions").dropna().head(10).itertuples():
        examples = rows.loc[list(map(int, row.examples))]
        assert set(zip(examples.label, examples[row.classifier], strict=True)) == {
            (row.label, row.prediction)
        }


def test_predictions_joined_by_id(cli, flags, rows, taxonomy, tmp_path):
    theirs = rows[["id", "prediction", "sure"]].assign(id=rows.id.where(rows.id >= 7, -1 - rows.id))
    theirs[2:].to_csv(tmp_path / "theirs.csv", index=False)
    joined = flags | {"predictions": f"vendor={tmp_path}/theirs.csv", "output": tmp_path / "out"}
    cli("evaluate", **joined, confidence_col=["sure", "sure"], gate="missing_ids<=7")
    value = metrics_of(pd.read_parquet(tmp_path / "out/metrics"), "vendor").value.drop("auprc")
    expected = all_metrics(rows.label, rows.prediction.where(rows.id >= 7), taxonomy).value
    pairs = zip(rows.label, rows.prediction, strict=True)
    is_right = [prediction in taxonomy.ancestors(label).tolist() for label, prediction in pairs]
    error = oracles.calibration_error(
        [0] * 7 + rows.sure[7:].tolist(), [False] * 7 + is_right[7:], [1] * len(rows)
    )
    assert value.to_dict() == pytest.approx(
        {**expected, "confidence_error": error, "missing_ids": 7, "extra_ids": 5}
    )
    pd.concat([theirs, theirs[:1]]).to_csv(tmp_path / "theirs.csv", index=False)
    assert "unique ids" in cli("evaluate", **joined, overwrite=True, expect=2).err


@pytest.mark.portable
def test_executors_reduce_to_what_the_driver_does(spark, df, rows, taxonomy, monkeypatch, tmp_path):
    options = {"prediction_col": ["prediction", "old"], "slice_col": "region", "weight_col": "w"}
    penalties = pd.DataFrame({"node": [rows.label[0]], "missed": [10.0], "wrong_cost": [25.0]})
    on_driver = hierspark.evaluate(df, taxonomy, **options, penalties=penalties)
    expected = on_driver.tables()
    options["penalties"] = spark.createDataFrame(penalties)  # which cannot be pickled
    monkeypatch.setattr(reduction, "MAX_ENTRIES_ON_DRIVER", 10)
    monkeypatch.setattr(pickled_records, "_MAX_PARTS_ON_DRIVER", 1)
    actual = hierspark.evaluate(df, taxonomy, **options, scratch=tmp_path).tables()
    for name, table in expected.items():
        assert_frame_equal(actual[name].to_pandas(), table.to_pandas(), obj=name)

    assert "business_risk" in repr(on_driver)
    on_driver.write(tmp_path / "out")
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert record["options"]["penalties"] == "DataFrame"
    assert record["penalties_fingerprint"] == on_driver.facts["penalties_fingerprint"]
    assert set(pd.read_parquet(tmp_path / "out/penalised_nodes").node) == {rows.label[0]}


def test_bad_penalties_are_refused_before_the_rows_are_read(df, taxonomy):
    unreadable = df.withColumn("label", F.raise_error("read").cast("string"))
    with pytest.raises(hierspark.InputError, match="no such node"):
        hierspark.evaluate(
            unreadable, taxonomy, penalties=pd.DataFrame({"node": ["no such node"], "missed": [2]})
        )


def test_the_scan_and_the_landing_strip(df, rows, taxonomy):
    exact = all_metrics(rows.label, rows.old, taxonomy).value
    scanned = hierspark.evaluate(df, taxonomy, prediction_col="old", estimator="scan")
    assert (
        0
        < abs(metrics_of(scanned.metrics, "old").value.calibrated_risk - exact.calibrated_risk)
        < 0.05
    )

    landed = hierspark.evaluate(
        df.selectExpr("label", "old", "'022' AS never_true"),
        taxonomy,
        prediction_col=["old", "never_true"],
        estimator="landing-strip",
    )
    risk, landing = metrics_of(landed.metrics, "old").loc["augmented_risk"], landed.bounds.loc[0]
    assert risk.value == pytest.approx(landing.landing_l / landing.landing_t)
    assert abs(risk.value - exact.augmented_risk) < risk.high - risk.low < 2
    assert landed.bounds.landing_failed.tolist() == [False, True]
    assert np.isnan(metrics_of(landed.metrics, "never_true").value.calibrated_risk)


@pytest.mark.parametrize("kind", ["folder", "table"])
def test_a_rerun_counts_once_in_the_history(spark, df, taxonomy, tmp_path, kind):
    history = {"folder": tmp_path / "history", "table": "table:rerun_history"}[kind]
    marginals = hierspark.label_marginals(df, taxonomy)
    for run_id, count in (("b", 100), ("a", 200), ("b", 300)):
        options = {"history": history, "run_id": run_id, "where": f"id < {count}"}
        result = hierspark.evaluate(df, taxonomy, marginals=marginals, **options)
    runs = hierspark.read_history(history, spark)
    assert runs[["run_id", "rows"]].drop_duplicates().to_numpy().tolist() == [
        ["b", 300],
        ["a", 200],
    ]
    result.write(tmp_path / "out")
    assert_frame_equal(pd.read_parquet(tmp_path / "out/metrics"), result.metrics)
    if kind == "table":
        page = (ROOT / "docs/guides/evaluation.md").read_text()
        query = re.search(r"```sql(.*?)```", page, re.DOTALL)[1]
        latest = spark.sql(query.replace("reports.history", "rerun_history")).collect()
        assert sorted(row.rows for row in latest) == sorted(runs.rows)


def test_writing_never_replaces_the_marginals(cli, df, flags, taxonomy, tmp_path):
    cli("marginals", **flags, output=tmp_path / "m")
    with pytest.raises(hierspark.InputError, match="input"):
        hierspark.evaluate(df, taxonomy, marginals=tmp_path / "m").write(
            tmp_path / "m", overwrite=True
        )


def test_run_evaluates_slices_rankings_and_texts(cli, shop, tmp_path):
    rows = shop_rows(300, seed=0).eval("even = id % 2 == 0")
    rows.to_parquet(tmp_path / "rows.parquet")
    given = {"taxonomy": shop.taxonomy, "input": tmp_path / "rows.parquet", "text_col": "text"}
    ranked = {"top_k": 3, "prediction_col": "top_k", "ranked": True}
    cli("run", **given, **ranked, test_fraction=0.3, slice_col="even", output=tmp_path / "out")
    assert "top_3_accuracy" in set(pd.read_parquet(tmp_path / "out/evaluate/slices").metric)
    assert "text" not in pd.read_parquet(tmp_path / "out/predict/predictions")
    shown = pd.read_parquet(tmp_path / "out/evaluate/confusions").iloc[0]
    assert shown.example_texts.tolist() == rows.text[shown.examples.astype(int)].tolist() != []
    assert set(pd.read_parquet(tmp_path / "out/evaluate/slices").slice) == {"true", "false"}


def test_mlflow(df, taxonomy, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(tmp_path)  # where MLflow makes its default store
    mlflow = pytest.importorskip("mlflow")
    result = hierspark.evaluate(df, taxonomy, mlflow_experiment="shop", run_id="monday")
    client = mlflow.MlflowClient()
    (run,) = client.search_runs([client.get_experiment_by_name("shop").experiment_id])
    assert (run.info.run_name, run.info.status) == ("monday", "FINISHED")
    assert (
        run.data.metrics["prediction/h_f1"] == metrics_of(result.metrics, "prediction").value.h_f1
    )
    assert [file.path for file in client.list_artifacts(run.info.run_id)] == ["report.html"]
    client.delete_experiment(run.info.experiment_id)
    with pytest.raises(hierspark.InputError, match="has been deleted"):
        hierspark.evaluate(df, taxonomy, mlflow_experiment="shop")


def test_bad_rows(cli, df, flags, taxonomy, tmp_path):
    for more, message in (
        ({"where": "id < 0"}, "no rows"),
        ({"weight_col": "region"}, "--weight-col 'region' holds 'north' in the row whose 'id'"),
        ({"confidence_col": "id"}, "outside 0 to 1"),
        ({"slice_col": "id"}, "coarser"),
        ({"label_col": "old"}, "no such node"),
    ):
        assert message in cli("evaluate", **flags, **more, output=tmp_path / "out", expect=2).err
    cli("evaluate", **flags, label_col="old", on_invalid="skip", output=tmp_path / "out")
    assert sorted(pd.read_parquet(tmp_path / "out/rejected").id) == list(range(6))
    perfect = hierspark.evaluate(df.limit(1), taxonomy, prediction_col="label")
    assert perfect.confusions.empty
    perfect.write(tmp_path / "perfect")


@pytest.mark.portable
def test_a_common_factor_of_the_weights_changes_no_table(spark, rows, taxonomy):
    def evaluated(factor):
        df = spark.createDataFrame(rows[:200].assign(w=rows.w * factor))
        options = {"confidence_col": "sure", "slice_col": "region", "weight_col": "w"}
        classifiers = {"prediction_col": ["prediction", "old"], "champion": "old"}
        return hierspark.evaluate(df, taxonomy, gate="accuracy>=0.8", **options, **classifiers)

    expected = evaluated(1).tables()
    for factor in (1e-300, 1e300):
        for name, table in evaluated(factor).tables().items():
            assert_frame_equal(table.to_pandas(), expected[name].to_pandas(), obj=name)
