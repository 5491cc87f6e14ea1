"""Packing the branches' problems into tasks of even work and bounded memory."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.core.branches import Branches
from hierspark.core.marginals import Marginals

SIBLINGS_AT_ONCE = 16  # what the solver fits in one pass over the rows
_GROUP_OVERHEAD = 100  # the cost of starting on a group, in rows


@dataclass(frozen=True)
class Plan:
    """Each task's groups of sibling branches, and a matrix of the tasks that need each node."""

    tasks: list[list[range]]
    tasks_of_parent: sparse.csr_matrix


def pack(marginals: Marginals, branches: Branches, cores: int, most_rows: int) -> Plan:
    """Cut the groups, in preorder, into tasks.

    Preorder keeps a subtree together, so that its rows travel once for all of its nodes, while a
    heavy family spreads over several tasks.
    """
    groups = [
        range(first, min(first + SIBLINGS_AT_ONCE, branches.offsets[parent + 1]))
        for parent in np.unique(branches.parent[branches.is_trained])
        for first in range(branches.offsets[parent], branches.offsets[parent + 1], SIBLINGS_AT_ONCE)
    ]
    parents = branches.parent[[group.start for group in groups]]
    work = marginals.count[parents] + _GROUP_OVERHEAD
    shares = (np.cumsum(work) - work / 2) * cores // max(work.sum(), 1)

    tasks: list[list[range]] = []
    task_of_group = []
    share, rows, covered_to = -1, 0, 0
    for group, parent, its_share in zip(groups, parents, shares, strict=True):
        new_rows = marginals.count[parent] if parent >= covered_to else 0
        if its_share != share or (new_rows and rows + new_rows > most_rows):
            tasks.append([])
            share, rows, covered_to, new_rows = its_share, 0, 0, marginals.count[parent]
        rows += new_rows
        covered_to = max(covered_to, marginals.taxonomy.subtree_end[parent])
        tasks[-1].append(group)
        task_of_group.append(len(tasks) - 1)

    needs = np.ones(len(groups), bool), (parents, np.array(task_of_group, int))
    return Plan(tasks, sparse.csr_matrix(needs, (len(marginals.taxonomy), len(tasks))))
