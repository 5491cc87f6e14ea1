"""Jobs on three hosts and an S3 server: no row is lost, and no output is mixed."""

import json
import shutil

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support.corpora import shop_rows
from support.drivers import contents, driver
from support.encoders import MINILM

from hierspark import load_costs, load_model
from hierspark.features.encoder import Encoder

pytestmark = pytest.mark.slow

WRITERS = ["direct", "spark"]
QUICK = {"text_col": "text", "c": 1, "temperature": 0.25, "char_ngrams": "none"}


@pytest.fixture(scope="module")
def cluster(hosts, s3):
    """A driver on the hosts. Only Spark has the settings for S3."""
    (home := hosts.shared / "driver").mkdir()
    with driver(home, hosts.submit_command(s3.spark_conf)) as started:
        started.call("wait_for_executors", 2)
        yield started


@pytest.fixture(scope="module")
def rows(hosts):
    """800 rows in four files."""
    (folder := hosts.shared / "rows").mkdir()
    for part in range(4):
        shop_rows(800, seed=0)[part::4].to_parquet(folder / f"{part}.parquet", index=False)
    return folder


@pytest.fixture(scope="module")
def model(cluster, hosts, shop):
    cluster.run("train", **shop.flags, **QUICK, output=hosts.shared / "model")
    return hosts.shared / "model"


@pytest.fixture
def folder(hosts, request):
    (made := hosts.shared / request.node.name.replace("[", "-").strip("]")).mkdir()
    return made


@pytest.mark.parametrize("writer", WRITERS)
def test_an_output_that_a_worker_lacks_is_refused(cluster, hosts, model, rows, folder, writer):
    flags = {"model": model, "input": rows, "output": folder / "out", "writer": writer}
    with hosts.unshared("w2", folder):
        refusal = cluster.run("predict", **flags, expect=2)
        assert f"reach --output {folder}/out, but the executor on w2 cannot see it" in refusal
        assert "Predicting" not in refusal
        assert not list(folder.iterdir())
        # Spark may repeat the tasks that fail there on the other host.
        cluster.start("predict", **flags, fault=("late executor",))
        code, said = cluster.result()
    if code:
        assert (code, list(folder.iterdir())) == (2, [])
        assert "An executor does not share" in said
        cluster.run("predict", **flags)
    assert sorted(pd.read_parquet(folder / "out/predictions").id) == list(range(800))


def test_an_encoder_that_only_the_driver_has_reaches_the_executors(cluster, hosts, shop, folder):
    pytest.importorskip("sentence_transformers")
    downloaded = Encoder.fetch(MINILM).folder
    shutil.copytree(downloaded, hosts.local_of("driver") / "encoder")
    (table := shop_rows(60, seed=0)).to_parquet(folder / "rows.parquet")
    rows = {"input": folder / "rows.parquet"}
    cluster.run(
        "train",
        **shop.flags | rows,
        **QUICK,
        embed=hosts.local / "encoder",
        output=folder / "model",
    )
    cluster.run("predict", **rows, model=folder / "model", output=folder / "out")
    predicted = pd.read_parquet(folder / "out/predictions").sort_values("id")
    expected = load_model(folder / "model", embed=downloaded).predict(table.sort_values("id"))
    assert predicted.confidence.tolist() == pytest.approx(expected.confidence.tolist(), abs=1e-4)


def test_only_what_executors_use_must_be_shared(cluster, hosts, shop, folder):
    own = {"output": hosts.local / "out", "overwrite": True}
    cluster.run("marginals", **shop.flags, **own)
    assert (hosts.local_of("driver") / "out/run.json").exists()
    assert "--output" in cluster.run("marginals", **shop.flags, **own, on_invalid="skip", expect=2)
    scratch = {"scratch": hosts.local / "scratch", "output": folder / "out"}
    assert "reach --scratch" in cluster.run("train", **shop.flags, **QUICK, **scratch, expect=2)


def test_an_input_that_only_the_driver_has_is_refused(cluster, hosts, shop, rows, folder):
    shutil.copytree(rows, hosts.local_of("driver") / "rows")
    for source in ("rows", "rows/*.parquet", "rows/0.parquet"):
        flags = {"taxonomy": shop.taxonomy, "input": hosts.local / source, "output": folder / "out"}
        assert "must all reach the input" in cluster.run("marginals", **flags, expect=2)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_real_corpus_gets_local_costs_on_s3(cluster, s3, cli, data, tmp_path, writer):
    flags = {"taxonomy": data / "naics2022/taxonomy.csv", "input": data / "naics2022/train.parquet"}
    cli("cost-matrix", **flags, output=tmp_path / "local")
    said = cluster.run("cost-matrix", **flags, writer=writer, output=s3.url(f"naics-{writer}"))
    assert "warning" not in said
    found = s3.download(f"naics-{writer}", tmp_path / "s3")
    assert_array_equal(load_costs(found).costs, load_costs(tmp_path / "local").costs)
    assert {*contents(found)} == {
        "run.json",
        *json.loads((found / "run.json").read_text())["files"],
    }
    assert cluster.call("count", s3.url(f"naics-{writer}/costs")) == len(load_costs(found).ids)


def test_a_failed_overwrite_on_s3_keeps_the_output_and_the_input(cluster, s3, shop, tmp_path):
    flags = shop.flags | {"output": s3.url("kept/out"), "overwrite": True}
    cluster.run("cost-matrix", **flags)
    before = contents(s3.download("kept", tmp_path / "before"))
    cluster.run("cost-matrix", **flags | {"input": s3.url("typo.parquet")}, expect=2)
    own = {"input": s3.url("kept/out/costs", scheme="s3")}
    assert "lies in --output" in cluster.run("cost-matrix", **flags | own, expect=2)
    assert contents(s3.download("kept", tmp_path / "after")) == before


def test_a_run_on_s3_with_awkward_keys_resumes_and_opens_without_spark(cluster, s3, shop):
    key = "t=10%3A30/a b?"
    s3.upload(shop.taxonomy, f"{key}/taxonomy.csv")
    s3.upload(shop.train, f"{key}/train.parquet")
    flags = {"taxonomy": s3.url(f"{key}/taxonomy.csv"), "input": s3.url(f"{key}/train.parquet")}
    flags |= QUICK | {"test_input": shop.test, "output": s3.url(f"{key}/run"), "overwrite": True}
    assert "Skipped" not in cluster.run("run", **flags)
    assert cluster.run("run", **flags).count("Skipped") == 4
    read = """import hierspark
print(len(hierspark.load_costs(sys.argv[1] + "/run/cost-matrix").ids))
model = hierspark.load_model(sys.argv[1] + "/run/train")
print(model.taxonomy == hierspark.Taxonomy.read(sys.argv[1] + "/taxonomy.csv"))"""
    assert s3.python(read, s3.url(key)).split() == ["600", "True"]


def test_a_job_killed_at_any_step_on_s3_leaves_the_old_output_or_the_new(cluster, s3, shop):
    seen = cluster.call(
        "kill_at_every_step", s3.url("killed/out"), shop.taxonomy, shop.train, shop.test
    )
    commit = seen.index(200)
    assert seen == [600] * commit + [200] * (len(seen) - commit)
    assert commit > 5
    assert len(seen) - commit > 3


def test_a_large_file_passes_through_a_small_heap(cluster, s3):
    assert cluster.call("round_trip", s3.url("large"), 300_000_000)


def test_the_loop_without_labels_runs_with_penalties_and_s3(cluster, s3, shop, rows, folder):
    (folder / "penalties.csv").write_text("node,missed\nhome,10\n")
    tuned = {name: value for name, value in QUICK.items() if name != "temperature"}
    priced = {"taxonomy": shop.taxonomy, "input": rows, "penalties": folder / "penalties.csv"}
    cluster.run("cost-matrix", **priced, layout="path", output=folder / "costs")
    cluster.run("train", **priced, **tuned, costs_from=folder / "costs", output=folder / "model")
    applied = {"model": folder / "model", "input": rows}
    cluster.run("monitor", **applied, output=folder / "monitor")
    estimates = pd.read_parquet(folder / "monitor/metrics").set_index("metric")
    local = load_model(folder / "model").predict(pd.read_parquet(rows))
    assert estimates.value["estimated_risk"] == pytest.approx(local.expected_loss.mean())
    assert "estimated_business_risk" in estimates.index

    cluster.run("sample", **applied, budget=800, output=s3.url("audit"))
    cluster.run("evaluate", sample=s3.url("audit"), input=rows, output=folder / "audited")
    audited = pd.read_parquet(folder / "audited/metrics").set_index(["classifier", "metric"])
    accuracy = (local.prediction == pd.read_parquet(rows).label).mean()
    assert audited.value["prediction", "accuracy"] == pytest.approx(accuracy)
    cluster.run("check-labels", **priced, **QUICK, folds=2, output=folder / "checked")
    assert sorted(pd.read_parquet(folder / "checked/suspects").id) == list(range(800))
