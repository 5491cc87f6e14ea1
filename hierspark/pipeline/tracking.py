"""Logging an evaluation or a trained model to MLflow.

MLflow is optional, so it is imported only where it is used. Its own settings, such as the variable
`MLFLOW_TRACKING_URI`, choose the tracking store.
"""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

from hierspark.errors import HiersparkError, InputError, describe
from hierspark.evaluation.monitoring import MonitorTables
from hierspark.evaluation.results import EvaluationTables
from hierspark.mlflow.flavour import MIN_MLFLOW, log_model
from hierspark.mlflow.stores import import_mlflow, probe_store
from hierspark.model.classifier import Model
from hierspark.options.training import LoggedTrainOptions
from hierspark.redaction import redact


def check_experiment(experiment: str) -> None:
    """Find or create an experiment, and raise `InputError` if MLflow cannot log to it."""
    mlflow = import_mlflow("--mlflow-experiment")
    uri = mlflow.get_tracking_uri()
    try:
        probe_store(uri, experiment)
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


def check_model_logging(options: LoggedTrainOptions) -> None:
    """Raise `InputError` if MLflow could not log, or register, the model that `options` train."""
    if not options.mlflow_experiment:
        return
    mlflow = import_mlflow("--mlflow-experiment", MIN_MLFLOW)
    check_experiment(options.mlflow_experiment)
    if name := options.register_as:
        uri = mlflow.get_registry_uri()
        try:
            probe_store(uri)
            _find_or_register(mlflow.MlflowClient(), name)
        except Exception as error:
            raise InputError(
                f"MLflow cannot register the model {name!r} at {uri}: {describe(error)}\n"
                "Change or drop --register-as."
            ) from error


def log_training(options: LoggedTrainOptions, model: Model) -> None:
    """Log a model and its options as a new MLflow run, or raise `HiersparkError`."""
    from mlflow.entities import Metric, Param

    assert options.mlflow_experiment
    with _new_run(options.mlflow_experiment, None, "model") as (client, run):
        training = model.training
        counts = [Metric(f"rows/{key}", n, run.start_time, 0) for key, n in training.rows.items()]
        params = [Param(key, str(value)) for key, value in training.options.items()]
        client.log_batch(run.run_id, counts, params)
        # Created here, since MLflow would put it into the user's active experiment.
        logged = client.create_logged_model(run.experiment_id, "model", run.run_id)
        info = log_model(
            model,
            registered_model_name=options.register_as,
            run_id=run.run_id,
            model_id=logged.model_id,
        )
    version = f"models:/{options.register_as}/{info.registered_model_version}"
    print(f"Logged the model as {version if options.register_as else info.model_uri}")


def log_run(experiment: str, evaluation: EvaluationTables | MonitorTables, report: str) -> None:
    """Log an evaluation and its HTML report as a new MLflow run, or raise `HiersparkError`.

    The metrics are named `CLASSIFIER/METRIC`. Any run that the user has active is left alone.
    """
    with _new_run(experiment, evaluation.facts["run_id"], "run") as (client, run):
        _fill_run(client, run, evaluation, report)


@contextmanager
def _new_run(experiment: str, name: str | None, subject: str) -> Iterator[tuple[Any, Any]]:
    """Give a block a client and a new run. An error says that `subject` was not logged."""
    from mlflow import MlflowClient

    try:
        client = MlflowClient()
        run = client.create_run(_experiment_id(client, experiment), run_name=name).info
        try:
            yield client, run
        except Exception:
            with suppress(Exception):
                _end_run(client, run, "FAILED")
            raise
        _end_run(client, run, "FINISHED")
    except Exception as error:
        raise HiersparkError(
            f"The {subject} was not logged to the MLflow experiment {experiment!r}: "
            f"{describe(error)}"
        ) from error


def _find_or_register(client: Any, name: str) -> None:
    """Create a registered model, without any version, unless it exists."""
    from mlflow.exceptions import MlflowException

    try:
        client.create_registered_model(name)
    except MlflowException as refusal:
        try:
            client.get_registered_model(name)
        except MlflowException as missing:
            raise refusal from missing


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
