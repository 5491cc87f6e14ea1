"""What the taxonomy's own words give where labelled rows are missing.

`new-leaves` trains without the rows of a seeded tenth of the leaves. It reports the fraction of
their test rows that most-likely decoding finds, and the accuracy on the other test rows, with the
points that they lose against a model without node text. `no-rows` trains on the taxonomy alone.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from corpora import ENCODER, Corpus
from harness import add_selection, print_table, selected, workspace

REFERENCE = "no node text"
SYSTEMS: dict[str, dict[str, object]] = {
    REFERENCE: {"node_text": "none"},
    "defaults": {},
    "embeddings": {"embed": ENCODER},
}


def new_leaves(corpus: Corpus, folder: Path, names: list[str], seed: int) -> Iterator[list[object]]:
    leaves = corpus.taxonomy.ids[corpus.taxonomy.is_leaf]
    left_out = np.random.default_rng(seed).choice(leaves, len(leaves) // 10, replace=False)
    rows, is_new = (
        corpus.train[~corpus.train.label.isin(left_out)],
        corpus.test.label.isin(left_out),
    )
    accuracy = {}
    for name in names:
        model = corpus.fit(folder, rows, **SYSTEMS[name])
        is_right = model.predict(corpus.test, decode="most-likely").prediction == corpus.test.label
        accuracy[name] = is_right[~is_new].mean()
        lost = 100 * (accuracy[REFERENCE] - accuracy[name]) if REFERENCE in accuracy else ""
        yield [name, is_new.sum(), is_right[is_new].mean(), accuracy[name], lost]


def no_rows(corpus: Corpus, folder: Path, names: list[str]) -> Iterator[list[object]]:
    root = corpus.score([corpus.taxonomy.ids[0]] * len(corpus.test))
    yield ["always the root", root.calibrated_risk, "", "", ""]
    for name in names:
        model = corpus.fit(folder, corpus.train[:0], **SYSTEMS[name])
        safest, likely = (
            corpus.score(model.predict(corpus.test, decode=how).prediction)
            for how in ("min-risk", "most-likely")
        )
        yield [name, safest.calibrated_risk, likely.calibrated_risk, likely.accuracy, likely.h_f1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["new-leaves", "no-rows"])
    parser.add_argument("--corpus", nargs="+", default=["naics2022"], help="those with names")
    parser.add_argument("--seed", type=int, default=0, help="chooses the leaves")
    add_selection(parser)
    arguments = parser.parse_args()
    has_rows = arguments.experiment == "new-leaves"
    chosen = selected([name for name in SYSTEMS if has_rows or name != REFERENCE], arguments)
    with workspace() as (_, folder):
        for name in arguments.corpus:
            if has_rows:
                header = ["rows of new leaves", "found", "accuracy of other rows", "points lost"]
                rows = new_leaves(Corpus.read(name), folder, chosen, arguments.seed)
            else:
                header = ["risk", "risk, most likely", "accuracy", "h_f1"]
                rows = no_rows(Corpus.read(name), folder, chosen)
            print_table([name, *header], rows, digits=3)


if __name__ == "__main__":
    main()
