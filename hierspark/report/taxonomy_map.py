"""The data of the report's taxonomy map, a treemap sized by rows and coloured by mean loss.

The keys written here are read by `assets/map.js`.
"""

from typing import Any

import numpy as np
import pandas as pd

from hierspark.evaluation.results import EvaluationTables
from hierspark.report.encoding import encode_columns, to_json
from hierspark.report.root_names import added_root, with_root_named

_MAX_TEXT_LENGTH = 100
_BYTES_PER_NUMBER = 9


def taxonomy_map(evaluation: EvaluationTables, max_bytes: int) -> dict[str, Any]:
    """Select the nodes that have rows, each under its first parent.

    Parameters
    ----------
    evaluation : EvaluationTables
    max_bytes : int
        The approximate limit on the size of the result as JSON. The nodes with the smallest
        fraction of the rows and of any classifier's risk are left out first.

    Returns
    -------
    dict
        `nodes` has the columns `node`, `name`, `parent` (a position) and `rows`, with the root
        first. `losses` has each classifier's mean loss at each of these nodes. `leftOut` is the
        number of nodes that did not fit.
    """
    nodes = with_root_named(evaluation.nodes, added_root(evaluation.nodes)).set_index("node")
    per_node = evaluation.per_node.set_index("node").groupby("classifier")
    names = evaluation.facts["classifiers"]
    tables = [per_node.get_group(name).reindex(nodes.index) for name in names]
    rows = tables[0].support.fillna(0).to_numpy(np.int64)
    parent = nodes.index.get_indexer([ids[0] if len(ids) else None for ids in nodes.parents])

    amounts = np.nan_to_num([rows, *(table.subtree_risk for table in tables)])
    importance = (amounts / np.maximum(amounts[:, :1], 1e-300)).max(axis=0)
    order = np.argsort(-importance, kind="stable")
    order = order[rows[order] > 0]

    texts = encode_columns(nodes[["name"]].iloc[order].reset_index(), _MAX_TEXT_LENGTH)
    node_bytes = np.full(len(order), len("[,]") + _BYTES_PER_NUMBER * (2 + len(tables)))
    for column in texts.values():
        node_bytes += np.array([len(to_json(text)) for text in column], np.int64)
    kept = _with_ancestors(order[np.cumsum(node_bytes) <= max_bytes], parent)

    shown = nodes[["name"]].iloc[kept].reset_index()
    shown["parent"] = pd.Index(kept).get_indexer(parent[kept])
    shown["rows"] = rows[kept]
    losses = {j: table.mean_loss.iloc[kept].round(4) for j, table in enumerate(tables)}
    return {
        "nodes": encode_columns(shown, _MAX_TEXT_LENGTH),
        "losses": list(encode_columns(pd.DataFrame(losses)).values()),
        "leftOut": len(np.setdiff1d(order, kept)),
    }


def _with_ancestors(nodes: np.ndarray, parent: np.ndarray) -> np.ndarray:
    """Return the root, the `nodes` and all their ancestors, in ascending order."""
    is_kept = np.zeros(len(parent), bool)
    is_kept[0] = True
    while len(nodes):
        new_nodes = nodes[~is_kept[nodes]]
        is_kept[new_nodes] = True
        nodes = np.unique(parent[new_nodes])
    return np.flatnonzero(is_kept)
