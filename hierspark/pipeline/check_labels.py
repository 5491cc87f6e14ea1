"""The job `check-labels`: cross-validate, and rank the rows by how suspect their labels are."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hierspark.evaluation.results import to_arrow
from hierspark.options.jobs import CheckLabelsJob
from hierspark.pipeline.cross_validate import FOLD, out_of_fold
from hierspark.pipeline.evaluation import evaluation_step
from hierspark.pipeline.outcome import Outcome
from hierspark.pipeline.output import Output
from hierspark.report.suspects import MAX_SHOWN, render_suspects
from hierspark.spark.evaluation.examples import decode_text, look_up_texts, texts_by_id
from hierspark.spark.evaluation.suspects import COLUMNS, LabelChecker, confused_pairs
from hierspark.spark.labels.counting import label_of
from hierspark.spark.prediction.predictor import Predictor
from hierspark.spark.runtime import arrow, columns
from hierspark.taxonomy import Taxonomy

SUSPECTS = "suspects"


def check_labels(
    job: CheckLabelsJob,
    rows: DataFrame,
    taxonomy: Taxonomy,
    out: Output,
    earlier_runs: pd.DataFrame | None,
) -> Outcome:
    """Write `suspects/`, `confused_pairs/` and their report, beside all of `cross-validate`."""
    selected = suspect_columns(job, rows)
    example_texts = texts_by_id(rows, job.id_col, job.text_col)
    checked, evaluate_options = out_of_fold(job, rows, taxonomy, out, with_checks(job))
    with out.cluster.stage("Ranking the labels"):
        totals = checked.agg(F.count("*"), F.sum(F.col("is_suspect").cast("long")))
        n_rows, n_suspects = (column[0].as_py() for column in arrow.collect(totals).columns)
        out.write_all(SUSPECTS, checked.select(selected), n_rows)
        pairs = confused_pairs(checked, taxonomy)
        worst = checked.where("is_suspect").orderBy(F.desc("score"), "id").limit(MAX_SHOWN)
        as_text = columns.as_text(worst, "id", "id_col").alias("id")
        shown = arrow.collect(worst.select(as_text, F.col("label").cast("string"), *COLUMNS[:3]))
        text_of = (
            look_up_texts(example_texts, set(shown["id"].to_pylist()))
            if example_texts is not None
            else {}
        )
    out.write("confused_pairs", to_arrow(pairs))
    texts = [decode_text(text_of.get(row_id)) for row_id in shown["id"].to_pylist()]
    page = render_suspects(
        shown.to_pandas().assign(text=texts), pairs, n_rows, n_suspects, taxonomy
    )
    (out.folder / "report.html").write(page.encode())

    outcome = evaluation_step(
        evaluate_options, checked, taxonomy, out, earlier_runs, "evaluation.html", example_texts
    )
    summary = (
        f"{n_suspects:,} of {n_rows:,} labels are suspect, and {len(pairs):,} pairs of nodes are "
        f"confused both ways. Out of fold, the model scores:\n{outcome.summary}"
    )
    return replace(outcome, summary=summary)


def suspect_columns(job: CheckLabelsJob, rows: DataFrame) -> list[Column]:
    """List the columns of `suspects/`, and check that the input has an id and those to keep."""
    columns.scalar(rows, job.id_col, "id_col")
    kept = columns.kept(rows, job.keep_col, ["id", "label", *COLUMNS, FOLD])
    return [columns.quoted(name) for name in ("id", "label", *COLUMNS[1:], *(f.name for f in kept))]


def with_checks(job: CheckLabelsJob) -> Callable[[Predictor], Predictor]:
    """Return a function that makes a fold's predictor score the labels too."""

    def extend(predictor: Predictor) -> Predictor:
        inputs = [*predictor.inputs, label_of(predictor.df, job)]
        return Predictor(predictor.df, inputs, LabelChecker.around(predictor.batch_predictor))

    return extend
