"""The scorer of the split learner: P(v | its parents) sums the classes that hold v."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.compute.csr import runs
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.beam import Margins, among_best, log_sum_exp
from hierspark.learners.base.scorer import Search, at_the_root, with_scores
from hierspark.learners.split.calibration import SplitCalibrator
from hierspark.learners.split.problems import Splits
from hierspark.learners.tree.scorer import NodeClassifiers, restore_classifiers

_MAX_CALIBRATION_ENTRIES = 500_000
_MIN_PROBABILITY = 1e-30  # a sparse matrix would lose a node that was reached at 0


@dataclass(frozen=True)
class SplitScorer:
    """A `Scorer` whose `bank` has a margin for each class of the `splits`."""

    kind: ClassVar[str] = "split"

    splits: Splits
    bank: NodeClassifiers
    calibration: SplitCalibrator

    @property
    def marginals(self) -> Marginals:
        return self.splits.marginals

    def scores(self, features: sparse.csr_matrix, search: Search) -> sparse.csr_matrix:
        families, margins = self.splits.families, self.bank.margins(features)
        shape = features.shape[0], len(self.marginals.taxonomy)
        scores = opened = at_the_root(*shape)
        leads_on = families.parents.getnnz(axis=0) > 0
        for level in self._levels:
            row, split = families.opened_by(opened, level)
            if not len(row):
                break
            given = self._given_parents(margins, row, split, search.top_down)
            p = families.least_parent(scores, row, split)[given.row] * np.minimum(given.data, 1)
            p = np.maximum(p, _MIN_PROBABILITY).astype(np.float32)
            row, node = row[given.row], given.col
            scores = scores + sparse.csr_matrix((p, (row, node)), shape)

            row, node, p = (each[leads_on[node]] for each in (row, node, p))
            on = search.top_down | (p > search.floor) | among_best(p, row, search.width)
            opened = opened + sparse.csr_matrix((np.ones(on.sum()), (row[on], node[on])), shape)
        scores.sort_indices()
        return scores

    def at_temperature(self, temperature: float) -> SplitScorer:
        return self.with_calibration(SplitCalibrator.at(temperature))

    def calibrated(self, held_out: TrainingBatch) -> tuple[SplitScorer, sparse.csr_matrix]:
        splits, truth = self.splits, held_out.truth(self.marginals.taxonomy)
        row, split = splits.families.held_by(truth).nonzero()
        step = 1 + np.diff(splits.offsets)[split].sum() // _MAX_CALIBRATION_ENTRIES
        asked = (row % step == 0) & (splits.family_rows[split] > 0)
        if not asked.any():
            return with_scores(self, held_out)
        margins = self.bank.margins(held_out.features)(row[asked], split[asked])
        classes, bounds = runs(splits.offsets, split[asked])
        row = np.repeat(row[asked], np.diff(bounds))
        weights = held_out.weights[row] / held_out.weights.mean()
        entries = classes, bounds, margins, splits.shares(truth)[row, classes].A1 * weights
        fitted = self.calibration.fitted(splits, self.bank.bias, *entries)
        return with_scores(self.with_calibration(fitted), held_out)

    def with_calibration(self, calibration: SplitCalibrator) -> SplitScorer:
        return replace(self, calibration=calibration)

    def node_weights(self, nodes: np.ndarray) -> sparse.csr_matrix:
        """The mean weights of the classes with the node, less those of its split's others."""
        splits, contrasts = self.splits, np.zeros((len(nodes), len(self.splits.split)))
        for contrast, holds in zip(contrasts, splits.members[:, nodes].T.toarray(), strict=True):
            lacks = np.isin(splits.split, splits.split[holds > 0]) & (holds == 0)
            if lacks.any():
                contrast[:] = np.subtract(
                    *(side * splits.count / (side @ splits.count) for side in (holds, lacks))
                )
        return sparse.csr_matrix(contrasts * self._terms[0]) @ self.bank.weights

    def stored(self) -> tuple[dict[str, Any], pa.Table]:
        members = self.splits.members
        classes = {
            "split": self.splits.split,
            "indices": pa.ListArray.from_arrays(members.indptr, members.indices),
            "count": self.splits.count,
        }
        return asdict(self.calibration), pa.table({**classes, **self.bank.columns()})

    @classmethod
    def restore(
        cls, marginals: Marginals, features: int, settings: dict[str, Any], table: pa.Table
    ) -> SplitScorer:
        split, count = np.array(table["split"]), np.array(table["count"])
        splits = Splits.of(marginals, split, table["indices"].combine_chunks(), count)
        bank = restore_classifiers(splits.offsets, features, table)
        return cls(splits, bank, SplitCalibrator(**settings))

    def _given_parents(
        self, margins: Margins, row: np.ndarray, split: np.ndarray, only_best: bool
    ) -> sparse.coo_matrix:
        """P(node | parents) for each pair; with `only_best`, for its likeliest class's nodes."""
        (scale, offset), members = self._terms, self.splits.members
        classes, bounds = runs(self.splits.offsets, split)
        raw, sizes = margins(row, split) * scale[classes] + offset[classes], np.diff(bounds)
        p = np.exp(raw - np.repeat(log_sum_exp(raw, bounds), sizes))
        parts = np.maximum(p, _MIN_PROBABILITY), classes, bounds
        given = sparse.csr_matrix(parts, (len(row), members.shape[0])) @ members
        if only_best:
            best = np.flatnonzero(raw == np.repeat(np.maximum.reduceat(raw, bounds[:-1]), sizes))
            given = given.multiply(members[classes[best[np.searchsorted(best, bounds[:-1])]]])
        return given.tocoo()

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        return self.calibration.terms(self.splits, self.bank.bias)

    @cached_property
    def _levels(self) -> list[np.ndarray]:
        return self.splits.families.levels(self.marginals.taxonomy)
