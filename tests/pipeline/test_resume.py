"""A run reuses the steps of an earlier one whose inputs and options are unchanged."""

import json
import shutil

import pandas as pd
import pytest

from hierspark import HiersparkError
from hierspark.io.location import ArrowLocation
from hierspark.pipeline import run
from hierspark.pipeline.steps import STEP_FUNCTIONS
from hierspark.spark.io.digest import digest

QUICK = {"text_col": "text", "c": 1, "temperature": 0.25, "layout": "label", "char_ngrams": "none"}


@pytest.mark.parametrize("renames", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_run_resumes_and_redoes_only_what_changed(cli, spark, shop, tmp_path, monkeypatch, renames):
    monkeypatch.setattr(ArrowLocation, "renames_atomically", renames)
    computed, failing = [], {"predict"}

    def watched(name, step):
        def compute(*arguments, **keywords):
            if name in failing:
                raise HiersparkError("The cluster was lost.")
            computed.append(name)
            return step(*arguments, **keywords)

        return compute

    for name, step in dict(STEP_FUNCTIONS).items():
        monkeypatch.setitem(STEP_FUNCTIONS, name, watched(name, step))
    monkeypatch.setattr(run, "evaluation_step", watched("evaluate", run.evaluation_step))
    test, out = shutil.copy(shop.test, tmp_path / "test.parquet"), tmp_path / "runs/out"

    def steps_of_run(**flags):
        computed.clear()
        cli("run", **shop.flags, **QUICK | flags, test_input=test, output=out, overwrite=True)
        return computed

    assert steps_of_run(expect=1) == ["marginals", "cost-matrix", "train"]
    assert not (out / "run.json").exists()
    failing.clear()
    assert steps_of_run(output_tables=f"resumed_{renames}") == ["predict", "evaluate"]
    assert spark.table(f"resumed_{renames}_train_nodes").first()["count"] == 600
    assert [path.name for path in out.parent.iterdir()] == ["out"]

    pd.read_parquet(test).head(150).to_parquet(test)
    next((out / "marginals/nodes").iterdir()).unlink()
    assert steps_of_run(c=2) == ["marginals", "train", "predict", "evaluate"]
    assert len(pd.read_parquet(out / "predict/predictions")) == 150
    assert all(
        (out / file).exists() for file in json.loads((out / "run.json").read_text())["files"]
    )


@pytest.mark.portable
def test_the_digest_sees_contents_and_not_their_order(spark):
    def of(*rows):
        return digest(spark.createDataFrame(list(rows), "`a.b` string, c string, m map<int,int>"))

    first, second = ("x", None, {1: 2}), ("y", "z", None)
    assert of(first, second) == of(second, first) != of((None, "x", {1: 2}), second)
