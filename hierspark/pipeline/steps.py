"""The five steps. Each takes its rows, fills an `Output`, and says what happened."""

from collections.abc import Callable
from typing import Any

from pyspark.sql import DataFrame

from hierspark.errors import InputError
from hierspark.labels.counts import LabelCounts
from hierspark.model.store import read_model, write_model
from hierspark.options import jobs
from hierspark.pipeline.evaluation import evaluation_step
from hierspark.pipeline.outcome import Outcome
from hierspark.pipeline.output import CHANGED_INPUT, Output
from hierspark.report.training import summarise_training
from hierspark.spark.costs.matrix import cost_table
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
    """Count the labels and weigh the edges."""
    label_counts = count_labels(out.cluster, rows, taxonomy, job)
    nodes = choose_weighting(label_counts.marginals, None, job).nodes
    out.write(NODES, nodes.table())
    _finish(job, rows, out, label_counts, nodes)
    empty = int((label_counts.marginals.count == 0).sum())
    return Outcome(
        f"Counted {_rows(label_counts)} over {len(taxonomy):,} nodes; {empty:,} have no rows."
    )


def cost_matrix(
    job: jobs.CostMatrixJob, rows: DataFrame, taxonomy: Taxonomy, out: Output
) -> Outcome:
    """Write the cost matrix."""
    table = cost_table(out.cluster, rows, taxonomy, job)
    with out.cluster.stage("Computing and writing costs"):
        if out.write(COSTS, table.costs) != table.rows:
            table.check_ids()
            raise InputError(CHANGED_INPUT)
    out.write(NODES, table.weighting.nodes.table())
    how = {"layout": job.layout, "cost_kind": job.cost_kind, "estimator": table.estimator}
    _finish(job, rows, out, table.label_counts, table.weighting.nodes, **how)
    method = f"{job.rounds} scan(s) a row" if table.estimator == "scan" else "the closed form"
    return Outcome(
        f"Wrote {job.layout} {job.cost_kind} costs for {_rows(table.label_counts)}, by {method}."
    )


def train(job: jobs.TrainJob, rows: DataFrame, taxonomy: Taxonomy, out: Output) -> Outcome:
    """Fit a model and store it."""
    model, label_counts = fit_model(out.cluster, rows, taxonomy, job)
    write_model(model, out.folder)
    out.announce(NODES)
    _finish(job, rows, out, label_counts, Nodes.plain(model.marginals), summary=model.summary)
    return Outcome(f"Trained on {_rows(label_counts)}.\n{summarise_training(model.summary)}")


def predict(job: jobs.PredictJob, rows: DataFrame, taxonomy: Taxonomy, out: Output) -> Outcome:
    """Apply a stored model, or decode a column of scores."""
    if job.model:
        model = read_model(locate(out.cluster.spark, job.model))
        require_same(taxonomy, model.taxonomy, f"--model {job.model}")
        predictor = Predictor.of_model(rows, model, job)
    else:
        predictor = Predictor.of_scores(rows, taxonomy, job)
    table, decoder = predictor.table(out.cluster, job), predictor.answers.decoder
    if not (count := count_rows(out.cluster, rows)):
        raise InputError("The input has no rows. Check --input and --where.")
    with out.cluster.stage("Predicting"):
        out.write_all("predictions", table, count)
    nodes = Nodes.plain(decoder.marginals)
    if job.model or job.marginals:
        out.write(NODES, nodes.table())
        facts = nodes.facts()
    else:  # there are no real counts to show
        out.write(NODES, nodes.table().select(["index", "node", "name", "parents", "depth"]))
        facts = {"taxonomy_fingerprint": nodes.given.taxonomy.fingerprint}
    counts = {"read": count, "used": count, "rejected": 0}
    out.finish(rows=counts, threshold=decoder.threshold, **facts)
    at = "" if decoder.threshold is None else f" at a threshold of {decoder.threshold:.4g}"
    return Outcome(f"Predicted {count:,} rows, by {predictor.answers.options.rule} decoding{at}.")


STEP_FUNCTIONS: dict[str, Callable[..., Outcome]] = {
    "marginals": marginals,
    "cost-matrix": cost_matrix,
    "train": train,
    "predict": predict,
    "evaluate": evaluation_step,
}


def _finish(
    job: jobs.Job,
    rows: DataFrame,
    out: Output,
    label_counts: LabelCounts,
    nodes: Nodes,
    **facts: Any,
) -> None:
    if label_counts.rejected_rows:
        rejected = rejected_rows(rows, label_of(rows, job), label_counts)
        out.write_all("rejected", rejected, label_counts.rejected_rows)
    out.finish(rows=label_counts.rows, **nodes.facts(), **facts)


def _rows(label_counts: LabelCounts) -> str:
    aside = (
        f" ({label_counts.rejected_rows:,} more are in rejected/)"
        if label_counts.rejected_rows
        else ""
    )
    return f"{label_counts.rows['used']:,} rows{aside}"
