"""`hierspark.label_marginals`."""

from collections.abc import Sequence
from contextlib import closing
from typing import Literal

from pyspark.sql import DataFrame

from hierspark.api.arguments import PathLike, prepare
from hierspark.options.naming import python_names
from hierspark.options.steps import MarginalsOptions
from hierspark.spark.labels.counting import count_labels
from hierspark.spark.runtime import arrow
from hierspark.storage.weighting import choose_weighting
from hierspark.taxonomy import Taxonomy


@python_names(input="df")
def label_marginals(
    df: DataFrame,
    taxonomy: Taxonomy | None,
    *,
    label_col: str = "label",
    label_separator: str | None = None,
    level_cols: str | Sequence[str] = (),
    label_map: str | Sequence[str] = (),
    where: str | None = None,
    on_invalid: Literal["error", "skip"] = "error",
    interior_labels: Literal["node", "leaf"] | None = None,
    smoothing: float | None = None,
    scratch: PathLike | None = None,
    id_col: str = "id",
    keep_col: str | Sequence[str] = (),
    seed: int = 0,
) -> DataFrame:
    """Count the rows in each node's subtree, and weigh each edge by its information.

    Pass the result as `marginals` to `cost_matrix` or `evaluate`, so that the costs and risks of
    different tables can be compared.

    Parameters
    ----------
    df : DataFrame
        The labelled rows.
    taxonomy : Taxonomy or None
        The taxonomy of the labels. With None, it is the one that the labels imply, as paths or as
        `level_cols`.
    label_col : str, default="label"
        The column of true labels: one label, or an array of labels, in each row.
    label_separator : str, optional
        The text at which a string is split into a set of labels.
    level_cols : str or list of str, optional
        A column for each level of the label from the top, in place of `label_col`.
    label_map : str or list of str, optional
        Files with the columns `old` and `new`, which replace retired or merged ids. `"COLUMN=FILE"`
        applies a file to one column.
    where : str, optional
        A SQL condition. Only the rows that meet it are used.
    on_invalid : {"error", "skip"}, default="error"
        Whether a null or unknown true label raises an error, or its row is left out with a warning.
    interior_labels : {"node", "leaf"}, optional
        Whether a row with an interior label stays at that node, or moves to a leaf added below it.
        The default is `"node"`.
    smoothing : float, optional
        A pseudo-count added to every leaf. The default is 0.
    scratch : path, optional
        A folder for working data that every executor can reach. Only needed where Spark cannot
        cache, as on Databricks serverless.
    id_col, keep_col, seed
        Accepted, so that one set of options serves every step, and not used.

    Returns
    -------
    DataFrame
        The `nodes` table, with a row for each node: its counts, the fraction `p` of the rows in its
        subtree, its `information`, and the `edge_weight` in nats of the edge above it.

    Examples
    --------
    >>> import hierspark
    >>> taxonomy = hierspark.Taxonomy.from_edges(
    ...     [("food", None), ("toys", None), ("tea", "food"), ("jam", "food")]
    ... )
    >>> df = spark.createDataFrame([("tea",), ("jam",), ("toys",), ("toys",)], ["label"])
    >>> nodes = hierspark.label_marginals(df, taxonomy)
    >>> nodes.where("depth > 0").orderBy("node").select("node", "count", "p").show()
    +----+-----+----+
    |node|count|   p|
    +----+-----+----+
    |food|    2| 0.5|
    | jam|    1|0.25|
    | tea|    1|0.25|
    |toys|    2| 0.5|
    +----+-----+----+
    <BLANKLINE>
    """
    options = MarginalsOptions.of_arguments(locals())
    cluster, rows, taxonomy = prepare(df, taxonomy, options)
    with closing(cluster):
        label_counts = count_labels(cluster, rows, taxonomy, options)
    nodes = choose_weighting(label_counts.marginals, None, options).nodes
    return arrow.to_frame(df.sparkSession, nodes.table())
