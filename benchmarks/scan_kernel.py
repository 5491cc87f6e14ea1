"""The scan against a compiled, literal Figure 2: one core, one permutation, 1,111 nodes."""

import numpy as np
from harness import full_tree, medians, print_table, zipf
from numba import njit

from hierspark.labels.marginals import Marginals, harmonic
from hierspark.loss.permutations import Permutations
from hierspark.loss.scan import CompiledScan, NumpyScan, Scan

ROWS, LITERAL_ROWS, BATCH = 100_000, 1_000, 1_000


@njit
def figure_2(labels: np.ndarray, end: np.ndarray, common: np.ndarray, h: np.ndarray) -> np.ndarray:
    """As printed: for each row a new permutation, and for each node two scans of it."""
    costs = np.empty((LITERAL_ROWS, len(end)), np.float32)
    for i in range(LITERAL_ROWS):
        others = np.random.permutation(np.concatenate((labels[:i], labels[i + 1 :])))
        for u in range(len(end)):
            a = b = 0
            while a < len(others) and not u <= others[a] < end[u]:
                a += 1
            v = common[labels[i], u]
            while b < len(others) and not v <= others[b] < end[v]:
                b += 1
            costs[i, u] = h[a] - h[b]
    return costs


def main() -> None:
    taxonomy = full_tree(10, 10, 10)
    nodes = np.arange(len(taxonomy))
    labels = np.random.default_rng(0).choice(nodes, ROWS, p=zipf(taxonomy)).astype(np.int32)
    table = Marginals.from_counts(taxonomy, np.bincount(labels, minlength=len(nodes)))
    tables = (
        taxonomy.subtree_end,
        taxonomy.lowest_common_ancestor(nodes[:, None], nodes),
        harmonic(np.arange(ROWS)),
    )

    def scan(scan_type: type[Scan]) -> None:
        for number, block in enumerate(np.split(labels, 2)):
            sweep = scan_type(taxonomy, Permutations.draw(table, block, 1, 0, number), "calibrated")
            for _ in range(len(block) // BATCH):
                sweep.dense(BATCH)

    times = medians(
        {
            "literal Figure 2, compiled": lambda: figure_2(labels, *tables),
            "scan, compiled": lambda: scan(CompiledScan),
            "scan, NumPy": lambda: scan(NumpyScan),
        }
    )
    counts = LITERAL_ROWS, ROWS, ROWS
    rates = [
        rows * len(nodes) / time / 1e6 for rows, time in zip(counts, times.values(), strict=True)
    ]
    print_table(
        ["kernel", "million cells/s", "times the literal"],
        [[name, rate, round(rate / rates[0])] for name, rate in zip(times, rates, strict=True)],
    )


if __name__ == "__main__":
    main()
