"""The base class of the scorers that have a classifier for each binary problem."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.block_weights import BlockWeights
from hierspark.learners.base.calibration import CalibratorT, Choices
from hierspark.learners.base.linear_classifiers import LinearClassifiers
from hierspark.learners.base.sklearn_classifiers import SklearnClassifiers

NodeClassifiers = LinearClassifiers | SklearnClassifiers
Self = TypeVar("Self", bound="NodeScorer[Any]")


@dataclass(frozen=True)
class NodeScorer(ABC, Generic[CalibratorT]):
    """The part of the `Scorer` protocol that does not depend on the learner.

    A subclass adds `kind`, `scores`, `choices`, `calibrated`, `restore` and the abstract methods.

    Attributes
    ----------
    marginals : Marginals
        The label counts of the training rows.
    classifiers : LinearClassifiers or SklearnClassifiers
        The classifier of each problem.
    calibration : Calibrator
        The map from their margins to probabilities.
    """

    marginals: Marginals
    classifiers: NodeClassifiers
    calibration: CalibratorT

    def at_temperature(self: Self, temperature: float) -> Self:
        """Return a copy whose only calibration is to divide margins by `temperature`."""
        return self.with_calibration(self.calibration.at(temperature))

    def with_calibration(self: Self, calibration: Any) -> Self:
        """Return a copy with another calibration."""
        return replace(self, calibration=calibration)

    @classmethod
    def blend(cls: type[Self], scorers: Sequence[Self], weights: BlockWeights) -> Self:
        """Sum the margins of linear scorers that were fitted to other features of the same rows."""
        first = scorers[0]
        factors = weights.for_classifiers(first._problem_rows)
        summed, bias = 0, np.zeros_like(first.classifiers.bias)
        for scorer, factor in zip(scorers, factors, strict=True):
            summed += sparse.diags(factor) @ scorer.classifiers.weights
            bias += factor * scorer.classifiers.bias
        return replace(
            first, classifiers=LinearClassifiers(first.classifiers.offsets, summed, bias)
        )

    def node_weights(self, nodes: np.ndarray) -> sparse.csr_matrix:
        """Say how much each feature favours each node, given the node's parent."""
        return self._problem_weights(nodes) @ self.classifiers.weights

    def stored(self) -> tuple[dict[str, Any], pa.Table]:
        """Return the calibration's settings, and a table with a row for each problem."""
        table = pa.table({**self._problem_columns(), **self.classifiers.columns()})
        return self.calibration.to_settings(), table

    def _choices(
        self,
        held_out: TrainingBatch,
        row: np.ndarray,
        problem: np.ndarray,
        margins: np.ndarray,
        target: np.ndarray,
        bounds: np.ndarray | None,
    ) -> Choices:
        """Complete the `Choices` whose entries belong to these rows and problems."""
        scale, offset = self._terms
        logits = margins * scale[problem] + offset[problem]
        weight = held_out.weights[row] / held_out.weights.mean()
        n_rows = self._problem_rows[problem]
        return Choices(problem, n_rows, margins, logits, target.astype("f4"), weight, bounds)

    @property
    @abstractmethod
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The calibrated scale and offset of each problem."""

    @property
    @abstractmethod
    def _problem_rows(self) -> np.ndarray:
        """The number of rows that each problem was trained on."""

    @abstractmethod
    def _problem_weights(self, nodes: np.ndarray) -> sparse.csr_matrix:
        """Weigh each problem's margin in each node's score: shape (len(nodes), n_problems)."""

    @abstractmethod
    def _problem_columns(self) -> dict[str, Any]:
        """Return the stored columns that say what each problem stands for."""


def restore_classifiers(offsets: np.ndarray, n_features: int, table: pa.Table) -> NodeClassifiers:
    """Read the classifiers of a stored table. `offsets` bounds their sibling groups."""
    if "estimator" in table.column_names:
        return SklearnClassifiers.restore(offsets, table)
    return LinearClassifiers.restore(offsets, n_features, table)
