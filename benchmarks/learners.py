"""Test risk on the real corpora: hierspark with its defaults, beside its peers.

Every system trains on the training part and is scored on the test part with the training part's
marginals. hierspark gets `--names` where the corpus has them. Peers get scikit-learn's sublinear
TF-IDF, of words or of the n-grams that hierspark uses by default, or the same embeddings. Held-out
training rows choose their C, and whether the leaves' names are added as rows.

Peers need ``pip install ".[peers]"``, and embeddings the extra `embed`. PECOS (`libpecos`) and
`omikuji` are installed by hand, and PECOS needs SciPy below 1.14. A missing peer is listed as such.
"""

import argparse
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import numpy as np
from corpora import CORPORA, ENCODER, WORDS, Corpus, predict_once
from harness import add_selection, print_table, selected, workspace
from peers import PEERS, Peer, least_risk, tuned

COLUMNS = ["risk", "expected loss", "risk, most likely", "accuracy", "h_f1", "C", "names as rows"]
SVM = {"learner": "cost-svm"}
ABLATED = WORDS | {"node_text": "none"}
OURS: dict[str, dict[str, object]] = {
    "one-vs-rest, words": WORDS,
    "one-vs-rest, default n-grams": {},
    "one-vs-rest, no node text": {"node_text": "none"},
    "one-vs-rest, n-grams and embeddings": {"embed": ENCODER},
    "cost-svm, words": WORDS | SVM,
    "cost-svm, default n-grams": SVM,
    "ablation: one-vs-rest, nothing changed": ABLATED,
    "ablation: one-vs-rest, no calibration": ABLATED | {"temperature": 0.25},
    "ablation: one-vs-rest, edges as costs": ABLATED | {"costs_col": "edges"},
    "ablation: cost-svm, nothing changed": ABLATED | SVM,
    "ablation: cost-svm, edges as costs": ABLATED | SVM | {"costs_col": "edges"},
    "ablation: cost-svm, plain regulariser": ABLATED | SVM | {"regulariser": "plain"},
}


def ours(corpus: Corpus, folder: Path, flags: dict[str, object]) -> list[object]:
    """The real and the expected risk under least-risk decoding, and then most-likely decoding."""
    rows = corpus.train.assign(edges=edge_counts(corpus)) if "costs_col" in flags else None
    model = corpus.fit(folder, rows, **flags)
    predicted = predict_once(model, corpus.test)
    safest, likely = corpus.score(predicted.safest), corpus.score(predicted.likely)
    risks = [safest.calibrated_risk, predicted.expected.mean(), likely.calibrated_risk]
    return [*risks, likely.accuracy, likely.h_f1, model.summary.get("c") or "", ""]


def theirs(corpus: Corpus, peer: Peer) -> list[object]:
    if not peer.is_installed:
        return [f"{peer.module} is not installed", *[""] * (len(COLUMNS) - 1)]
    result = tuned(peer, corpus)
    scores = corpus.score(result.predictions)
    risk, settings = scores.calibrated_risk, [float(result.c), "yes" if result.uses_names else "no"]
    if peer.fit is least_risk:
        return [risk, "", "", "", "", *settings]
    return ["", "", risk, scores.accuracy, scores.h_f1, *settings]


def edge_counts(corpus: Corpus) -> list[np.ndarray]:
    """For each training row, the number of edges from its label to every node."""
    closed = corpus.taxonomy.closure(np.arange(len(corpus.taxonomy))).astype(np.float32)
    depth = corpus.taxonomy.depth + 1
    edges = (depth[:, None] + depth - 2 * (closed @ closed.T).toarray()).astype(np.float32)
    return [edges[corpus.taxonomy.index(label)] for label in corpus.train.label]


def measure(corpus: Corpus, folder: Callable[[], Path], name: str) -> list[object]:
    cells = ours(corpus, folder(), OURS[name]) if name in OURS else theirs(corpus, PEERS[name])
    return [name, *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", nargs="+", default=CORPORA)
    add_selection(parser)
    arguments = parser.parse_args()
    chosen = selected([*OURS, *PEERS], arguments)
    with ExitStack() as stack:
        folder = cache(lambda: stack.enter_context(workspace())[1])  # peers need no Spark
        for name in arguments.corpus:
            rows = map(partial(measure, Corpus.read(name), folder), chosen)
            print_table([name, *COLUMNS], rows, digits=3)


if __name__ == "__main__":
    main()
