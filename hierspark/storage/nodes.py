"""The ``nodes/`` table: a taxonomy with its marginals."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError
from hierspark.io.location import Location
from hierspark.io.stored_output import StoredOutput
from hierspark.labels.interior import Relabelling
from hierspark.labels.marginals import Marginals
from hierspark.taxonomy import Taxonomy

NODES = "nodes"
_COUNTS = ("direct_count", "count", "parents_count")


@dataclass(frozen=True)
class Nodes:
    """Counts over the user's taxonomy, and the leaves and pseudo-counts to add to them."""

    given: Marginals
    relabelling: Relabelling
    smoothing: float = 0.0

    @staticmethod
    def plain(marginals: Marginals) -> "Nodes":
        """With nothing added."""
        return Nodes(marginals, Relabelling.identity(marginals.taxonomy))

    @cached_property
    def marginals(self) -> Marginals:
        """What weighs the edges: the counts with added leaves and smoothing."""
        return self.relabelling.marginals(self.given).smoothed(self.smoothing)

    def table(self) -> pa.Table:
        """A row for each node. Counts are real rows; p and the weights include smoothing."""
        counted, smoothed = self.relabelling.marginals(self.given), self.marginals
        taxonomy, edges = counted.taxonomy, counted.taxonomy.edges
        ids = pa.array(taxonomy.ids, pa.string())
        added = self.relabelling.is_added.copy()
        added[0] = taxonomy.root_added
        return pa.table(
            {
                "index": np.arange(len(taxonomy), dtype=np.int32),
                "node": ids,
                "name": pa.array(taxonomy.names, pa.string()),
                "parents": pa.ListArray.from_arrays(edges.indptr, ids.take(edges.indices)),
                "depth": taxonomy.depth,
                **{name: getattr(counted, name).astype(np.int64) for name in _COUNTS},
                "p": smoothed.p,
                "information": smoothed.information,
                "edge_weight": smoothed.edge_weight,
                "pseudo_count": taxonomy.is_leaf * float(self.smoothing),
                "added": added,
            }
        )

    def facts(self) -> dict[str, Any]:
        """What ``run.json`` says of them."""
        return {
            "taxonomy_fingerprint": self.given.taxonomy.fingerprint,
            "marginals_fingerprint": self.marginals.fingerprint,
        }

    @staticmethod
    def from_table(table: pa.Table) -> "Nodes":
        """The inverse of `table`."""
        needed = {"index", "node", "name", "parents", "pseudo_count", "added", *_COUNTS}
        if missing := needed - set(table.column_names):
            raise InputError(
                f"These marginals lack the column {min(missing)!r}. "
                "Pass the whole table that the marginals job or label_marginals gave."
            )
        table = table.sort_by("index")
        smoothing = pc.max(table["pseudo_count"]).as_py()
        added = table["added"].to_numpy().copy()
        root_added, added[0] = bool(added[0]), False
        taxonomy = _taxonomy(table.filter(pa.array(~added)), root_added)
        own = table.filter(pa.array(~added))
        order = np.argsort([taxonomy.index(node) for node in own["node"].to_pylist()])
        given = Marginals(taxonomy, *(own[name].to_numpy()[order] for name in _COUNTS))
        # The rows of an added leaf go back to the node above it.
        has_leaf = np.zeros(len(taxonomy), bool)
        for leaf in table.filter(pa.array(added)).to_pylist():
            node = taxonomy.index(leaf["parents"][0])
            given.direct_count[node], has_leaf[node] = leaf["direct_count"], True
        return Nodes(given, Relabelling.to_leaves(taxonomy, has_leaf), smoothing)

    @staticmethod
    def read(output: Location) -> "Nodes":
        """From the output of any job that writes ``nodes/``."""
        return Nodes.from_table(StoredOutput.open(output, needs=NODES).read_table(NODES))


def _taxonomy(table: pa.Table, root_added: bool) -> Taxonomy:
    ids, parents = table["node"].combine_chunks(), table["parents"].combine_chunks()
    taxonomy = Taxonomy.from_arrow(
        pa.concat_arrays([ids[:1], ids.take(pc.list_parent_indices(parents))]),
        pa.concat_arrays([pa.nulls(1, ids.type), parents.flatten()]),
        dict(zip(ids.to_pylist(), table["name"].to_pylist(), strict=True)),
    )
    return replace(taxonomy, root_added=root_added)
