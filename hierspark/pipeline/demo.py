"""``demo``: the whole pipeline on real data, with nothing to prepare."""

import tempfile
import textwrap
from pathlib import Path

import pyarrow as pa

from hierspark import datasets
from hierspark.io.location import ArrowLocation, Location
from hierspark.io.stored_output import StoredOutput
from hierspark.options.jobs import DemoJob, OutputOptions, RunJob
from hierspark.pipeline.launch import launch
from hierspark.pipeline.outcome import Outcome
from hierspark.report.progress import log, stage

_DEFAULT_OUTPUT = "demo-output"


def demo(job: DemoJob) -> Outcome:
    """Build the corpus, run every step on it, and tell the story in a few lines."""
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
    parts = _risk(output), _examples(output), _files(output), textwrap.fill(datasets.CREDIT, 96)
    return Outcome("\n" + "\n\n".join(parts))


def _table(step: Location, name: str) -> pa.Table:
    return StoredOutput.open(step, name).read_table(name)


def _risk(output: Location) -> str:
    metrics = _table(output / "evaluate", "metrics").to_pylist()
    value = {(row["classifier"], row["metric"]): row["value"] for row in metrics}
    risk, root = (value[name, "calibrated_risk"] for name in ("prediction", "baseline_root"))
    trained = StoredOutput.open(output / "train", "nodes").record["rows"]["used"]
    return (
        f"Trained on {trained:,} wordings and tested on {metrics[0]['rows']:,} others.\n"
        f"  calibrated risk    {risk:.2f} nats, against {root:.2f} for always answering the root "
        f"({1 - risk / root:.0%} less)\n"
        f"  accuracy           {value['prediction', 'accuracy']:.1%}\n"
        f"  hierarchical F1    {value['prediction', 'h_f1']:.3f}"
    )


def _examples(output: Location) -> str:
    """Some exact answers, one that backed off, and one that is wrong."""
    rows = _table(output / "predict", "predictions").sort_by("id").to_pandas()
    nodes = _table(output / "predict", "nodes")
    depth = dict(zip(nodes["node"].to_pylist(), nodes["depth"].to_pylist(), strict=True))
    rows = rows[rows.text.str.len().between(20, 70) & (rows.prediction.map(depth) > 0)]
    is_general = rows.prediction.map(depth) < rows.label.map(depth)
    is_exact = rows.prediction == rows.label
    kinds = {
        "exact": (is_exact, 2),
        "backed off": (is_general, 1),
        "wrong": (~is_exact & ~is_general, 1),
    }
    lines = ["Some predictions. Where it is unsure, the model backs off to a broader node."]
    for kind, (chosen, count) in kinds.items():
        for row in rows[chosen].sample(min(count, chosen.sum()), random_state=0).itertuples():
            truth = "" if kind == "exact" else f"; the truth is {row.label}"
            path = textwrap.fill(row.path, 96, initial_indent=" " * 6, subsequent_indent=" " * 6)
            lines += [
                f'  "{row.text}"',
                f"    -> {row.prediction} ({row.confidence:.0%} sure, {kind}{truth})",
                path,
            ]
    return "\n".join(lines)


def _files(output: Location) -> str:
    return (
        f"The files are in {output}:\n"
        "  evaluate/report.html   the report: open it in a browser\n"
        "  predict/predictions    the answers, from the model in train\n"
        "  cost-matrix/costs      each row's costs, from the counts in marginals/nodes"
    )
