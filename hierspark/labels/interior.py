"""Moving rows whose label is an interior node to a leaf that is added below it.

Dekel (2009) assumes that every label is a leaf, and meets that assumption in this way.
``--interior-labels leaf`` asks for it. By default, such rows stay at their node.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hierspark.labels.label_sets import LabelSets
from hierspark.labels.marginals import Marginals
from hierspark.taxonomy import Taxonomy


@dataclass(frozen=True)
class Relabelling:
    """A mapping from a taxonomy to a copy that may have added leaves.

    Attributes
    ----------
    given : Taxonomy
        The original taxonomy.
    taxonomy : Taxonomy
        The taxonomy with the added leaves. It is `given` itself if there are none.
    node : ndarray of shape (n_given_nodes,)
        The index in `taxonomy` of each given node.
    label : ndarray of shape (n_given_nodes,)
        The index in `taxonomy` to which each given node's own rows move.
    """

    given: Taxonomy
    taxonomy: Taxonomy
    node: np.ndarray
    label: np.ndarray

    @staticmethod
    def identity(taxonomy: Taxonomy) -> Relabelling:
        """Return the relabelling that adds no leaf and moves no row."""
        nodes = np.arange(len(taxonomy), dtype=np.int32)
        return Relabelling(taxonomy, taxonomy, nodes, nodes)

    @staticmethod
    def to_leaves(given: Taxonomy, is_label: np.ndarray) -> Relabelling:
        """Add a leaf ``ID/*`` below each interior node for which the mask `is_label` is true."""
        interior = np.flatnonzero(is_label & ~given.is_leaf)
        if not len(interior):
            return Relabelling.identity(given)
        names = dict(zip(given.ids, given.names, strict=True))
        label_ids = given.ids.copy()
        for node in interior:
            label_ids[node] += "/*"
            while label_ids[node] in names:
                label_ids[node] += "*"
            names[label_ids[node]] = f"{given.names[node]} (itself)"
        child, parent = given.edges.nonzero()
        extended = Taxonomy.from_arrow(
            pa.array([*given.ids[child], *label_ids[interior]]),
            pa.array([*given.ids[parent], *given.ids[interior]]),
            names,
        )
        extended = replace(extended, root_added=given.root_added)
        node_of, label_of = (
            np.array([extended.index(i) for i in ids], np.int32) for ids in (given.ids, label_ids)
        )
        return Relabelling(given, extended, node_of, label_of)

    @property
    def is_added(self) -> np.ndarray:
        """The boolean mask of the added leaves, over the nodes of `taxonomy`."""
        return ~np.isin(np.arange(len(self.taxonomy)), self.node)

    def marginals(self, given: Marginals) -> Marginals:
        """Convert marginals over the given taxonomy to marginals over the extended one."""
        if self.taxonomy is self.given:
            return given
        direct_count, count, parents_count = np.zeros((3, len(self.taxonomy)), given.count.dtype)
        # Treat every label as an added leaf, then overwrite the nodes that were there before.
        direct_count[self.label] = count[self.label] = given.direct_count
        parents_count[self.label] = given.count
        count[self.node] = given.count
        parents_count[self.node] = given.parents_count
        return Marginals(self.taxonomy, direct_count, count, parents_count)

    def labels(self, given: LabelSets) -> LabelSets:
        """Convert true labels in the given taxonomy to labels in the extended one."""
        return given.moved(self.taxonomy, self.label)
