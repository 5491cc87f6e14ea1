"""`decode_scores`: turning the probabilities of any model into hierarchical predictions."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from hierspark.errors import InputError
from hierspark.features.arrays import vector_column
from hierspark.model.external_scores import ScoreClasses, predictor_from_scores
from hierspark.model.locations import locate_folder
from hierspark.options.naming import python_names
from hierspark.options.prediction import ScoresOptions
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.comparison import require_same
from hierspark.taxonomy.matching import LabelMatcher
from hierspark.taxonomy.spelling import spell

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@python_names()
def decode_scores(
    rows: Any,
    taxonomy: Taxonomy,
    *,
    classes: Iterable[Any] | None = None,
    scores_kind: Literal["subtree", "label"] | None = None,
    scores_col: str | None = None,
    marginals: str | os.PathLike[str] | DataFrame | None = None,
    decode: Literal["min-risk", "most-likely", "top-down"] | None = None,
    threshold: float | None = None,
    correctness: float | None = None,
    min_mass: float | None = None,
    leaves_only: bool = False,
    top_k: int | None = None,
    scores: bool = False,
    penalties: Any = None,
    label_sets: bool = False,
) -> Any:
    """Turn the probabilities of any model into predictions in a taxonomy.

    Where the model is unsure between leaves, the prediction is an ancestor that they share.
    Probabilities that contradict each other, such as siblings that exceed their parent, are
    rescaled first.

    Parameters
    ----------
    rows : Spark DataFrame, pandas DataFrame, ndarray or SciPy matrix
        The probabilities: a matrix with a row for each example, or a Spark DataFrame with a column
        of arrays or vectors. Only a Spark DataFrame needs Spark.
    taxonomy : Taxonomy
        A tree, or with `marginals` or `label_sets` a DAG.
    classes : sequence, optional
        The label of each column of probabilities, such as scikit-learn's `classes_` or the
        `labels` of a `StringIndexerModel`. They are matched as labels are: by id, path or name.
        The default is a pandas DataFrame's column names if those are labels, and otherwise every
        node in the order of `taxonomy.ids`, the root included.
    scores_kind : {"subtree", "label"}, optional
        Whether a score is the probability that the label is the node or lies below it, or that it
        is exactly the node. It is required, unless there are classes and no row sums to more than
        1: then the default is `"label"`. A subtree that is not a class gets its children's sum.
    scores_col : str, default "scores"
        The Spark DataFrame's column of probabilities.
    marginals : str, path or Spark DataFrame, optional
        The training counts: a job's output or, with Spark, the result of `label_marginals`. Nodes
        without training rows are then never predicted.
    decode : {"min-risk", "most-likely", "top-down"}, default "min-risk"
        Predict the node of least expected loss, the most probable label, or the best child at each
        step.
    threshold : float, optional
        Back off to the deepest ancestor that is at least this probable.
    correctness : None
        Refused, because it needs a model's held-out rows. Use `threshold`.
    min_mass : float, optional
        Back off from nodes that hold less than this fraction of the rows in `marginals`.
    leaves_only : bool, default False
        Always predict a leaf. With `"min-risk"` this needs `marginals`.
    top_k : int, optional
        Add the column `top_k`: this many of the most probable labels.
    scores : bool, default False
        Add the column `scores`: the rescaled P(subtree) of every node.
    penalties : str, path or DataFrame, optional
        Minimise the business loss under this table of `node` and any of `missed`, `wrong`,
        `missed_cost` and `wrong_cost`. It needs `marginals`.
    label_sets : bool, default False
        Predict a set of labels for each row, from scores of the kind `"subtree"`. With `penalties`
        or on a DAG, that is also the default where `marginals` count label sets.

    Returns
    -------
    Spark DataFrame or pandas.DataFrame
        The `prediction`, `path`, `confidence`, `label_probability` and, with `marginals`,
        `expected_loss` of each row. A Spark DataFrame gains them lazily, after its own columns.
        With classes, the index of a pandas DataFrame is kept.

    Examples
    --------
    >>> from hierspark import Taxonomy, decode_scores
    >>> taxonomy = Taxonomy.from_edges(
    ...     [("music", None), ("sport", None), ("jazz", "music"), ("rock", "music")]
    ... )
    >>> classes = ["jazz", "rock", "sport"]
    >>> probabilities = [[0.8, 0.1, 0.1], [0.4, 0.4, 0.2]]
    >>> decode_scores(probabilities, taxonomy, classes=classes).prediction.tolist()
    ['jazz', 'music']
    >>> df = spark.createDataFrame([(row,) for row in probabilities], ["p"])
    >>> decode_scores(df, taxonomy, classes=classes, scores_col="p").select("p", "path").show()
    +---------------+------------+
    |              p|        path|
    +---------------+------------+
    |[0.8, 0.1, 0.1]|music > jazz|
    |[0.4, 0.4, 0.2]|       music|
    +---------------+------------+
    """
    options = ScoresOptions.of_arguments(locals())
    if not isinstance(taxonomy, Taxonomy):
        raise InputError(
            f"Expected a Taxonomy, not {type(taxonomy).__name__}. Use Taxonomy.read()."
        )
    if classes is None and isinstance(rows, pd.DataFrame) and _are_labels(rows.columns, taxonomy):
        classes = rows.columns
    matched = None
    if classes is not None:
        if isinstance(classes, str | Set | Mapping) or not isinstance(classes, Iterable):
            raise InputError(f"`classes` must list a label for each column, not {classes!r}.")
        matched = ScoreClasses.match(classes, taxonomy, must_be_exclusive=scores_kind is None)
        options = replace(options, scores_kind=options.scores_kind or "label")

    if hasattr(type(rows), "mapInArrow"):  # pyspark is imported only for a Spark DataFrame
        from hierspark.spark.prediction.predictor import Predictor
        from hierspark.spark.runtime.cluster import Cluster

        predictor = Predictor.of_scores(rows, taxonomy, options, matched)
        return predictor.appended(Cluster(rows.sparkSession), {})

    options.check_scores()
    if options.scores_col or hasattr(options.marginals, "sparkSession"):
        raise InputError(
            "Without a Spark DataFrame, pass the scores themselves and no --scores-col, and any "
            "--marginals as a folder."
        )
    counts = None if options.marginals is None else _read_marginals(options.marginals, taxonomy)
    batch_predictor = predictor_from_scores(taxonomy, counts, options, matched)
    predictions = batch_predictor.to_pandas([vector_column(rows)])
    keeps_index = matched is not None and isinstance(rows, pd.DataFrame)
    return predictions.set_index(rows.index) if keeps_index else predictions


def _are_labels(columns: pd.Index, taxonomy: Taxonomy) -> bool:
    """Return whether column names are to be matched as labels, and not read by position.

    pandas' default numbering is never labels. With a column for every node, the names count only
    if they are the nodes in another order.
    """
    if isinstance(columns, pd.RangeIndex):
        return False
    index_order = list(range(len(taxonomy)))
    if len(columns) != len(taxonomy):
        return True
    if columns.tolist() == index_order:
        return False
    nodes = LabelMatcher(taxonomy).match([spell(name) for name in columns]).nodes.tolist()
    return nodes != index_order and sorted(nodes) == index_order


def _read_marginals(folder: str | os.PathLike[str], taxonomy: Taxonomy) -> Nodes:
    """Read the marginals in a job's output, which must be those of `taxonomy`."""
    nodes = Nodes.read(locate_folder(folder))
    require_same(taxonomy, nodes.given.taxonomy, f"--marginals {folder}")
    return nodes
