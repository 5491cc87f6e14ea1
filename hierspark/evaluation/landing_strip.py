"""The landing strip estimator of Dekel (2009), section 4, which uses each row at most once.

The rows are in random order. After a start row S, A rows pass before the first whose label is at or
below S's prediction, and B before the first at or below the common ancestor of that prediction and
S's label. With h the harmonic number, the term h(A) − 2·h(B) is an unbiased estimate of the
augmented risk. The next start is S + A + 2.

The last rows are the *landing strip*. The estimator stops, after T terms, when the next start is
on the strip. It fails if it jumps past the last row.
"""

from dataclasses import dataclass

import numpy as np

from hierspark.labels.marginals import harmonic
from hierspark.taxonomy import Taxonomy

STRIP_FRACTION = 0.25


@dataclass(frozen=True)
class Landing:
    """One classifier's T `terms`, each h(A) − 2·h(B), or None if the estimator failed."""

    terms: np.ndarray | None


def strip_rows(rows: int) -> int:
    """Return the length of the landing strip at the end of `rows` rows."""
    return max(1, int(rows * STRIP_FRACTION))


def land(taxonomy: Taxonomy, labels: np.ndarray, predictions: np.ndarray) -> list[Landing]:
    """Run the estimator for several classifiers.

    Parameters
    ----------
    taxonomy : Taxonomy
        A tree.
    labels : ndarray of shape (n_rows,)
        The true node of each row, in random order.
    predictions : ndarray of shape (n_rows, n_classifiers)
        The predicted nodes.

    Returns
    -------
    list of Landing
        One for each classifier. All that do not fail stop at the smallest of their T's, so that
        they can be compared fairly.
    """
    rows_of_node = taxonomy.closure(labels).tocsc()
    strip_start = len(labels) - strip_rows(len(labels))

    def rows_before_hit(start: int, node: int) -> int | None:
        rows = rows_of_node.indices[rows_of_node.indptr[node] : rows_of_node.indptr[node + 1]]
        hit = rows.searchsorted(np.int32(start), side="right")
        return int(rows[hit]) - start - 1 if hit < len(rows) else None

    def compute_terms(predicted: np.ndarray) -> np.ndarray | None:
        common_ancestor = taxonomy.lowest_common_ancestor(labels, predicted)
        start = 0
        waits: list[tuple[int, int]] = []  # A and B
        while not waits or start + 1 < strip_start:  # the paper counts S from 1
            a = rows_before_hit(start, predicted[start])
            if a is None:
                return None
            waits.append((a, rows_before_hit(start, common_ancestor[start]) or 0))
            start += a + 2
        return harmonic(waits) @ [1, -2]

    runs = [compute_terms(predicted) for predicted in predictions.T]
    common_t = min((len(terms) for terms in runs if terms is not None), default=0)
    return [Landing(None if terms is None else terms[:common_t]) for terms in runs]
