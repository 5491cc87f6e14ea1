"""The MLflow flavour of a `Model`. It needs the extra `mlflow`, and no Spark.

- `flavour` saves, logs and loads a model, and `folder` is the layout of what it saves.
- `pyfunc` is the model as MLflow's tools apply it, with its signature.
- `environment` writes what a server needs to run it.
- `stores` reaches MLflow, its tracking store and its registry.

MLflow is optional, so it is imported only where it is used.
"""

from hierspark.mlflow.flavour import load_model, log_model, save_model
from hierspark.mlflow.pyfunc import _load_pyfunc  # noqa: F401  MLflow calls it by this name

__all__ = ["load_model", "log_model", "save_model"]
