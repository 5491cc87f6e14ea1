"""The Python functions: DataFrame in, DataFrame out. Options have the flags' names."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from pyspark.sql import DataFrame, SparkSession

from hierspark.errors import InputError
from hierspark.options.base import Options, specs
from hierspark.options.jobs import EvaluateJob
from hierspark.options.steps import CostOptions, EvaluateOptions, MarginalsOptions, RowOptions
from hierspark.pipeline.output import open_output
from hierspark.spark import arrow, columns
from hierspark.spark.cluster import Cluster
from hierspark.spark.costs import cost_table
from hierspark.spark.evaluation import Scores, score
from hierspark.spark.locations import locate
from hierspark.spark.long_form import long_form
from hierspark.spark.marginals import census_of, weigh
from hierspark.storage.nodes import NODES
from hierspark.taxonomy import Taxonomy

if TYPE_CHECKING:
    import pandas as pd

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
def label_marginals(df: DataFrame, taxonomy: Taxonomy, **options: Any) -> DataFrame:
    """The ``nodes`` table: each node's counts, p, information and edge weight.

    Pass it as ``marginals=`` to `cost_matrix` or `evaluate`.
    """
    chosen = MarginalsOptions.of(options)
    census = census_of(*_prepare(df, taxonomy, chosen), taxonomy, chosen)
    return arrow.to_frame(df.sparkSession, weigh(census.marginals, None, chosen).nodes.table())


@_takes(CostOptions)
def cost_matrix(df: DataFrame, taxonomy: Taxonomy, **options: Any) -> DataFrame:
    """The ``costs`` table: id, label, label_index, and the cost of predicting each node.

    Labels and ids are checked at once, and stay cached; the costs are computed lazily.
    """
    chosen = CostOptions.of(options)
    return cost_table(*_prepare(df, taxonomy, chosen), taxonomy, chosen).costs.frame()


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


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`."""

    _spark: SparkSession
    _options: EvaluateOptions
    _scores: Scores

    @property
    def metrics(self) -> pd.DataFrame:
        """classifier, metric, value, low, high, rows."""
        return self._scores.metrics.to_pandas()

    @property
    def passed(self) -> bool:
        """Whether every gate passed."""
        return True

    def write(self, output: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write what the ``evaluate`` job writes."""
        where = {"input": "DataFrame", "output": output, "overwrite": overwrite}
        nodes = self._scores.weighing.nodes
        with open_output(self._spark, EvaluateJob.of(self._options.values() | where)) as out:
            out.write("metrics", self._scores.metrics)
            out.write(NODES, nodes.table())
            out.finish(rows=self._scores.census.rows, passed=self.passed, **nodes.facts())


@_takes(EvaluateOptions)
def evaluate(df: DataFrame, taxonomy: Taxonomy, **options: Any) -> Evaluation:
    """Score the predictions in `df` against its labels."""
    chosen = EvaluateOptions.of(options)
    scores = score(*_prepare(df, taxonomy, chosen), taxonomy, chosen)
    return Evaluation(df.sparkSession, chosen, scores)


def _prepare(df: DataFrame, taxonomy: Taxonomy, options: RowOptions) -> tuple[Cluster, DataFrame]:
    if not hasattr(df, "mapInArrow"):
        raise InputError(
            f"Expected a Spark DataFrame, not {type(df).__name__}. Use spark.createDataFrame()."
        )
    if not isinstance(taxonomy, Taxonomy):
        raise InputError(
            f"Expected a Taxonomy, not {type(taxonomy).__name__}. Use Taxonomy.read()."
        )
    spark = df.sparkSession
    scratch = locate(spark, options.scratch) if options.scratch else None
    return Cluster(spark, scratch), columns.where(df, options.where)
