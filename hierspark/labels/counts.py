"""The census of a table's labels: each distinct spelling is matched to its node once.

Labels arrive as text. The members of a set are joined by `MEMBER_SEPARATOR`, so that Spark can
group by a set as fast as by a single label.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.compute.reduction import Reduce
from hierspark.errors import HiersparkWarning, InputError, format_values
from hierspark.labels.label_sets import LabelSets
from hierspark.labels.marginals import Marginals
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher, Matches
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

_MAX_SPELLINGS = 5_000_000
_NODES_IN_ONE_LOOK_UP = 30  # matching one label in Python takes as long as Arrow does for so many


def read_labels(
    taxonomy: Taxonomy, labels: pa.Array, match: Callable[[pa.Array], np.ndarray]
) -> LabelSets:
    """`match` gives the node of each member, or `NO_NODE`, which makes its whole set invalid."""
    spellings, code = _distinct(labels)
    members, owner = _members(spellings)
    nodes = match(members)
    if len(members) == len(spellings):
        sets = LabelSets.of(taxonomy, nodes)
    else:
        valid = ~np.isin(owner, owner[nodes == NO_NODE])
        cells = np.ones(valid.sum(), bool), (owner[valid], nodes[valid])
        sets = LabelSets.of(taxonomy, sparse.csr_matrix(cells, (len(spellings), len(taxonomy))))
    return LabelSets(taxonomy, sets.distinct, sets.code[code])


def read_predictions(matcher: LabelMatcher, predictions: pa.Array) -> LabelSets:
    """Labels that no census has seen."""

    def match(members: pa.Array) -> np.ndarray:
        spellings, code = _distinct(members)
        return _match(matcher, spellings).nodes[code]

    return read_labels(matcher.taxonomy, predictions, match)


@dataclass(frozen=True)
class LabelCodes:
    """The node of each spelling of a single label that occurs and has one."""

    taxonomy: Taxonomy
    spellings: pa.Array
    nodes: np.ndarray

    def read(self, labels: pa.Array) -> LabelSets:
        """Labels, of which some may be invalid."""
        return read_labels(self.taxonomy, labels, self._match)

    def encode(self, labels: pa.Array) -> LabelSets:
        """Labels that the census found valid."""
        sets = self.read(labels)
        if sets.invalid.any():
            raise InputError(
                "The input changed while it was being read. Save it as a table first, or wait "
                "until it is complete."
            )
        return sets

    def _match(self, members: pa.Array) -> np.ndarray:
        distinct, code = _distinct(members)
        return np.append(self.nodes, NO_NODE)[_positions(distinct, self.spellings)[code]]


@dataclass(frozen=True)
class LabelCounts:
    """A table's labels. `mass` is their marginals under row weights, where it has any."""

    codes: LabelCodes
    marginals: Marginals
    mass: Marginals
    unmatched: pa.Table
    rejected_rows: int

    @property
    def rows(self) -> dict[str, int]:
        """The rows read, used and rejected."""
        used = int(self.marginals.rows)
        return {"read": used + self.rejected_rows, "used": used, "rejected": self.rejected_rows}


def sum_label_counts(reduce: Reduce, taxonomy: Taxonomy, on_invalid: str) -> LabelCounts:
    """From a table of ``label``, the ``rows`` that have it, and perhaps their ``weight``."""
    spellings, rows = reduce(_RawLabelCounts.of_members).commonest_first()
    if not rows.sum():
        raise InputError("The input has no rows. Check --input and --where.")
    matcher = LabelMatcher(taxonomy)
    matches = _match(matcher, spellings)
    known = matches.nodes != NO_NODE
    codes = LabelCodes(taxonomy, spellings.filter(pa.array(known)), matches.nodes[known])
    counts, weights, stray = reduce(lambda table: _count(codes, table))
    marginals, mass = Marginals(taxonomy, *counts), Marginals(taxonomy, *weights)
    unmatched, unmatched_rows = stray.commonest_first()

    if len(unmatched):
        members = spellings.filter(pa.array(~known)).to_pylist()
        problem = _describe(matcher, unmatched_rows.sum(), members, rows[~known])
        if not marginals.rows:
            raise InputError(f"{problem}\nThat is every row. Check --label-col and --taxonomy.")
        if on_invalid == "error":
            raise InputError(
                f"{problem}\nCorrect them, or pass --on-invalid skip to set those rows aside."
            )
        warnings.warn(f"{problem}\nThey were skipped.", HiersparkWarning, stacklevel=2)
    if matches.corrected.any():
        warnings.warn(
            f"{rows[matches.corrected].sum():,} row(s) have a label that matches a node only apart "
            "from case, spaces, Unicode form or leading zeros, and were given that node: "
            f"{format_values(spellings.filter(pa.array(matches.corrected)).to_pylist())}.",
            HiersparkWarning,
            stacklevel=2,
        )
    reasons = pa.array([_reason(matcher, label) for label in unmatched.to_pylist()], pa.string())
    rejected = pa.table({"label": unmatched, "reason": reasons})
    return LabelCounts(codes, marginals, mass, rejected, int(unmatched_rows.sum()))


@dataclass(frozen=True)
class _RawLabelCounts:
    """Distinct texts, and the rows with each."""

    texts: pa.Array
    rows: np.ndarray

    @staticmethod
    def of(texts: pa.Array, rows: np.ndarray) -> _RawLabelCounts:
        distinct, code = _distinct(texts)
        if len(distinct) > _MAX_SPELLINGS:
            raise InputError(
                f"The labels have over {_MAX_SPELLINGS:,} distinct values. Check --label-col."
            )
        return _RawLabelCounts(distinct, np.bincount(code, rows, len(distinct)).astype(np.int64))

    @staticmethod
    def of_members(table: pa.Table) -> _RawLabelCounts:
        labels = _RawLabelCounts.of(table["label"], table["rows"].to_numpy())
        members, owner = _members(labels.texts)
        return _RawLabelCounts.of(members, labels.rows[owner])

    def merged(self, other: _RawLabelCounts) -> _RawLabelCounts:
        return _RawLabelCounts.of(
            pa.concat_arrays([self.texts, other.texts]), np.append(self.rows, other.rows)
        )

    def commonest_first(self) -> tuple[pa.Array, np.ndarray]:
        order = np.lexsort((pc.rank(self.texts).to_numpy(), -self.rows))
        return self.texts.take(order), self.rows[order]


def _count(codes: LabelCodes, table: pa.Table) -> list:
    """Bare arrays, since marginals would take the taxonomy along from every task."""
    sets, rows = codes.read(table["label"]), table["rows"].to_numpy()
    stray = sets.invalid[sets.code]
    weights = table["weight"].to_numpy() if "weight" in table.column_names else rows
    marginals = (Marginals.from_sets(sets, each * ~stray) for each in (rows, weights))
    counts = [[each.direct_count, each.count, each.parents_count] for each in marginals]
    return [*counts, _RawLabelCounts.of(table["label"].filter(pa.array(stray)), rows[stray])]


def _match(matcher: LabelMatcher, spellings: pa.Array) -> Matches:
    """As ``matcher.match``, but where the spellings are many, plain ids are found all at once."""
    taxonomy, nodes = matcher.taxonomy, np.full(len(spellings), NO_NODE, np.int32)
    if len(spellings) * _NODES_IN_ONE_LOOK_UP > len(taxonomy):
        nodes[:] = _positions(spellings, pa.array(taxonomy.ids, pa.string()))
        is_alias = pc.is_in(spellings, value_set=pa.array(list(taxonomy.aliases), pa.string()))
        nodes[np.asarray(pc.or_(is_alias, pc.utf8_is_space(spellings)).fill_null(True))] = NO_NODE
    rest, corrected = np.flatnonzero(nodes == NO_NODE), np.zeros(len(nodes), bool)
    slow = matcher.match(spellings.take(rest).to_pylist())
    nodes[rest], corrected[rest] = slow.nodes, slow.corrected
    return Matches(nodes, corrected)


def _positions(wanted: pa.Array, known: pa.Array) -> np.ndarray:
    """Where each text is among the `known`, or −1. Neither array repeats a text."""
    if len(known) <= len(wanted):
        return pc.index_in(wanted, value_set=known).fill_null(-1).to_numpy()
    # Building a hash table takes far longer than probing one, so it is built of the fewer.
    positions = np.full(len(wanted) + 1, -1, np.int32)
    positions[_positions(known, wanted)] = np.arange(len(known))
    return positions[:-1]


def _distinct(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    encoded = pc.dictionary_encode(texts.cast(pa.string()), null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy()


def _members(spellings: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """All members, and the spelling that each came from. A null has one, which is empty."""
    lists = pc.split_pattern(spellings.fill_null(""), MEMBER_SEPARATOR)
    return lists.flatten(), pc.list_parent_indices(lists).to_numpy()


def _reason(matcher: LabelMatcher, label: str | None) -> str:
    members = (label or "").split(MEMBER_SEPARATOR)
    stray = members[int(np.argmax(matcher.match(members).nodes == NO_NODE))]
    return f"the label {repr(stray) + ' ' if len(members) > 1 else ''}is {matcher.reason(stray)}"


def _describe(matcher: LabelMatcher, total: int, stray: list[str], rows: np.ndarray) -> str:
    lines = [f"{total:,} row(s) have a label that is not a node of the taxonomy:"]
    for label, count in zip(stray[:5], rows, strict=False):
        shown, nearest = (repr(label[:80]), matcher.nearest(label)) if label else ("null", [])
        hint = f"; nearest: {format_values(nearest)}" if nearest else ""
        lines.append(f"  {shown} in {count:,} row(s): {matcher.reason(label)}{hint}")
    if len(stray) > 5:
        lines.append(f"  and {len(stray) - 5:,} more labels")
    return "\n".join(lines)
