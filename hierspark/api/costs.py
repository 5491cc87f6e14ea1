"""The Python functions: DataFrame in, DataFrame out. Options have the flags' names.

With None for the taxonomy, it is that of `marginals`, or else the one that the labels imply.
"""

from __future__ import annotations

import textwrap
import warnings
from collections.abc import Callable
from contextlib import closing
from typing import Any, TypeVar

from pyspark.sql import DataFrame

from hierspark.api.arguments import prepare
from hierspark.errors import HiersparkError, HiersparkWarning
from hierspark.options.base import Options, specs
from hierspark.options.evaluation import EvaluateOptions
from hierspark.options.steps import CostOptions, MarginalsOptions
from hierspark.pipeline.evaluation import Evaluation, check_recording, evaluate_rows, recorders
from hierspark.spark.costs.long_form import long_form
from hierspark.spark.costs.matrix import cost_table
from hierspark.spark.labels.counting import count_labels
from hierspark.spark.runtime import arrow
from hierspark.storage.weighting import choose_weighting
from hierspark.taxonomy import Taxonomy

Function = TypeVar("Function", bound=Callable[..., Any])


def _takes(group: type[Options]) -> Callable[[Function], Function]:
    """List the options of `group` in a function's docstring."""

    def document(function: Function) -> Function:
        lines = [textwrap.dedent(f"    {function.__doc__}").rstrip(), "", "Options", "-------"]
        for name, spec in specs(group).items():
            choices = f", one of {spec.kind}" if isinstance(spec.kind, tuple) else ""
            lines += [f"{name} : default {spec.field.default!r}{choices}"]
            lines += [f"    {spec.field.metadata['help']}"]
        function.__doc__ = "\n".join(lines)
        return function

    return document


@_takes(MarginalsOptions)
def label_marginals(df: DataFrame, taxonomy: Taxonomy | None, **options: Any) -> DataFrame:
    """The ``nodes`` table: each node's counts, p, information and edge weight.

    Pass it as ``marginals=`` to `cost_matrix` or `evaluate`.
    """
    chosen = MarginalsOptions.of(options)
    cluster, rows, taxonomy = prepare(df, taxonomy, chosen)
    with closing(cluster):
        label_counts = count_labels(cluster, rows, taxonomy, chosen)
    return arrow.to_frame(
        df.sparkSession, choose_weighting(label_counts.marginals, None, chosen).nodes.table()
    )


@_takes(CostOptions)
def cost_matrix(df: DataFrame, taxonomy: Taxonomy | None, **options: Any) -> DataFrame:
    """The ``costs`` table: id, label, label_index, and the cost of predicting each node.

    Labels and ids are checked at once, and the costs are computed lazily. Nothing is cached.
    Computing them fails if the ids or labels are no longer those that were counted.
    """
    chosen = CostOptions.of(options)
    table = cost_table(*prepare(df, taxonomy, chosen), chosen, is_lazy=True)
    table.check_ids()
    return table.costs.frame()


def long_costs(costs: DataFrame, nodes: Taxonomy | DataFrame) -> DataFrame:
    """A ``costs`` table in long form: id, node, cost.

    `nodes` is the taxonomy or the matrix's ``nodes`` table. Only the table knows the leaves that
    ``interior_labels="leaf"`` adds.
    """
    if isinstance(nodes, Taxonomy):
        return long_form(costs, nodes.ids.tolist())
    return long_form(
        costs, arrow.collect(nodes.select("index", "node")).sort_by("index")["node"].to_pylist()
    )


@_takes(EvaluateOptions)
def evaluate(df: DataFrame, taxonomy: Taxonomy | None, **options: Any) -> Evaluation:
    """Score, compare, gate and explain the predictions in `df`.

    The result has pandas tables such as ``.metrics``, and ``.passed`` and ``.write()``. A notebook
    shows it as the report. If the history or MLflow fails after the work, there is a warning, and
    the result is still returned.
    """
    chosen = EvaluateOptions.of(options)
    cluster, rows, taxonomy = prepare(df, taxonomy, chosen)
    check_recording(cluster.spark, chosen)
    with closing(cluster):
        result = evaluate_rows(cluster, rows, taxonomy, chosen)
    for caution in result.cautions:
        warnings.warn(caution, HiersparkWarning, stacklevel=2)
    for record in recorders(result):
        try:
            record()
        except HiersparkError as error:
            warnings.warn(str(error), HiersparkWarning, stacklevel=2)
    return result
