"""Converting a column of raw labels to sets of nodes.

A *raw label* is a label as the input has it, as text: a node's id, name or path. The members of
a set are joined by `MEMBER_SEPARATOR`, so that Spark can group by a set as fast as by a single
label. Each distinct member is looked up only once.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hierspark.errors import InputError
from hierspark.labels.label_sets import LabelSets
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher, Matches
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

CHANGED_INPUT = (
    "The input changed while it was being read. Save it as a table first, or wait until it is "
    "complete."
)
_NODES_PER_LOOK_UP = 30  # Arrow hashes this many node ids while Python matches one label


@dataclass(frozen=True)
class LabelCodes:
    """A look-up table from the raw labels that occur in a table to their nodes.

    Attributes
    ----------
    taxonomy : Taxonomy
        The taxonomy that the labels were matched to.
    raw_labels : pyarrow.Array of shape (n_labels,)
        The distinct raw labels that match a node. Sets are split into their members.
    nodes : ndarray of shape (n_labels,)
        The node of each.
    """

    taxonomy: Taxonomy
    raw_labels: pa.Array
    nodes: np.ndarray

    def read(self, labels: pa.Array) -> LabelSets:
        """Convert a column of raw labels. One with an unknown member becomes an invalid set."""
        split = _SplitLabels(labels)
        nodes = np.append(self.nodes, NO_NODE)[_positions(split.members, self.raw_labels)]
        return split.to_sets(self.taxonomy, nodes)

    def encode(self, labels: pa.Array) -> LabelSets:
        """Convert raw labels that were all valid when counted, and raise if one is not."""
        sets = self.read(labels)
        if sets.invalid.any():
            raise InputError(CHANGED_INPUT)
        return sets


def read_predictions(matcher: LabelMatcher, predictions: pa.Array) -> LabelSets:
    """Match and convert raw labels that have no `LabelCodes`, because they were not counted."""
    split = _SplitLabels(predictions)
    return split.to_sets(matcher.taxonomy, match_in_bulk(matcher, split.members).nodes)


def match_in_bulk(matcher: LabelMatcher, labels: pa.Array) -> Matches:
    """Match distinct labels as ``matcher.match`` does, but find many plain ids with Arrow."""
    taxonomy = matcher.taxonomy
    nodes = np.full(len(labels), NO_NODE, np.int32)
    if len(labels) * _NODES_PER_LOOK_UP > len(taxonomy):
        nodes[:] = _positions(labels, pa.array(taxonomy.ids, pa.string()))
        is_alias = pc.is_in(labels, value_set=pa.array(list(taxonomy.aliases), pa.string()))
        nodes[np.asarray(pc.or_(is_alias, pc.utf8_is_space(labels)).fill_null(True))] = NO_NODE
    remaining = np.flatnonzero(nodes == NO_NODE)
    matches = matcher.match(labels.take(remaining).to_pylist())
    corrected = np.zeros(len(nodes), bool)
    nodes[remaining], corrected[remaining] = matches.nodes, matches.corrected
    return Matches(nodes, corrected)


def dictionary_encode(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct texts, null included, and the position of each text among them."""
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    encoded = pc.dictionary_encode(texts.cast(pa.string()), null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy()


def split_members(labels: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return the members of all labels, and the position of the label that each came from.

    A null label has one member, the empty string.
    """
    lists = pc.split_pattern(labels.fill_null(""), MEMBER_SEPARATOR)
    return lists.flatten(), pc.list_parent_indices(lists).to_numpy()


class _SplitLabels:
    """A column of raw labels, split into its distinct `members` so that they can be matched."""

    def __init__(self, labels: pa.Array) -> None:
        self._labels, self._label_of_row = dictionary_encode(labels)
        occurrences, self._label_of_occurrence = split_members(self._labels)
        self.members, self._member_of_occurrence = dictionary_encode(occurrences)

    def to_sets(self, taxonomy: Taxonomy, member_nodes: np.ndarray) -> LabelSets:
        """Rebuild the column from each member's node. `NO_NODE` makes its whole set invalid."""
        nodes, label = member_nodes[self._member_of_occurrence], self._label_of_occurrence
        if len(nodes) == len(self._labels):  # every label has a single member
            sets = LabelSets.of(taxonomy, nodes)
        else:
            valid = ~np.isin(label, label[nodes == NO_NODE])
            entries = np.ones(valid.sum(), bool), (label[valid], nodes[valid])
            shape = len(self._labels), len(taxonomy)
            sets = LabelSets.of(taxonomy, sparse.csr_matrix(entries, shape))
        return LabelSets(taxonomy, sets.distinct, sets.code[self._label_of_row])


def _positions(wanted: pa.Array, known: pa.Array) -> np.ndarray:
    """Find each wanted text among the known ones, or give −1. Neither array has duplicates."""
    if len(known) <= len(wanted):
        return pc.index_in(wanted, value_set=known).fill_null(-1).to_numpy()
    # Building a hash table takes far longer than probing one, so build it from the shorter array.
    positions = np.full(len(wanted) + 1, -1, np.int32)
    positions[_positions(known, wanted)] = np.arange(len(known))
    return positions[:-1]
