"""The `nodes/` table of an output: a taxonomy with its *marginals*, the label counts of its nodes.

The table has a row for each node. Its columns are part of the stored format:

| column | value |
|---|---|
| `index`, `node`, `name` | the node's position (0 for the root), id and name |
| `parents`, `depth` | the ids of its parents, and its depth |
| `direct_count` | the number of rows that have the node as a most specific label |
| `count` | the number of rows labelled with the node or with one below it |
| `parents_count` | the number of rows that are counted under all of its parents |
| `p` | the fraction of rows that are counted under the node |
| `information` | the estimate of −log p(node) |
| `edge_weight` | the estimate of −log p(node given its parents) |
| `pseudo_count` | the smoothing, on leaves; otherwise 0 |
| `added` | whether hierspark added the node: a common root, or a leaf for an interior label |

The three counts are of real rows, while `p`, `information` and `edge_weight` include smoothing.

Labels often name the nodes of a taxonomy in RDF by short forms, so only its table has two more:

| column | value |
|---|---|
| `aliases` | the node's notations and local name, and those and the IRIs of what it replaced |
| `unusable_ids` | in the root's row, each `id` that stands for no single node, with the `reason` |
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError
from hierspark.io.location import Location
from hierspark.io.stored_output import StoredOutput
from hierspark.labels.interior import Relabelling
from hierspark.labels.marginals import Marginals
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.iris import has_short_iris

NODES = "nodes"  # the table's folder in an output
_COUNT_COLUMNS = ("direct_count", "count", "parents_count")
_UNUSABLE_IDS = pa.list_(pa.struct([("id", pa.string()), ("reason", pa.string())]))


@dataclass(frozen=True)
class Nodes:
    """Label counts, with the adjustments to make before they weigh the taxonomy's edges.

    Attributes
    ----------
    given : Marginals
        The counts of real rows, over the taxonomy as the user gave it.
    relabelling : Relabelling
        The leaves to add below interior nodes, which take over those nodes' own rows.
    smoothing : float
        The pseudo-count to add to every leaf.
    """

    given: Marginals
    relabelling: Relabelling
    smoothing: float = 0.0

    @staticmethod
    def plain(marginals: Marginals) -> "Nodes":
        """Wrap label counts, with no added leaves and no smoothing."""
        return Nodes(marginals, Relabelling.identity(marginals.taxonomy))

    @cached_property
    def marginals(self) -> Marginals:
        """The counts with added leaves and smoothing, which give the edge weights."""
        return self.relabelling.marginals(self.given).smoothed(self.smoothing)

    def table(self) -> pa.Table:
        """Convert to the stored table."""
        counted = self.relabelling.marginals(self.given)
        smoothed = self.marginals
        taxonomy = counted.taxonomy
        edges = taxonomy.edges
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
                "direct_count": counted.direct_count.astype(np.int64),
                "count": counted.count.astype(np.int64),
                "parents_count": counted.parents_count.astype(np.int64),
                "p": smoothed.p,
                "information": smoothed.information,
                "edge_weight": smoothed.edge_weight,
                "pseudo_count": taxonomy.is_leaf * float(self.smoothing),
                "added": added,
                **_alias_columns(self.given.taxonomy, taxonomy.ids),
            }
        )

    def facts(self) -> dict[str, str]:
        """Return the fingerprints of the taxonomy and the counts, under their `run.json` keys."""
        return {
            "taxonomy_fingerprint": self.given.taxonomy.fingerprint,
            "marginals_fingerprint": self.marginals.fingerprint,
        }

    @staticmethod
    def from_table(table: pa.Table) -> "Nodes":
        """Convert from the stored table, in any row order. This is the inverse of `table`."""
        needed = {"index", "node", "name", "parents", "pseudo_count", "added", *_COUNT_COLUMNS}
        if missing := needed - set(table.column_names):
            raise InputError(
                f"These marginals lack the column {min(missing)!r}. "
                "Pass the whole table that the marginals job or label_marginals gave."
            )
        table = table.sort_by("index")
        smoothing = pc.max(table["pseudo_count"]).as_py()
        is_added_leaf = table["added"].to_numpy().copy()
        is_added_leaf[0] = False  # the root stays in the taxonomy, even if it was added
        given_nodes = table.filter(pa.array(~is_added_leaf))
        taxonomy = _to_taxonomy(given_nodes)
        order = np.argsort([taxonomy.index(node) for node in given_nodes["node"].to_pylist()])
        counts = (given_nodes[column].to_numpy()[order] for column in _COUNT_COLUMNS)
        given = Marginals(taxonomy, *counts)
        # The rows of an added leaf go back to the node above it.
        has_leaf = np.zeros(len(taxonomy), bool)
        for leaf in table.filter(pa.array(is_added_leaf)).to_pylist():
            node = taxonomy.index(leaf["parents"][0])
            given.direct_count[node] = leaf["direct_count"]
            has_leaf[node] = True
        return Nodes(given, Relabelling.to_leaves(taxonomy, has_leaf), smoothing)

    @staticmethod
    def read(output: Location) -> "Nodes":
        """Read the `nodes/` table from the output folder of any job that writes one."""
        return Nodes.from_table(StoredOutput.open(output, needs=NODES).read_table(NODES))


def _alias_columns(taxonomy: Taxonomy, ids: np.ndarray) -> dict[str, pa.Array]:
    """Return the columns `aliases` and `unusable_ids` for the rows of `ids`, if they are IRIs."""
    if not has_short_iris(taxonomy.aliases):
        return {}
    aliases: dict[str, list[str]] = {node: [] for node in ids}
    for alias, node in taxonomy.aliases.items():
        aliases[node].append(alias)
    unusable_ids = [list(taxonomy.unusable_ids.items()), *[[]] * (len(ids) - 1)]
    return {
        "aliases": pa.array(aliases.values(), pa.list_(pa.string())),
        "unusable_ids": pa.array(unusable_ids, _UNUSABLE_IDS),
    }


def _to_taxonomy(table: pa.Table) -> Taxonomy:
    """Rebuild the taxonomy from rows of the table, the first of which is the root."""
    ids = table["node"].combine_chunks()
    parents = table["parents"].combine_chunks()
    # The root is listed with a null parent, so that a taxonomy with no edges still has it.
    taxonomy = Taxonomy.from_arrow(
        pa.concat_arrays([ids[:1], ids.take(pc.list_parent_indices(parents))]),
        pa.concat_arrays([pa.nulls(1, ids.type), parents.flatten()]),
        dict(zip(ids.to_pylist(), table["name"].to_pylist(), strict=True)),
    )
    if {"aliases", "unusable_ids"} <= set(table.column_names):
        aliases = table["aliases"].combine_chunks()
        owners = ids.take(pc.list_parent_indices(aliases))
        taxonomy = replace(
            taxonomy,
            aliases=dict(zip(aliases.flatten().to_pylist(), owners.to_pylist(), strict=True)),
            unusable_ids={row["id"]: row["reason"] for row in table["unusable_ids"][0].as_py()},
        )
    return replace(taxonomy, root_added=bool(table["added"][0].as_py()))
