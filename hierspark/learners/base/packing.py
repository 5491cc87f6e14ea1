"""Packing binary problems into tasks of even work and bounded memory.

A *sibling group* is a range of problems that train on the same rows. It is cut into *chunks*,
ranges of problems that are fitted in a single call. A task receives the rows of its chunks' groups.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierspark.learners.base.problems import Problems, group_of

CHUNK_SIZE = 16  # the number of problems that the linear solver fits in one pass over the rows
_CHUNK_OVERHEAD = 400  # the work of starting a chunk


@dataclass(frozen=True)
class Plan:
    """An assignment of chunks to tasks.

    Attributes
    ----------
    tasks : list of list of range
        The chunks of each task.
    tasks_of_group : csr_matrix of shape (n_groups, n_tasks)
        The tasks that need the rows of each sibling group.
    oversized : list of range
        The chunks that no task has, because their rows do not fit in one.
    """

    tasks: list[list[range]]
    tasks_of_group: sparse.csr_matrix
    oversized: list[range]

    def with_samples(self, problems: Problems, max_rows: int) -> tuple[Plan, dict[int, float]]:
        """Give each oversized chunk a task of its own, which fits a sample of `max_rows` rows.

        Returns
        -------
        plan : Plan
            The plan with those tasks first.
        fractions : dict of int to float
            For each such task, the fraction of its group's rows to sample.
        """
        rows = problems.group_rows[[group_of(problems, chunk) for chunk in self.oversized]]
        plan = self._prepend(problems, [[chunk] for chunk in self.oversized], oversized=[])
        return plan, dict(enumerate(max_rows / rows))

    def with_spills(self, problems: Problems, cores: int, max_rows: int) -> tuple[Plan, int]:
        """Add tasks that fit oversized groups from disk, which has room for `max_rows` rows.

        Returns
        -------
        plan : Plan
            The plan with those tasks first, longest first, so that the others fill the gaps.
        n_spilled : int
            The number of such tasks, at most `cores` for each group.
        """
        group_rows = problems.group_rows
        chunks_of_group: dict[int, list[range]] = defaultdict(list)
        oversized = []
        for chunk in self.oversized:
            group = group_of(problems, chunk)
            if group_rows[group] <= max_rows:
                chunks_of_group[group].append(chunk)
            else:
                oversized.append(chunk)
        tasks = []
        for group in sorted(chunks_of_group, key=lambda group: -group_rows[group]):
            chunks = chunks_of_group[group]
            tasks += [chunks[first::cores] for first in range(min(cores, len(chunks)))]
        return self._prepend(problems, tasks, oversized), len(tasks)

    def _prepend(
        self, problems: Problems, tasks: list[list[range]], oversized: list[range]
    ) -> Plan:
        """Put `tasks`, which have one sibling group each, before the tasks of this plan."""
        groups = np.array([group_of(problems, chunks[0]) for chunks in tasks], int)
        needs = sparse.identity(len(problems.group_rows), bool, "csc")[:, groups]
        tasks_of_group = sparse.hstack([needs, self.tasks_of_group], "csr")
        return Plan(tasks + self.tasks, tasks_of_group, oversized)


def pack(problems: Problems, cores: int, max_rows: int, chunk_size: int = CHUNK_SIZE) -> Plan:
    """Cut the problems that need training into chunks, and the chunks into tasks.

    The chunks stay in preorder. That keeps a subtree together, so that its rows are sent once for
    all of its nodes, while a large sibling group is divided among several tasks.

    Parameters
    ----------
    problems : Problems
        The problems to train.
    cores : int
        The number of parts of equal work. A part becomes several tasks if it has too many rows.
    max_rows : int
        The number of rows that fit in a task. Larger groups go to `Plan.oversized`.
    chunk_size : int
        The largest number of problems in a chunk.
    """
    offsets, group_rows = problems.offsets.tolist(), problems.group_rows
    chunks = [
        (group, range(first, min(first + chunk_size, offsets[group + 1])))
        for group in np.flatnonzero(group_rows).tolist()
        for first in range(offsets[group], offsets[group + 1], chunk_size)
    ]
    oversized = [chunk for group, chunk in chunks if group_rows[group] > max_rows]
    chunks = [(group, chunk) for group, chunk in chunks if group_rows[group] <= max_rows]
    groups = np.array([group for group, _ in chunks], int)
    # A larger group needs more passes, and its weights fall out of the processor's cache.
    work = group_rows[groups] * np.log2(group_rows[groups] + 1) + _CHUNK_OVERHEAD
    parts = (np.cumsum(work) - work / 2) * cores // max(work.sum(), 1)

    nested_group_end = problems.nested_group_end
    tasks: list[list[range]] = []
    task_of_chunk = []
    task_part = -1
    task_rows = 0
    covered_end = 0  # the current task already has the rows of the groups before this one
    for (group, chunk), part in zip(chunks, parts, strict=True):
        if group >= covered_end:
            task_rows += group_rows[group]
        if part != task_part or task_rows > max_rows:
            tasks.append([])
            task_part, task_rows, covered_end = part, group_rows[group], 0
        covered_end = max(covered_end, nested_group_end[group])
        tasks[-1].append(chunk)
        task_of_chunk.append(len(tasks) - 1)

    needs = np.ones(len(chunks), bool), (groups, np.array(task_of_chunk, int))
    return Plan(tasks, sparse.csr_matrix(needs, (len(group_rows), len(tasks))), oversized)
