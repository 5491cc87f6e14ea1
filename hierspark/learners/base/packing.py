"""Packing binary problems into tasks of even work and bounded memory."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.learners.base.problems import Problems, family_of

SIBLINGS_AT_ONCE = 16  # what the solver fits in one pass over the rows
_GROUP_OVERHEAD = 400  # the work of starting on a group


@dataclass(frozen=True)
class Plan:
    """Each task's groups, the tasks that need each family's rows, and the groups too large."""

    tasks: list[list[range]]
    tasks_of_family: sparse.csr_matrix
    oversized: list[range]

    def with_samples(self, problems: Problems, most_rows: int) -> tuple["Plan", dict[int, float]]:
        """With a task for each oversized group, and the share of its rows that it has room for."""
        rows = problems.family_rows[[family_of(problems, group) for group in self.oversized]]
        plan = self._after(problems, [[group] for group in self.oversized], [])
        return plan, dict(enumerate(most_rows / rows))

    def with_spills(self, problems: Problems, cores: int, most_rows: int) -> tuple["Plan", int]:
        """With tasks for the oversized families of up to `most_rows` rows, and how many those are.

        They come first, the longest foremost, so that the others fill the gaps.
        """
        by_family, too_large = defaultdict[int, list[range]](list), list[range]()
        for group in self.oversized:
            family = family_of(problems, group)
            fits = problems.family_rows[family] <= most_rows
            (by_family[family] if fits else too_large).append(group)
        tasks = [
            groups[first::cores]
            for family, groups in sorted(
                by_family.items(), key=lambda f: -problems.family_rows[f[0]]
            )
            for first in range(min(cores, len(groups)))
        ]
        return self._after(problems, tasks, too_large), len(tasks)

    def _after(self, problems: Problems, tasks: list[list[range]], rest: list[range]) -> "Plan":
        """This plan, after `tasks` that have one family each."""
        families = np.array([family_of(problems, groups[0]) for groups in tasks], int)
        needs = sparse.identity(len(problems.family_rows), bool, "csc")[:, families]
        return Plan(tasks + self.tasks, sparse.hstack([needs, self.tasks_of_family], "csr"), rest)


def pack(
    problems: Problems, cores: int, most_rows: int, group_size: int = SIBLINGS_AT_ONCE
) -> Plan:
    """Cut the groups, in preorder, into tasks of at most `most_rows` rows.

    Preorder keeps a subtree together, so that its rows travel once for all of its nodes, while a
    heavy family spreads over several tasks.
    """
    offsets, family_rows = problems.offsets.tolist(), problems.family_rows
    groups = [
        (family, range(first, min(first + group_size, offsets[family + 1])))
        for family in np.flatnonzero(family_rows).tolist()
        for first in range(offsets[family], offsets[family + 1], group_size)
    ]
    oversized = [group for family, group in groups if family_rows[family] > most_rows]
    groups = [(family, group) for family, group in groups if family_rows[family] <= most_rows]
    families = np.array([family for family, _ in groups], int)
    # A larger family needs more passes, and its weights fall out of the processor's cache.
    work = family_rows[families] * np.log2(family_rows[families] + 1) + _GROUP_OVERHEAD
    shares = (np.cumsum(work) - work / 2) * cores // max(work.sum(), 1)

    tasks: list[list[range]] = []
    task_of_group = []
    share, rows, covered_to, nested_group_end = -1, 0, 0, problems.nested_group_end
    for (family, group), its_share in zip(groups, shares, strict=True):
        rows += family_rows[family] if family >= covered_to else 0
        if its_share != share or rows > most_rows:
            tasks.append([])
            share, rows, covered_to = its_share, family_rows[family], 0
        covered_to = max(covered_to, nested_group_end[family])
        tasks[-1].append(group)
        task_of_group.append(len(tasks) - 1)

    needs = np.ones(len(groups), bool), (families, np.array(task_of_group, int))
    return Plan(tasks, sparse.csr_matrix(needs, (len(family_rows), len(tasks))), oversized)
