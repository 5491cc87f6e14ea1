"""The binary problems that a learner poses, and fitting them to rows in memory.

Problems are numbered from 0. A *sibling group* is a range of problems that train on the same rows,
such as those of one parent's children. A *chunk* is a range of problems within one sibling group
that are fitted in a single call. A row's *signed cost* in a problem is its weight there: positive
for the positive class, negative for the negative class, and 0 to leave the row out.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np
from scipy import sparse

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch

# The smallest weight that a built-in cost gives a row. An edge that nearly all rows take costs
# almost nothing, yet its classifier must still say when a sibling is the better choice.
MIN_EDGE_COST = 1.0

# Takes an array of rows and an equally long array of sibling groups. Returns, for each such pair
# in turn, the row's margin in each of the group's problems.
Margins = Callable[[np.ndarray, np.ndarray], np.ndarray]

Fit = TypeVar("Fit", covariant=True)


class Problems(Protocol):
    """A learner's reduction of the hierarchy to binary problems."""

    @property
    def marginals(self) -> Marginals:
        """The label counts of the training rows."""

    @property
    def offsets(self) -> np.ndarray:
        """The problems of sibling group g are ``offsets[g]:offsets[g + 1]``."""

    @property
    def group_rows(self) -> np.ndarray:
        """The number of rows of each sibling group, or 0 for a group that needs no training."""

    @property
    def nested_group_end(self) -> np.ndarray:
        """The exclusive end of the sibling groups that are nested in each group.

        For ``g < h < nested_group_end[g]``, every row of group h also belongs to group g.
        """

    def groups_of(self, batch: TrainingBatch) -> sparse.csr_matrix:
        """Mark the sibling groups of each row, in a matrix of shape (n_rows, n_groups)."""

    def signed_costs(self, batch: TrainingBatch, chunk: range) -> np.ndarray:
        """Compute the signed costs, of shape (n_rows, len(chunk)), for rows of `chunk`'s group."""


class BaseClassifier(Protocol[Fit]):
    """A learner of binary problems, such as a linear SVM."""

    def fit(self, rows: sparse.csr_matrix, signed_costs: np.ndarray, seed: int) -> Fit:
        """Fit a classifier to each column of `signed_costs`."""


def group_of(problems: Problems, chunk: range) -> int:
    """Find the sibling group that a chunk belongs to."""
    return int(np.searchsorted(problems.offsets, chunk.start, side="right")) - 1


def chunk_seed(chunk: range, seed: int) -> int:
    """Derive a chunk's own seed, which is the same in whichever task the chunk is fitted.

    The result has 32 bits and no sign, as scikit-learn requires, for any `seed`.
    """
    return (seed + chunk.start) % 2**32


def fit_chunks(
    problems: Problems,
    base: BaseClassifier[Fit],
    batch: TrainingBatch,
    chunks: Iterable[range],
    seed: int,
) -> list[Fit]:
    """Fit chunks of problems to rows in memory.

    Parameters
    ----------
    problems : Problems
        The problems that the chunks refer to.
    base : BaseClassifier
        The learner to fit them with.
    batch : TrainingBatch
        Rows, in any order, that include all the rows of each chunk's sibling group.
    chunks : iterable of range
        The chunks. Consecutive chunks of one group reuse its selection of rows.
    seed : int
        The seed of the training run.

    Returns
    -------
    list
        The result of ``base.fit`` for each chunk.
    """
    if batch.sets is not None:  # closing the sets for each chunk would climb every level each time
        batch = replace(batch, closed=batch.truth(problems.marginals.taxonomy))
    order = batch.canonical_order()
    membership = problems.groups_of(batch)[order].tocsc()
    fits, previous_group = [], None
    for chunk in chunks:
        group = group_of(problems, chunk)
        if group != previous_group:
            rows = membership.indices[membership.indptr[group] : membership.indptr[group + 1]]
            group_batch = batch.take(order[rows])
            previous_group = group
        signed_costs = problems.signed_costs(group_batch, chunk)
        fits.append(base.fit(group_batch.features, signed_costs, chunk_seed(chunk, seed)))
    return fits
