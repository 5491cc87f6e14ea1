"""Binary problems in families that share their rows, and fitting them in memory."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

import numpy as np
from scipy import sparse

from hierspark.learners.base.batch import TrainingBatch

Fit = TypeVar("Fit", covariant=True)


class Problems(Protocol):
    """How a learner reduces the hierarchy to binary problems. A *group* is a run of siblings."""

    @property
    def offsets(self) -> np.ndarray:
        """The problems of family f are ``offsets[f]:offsets[f + 1]``."""

    @property
    def family_rows(self) -> np.ndarray:
        """Each family's number of rows, or 0 if it needs no training."""

    @property
    def nested_group_end(self) -> np.ndarray:
        """The rows of family f include those of all families before ``nested_group_end[f]`` after it."""

    def families_of(self, examples: TrainingBatch) -> sparse.csr_matrix:
        """For each row, the families that it takes part in."""

    def signed_costs(self, family: TrainingBatch, group: range) -> np.ndarray:
        """y_i C_i for each of a family's rows and each problem of `group`."""


class Base(Protocol[Fit]):
    """A binary learner."""

    def fit(self, rows: sparse.csr_matrix, signed_costs: np.ndarray, seed: int) -> Fit:
        """A classifier for each column of `signed_costs`."""


def family_of(problems: Problems, group: range) -> int:
    """The family that `group` belongs to."""
    return int(np.searchsorted(problems.offsets, group.start, side="right")) - 1


def fit_groups(
    problems: Problems, base: Base[Fit], examples: TrainingBatch, groups: Iterable[range], seed: int
) -> list[Fit]:
    """Fit each group, from `examples` that include all of its family's rows."""
    order = examples.canonical_order()
    members = problems.families_of(examples)[order].tocsc()
    fits, last = [], None
    for group in groups:
        if (index := family_of(problems, group)) != last:
            rows = members.indices[members.indptr[index] : members.indptr[index + 1]]
            family, last = examples.take(order[rows]), index
        signed_costs = problems.signed_costs(family, group)
        fits.append(base.fit(family.features, signed_costs, seed_of(group, seed)))
    return fits


def seed_of(group: range, seed: int) -> int:
    """A group's own seed, the same in whichever task it is fitted."""
    return (seed + group.start) % 2**32
