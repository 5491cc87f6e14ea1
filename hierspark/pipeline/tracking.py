"""Logging an evaluation to MLflow.

MLflow is optional, so it is imported only where it is used. Its own settings, such as the variable
`MLFLOW_TRACKING_URI`, choose the tracking store.
"""

import io
import re
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from hierspark.errors import HiersparkError, InputError, describe
from hierspark.evaluation.monitoring import MonitorTables
from hierspark.evaluation.results import EvaluationTables
from hierspark.redaction import redact

_DATABASE_SCHEMES = ("sqlite", "postgresql", "mysql", "mssql")
_MAX_WAIT_SECONDS = 10


def check_experiment(experiment: str) -> None:
    """Find or create an experiment, and raise `InputError` if MLflow cannot log to it."""
    try:
        import mlflow
    except ImportError as error:
        raise InputError(
            '--mlflow-experiment needs MLflow. In hierspark\'s folder, run: pip install ".[mlflow]"'
        ) from error
    uri = mlflow.get_tracking_uri()
    try:
        _probe_store(uri, experiment)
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


def log_run(experiment: str, evaluation: EvaluationTables | MonitorTables, report: str) -> None:
    """Log an evaluation and its HTML report as a new MLflow run, or raise `HiersparkError`.

    The metrics are named `CLASSIFIER/METRIC`. Any run that the user has active is left alone.
    """
    from mlflow import MlflowClient

    try:
        client = MlflowClient()
        experiment_id = _experiment_id(client, experiment)
        run = client.create_run(experiment_id, run_name=evaluation.facts["run_id"]).info
        try:
            _fill_run(client, run, evaluation, report)
        except Exception:
            with suppress(Exception):
                _end_run(client, run, "FAILED")
            raise
        _end_run(client, run, "FINISHED")
    except Exception as error:
        raise HiersparkError(
            f"The run was not logged to the MLflow experiment {experiment!r}: {describe(error)}"
        ) from error


def _probe_store(uri: str, experiment: str) -> None:
    """Fail quickly if the server or database is down. MLflow's client would retry for minutes."""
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
    elif scheme in _DATABASE_SCHEMES:
        import sqlalchemy

        engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.pool.NullPool)
        if scheme == "sqlite" and engine.url.database:  # MLflow creates the folder too
            Path(engine.url.database).parent.mkdir(parents=True, exist_ok=True)
        engine.connect().close()


def _experiment_id(client: Any, name: str) -> str:
    """Return the id of an experiment, which is created if it does not exist."""
    from mlflow.exceptions import MlflowException

    if (experiment := client.get_experiment_by_name(name)) is None:
        try:
            return str(client.create_experiment(name))
        except MlflowException:  # another run may just have created it
            if (experiment := client.get_experiment_by_name(name)) is None:
                raise
    if experiment.lifecycle_stage == "deleted":
        raise InputError("It has been deleted. Restore it in MLflow.")
    return str(experiment.experiment_id)


def _end_run(client: Any, run: Any, status: str) -> None:
    # MLflow prints links to the run, which would show any password in the server's URL.
    with redirect_stdout(io.StringIO()) as links:
        client.set_terminated(run.run_id, status)
    print(redact(links.getvalue()), end="")


def _fill_run(
    client: Any, run: Any, evaluation: EvaluationTables | MonitorTables, report: str
) -> None:
    from mlflow.entities import Metric, Param

    metrics = []
    for row in evaluation.metrics.dropna(subset="value").itertuples():
        classifier = re.sub(r"[^\w\- ]", "_", row.classifier)  # MLflow refuses other characters
        metrics.append(Metric(f"{classifier}/{row.metric}", row.value, run.start_time, step=0))
    facts = evaluation.facts | {"passed": evaluation.passed}
    params = [Param(key, str(value)) for key, value in facts.items()]
    client.log_batch(run.run_id, metrics, params)
    client.log_text(run.run_id, report, "report.html")
