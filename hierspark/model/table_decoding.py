"""Decoding by a table of the cost of each node for each label, as `--costs-col` gives one."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from hierspark.learners.base.scorer import EVERYTHING, label_probability, parent_entries
from hierspark.model.decoding import Decoder

_TIE = 1e-6  # costs that differ by less than this fraction of the row's range are equal


@dataclass(frozen=True, kw_only=True)
class TableDecoder(Decoder):
    """A `Decoder` of the node with the least expected cost, for costs of any form.

    `threshold`, `min_mass` and `leaves_only` limit the nodes among which it chooses.

    Attributes
    ----------
    label_costs : ndarray of shape (n_labels, n_nodes)
        The cost of predicting each node, for each node that labels a training row or,
        in a migrated model, is a new label.
    """

    floor: ClassVar[float] = EVERYTHING.floor

    label_costs: np.ndarray

    def decode(self, scores: sparse.csr_matrix) -> np.ndarray:
        """Return each row's best node. Of equally good ones, the deepest that is probable."""
        taxonomy = self.marginals.taxonomy
        p_label = label_probability(scores, parent_entries(scores, taxonomy))
        by_node = sparse.csr_matrix((p_label, scores.indices, scores.indptr), scores.shape)
        expected = by_node[:, self._known.direct_count > 0].toarray() @ self.label_costs
        tolerance = _TIE * np.ptp(expected, axis=1, keepdims=True)
        p = scores.toarray()
        is_answer = self.is_label if self.leaves_only else self.is_allowed
        expected[~is_answer | (p < np.float32(self.threshold or 0))] = np.inf
        is_best = expected <= expected.min(axis=1, keepdims=True) + tolerance
        return np.where(is_best, p + taxonomy.depth * (p > 0.5), -1).argmax(axis=1)
