"""Vowpal Wabbit on a cost matrix with penalties, against the same learner on plain labels."""

import argparse
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import vowpalwabbit
from corpora import Corpus
from harness import job, print_table, workspace
from penalties import closed, penalty_files

from hierspark import CostMatrix, load_costs
from hierspark.labels.marginals import Marginals
from hierspark.loss.penalties_file import read_penalties
from hierspark.model.priced_decoding import Prices
from hierspark.options.steps import PenaltyOptions

RECIPE = runpy.run_path(str(Path(__file__).parents[1] / "examples/vowpal_wabbit.py"))


def one_against_all(corpus: Corpus, matrix: CostMatrix, **settings: object) -> np.ndarray:
    """Its usual learner for labels, with the recipe's features, order and passes."""
    learner = vowpalwabbit.Workspace(oaa=len(matrix.nodes), b=24, quiet=True, **settings)
    texts, features = corpus.train.set_index("id").text, RECIPE["features"]
    for row in RECIPE["shuffled_rows"](matrix) * 3:
        learner.learn(f"{matrix.label_index[row] + 1} {features(texts[matrix.ids[row]])}")
    return np.array([learner.predict(features(text)) for text in corpus.test.text])


def least_expected_cost(p: np.ndarray, matrix: CostMatrix) -> np.ndarray:
    """Decide by the probability of each label, and the mean of that label's rows of the matrix."""
    costs = pd.DataFrame(matrix.costs).groupby(matrix.label_index).mean()
    return matrix.nodes[(p[:, costs.index] @ costs.to_numpy()).argmin(axis=1)]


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
    squared = first.nodes[one_against_all(corpus, first) - 1]
    p = one_against_all(
        corpus, first, probabilities=True, loss_function="logistic", learning_rate=2
    )
    on_zero_one, truth = cost_sensitive(corpus, zero_one), closed(corpus, corpus.test.label)

    def compare(title: str) -> list[object]:
        matrix, options = matrices[title], PenaltyOptions(penalties=files[title])
        logistic = first.nodes[p.argmax(axis=1)], least_expected_cost(p, matrix)
        predictions = squared, *logistic, on_zero_one, cost_sensitive(corpus, matrix)
        prices = Prices.of(marginals, read_penalties(options, taxonomy))
        return [title, *(prices.losses(truth, closed(corpus, u)).mean() for u in predictions)]

    header = ["oaa, squared loss", "oaa, logistic", "the same, by the matrix"]
    header += ["csoaa on 0/1 costs", "csoaa on the matrix"]
    print_table(["penalties", *header], map(compare, files), digits=3)


if __name__ == "__main__":
    main()
