"""`hierspark.check_labels`."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, Literal

from pyspark.sql import DataFrame

from hierspark.api.arguments import PathLike, prepare
from hierspark.options.jobs import CheckLabelsJob
from hierspark.options.naming import python_names
from hierspark.pipeline.check_labels import suspect_columns, with_checks
from hierspark.pipeline.cross_validate import fold_tables
from hierspark.taxonomy import Taxonomy


@python_names(input="df")
def check_labels(
    df: DataFrame,
    taxonomy: Taxonomy | None,
    *,
    folds: int = 5,
    keep_col: str | Sequence[str] = (),
    text_col: str | Sequence[str] = (),
    features_col: str | Sequence[str] = (),
    id_col: str = "id",
    label_col: str = "label",
    label_separator: str | None = None,
    level_cols: str | Sequence[str] = (),
    label_map: str | Sequence[str] = (),
    where: str | None = None,
    on_invalid: Literal["error", "skip"] = "error",
    learner: Literal["one-vs-rest", "cost-svm", "binarized", "split"] = "one-vs-rest",
    base: Any = None,
    c: float | None = None,
    word_ngrams: str | None = None,
    char_ngrams: str | None = None,
    embed: PathLike | None = None,
    node_text: Literal["auto", "none"] = "auto",
    seed: int = 0,
    scratch: PathLike | None = None,
) -> DataFrame:
    """Score how probably each row's label is wrong, by a model that was trained without the row.

    It trains a model for each fold at once. They predict when the result is used, so cache or save
    it. The `check-labels` job also lists the nodes that are confused both ways.

    Parameters
    ----------
    df : DataFrame
        The labelled rows.
    taxonomy : Taxonomy or None
        The taxonomy of the labels. With None, it is the one that they imply.
    folds : int, default=5
        The number of folds.
    keep_col : str or list of str, optional
        Columns to copy to the result.
    text_col, features_col, id_col, label_col, label_separator, level_cols, label_map, where
        What is read, as in `train`.
    on_invalid : {"error", "skip"}, default="error"
        Whether a null or unknown label raises an error, or its row gets an infinite score.
    learner, base, c, word_ngrams, char_ngrams, embed, node_text, seed, scratch
        How each model is trained, as in `train`.

    Returns
    -------
    DataFrame
        For each row its `id` and `label`, a `suggestion`, a `score` that is higher the
        more probably the label is a mistake, and `is_suspect`.

    Examples
    --------
    >>> import hierspark
    >>> taxonomy = hierspark.Taxonomy.from_edges([("tea", "food"), ("jam", "food")])
    >>> rows = [("green tea", "tea"), ("plum jam", "jam")] * 20 + [("green tea", "jam")]
    >>> rows = [(i, *row) for i, row in enumerate(rows)]
    >>> df = spark.createDataFrame(rows, ["id", "text", "label"])
    >>> suspects = hierspark.check_labels(df, taxonomy, text_col="text", folds=2)
    >>> worst = suspects.orderBy("score", ascending=False).first()
    >>> worst.id, worst.suggestion
    (40, 'tea')
    """
    job = CheckLabelsJob.of_arguments(locals() | {"input": "-", "output": "-", "taxonomy": None})
    cluster, rows, taxonomy = prepare(df, taxonomy, job)
    selected = suspect_columns(job, rows)
    folds_of_rows = fold_tables(cluster, job, rows, taxonomy, with_checks(job), is_lazy=True)
    frames = [table.frame().select(selected) for table, _ in folds_of_rows]
    return reduce(lambda first, second: first.union(second), frames)
