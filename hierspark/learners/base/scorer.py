"""What every learner gives: a way from features to the probabilities of subtrees."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.beam import BEAM_FLOOR

Self = TypeVar("Self", bound="Scorer")


@dataclass(frozen=True)
class Search:
    """Whose children are scored: all nodes above `floor`, and the `width` best of each level.

    With `top_down`, a scorer that chooses among sets of siblings gives only the nodes it chose.
    """

    floor: float = BEAM_FLOOR
    width: int = 1
    top_down: bool = False


EVERYTHING = Search(floor=-1.0)


def at_the_root(rows: int, nodes: int) -> sparse.csr_matrix:
    """Where every search starts: the root is certain, and nothing else is reached."""
    parts = np.ones(rows, np.float32), np.zeros(rows, int), np.arange(rows + 1)
    return sparse.csr_matrix(parts, (rows, nodes))


class Scorer(Protocol):
    """The trained part of a model. `kind` names it in the stored format."""

    kind: ClassVar[str]

    @property
    def marginals(self) -> Marginals:
        """Of the rows that it was trained on."""

    @property
    def calibration(self) -> Any:
        """A frozen dataclass of a few numbers, which also suit a refit on more rows."""

    def scores(self, features: sparse.csr_matrix, search: Search) -> sparse.csr_matrix:
        """P(subtree | x), float32 with sorted indices, for the root and the nodes reached.

        The ancestors of a node reached are reached too, and a child never exceeds its parent. A
        node without training rows has the probability 0.
        """

    def at_temperature(self: Self, temperature: float) -> Self:
        """With scores divided by `temperature`, and no other calibration."""

    def calibrated(self: Self, held_out: TrainingBatch) -> tuple[Self, sparse.csr_matrix]:
        """With its calibration fitted to rows that it was not trained on, and its scores there."""

    def with_calibration(self: Self, calibration: Any) -> Self:
        """With the `calibration` of another scorer of its kind."""

    def node_weights(self, nodes: np.ndarray) -> sparse.csr_matrix:
        """For each node, how much each feature favours it, given its parent."""

    def stored(self) -> tuple[dict[str, Any], pa.Table]:
        """Settings for JSON, and a table."""

    @classmethod
    def restore(
        cls: type[Self],
        marginals: Marginals,
        features: int,
        settings: dict[str, Any],
        table: pa.Table,
    ) -> Self:
        """The inverse of `stored`."""


def with_scores(scorer: Self, held_out: TrainingBatch) -> tuple[Self, sparse.csr_matrix]:
    """The result of `Scorer.calibrated`, where the fit did not leave the scores behind."""
    return scorer, scorer.scores(held_out.features, Search())
