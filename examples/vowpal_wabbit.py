"""Train Vowpal Wabbit's cost-sensitive learner (--csoaa) on a dense cost matrix.

python examples/vowpal_wabbit.py COSTS_OUTPUT TRAIN.parquet "a text to classify"
"""

import re
import sys
from collections.abc import Callable

import pandas as pd
import vowpalwabbit

from hierspark import CostMatrix, load_costs


def features(text: str) -> str:
    """Only words, as ':' and '|' mean something to Vowpal Wabbit."""
    return "| " + " ".join(re.findall(r"\w+", text.lower()))


def shuffled_rows(matrix: CostMatrix) -> list[int]:
    """An online learner needs its rows in random order."""
    return pd.Series(range(len(matrix.ids))).sample(frac=1, random_state=0).tolist()


def train(matrix: CostMatrix, text_by_id: pd.Series, passes: int = 3) -> Callable[[str], str]:
    """A function from a text to a node id. Vowpal Wabbit numbers its classes from 1."""
    learner = vowpalwabbit.Workspace(csoaa=len(matrix.nodes), b=24, quiet=True)
    for row in shuffled_rows(matrix) * passes:
        costs = " ".join(f"{k}:{cost:.4f}" for k, cost in enumerate(matrix.costs[row], start=1))
        learner.learn(f"{costs} {features(text_by_id[matrix.ids[row]])}")
    return lambda text: matrix.nodes[learner.predict(features(text)) - 1]


if __name__ == "__main__":
    costs_output, rows, *texts = sys.argv[1:]
    classify = train(load_costs(costs_output), pd.read_parquet(rows).set_index("id")["text"])
    for text in texts:
        print(classify(text), text)
