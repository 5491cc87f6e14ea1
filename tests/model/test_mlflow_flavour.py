"""Saving and loading an MLflow model, without any store. `platforms/test_mlflow.py` has those."""

import pickle
import re
import sys
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from support.servers import ROOT, free_port

import hierspark
from hierspark import HiersparkWarning, InputError
from hierspark.cli.config import configure
from hierspark.cli.main import run_command
from hierspark.cli.parser import parse
from hierspark.features.blocks import column_kinds
from hierspark.learners.base.sklearn_classifiers import FittedEstimator, SklearnClassifiers
from hierspark.mlflow import environment, load_model, save_model
from hierspark.pipeline.plan import plan_steps

MODELS = ROOT / "tests/fixtures/format-1/models"
TEXTS = pd.DataFrame({"text": ["menword0 010word1", "homeword2", None, ""]}, index=[7, 5, 3, 1])


@pytest.fixture(autouse=True)
def mlflow(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setattr(sys, "path", list(sys.path))  # to which MLflow adds a model's code
    return pytest.importorskip("mlflow")


@pytest.fixture(scope="module")
def model():
    return hierspark.load_model(MODELS / "one-vs-rest")


def rows_for(model):
    """Three rows, with whole numbers, which MLflow would not take for doubles."""
    if model.reads_text:
        return TEXTS
    kinds = column_kinds(model.featuriser, len(model.columns))
    parts = getattr(model.featuriser, "columns", [model.featuriser])
    values = {"number": [1, 20, 3], "category": ["a", None, "b"]}
    return pd.DataFrame(
        {
            name: values.get(kind) or list(np.eye(3, part.size, dtype=np.float32))
            for name, kind, part in zip(model.columns, kinds, parts, strict=True)
        }
    )


@pytest.mark.parametrize("name", ["one-vs-rest", "label-sets", "table", "vectors"])
def test_both_flavours_predict_as_the_model_does(mlflow, name, tmp_path):
    model = hierspark.load_model(MODELS / name)
    rows, decoding = rows_for(model), {"threshold": 0.7, "scores": True}
    save_model(model, tmp_path, **decoding)
    expected, pyfunc = model.predict(rows, **decoding), mlflow.pyfunc.load_model(str(tmp_path))
    assert_frame_equal(pyfunc.predict(rows), expected, check_exact=True)
    assert pyfunc.metadata.signature.inputs.input_names() == list(model.columns)
    assert pyfunc.metadata.signature.outputs.input_names() == list(expected)
    assert_frame_equal(load_model(tmp_path).predict(rows), model.predict(rows), check_exact=True)


def test_penalties_travel_with_the_model_and_a_config_overrides_them(mlflow, model, tmp_path):
    penalties = pd.DataFrame({"node": [model.taxonomy.ids[1]], "missed": [1000.0]})
    save_model(model, tmp_path / "saved", penalties=penalties, top_k=2)
    moved = str((tmp_path / "saved").rename(tmp_path / "moved"))
    priced, plain = (model.predict(TEXTS, top_k=2, penalties=p) for p in (penalties, None))
    assert not priced.prediction.equals(plain.prediction)
    assert_frame_equal(mlflow.pyfunc.load_model(moved).predict(TEXTS), priced)
    overridden = mlflow.pyfunc.load_model(moved, model_config={"penalties": "none"})
    assert_frame_equal(overridden.predict(TEXTS), plain)


def test_pip_is_never_sent_for_hierspark_or_spark(model, tmp_path):
    save_model(model, tmp_path, extra_pip_requirements="lightgbm==4.0.0")
    for name in ("requirements.txt", "conda.yaml", "python_env.yaml"):
        assert "spark" not in (tmp_path / name).read_text()
    requirements = (tmp_path / "requirements.txt").read_text().split()
    assert {f"numpy=={np.__version__}", "lightgbm==4.0.0"} < set(requirements)
    declared = re.search(r"(?s)\ndependencies = (.*?)]", (ROOT / "pyproject.toml").read_text())[1]
    pinned = {line.partition("==")[0] for line in requirements}
    assert set(re.findall(r'"([\w-]+)', declared)) - pinned == {"plotly"}  # for the reports


def test_the_source_is_saved_from_a_folder_or_a_zip(model, tmp_path, monkeypatch):
    save_model(model, tmp_path / "first")
    zipped = zipfile.Path(tmp_path / "first/code.zip", "hierspark/")
    monkeypatch.setattr(environment, "resources", SimpleNamespace(files=lambda _: zipped))
    save_model(model, tmp_path / "second")
    first, second = (zipfile.ZipFile(tmp_path / name / "code.zip") for name in ("first", "second"))
    assert "hierspark/mlflow/pyfunc.py" in first.namelist()
    assert "__pycache__" not in "".join(first.namelist())
    assert sorted(first.namelist()) == sorted(second.namelist())


def test_a_pickle_is_loaded_only_with_consent(mlflow, model, tmp_path, monkeypatch):
    linear = model.scorer.classifiers
    fit = FittedEstimator(LogisticRegression().fit([[0], [1]], [0, 1]), np.array([0]))
    classifiers = SklearnClassifiers(linear.offsets, [fit] * len(linear.bias))
    pickled = replace(model, scorer=replace(model.scorer, classifiers=classifiers))
    save_model(pickled, tmp_path / "plain")
    save_model(pickled, tmp_path / "to-serve", allow_pickle=True)

    with monkeypatch.context() as patch:
        patch.setattr(pickle, "loads", lambda _: pytest.fail("It was unpickled."))
        for name in ("plain", "to-serve"):  # the author cannot consent for the user
            with pytest.raises(InputError, match="'--allow-pickle'"):
                load_model(tmp_path / name)
        with pytest.raises(InputError, match="model_config"):
            mlflow.pyfunc.load_model(str(tmp_path / "plain"))
    for load in (
        lambda: load_model(tmp_path / "plain", allow_pickle=True),
        lambda: hierspark.load_model(tmp_path / "plain/model"),
        lambda: mlflow.pyfunc.load_model(str(tmp_path / "to-serve")),
        lambda: mlflow.pyfunc.load_model(
            str(tmp_path / "plain"), model_config={"allow_pickle": True}
        ),
    ):
        with pytest.warns(HiersparkWarning, match="pickle"):
            assert_frame_equal(load().predict(TEXTS), pickled.predict(TEXTS))


def test_bad_arguments_write_nothing(model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="`precision` needs held-out rows"):
        save_model(model, tmp_path / "new", precision=0.9)
    with pytest.raises(InputError, match="Expected a Model"):
        save_model("out/model", tmp_path / "new")
    with pytest.raises(InputError, match="not an empty folder"):
        save_model(model, tmp_path)
    with pytest.raises(InputError, match="Use log_model"):
        save_model(model, "models:/products/1")
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


def test_other_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"with hierspark\.load_model"):
        load_model(MODELS / "one-vs-rest")
    (tmp_path / "MLmodel").write_text("flavors: {sklearn: {}}")
    with pytest.raises(InputError, match="its flavours are sklearn"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    "flags",
    ["train --text-col text --mlflow-experiment shop", "predict --model models:/shop/1"],
)
def test_a_store_that_is_down_is_refused_before_spark_starts(flags, monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2secret@127.0.0.1:{free_port()}")
    monkeypatch.setattr("hierspark.pipeline.launch.spark_session", None)
    assert run_command([*flags.split(), "--input", "x.csv", "--output", str(tmp_path)]) == 2
    said = capsys.readouterr().err
    assert "MLFLOW_TRACKING_URI" in said
    assert "hunter2secret" not in said


def test_run_logs_only_its_evaluation():
    flags = "run --input x --test-input y --output z --text-col text --mlflow-experiment shop"
    plan = plan_steps(configure(*parse(flags.split())), "out")
    assert (plan.train.mlflow_experiment, plan.evaluate.mlflow_experiment) == (None, "shop")
    job = replace(configure(*parse(flags.split())), steps={"train": {"mlflow_experiment": "shop"}})
    with pytest.raises(InputError, match="The train job logs a model"):
        plan_steps(job, "out")
