"""Logging an evaluation to MLflow, which is optional."""

import io
import re
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from hierspark.errors import HiersparkError, InputError, describe
from hierspark.evaluation.results import EvaluationTables
from hierspark.redaction import redact

_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
_MAX_WAIT_SECONDS = 10


def check_experiment(experiment: str) -> None:
    """Find or create the experiment in the store that MLflow's own settings name, or refuse."""
    try:
        import mlflow
    except ImportError as error:
        raise InputError(
            '--mlflow-experiment needs MLflow. In hierspark\'s folder, run: pip install ".[mlflow]"'
        ) from error
    uri = mlflow.get_tracking_uri()
    try:
        _reach(uri, experiment)
        _experiment_id(mlflow.MlflowClient(), experiment)
    except ImportError as error:
        raise InputError(
            f"MLflow's store {uri} needs a package: {describe(error)}. Install it, or set "
            "MLFLOW_TRACKING_URI to a server."
        ) from error
    except Exception as error:
        raise InputError(
            f"MLflow cannot log to the experiment {experiment!r} at {uri}: {describe(error)}\n"
            "Set MLFLOW_TRACKING_URI to a running server or a database such as "
            "sqlite:///mlflow.db, or change or drop --mlflow-experiment."
        ) from error


def log_run(experiment: str, findings: EvaluationTables, report: str) -> None:
    """One run with the metrics as ``CLASSIFIER/METRIC``. The user's active run is left alone."""
    from mlflow import MlflowClient

    try:
        client = MlflowClient()
        experiment_id = _experiment_id(client, experiment)
        run = client.create_run(experiment_id, run_name=findings.facts["run_id"]).info
        try:
            _fill_run(client, run, findings, report)
        except Exception:
            with suppress(Exception):
                _end_run(client, run, "FAILED")
            raise
        _end_run(client, run, "FINISHED")
    except Exception as error:
        raise HiersparkError(
            f"The run was not logged to the MLflow experiment {experiment!r}: {describe(error)}"
        ) from error


def _reach(uri: str, experiment: str) -> None:
    """Raise soon if a server or database is down. MLflow's client would retry for minutes."""
    scheme = re.split(r"[:+]", uri)[0]
    if scheme in ("http", "https"):
        from mlflow.utils.credentials import get_default_host_creds
        from mlflow.utils.rest_utils import http_request

        http_request(
            get_default_host_creds(uri),
            "/api/2.0/mlflow/experiments/get-by-name",
            "GET",
            params={"experiment_name": experiment},
            max_retries=1,
            timeout=_MAX_WAIT_SECONDS,
        )
    elif scheme in _DATABASES:
        import sqlalchemy

        engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.pool.NullPool)
        if scheme == "sqlite" and engine.url.database:  # as MLflow would
            Path(engine.url.database).parent.mkdir(parents=True, exist_ok=True)
        engine.connect().close()


def _experiment_id(client: Any, name: str) -> str:
    from mlflow.exceptions import MlflowException

    if (found := client.get_experiment_by_name(name)) is None:
        try:
            return str(client.create_experiment(name))
        except MlflowException:  # another run may just have created it
            if (found := client.get_experiment_by_name(name)) is None:
                raise
    if found.lifecycle_stage == "deleted":
        raise InputError("It has been deleted. Restore it in MLflow.")
    return str(found.experiment_id)


def _end_run(client: Any, run: Any, status: str) -> None:
    """MLflow prints links to the run, with any password of the server's URL."""
    with redirect_stdout(io.StringIO()) as links:
        client.set_terminated(run.run_id, status)
    print(redact(links.getvalue()), end="")


def _fill_run(client: Any, run: Any, findings: EvaluationTables, report: str) -> None:
    from mlflow.entities import Metric, Param

    metrics = [
        Metric(
            re.sub(r"[^\w\- ]", "_", row.classifier) + f"/{row.metric}",
            row.value,
            run.start_time,
            0,
        )
        for row in findings.metrics.dropna(subset="value").itertuples()
    ]
    facts = findings.facts | {"passed": findings.passed}
    params = [Param(key, redact(str(value))) for key, value in facts.items()]
    client.log_batch(run.run_id, metrics, params)
    client.log_text(run.run_id, report, "report.html")
