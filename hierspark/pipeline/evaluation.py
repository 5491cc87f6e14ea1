"""Running an evaluation, and showing, writing and recording its result.

The job `evaluate` and the function `hierspark.evaluate` go through the same stages:
`check_recording`, then `evaluate_rows`, and last the actions that `recorders` returns.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from hierspark.errors import HiersparkError
from hierspark.evaluation.results import EvaluationTables
from hierspark.io.record import without_secrets
from hierspark.options.evaluation import EvaluateOptions, RecordingOptions
from hierspark.options.jobs import EvaluateJob
from hierspark.options.naming import python_names
from hierspark.pipeline import history, tracking
from hierspark.pipeline.audit import Audit
from hierspark.pipeline.job_sources import JobSources
from hierspark.pipeline.outcome import Outcome, describe_failures
from hierspark.pipeline.output import Output, open_output
from hierspark.report.html import notebook_view, render_report
from hierspark.report.summary import summarise
from hierspark.spark.evaluation.measure import conclude, measure
from hierspark.spark.labels.counting import label_of, rejected_rows
from hierspark.spark.runtime.cluster import Cluster
from hierspark.storage.history import MONITOR, PENALTIES_COLUMN, latest_attempts, new_attempt
from hierspark.storage.nodes import NODES, Nodes
from hierspark.taxonomy import Taxonomy

if TYPE_CHECKING:
    from hierspark.pipeline.monitoring import Monitoring


@dataclass(frozen=True, repr=False)
class Evaluation(EvaluationTables):
    """The result of `hierspark.evaluate`: metrics, gates and explanations, as pandas tables.

    Printing it gives a summary, and a notebook shows it as the full report. In the tables, `low`
    and `high` bound a 95% interval, and an undefined number is NaN.

    Attributes
    ----------
    metrics : pandas.DataFrame
        A row for each `classifier` and `metric`, with its `value`, `low`, `high` and `rows`. The
        classifiers include `baseline_root` and `baseline_constant`.
    passed : bool
        Whether every gate passed. True if there are no gates.
    gates : pandas.DataFrame
        The `value`, `threshold` and verdict `passed` of each `gate` and `classifier`.
    comparisons : pandas.DataFrame
        The paired `difference` between two classifiers in each `metric`, with its `p_value`.
    slices : pandas.DataFrame
        The metrics for each value of each `slice_col`.
    per_node : pandas.DataFrame
        Each classifier's `precision`, `recall`, `f1` and risk at each `node`.
    subtrees : pandas.DataFrame
        The subtrees that add most to each classifier's risk, with row ids as `examples`.
    confusions : pandas.DataFrame
        The costliest pairs of `label` and mistaken `prediction`, with row ids as `examples`.
    changes : pandas.DataFrame
        The subtrees and confusions whose risk differs most between two classifiers.
    penalised_nodes : pandas.DataFrame or None
        With `penalties`: the rows that missed or wrongly claimed each listed node, and their cost.
    unknown_predictions : pandas.DataFrame
        The commonest `prediction` values that are not in the taxonomy, with their `rows`.
    curve : pandas.DataFrame
        The `coverage`, `correctness` and `specificity` at each `threshold` of confidence.
    bounds : pandas.DataFrame
        The bounds of Dekel (2009) on the estimators of the risk.
    nodes : pandas.DataFrame
        The taxonomy, with the counts and edge weights that the loss used.
    cautions : list of str
        What to know before trusting the figures, such as rare labels or invalid predictions.
    facts : dict
        The description of the run that goes into `run.json`, such as `rows` and `estimator`.

    Examples
    --------
    >>> import hierspark
    >>> taxonomy = hierspark.Taxonomy.from_edges([("tea", "food"), ("jam", "food")])
    >>> rows = [("tea", "tea"), ("jam", "jam"), ("jam", "jam"), ("jam", "tea")] * 50
    >>> df = spark.createDataFrame(rows, ["label", "prediction"])
    >>> result = hierspark.evaluate(df, taxonomy, gate="accuracy>=0.9")
    >>> result.passed
    False
    >>> result.confusions[["label", "prediction", "rows"]]
      label prediction  rows
    0   jam        tea    50
    """

    _spark: SparkSession
    _options: EvaluateOptions
    _nodes: Nodes
    _input: DataFrame
    _rejected: DataFrame | None  # the rows with invalid labels, if there are any
    _earlier_runs: pd.DataFrame | None  # the history before this run, if there is one

    @python_names(input="df")
    def write(
        self,
        output: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        output_tables: str | None = None,
    ) -> None:
        """Write the folder that the `evaluate` job writes: the tables, the report and `run.json`.

        The folder appears whole or not at all. The session that evaluated must still be running.

        Parameters
        ----------
        output : str or path
            The folder to write. Spark resolves a relative path, as it does for its own writers.
        overwrite : bool, default=False
            Whether to replace an earlier output of hierspark. Other files are never replaced.
        output_tables : str, optional
            A prefix such as `"schema.eval"`. Each table is then also saved in the catalog, as
            `schema.eval_metrics` and so on.

        Raises
        ------
        InputError
            If the folder or a table may not be replaced. Nothing is written.
        HiersparkError
            If the folder was written, but a table could not be saved in the catalog.

        Examples
        --------
        >>> import tempfile
        >>> import pandas as pd
        >>> import hierspark
        >>> taxonomy = hierspark.Taxonomy.from_edges([("tea", "food"), ("jam", "food")])
        >>> rows = [("tea", "tea"), ("jam", "jam"), ("jam", "tea")] * 50
        >>> df = spark.createDataFrame(rows, ["label", "prediction"])
        >>> folder = tempfile.mkdtemp() + "/evaluation"
        >>> hierspark.evaluate(df, taxonomy).write(folder)
        >>> pd.read_parquet(f"{folder}/metrics").columns.tolist()
        ['classifier', 'metric', 'value', 'low', 'high', 'rows']
        """
        values = self._options.values(EvaluateOptions)
        if self._options.has_penalties:  # run.json names a DataFrame, and does not hold it
            values["penalties"] = self._options.penalties_source or "DataFrame"
        job = EvaluateJob(
            **values,
            input=("DataFrame",),  # required of a job, and only shown in run.json
            output=output,  # type: ignore[arg-type]
            overwrite=overwrite,
            output_tables=output_tables,
        )
        files = self._options.small_files
        sources = JobSources(self._spark, self._options.sources, files, [self._input])
        with open_output(self._spark, job, sources) as out:
            _write(self, out)
        if out.failures:
            raise HiersparkError(describe_failures(out.failures))

    def __repr__(self) -> str:
        return summarise(self)

    def _repr_html_(self) -> str:
        return notebook_view(self._report)

    @cached_property
    def _attempt(self) -> pa.Table:
        """The rows that this evaluation adds to a history."""
        return new_attempt(self.tables()["metrics"], passed=self.passed, **self.facts)

    @cached_property
    def _report(self) -> str:
        """The HTML report. With a history, it charts the earlier runs and this one."""
        if self._earlier_runs is None:
            return render_report(self, None)
        this_run = latest_attempts(self._attempt, self._options.history)
        return render_report(self, add_run(self._earlier_runs, this_run))


def check_recording(spark: SparkSession, options: RecordingOptions) -> pd.DataFrame | None:
    """Check, before any work is done, that the history and MLflow can take the result.

    Returns
    -------
    earlier_runs : pandas.DataFrame or None
        The runs in the history so far, for `evaluate_rows`. None if no history is kept.
    """
    earlier_runs = history.open_history(options.history, spark) if options.history else None
    if options.mlflow_experiment:
        tracking.check_experiment(options.mlflow_experiment)
    return earlier_runs


def evaluate_rows(
    cluster: Cluster,
    rows: DataFrame,
    taxonomy: Taxonomy,
    options: EvaluateOptions,
    earlier_runs: pd.DataFrame | None,
    texts: DataFrame | None = None,
) -> Evaluation:
    """Evaluate the predictions in `rows`. `earlier_runs` is the result of `check_recording`.

    `texts` is the result of `texts_by_id`, for rows that lack their `--text-col`.
    """
    given, audit = options, Audit.of(rows, options) if options.sample else None
    if audit:
        rows, options = audit.rows, audit.options
    assessment, outcomes = measure(cluster, rows, taxonomy, options, texts)
    tables = conclude(cluster, assessment, outcomes)
    if audit:
        tables = audit.estimated(tables, assessment)

    cautions = list(tables.cautions)
    if earlier_runs is not None and (earlier_runs.estimator != MONITOR).any():
        last = earlier_runs[earlier_runs.estimator != MONITOR].iloc[-1]
        if last.taxonomy_fingerprint != tables.facts["taxonomy_fingerprint"]:
            cautions.append(
                "The taxonomy has changed since the last run in the history, so its metrics and "
                "these cannot be compared."
            )
        elif (
            last.marginals_fingerprint != tables.facts["marginals_fingerprint"]
            and not assessment.weighting.is_own
        ):
            cautions.append(
                "The last run in the history had other marginals, so its risks and these cannot be "
                "compared."
            )
    if earlier_runs is not None and assessment.penalties and PENALTIES_COLUMN in earlier_runs:
        fingerprints = earlier_runs[PENALTIES_COLUMN].dropna()
        if len(fingerprints) and fingerprints.iloc[-1] != assessment.penalties.fingerprint:
            cautions.append(
                "The last business risks in the history were under other penalties, so they and "
                "these cannot be compared."
            )
    rejected = None
    if assessment.label_counts.rejected_rows:
        rejected = rejected_rows(rows, label_of(rows, options), assessment.label_counts)
    # Redacted once, here, because these go to the report, run.json, the history and MLflow.
    redacted = without_secrets({"cautions": cautions, "facts": tables.facts})
    return Evaluation(
        **vars(tables) | redacted,
        _spark=cluster.spark,
        _options=given,
        _nodes=assessment.weighting.nodes,
        _input=rows,
        _rejected=rejected,
        _earlier_runs=earlier_runs,
    )


def recorders(result: Evaluation | Monitoring) -> list[Callable[[], None]]:
    """Return the actions that add a result to the history and to MLflow, if its options ask.

    They are separate so that one can fail, with a `HiersparkError`, and the other still run.
    """
    actions: list[Callable[[], None]] = []
    if source := result._options.history:
        actions.append(lambda: history.append(source, result._spark, result._attempt))
    if experiment := result._options.mlflow_experiment:
        actions.append(lambda: tracking.log_run(experiment, result, result._report))
    return actions


def evaluation_step(
    options: EvaluateOptions,
    rows: DataFrame,
    taxonomy: Taxonomy,
    out: Output,
    earlier_runs: pd.DataFrame | None,
    report_name: str = "report.html",
    texts: DataFrame | None = None,
) -> Outcome:
    """Evaluate as a job does: write the result to `out`, and record it once that is published."""
    result = evaluate_rows(out.cluster, rows, taxonomy, options, earlier_runs, texts)
    _write(result, out, report_name)
    out.after_publishing.extend(recorders(result))
    return Outcome(summarise(result), result.passed)


def _write(result: Evaluation, out: Output, report_name: str = "report.html") -> None:
    tables = result.tables()
    for name, table in tables.items():
        out.write(name, table)
    out.write(NODES, result._nodes.table())
    if result._rejected is not None:
        out.write_all("rejected", result._rejected, result.facts["rows"]["rejected"])
    (out.folder / report_name).write(result._report.encode())
    # The verdict goes into run.json too, because a cluster may hide the exit code.
    gates = tables["gates"].to_pylist()
    out.finish(passed=result.passed, gates=gates, cautions=result.cautions, **result.facts)


def add_run(earlier_runs: pd.DataFrame, run: pd.DataFrame) -> pd.DataFrame:
    """Add a run to the end of a history, or in the place of an earlier one with its run id."""
    if earlier_runs.empty:
        return run
    runs = dict(
        list(earlier_runs.groupby(["run_id", earlier_runs.estimator == MONITOR], sort=False))
    )
    runs[run.run_id.iloc[0], run.estimator.iloc[0] == MONITOR] = run
    return pd.concat(runs.values(), ignore_index=True)
