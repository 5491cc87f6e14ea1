"""The history, MLflow and catalog tables are checked first, and never cost the verdict."""

import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pandas.testing import assert_frame_equal
from support.servers import free_port

import hierspark
from hierspark import HiersparkError, HiersparkWarning, InputError
from hierspark.api import evaluation as api
from hierspark.pipeline import evaluation, history
from hierspark.spark.runtime import session


class RefusingMlflow(BaseHTTPRequestHandler):
    """A tracking server that begins and ends runs, but takes no metrics."""

    def do_GET(self):
        experiment = {"experiment_id": "1", "lifecycle_stage": "active"}
        run = {"info": experiment | {"run_id": "a1", "start_time": 1}}
        self.answer(200, {"experiment": experiment, "run": run, "run_info": run["info"]})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith("log-batch"):
            self.answer(403, {"error_code": "PERMISSION_DENIED", "message": "no metrics"})
        else:
            self.do_GET()

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def track(monkeypatch, tmp_path):
    """Points MLflow at a store."""
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    pytest.importorskip("mlflow")
    return lambda uri: monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)


@pytest.fixture
def refusing_mlflow(track):
    with HTTPServer(("127.0.0.1", 0), RefusingMlflow) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        track(f"http://me:hunter2xyz@127.0.0.1:{server.server_port}")
        yield
        server.shutdown()


@pytest.fixture
def evaluate(spark, shop):
    rows, taxonomy = spark.read.parquet(str(shop.test)), hierspark.Taxonomy.read(shop.taxonomy)
    given = {"prediction_col": "label", "marginals": "self", "run_id": "monday"}
    return lambda **options: hierspark.evaluate(rows, taxonomy, **given, **options)


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr(api, "evaluate_rows", lambda *_: pytest.fail("the work was begun"))


@pytest.mark.parametrize(
    "store",
    ["http://me:hunter2xyz@127.0.0.1:{port}", "sqlite:///{folder}", "unknown://127.0.0.1:{port}"],
)
def test_an_unusable_mlflow_store_is_refused_soon(evaluate, no_work, track, tmp_path, store):
    track(store.format(port=free_port(), folder=tmp_path))
    variables, start = dict(os.environ), time.monotonic()
    with pytest.raises(InputError, match="MLFLOW_TRACKING_URI") as refusal:
        evaluate(mlflow_experiment="shop")
    assert time.monotonic() - start < 60  # MLflow's own retries take minutes
    assert "hunter2xyz" not in str(refusal.value)
    assert dict(os.environ) == variables


@pytest.mark.portable
def test_an_unusable_history_is_refused_first(spark, evaluate, no_work, tmp_path):
    (tmp_path / "file").touch()
    spark.range(1).write.saveAsTable("no_history")
    for source in (tmp_path / "file/history", "table:no_such_schema.history", "table:a b"):
        with pytest.raises(InputError, match="Cannot append to `history`"):
            evaluate(history=source)
    with pytest.raises(InputError, match="not a history"):
        evaluate(history="table:no_history")


@pytest.mark.portable
def test_checking_a_history_adds_no_run(spark, evaluate, tmp_path):
    for source in (str(tmp_path / "new/history"), "table:checked_history"):
        for _ in range(2):
            assert history.open_history(source, spark).empty
        with pytest.raises(InputError, match="no history"):
            hierspark.read_history(source, spark)
    assert not list(tmp_path.iterdir())
    result = evaluate(history="table:checked_history")
    assert len(hierspark.read_history("table:checked_history", spark)) == len(result.metrics)


def test_the_history_is_read_once_and_a_rerun_keeps_its_place(cli, shop, tmp_path, monkeypatch):
    reads, charted = [], []
    read_folder = history.read_folder
    monkeypatch.setattr(history, "read_folder", lambda at: reads.append(at) or read_folder(at))
    monkeypatch.setattr(evaluation, "render_report", lambda _, runs: charted.append(runs) or "")
    flags = {"prediction_col": "label", "marginals": "self", "history": tmp_path / "history"}
    for number, run_id in enumerate(["tuesday", "monday", "tuesday"]):
        cli("evaluate", **shop.flags, **flags, run_id=run_id, output=tmp_path / f"out{number}")
    assert len(reads) == 3
    assert charted[-1].run_id.unique().tolist() == ["tuesday", "monday"]
    assert_frame_equal(charted[-1], hierspark.read_history(tmp_path / "history"))


def test_errors_name_the_python_arguments(evaluate, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"^`source` \S+ is a file"):
        hierspark.read_history(tmp_path / "file")
    with pytest.raises(InputError, match=r"no history at .* Set `source`"):
        hierspark.read_history(tmp_path / "missing")
    with pytest.raises(InputError, match=r"^`output_tables` 'a b' must look like"):
        evaluate().write(tmp_path / "out", output_tables="a b")
    monkeypatch.setattr(session, "running_session", lambda: None)
    with pytest.raises(InputError, match="Start a SparkSession first"):
        hierspark.read_history("table:history")


@pytest.mark.parametrize(
    ("job", "flags"),
    [
        ("evaluate", {"prediction_col": "label", "marginals": "self"}),
        ("run", {"text_col": "text", "test_fraction": 0.3}),
        ("cross-validate", {"text_col": "text", "marginals": "self"}),
    ],
)
def test_a_job_checks_before_it_counts(cli, shop, tmp_path, job, flags):
    (tmp_path / "file").touch()
    recording = {"history": tmp_path / "file/history", "run_id": "monday"}
    err = cli(job, **shop.flags, **flags, **recording, output=tmp_path / "out", expect=2).err
    _taxonomy, refusal, _remedy = err.splitlines()
    assert refusal.startswith("error: Cannot append to --history")


@pytest.mark.parametrize(("gate", "code"), [("accuracy>=1", 1), ("accuracy<=0.5", 3)])
def test_a_job_keeps_its_verdict(cli, spark, shop, refusing_mlflow, tmp_path, gate, code):
    flags = {"prediction_col": "label", "marginals": "self", "run_id": "monday", "gate": gate}
    recording = {"history": tmp_path / "history", "mlflow_experiment": "shop"}
    output = tmp_path / "out"
    finished = cli("evaluate", **shop.flags, **flags, **recording, output=output, expect=code)
    assert gate in finished.out
    assert "http://me:***@127.0.0.1" in finished.out
    assert "hunter2xyz" not in finished.out + finished.err
    assert "The output is published" in finished.err
    assert "not logged to the MLflow experiment 'shop'" in finished.err
    assert set(hierspark.read_history(tmp_path / "history").passed) == {code == 1}


def test_python_keeps_its_result(evaluate, refusing_mlflow, monkeypatch, tmp_path):
    def fill_the_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(history, "append_to_folder", fill_the_disk)
    with pytest.warns(HiersparkWarning) as caught:
        result = evaluate(history=tmp_path / "history", mlflow_experiment="shop")
    said = " ".join(str(warning.message) for warning in caught)
    assert f"not added to the history {tmp_path}/history: No space" in said
    assert "not logged to the MLflow experiment" in said
    assert result.passed


def test_writing_names_the_tables_that_were_not_saved(spark, evaluate, monkeypatch, tmp_path):
    def refuse(*_):
        raise RuntimeError("no right to create tables")

    result = evaluate()
    monkeypatch.setattr(type(spark.range(1).write), "saveAsTable", refuse)
    with pytest.raises(HiersparkError, match=r"(?s)is published.*unsaved_metrics.*unsaved_nodes"):
        result.write(tmp_path / "out", output_tables="unsaved")
    assert (tmp_path / "out/run.json").exists()
