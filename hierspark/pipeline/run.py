"""The job `run`: marginals, cost matrix, training, prediction and evaluation in turn."""

from dataclasses import replace

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hierspark.io.stored_output import StoredOutput
from hierspark.loss.penalties_file import read_penalties
from hierspark.options.jobs import RunJob
from hierspark.pipeline.dry_run import dry_run
from hierspark.pipeline.evaluation import evaluation_step
from hierspark.pipeline.inputs import Inputs
from hierspark.pipeline.outcome import Outcome
from hierspark.pipeline.output import Output
from hierspark.pipeline.plan import Plan, plan_steps
from hierspark.pipeline.resume import StepRunner
from hierspark.report.progress import log
from hierspark.spark.evaluation.examples import texts_by_id
from hierspark.spark.features.fitting import input_columns
from hierspark.spark.io.stored_tables import read_stored_table
from hierspark.spark.runtime import columns
from hierspark.spark.runtime.cluster import Cluster
from hierspark.taxonomy import Taxonomy

_SPLIT_BUCKETS = 2**30


def run(job: RunJob, inputs: Inputs, out: Output, earlier_runs: pd.DataFrame | None) -> Outcome:
    """Train on the costs of the training rows, and evaluate the test rows with their marginals.

    Each step writes a subfolder of `out`. The evaluation extends the history `earlier_runs`.
    """
    taxonomy = inputs.taxonomy
    plan = plan_steps(job, out.folder.uri)
    training, test = _training_and_test_rows(job, inputs.tables)
    _check_plan(out.cluster, plan, training, test, taxonomy)

    runner = StepRunner(out, taxonomy, may_reuse=not job.fresh)
    summaries = []
    for number, step in enumerate(plan[:-1], start=1):
        log.info(f"[{number}/{len(plan)}] {step.name}")
        summaries.append(runner.run_or_reuse(step, test if step is plan.predict else training))

    # The evaluation is never reused, because it checks the gates and adds to the history.
    evaluate = plan.evaluate
    log.info(f"[{len(plan)}/{len(plan)}] {evaluate.name}")
    predict_output = StoredOutput.open(out.folder / plan.predict.name, needs="predictions")
    predictions = read_stored_table(out.cluster.spark, predict_output, "predictions")
    predictions = columns.where(predictions, evaluate.where)
    texts = texts_by_id(test, plan.predict.id_col, evaluate.text_col)
    step_out = out.for_step(evaluate)
    outcome = evaluation_step(evaluate, predictions, taxonomy, step_out, earlier_runs, texts=texts)

    out.finish(taxonomy_fingerprint=taxonomy.fingerprint, passed=outcome.passed)
    return Outcome("\n".join([*summaries, outcome.summary]), outcome.passed)


def _training_and_test_rows(job: RunJob, tables: list[DataFrame]) -> tuple[DataFrame, DataFrame]:
    """Return `--input` and `--test-input`, or split `--input` by a seeded hash of the id."""
    if job.test_fraction is None:
        training, test = tables
        # Checked now, and not after the training.
        columns.require(test, job.id_col, "id_col")
        columns.require(test, job.label_col, "label_col")
        return training, test
    (rows,) = tables
    # The salt keeps this hash independent of the one that deals rows into the blocks of a scan.
    row_hash = F.xxhash64(
        F.lit("split"), F.lit(job.seed).cast("long"), columns.as_text(rows, job.id_col, "id_col")
    )
    is_test = F.pmod(row_hash, F.lit(_SPLIT_BUCKETS)) < job.test_fraction * _SPLIT_BUCKETS
    return rows.where(~is_test), rows.where(is_test)


def _check_plan(
    cluster: Cluster, plan: Plan, training: DataFrame, test: DataFrame, taxonomy: Taxonomy
) -> None:
    """Raise now the errors that later steps would raise only after all the work before them."""
    train = plan.train
    if train.costs_from:
        train.require_usable_costs("The run's cost matrix", plan.costs.cost_kind, plan.costs.layout)
    for step in (plan.costs, train, plan.predict):
        read_penalties(step, taxonomy)
    for rows in (training, test):
        input_columns(rows, train.text_col, train.features_col)
    # The test rows have their own column names, and there are no scores or marginals yet.
    on_test_rows = replace(
        plan.evaluate,
        id_col=plan.predict.id_col,
        label_col=plan.predict.label_col,
        scores_col=(),
        marginals="self",
    )
    dry_run(cluster, test, taxonomy, on_test_rows, bool(plan.predict.top_k))
