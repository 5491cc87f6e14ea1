"""The paper's device for interior labels: their rows move to a leaf added below."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hierspark.labels.label_sets import LabelSets
from hierspark.labels.marginals import Marginals
from hierspark.taxonomy import Taxonomy


@dataclass(frozen=True)
class Relabelling:
    """A taxonomy that may have added leaves, and where the given one's nodes and rows went."""

    given: Taxonomy
    taxonomy: Taxonomy
    node: np.ndarray
    label: np.ndarray

    @staticmethod
    def identity(taxonomy: Taxonomy) -> Relabelling:
        """Every row stays at its node."""
        nodes = np.arange(len(taxonomy), dtype=np.int32)
        return Relabelling(taxonomy, taxonomy, nodes, nodes)

    @staticmethod
    def to_leaves(given: Taxonomy, is_label: np.ndarray) -> Relabelling:
        """Add a leaf ``ID/*`` below each interior node that `is_label`."""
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
        """Whether each node is an added leaf."""
        return ~np.isin(np.arange(len(self.taxonomy)), self.node)

    def marginals(self, given: Marginals) -> Marginals:
        """Marginals over the given taxonomy, with their rows moved."""
        if self.taxonomy is self.given:
            return given
        counts = np.zeros((3, len(self.taxonomy)), given.count.dtype)
        counts[:, self.label] = given.direct_count, given.direct_count, given.count
        counts[1:, self.node] = given.count, given.parents_count
        return Marginals(self.taxonomy, *counts)

    def labels(self, given: LabelSets) -> LabelSets:
        """True labels in the given taxonomy, moved."""
        return given.moved(self.taxonomy, self.label)
