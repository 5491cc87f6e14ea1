"""The job `demo`: a `run` on the ICD-10-CM sample data, and a short account of its results."""

import tempfile
import textwrap
from pathlib import Path

import pandas as pd

from hierspark import datasets
from hierspark.io.location import ArrowLocation, Location
from hierspark.io.stored_output import StoredOutput
from hierspark.options.jobs import DemoJob, OutputOptions, RunJob
from hierspark.pipeline.launch import launch
from hierspark.pipeline.outcome import Outcome
from hierspark.report.progress import log, stage

_DEFAULT_OUTPUT = "demo-output"
_LINE_WIDTH = 96


def demo(job: DemoJob) -> Outcome:
    """Build the corpus, run every step on it, and summarise the metrics and some predictions."""
    log.info("hierspark demo: from the wording of a diagnosis to its ICD-10-CM category")
    output = ArrowLocation.of(job.output or _DEFAULT_OUTPUT)
    with tempfile.TemporaryDirectory(prefix="hierspark-demo-") as folder:
        with stage("Building the corpus"):
            corpus = datasets.write_corpus(Path(folder))
        settings = job.values(OutputOptions) | {
            "output": output.uri,
            "overwrite": job.overwrite or job.output is None,
            "taxonomy": corpus.taxonomy,
            "input": ArrowLocation.of(corpus.train).uri,
            "test_input": ArrowLocation.of(corpus.test).uri,
            "seed": job.seed,
            "fresh": True,
            "steps": {
                "cost-matrix": {"layout": "path"},
                "train": {"text_col": "text", "char_ngrams": "none"},
                "predict": {"keep_col": "text"},
            },
        }
        launch(RunJob.of(settings))
    sections = [
        _describe_metrics(output),
        _describe_predictions(output),
        _describe_files(output),
        textwrap.fill(datasets.CREDIT, _LINE_WIDTH),
    ]
    return Outcome("\n" + "\n\n".join(sections))


def _read_table(step: Location, name: str) -> pd.DataFrame:
    return StoredOutput.open(step, needs=name).read_table(name).to_pandas()


def _describe_metrics(output: Location) -> str:
    metrics = _read_table(output / "evaluate", "metrics")
    values = metrics.set_index(["classifier", "metric"]).value
    risk = values["prediction", "calibrated_risk"]
    root_risk = values["baseline_root", "calibrated_risk"]
    n_trained = StoredOutput.open(output / "train", needs="nodes").record["rows"]["used"]
    return (
        f"Trained on {n_trained:,} wordings and tested on {metrics.rows[0]:,} others.\n"
        f"  calibrated risk    {risk:.2f} nats, against {root_risk:.2f} for always answering the "
        f"root ({1 - risk / root_risk:.0%} less)\n"
        f"  accuracy           {values['prediction', 'accuracy']:.1%}\n"
        f"  hierarchical F1    {values['prediction', 'h_f1']:.3f}"
    )


def _describe_predictions(output: Location) -> str:
    """Show two exact predictions, one that backed off to a broader node, and one that is wrong."""
    rows = _read_table(output / "predict", "predictions").sort_values("id")
    depth = _read_table(output / "predict", "nodes").set_index("node").depth
    # Leave out texts that would not fit a line, and predictions of the root, which have no path.
    rows = rows[rows.text.str.len().between(20, 70) & (rows.prediction.map(depth) > 0)]
    is_exact = rows.prediction == rows.label
    is_broader = rows.prediction.map(depth) < rows.label.map(depth)
    groups = [
        ("exact", rows[is_exact], 2),
        ("backed off", rows[is_broader], 1),
        ("wrong", rows[~is_exact & ~is_broader], 1),
    ]
    lines = ["Some predictions. Where it is unsure, the model backs off to a broader node."]
    for verdict, group, n_shown in groups:
        for row in group.sample(min(n_shown, len(group)), random_state=0).itertuples():
            truth = "" if verdict == "exact" else f"; the truth is {row.label}"
            lines += [
                f'  "{row.text}"',
                f"    -> {row.prediction} ({row.confidence:.0%} sure, {verdict}{truth})",
                textwrap.indent(textwrap.fill(row.path, _LINE_WIDTH - 6), " " * 6),
            ]
    return "\n".join(lines)


def _describe_files(output: Location) -> str:
    return (
        f"The files are in {output}:\n"
        "  evaluate/report.html   the report: open it in a browser\n"
        "  predict/predictions    the answers, from the model in train\n"
        "  cost-matrix/costs      each row's costs, from the counts in marginals/nodes"
    )
