"""Hierarchical classification on Apache Spark, with a loss calibrated by the data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from hierspark.api.costs import cost_matrix, long_costs
    from hierspark.api.evaluation import evaluate
    from hierspark.api.marginals import label_marginals
    from hierspark.api.migration import migrate
    from hierspark.api.prediction import predict
    from hierspark.api.scores import decode_scores
    from hierspark.api.suspects import check_labels
    from hierspark.api.training import train
    from hierspark.api.unlabelled import monitor, sample
    from hierspark.datasets import load_icd10
    from hierspark.errors import HiersparkError, HiersparkWarning, InputError
    from hierspark.model.classifier import Model
    from hierspark.model.store import load_model
    from hierspark.pipeline.evaluation import Evaluation
    from hierspark.pipeline.history import read_history
    from hierspark.pipeline.monitoring import Monitoring
    from hierspark.storage.costs import CostMatrix, load_costs
    from hierspark.taxonomy import Taxonomy

__all__ = [
    "CostMatrix",
    "Evaluation",
    "HiersparkError",
    "HiersparkWarning",
    "InputError",
    "Model",
    "Monitoring",
    "Taxonomy",
    "check_labels",
    "cost_matrix",
    "decode_scores",
    "evaluate",
    "label_marginals",
    "load_costs",
    "load_icd10",
    "load_model",
    "long_costs",
    "migrate",
    "monitor",
    "predict",
    "read_history",
    "sample",
    "train",
]

# Each module is imported when one of its names is first used, so that a program which needs no
# Spark does not load it.
_EXPORTS_BY_MODULE = {
    "api.costs": ("cost_matrix", "long_costs"),
    "api.evaluation": ("evaluate",),
    "api.marginals": ("label_marginals",),
    "api.migration": ("migrate",),
    "api.prediction": ("predict",),
    "api.scores": ("decode_scores",),
    "api.suspects": ("check_labels",),
    "api.training": ("train",),
    "api.unlabelled": ("monitor", "sample"),
    "datasets": ("load_icd10",),
    "errors": ("HiersparkError", "HiersparkWarning", "InputError"),
    "model.classifier": ("Model",),
    "model.store": ("load_model",),
    "pipeline.evaluation": ("Evaluation",),
    "pipeline.history": ("read_history",),
    "pipeline.monitoring": ("Monitoring",),
    "storage.costs": ("CostMatrix", "load_costs"),
    "taxonomy": ("Taxonomy",),
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"hierspark.{module}"), name)
    raise AttributeError(f"module 'hierspark' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
