"""The job `cross-validate`: predict each fold with a model of the others, and evaluate them all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.options.jobs import CrossValidateJob
from hierspark.options.prediction import DecodeOptions, PredictOptions
from hierspark.options.steps import RowOptions
from hierspark.pipeline.dry_run import dry_run
from hierspark.pipeline.evaluation import evaluation_step
from hierspark.pipeline.outcome import Outcome
from hierspark.pipeline.output import Output
from hierspark.report.progress import log
from hierspark.spark.evaluation.examples import texts_by_id
from hierspark.spark.features.embedding import with_embeddings
from hierspark.spark.features.fitting import input_columns
from hierspark.spark.labels.relabelling import maps_of_others
from hierspark.spark.prediction.predictor import Predictor
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.arrow import TaskTable
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.training.train import train
from hierspark.taxonomy import Taxonomy

FOLD = "fold"  # the column of predictions/ that holds a row's fold


def cross_validate(
    job: CrossValidateJob,
    rows: DataFrame,
    taxonomy: Taxonomy,
    out: Output,
    earlier_runs: pd.DataFrame | None,
) -> Outcome:
    """Write the out-of-fold `predictions/`, and everything that `evaluate` writes about them.

    `earlier_runs` is the history that the evaluation extends.
    """
    predictions, options = out_of_fold(job, rows, taxonomy, out)
    # Without an id, `predictions/` has the text itself.
    texts = texts_by_id(rows, job.id_col, job.text_col) if _has_id(job, rows) else None
    outcome = evaluation_step(options, predictions, taxonomy, out, earlier_runs, texts=texts)
    return replace(outcome, summary=f"Cross-validated in {job.folds} folds.\n{outcome.summary}")


def out_of_fold(
    job: CrossValidateJob,
    rows: DataFrame,
    taxonomy: Taxonomy,
    out: Output,
    extend: Callable[[Predictor], Predictor] = lambda predictor: predictor,
) -> tuple[DataFrame, CrossValidateJob]:
    """Write `predictions/`, with any columns that `extend` adds to each fold's predictor.

    Returns that table, and the options with which to evaluate it.
    """
    # The model's own predictions come first among the classifiers.
    evaluate_options = replace(
        job,
        prediction_col=("prediction", *job.prediction_col),
        confidence_col=("confidence", *job.confidence_col),
        scores_col=("scores" if job.scores else "", *job.scores_col),
        label_map=maps_of_others(job, [*job.prediction_col, *job.joined]),
    )
    without_own_scores = replace(evaluate_options, scores_col=("", *job.scores_col))
    in_one_fold = rows.withColumn(FOLD, F.lit(0))
    dry_run(out.cluster, in_one_fold, taxonomy, without_own_scores, bool(job.top_k))

    for table, n_rows in fold_tables(out.cluster, job, rows, taxonomy, extend):
        with out.cluster.stage("Predicting"):
            out.write_all("predictions", table, n_rows)

    predictions = out.read("predictions")
    if _has_id(
        job, rows
    ):  # then the two columns were written as `id` and `label`, whatever their names were
        own_names = {job.id_col: F.col("id"), job.label_col: F.col("label")}
        predictions = predictions.withColumns(own_names)
    return predictions, evaluate_options


def _has_id(job: CrossValidateJob, rows: DataFrame) -> bool:
    return job.id_col != "id" or bool(columns.lookup(rows, "id"))


def _assign_folds(job: CrossValidateJob, rows: DataFrame) -> Column:
    """Number each row's fold by a seeded hash of its id, or else of all its columns."""
    if _has_id(job, rows):
        hashed = [columns.as_text(rows, job.id_col, "id_col")]
    else:
        hashed = [_hashable(field) for field in rows.schema]
    row_hash = F.xxhash64(F.lit(FOLD), F.lit(job.seed).cast("long"), *hashed)
    return F.pmod(row_hash, F.lit(job.folds))


def _hashable(field: T.StructField) -> Column:
    """Return a column in a form that Spark will hash. It refuses to hash a map."""
    column = columns.quoted(field.name)
    return F.to_json(column) if "map<" in field.dataType.simpleString() else column


def fold_tables(
    cluster: Cluster,
    job: CrossValidateJob,
    rows: DataFrame,
    taxonomy: Taxonomy,
    extend: Callable[[Predictor], Predictor],
    is_lazy: bool = False,
) -> Iterator[tuple[TaskTable, int]]:
    """Train without each fold in turn, and yield that fold's predictions and its number of rows.

    Unless `is_lazy`, a fold's model is freed when the next is asked for.
    """
    fold = _assign_folds(job, rows)
    # Each fold's model keeps the penalties.
    own = {"keep_col": _kept_columns(job, rows), "penalties": None}
    options = PredictOptions.of(job.values(DecodeOptions) | job.values(RowOptions) | own)
    counts = arrow.collect(rows.groupBy(fold.alias(FOLD)).count())
    fold_sizes = {row[FOLD]: row["count"] for row in counts.to_pylist()}
    if len(fold_sizes) < job.folds:
        raise InputError(f"There are too few distinct rows for {job.folds} folds. Lower --folds.")
    if job.embed:  # once, for all the folds
        texts = input_columns(rows, job.text_col, job.features_col)[: len(job.text_col)]
        rows = with_embeddings(cluster, rows, texts, sum(fold_sizes.values()), job.embed)

    for number in range(job.folds):
        log.info(f"[{number + 1}/{job.folds}] fold {number}")
        with cluster.briefly() as scope:
            model, _ = train(scope, rows.where(fold != number), taxonomy, job)
            predictor = extend(Predictor.of_model(rows.where(fold == number), model, options))
            table = predictor.table(cluster if is_lazy else scope, options)
            yield _with_fold_column(table, number), fold_sizes[number]


def _kept_columns(job: CrossValidateJob, rows: DataFrame) -> tuple[str, ...]:
    """List the columns to copy to `predictions/`: `--keep-col`, and what the evaluation reads."""
    # Without an id, every column of the input is copied.
    copies_fold = FOLD in job.keep_col or not columns.lookup(rows, job.id_col)
    if copies_fold and columns.lookup(rows, FOLD):
        raise InputError(f"The input's column {FOLD!r} is also an output column. Rename it.")
    read = [*job.slice_col, *job.prediction_col, *job.confidence_col, *job.scores_col]
    written_anyway = (job.id_col, job.label_col, FOLD, "top_k" if job.top_k else None)
    needed = [name for name in [*read, job.weight_col] if name and name not in written_anyway]
    return (*job.keep_col, *needed)


def _with_fold_column(table: TaskTable, number: int) -> TaskTable:
    predict = table.task  # the closure is sent to executors, so it must not hold the DataFrame
    fold = pa.scalar(number, pa.int32())

    def predict_with_fold(batches: Iterator[Sequence[pa.Array]]) -> Iterator[list[pa.Array]]:
        for arrays in predict(batches):
            yield [*arrays, pa.repeat(fold, len(arrays[0]))]

    schema = T.StructType([*table.schema, T.StructField(FOLD, T.IntegerType())])
    return TaskTable(table.source, predict_with_fold, schema)
