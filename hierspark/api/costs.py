"""`hierspark.cost_matrix` and `hierspark.long_costs`."""

from collections.abc import Sequence
from typing import Any, Literal

from pyspark.sql import DataFrame

from hierspark.api.arguments import PathLike, prepare
from hierspark.options.naming import python_names
from hierspark.options.steps import CostOptions
from hierspark.spark.costs.long_form import long_form
from hierspark.spark.costs.matrix import cost_table
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.columns import require_spark_frame
from hierspark.taxonomy import Taxonomy


@python_names(input="df")
def cost_matrix(
    df: DataFrame,
    taxonomy: Taxonomy | None,
    *,
    id_col: str = "id",
    label_col: str = "label",
    label_separator: str | None = None,
    level_cols: str | Sequence[str] = (),
    label_map: str | Sequence[str] = (),
    where: str | None = None,
    on_invalid: Literal["error", "skip"] = "error",
    keep_col: str | Sequence[str] = (),
    layout: Literal["dense", "path", "label"] = "dense",
    cost_kind: Literal["calibrated", "augmented", "figure2"] = "calibrated",
    penalties: Any = None,
    estimator: Literal["scan", "exact"] | None = None,
    permutations: int | None = None,
    marginals: DataFrame | PathLike | None = None,
    interior_labels: Literal["node", "leaf"] | None = None,
    smoothing: float | None = None,
    seed: int = 0,
    scratch: PathLike | None = None,
) -> DataFrame:
    """Build the cost, in nats, of predicting each node for each row.

    The labels and ids are checked at once. The costs are computed lazily and nothing is cached, so
    computing them fails if the ids or labels have changed since they were counted.

    Parameters
    ----------
    df : DataFrame
        The labelled rows.
    taxonomy : Taxonomy or None
        The taxonomy of the labels. With None, it is that of `marginals`, or else the one that the
        labels imply, as paths or as `level_cols`.
    id_col : str, default="id"
        The column that identifies a row.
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
    keep_col : str or list of str, optional
        Columns to copy to the result.
    layout : {"dense", "path", "label"}, default="dense"
        Whether a row holds the cost of every node, or only of its label's path and that path's
        children, or whether there is one row for each label.
    cost_kind : {"calibrated", "augmented", "figure2"}, default="calibrated"
        The calibrated loss, the augmented loss of Dekel's paper, or its Figure 2 as printed.
    penalties : str, path or DataFrame, optional
        A table of `node` and any of `missed`, `wrong`, `missed_cost` and `wrong_cost`. The matrix
        then holds the business loss.
    estimator : {"scan", "exact"}, optional
        Estimate the costs by first-hit scans, or compute their mean in closed form. The default is
        `"scan"`, but `"exact"` with `marginals`, `smoothing`, `layout="label"`, label sets or a
        DAG.
    permutations : int, optional
        The number of scans to average. The default is 8.
    marginals : DataFrame or path, optional
        The counts that weigh the edges: the result of `label_marginals`, or the output folder of a
        job. By default, and with `"self"`, they are those of `df`. They also supply the defaults of
        `interior_labels` and `smoothing`.
    interior_labels : {"node", "leaf"}, optional
        Whether a row with an interior label stays at that node, or moves to a leaf added below it.
        The default is `"node"`.
    smoothing : float, optional
        A pseudo-count added to every leaf. The default is 0.
    seed : int, default=0
        The seed of everything random.
    scratch : path, optional
        A folder for working data that every executor can reach. Only needed where Spark cannot
        cache, as on Databricks serverless.

    Returns
    -------
    DataFrame
        The `costs` table: `id`, `label`, `label_index`, and `costs`, an array with the nodes in the
        order of `taxonomy.ids`. With `layout="path"`, `indices` gives the node of each cost.

    Examples
    --------
    >>> import hierspark
    >>> taxonomy = hierspark.Taxonomy.from_edges(
    ...     [("food", None), ("toys", None), ("tea", "food"), ("jam", "food")]
    ... )
    >>> labels = ["tea", "jam", "toys", "toys"] * 100
    >>> df = spark.createDataFrame(enumerate(labels), ["id", "label"])
    >>> costs = hierspark.cost_matrix(df, taxonomy, estimator="exact")
    >>> tea = dict(zip(taxonomy.ids, costs.where("label = 'tea'").first().costs))
    >>> [round(tea[node], 2) for node in ["tea", "food", "jam", "toys"]]
    [0.0, 0.7, 1.38, 2.08]
    """
    options = CostOptions.of_arguments(locals())
    cluster, rows, taxonomy = prepare(df, taxonomy, options)
    return cost_table(cluster, rows, taxonomy, options, is_lazy=True).costs.frame()


@python_names(input="costs")
def long_costs(costs: DataFrame, nodes: Taxonomy | DataFrame) -> DataFrame:
    """Reshape a cost matrix to one row for each input row and node.

    Parameters
    ----------
    costs : DataFrame
        The result of `cost_matrix`, or the `costs` table of the `cost-matrix` job.
    nodes : Taxonomy or DataFrame
        The taxonomy, or the matrix's `nodes` table. Only the table knows the leaves that
        `interior_labels="leaf"` adds.

    Returns
    -------
    DataFrame
        The columns `id`, `node` and `cost`.

    Examples
    --------
    >>> import hierspark
    >>> taxonomy = hierspark.Taxonomy.from_edges([("tea", "food"), ("jam", "food")])
    >>> df = spark.createDataFrame(enumerate(["tea", "jam"] * 100), ["id", "label"])
    >>> costs = hierspark.cost_matrix(df, taxonomy, estimator="exact")
    >>> long = hierspark.long_costs(costs, taxonomy).where("id = 0").orderBy("cost")
    >>> [(row.node, round(row.cost, 1)) for row in long.collect()]
    [('tea', 0.0), ('food', 0.7), ('jam', 1.4)]
    """
    require_spark_frame(costs)
    if isinstance(nodes, Taxonomy):
        return long_form(costs, nodes.ids.tolist())
    require_spark_frame(nodes)
    ids = arrow.collect(nodes.select("index", "node")).sort_by("index")["node"]
    return long_form(costs, ids.to_pylist())
