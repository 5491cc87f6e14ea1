"""Time hierspark beside its references, and rewrite the table in docs/reference/benchmarks.md."""

import argparse
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cost_matrix
import evaluate
import pandas as pd
import psutil
import pyarrow as pa
from corpora import WORDS, Corpus
from documents import write_documents
from harness import (
    PLAIN_ENVIRONMENT,
    arguments,
    full_tree,
    job,
    medians,
    seconds,
    workspace,
    write_taxonomy,
)
from peers import flat_svm, napkin, tf_idf
from pyspark.sql import SparkSession

from hierspark.features.text import Analyzer, TextFeaturiser
from hierspark.metrics import calibrated_risk
from hierspark.spark.runtime import arrow

PAGE = Path(__file__).parents[1] / "docs/reference/benchmarks.md"
FIXED = {"c": 0.7, "temperature": 0.25}
MILLION = 1_000_000


@dataclass(frozen=True)
class Race:
    """Seconds. `cold` is the whole command, with the start of Python and Spark."""

    work: str
    ours: float
    cold: float | None
    reference: str
    theirs: float
    target: float

    def __str__(self) -> str:
        ratio, cold = self.ours / self.theirs, f"{self.cold:.1f}" if self.cold else "-"
        cells = [self.work, f"{self.ours:.1f}", cold, self.reference, f"{self.theirs:.1f}"]
        verdict = f"{self.target:g}" + ", missed" * (ratio > self.target)
        return "| " + " | ".join([*cells, f"**{ratio:.2f}**", verdict]) + " |"


def cold(name: str, **flags: object) -> float:
    command = [sys.executable, "-m", "hierspark", *arguments(name, flags)]
    return seconds(
        partial(subprocess.run, command, env=PLAIN_ENVIRONMENT, capture_output=True, check=True)
    )


def dense_costs(_: SparkSession, folder: Path) -> Iterator[Race]:
    flags = cost_matrix.labelled_rows(folder, cost_matrix.ROWS)
    theirs, ours = cost_matrix.against_writing(folder, flags, {"": {}}).values()
    whole = cold("cost-matrix", **flags, output=folder / "cold")
    work = "dense cost matrix, 500,000 × 1,111, 8 permutations"
    yield Race(work, ours, whole, "pyarrow writing it from memory", theirs, 1.2)


def evaluation(spark: SparkSession, folder: Path) -> Iterator[Race]:
    rows = evaluate.scored_rows(folder, 50 * MILLION)
    taxonomy = write_taxonomy(evaluate.TAXONOMY, folder / "taxonomy.csv")
    flags = {"taxonomy": taxonomy, "input": rows, "output": folder / "out", "overwrite": True}

    def count() -> None:
        arrow.collect(spark.read.parquet(str(rows)).groupBy("label", "prediction").count())

    theirs, ours = medians({"count": count, "job": partial(job, "evaluate", **flags)}).values()
    reference = "a bare `groupBy().count()`, to Arrow"
    yield Race("evaluate, 50 million rows", ours, cold("evaluate", **flags), reference, theirs, 1.2)


def one_vs_rest(_: SparkSession, folder: Path) -> Iterator[Race]:
    taxonomy = full_tree(10, 20, 24)
    given = {"taxonomy": write_taxonomy(taxonomy, folder / "taxonomy.csv"), "text_col": "text"}
    parts = {"warm-up": 20_000, "train": MILLION, "test": MILLION}
    for seed, (name, rows) in enumerate(parts.items()):
        write_documents(taxonomy, rows, folder / name, seed)
    training = given | WORDS | FIXED | {"output": folder / "model", "overwrite": True}
    predicting = {"model": folder / "model", "output": folder / "out", "overwrite": True}
    ours, whole = [], []
    for timer, times, train, test in (
        (job, [], "warm-up", "warm-up"),
        (job, ours, "train", "test"),
        (cold, whole, "train", "test"),
    ):
        times.append(seconds(partial(timer, "train", **training, input=folder / train)))
        times.append(seconds(partial(timer, "predict", **predicting, input=folder / test)))

    train, test = (pd.read_parquet(folder / name).set_index("id") for name in ("train", "test"))
    (features, unseen), peer, answers = tf_idf(train.text, test.text), [], []
    fit = seconds(lambda: peer.append(napkin(features, train.label, taxonomy)))
    predict = seconds(lambda: answers.extend(peer[0](unseen)))
    own = pd.read_parquet(folder / "out/predictions").set_index("id").prediction[test.index]
    risk, their_risk = (
        calibrated_risk(test.label, each, taxonomy, marginals=train.label)
        for each in (own, answers)
    )
    work = (
        f"one-vs-rest at fixed settings, 1 million rows, {len(taxonomy):,} nodes (risk {risk:.2f})"
    )
    yield Race(work, ours[0], whole[0], f"napkinXC PLT (risk {their_risk:.2f})", fit, 1)
    yield Race(
        "predict, that model, 1 million rows", ours[1], whole[1], "napkinXC top-1", predict, 1
    )


def wordnet_flags(corpus: Corpus, folder: Path) -> dict[str, object]:
    given = {"taxonomy": corpus.folder / "taxonomy.csv", "input": corpus.folder / "train.parquet"}
    return given | {"text_col": "text", "output": folder / "model", "overwrite": True}


def cost_svm(_: SparkSession, folder: Path) -> Iterator[Race]:
    corpus = Corpus.read("wordnet_tree")
    flags = (
        wordnet_flags(corpus, folder)
        | WORDS
        | {"learner": "cost-svm", "c": 0.4, "temperature": 0.8}
    )
    (ours,) = medians({"": partial(job, "train", **flags)}, repeats=1).values()
    features = tf_idf(corpus.train.text, corpus.test.text)[0]
    theirs = seconds(partial(flat_svm, features, corpus.train.label, corpus.taxonomy))
    work = "cost-svm on wordnet_tree, fixed settings"
    yield Race(work, ours, cold("train", **flags), "flat `LinearSVC`", theirs, 0.25)


def tuning(_: SparkSession, folder: Path) -> Iterator[Race]:
    flags = wordnet_flags(Corpus.read("wordnet_tree"), folder)
    works = {
        "tuned": partial(job, "train", **flags),
        "once": partial(job, "train", **flags, **FIXED),
    }
    ours, theirs = medians(works, repeats=1).values()
    work = "default training on wordnet_tree, with its tuning"
    yield Race(work, ours, cold("train", **flags), "one fit at fixed settings", theirs, 4)


def featuriser(*_: object) -> Iterator[Race]:
    corpus = Corpus.read("wordnet_tree")

    def fit_and_transform() -> None:
        train, test = ([pa.array(part.text, pa.string())] for part in (corpus.train, corpus.test))
        fitted = TextFeaturiser.fit(train, Analyzer((1, 2), (3, 5)))
        fitted.transform(train), fitted.transform(test)

    peer = partial(tf_idf, corpus.train.text, corpus.test.text, rich=True)
    ours, theirs = medians({"ours": fit_and_transform, "theirs": peer}, repeats=1).values()
    work = "text featuriser on wordnet_tree, default n-grams"
    yield Race(work, ours, None, "`TfidfVectorizer`", theirs, 0.5)


RACES: dict[str, Callable[[SparkSession, Path], Iterator[Race]]] = {
    each.__name__: each
    for each in (dense_costs, evaluation, one_vs_rest, cost_svm, tuning, featuriser)
}


def record(race: Race) -> None:
    """In place of the row that starts with the same two words."""
    start = re.escape(" ".join(race.work.split()[:2]))
    before, heading, after = PAGE.read_text().partition("## Speed\n")
    PAGE.write_text(before + heading + re.sub(rf"(?m)^\| {start} .*", str(race), after, count=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=RACES, default=list(RACES))
    chosen = parser.parse_args().only
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:2])
    with workspace() as (spark, home):
        for name in chosen:
            (folder := home / name).mkdir()
            for race in RACES[name](spark, folder):
                print(race, flush=True)
                record(race)
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()
