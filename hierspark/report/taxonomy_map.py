"""The nodes of the report's map: those that hold rows, as far as there is room."""

from typing import Any

import numpy as np
import pandas as pd

from hierspark.evaluation.results import EvaluationTables
from hierspark.report.encoding import columns, to_json

_LONGEST = 100
_BYTES_PER_NUMBER = 9


def taxonomy_map(findings: EvaluationTables, room: int) -> dict[str, Any]:
    """A tree through first parents, in about `room` bytes, with the root at place 0.

    The nodes with the least part in the rows and in any classifier's risk are left out first.
    """
    nodes = findings.nodes.set_index("node")
    groups = findings.per_node.set_index("node").groupby("classifier")
    tables = [groups.get_group(name).reindex(nodes.index) for name in findings.facts["classifiers"]]
    rows = tables[0].support.fillna(0).to_numpy(np.int64)
    parent = nodes.index.get_indexer([each[0] if len(each) else None for each in nodes.parents])

    amounts = np.nan_to_num([rows, *(table.subtree_risk for table in tables)])
    part = (amounts / np.maximum(amounts[:, :1], 1e-300)).max(axis=0)
    order = np.argsort(-part, kind="stable")
    order = order[rows[order] > 0]
    text = columns(nodes[["name"]].iloc[order].reset_index(), _LONGEST)
    sizes = len("[,]") + sum(
        np.array([len(to_json(each)) for each in column], np.int64) for column in text.values()
    )
    fitting = order[np.cumsum(sizes + _BYTES_PER_NUMBER * (2 + len(tables))) <= room]

    kept = _with_ancestors(fitting, parent)
    shown = nodes[["name"]].iloc[kept].reset_index()
    shown["parent"] = pd.Index(kept).get_indexer(parent[kept])
    shown["rows"] = rows[kept]
    losses = pd.DataFrame(dict(enumerate(table.mean_loss.iloc[kept].round(4) for table in tables)))
    return {
        "nodes": columns(shown, _LONGEST),
        "losses": list(columns(losses).values()),
        "leftOut": len(np.setdiff1d(order, kept)),
    }


def _with_ancestors(nodes: np.ndarray, parent: np.ndarray) -> np.ndarray:
    kept = np.zeros(len(parent), bool)
    kept[0] = True
    while len(nodes := nodes[~kept[nodes]]):
        kept[nodes] = True
        nodes = np.unique(parent[nodes])
    return np.flatnonzero(kept)
