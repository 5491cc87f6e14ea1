"""Counting the categories that a classifier invented: its predictions that match no node."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.labels.raw_labels import dictionary_encode, match_in_bulk, split_members
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher

_MAX_COUNTED = 10_000
_MAX_CHARACTERS = 200


@dataclass(frozen=True)
class UnknownPredictions:
    """The commonest predictions that match no node. Null and blank ones are not among them.

    Only `_MAX_COUNTED` are kept, so where a classifier has more, a count may be too low.

    Attributes
    ----------
    table : pyarrow.Table
        The `prediction`, cut to `_MAX_CHARACTERS`, and its number of `rows`, largest first.
    """

    table: pa.Table

    @staticmethod
    def of(matcher: LabelMatcher, raw: pa.ChunkedArray, rows: np.ndarray) -> UnknownPredictions:
        """Count the unknown members of `raw` predictions, each of which stands for its `rows`."""
        occurrences, group = split_members(raw.combine_chunks())
        members, member = dictionary_encode(occurrences)
        is_blank = np.asarray(pc.equal(pc.utf8_trim_whitespace(members), ""), bool)
        is_unknown = (match_in_bulk(matcher, members).nodes == NO_NODE) & ~is_blank
        # A row that repeats a member counts once.
        keys = (group.astype(np.int64) * len(members) + member)[is_unknown[member]]
        group, member = np.divmod(np.unique(keys), max(len(members), 1))
        texts = pc.utf8_slice_codeunits(members, 0, _MAX_CHARACTERS).take(member)
        return _commonest(pa.table({"prediction": texts, "rows": rows[group].astype(np.int64)}))

    def merged(self, other: UnknownPredictions) -> UnknownPredictions:
        """Combine the counts of two parts."""
        return _commonest(pa.concat_tables([self.table, other.table]))


def _commonest(table: pa.Table) -> UnknownPredictions:
    sums = table.group_by("prediction").aggregate([("rows", "sum")])
    table = pa.table({"prediction": sums["prediction"], "rows": sums["rows_sum"]})
    order = pc.sort_indices(table, [("rows", "descending"), ("prediction", "ascending")])
    return UnknownPredictions(table.take(order[:_MAX_COUNTED]))
