"""What penalties buy: the business risk without them, with decoding alone, and with training too.

The three files of each corpus follow from its training counts by fixed rules. `--costs-col` instead
gives two learners tenfold costs for missing the first file's subtree, as arrays.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import CORPORA, Corpus
from harness import job, print_table, workspace

from hierspark import Model, load_costs, load_model
from hierspark.labels.marginals import Marginals
from hierspark.loss.penalties_file import read_penalties
from hierspark.model.priced_decoding import Prices
from hierspark.options.steps import PenaltyOptions


def node_with_share(marginals: Marginals, share: float) -> str:
    """The interior node whose share of the rows is nearest to `share`."""
    distance = np.abs(np.log((marginals.p + 1e-9) / share))
    is_excluded = marginals.taxonomy.is_leaf | (marginals.p == 1)
    return marginals.taxonomy.ids[np.where(is_excluded, np.inf, distance).argmin()]


def penalty_files(marginals: Marginals) -> dict[str, pd.DataFrame]:
    frequent = marginals.taxonomy.ids[(marginals.p > 0.002) & (marginals.p < 0.1)]
    nodes = np.random.default_rng(0).permutation(frequent)[:20]
    is_missed = np.arange(len(nodes)) % 2 == 0
    sums = {"node": nodes, "missed_cost": 50 * is_missed, "wrong_cost": 20 * ~is_missed}
    return {
        "missed x 10": pd.DataFrame({"node": [node_with_share(marginals, 0.05)], "missed": 10}),
        "wrong x 10": pd.DataFrame({"node": [node_with_share(marginals, 0.25)], "wrong": 10}),
        "sums": pd.DataFrame(sums),
    }


def closed(corpus: Corpus, labels: pd.Series):
    return corpus.taxonomy.close([[label] if isinstance(label, str) else label for label in labels])


def missed_rows(corpus: Corpus, predictions: pd.Series, node: str) -> int:
    missed = closed(corpus, corpus.test.label) > closed(corpus, predictions)
    return missed[:, corpus.taxonomy.index(node)].nnz


def compare(corpus: Corpus, folder: Path, plain: Model, table: pd.DataFrame) -> list[object]:
    """The three business risks, each with the standard error of its change, and the missed rows."""
    table.to_csv(folder / "penalties.csv", index=False)
    trained = corpus.fit(folder, penalties=folder / "penalties.csv")
    predictions = [
        model.predict(corpus.test, penalties=penalties).prediction
        for model, penalties in ((plain, None), (plain, table), (trained, None))
    ]
    penalties = read_penalties(PenaltyOptions(penalties=table), corpus.taxonomy)
    prices, truth = Prices.of(plain.marginals, penalties), closed(corpus, corpus.test.label)
    losses = np.array([prices.losses(truth, closed(corpus, nodes)) for nodes in predictions])
    errors = np.diff(losses, axis=0).std(axis=1) / len(corpus.test) ** 0.5
    risks = losses.mean(axis=1)
    changes = [f"{risk:.3f} ± {error:.3f}" for risk, error in zip(risks[1:], errors, strict=True)]
    missed = [str(missed_rows(corpus, nodes, table.node[0])) for nodes in predictions]
    is_weighed = trained.summary["rows_weighed_by_costs"]
    return [risks[0], *changes, "yes" if is_weighed else "no", ", ".join(missed)]


def compare_costs_col(corpus: Corpus, folder: Path, learner: str) -> list[object]:
    """The accuracy and the missed rows, on exact costs and on tenfold ones for one subtree."""
    plain = corpus.fit(folder, learner=learner)
    node, taxonomy = node_with_share(plain.marginals, 0.05), corpus.taxonomy
    rows = {name: corpus.flags[name] for name in ("taxonomy", "input")}
    job("cost-matrix", **rows, layout="label", output=folder / "costs", overwrite=True)
    matrix = load_costs(folder / "costs")
    is_restricted = np.isin(taxonomy.ids, taxonomy.subtree(node))
    costs = matrix.costs * np.where(is_restricted[matrix.label_index, None] & ~is_restricted, 10, 1)
    cost_of = dict(zip(matrix.ids, costs, strict=True))
    with_costs = corpus.train.assign(costs=corpus.train.label.map(cost_of))
    priced = corpus.fit(folder, with_costs, learner=learner, costs_col="costs")
    cells = []
    for model in (plain, priced):
        predictions = model.predict(corpus.test).prediction
        cells += [corpus.score(predictions).accuracy, missed_rows(corpus, predictions, node)]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", nargs="+", default=[*CORPORA, "wordnet_dag", "reuters_wu2005"])
    parser.add_argument("--costs-col", action="store_true")
    parser.add_argument("--work", type=Path, help="reuse the default models of unlabelled.py")
    flags = parser.parse_args()

    def rows(folder: Path):
        for name in flags.corpus:
            corpus = Corpus.read(name)
            if flags.costs_col:
                for learner in ("one-vs-rest", "cost-svm"):
                    yield [name, learner, *compare_costs_col(corpus, folder, learner)]
                continue
            stored = flags.work and flags.work / name / "model"
            plain = load_model(stored) if stored else corpus.fit(folder)
            for title, table in penalty_files(plain.marginals).items():
                yield [name, title, *compare(corpus, folder, plain, table)]

    header = ["penalties", "without", "decoding", "training too", "rows weighed", "missed rows"]
    if flags.costs_col:
        header = ["learner", "accuracy", "missed rows", "accuracy, tenfold", "missed, tenfold"]
    with workspace() as (_, folder):
        print_table(["corpus", *header], rows(folder), digits=3)


if __name__ == "__main__":
    main()
