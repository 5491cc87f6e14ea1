"""The sequential estimator of Dekel's section 4, which uses each row at most once."""

from dataclasses import dataclass

import numpy as np

from hierspark.labels.marginals import harmonic
from hierspark.taxonomy import Taxonomy

STRIP_SHARE = 0.25


@dataclass(frozen=True)
class Landing:
    """One classifier's terms L_i = h(A) − 2 h(B), each unbiased for R̄; None if it failed."""

    terms: np.ndarray | None


def strip_rows(rows: int) -> int:
    """l, the length of the landing strip at the end of `rows` rows."""
    return max(1, int(rows * STRIP_SHARE))


def land(taxonomy: Taxonomy, labels: np.ndarray, predictions: np.ndarray) -> list[Landing]:
    """Estimate for each column of `predictions`, on rows in random order.

    From a start S, A rows pass before the first under the prediction, and B before the first under
    its common ancestor with the truth. The next start is S + A + 2, and T is the first t whose next
    start is on the strip. A jump past the last row is a failure. All that do not fail stop at the
    least of their T's, so that they are compared on equal terms.
    """
    hits = taxonomy.closure(labels).tocsc()

    def rows_before_hit(start: int, node: int) -> int | None:
        rows = hits.indices[hits.indptr[node] : hits.indptr[node + 1]]
        after = rows.searchsorted(np.int32(start), side="right")
        return int(rows[after]) - start - 1 if after < len(rows) else None

    def jumps(predicted: np.ndarray) -> np.ndarray | None:
        common = taxonomy.lowest_common_ancestor(labels, predicted)
        start = 0
        passed: list[tuple[int, int]] = []
        while not passed or start + 1 < len(labels) - strip_rows(len(labels)):  # S counts from 1
            a = rows_before_hit(start, predicted[start])
            if a is None:
                return None
            passed.append((a, rows_before_hit(start, common[start]) or 0))
            start += a + 2
        return harmonic(passed) @ [1, -2]

    runs = [jumps(predicted) for predicted in predictions.T]
    common_t = min((len(run) for run in runs if run is not None), default=0)
    return [Landing(None if run is None else run[:common_t]) for run in runs]
