"""Logging an evaluation to MLflow, which is optional."""

import re
from typing import Any

from hierspark.assessment.findings import Findings
from hierspark.errors import InputError


def mlflow_client() -> Any:
    """For the tracking server that MLflow's own settings name."""
    try:
        from mlflow import MlflowClient
    except ImportError:
        raise InputError("--mlflow-experiment needs MLflow: pip install mlflow-skinny") from None
    return MlflowClient()


def log_run(experiment: str, findings: Findings, report: str) -> None:
    """One run with the metrics as ``CLASSIFIER/METRIC``. The user's active run is left alone."""
    from mlflow.entities import Metric, Param

    client = mlflow_client()
    existing = client.get_experiment_by_name(experiment)
    experiment_id = existing.experiment_id if existing else client.create_experiment(experiment)
    run = client.create_run(experiment_id, run_name=findings.facts["run_id"]).info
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
    client.log_batch(run.run_id, metrics, [Param(key, str(value)) for key, value in facts.items()])
    client.log_text(run.run_id, report, "report.html")
    client.set_terminated(run.run_id)
