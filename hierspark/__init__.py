"""Hierarchical classification on Apache Spark, with a loss calibrated by the data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from hierspark.api.costs import cost_matrix, evaluate, label_marginals, long_costs
    from hierspark.api.scores import decode_scores
    from hierspark.datasets import load_icd10
    from hierspark.errors import HiersparkError, HiersparkWarning, InputError
    from hierspark.model.store import load_model
    from hierspark.pipeline.history import read_history
    from hierspark.storage.costs import load_costs
    from hierspark.taxonomy import Taxonomy

__all__ = [
    "HiersparkError",
    "HiersparkWarning",
    "InputError",
    "Taxonomy",
    "cost_matrix",
    "decode_scores",
    "evaluate",
    "label_marginals",
    "load_costs",
    "load_icd10",
    "load_model",
    "long_costs",
    "read_history",
]

# Imported at first use, so that what needs no Spark does not load it.
_HOMES = {
    "errors": ("HiersparkError", "HiersparkWarning", "InputError"),
    "model.store": ("load_model",),
    "api.costs": ("cost_matrix", "evaluate", "label_marginals", "long_costs"),
    "api.scores": ("decode_scores",),
    "pipeline.history": ("read_history",),
    "datasets": ("load_icd10",),
    "storage.costs": ("load_costs",),
    "taxonomy": ("Taxonomy",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"hierspark.{module}"), name)
    raise AttributeError(f"module 'hierspark' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
