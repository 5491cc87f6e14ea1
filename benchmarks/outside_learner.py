"""Vowpal Wabbit on a cost matrix with penalties, against the same learner on plain labels."""

import argparse
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import vowpalwabbit
from corpora import Corpus
from harness import job, print_table, workspace
from penalties import closed, missed_rows, penalty_files

from hierspark import CostMatrix, load_costs
from hierspark.labels.marginals import Marginals
from hierspark.loss.penalties_file import read_penalties
from hierspark.model.priced_decoding import Prices
from hierspark.options.steps import PenaltyOptions

RECIPE = runpy.run_path(str(Path(__file__).parents[1] / "examples/vowpal_wabbit.py"))


def one_against_all(corpus: Corpus, matrix: CostMatrix, passes: int = 3) -> list[str]:
    """Its usual learner for labels, with the recipe's features, order and passes."""
    learner = vowpalwabbit.Workspace(oaa=len(matrix.nodes), b=24, quiet=True)
    texts, features = corpus.train.set_index("id").text, RECIPE["features"]
    for row in RECIPE["shuffled_rows"](matrix) * passes:
        learner.learn(f"{matrix.label_index[row] + 1} {features(texts[matrix.ids[row]])}")
    return [matrix.nodes[learner.predict(features(text)) - 1] for text in corpus.test.text]


def cost_sensitive(corpus: Corpus, matrix: CostMatrix) -> list[str]:
    classify = RECIPE["train"](matrix, corpus.train.set_index("id").text)
    return [classify(text) for text in corpus.test.text]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="mwpd_products")
    corpus = Corpus.read(parser.parse_args().corpus)
    taxonomy = corpus.taxonomy
    counts = corpus.train.label.value_counts().reindex(taxonomy.ids, fill_value=0).to_numpy()
    marginals = Marginals.from_counts(taxonomy, counts)
    files, matrices = penalty_files(marginals), {}
    with workspace() as (_, folder):
        rows = {name: corpus.flags[name] for name in ("taxonomy", "input")}
        for title, table in files.items():
            table.to_csv(folder / "penalties.csv", index=False)
            job("cost-matrix", **rows, penalties=folder / "penalties.csv", output=folder / title)
            matrices[title] = load_costs(folder / title)

    first = next(iter(matrices.values()))
    zero_one = replace(
        first, costs=np.float32(np.arange(len(taxonomy)) != first.label_index[:, None])
    )
    on_labels = one_against_all(corpus, first), cost_sensitive(corpus, zero_one)
    truth = closed(corpus, corpus.test.label)

    def compare(title: str) -> list[object]:
        table, predictions = files[title], [*on_labels, cost_sensitive(corpus, matrices[title])]
        prices = Prices.of(marginals, read_penalties(PenaltyOptions(penalties=table), taxonomy))
        losses = np.array([prices.losses(truth, closed(corpus, nodes)) for nodes in predictions])
        error = (losses[2] - losses[losses[:2].mean(axis=1).argmin()]).std() / len(losses[0]) ** 0.5
        missed = ", ".join(str(missed_rows(corpus, nodes, table.node[0])) for nodes in predictions)
        return [title, *losses.mean(axis=1), error, missed]

    header = ["oaa on labels", "csoaa on 0/1 costs", "csoaa on the matrix", "error", "missed rows"]
    print_table(["penalties", *header], map(compare, files), digits=3)


if __name__ == "__main__":
    main()
