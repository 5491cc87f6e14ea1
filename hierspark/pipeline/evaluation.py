"""An evaluation's result: showing it, writing it, and adding it to the history."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from hierspark.errors import HiersparkError
from hierspark.evaluation.results import EvaluationTables
from hierspark.options.evaluation import EvaluateOptions
from hierspark.options.jobs import EvaluateJob
from hierspark.pipeline import history, tracking
from hierspark.pipeline.job_sources import Sources
from hierspark.pipeline.outcome import Outcome
from hierspark.pipeline.output import Output, open_output
from hierspark.redaction import redact
from hierspark.report.html import notebook_view, render_report
from hierspark.report.summary import summarise
from hierspark.spark.evaluation.measure import conclude, measure
from hierspark.spark.labels.counting import label_of, rejected_rows
from hierspark.spark.runtime.cluster import Cluster
from hierspark.storage.history import latest_attempts, new_attempt
from hierspark.storage.nodes import NODES, Nodes
from hierspark.taxonomy import Taxonomy


@dataclass(frozen=True, repr=False)
class Evaluation(EvaluationTables):
    """What `evaluate` found: pandas tables such as `metrics`, `cautions`, and `passed`."""

    _spark: SparkSession
    _options: EvaluateOptions
    _nodes: Nodes
    _rows: DataFrame
    _rejected: DataFrame | None
    _earlier: pd.DataFrame | None

    def write(
        self,
        output: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        output_tables: str | None = None,
    ) -> None:
        """Write what the ``evaluate`` job writes: the tables, the report and ``run.json``."""
        where = {"output": output, "overwrite": overwrite, "output_tables": output_tables}
        job = EvaluateJob.of(self._options.values(EvaluateOptions) | where | {"input": "DataFrame"})
        sources = Sources(self._spark, self._options.sources, job.small_files, [self._rows])
        with open_output(self._spark, job, sources) as out:
            _write(self, out)
        if out.failures:
            raise HiersparkError(
                "\n  ".join(["The output is published, but not all was recorded.", *out.failures])
            )

    def __repr__(self) -> str:
        return summarise(self)

    def _repr_html_(self) -> str:
        return notebook_view(self._report)

    @cached_property
    def _attempt(self) -> pa.Table:
        return new_attempt(self.tables()["metrics"], passed=self.passed, **self.facts)

    @cached_property
    def _report(self) -> str:
        if not self._options.history:
            return render_report(self, None)
        runs = latest_attempts(self._attempt, self._options.history)
        if self._earlier is not None:
            runs = _with_run(self._earlier, runs)
        return render_report(self, runs)


def check_recording(spark: SparkSession, options: EvaluateOptions) -> None:
    """Refuse, before the work, a history or an MLflow store that cannot take the result."""
    if options.history:
        history.check(options.history, spark)
    if options.mlflow_experiment:
        tracking.check_experiment(options.mlflow_experiment)


def evaluate_rows(
    cluster: Cluster, rows: DataFrame, taxonomy: Taxonomy, options: EvaluateOptions
) -> Evaluation:
    """Evaluate. Call `check_recording` first, if the result is to be recorded."""
    stored = history.read_rows(options.history, cluster.spark) if options.history else None
    earlier = latest_attempts(stored, options.history) if stored else None

    found, outcomes = measure(cluster, rows, taxonomy, options)
    findings, label_counts = conclude(cluster, found, outcomes), found.label_counts
    if (
        earlier is not None
        and len(earlier)
        and not found.weighting.is_own
        and (earlier.marginals_fingerprint.iloc[-1] != findings.facts["marginals_fingerprint"])
    ):
        findings.cautions.append(
            "The last run in the history had other marginals, so its risks and these cannot be "
            "compared."
        )
    facts = {k: redact(v) if isinstance(v, str) else v for k, v in findings.facts.items()}
    findings = replace(findings, cautions=list(map(redact, findings.cautions)), facts=facts)
    return Evaluation(
        **vars(findings),
        _spark=cluster.spark,
        _options=options,
        _nodes=found.weighting.nodes,
        _rows=rows,
        _rejected=rejected_rows(rows, label_of(rows, options), label_counts)
        if label_counts.rejected_rows
        else None,
        _earlier=earlier,
    )


def evaluation_step(
    job: EvaluateOptions, rows: DataFrame, taxonomy: Taxonomy, out: Output
) -> Outcome:
    """Score predictions into `out`, and record the result once that is published."""
    result = evaluate_rows(out.cluster, rows, taxonomy, job)
    _write(result, out)
    out.once_published.extend(recorders(result))
    return Outcome(repr(result), result.passed)


def _write(result: Evaluation, out: Output) -> None:
    """Fill `out`. ``run.json`` holds the verdict, as a cluster may hide the exit code."""
    tables = result.tables()
    for name, table in tables.items():
        out.write(name, table)
    out.write(NODES, result._nodes.table())
    if result._rejected is not None:
        out.write_all("rejected", result._rejected, result.facts["rows"]["rejected"])
    (out.folder / "report.html").write(result._report.encode())
    gates = tables["gates"].to_pylist()
    out.finish(passed=result.passed, gates=gates, cautions=result.cautions, **result.facts)


def recorders(result: Evaluation) -> list[Callable[[], None]]:
    """An action for the history and one for MLflow, where the options ask for them.

    One that fails raises a `HiersparkError` that says what was not recorded.
    """
    options, actions = result._options, list[Callable[[], None]]()
    if source := options.history:
        actions.append(lambda: history.append(source, result._spark, result._attempt))
    if experiment := options.mlflow_experiment:
        actions.append(lambda: tracking.log_run(experiment, result, result._report))
    return actions


def _with_run(earlier: pd.DataFrame, run: pd.DataFrame) -> pd.DataFrame:
    """A rerun takes the place of its earlier attempt."""
    places = {run_id: at for at, run_id in enumerate(dict.fromkeys([*earlier.run_id, *run.run_id]))}
    both = pd.concat([earlier[~earlier.run_id.isin(run.run_id)], run])
    return both.sort_values(
        "run_id", key=lambda ids: ids.map(places), kind="stable", ignore_index=True
    )
