"""The metrics. Each is a ratio of two sums over rows, Σ w·numerator / Σ w·denominator.

In that one form they all merge across partitions, split into slices, and get an interval from the
delta method. A mean is a ratio whose denominator is 1.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from hierspark.loss.edge_weights import Difference, EdgeWeights, Information

MAX_LEVELS = 20
_FREE = 1e-12


@dataclass(frozen=True)
class Outcomes:
    """Predictions beside their truths, row by row, as closed sets.

    `counted` is 1 for the nodes that set metrics count: all but the root and any added leaves.
    `distance` is the structured distance, where it is defined.
    """

    truth: sparse.csr_matrix
    predicted: sparse.csr_matrix
    invalid: np.ndarray
    weights: EdgeWeights
    counted: np.ndarray
    distance: np.ndarray | None = None

    @cached_property
    def difference(self) -> Difference:
        """The shared, missed and wrong nodes."""
        return Difference(self.truth, self.predicted)

    @cached_property
    def information(self) -> Information:
        """Their weight."""
        return self.weights.choose_weighting(self.difference)

    @cached_property
    def nodes(self) -> Information:
        """Their number."""
        parts = self.difference.shared, self.difference.missed, self.difference.wrong
        return Information(*(part @ self.counted for part in parts))

    @cached_property
    def loss(self) -> np.ndarray:
        """The calibrated loss."""
        return self.information.cost()

    @cached_property
    def is_exact(self) -> np.ndarray:
        """Whether the two sets are equal."""
        return self.nodes.cost() == 0

    @cached_property
    def is_mistake(self) -> np.ndarray:
        """Whether there is anything to explain, such as the loss of missing an added leaf."""
        return ~self.is_exact | self.invalid | (self.loss > _FREE)

    @cached_property
    def _are_paths(self) -> bool:
        """Whether each truth has one node at every depth, as one label on a tree has."""
        taxonomy, offsets = self.weights.taxonomy, self.truth.indptr
        depth = taxonomy.depth[self.truth.indices[offsets[1:] - 1]]
        return taxonomy.is_tree and bool((depth + 1 == np.diff(offsets)).all())

    def at_level(self, level: int) -> tuple[np.ndarray, np.ndarray]:
        """How many of the truth's nodes at this depth were predicted, and how many it has."""
        if self._are_paths:
            return self.nodes.shared >= level, self.nodes.shared + self.nodes.missed >= level
        nodes = self.counted * (self.weights.taxonomy.depth == level)
        return self.difference.shared @ nodes, self.truth @ nodes


Ratio = tuple[np.ndarray, np.ndarray | float]


@dataclass(frozen=True)
class Metric:
    """A metric's `ratio` for each row, and the range of its values.

    A sum of edge weights has `edges`: its multiples of the shared, missed and wrong information.
    A `proportion` counts rows, so its interval can be Wilson's.
    """

    ratio: Callable[[Outcomes], Ratio]
    least: float = 0.0
    most: float = 1.0
    higher_is_better: bool = False
    edges: tuple[int, int, int] | None = None
    proportion: bool = False


def _information(shared: int, missed: int, wrong: int) -> Metric:
    def ratio(outcomes: Outcomes) -> Ratio:
        parts = outcomes.information
        return shared * parts.shared + missed * parts.missed + wrong * parts.wrong, 1.0

    return Metric(ratio, -np.inf if shared else 0.0, np.inf, edges=(shared, missed, wrong))


def _share(of: Callable[[Outcomes], np.ndarray], higher_is_better: bool = False) -> Metric:
    return Metric(lambda o: (of(o), 1.0), higher_is_better=higher_is_better, proportion=True)


def _overlap(missed: float, wrong: float) -> Metric:
    def ratio(o: Outcomes) -> Ratio:
        return o.nodes.shared, o.nodes.shared + missed * o.nodes.missed + wrong * o.nodes.wrong

    return Metric(ratio, higher_is_better=True)


def _structured_distance(o: Outcomes) -> Ratio:
    return (np.zeros(len(o.invalid)), 0.0) if o.distance is None else (o.distance, 1.0)


def _level_accuracy(level: int) -> Metric:
    return Metric(lambda o: o.at_level(level), higher_is_better=True, proportion=True)


METRICS: dict[str, Metric] = {
    "calibrated_risk": _information(0, 1, 1),
    "augmented_risk": _information(-1, 0, 1),
    "missed_information": _information(0, 1, 0),
    "wrong_information": _information(0, 0, 1),
    "accuracy": _share(lambda o: o.is_exact, higher_is_better=True),
    "h_precision": _overlap(missed=0, wrong=1),
    "h_recall": _overlap(missed=1, wrong=0),
    "h_f1": _overlap(missed=0.5, wrong=0.5),
    "tree_distance": Metric(lambda o: (o.nodes.cost(), 1.0), most=np.inf),
    "structured_distance": Metric(_structured_distance, most=np.inf),
    "too_general_rate": _share(lambda o: (o.nodes.missed > 0) & (o.nodes.wrong == 0)),
    "too_specific_rate": _share(lambda o: (o.nodes.missed == 0) & (o.nodes.wrong > 0)),
    "off_path_rate": _share(lambda o: (o.nodes.missed > 0) & (o.nodes.wrong > 0)),
    "free_mistake_rate": Metric(
        lambda o: (~o.is_exact & (o.loss < _FREE), ~o.is_exact), proportion=True
    ),
    "invalid_rate": _share(lambda o: o.invalid),
}


def metric_names(depth: int) -> list[str]:
    """The ratio metrics of a taxonomy of this depth."""
    return [*METRICS, *(f"accuracy_level_{k}" for k in range(1, min(depth, MAX_LEVELS) + 1))]


def metric(name: str) -> Metric:
    """The metric with one of the `metric_names`."""
    return METRICS.get(name) or _level_accuracy(int(name.removeprefix("accuracy_level_")))


def divide(numerator: ArrayLike, denominator: ArrayLike) -> np.ndarray:
    """The quotient, or NaN where the denominator is 0: undefined, and not 0."""
    return np.divide(numerator, np.where(np.equal(denominator, 0), np.nan, denominator))
