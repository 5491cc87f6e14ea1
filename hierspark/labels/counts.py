"""Counting the labels of a table, and reporting those that match no node.

The input is a *grouped table*, with the columns ``label``, ``rows`` (how many rows have that
label) and optionally ``weight`` (their total weight). A label is *raw*: it is the input's own
text, in which the members of a set are joined by `MEMBER_SEPARATOR`.

Counting takes four steps. Steps 1 and 3 may run on parts of the table, whose results are merged.

1. `count_raw_labels` finds the distinct raw labels.
2. `match_labels` finds the node of each, once.
3. `count_nodes` counts the rows of every node.
4. `check_counts` refuses or reports the labels without a node, and gives the `LabelCounts`.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.compute.reduction import Reduce
from hierspark.errors import HiersparkWarning, InputError, format_values
from hierspark.labels.marginals import Marginals
from hierspark.labels.mistaken_labels import refuse_indicator_vectors, set_hint
from hierspark.labels.raw_labels import LabelCodes, dictionary_encode, match_in_bulk, split_members
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

_MAX_RAW_LABELS = 5_000_000
_MAX_LABELS_SHOWN = 5


@dataclass(frozen=True)
class LabelCounts:
    """The counted labels of a table.

    Attributes
    ----------
    codes : LabelCodes
        The node of each raw label that has one.
    marginals : Marginals
        The number of usable rows at each node.
    mass : Marginals
        The weight of those rows. It equals `marginals` if the table has no weights.
    unmatched : pyarrow.Table
        The raw ``label`` and the ``reason`` of each label that matches no node.
    rejected_rows : int
        The number of rows that have such a label.
    """

    codes: LabelCodes
    marginals: Marginals
    mass: Marginals
    unmatched: pa.Table
    rejected_rows: int

    @staticmethod
    def of_unlabelled(taxonomy: Taxonomy, raw_counts: RawLabelCounts) -> LabelCounts:
        """Describe a table in which no row has a label, so that all its rows are rejected."""
        codes = LabelCodes(taxonomy, pa.array([], pa.string()), np.zeros(0, np.int32))
        marginals = Marginals(taxonomy, *np.zeros((3, len(taxonomy)), np.int64))
        unmatched = pa.table({"label": [None, ""], "reason": ["the row has no label"] * 2})
        return LabelCounts(codes, marginals, marginals, unmatched, int(raw_counts.rows.sum()))

    @property
    def rows(self) -> dict[str, int]:
        """The numbers of rows that were ``read``, ``used`` and ``rejected``."""
        used = int(self.marginals.rows)
        return {"read": used + self.rejected_rows, "used": used, "rejected": self.rejected_rows}


@dataclass(frozen=True)
class RawLabelCounts:
    """Distinct raw `labels`, and the number of `rows` that have each."""

    labels: pa.Array
    rows: np.ndarray

    @staticmethod
    def of(labels: pa.Array, rows: np.ndarray) -> RawLabelCounts:
        """Sum the rows of equal labels."""
        distinct, code = dictionary_encode(labels)
        if len(distinct) > _MAX_RAW_LABELS:
            raise InputError(
                f"The labels have over {_MAX_RAW_LABELS:,} distinct values. Check --label-col."
            )
        return RawLabelCounts(distinct, np.bincount(code, rows, len(distinct)).astype(np.int64))

    @property
    def has_labels(self) -> bool:
        """Whether any label is neither null nor empty."""
        return bool(pc.any(pc.not_equal(self.labels, "")).as_py())

    def merged(self, other: RawLabelCounts) -> RawLabelCounts:
        """Add the counts of another part of the table."""
        labels = pa.concat_arrays([self.labels, other.labels])
        return RawLabelCounts.of(labels, np.append(self.rows, other.rows))

    def filter(self, mask: np.ndarray) -> RawLabelCounts:
        """Keep the labels for which `mask` is true."""
        return RawLabelCounts(self.labels.filter(pa.array(mask)), self.rows[mask])

    def commonest_first(self) -> RawLabelCounts:
        """Sort by descending count, and then by label."""
        order = np.lexsort((pc.rank(self.labels).to_numpy(), -self.rows))
        return RawLabelCounts(self.labels.take(order), self.rows[order])


@dataclass(frozen=True)
class MatchedLabels:
    """The result of matching raw labels to nodes.

    Attributes
    ----------
    matcher : LabelMatcher
        The matcher that was used, which can tell why a label has no node.
    codes : LabelCodes
        The labels that match a node.
    unknown, corrected : RawLabelCounts
        The labels that match none, and those that match only loosely, commonest first.
    """

    matcher: LabelMatcher
    codes: LabelCodes
    unknown: RawLabelCounts
    corrected: RawLabelCounts


@dataclass(frozen=True)
class NodeCounts:
    """The counts of one part of a table, without the taxonomy, which would slow their transfer.

    Attributes
    ----------
    rows, weights : list of ndarray of shape (n_nodes,)
        The three arrays of `Marginals`, for the number of rows and for their weight.
    rejected : RawLabelCounts
        The labels with a member that matches no node. Their rows are not counted.
    """

    rows: list[np.ndarray]
    weights: list[np.ndarray]
    rejected: RawLabelCounts


def count_raw_labels(table: pa.Table) -> RawLabelCounts:
    """Count the rows of each raw label in a grouped table, splitting sets into their members."""
    counts = RawLabelCounts.of(table["label"], table["rows"].to_numpy())
    refuse_indicator_vectors(counts.labels, "The labels")
    members, label_of_member = split_members(counts.labels)
    return RawLabelCounts.of(members, counts.rows[label_of_member])


def match_labels(taxonomy: Taxonomy, raw_counts: RawLabelCounts) -> MatchedLabels:
    """Find the node of each distinct raw label. Raise `InputError` if there are no rows."""
    if not raw_counts.rows.sum():
        raise InputError("The input has no rows. Check --input and --where.")
    raw_counts = raw_counts.commonest_first()
    matcher = LabelMatcher(taxonomy)
    matches = match_in_bulk(matcher, raw_counts.labels)
    is_known = matches.nodes != NO_NODE
    return MatchedLabels(
        matcher,
        LabelCodes(taxonomy, raw_counts.filter(is_known).labels, matches.nodes[is_known]),
        unknown=raw_counts.filter(~is_known),
        corrected=raw_counts.filter(matches.corrected),
    )


def count_nodes(codes: LabelCodes, table: pa.Table) -> NodeCounts:
    """Count the rows of each node in a grouped table."""
    sets = codes.read(table["label"])
    is_rejected = sets.invalid[sets.code]
    rows = table["rows"].to_numpy()
    weights = table["weight"].to_numpy() if "weight" in table.column_names else rows

    def sum_by_node(amounts: np.ndarray) -> list[np.ndarray]:
        marginals = Marginals.from_sets(sets, amounts * ~is_rejected)
        return [marginals.direct_count, marginals.count, marginals.parents_count]

    rejected = RawLabelCounts.of(table["label"].filter(pa.array(is_rejected)), rows[is_rejected])
    return NodeCounts(sum_by_node(rows), sum_by_node(weights), rejected)


def check_counts(matched: MatchedLabels, counts: NodeCounts, on_invalid: str) -> LabelCounts:
    """Report the labels that match no node or match only loosely, and assemble the result.

    Parameters
    ----------
    matched, counts
        The results of `match_labels` and `count_nodes` for the whole table.
    on_invalid : {"error", "skip"}
        Whether a label without a node raises `InputError` or only warns. It always raises if no
        usable row is left.
    """
    taxonomy = matched.codes.taxonomy
    marginals, mass = Marginals(taxonomy, *counts.rows), Marginals(taxonomy, *counts.weights)
    rejected = counts.rejected.commonest_first()
    rejected_rows = int(rejected.rows.sum())
    if len(rejected.labels):
        problem = _describe_unknown(matched, rejected_rows)
        if not marginals.rows:
            raise InputError(f"{problem}\nThat is every row. Check --label-col and --taxonomy.")
        if on_invalid == "error":
            raise InputError(
                f"{problem}\nCorrect them, or pass --on-invalid skip to set those rows aside."
            )
        warnings.warn(f"{problem}\nThey were skipped.", HiersparkWarning, stacklevel=2)
    if len(matched.corrected.labels):
        warnings.warn(
            f"{matched.corrected.rows.sum():,} row(s) have a label that matches a node only apart "
            "from case, spaces, Unicode form or leading zeros, and were given that node: "
            f"{format_values(matched.corrected.labels.to_pylist())}.",
            HiersparkWarning,
            stacklevel=2,
        )
    reasons = [_rejection_reason(matched.matcher, label) for label in rejected.labels.to_pylist()]
    unmatched = pa.table({"label": rejected.labels, "reason": pa.array(reasons, pa.string())})
    return LabelCounts(matched.codes, marginals, mass, unmatched, rejected_rows)


def sum_label_counts(reduce: Reduce, taxonomy: Taxonomy, on_invalid: str) -> LabelCounts:
    """Run the four steps on a grouped table whose parts `reduce` maps over and sums."""
    matched = match_labels(taxonomy, reduce(count_raw_labels))
    return check_counts(matched, reduce(partial(count_nodes, matched.codes)), on_invalid)


def _rejection_reason(matcher: LabelMatcher, label: str | None) -> str:
    """Say why a label was rejected. For a set, name its first member without a node."""
    members = (label or "").split(MEMBER_SEPARATOR)
    unknown = members[int(np.argmax(matcher.match(members).nodes == NO_NODE))]
    subject = f"the label {unknown!r}" if len(members) > 1 else "the label"
    return f"{subject} is {matcher.reason(unknown)}"


def _describe_unknown(matched: MatchedLabels, rejected_rows: int) -> str:
    """List the commonest labels without a node, and the nodes that look most like them."""
    matcher, unknown = matched.matcher, matched.unknown
    lines = [f"{rejected_rows:,} row(s) have a label that is not a node of the taxonomy:"]
    labels = unknown.labels[:_MAX_LABELS_SHOWN].to_pylist()
    for label, rows in zip(labels, unknown.rows, strict=False):
        shown = repr(label[:80]) if label else "null"
        nearest = matcher.nearest(label) if label else []
        hint = f"; nearest: {format_values(nearest)}" if nearest else ""
        lines.append(f"  {shown} in {rows:,} row(s): {matcher.reason(label)}{hint}")
    if len(unknown.labels) > len(labels):
        lines.append(f"  and {len(unknown.labels) - len(labels):,} more labels")
    return "\n".join(lines) + set_hint(matcher, labels)
