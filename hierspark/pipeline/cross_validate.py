"""``cross-validate``: predict each fold with a model of the others, and evaluate them together."""

from dataclasses import replace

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
from hierspark.spark.labels.relabelling import maps_of_others
from hierspark.spark.prediction.predictor import Predictor
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.arrow import TaskTable
from hierspark.spark.training.train import train
from hierspark.taxonomy import Taxonomy

_FOLD = "fold"


def cross_validate(
    job: CrossValidateJob, rows: DataFrame, taxonomy: Taxonomy, out: Output
) -> Outcome:
    """Write the out-of-fold ``predictions/``, and all that ``evaluate`` writes of them."""
    has_id = job.id_col != "id" or bool(columns.lookup(rows, "id"))
    evaluation = replace(
        job,
        prediction_col=("prediction", *job.prediction_col),
        confidence_col=("confidence", *job.confidence_col),
        scores_col=("scores" if job.scores else "", *job.scores_col),
        label_map=maps_of_others(job, [*job.prediction_col, *job.joined]),
    )
    unscored = replace(evaluation, scores_col=("", *job.scores_col))
    dry_run(out.cluster, rows.withColumn(_FOLD, F.lit(0)), taxonomy, unscored)
    predict = PredictOptions.of(
        job.values(DecodeOptions) | job.values(RowOptions) | {"keep_col": _passed_on(job, rows)}
    )
    fold = _fold_of(rows, job, has_id)
    sizes = dict(zip(*arrow.collect(rows.groupBy(fold).count()).to_pydict().values(), strict=True))
    if len(sizes) < job.folds:
        raise InputError(f"There are too few distinct rows for {job.folds} folds. Lower --folds.")

    for number in range(job.folds):
        log.info(f"[{number + 1}/{job.folds}] fold {number}")
        with out.cluster.briefly() as cluster:
            model, _ = train(cluster, rows.where(fold != number), taxonomy, job)
            predictor = Predictor.of_model(rows.where(fold == number), model, predict)
            table = _with_fold(predictor.table(cluster, predict), number)
            with cluster.stage("Predicting"):
                out.write_all("predictions", table, sizes[number])

    predicted = out.read("predictions")
    if has_id:
        predicted = predicted.withColumns({job.id_col: F.col("id"), job.label_col: F.col("label")})
    outcome = evaluation_step(evaluation, predicted, taxonomy, out)
    return replace(outcome, summary=f"Cross-validated in {job.folds} folds.\n{outcome.summary}")


def _with_fold(table: TaskTable, number: int) -> TaskTable:
    task, fold = table.task, pa.scalar(number, pa.int32())
    return TaskTable(
        table.source,
        lambda batches: ([*each, pa.repeat(fold, len(each[0]))] for each in task(batches)),
        T.StructType([*table.schema, T.StructField(_FOLD, T.IntegerType())]),
    )


def _fold_of(rows: DataFrame, job: CrossValidateJob, has_id: bool) -> Column:
    """By a seeded hash of the id, or else of the row. Equal ones share a fold."""
    if has_id:
        key = [columns.spelled(rows, job.id_col, "id_col")]
    else:
        key = [
            F.to_json(columns.quoted(field.name))  # Spark refuses to hash a map
            if "map<" in field.dataType.simpleString()
            else columns.quoted(field.name)
            for field in rows.schema
        ]
    return F.pmod(F.xxhash64(F.lit(_FOLD), F.lit(job.seed).cast("long"), *key), F.lit(job.folds))


def _passed_on(job: CrossValidateJob, rows: DataFrame) -> tuple[str, ...]:
    """The kept columns, and those of the input that the evaluation reads."""
    read = (
        *job.slice_col,
        *job.prediction_col,
        *job.confidence_col,
        *job.scores_col,
        job.weight_col,
    )
    names = [name for name in read if name and name not in (job.id_col, job.label_col, _FOLD)]
    is_kept = _FOLD in job.keep_col or not columns.lookup(rows, job.id_col)
    if is_kept and columns.lookup(rows, _FOLD):
        raise InputError(f"The input's column {_FOLD!r} is also an output column. Rename it.")
    return (*job.keep_col, *names)
