"""The same results on every kind of Spark, and models that move between them."""

import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from support.corpora import shop_rows
from support.drivers import driver
from support.servers import ROOT, connect_server, python_without, submit_command

from hierspark import load_costs, load_model

pytestmark = pytest.mark.slow

OTHERS = ["cluster", "connect", "spark35"]
LEARNERS = ["one-vs-rest", "cost-svm"]
SPARK35 = Path(os.environ.get("HIERSPARK_SPARK35", ROOT / ".venv-spark35"))


@pytest.fixture(scope="module")
def drivers(tmp_path_factory):
    homes = {name: tmp_path_factory.mktemp(name) for name in ["local", *OTHERS]}
    (old_spark,) = SPARK35.glob("lib/*/site-packages/pyspark")  # scripts/test --slow installs it
    old = SPARK35 / "bin/python"
    bare = python_without(tmp_path_factory.mktemp("python"), "hierspark")
    package = homes["cluster"] / "hierspark.zip"
    subprocess.run([ROOT / "scripts/package", package], check=True)
    submit = [*submit_command("local-cluster[2,1,1024]"), "--py-files", package]
    with ExitStack() as stack:
        url = stack.enter_context(connect_server(homes["connect"]))
        started = {
            "local": driver(homes["local"], url="local[1]"),
            "cluster": driver(homes["cluster"], submit, PYTHONPATH="", PYSPARK_PYTHON=bare),
            "connect": driver(homes["connect"], url=url),
            "spark35": driver(
                homes["spark35"],
                [old],
                "local[2]",
                SPARK_HOME=old_spark,
                PYSPARK_PYTHON=old,
                NUMBA_CACHE_DIR=SPARK35 / "numba-cache",  # two versions would evict each other
            ),
        }
        yield {name: stack.enter_context(each) for name, each in started.items()}


@pytest.fixture(scope="module")
def flags(shop, tmp_path_factory):
    """Training rows in several files, which the platforms partition differently."""
    folder, rows = tmp_path_factory.mktemp("rows"), shop_rows(1500, seed=0)
    for part in range(3):
        rows[part::3].to_parquet(folder / f"{part}.parquet", index=False)
    return {"taxonomy": shop.taxonomy, "input": folder}


def everywhere(drivers, job, name, **flags):
    """Run `job` on all platforms at once; their outputs."""
    for each in drivers.values():
        each.start(job, **flags, output=each.home / name)
    results = {platform: each.result() for platform, each in drivers.items()}
    assert not any(code for code, _ in results.values()), results
    return {platform: each.home / name for platform, each in drivers.items()}


@pytest.fixture(scope="module")
def models(drivers, flags):
    return {
        learner: everywhere(drivers, "train", learner, **flags, text_col="text", learner=learner)
        for learner in LEARNERS
    }


def test_each_platform_is_what_it_is_taken_for(drivers):
    for name, each in drivers.items():
        version, *packages = each.call("about")
        assert version.startswith("3.5." if name == "spark35" else "4.")
        for package in packages:
            if name == "cluster":
                assert package.endswith("hierspark.zip/hierspark/__init__.py")
            else:
                assert Path(package) == ROOT / "hierspark/__init__.py"


def test_counts_are_the_same(drivers, flags):
    outputs = everywhere(drivers, "marginals", "marginals", **flags)
    expected = pd.read_parquet(outputs["local"] / "nodes")
    assert expected["count"].max() == 1500
    for name in OTHERS:
        assert_frame_equal(pd.read_parquet(outputs[name] / "nodes"), expected, rtol=1e-12)


@pytest.mark.parametrize("estimator", ["scan", "exact"])
def test_costs_are_the_same(drivers, flags, estimator):
    outputs = everywhere(drivers, "cost-matrix", estimator, **flags, estimator=estimator)
    expected = load_costs(outputs["local"])
    for name in OTHERS:
        found = load_costs(outputs[name])
        assert_array_equal(found.ids, np.arange(1500), name)
        assert_array_equal(found.costs, expected.costs, name)


@pytest.mark.parametrize("learner", LEARNERS)
def test_risks_agree_within_one_percent(drivers, shop, models, learner, tmp_path):
    rows = shop_rows(5000, seed=7)
    rows.to_parquet(tmp_path / "rows.parquet")
    test = {"taxonomy": shop.taxonomy, "input": tmp_path / "rows.parquet", "estimator": "exact"}
    drivers["local"].run("cost-matrix", **test, output=tmp_path / "costs")
    matrix = load_costs(tmp_path / "costs")

    def risk(folder):
        predicted = pd.Index(matrix.nodes).get_indexer(load_model(folder).predict(rows).prediction)
        return matrix.costs[np.arange(len(rows)), predicted].mean()

    expected = risk(models[learner]["local"])
    assert 0 < expected < matrix.costs.mean(axis=0).min() / 2
    for name in OTHERS:
        assert risk(models[learner][name]) == pytest.approx(expected, rel=0.01), name


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("origin", ["local", *OTHERS])
def test_a_model_predicts_the_same_everywhere(drivers, shop, models, learner, origin, tmp_path):
    model = shutil.copytree(models[learner][origin], tmp_path / "moved")
    expected = load_model(model).predict(pd.read_parquet(shop.test))
    outputs = everywhere(drivers, "predict", f"{learner}-{origin}", model=model, input=shop.test)
    for name, output in outputs.items():
        found = pd.read_parquet(output / "predictions").sort_values("id")
        assert found.prediction.tolist() == expected.prediction.tolist(), name
        assert_allclose(found.confidence, expected.confidence, atol=1e-5, err_msg=name)
