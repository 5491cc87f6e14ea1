"""Test risk on mwpd_products when useless or useful columns join its text.

The three lines of the text become three columns, and each other system adds made-up columns to
them. Ratios are to the three columns alone, if that system is selected.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import Corpus
from harness import add_selection, print_table, selected, workspace

from hierspark import Taxonomy

LINES = ["title", "shop_category", "description"]
NUMBERS = [f"number_{k}" for k in range(5)]
REFERENCE = "three text columns"
SYSTEMS: dict[str, dict[str, object]] = {
    REFERENCE: {"text_col": LINES},
    "one text column": {"text_col": "text"},
    "useless: numbers": {"text_col": LINES, "features_col": NUMBERS},
    "useless: a category": {"text_col": LINES, "features_col": "category"},
    "useless: a vector": {"text_col": LINES, "features_col": "vector"},
    "useless: shuffled text": {"text_col": [*LINES, "shuffled"]},
    "useless: all four": {
        "text_col": [*LINES, "shuffled"],
        "features_col": [*NUMBERS, "category", "vector"],
    },
    "useful: a noisy top-level class": {"text_col": LINES, "features_col": "department"},
}
_CATEGORIES, _VECTOR_SIZE = 50, 64
_NOISY_FRACTION = 0.3  # of the rows, which take the top-level class of another row


def with_columns(rows: pd.DataFrame, taxonomy: Taxonomy, seed: int) -> pd.DataFrame:
    random, n_rows = np.random.default_rng(seed), len(rows)
    lines = rows.text.str.split("\n", n=2, expand=True).reindex(columns=range(3)).fillna("")
    top = np.array([f"class {taxonomy.ancestors(label)[1]}" for label in rows.label])
    is_noisy = random.random(n_rows) < _NOISY_FRACTION
    return rows.assign(
        **{name: lines[k] for k, name in enumerate(LINES)},
        **{name: random.normal(size=n_rows) for name in NUMBERS},
        category=[f"kind {k}" for k in random.integers(_CATEGORIES, size=n_rows)],
        vector=list(random.normal(size=(n_rows, _VECTOR_SIZE)).astype(np.float32)),
        shuffled=random.permutation(rows.text.to_numpy()),
        department=np.where(is_noisy, random.permutation(top), top),
    )


def measure(corpus: Corpus, folder: Path, names: list[str]) -> Iterator[list[object]]:
    risk = {}
    for name in names:
        model = corpus.fit(folder, corpus.train, **SYSTEMS[name])
        safest, likely = (
            corpus.score(model.predict(corpus.test, decode=how).prediction)
            for how in ("min-risk", "most-likely")
        )
        risk[name] = safest.calibrated_risk
        ratio = risk[name] / risk[REFERENCE] if REFERENCE in risk else ""
        yield [name, risk[name], ratio, likely.accuracy]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_selection(parser)
    chosen = selected(SYSTEMS, parser.parse_args())
    corpus = Corpus.read("mwpd_products")
    train = with_columns(corpus.train, corpus.taxonomy, seed=0)
    corpus = replace(corpus, train=train, test=with_columns(corpus.test, corpus.taxonomy, seed=1))
    with workspace() as (_, folder):
        header = ["mwpd_products", "risk", "ratio", "accuracy"]
        print_table(header, measure(corpus, folder, chosen), digits=3)


if __name__ == "__main__":
    main()
