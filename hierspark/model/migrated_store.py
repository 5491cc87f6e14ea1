"""The tables and settings that a migrated model stores besides those of any other.

`nodes/` has the new taxonomy, while `weights/` still has the scorer of training.

| path | contents |
|---|---|
| `trained_nodes/` | the `nodes/` of training, with each node's `target` in the new taxonomy |
| `trained_node_texts/` | the `node_texts/` of training, if it had any |
| `node_sources/` | for each new node, the `source` that it continues among those of training |
| `new_labels/` | if there are any: their texts and their rivals', with their features |
| `new_terms/` | for each of those features, whether training left it `unseen` |

Every key and column below is part of the stored format, so none may be renamed.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from hierspark.io.location import Location
from hierspark.io.stored_output import StoredOutput
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.node_rows import node_texts_table, read_node_texts, with_node_rows
from hierspark.learners.base.scorer import Scorer
from hierspark.learners.migrated.new_labels import NewLabels
from hierspark.learners.migrated.scorer import MigratedScorer
from hierspark.learners.reranking.reranker import Reranker
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy.node_map import NodeMap

_NODES, _NODE_TEXTS, _SOURCES = "trained_nodes", "trained_node_texts", "node_sources"
_NEW_LABELS, _NEW_TERMS = "new_labels", "new_terms"


def write_migrated(scorer: MigratedScorer, folder: Location) -> tuple[dict[str, Any], pa.Table]:
    """Write the tables above, and return what `Scorer.stored` would."""
    node_map, reranker = scorer.node_map, scorer.reranker
    counted = with_node_rows(scorer.trained.marginals, scorer.node_rows, sign=-1)
    nodes = Nodes.plain(counted).table().append_column("target", pa.array(node_map.target))
    (folder / _NODES).write_table(nodes)
    (folder / _SOURCES).write_table(pa.table({"source": node_map.source}))
    if scorer.node_rows is not None:
        vectors = reranker.node_vectors if reranker else ()
        (folder / _NODE_TEXTS).write_table(node_texts_table(scorer.node_rows, vectors))
    if scorer.new_labels:
        (folder / _NEW_LABELS).write_table(scorer.new_labels.table())
        (folder / _NEW_TERMS).write_table(pa.table({"unseen": scorer.new_labels.unseen}))
    trained, weights = scorer.trained.stored()
    settings = {
        "scorer": {"kind": scorer.trained.kind, "settings": trained},
        "reranker": reranker.to_settings() if reranker else None,
        "has_node_texts": scorer.node_rows is not None,
        "new_features": [scorer.new_features.start, scorer.new_features.stop],
    }
    return settings, weights


def read_migrated(
    output: StoredOutput,
    scorers: Mapping[str, type[Scorer]],
    marginals: Marginals,
    n_features: int,
    settings: dict[str, Any],
    weights: pa.Table,
) -> MigratedScorer:
    """Invert `write_migrated`. After the classes by kind come the arguments of `Scorer.restore`."""
    nodes, new_features = output.read_table(_NODES), range(*settings["new_features"])
    counted, n_features = Nodes.from_table(nodes).given, n_features - len(new_features)
    source = np.array(output.read_table(_SOURCES)["source"])
    node_map = NodeMap(counted.taxonomy, marginals.taxonomy, np.array(nodes["target"]), source)
    node_rows, vectors, reranker, new_labels = None, (), None, None
    if settings["has_node_texts"]:
        node_rows, vectors = read_node_texts(output.read_table(_NODE_TEXTS), n_features)
    if settings["reranker"]:
        reranker = Reranker.from_settings(settings["reranker"], counted, vectors)
    if new_features:
        new_labels = NewLabels.from_tables(*map(output.read_table, (_NEW_LABELS, _NEW_TERMS)))
    trained = scorers[settings["scorer"]["kind"]].restore(
        with_node_rows(counted, node_rows), n_features, settings["scorer"]["settings"], weights
    )
    return MigratedScorer(
        marginals, node_map, trained, reranker, node_rows, new_labels, new_features
    )
