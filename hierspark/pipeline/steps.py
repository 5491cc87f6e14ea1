"""The jobs `marginals`, `cost-matrix`, `train` and `predict`, which are also steps of `run`.

Each takes its options, its rows and their taxonomy, fills an `Output`, and returns a summary.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from hierspark.errors import InputError
from hierspark.labels.counts import LabelCounts
from hierspark.loss.penalties import PENALTIES
from hierspark.model.classifier import Model
from hierspark.model.store import read_model, write_model
from hierspark.model.training_record import TrainingRecord
from hierspark.options import jobs
from hierspark.pipeline import tracking
from hierspark.pipeline.outcome import Outcome
from hierspark.pipeline.output import CHANGED_INPUT, Output
from hierspark.report.training import summarise_training
from hierspark.spark.costs.matrix import cost_table
from hierspark.spark.features import text_size
from hierspark.spark.io.locations import locate
from hierspark.spark.labels.counting import count_labels, count_rows, label_of, rejected_rows
from hierspark.spark.prediction.predictor import Predictor
from hierspark.spark.training.train import train as fit_model
from hierspark.storage.costs import COSTS
from hierspark.storage.nodes import NODES, Nodes
from hierspark.storage.weighting import choose_weighting
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.comparison import require_same


def marginals(job: jobs.MarginalsJob, rows: DataFrame, taxonomy: Taxonomy, out: Output) -> Outcome:
    """Write `nodes/`, with the label counts and the edge weights."""
    label_counts = count_labels(out.cluster, rows, taxonomy, job)
    nodes = choose_weighting(label_counts.marginals, None, job).nodes
    out.write(NODES, nodes.table())
    _finish(job, rows, out, label_counts, nodes)
    n_empty = int((label_counts.marginals.count == 0).sum())
    used = _describe_rows(label_counts)
    return Outcome(f"Counted {used} over {len(taxonomy):,} nodes; {n_empty:,} have no rows.")


def cost_matrix(
    job: jobs.CostMatrixJob, rows: DataFrame, taxonomy: Taxonomy, out: Output
) -> Outcome:
    """Write the cost matrix as `costs/`, and its columns as `nodes/`."""
    table = cost_table(out.cluster, rows, taxonomy, job)
    with out.cluster.stage("Computing and writing costs"):
        if out.write(COSTS, table.costs) != table.rows:
            table.check_ids()  # a repeated or null id is the likelier cause
            raise InputError(CHANGED_INPUT)
    out.write(NODES, table.weighting.nodes.table())
    facts = {"layout": job.layout, "cost_kind": job.cost_kind, "estimator": table.estimator}
    if table.penalties:
        out.write(PENALTIES, table.penalties.table())
        facts |= table.penalties.facts()
    _finish(job, rows, out, table.label_counts, table.weighting.nodes, **facts)
    used = _describe_rows(table.label_counts)
    method = f"{job.rounds} scan(s) a row" if table.estimator == "scan" else "the closed form"
    costs = "costs with penalties" if table.penalties else "costs"
    return Outcome(f"Wrote {job.layout} {job.cost_kind} {costs} for {used}, by {method}.")


def train(job: jobs.TrainJob, rows: DataFrame, taxonomy: Taxonomy, out: Output) -> Outcome:
    """Fit a model, and write it to the output."""
    model, label_counts = fit_model(out.cluster, rows, taxonomy, job)
    write_model(model, out.folder)
    out.register_table(NODES)  # write_model has written it
    facts = {"summary": model.summary, **(model.penalties.facts() if model.penalties else {})}
    _finish(job, rows, out, label_counts, Nodes.plain(model.marginals), **facts)
    if job.mlflow_experiment:
        recorded = replace(model, training=TrainingRecord.of(job, label_counts.rows))
        out.after_publishing.append(lambda: tracking.log_training(job, recorded))
    used = _describe_rows(label_counts)
    return Outcome(f"Trained on {used}.\n{summarise_training(model.summary)}")


def predict(
    job: jobs.PredictJob,
    rows: DataFrame,
    taxonomy: Taxonomy,
    out: Output,
    fetched: Model | None = None,
) -> Outcome:
    """Write `predictions/`, from a stored model or from a column of another model's scores."""
    if model := model_of(job, out.cluster.spark, taxonomy, fetched):
        predictor = Predictor.of_model(rows, model, job)
    else:
        predictor = Predictor.of_scores(rows, taxonomy, job)
    table = predictor.table(out.cluster, job)
    n_rows = count_rows(out.cluster, rows)
    if not n_rows:
        raise InputError("The input has no rows. Check --input and --where.")
    with out.cluster.stage("Predicting"):
        if job.model and text_size.batches_ignore_size(out.cluster):
            text_size.shrink_batches(out.cluster, text_size.text_bytes(table.source) / n_rows)
        out.write_all("predictions", table, n_rows)

    decoder = predictor.batch_predictor.decoder
    nodes = Nodes.plain(decoder.marginals)
    if job.model or job.marginals:
        out.write(NODES, nodes.table())
        facts = nodes.facts()
    else:  # the decoder's counts are placeholders, so they are left out
        out.write(NODES, nodes.table().select(["index", "node", "name", "parents", "depth"]))
        facts = {"taxonomy_fingerprint": nodes.given.taxonomy.fingerprint}
    row_counts = {"read": n_rows, "used": n_rows, "rejected": 0}
    accepted = ""
    if job.precision is not None:
        n_accepted = count_rows(out.cluster, out.read("predictions").where("accepted"))
        row_counts["accepted"] = n_accepted
        accepted = f" Accepted {n_accepted:,} of them ({n_accepted / n_rows:.1%})."
    out.finish(rows=row_counts, threshold=decoder.threshold, **facts)
    summary = f"Predicted {n_rows:,} rows, by {predictor.batch_predictor.options.rule} decoding"
    if job.has_penalties or (model and job.penalties is None and model.penalties):
        summary += " with penalties" * (predictor.batch_predictor.options.rule == "min-risk")
    if decoder.threshold is not None:
        summary += f" at a threshold of {decoder.threshold:.4g}"
    return Outcome(f"{summary}.{accepted}")


def model_of(
    job: jobs.ModelJob, spark: SparkSession, taxonomy: Taxonomy, fetched: Model | None = None
) -> Model | None:
    """Read any model of `--model`, unless it was `fetched` from MLflow, and check its taxonomy."""
    if not job.model:
        return None
    model = fetched or read_model(locate(spark, job.model))
    require_same(taxonomy, model.taxonomy, f"--model {job.model}")
    return model


STEP_FUNCTIONS: dict[str, Callable[..., Outcome]] = {
    "marginals": marginals,
    "cost-matrix": cost_matrix,
    "train": train,
    "predict": predict,
}


def _finish(
    job: jobs.Job,
    rows: DataFrame,
    out: Output,
    label_counts: LabelCounts,
    nodes: Nodes,
    **facts: Any,
) -> None:
    """Write any rows with invalid labels to `rejected/`, and then write `run.json`."""
    if label_counts.rejected_rows:
        rejected = rejected_rows(rows, label_of(rows, job), label_counts)
        out.write_all("rejected", rejected, label_counts.rejected_rows)
    out.finish(rows=label_counts.rows, **nodes.facts(), **facts)


def _describe_rows(label_counts: LabelCounts) -> str:
    used = f"{label_counts.rows['used']:,} rows"
    if label_counts.rejected_rows:
        return f"{used} ({label_counts.rejected_rows:,} more are in rejected/)"
    return used
