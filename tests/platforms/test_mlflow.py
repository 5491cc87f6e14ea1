"""MLflow for real: a tracking server and its registry, `spark_udf`, and `mlflow models serve`.

The two servers run on 127.0.0.1, each in an environment that pip fills.
"""

import json
import shutil
import subprocess
import sys
import sysconfig
import urllib.request
import venv
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from support.encoders import write_tiny_encoder
from support.servers import environment, free_port, process, run, wait_until

import hierspark.mlflow
from hierspark import HiersparkWarning, InputError
from hierspark.cli.main import run_command
from hierspark.features.blocks import CombinedFeaturiser, Part
from hierspark.features.embedding import EmbeddingFeaturiser
from hierspark.features.encoder import Encoder

pytestmark = pytest.mark.slow
QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true"}


def install(folder, *arguments):
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    run([*pip, "install", "--quiet", "--no-compile", *arguments], env=environment(), cwd=folder)


def answers(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=5):
        return True
    return False


@pytest.fixture(scope="module")
def mlflow(tmp_path_factory):
    """The client of the extra, pointed at a server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setattr(sys, "path", list(sys.path))  # to which MLflow adds a model's code
        import mlflow

        # The server is in the full package, whose limits conflict with our pins. It borrows the
        # libraries that suit it, and pip leaves those outside its environment alone.
        home, port = tmp_path_factory.mktemp("tracking"), free_port()
        venv.create(home / "venv", symlinks=True)
        (packages,) = home.glob("venv/lib/*/site-packages")
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        install(home / "venv", f"mlflow=={mlflow.__version__}")
        command = [home / "venv/bin/python", "-m", "mlflow", "server", "--workers", "1"]
        command += ["--host", "127.0.0.1", "--port", port]
        settings = environment(**QUIET, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")  # saves CPU
        with process(command, home / "log", env=settings, cwd=home) as started:
            wait_until(lambda: answers(f"http://127.0.0.1:{port}/health"), started, home / "log")
            patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
            yield mlflow


@pytest.fixture(scope="module")
def folder(mlflow, spark, shop, tmp_path_factory):
    """The output of a `train` job whose model is `models:/shop/1`."""
    output = tmp_path_factory.mktemp("trained") / "model"
    flags = {**shop.flags, "text-col": "text", "c": 1, "output": output}
    flags |= {"mlflow-experiment": "products", "register-as": "shop"}
    assert run_command(["train", *(f"--{name}={value}" for name, value in flags.items())]) == 0
    return output


@pytest.fixture(scope="module")
def decoded(folder):
    """The URI of a version with decoding options, and those."""
    decoding = {"top_k": 2, "precision": 0.7, "threshold": 0.6, "scores": True}
    model = hierspark.load_model(folder)
    info = hierspark.mlflow.log_model(model, registered_model_name="decoded", **decoding)
    return f"models:/decoded/{info.registered_model_version}", decoding


def as_records(table):
    return json.loads(table.to_json(orient="records", double_precision=12))


def test_train_logs_a_run_with_its_model(mlflow, folder):
    (logged_run,) = mlflow.search_runs(experiment_names=["products"], output_format="list")
    assert logged_run.info.status == "FINISHED"
    assert (logged_run.data.params["c"], logged_run.data.metrics["rows/used"]) == ("1.0", 600)
    logged = mlflow.get_logged_model(logged_run.outputs.model_outputs[0].model_id)
    assert (logged.experiment_id, logged.status) == (logged_run.info.experiment_id, "READY")
    for uri in (logged.model_uri, f"runs:/{logged_run.info.run_id}/model", "models:/shop/1"):
        assert hierspark.mlflow.load_model(uri).training == hierspark.load_model(folder).training


def test_the_jobs_load_from_the_registry(mlflow, folder, cli, shop, tmp_path):
    mlflow.MlflowClient().set_registered_model_alias("shop", "live", "1")
    given = {"input": shop.test, "overwrite": True}
    cli("predict", model="models:/shop/1", output=tmp_path / "p", **given)
    cli("monitor", model="models:/shop@live", output=tmp_path / "p2", **given)
    cli("sample", model="models:/shop/1", budget=20, output=tmp_path / "p3", **given)
    expected = hierspark.load_model(folder).predict(pd.read_parquet(shop.test))
    predicted = pd.read_parquet(tmp_path / "p/predictions").sort_values("id", ignore_index=True)
    assert_frame_equal(predicted[list(expected)], expected, check_exact=True)
    assert json.loads((tmp_path / "p/run.json").read_text())["options"]["model"] == "models:/shop/1"
    refused = cli("predict", model="models:/shop/9", output=tmp_path / "p", expect=2, **given)
    assert "Check the name and the version" in refused.err


def test_python_logs_beside_an_active_run_and_a_pickle_needs_consent(
    mlflow, spark, cli, shop, tmp_path
):
    df, taxonomy = spark.read.parquet(str(shop.test)), hierspark.Taxonomy.read(shop.taxonomy)
    how = {"text_col": "text", "base": "sklearn.naive_bayes.MultinomialNB", "temperature": 1}
    with pytest.raises(InputError, match="Change or drop `register_as`"):
        hierspark.train(None, taxonomy, mlflow_experiment="pickles", register_as="a/b", **how)
    with mlflow.start_run() as own:
        hierspark.train(df, taxonomy, mlflow_experiment="pickles", register_as="pickled", **how)
        assert mlflow.active_run().info.run_id == own.info.run_id
    assert not mlflow.get_run(own.info.run_id).outputs.model_outputs

    flags = {"model": "models:/pickled/1", "input": shop.test, "output": tmp_path / "p"}
    assert "--allow-pickle" in cli("predict", expect=2, **flags).err
    with pytest.raises(InputError, match="allow_pickle=True"):
        hierspark.predict(df, "models:/pickled/1")
    cli("predict", allow_pickle=True, **flags)
    with pytest.warns(HiersparkWarning, match="pickle"):
        hierspark.mlflow.load_model("models:/pickled/1", allow_pickle=True)


def test_an_encoder_from_a_folder_travels_with_the_model(mlflow, folder, tmp_path):
    encoder = Encoder.fetch(str(write_tiny_encoder(tmp_path / "encoder")))
    model = hierspark.load_model(folder)
    embedding = EmbeddingFeaturiser(encoder, np.zeros(encoder.size, np.float32))
    featuriser = CombinedFeaturiser((Part(model.featuriser, (0,)), Part(embedding, (0,))))
    model = replace(model, featuriser=featuriser, reranker=None)
    uri, expected = hierspark.mlflow.log_model(model).model_uri, model.predict(["menword0"])
    shutil.rmtree(tmp_path / "encoder")
    assert_frame_equal(hierspark.mlflow.load_model(uri).predict(["menword0"]), expected)
    assert_frame_equal(mlflow.pyfunc.load_model(uri).predict({"text": "menword0"}), expected)


def test_spark_udf(mlflow, folder, decoded, spark, shop):
    uri, decoding = decoded
    df = spark.read.parquet(str(shop.test)).coalesce(1)
    classify = mlflow.pyfunc.spark_udf(spark, uri)
    rows = df.select(classify("text").alias("answer")).select("answer.*").collect()
    expected = hierspark.load_model(folder).predict(pd.read_parquet(shop.test), **decoding)
    assert as_records(pd.DataFrame([row.asDict(True) for row in rows])) == as_records(expected)


def test_a_server_with_only_the_requirements_answers(mlflow, folder, decoded, shop, tmp_path):
    (uri, decoding), port, home = decoded, free_port(), tmp_path / "venv"
    venv.create(home, symlinks=True)
    install(home, "--requirement", mlflow.pyfunc.get_model_dependencies(uri))
    settings = environment(**QUIET, PATH=f"{home}/bin:/usr/bin:/bin")
    settings = {key: value for key, value in settings.items() if "SPARK" not in key}
    for module in ("pyspark", "hierspark"):
        command = [home / "bin/python", "-c", f"import {module}"]
        tried = subprocess.run(command, env=settings, cwd=tmp_path, capture_output=True)
        assert b"ModuleNotFoundError" in tried.stderr

    rows = pd.DataFrame({"text": [*pd.read_parquet(shop.test).text[:5], None]})
    command = [home / "bin/mlflow", "models", "serve", "--model-uri", uri]
    command += ["--env-manager", "local", "--host", "127.0.0.1", "--port", port]
    with process(command, tmp_path / "log", env=settings, cwd=tmp_path) as started:
        wait_until(lambda: answers(f"http://127.0.0.1:{port}/ping"), started, tmp_path / "log")
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/invocations",
            json.dumps({"dataframe_records": rows.to_dict("records")}).encode(),
            {"Content-Type": "application/json"},
        )
        with urllib.request.urlopen(request, timeout=240) as response:
            served = pd.DataFrame(json.load(response)["predictions"])
    assert as_records(served) == as_records(hierspark.load_model(folder).predict(rows, **decoding))
