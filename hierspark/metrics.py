"""The metrics as plain functions on arrays, with no Spark.

Each takes ``(y_true, y_pred, taxonomy, *, sample_weight=None, marginals=None, **options)``. Labels
may be ids, names or paths, or collections of them. `marginals` is the output folder of a job, or
the labels of a reference sample such as the training rows; without it, edges are weighed by
`y_true`. An undefined value is NaN. `auprc` takes scores in place of `y_pred`.

>>> from hierspark import Taxonomy
>>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music"), ("golf", "sport")])
>>> h_recall(["jazz", "rock"], ["jazz", "music"], taxonomy)
0.75
"""

import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from hierspark.compute.reduction import in_one_piece
from hierspark.errors import InputError
from hierspark.evaluation import ranking
from hierspark.evaluation.assess import assess
from hierspark.evaluation.distances import read_distances, require_distances
from hierspark.evaluation.estimates import metrics_table
from hierspark.io.location import ArrowLocation
from hierspark.labels.counts import LabelCounts, sum_label_counts
from hierspark.options.evaluation import EvaluateOptions
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.comparison import require_same
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR, spell

__all__ = [
    "accuracy",
    "all_metrics",
    "augmented_risk",
    "auprc",
    "calibrated_risk",
    "h_f1",
    "h_precision",
    "h_recall",
    "macro_f1",
    "structured_distance",
    "tree_distance",
]


def all_metrics(
    y_true: Iterable[Any],
    y_pred: Iterable[Any],
    taxonomy: Taxonomy,
    *,
    sample_weight: ArrayLike | None = None,
    marginals: Any = None,
    smoothing: float | None = None,
    interior_labels: str | None = None,
    estimator: str = "exact",
    node_distances: str | os.PathLike[str] | None = None,
    dummy: str = "root",
) -> pd.DataFrame:
    """Every metric of ``evaluate`` but `auprc`, indexed by name: value, low, high and rows."""
    if estimator not in ("exact", "plug-in"):
        raise InputError("On arrays the estimator is 'exact' or 'plug-in'. Others need evaluate().")
    options = EvaluateOptions.of(
        {
            "smoothing": smoothing,
            "interior_labels": interior_labels,
            "estimator": estimator,
            "dummy": dummy,
        }
    )
    cells = _count(_spelled(y_true), _spelled(y_pred), sample_weight)
    reference = None if marginals is None else _reference(marginals, taxonomy)
    distances = (
        read_distances(ArrowLocation.of(node_distances), taxonomy) if node_distances else None
    )
    found = assess(in_one_piece(cells), ["y_pred"], taxonomy, reference, options, distances)
    table = metrics_table(found)
    return table[table.pop("classifier") == "y_pred"].set_index("metric").drop("auprc")


def _one(name: str, meaning: str) -> Callable[..., float]:
    def function(
        y_true: Iterable[Any], y_pred: Iterable[Any], taxonomy: Taxonomy, **options: Any
    ) -> float:
        return float(all_metrics(y_true, y_pred, taxonomy, **options).value[name])

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{meaning} Takes the options of `all_metrics`."
    return function


calibrated_risk = _one(
    "calibrated_risk", "The mean information between prediction and truth, in nats."
)
augmented_risk = _one("augmented_risk", "The calibrated risk less the labels' own information.")
accuracy = _one("accuracy", "The share of predictions that equal the truth.")
h_precision = _one(
    "h_precision", "The share of predicted nodes, ancestors included, that are true."
)
h_recall = _one("h_recall", "The share of true nodes, ancestors included, that are predicted.")
h_f1 = _one("h_f1", "The harmonic mean of `h_precision` and `h_recall`.")
macro_f1 = _one("macro_f1", "The mean F1 of the nodes that are ever true or predicted.")
tree_distance = _one("tree_distance", "The mean number of edges between prediction and truth.")


def structured_distance(
    y_true: Iterable[Any], y_pred: Iterable[Any], taxonomy: Taxonomy, **options: Any
) -> float:
    """The mean cost of matching the most specific labels. Takes the options of `all_metrics`."""
    require_distances(taxonomy, EvaluateOptions(node_distances=options.get("node_distances")))
    return float(all_metrics(y_true, y_pred, taxonomy, **options).value["structured_distance"])


def auprc(
    y_true: Iterable[Any],
    y_score: ArrayLike,
    taxonomy: Taxonomy,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The micro average precision over all nodes but the root.

    Each row of `y_score` has a score for each of ``taxonomy.ids``, the root included.
    """
    labels, scores = _spelled(y_true), _score_lists(y_score)
    weight = _weights(sample_weight, labels, scores)
    table = pa.table({"label": labels, "weight": weight, "scores": scores})
    codes = _label_counts(labels, taxonomy).codes
    return ranking.auprc(in_one_piece(table), codes, "y_score", exact=True)


def _score_lists(y_score: Any) -> pa.Array:
    try:
        rows = y_score.to_numpy() if isinstance(y_score, pd.DataFrame) else y_score
        return pa.array([np.asarray(row, float) for row in rows], pa.large_list(pa.float64()))
    except (TypeError, ValueError) as error:
        raise InputError("y_score must have a row of numbers for each row of y_true.") from error


def _spelled(values: Iterable[Any]) -> pa.Array:
    return pa.array(map(_text, values), pa.string())


def _text(label: Any) -> str | None:
    if isinstance(label, list | tuple | set | frozenset | np.ndarray):
        return MEMBER_SEPARATOR.join(_text(member) or "" for member in label)
    return None if label is pd.NA else spell(label)


def _weights(sample_weight: ArrayLike | None, labels: pa.Array, answers: pa.Array) -> np.ndarray:
    weight = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight, float)
    if len(labels) != len(answers) or weight.shape != (len(labels),):
        raise InputError("y_true, y_pred or y_score, and sample_weight must have the same length.")
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise InputError("sample_weight holds a negative, infinite or missing value. Correct it.")
    return weight


def _count(labels: pa.Array, predictions: pa.Array, sample_weight: ArrayLike | None) -> pa.Table:
    weight = _weights(sample_weight, labels, predictions)
    sums = {"rows": np.ones(len(labels), np.int64), "weight": weight, "squared_weight": weight**2}
    rows = pa.table({"label": labels, "prediction_0": predictions, **sums})
    cells = rows.group_by(["label", "prediction_0"]).aggregate([(name, "sum") for name in sums])
    return cells.rename_columns([name.removesuffix("_sum") for name in cells.column_names])


def _reference(marginals: Any, taxonomy: Taxonomy) -> Nodes:
    if isinstance(marginals, str | os.PathLike):
        nodes = Nodes.read(ArrowLocation.of(marginals))
        require_same(taxonomy, nodes.given.taxonomy, str(marginals))
        return nodes
    return Nodes.plain(_label_counts(_spelled(marginals), taxonomy).marginals)


def _label_counts(labels: pa.Array, taxonomy: Taxonomy) -> LabelCounts:
    distinct, counts = pc.value_counts(labels).flatten()
    table = pa.table({"label": distinct, "rows": counts})
    return sum_label_counts(in_one_piece(table), taxonomy, "error")
