"""Reaching MLflow, whose own settings, such as `MLFLOW_TRACKING_URI`, choose its stores."""

import re
from pathlib import Path
from typing import Any

from hierspark.errors import InputError

_DATABASE_SCHEMES = ("sqlite", "postgresql", "mysql", "mssql")
_MAX_WAIT_SECONDS = 10
_INSTALL = 'In hierspark\'s folder, run: pip install ".[mlflow]"'


def import_mlflow(user: str, min_version: int = 0) -> Any:
    """Return the module `mlflow`, or raise an `InputError` that says that `user` needs it."""
    try:
        import mlflow
    except ImportError as error:
        raise InputError(f"{user} needs MLflow. {_INSTALL}") from error
    if int(mlflow.__version__.partition(".")[0]) < min_version:
        raise InputError(
            f"{user} needs MLflow {min_version} or later, not {mlflow.__version__}. {_INSTALL}"
        )
    return mlflow


def probe_store(uri: str, experiment: str = "Default") -> None:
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
