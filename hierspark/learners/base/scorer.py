"""The interface of a trained learner: a map from features to a probability for each node.

A node's *score* is the probability that the row's label is that node or lies below it. A taxonomy
can be large, so a scorer searches from the root down and scores only the nodes that it reaches. To
*open* a node is to score its children.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.compute.csr import entry_rows
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.block_weights import BlockWeights
from hierspark.learners.base.calibration import Choices
from hierspark.taxonomy import Taxonomy

Self = TypeVar("Self", bound="Scorer")

BEAM_FLOOR = 0.01  # the default search opens every node that is more probable than this


@dataclass(frozen=True)
class Search:
    """The rule for which nodes a scorer opens.

    Attributes
    ----------
    floor : float
        Open every node whose score is above this.
    width : int
        Also open this many of each row's best nodes on every level.
    top_down : bool
        Make a scorer that chooses among sets of siblings return only the nodes that it chose.
    """

    floor: float = BEAM_FLOOR
    width: int = 1
    top_down: bool = False


EVERYTHING = Search(floor=-1.0)  # opens every node


class Scorer(Protocol):
    """The trained part of a model. `kind` names its class in the stored format."""

    kind: ClassVar[str]

    @property
    def marginals(self) -> Marginals:
        """The label counts of the rows that it was fitted to, those of node texts among them."""

    @property
    def calibration(self) -> Any:
        """The calibrator, which also suits the same learner refitted on more rows."""

    def scores(self, features: sparse.csr_matrix, search: Search) -> sparse.csr_matrix:
        """Score the root and the nodes that a search reaches.

        Parameters
        ----------
        features : csr_matrix of shape (n_rows, n_features)
            The rows to score.
        search : Search
            Which nodes to open.

        Returns
        -------
        csr_matrix of shape (n_rows, n_nodes)
            The scores, as float32 with sorted indices. The ancestors of a node that was reached
            are reached too, and a child's score never exceeds its parent's. A node without
            training rows has the score 0.
        """

    def at_temperature(self: Self, temperature: float) -> Self:
        """Return a copy whose only calibration is to divide margins by `temperature`."""

    def calibrated(self: Self, held_out: TrainingBatch) -> tuple[Self, sparse.csr_matrix]:
        """Return a copy calibrated on rows that it was not trained on, and its scores for them."""

    def with_calibration(self: Self, calibration: Any) -> Self:
        """Return a copy with the calibration of another scorer of the same kind."""

    def choices(self, held_out: TrainingBatch) -> Choices:
        """List the choices that rows made along their true paths, with their scores."""

    @classmethod
    def blend(cls: type[Self], scorers: Sequence[Self], weights: BlockWeights) -> Self:
        """Sum the margins of linear scorers that were fitted to other features of the same rows."""

    def node_weights(self, nodes: np.ndarray) -> sparse.csr_matrix:
        """Say how much each feature favours each node, given the node's parent.

        The result has the shape (len(nodes), n_features).
        """

    def stored(self) -> tuple[dict[str, Any], pa.Table]:
        """Return the stored form: settings for JSON, and a table of weights."""

    @classmethod
    def restore(
        cls: type[Self],
        marginals: Marginals,
        n_features: int,
        settings: dict[str, Any],
        table: pa.Table,
    ) -> Self:
        """Rebuild a scorer from the `settings` and `table` that `stored` returned."""


def root_scores(n_rows: int, n_nodes: int) -> sparse.csr_matrix:
    """Build the scores that a search starts from: 1 for the root, and no other node reached."""
    arrays = np.ones(n_rows, np.float32), np.zeros(n_rows, int), np.arange(n_rows + 1)
    return sparse.csr_matrix(arrays, (n_rows, n_nodes))


def with_scores(scorer: Self, held_out: TrainingBatch) -> tuple[Self, sparse.csr_matrix]:
    """Pair a scorer with its scores for the held-out rows, as `Scorer.calibrated` returns them."""
    return scorer, scorer.scores(held_out.features, Search())


def parent_entries(scores: sparse.csr_matrix, taxonomy: Taxonomy) -> np.ndarray:
    """Find each stored score's parent among the stored scores. The root is its own parent."""
    if scores.shape[0] == 1:
        return scores.indices.searchsorted(taxonomy.parent[scores.indices])
    row_start = entry_rows(scores) * len(taxonomy)
    return (row_start + scores.indices).searchsorted(row_start + taxonomy.parent[scores.indices])


def label_probability(scores: sparse.csr_matrix, parent: np.ndarray) -> np.ndarray:
    """Subtract from each stored score its children's, given the result of `parent_entries`.

    For an opened node or a leaf, that is the probability that the label is exactly this node.
    """
    children_sum = np.bincount(parent, scores.data * (scores.indices > 0), len(scores.data))
    return np.maximum(scores.data - children_sum, 0)
