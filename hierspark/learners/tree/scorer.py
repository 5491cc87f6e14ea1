"""The scorer of one-vs-rest on a tree: a classifier for each branch, and a beam."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.beam import Beam
from hierspark.learners.base.branches import Branches
from hierspark.learners.base.linear_classifiers import LinearClassifiers
from hierspark.learners.base.scorer import Search
from hierspark.learners.base.sklearn_classifiers import SklearnClassifiers
from hierspark.learners.tree.calibration import TreeCalibrator

NodeClassifiers = LinearClassifiers | SklearnClassifiers


def restore_classifiers(offsets: np.ndarray, features: int, table: pa.Table) -> NodeClassifiers:
    """The bank whose `columns` are in `table`."""
    bank = SklearnClassifiers if "estimator" in table.column_names else LinearClassifiers
    return bank.restore(offsets, features, table)


@dataclass(frozen=True)
class TreeScorer:
    """A `Scorer` whose `bank` has a classifier for each of the marginals' `Branches`."""

    kind: ClassVar[str] = "descent"

    marginals: Marginals
    bank: NodeClassifiers
    calibration: TreeCalibrator

    @cached_property
    def branches(self) -> Branches:
        """What the bank's classifiers stand for."""
        return Branches.of(self.marginals)

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        return self.calibration.terms(self.branches, self.bank.bias)

    def scores(self, features: sparse.csr_matrix, search: Search) -> sparse.csr_matrix:
        margins, rows = self.bank.margins(features), features.shape[0]
        beam = Beam.explore(self.branches, margins, *self._terms, rows, search.floor, search.width)
        return beam.scores(self.calibration.sharpness, self.calibration.lookahead)

    def at_temperature(self, temperature: float) -> TreeScorer:
        return self.with_calibration(TreeCalibrator.at(temperature))

    def calibrated(self, held_out: TrainingBatch) -> tuple[TreeScorer, sparse.csr_matrix]:
        margins = self.bank.margins(held_out.features)
        fitted, scores = self.calibration.fitted(self.marginals, margins, self.bank.bias, held_out)
        return self.with_calibration(fitted), scores

    def with_calibration(self, calibration: TreeCalibrator) -> TreeScorer:
        return replace(self, calibration=calibration)

    def node_weights(self, nodes: np.ndarray) -> sparse.csr_matrix:
        leads = np.flatnonzero(~self.branches.is_stop)
        shape = len(self.marginals.taxonomy), len(self.branches)
        scaled = sparse.csr_matrix(
            (self._terms[0][leads], (self.branches.node[leads], leads)), shape
        )
        return scaled[nodes] @ self.bank.weights

    def stored(self) -> tuple[dict[str, Any], pa.Table]:
        places = {"parent": self.branches.parent, "index": self.branches.node}
        return asdict(self.calibration), pa.table({**places, **self.bank.columns()})

    @classmethod
    def restore(
        cls, marginals: Marginals, features: int, settings: dict[str, Any], table: pa.Table
    ) -> TreeScorer:
        bank = restore_classifiers(Branches.of(marginals).offsets, features, table)
        return cls(marginals, bank, TreeCalibrator(**settings))
