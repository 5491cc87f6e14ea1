"""Finding the most frequent terms, in buckets that can be summed apart.

A term's hash chooses its bucket, and breaks ties, so the result depends on no order of the rows.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from hierspark.features.text_terms import hash_vocabulary

_MAX_UNMERGED = 2_000_000


def by_bucket(counts: pa.Table, buckets: int) -> Iterator[tuple[int, pa.Table]]:
    """The rows of a table of counts that fall in each bucket."""
    bucket = (hash_vocabulary(counts) % np.uint64(buckets)).astype(np.uint16)
    order, ends = np.argsort(bucket, kind="stable"), np.cumsum(np.bincount(bucket))
    for number, rows in enumerate(np.split(order, ends[:-1])):
        if len(rows):
            yield number, counts.take(rows)


def share_of(most: int, buckets: int) -> int:
    """How many terms to keep of a bucket. That it has more of the top `most` is an 8 σ event."""
    mean = most / buckets
    return math.ceil(mean + 8 * math.sqrt(mean) + 32)


def most_frequent(tables: Iterable[pa.Table], most: int | None) -> pa.Table:
    """All terms, or the `most` with the greatest sum of `rows`."""
    held: list[pa.Table] = []
    unmerged = 0
    for table in tables:
        held.append(table)
        if (unmerged := unmerged + len(table)) > _MAX_UNMERGED:
            held, unmerged = [_summed(held, None)], 0
    return _summed(held, most)


def _summed(tables: list[pa.Table], most: int | None) -> pa.Table:
    counts = pa.concat_tables(tables).combine_chunks()
    hashes = hash_vocabulary(counts)
    order = np.argsort(hashes)
    starts = np.flatnonzero(np.append(True, np.diff(hashes[order]) != 0)[: len(order)])
    rows = np.add.reduceat(counts["rows"].to_numpy()[order], starts)
    top = np.argsort(-rows, kind="stable")[:most]
    return counts.drop(["rows"]).take(order[starts[top]]).append_column("rows", pa.array(rows[top]))
