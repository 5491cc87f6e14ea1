"""The scorer for label sets and DAGs: P(v) = P(v | its parents) × the least of their P's."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from scipy import sparse, special

from hierspark.compute.csr import runs
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.scorer import Search, at_the_root, with_scores
from hierspark.learners.multilabel.calibration import PlattCalibrator
from hierspark.learners.multilabel.problems import Conditionals, SiblingGroups
from hierspark.learners.tree.scorer import NodeClassifiers, restore_classifiers

_MAX_CALIBRATION_ENTRIES = 500_000


@dataclass(frozen=True)
class MultilabelScorer:
    """A `Scorer` whose `bank` has a classifier for each node of the marginals' `SiblingGroups`."""

    kind: ClassVar[str] = "conditional"

    marginals: Marginals
    bank: NodeClassifiers
    calibration: PlattCalibrator

    def scores(self, features: sparse.csr_matrix, search: Search) -> sparse.csr_matrix:
        families, margins, (scale, offset) = (
            self._families,
            self.bank.margins(features),
            self._terms,
        )
        scores = at_the_root(features.shape[0], len(self.marginals.taxonomy))
        # A level's families wait only for nodes of the levels above.
        for level in self._levels:
            row, family = families.opened_by(scores > max(search.floor, 0), level)
            if not len(row):
                break
            problem, bounds = runs(families.offsets, family)
            conditional = special.expit(margins(row, family) * scale[problem] + offset[problem])
            p = np.repeat(families.least_parent(scores, row, family), np.diff(bounds)) * conditional
            places = np.repeat(row, np.diff(bounds)), families.node[problem]
            scores += sparse.csr_matrix((p.astype(np.float32), places), scores.shape)
        scores.sort_indices()
        return scores

    def at_temperature(self, temperature: float) -> MultilabelScorer:
        return self.with_calibration(PlattCalibrator.at(temperature))

    def calibrated(self, held_out: TrainingBatch) -> tuple[MultilabelScorer, sparse.csr_matrix]:
        truth = held_out.truth(self.marginals.taxonomy)
        row, family = self._families.held_by(truth).nonzero()
        step = 1 + np.diff(self._families.offsets)[family].sum() // _MAX_CALIBRATION_ENTRIES
        row, family = row[row % step == 0], family[row % step == 0]
        problem, bounds = runs(self._families.offsets, family)
        asked = ~self._problems.is_certain[problem]
        if not asked.any():
            return with_scores(self, held_out)
        margins = self.bank.margins(held_out.features)(row, family)[asked]
        row, problem = np.repeat(row, np.diff(bounds))[asked], problem[asked]
        nodes, weights = (
            self._families.node[problem],
            held_out.weights[row] / held_out.weights.mean(),
        )
        entries = nodes, self.bank.bias[problem], margins, truth[row, nodes].A1, weights
        fitted = self.calibration.fitted(self.marginals, *entries)
        return with_scores(self.with_calibration(fitted), held_out)

    def with_calibration(self, calibration: PlattCalibrator) -> MultilabelScorer:
        return replace(self, calibration=calibration)

    def node_weights(self, nodes: np.ndarray) -> sparse.csr_matrix:
        problems = self._families.node, np.arange(len(self._families.node))
        scaled = sparse.csr_matrix(
            (self._terms[0], problems), (len(self.marginals.taxonomy), len(problems[1]))
        )
        return scaled[nodes] @ self.bank.weights

    def stored(self) -> tuple[dict[str, Any], pa.Table]:
        return asdict(self.calibration), pa.table(
            {"index": self._families.node, **self.bank.columns()}
        )

    @classmethod
    def restore(
        cls, marginals: Marginals, features: int, settings: dict[str, Any], table: pa.Table
    ) -> MultilabelScorer:
        return cls(
            marginals,
            restore_classifiers(SiblingGroups.of(marginals).offsets, features, table),
            PlattCalibrator(**settings),
        )

    @cached_property
    def _problems(self) -> Conditionals:
        return Conditionals(self.marginals, by_cost=False)

    @property
    def _families(self) -> SiblingGroups:
        return self._problems.families

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        scale, offset = self.calibration.terms(self.marginals, self._families.node, self.bank.bias)
        return scale, np.where(self._problems.is_certain, np.inf, offset)

    @cached_property
    def _levels(self) -> list[np.ndarray]:
        return self._families.levels(self.marginals.taxonomy)
