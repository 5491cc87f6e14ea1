"""The metrics as plain functions on arrays, with no Spark.

A label may be a node's id, name or path, or a collection of these for a row with several labels. It
stands for its nodes and all their ancestors but the root. The formulas call that set Y for the true
label and P for the prediction. Sums and means are over rows, weighted by `sample_weight`. An
undefined value is NaN.

A prediction that is missing or is not in the taxonomy is scored as the root, with a
`HiersparkWarning`. Every function of predictions takes the same options, so that one set of options
serves them all. `auprc`, `log_loss` and `calibration_error` take node scores instead.

Examples
--------
>>> from hierspark import Taxonomy, metrics
>>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music"), ("golf", "sport")])
>>> metrics.h_recall(["jazz", "rock"], ["jazz", "music"], taxonomy)
0.75
"""

import os
import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from hierspark.compute.reduction import Reduce, in_one_piece, in_parts, rows_in_a_part
from hierspark.errors import HiersparkWarning, InputError
from hierspark.evaluation.assess import assess
from hierspark.evaluation.average_precision import average_precision
from hierspark.evaluation.distances import read_distances, require_distances
from hierspark.evaluation.estimates import metrics_table
from hierspark.evaluation.metrics import MAX_LEVELS
from hierspark.evaluation.probabilities import ProbabilitySums, sum_probabilities
from hierspark.evaluation.reliability import describe_invalid_predictions, sets_for_single_labels
from hierspark.evaluation.row_weights import weight_unit
from hierspark.io.location import ArrowLocation
from hierspark.labels.counts import LabelCounts, sum_label_counts
from hierspark.labels.mistaken_labels import ambiguous_numbers, refuse_ambiguous_numbers
from hierspark.loss.penalties_file import read_penalties
from hierspark.options.evaluation import EvaluateOptions
from hierspark.options.naming import python_names
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.comparison import require_same
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR, spell

__all__ = [
    "accuracy",
    "all_metrics",
    "augmented_risk",
    "auprc",
    "business_risk",
    "calibrated_risk",
    "calibration_error",
    "h_f1",
    "h_precision",
    "h_recall",
    "log_loss",
    "macro_f1",
    "structured_distance",
    "tree_distance",
]

_SET = (list, tuple, set, frozenset, np.ndarray)  # the types of a row with several labels


def all_metrics(
    y_true: Iterable[Any],
    y_pred: Iterable[Any],
    taxonomy: Taxonomy,
    *,
    sample_weight: ArrayLike | None = None,
    marginals: str | os.PathLike[str] | Iterable[Any] | None = None,
    smoothing: float | None = None,
    interior_labels: Literal["node", "leaf"] | None = None,
    estimator: Literal["exact", "plug-in"] = "exact",
    penalties: str | os.PathLike[str] | pd.DataFrame | None = None,
    node_distances: str | os.PathLike[str] | None = None,
    dummy: Literal["root", "farthest"] = "root",
    on_invalid: Literal["error", "skip"] = "error",
) -> pd.DataFrame:
    """Compute every metric of `hierspark.evaluate` that needs no scores, with 95% intervals.

    Parameters
    ----------
    y_true, y_pred : iterable of length n_rows
        The true and the predicted labels.
    taxonomy : Taxonomy
        The hierarchy of the labels.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row in the metrics. It does not affect the edge weights.
    marginals : path or iterable of labels, optional
        The label counts that weigh the edges: the output folder of a job, or the labels of a
        reference sample such as the training rows. By default they are counted from `y_true`.
    smoothing : float, optional
        A pseudo-count added to each leaf. The default is that of stored `marginals`, or else 0.
    interior_labels : {"node", "leaf"}, optional
        Whether a true label at an interior node stands at that node, or at a leaf added below it.
        The default is that of stored `marginals`, or else "node".
    estimator : {"exact", "plug-in"}, default "exact"
        How edge weights are estimated from counts. "plug-in" takes logarithms of the observed
        fractions, which is biased upward.
    penalties : path or pandas.DataFrame, optional
        The prices of mistakes, which add `business_risk`.
    node_distances : path, optional
        For `structured_distance`: a CSV file with the columns `first,second,distance`.
    dummy : {"root", "farthest"}, default "root"
        For `structured_distance`: where the label that pads the smaller set stands.
    on_invalid : {"error", "skip"}, default "error"
        Whether a label of `y_true` or `marginals` that is not in the taxonomy raises an
        `InputError`, or its row is left out with a warning.

    Returns
    -------
    pandas.DataFrame
        Indexed by metric, with its `value`, the bounds `low` and `high`, and the number of `rows`.

    Examples
    --------
    >>> from hierspark import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music"), ("golf", "sport")])
    >>> table = metrics.all_metrics(["jazz", "rock"] * 50, ["jazz", "music"] * 50, taxonomy)
    >>> table.loc[["accuracy", "h_recall"]].round(3).reset_index()
         metric  value    low   high  rows
    0  accuracy   0.50  0.404  0.596   100
    1  h_recall   0.75  0.700  0.800   100
    """
    return _compute_metrics(**locals())


def calibrated_risk(
    y_true: Iterable[Any],
    y_pred: Iterable[Any],
    taxonomy: Taxonomy,
    *,
    sample_weight: ArrayLike | None = None,
    marginals: str | os.PathLike[str] | Iterable[Any] | None = None,
    smoothing: float | None = None,
    interior_labels: Literal["node", "leaf"] | None = None,
    estimator: Literal["exact", "plug-in"] = "exact",
    penalties: str | os.PathLike[str] | pd.DataFrame | None = None,
    node_distances: str | os.PathLike[str] | None = None,
    dummy: Literal["root", "farthest"] = "root",
    on_invalid: Literal["error", "skip"] = "error",
) -> float:
    """Compute the calibrated risk: the mean information that predictions miss or get wrong.

    A row's loss is the sum of w(v) over the nodes v that are in only one of Y and P. The edge
    weight w(v) estimates log(p(parent of v) / p(v)), where p is the fraction of labels at or below
    a node. So a mistake costs more the rarer the nodes are (Dekel, 2009).

    Parameters
    ----------
    y_true, y_pred : iterable of length n_rows
        The true and the predicted labels.
    taxonomy : Taxonomy
        The hierarchy of the labels.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    marginals : path or iterable of labels, optional
        The label counts that weigh the edges: the output folder of a job, or the labels of a
        reference sample. By default they are counted from `y_true`, and the result then depends on
        the number of rows.
    smoothing, interior_labels, estimator
        How the counts become edge weights. See `all_metrics`.
    penalties, node_distances, dummy
        As for `all_metrics`. They do not affect this metric.
    on_invalid : {"error", "skip"}, default "error"
        What to do with a row whose true label is not in the taxonomy.

    Returns
    -------
    float
        In nats, and at least 0. Lower is better.

    Examples
    --------
    >>> from hierspark import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music"), ("golf", "sport")])
    >>> y_train = ["jazz", "jazz", "rock", "golf"]
    >>> round(metrics.calibrated_risk(["jazz"], ["music"], taxonomy, marginals=y_train), 3)
    0.333
    """
    return float(_compute_metrics(**locals()).value["calibrated_risk"])


def business_risk(
    y_true: Iterable[Any],
    y_pred: Iterable[Any],
    taxonomy: Taxonomy,
    *,
    sample_weight: ArrayLike | None = None,
    marginals: str | os.PathLike[str] | Iterable[Any] | None = None,
    smoothing: float | None = None,
    interior_labels: Literal["node", "leaf"] | None = None,
    estimator: Literal["exact", "plug-in"] = "exact",
    penalties: str | os.PathLike[str] | pd.DataFrame | None = None,
    node_distances: str | os.PathLike[str] | None = None,
    dummy: Literal["root", "farthest"] = "root",
    on_invalid: Literal["error", "skip"] = "error",
) -> float:
    """Compute the business risk: the mean price of the mistakes, under your own penalties.

    A row pays missed(v)·w(v) + missed_cost(v) for each node v that is only in Y, and
    wrong(v)·w(v) + wrong_cost(v) for each that is only in P. The edge weights w are those of
    `calibrated_risk`. A factor holds for a listed node's whole subtree, and is otherwise 1. A cost
    is paid at the listed node alone.

    Parameters
    ----------
    y_true, y_pred : iterable of length n_rows
        The true and the predicted labels.
    taxonomy : Taxonomy
        The hierarchy of the labels.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    marginals, smoothing, interior_labels, estimator
        Which label counts weigh the edges, and how. See `all_metrics`.
    penalties : path or pandas.DataFrame
        A table of `node` and any of `missed`, `wrong`, `missed_cost` and `wrong_cost`. Required.
    node_distances, dummy
        As for `all_metrics`. They do not affect this metric.
    on_invalid : {"error", "skip"}, default "error"
        What to do with a row whose true label is not in the taxonomy.

    Returns
    -------
    float
        At least 0. Lower is better.

    Examples
    --------
    >>> import pandas as pd
    >>> from hierspark import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music"), ("golf", "sport")])
    >>> y_train = ["jazz", "jazz", "rock", "golf"]
    >>> options = {"penalties": pd.DataFrame({"node": ["jazz"], "missed_cost": [100]})}
    >>> round(metrics.business_risk(["jazz"], ["music"], taxonomy, marginals=y_train, **options), 3)
    100.333
    """
    if penalties is None or (isinstance(penalties, str) and penalties == "none"):
        raise InputError("business_risk needs `penalties`. Pass them, or use calibrated_risk.")
    return float(_compute_metrics(**locals()).value["business_risk"])


def augmented_risk(
    y_true: Iterable[Any],
    y_pred: Iterable[Any],
    taxonomy: Taxonomy,
    *,
    sample_weight: ArrayLike | None = None,
    marginals: str | os.PathLike[str] | Iterable[Any] | None = None,
    smoothing: float | None = None,
    interior_labels: Literal["node", "leaf"] | None = None,
    estimator: Literal["exact", "plug-in"] = "exact",
    penalties: str | os.PathLike[str] | pd.DataFrame | None = None,
    node_distances: str | os.PathLike[str] | None = None,
    dummy: Literal["root", "farthest"] = "root",
    on_invalid: Literal["error", "skip"] = "error",
) -> float:
    """Compute the augmented risk: the calibrated risk less the information of the true labels.

    A row's loss is the sum of the edge weights w(v) over the nodes that are only in P, less their
    sum over the nodes in both Y and P. The weights are those of `calibrated_risk`.

    Parameters
    ----------
    y_true, y_pred : iterable of length n_rows
        The true and the predicted labels.
    taxonomy : Taxonomy
        The hierarchy of the labels.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    marginals : path or iterable of labels, optional
        The label counts that weigh the edges: the output folder of a job, or the labels of a
        reference sample. By default they are counted from `y_true`, and the result then depends on
        the number of rows.
    smoothing, interior_labels, estimator
        How the counts become edge weights. See `all_metrics`.
    penalties, node_distances, dummy
        As for `all_metrics`. They do not affect this metric.
    on_invalid : {"error", "skip"}, default "error"
        What to do with a row whose true label is not in the taxonomy.

    Returns
    -------
    float
        In nats. Predicting the root gives 0, and a useful classifier is below 0.

    Examples
    --------
    >>> from hierspark import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music"), ("golf", "sport")])
    >>> y_train = ["jazz", "jazz", "rock", "golf"]
    >>> round(metrics.augmented_risk(["jazz"], ["music"], taxonomy, marginals=y_train), 3)
    -0.25
    """
    return float(_compute_metrics(**locals()).value["augmented_risk"])


def accuracy(
    y_true: Iterable[Any],
    y_pred: Iterable[Any],
    taxonomy: Taxonomy,
    *,
    sample_weight: ArrayLike | None = None,
    marginals: str | os.PathLike[str] | Iterable[Any] | None = None,
    smoothing: float | None = None,
    interior_labels: Literal["node", "leaf"] | None = None,
    estimator: Literal["exact", "plug-in"] = "exact",
    penalties: str | os.PathLike[str] | pd.DataFrame | None = None,
    node_distances: str | os.PathLike[str] | None = None,
    dummy: Literal["root", "farthest"] = "root",
    on_invalid: Literal["error", "skip"] = "error",
) -> float:
    """Compute the accuracy: the fraction of rows in which P = Y.

    A set of labels must be right as a whole.

    Parameters
    ----------
    y_true, y_pred : iterable of length n_rows
        The true and the predicted labels.
    taxonomy : Taxonomy
        The hierarchy of the labels.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    marginals, smoothing, interior_labels, estimator, penalties, node_distances, dummy
        As for `all_metrics`. They do not affect this metric.
    on_invalid : {"error", "skip"}, default "error"
        What to do with a row whose true label is not in the taxonomy.

    Returns
    -------
    float
        From 0 to 1. Higher is better.

    Examples
    --------
    >>> from hierspark import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music"), ("golf", "sport")])
    >>> metrics.accuracy(["jazz", "rock"], ["jazz", "music"], taxonomy)
    0.5
    """
    return float(_compute_metrics(**locals()).value["accuracy"])


def h_precision(
    y_true: Iterable[Any],
    y_pred: Iterable[Any],
    taxonomy: Taxonomy,
    *,
    sample_weight: ArrayLike | None = None,
    marginals: str | os.PathLike[str] | Iterable[Any] | None = None,
    smoothing: float | None = None,
    interior_labels: Literal["node", "leaf"] | None = None,
    estimator: Literal["exact", "plug-in"] = "exact",
    penalties: str | os.PathLike[str] | pd.DataFrame | None = None,
    node_distances: str | os.PathLike[str] | None = None,
    dummy: Literal["root", "farthest"] = "root",
    on_invalid: Literal["error", "skip"] = "error",
) -> float:
    """Compute hierarchical precision: the fraction of predicted nodes that are true.

    It is Σ |Y ∩ P| / Σ |P|, where both sets include ancestors.

    Parameters
    ----------
    y_true, y_pred : iterable of length n_rows
        The true and the predicted labels.
    taxonomy : Taxonomy
        The hierarchy of the labels.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    marginals, smoothing, interior_labels, estimator, penalties, node_distances, dummy
        As for `all_metrics`. They do not affect this metric.
    on_invalid : {"error", "skip"}, default "error"
        What to do with a row whose true label is not in the taxonomy.

    Returns
    -------
    float
        From 0 to 1, or NaN if every prediction is the root. Higher is better.

    Examples
    --------
    >>> from hierspark import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music"), ("golf", "sport")])
    >>> metrics.h_precision(["jazz", "rock"], ["jazz", "jazz"], taxonomy)
    0.75
    """
    return float(_compute_metrics(**locals()).value["h_precision"])


def h_recall(
    y_true: Iterable[Any],
    y_pred: Iterable[Any],
    taxonomy: Taxonomy,
    *,
    sample_weight: ArrayLike | None = None,
    marginals: str | os.PathLike[str] | Iterable[Any] | None = None,
    smoothing: float | None = None,
    interior_labels: Literal["node", "leaf"] | None = None,
    estimator: Literal["exact", "plug-in"] = "exact",
    penalties: str | os.PathLike[str] | pd.DataFrame | None = None,
    node_distances: str | os.PathLike[str] | None = None,
    dummy: Literal["root", "farthest"] = "root",
    on_invalid: Literal["error", "skip"] = "error",
) -> float:
    """Compute hierarchical recall: the fraction of true nodes that are predicted.

    It is Σ |Y ∩ P| / Σ |Y|, where both sets include ancestors.

    Parameters
    ----------
    y_true, y_pred : iterable of length n_rows
        The true and the predicted labels.
    taxonomy : Taxonomy
        The hierarchy of the labels.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    marginals, smoothing, interior_labels, estimator, penalties, node_distances, dummy
        As for `all_metrics`. They do not affect this metric.
    on_invalid : {"error", "skip"}, default "error"
        What to do with a row whose true label is not in the taxonomy.

    Returns
    -------
    float
        From 0 to 1. Higher is better.

    Examples
    --------
    >>> from hierspark import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music"), ("golf", "sport")])
    >>> metrics.h_recall(["jazz", "rock"], ["jazz", "music"], taxonomy)
    0.75
    """
    return float(_compute_metrics(**locals()).value["h_recall"])


def h_f1(
    y_true: Iterable[Any],
    y_pred: Iterable[Any],
    taxonomy: Taxonomy,
    *,
    sample_weight: ArrayLike | None = None,
    marginals: str | os.PathLike[str] | Iterable[Any] | None = None,
    smoothing: float | None = None,
    interior_labels: Literal["node", "leaf"] | None = None,
    estimator: Literal["exact", "plug-in"] = "exact",
    penalties: str | os.PathLike[str] | pd.DataFrame | None = None,
    node_distances: str | os.PathLike[str] | None = None,
    dummy: Literal["root", "farthest"] = "root",
    on_invalid: Literal["error", "skip"] = "error",
) -> float:
    """Compute hierarchical F1: the harmonic mean of `h_precision` and `h_recall`.

    It is 2 Σ |Y ∩ P| / (Σ |Y| + Σ |P|), where both sets include ancestors.

    Parameters
    ----------
    y_true, y_pred : iterable of length n_rows
        The true and the predicted labels.
    taxonomy : Taxonomy
        The hierarchy of the labels.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    marginals, smoothing, interior_labels, estimator, penalties, node_distances, dummy
        As for `all_metrics`. They do not affect this metric.
    on_invalid : {"error", "skip"}, default "error"
        What to do with a row whose true label is not in the taxonomy.

    Returns
    -------
    float
        From 0 to 1. Higher is better.

    Examples
    --------
    >>> from hierspark import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music"), ("golf", "sport")])
    >>> round(metrics.h_f1(["jazz", "rock"], ["jazz", "music"], taxonomy), 3)
    0.857
    """
    return float(_compute_metrics(**locals()).value["h_f1"])


def macro_f1(
    y_true: Iterable[Any],
    y_pred: Iterable[Any],
    taxonomy: Taxonomy,
    *,
    sample_weight: ArrayLike | None = None,
    marginals: str | os.PathLike[str] | Iterable[Any] | None = None,
    smoothing: float | None = None,
    interior_labels: Literal["node", "leaf"] | None = None,
    estimator: Literal["exact", "plug-in"] = "exact",
    penalties: str | os.PathLike[str] | pd.DataFrame | None = None,
    node_distances: str | os.PathLike[str] | None = None,
    dummy: Literal["root", "farthest"] = "root",
    on_invalid: Literal["error", "skip"] = "error",
) -> float:
    """Compute the macro F1: the mean F1 of the nodes that are ever true or predicted.

    A node's F1 is 2·TP / (2·TP + FP + FN). It is true in the rows whose Y contains it, and
    predicted in those whose P does.

    Parameters
    ----------
    y_true, y_pred : iterable of length n_rows
        The true and the predicted labels.
    taxonomy : Taxonomy
        The hierarchy of the labels.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    marginals, smoothing, interior_labels, estimator, penalties, node_distances, dummy
        As for `all_metrics`. They do not affect this metric.
    on_invalid : {"error", "skip"}, default "error"
        What to do with a row whose true label is not in the taxonomy.

    Returns
    -------
    float
        From 0 to 1. Higher is better.

    Examples
    --------
    >>> from hierspark import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music"), ("golf", "sport")])
    >>> round(metrics.macro_f1(["jazz", "rock"], ["jazz", "music"], taxonomy), 3)
    0.667
    """
    return float(_compute_metrics(**locals()).value["macro_f1"])


def tree_distance(
    y_true: Iterable[Any],
    y_pred: Iterable[Any],
    taxonomy: Taxonomy,
    *,
    sample_weight: ArrayLike | None = None,
    marginals: str | os.PathLike[str] | Iterable[Any] | None = None,
    smoothing: float | None = None,
    interior_labels: Literal["node", "leaf"] | None = None,
    estimator: Literal["exact", "plug-in"] = "exact",
    penalties: str | os.PathLike[str] | pd.DataFrame | None = None,
    node_distances: str | os.PathLike[str] | None = None,
    dummy: Literal["root", "farthest"] = "root",
    on_invalid: Literal["error", "skip"] = "error",
) -> float:
    """Compute the tree distance: the mean number of nodes that are in only one of Y and P.

    For single labels on a tree, that is the number of edges between prediction and truth.

    Parameters
    ----------
    y_true, y_pred : iterable of length n_rows
        The true and the predicted labels.
    taxonomy : Taxonomy
        The hierarchy of the labels.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    marginals, smoothing, interior_labels, estimator, penalties, node_distances, dummy
        As for `all_metrics`. They do not affect this metric.
    on_invalid : {"error", "skip"}, default "error"
        What to do with a row whose true label is not in the taxonomy.

    Returns
    -------
    float
        At least 0. Lower is better.

    Examples
    --------
    >>> from hierspark import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music"), ("golf", "sport")])
    >>> metrics.tree_distance(["jazz", "jazz"], ["rock", "golf"], taxonomy)
    3.0
    """
    return float(_compute_metrics(**locals()).value["tree_distance"])


def structured_distance(
    y_true: Iterable[Any],
    y_pred: Iterable[Any],
    taxonomy: Taxonomy,
    *,
    sample_weight: ArrayLike | None = None,
    marginals: str | os.PathLike[str] | Iterable[Any] | None = None,
    smoothing: float | None = None,
    interior_labels: Literal["node", "leaf"] | None = None,
    estimator: Literal["exact", "plug-in"] = "exact",
    penalties: str | os.PathLike[str] | pd.DataFrame | None = None,
    node_distances: str | os.PathLike[str] | None = None,
    dummy: Literal["root", "farthest"] = "root",
    on_invalid: Literal["error", "skip"] = "error",
) -> float:
    """Compute the mean distance between label sets of Wu, Zhang and Honavar (2005).

    The most specific labels of the two sets are matched one to one, after padding the smaller set
    with a dummy label. A row's distance is the lowest total distance of a matching, divided by the
    number of pairs.

    By default a level weighs the mean count of its nodes, relative to level 1. A node and its
    ancestor are apart by the weights of the levels between them. Other nodes are apart by the mean
    of their distances to their lowest common ancestor.

    Parameters
    ----------
    y_true, y_pred : iterable of length n_rows
        The true and the predicted labels.
    taxonomy : Taxonomy
        The hierarchy of the labels.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    marginals : path or iterable of labels, optional
        The label counts that weigh the levels: the output folder of a job, or the labels of a
        reference sample. By default they are counted from `y_true`.
    smoothing, interior_labels, estimator, penalties
        As for `all_metrics`. They do not affect this metric.
    node_distances : path, optional
        A CSV file with the columns `first,second,distance`, in place of level weights. A pair that
        is not listed gets the largest distance in the file. A DAG has no levels, so it needs this.
    dummy : {"root", "farthest"}, default "root"
        Whether the dummy stands at the root, or at the largest distance from every label.
    on_invalid : {"error", "skip"}, default "error"
        What to do with a row whose true label is not in the taxonomy.

    Returns
    -------
    float
        At least 0. Lower is better.

    Examples
    --------
    >>> from hierspark import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music"), ("golf", "sport")])
    >>> round(metrics.structured_distance([["jazz", "golf"]], [["jazz"]], taxonomy), 3)
    0.833
    """
    with python_names():
        require_distances(taxonomy, EvaluateOptions.of({"node_distances": node_distances}))
    return float(_compute_metrics(**locals()).value["structured_distance"])


@python_names(label_col="y_true")
def auprc(
    y_true: Iterable[Any],
    y_score: ArrayLike,
    taxonomy: Taxonomy,
    *,
    sample_weight: ArrayLike | None = None,
    on_invalid: Literal["error", "skip"] = "error",
) -> float:
    """Compute the area under the precision-recall curve, over all nodes but the root.

    Every (row, node) pair is ranked by its score, and is positive if the node is in the row's Y.
    The result is the sum, over the thresholds, of the precision times the gain in recall,
    as in scikit-learn's `average_precision_score`.

    Parameters
    ----------
    y_true : iterable of length n_rows
        The true labels.
    y_score : array-like of shape (n_rows, n_nodes)
        A score for each of `taxonomy.ids`, in that order, the root included.
    taxonomy : Taxonomy
        The hierarchy of the labels.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    on_invalid : {"error", "skip"}, default "error"
        What to do with a row whose true label is not in the taxonomy.

    Returns
    -------
    float
        From 0 to 1. Higher is better.

    Examples
    --------
    >>> from hierspark import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music")])
    >>> taxonomy.ids.tolist()
    ['music', 'jazz', 'rock']
    >>> round(metrics.auprc(["jazz", "rock"], [[1, 0.9, 0.1], [1, 0.6, 0.4]], taxonomy), 3)
    0.833
    """
    reduce, label_counts = _read_scores(y_true, y_score, taxonomy, sample_weight, on_invalid)
    return average_precision(reduce, label_counts.codes, "y_score", exact=True)


@python_names(label_col="y_true")
def log_loss(
    y_true: Iterable[Any],
    y_score: ArrayLike,
    taxonomy: Taxonomy,
    *,
    level: int | None = None,
    sample_weight: ArrayLike | None = None,
    on_invalid: Literal["error", "skip"] = "error",
) -> float:
    """Compute the log loss: the mean of −log of the probability that was given to the truth.

    For single labels on a tree, the truth is the label, cut off at the depth `level`. A node at
    that depth has its P(subtree), and one above it has its P(subtree) less that of its children.
    For label sets or on a DAG, the result is the sum of the binary log losses of the nodes at that
    depth, or of all nodes. A probability below 1e-7 counts as 1e-7.

    Parameters
    ----------
    y_true : iterable of length n_rows
        The true labels.
    y_score : array-like of shape (n_rows, n_nodes)
        P(subtree) for each of `taxonomy.ids`, in that order, the root included.
    taxonomy : Taxonomy
        The hierarchy of the labels.
    level : int, optional
        A depth, from 1 to at most 20. By default, whole labels are scored.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    on_invalid : {"error", "skip"}, default "error"
        What to do with a row whose true label is not in the taxonomy.

    Returns
    -------
    float
        In nats, and at least 0. Lower is better.

    Examples
    --------
    >>> from hierspark import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music")])
    >>> scores = [[1, 0.9, 0.1], [1, 0.6, 0.4]]  # music, jazz, rock
    >>> round(metrics.log_loss(["jazz", "rock"], scores, taxonomy, level=1), 3)
    0.511
    """
    sums = _sum_probabilities(y_true, y_score, taxonomy, level, sample_weight, on_invalid)
    return float(sums.log_loss[level or 0])


@python_names(label_col="y_true")
def calibration_error(
    y_true: Iterable[Any],
    y_score: ArrayLike,
    taxonomy: Taxonomy,
    *,
    level: int | None = None,
    sample_weight: ArrayLike | None = None,
    on_invalid: Literal["error", "skip"] = "error",
) -> float:
    """Compute the expected calibration error of each row's most probable answer.

    The answers are those of `log_loss`. Rows fall into ten equal bins by the probability of their
    answer. The result is the mean, over rows, of the gap in their bin between the mean probability
    and the fraction of answers that are true.

    Parameters
    ----------
    y_true : iterable of length n_rows
        The true labels.
    y_score : array-like of shape (n_rows, n_nodes)
        P(subtree) for each of `taxonomy.ids`, in that order, the root included.
    taxonomy : Taxonomy
        The hierarchy of the labels.
    level : int, optional
        A depth, from 1 to at most 20. By default, whole labels are scored.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row.
    on_invalid : {"error", "skip"}, default "error"
        What to do with a row whose true label is not in the taxonomy.

    Returns
    -------
    float
        From 0 to 1. Lower is better. For label sets or on a DAG it is NaN without a `level`.

    Examples
    --------
    >>> from hierspark import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("jazz", "music"), ("rock", "music")])
    >>> scores = [[1, 0.9, 0.1], [1, 0.6, 0.4]]  # music, jazz, rock
    >>> round(metrics.calibration_error(["jazz", "rock"], scores, taxonomy, level=1), 3)
    0.35
    """
    sums = _sum_probabilities(y_true, y_score, taxonomy, level, sample_weight, on_invalid)
    return float(sums.calibration_error[level or 0])


def _sum_probabilities(
    y_true: Iterable[Any],
    y_score: ArrayLike,
    taxonomy: Taxonomy,
    level: int | None,
    sample_weight: ArrayLike | None,
    on_invalid: str,
) -> ProbabilitySums:
    """Check the arguments of `log_loss` or `calibration_error`, and measure every level."""
    deepest = min(taxonomy.depth.max(), MAX_LEVELS)
    if level is not None and not (isinstance(level, Integral) and 1 <= level <= deepest):
        raise InputError(f"`level` must be a whole number from 1 to {deepest}, not {level!r}.")
    reduce, label_counts = _read_scores(y_true, y_score, taxonomy, sample_weight, on_invalid)
    sums = sum_probabilities(reduce, label_counts, "y_score")
    if sums.out_of_range:
        raise InputError("`y_score` holds a value outside 0 to 1. Give probabilities.")
    return sums


def _read_scores(
    y_true: Iterable[Any],
    y_score: ArrayLike,
    taxonomy: Taxonomy,
    sample_weight: ArrayLike | None,
    on_invalid: str,
) -> tuple[Reduce, LabelCounts]:
    """Build the table of `label`, `weight` and `scores`, and count its labels."""
    options = EvaluateOptions.of({"on_invalid": on_invalid})
    labels, scores = _to_text(y_true, taxonomy, "y_true"), _to_score_lists(y_score)
    weight = _check_rows(labels, scores, "y_score", sample_weight)
    table = pa.table({"label": labels, "weight": weight, "scores": scores})
    return in_one_piece(table), _count_labels(labels, taxonomy, options)


def _compute_metrics(
    y_true: Iterable[Any],
    y_pred: Iterable[Any],
    taxonomy: Taxonomy,
    sample_weight: ArrayLike | None,
    marginals: str | os.PathLike[str] | Iterable[Any] | None,
    node_distances: str | os.PathLike[str] | None,
    **other_options: Any,
) -> pd.DataFrame:
    """Compute the table of `all_metrics`. Each public function passes on all of its arguments."""
    if other_options["estimator"] not in ("exact", "plug-in"):
        raise InputError(
            "On arrays, `estimator` must be 'exact' or 'plug-in'. Others need hierspark.evaluate."
        )
    groups = _count_groups(
        _to_text(y_true, taxonomy, "y_true"), _to_text(y_pred, taxonomy, "y_pred"), sample_weight
    )
    with python_names(label_col="marginals"):
        options = EvaluateOptions.of(other_options)
        penalties = read_penalties(options, taxonomy)
        reference = None if marginals is None else _read_reference(marginals, taxonomy, options)
    with python_names(label_col="y_true", weight_col="sample_weight"):
        distances = None
        if node_distances:
            distances = read_distances(ArrowLocation.of(node_distances), taxonomy)
        reduce = in_parts(groups, rows_in_a_part(int(taxonomy.depth.max())))
        assessment = assess(reduce, ["y_pred"], taxonomy, reference, options, distances, penalties)
        table = metrics_table(assessment)
    table = table[table.pop("classifier") == "y_pred"].set_index("metric").drop("auprc")
    if table.value["invalid_rate"] > 0:
        message = describe_invalid_predictions("y_pred", table.value["invalid_rate"])
        warnings.warn(message, HiersparkWarning, stacklevel=3)
    if sets_for_single_labels(assessment):
        message = (
            "`y_pred` has several labels in a row, but every true label is single. They were "
            "scored as sets, which must be right as a whole. If they are rankings, pass their "
            "first entries, or use hierspark.evaluate with `ranked`."
        )
        warnings.warn(message, HiersparkWarning, stacklevel=3)
    return table


def _to_text(labels: Iterable[Any], taxonomy: Taxonomy, name: str) -> pa.Array:
    """Convert labels to text, with the members of a collection joined by `MEMBER_SEPARATOR`."""
    if ambiguous := ambiguous_numbers(taxonomy):
        labels = list(labels)
        members = (m for label in labels for m in (label if isinstance(label, _SET) else [label]))
        numbers = (spell(member) for member in members if isinstance(member, float | np.floating))
        refuse_ambiguous_numbers(numbers, ambiguous, f"`{name}`")
    return pa.array(map(_label_to_text, labels), pa.string())


def _label_to_text(label: Any) -> str | None:
    if isinstance(label, _SET):
        return MEMBER_SEPARATOR.join(_label_to_text(member) or "" for member in label)
    return None if label is pd.NA else spell(label)


def _to_score_lists(y_score: Any) -> pa.Array:
    try:
        rows = y_score.to_numpy() if isinstance(y_score, pd.DataFrame) else y_score
        return pa.array([np.asarray(row, float) for row in rows], pa.large_list(pa.float64()))
    except (TypeError, ValueError) as error:
        raise InputError("`y_score` must have a row of numbers for each true label.") from error


def _check_rows(
    labels: pa.Array, outputs: pa.Array, outputs_name: str, sample_weight: ArrayLike | None
) -> np.ndarray:
    """Check that the arguments have the same rows, and return their weights in a safe unit."""
    weight = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight, float)
    if len(labels) != len(outputs) or weight.shape != (len(labels),):
        raise InputError(
            f"`y_true`, `{outputs_name}` and any `sample_weight` must have the same length."
        )
    if not len(labels):
        raise InputError("`y_true` has no rows.")
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise InputError("`sample_weight` holds a negative, infinite or missing value. Correct it.")
    if not weight.any():
        raise InputError("Every row has the weight 0. Check `sample_weight`.")
    return weight / weight_unit(weight[weight > 0].min(), weight.max())


def _count_groups(
    labels: pa.Array, predictions: pa.Array, sample_weight: ArrayLike | None
) -> pa.Table:
    """Group the rows by label and prediction, into the table that `assess` reads."""
    weight = _check_rows(labels, predictions, "y_pred", sample_weight)
    sums = {"rows": np.ones(len(labels), np.int64), "weight": weight, "squared_weight": weight**2}
    rows = pa.table({"label": labels, "prediction_0": predictions, **sums})
    groups = rows.group_by(["label", "prediction_0"]).aggregate([(name, "sum") for name in sums])
    return groups.rename_columns([name.removesuffix("_sum") for name in groups.column_names])


def _read_reference(
    marginals: str | os.PathLike[str] | Iterable[Any], taxonomy: Taxonomy, options: EvaluateOptions
) -> Nodes:
    """Read the marginals in a job's output, or count them from labels."""
    if isinstance(marginals, str | os.PathLike):
        nodes = Nodes.read(ArrowLocation.of(marginals))
        require_same(taxonomy, nodes.given.taxonomy, str(marginals))
        return nodes
    labels = _to_text(marginals, taxonomy, "marginals")
    if not len(labels):
        raise InputError("`marginals` has no rows.")
    try:
        return Nodes.plain(_count_labels(labels, taxonomy, options).marginals)
    except InputError as error:
        raise InputError(f"In `marginals`, {error}") from error


def _count_labels(labels: pa.Array, taxonomy: Taxonomy, options: EvaluateOptions) -> LabelCounts:
    distinct, counts = pc.value_counts(labels).flatten()
    table = pa.table({"label": distinct, "rows": counts})
    return sum_label_counts(in_one_piece(table), taxonomy, options.on_invalid)
