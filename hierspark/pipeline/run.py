"""``run``: every step in turn, each feeding the next."""

from dataclasses import replace
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.io.stored_output import StoredOutput
from hierspark.options.jobs import Job, RunJob
from hierspark.pipeline.dry_run import dry_run
from hierspark.pipeline.outcome import Outcome
from hierspark.pipeline.output import Output
from hierspark.pipeline.plan import Plan, plan_steps
from hierspark.pipeline.resume import Resumption
from hierspark.pipeline.steps import STEP_FUNCTIONS
from hierspark.report.progress import log
from hierspark.spark.features.fitting import feature_columns
from hierspark.spark.io.stored_tables import read_stored_table
from hierspark.spark.runtime import columns
from hierspark.taxonomy import Taxonomy

_SPLIT_RESOLUTION = 2**30


def run(
    job: RunJob, rows: DataFrame, taxonomy: Taxonomy, out: Output, test: DataFrame | None = None
) -> Outcome:
    """Train on the costs of the training rows, and evaluate with their marginals."""
    steps = plan_steps(job, out.folder.uri)
    training, test = _split(job, rows, test)
    _check_steps(steps, training, test, taxonomy, out)
    resumption, outcomes = Resumption(out, taxonomy, reuses=not job.fresh), {}
    for number, step in enumerate(steps, 1):
        log.info(f"[{number}/{len(steps)}] {step.name}")
        compute = partial(_compute, step, taxonomy)
        if step is steps.evaluate:  # never skipped: it gates, and adds to the history
            predicted = StoredOutput.open(out.folder / steps.predict.name, needs="predictions")
            predictions = read_stored_table(out.cluster.spark, predicted, "predictions")
            outcome = compute(predictions, out.step(step))
        else:
            outcome = resumption.once(step, test if step is steps.predict else training, compute)
        outcomes[step.name] = outcome
    passed = outcomes["evaluate"].passed
    out.finish(taxonomy_fingerprint=taxonomy.fingerprint, passed=passed)
    return Outcome("\n".join(outcome.summary for outcome in outcomes.values()), passed)


def _compute(step: Job, taxonomy: Taxonomy, rows: DataFrame, out: Output) -> Outcome:
    return STEP_FUNCTIONS[step.name](step, columns.where(rows, step.where), taxonomy, out)


def _check_steps(
    steps: Plan, training: DataFrame, test: DataFrame, taxonomy: Taxonomy, out: Output
) -> None:
    """Refuse now what a later step would refuse after all the work before it."""
    _, costs, train, predict, evaluate = steps
    if train.costs_from:
        train.require_usable_costs("The run's cost matrix", costs.cost_kind, costs.layout)
    for rows in (training, test):
        feature_columns(rows, train.feature_names, is_text=bool(train.text_col))
    as_given = replace(
        evaluate,
        id_col=predict.id_col,
        label_col=predict.label_col,
        scores_col=(),
        marginals="self",
    )
    dry_run(out.cluster, test, taxonomy, as_given)


def _split(job: RunJob, rows: DataFrame, test: DataFrame | None) -> tuple[DataFrame, DataFrame]:
    if job.test_fraction is None:
        assert test is not None
        for option in ("id_col", "label_col"):  # now, and not after training
            columns.require(test, getattr(job, option), option)
        return rows, test
    # The constant keeps this hash independent of the one that deals rows into a scan's blocks.
    row_hash = F.xxhash64(
        F.lit("split"), F.lit(job.seed).cast("long"), columns.spelled(rows, job.id_col, "id_col")
    )
    is_test = F.pmod(row_hash, F.lit(_SPLIT_RESOLUTION)) < job.test_fraction * _SPLIT_RESOLUTION
    return rows.where(~is_test), rows.where(is_test)
