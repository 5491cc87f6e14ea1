"""The job `monitor`: estimating how a model does on rows that have no labels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from hierspark.errors import InputError
from hierspark.evaluation import monitoring
from hierspark.evaluation.gates import threshold_gates
from hierspark.evaluation.monitoring import CLASSIFIER, ESTIMATES, METRICS
from hierspark.evaluation.results import to_arrow
from hierspark.io.record import without_secrets
from hierspark.model.classifier import Model
from hierspark.model.reliability import DOUBTFUL_SHARE
from hierspark.options.unlabelled import MonitorOptions
from hierspark.pipeline.evaluation import add_run, recorders
from hierspark.pipeline.outcome import Outcome
from hierspark.pipeline.output import Output
from hierspark.report.html import notebook_view
from hierspark.report.monitoring import render_monitoring, summarise_monitoring
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.unlabelled.monitoring import sum_expectations
from hierspark.spark.unlabelled.reference import calibrated_predictor
from hierspark.storage.history import MONITOR, latest_attempts, new_attempt
from hierspark.storage.nodes import NODES, Nodes
from hierspark.taxonomy import Taxonomy


@dataclass(frozen=True, repr=False)
class Monitoring(monitoring.MonitorTables):
    """The result of `hierspark.monitor`, as pandas tables.

    Printing it gives a summary, and a notebook shows it as the full report.

    Attributes
    ----------
    metrics : pandas.DataFrame
        The `value` of each `metric`, and for the estimates a 95% interval from `low` to `high`.
    passed : bool
        Whether every gate passed. True if there are no gates.
    gates : pandas.DataFrame
        The `value`, `threshold` and verdict `passed` of each `gate`.
    slices : pandas.DataFrame
        The estimates and the novelty for each value of each `slice_col`.
    per_node : pandas.DataFrame
        Each subtree's `share` and `estimated_risk` beside the reference's, and any `finding`.
    examples : pandas.DataFrame
        A few rows for each finding.
    facts : dict
        The description of the run that goes into `run.json`.

    Examples
    --------
    >>> import hierspark
    >>> taxonomy = hierspark.Taxonomy.from_edges([("tea", "food"), ("jam", "food")])
    >>> rows = [([0.0, 0.9, 0.1], "jam")] * 90 + [([0.0, 0.9, 0.1], "tea")] * 10
    >>> df = spark.createDataFrame(rows, ["p", "label"])
    >>> result = hierspark.monitor(df, taxonomy, scores_col="p", scores_kind="label", reference=df)
    >>> round(float(result.metrics.set_index("metric").value["estimated_accuracy"]), 2)
    0.9
    """

    _spark: SparkSession
    _options: MonitorOptions
    _nodes: Nodes
    _earlier_runs: pd.DataFrame | None

    def __repr__(self) -> str:
        return summarise_monitoring(self)

    def _repr_html_(self) -> str:
        return notebook_view(self._report)

    @cached_property
    def _attempt(self) -> pa.Table:
        """The rows that this run adds to a history."""
        return new_attempt(to_arrow(self.metrics), passed=self.passed, **self.facts)

    @cached_property
    def _report(self) -> str:
        runs = self._earlier_runs
        if runs is not None:
            runs = add_run(runs, latest_attempts(self._attempt, self._options.history))
        return render_monitoring(self, runs)


def monitor_rows(
    cluster: Cluster,
    rows: DataFrame,
    labelled: DataFrame | None,
    source: Model | Taxonomy,
    options: MonitorOptions,
    earlier_runs: pd.DataFrame | None,
) -> Monitoring:
    """Monitor `rows`. The other arguments are those of `calibrated_predictor`, and the history."""
    _check_gates(options, source)
    predictor, nodes = calibrated_predictor(cluster, rows, labelled, source, options)
    reliability, taxonomy = predictor.batch_predictor.reliability, nodes.given.taxonomy
    assert reliability is not None
    sums = sum_expectations(cluster, predictor, options)

    curves = reliability.loss, reliability.accuracy, reliability.business_loss
    known = {name: curve for name, curve in zip(ESTIMATES, curves, strict=True) if curve}
    errors = {name: curve.error for name, curve in known.items()}
    segments = monitoring.segment_metrics(sums.by_segment, errors, reliability.rows, DOUBTFUL_SHARE)
    is_slice, n_rows = segments["column"] >= 0, int(sums.by_node[0, 0])
    metrics = segments[~is_slice].drop(columns=["column", "slice"]).reset_index(drop=True)
    drift = monitoring.prediction_drift(sums.by_node[0], reliability.node_sums[0], nodes.given)
    metrics.loc[len(metrics)] = CLASSIFIER, "prediction_drift", drift, np.nan, np.nan, n_rows
    slices = segments[is_slice].reset_index(drop=True)
    slices["column"] = [options.slice_col[position] for position in slices["column"]]

    per_node, examples = monitoring.node_tables(sums, reliability.node_sums, taxonomy)
    facts: dict[str, Any] = {
        "run_id": options.run_id,
        "estimator": MONITOR,
        "rows": {"read": n_rows, "used": n_rows, "rejected": 0, "reference": reliability.rows},
        "reference": {name: curve.mean_outcome for name, curve in known.items()},
        **nodes.facts(),
    }
    if penalties := predictor.batch_predictor.forecaster.penalties:
        facts |= penalties.facts()
    gates = threshold_gates(options, [CLASSIFIER], metrics)
    tables = metrics, gates, slices, per_node, examples, without_secrets(facts)
    return Monitoring(*tables, cluster.spark, options, nodes, earlier_runs)


def monitor_step(
    options: MonitorOptions,
    rows: DataFrame,
    labelled: DataFrame | None,
    source: Model | Taxonomy,
    out: Output,
    earlier_runs: pd.DataFrame | None,
) -> Outcome:
    """Monitor as a job does: write the result to `out`, and record it once that is published."""
    result = monitor_rows(out.cluster, rows, labelled, source, options, earlier_runs)
    for name in ("metrics", "gates", "slices", "per_node"):
        out.write(name, to_arrow(getattr(result, name)))
    out.write(NODES, result._nodes.table())
    (out.folder / "report.html").write(result._report.encode())
    out.finish(passed=result.passed, gates=to_arrow(result.gates).to_pylist(), **result.facts)
    out.after_publishing.extend(recorders(result))
    return Outcome(repr(result), result.passed)


def _check_gates(options: MonitorOptions, source: Model | Taxonomy) -> None:
    keeps_penalties = isinstance(source, Model) and source.penalties and options.penalties is None
    has_penalties = options.has_penalties or keeps_penalties
    names = [name for name in METRICS if has_penalties or name != "estimated_business_risk"]
    for gate in options.gates:
        if gate.metric not in names or gate.classifier not in (None, CLASSIFIER):
            raise InputError(
                f"--gate {gate.text!r} names no metric of monitor. Use one of: {', '.join(names)}."
            )
