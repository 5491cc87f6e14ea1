"""Finding the most frequent terms, in buckets that different tasks can sum.

A table of *counts* has the columns `field`, `kind` and `term`, which identify a term, and `rows`,
the number of rows that contain it. A term may be listed more than once. Its hash chooses its
bucket and breaks ties, so the result does not depend on the order of the rows.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from hierspark.features.text_terms import hash_vocabulary

_MAX_UNMERGED = 2_000_000  # table rows that are held before their repeats are summed


def split_by_bucket(counts: pa.Table, n_buckets: int) -> Iterator[tuple[int, pa.Table]]:
    """Yield the number and the counts of each non-empty bucket, of at most 65,536 buckets."""
    buckets = (hash_vocabulary(counts) % np.uint64(n_buckets)).astype(np.uint16)
    order, ends = np.argsort(buckets, kind="stable"), np.cumsum(np.bincount(buckets))
    for bucket, positions in enumerate(np.split(order, ends[:-1])):
        if len(positions):
            yield bucket, counts.take(positions)


def terms_per_bucket(max_terms: int, n_buckets: int) -> int:
    """Return how many terms each bucket must keep for the overall top `max_terms` to survive.

    The number of those that hash to one bucket is binomial. This is eight standard deviations
    above its mean, with an allowance for small means.
    """
    mean = max_terms / n_buckets
    return math.ceil(mean + 8 * math.sqrt(mean) + 32)


def most_frequent(tables: Iterable[pa.Table], max_terms: int | None = None) -> pa.Table:
    """Sum one or more tables of counts, and return the top `max_terms`, or by default all."""
    pending: list[pa.Table] = []
    n_unmerged = 0
    for table in tables:
        pending.append(table)
        n_unmerged += len(table)
        if n_unmerged > _MAX_UNMERGED:
            pending, n_unmerged = [_sum_counts(pending)], 0
    return _sum_counts(pending, max_terms)


def _sum_counts(tables: list[pa.Table], max_terms: int | None = None) -> pa.Table:
    """Return one row for each of the top `max_terms`, most frequent first."""
    counts = pa.concat_tables(tables).combine_chunks()
    hashes = hash_vocabulary(counts)
    order = np.argsort(hashes)
    is_first = np.append(True, np.diff(hashes[order]) != 0)[: len(order)]
    starts = np.flatnonzero(is_first)
    totals = np.add.reduceat(counts["rows"].to_numpy()[order], starts)
    top = np.argsort(-totals, kind="stable")[:max_terms]
    terms = counts.drop(["rows"]).take(order[starts[top]])
    return terms.append_column("rows", pa.array(totals[top]))
