"""Test risk on the real corpora: hierspark with its defaults, beside its peers.

Every system trains on the training part and is scored on the test part with the training part's
marginals. Peers get scikit-learn's sublinear TF-IDF: of words, or with the n-grams that hierspark
uses by default. They need ``pip install ".[peers]"``.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from harness import data_folder, job, print_table, workspace
from peers import PEERS, tf_idf

from hierspark import Taxonomy
from hierspark.metrics import all_metrics

CORPORA = ("naics2022", "mwpd_products", "wordnet_tree")
WORDS = {"word_ngrams": 1, "char_ngrams": "none"}


@dataclass(frozen=True)
class Corpus:
    folder: Path
    taxonomy: Taxonomy
    train: pd.DataFrame
    test: pd.DataFrame

    @staticmethod
    def read(name: str) -> "Corpus":
        folder = data_folder() / name
        parts = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
        return Corpus(folder, Taxonomy.read(folder / "taxonomy.csv"), *parts)

    def score(self, predictions: object) -> pd.Series:
        return all_metrics(
            self.test.label, predictions, self.taxonomy, marginals=self.train.label
        ).value


def ours(corpus: Corpus, out: Path, **flags: object) -> list[object]:
    """Risk under least-risk and most-likely decoding, then the latter's accuracy and h_f1."""
    from hierspark import load_model

    given = {
        "taxonomy": corpus.folder / "taxonomy.csv",
        "input": corpus.folder / "train.parquet",
    } | flags
    job("train", **given, text_col="text", output=out, overwrite=True)
    model, texts = load_model(out), corpus.test.text.tolist()
    safest, likely = (
        corpus.score(model.predict(texts, decode=how).prediction)
        for how in ("min-risk", "most-likely")
    )
    return [safest.calibrated_risk, likely.calibrated_risk, likely.accuracy, likely.h_f1]


def theirs(corpus: Corpus, peer: Callable[..., Callable], rich: bool) -> list[object]:
    train, test = tf_idf(corpus.train.text, corpus.test.text, rich)
    scores = corpus.score(peer(train, corpus.train.label, corpus.taxonomy)(test))
    return ["", scores.calibrated_risk, scores.accuracy, scores.h_f1]


def with_flat_costs(corpus: Corpus, folder: Path) -> dict[str, object]:
    """Flags that replace the calibrated costs by the number of edges."""
    closed = corpus.taxonomy.closure(np.arange(len(corpus.taxonomy))).astype(np.float32)
    depth = corpus.taxonomy.depth + 1
    edges = (depth[:, None] + depth - 2 * (closed @ closed.T).toarray()).astype(np.float32)
    rows = corpus.train.assign(edges=[edges[corpus.taxonomy.index(y)] for y in corpus.train.label])
    rows.to_parquet(folder / "edges.parquet", row_group_size=2000)
    return {"input": folder / "edges.parquet", "costs_col": "edges"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", nargs="+", default=CORPORA)
    parser.add_argument(
        "--only", nargs="+", default=[""], help="systems whose names hold one of these"
    )
    parser.add_argument("--skip", nargs="+", default=[], help="and none of these")
    arguments = parser.parse_args()
    with workspace() as (_, folder):
        for name in arguments.corpus:
            report(Corpus.read(name), folder, arguments.only, arguments.skip)


def report(corpus: Corpus, folder: Path, only: list[str], skip: list[str]) -> None:
    out, svm = folder / "model", {"learner": "cost-svm"}
    systems: dict[str, Callable[[], list[object]]] = {
        "one-vs-rest, words": lambda: ours(corpus, out, **WORDS),
        "one-vs-rest, default n-grams": lambda: ours(corpus, out),
        "cost-svm, words": lambda: ours(corpus, out, **WORDS, **svm),
        "cost-svm, default n-grams": lambda: ours(corpus, out, **svm),
        "ablation: one-vs-rest, no calibration": lambda: ours(
            corpus, out, **WORDS, temperature=0.25
        ),
        "ablation: one-vs-rest, edges as costs": lambda: ours(
            corpus, out, **WORDS, **with_flat_costs(corpus, folder)
        ),
        "ablation: cost-svm, edges as costs": lambda: ours(
            corpus, out, **WORDS, **svm, **with_flat_costs(corpus, folder)
        ),
        "ablation: cost-svm, plain regulariser": lambda: ours(
            corpus, out, **WORDS, **svm, regulariser="plain"
        ),
    }
    for peer_name, peer in PEERS.items():
        for features, rich in (("words", False), ("default n-grams", True)):
            systems[f"{peer_name}, {features}"] = lambda peer=peer, rich=rich: theirs(
                corpus, peer, rich
            )
    chosen = [
        name for name in systems if any(map(name.count, only)) and not any(map(name.count, skip))
    ]
    header = [corpus.folder.name, "risk", "risk, most likely", "accuracy", "h_f1"]
    print_table(header, ([name, *systems[name]()] for name in chosen), digits=3)


if __name__ == "__main__":
    main()
