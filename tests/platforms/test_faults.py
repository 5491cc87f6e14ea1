"""Lost executors, failed tasks and speculation change nothing in the output."""

import json
import os
import signal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.corpora import shop_rows
from support.drivers import contents, driver
from support.servers import (
    ROOT,
    SPARK_HOME,
    environment,
    process,
    processes,
    submit_command,
)

from hierspark import load_costs, load_model

pytestmark = pytest.mark.slow

ROWS, EXECUTOR = 8000, "org.apache.spark.executor.CoarseGrainedExecutorBackend"
WRITERS = ["direct", "spark"]
SPLIT_SVM = {
    "text_col": "text",
    "word_ngrams": "1",
    "char_ngrams": "none",
    "learner": "cost-svm",
    "c": 0.05,
    "temperature": 1,
    "task_memory": 0.2,
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Spark speculates only on another host, so not until `second_host` has joined."""
    conf = {
        "spark.speculation": "true",
        "spark.speculation.quantile": "0.25",
        "spark.speculation.multiplier": "1.5",
        "spark.speculation.efficiency.enabled": "false",
        "spark.speculation.task.duration.threshold": "3s",
        "spark.sql.adaptive.coalescePartitions.enabled": "false",
        "spark.locality.wait": "0",
        "spark.buffer.size": "4096",
        "spark.executorEnv.PYTHONPATH": ROOT,
    }
    home = tmp_path_factory.mktemp("cluster")
    with driver(home, submit_command("local-cluster[2,1,1024]", conf)) as started:
        yield started


@pytest.fixture(scope="module")
def second_host(cluster, tmp_path_factory):
    """One more executor on 127.0.0.1, which Spark knows by another name."""
    (port, application), home = cluster.call("address"), tmp_path_factory.mktemp("executor")
    command = [SPARK_HOME / "bin/spark-class", EXECUTOR, "--executor-id", "1000", "--cores", "1"]
    command += ["--driver-url", f"spark://CoarseGrainedScheduler@127.0.0.1:{port}"]
    command += ["--hostname", "localhost", "--bind-address", "127.0.0.1", "--app-id", application]
    with process(command, home / "log", env=environment(PYTHONPATH=ROOT), cwd=home):
        yield


@pytest.fixture(scope="module")
def flags(shop, tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("rows"), shop_rows(ROWS, seed=0)
    for part in range(4):
        rows[part::4].to_parquet(folder / f"{part}.parquet", index=False)
    return {"taxonomy": shop.taxonomy, "input": folder, "keep_col": "text"}


@pytest.fixture(scope="module")
def clean(cluster, flags):
    cluster.run("cost-matrix", **flags, output=cluster.home / "clean")
    return load_costs(cluster.home / "clean")


@pytest.fixture
def strike(cluster, flags, clean, tmp_path):
    """Write costs under a fault, and compare; the executors of the struck and the other attempt."""

    def run(kind, writer):
        events, output = tmp_path / "events", tmp_path / "outputs/costs"
        events.mkdir()
        fault = "after writing", kind, events, output.parent
        cluster.run("cost-matrix", **flags, writer=writer, output=output, fault=fault)
        found = load_costs(output)
        assert_array_equal(found.ids, np.arange(ROWS))
        assert_array_equal(found.costs, clean.costs)
        record = json.loads((output / "run.json").read_text())
        parts = [name for name in contents(output) if name.endswith(".parquet")]
        assert sorted(parts) == sorted(record["files"])
        assert os.listdir(output.parent) == ["costs"]
        return [int((events / name).read_text()) for name in ("struck", "repeated")]

    return run


@pytest.mark.parametrize("writer", WRITERS)
def test_a_task_that_fails_after_writing(cluster, strike, writer):
    failures = cluster.log.count("This attempt fails after writing")
    strike("fail", writer)
    assert cluster.log.count("This attempt fails after writing") > failures


@pytest.mark.parametrize("writer", WRITERS)
def test_an_executor_killed_while_writing(cluster, strike, writer):
    killed, successor = strike("kill", writer)
    assert killed not in [successor, *processes(EXECUTOR, cluster.home)]


def kill_executors(cluster, events):
    """All of them, while the driver is paused."""
    cluster.wait_for(events / "paused")
    executors = processes(EXECUTOR, cluster.home)
    assert executors
    for pid in executors:
        os.kill(pid, signal.SIGKILL)
    (events / "go").touch()


def scores(model, shop):
    assert model.summary["shards"] == 2
    return np.stack(model.predict(pd.read_parquet(shop.test), scores=True).scores)


@pytest.fixture(scope="module")
def clean_scores(cluster, shop):
    return scores(cluster.call("fit", shop.taxonomy, shop.train, SPLIT_SVM)[0], shop)


def test_the_train_job_goes_on_when_executors_are_lost(cluster, shop, clean_scores, tmp_path):
    fault = "pause between rounds", tmp_path
    cluster.start("train", **shop.flags, **SPLIT_SVM, output=tmp_path / "model", fault=fault)
    kill_executors(cluster, tmp_path)
    assert "starts again" not in cluster.finish()
    assert_allclose(scores(load_model(tmp_path / "model"), shop), clean_scores, atol=1e-6)


def test_training_without_scratch_starts_again(cluster, shop, clean_scores, tmp_path):
    fault = "pause between rounds", tmp_path
    cluster.begin("fit", shop.taxonomy, shop.train, SPLIT_SVM, fault=fault)
    kill_executors(cluster, tmp_path)
    model, warnings = cluster.result()
    assert any("starts again" in warning for warning in warnings)
    assert_allclose(scores(model, shop), clean_scores, atol=1e-6)


@pytest.mark.parametrize("writer", WRITERS)
def test_two_attempts_that_both_write(second_host, strike, writer, tmp_path):
    slow, speculative = strike("straggle", writer)
    assert slow != speculative
    assert (tmp_path / "events/overtaken").exists()
