"""The names, synonyms and descriptions of nodes, as extra training rows.

A *node row* holds one such text, and is labelled with its node. So a label with few rows learns
from its name, and a leaf without any rows becomes a *new label* that can be predicted. Only labels
get node rows: leaves, and the interior nodes that label a real row. An id serves as a name if
it consists of words.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.compute.csr import from_lists, to_lists
from hierspark.labels.marginals import Marginals
from hierspark.taxonomy import Taxonomy

_MAX_SYNONYMS, _MAX_DESCRIPTIONS, _MAX_CHARACTERS = 10, 3, 2_000
_LETTERS = re.compile(r"[^\W\d_]{2}")
_WORDS_ONLY = re.compile(r"(?!.*\d).*[^\W\d_]{3}")


@dataclass(frozen=True)
class NodeRows:
    """Texts of nodes.

    Attributes
    ----------
    nodes : ndarray of shape (n_texts,)
        The node of each text.
    texts : ndarray of str, of shape (n_texts,)
    """

    nodes: np.ndarray
    texts: np.ndarray

    @staticmethod
    def of(marginals: Marginals) -> NodeRows:
        """Collect the texts of every leaf, and of every other node that is a label."""
        taxonomy = marginals.taxonomy
        labels = np.flatnonzero(taxonomy.is_leaf | (marginals.direct_count > 0))
        labels = labels[labels > 0]
        nodes, texts = [], []
        for node, name in zip(labels.tolist(), _distinct_names(taxonomy, labels), strict=True):
            synonyms = taxonomy.synonyms.get(taxonomy.ids[node], ())[:_MAX_SYNONYMS]
            descriptions = taxonomy.descriptions.get(taxonomy.ids[node], ())[:_MAX_DESCRIPTIONS]
            for text in dict.fromkeys([name, *synonyms, *descriptions]):
                if _LETTERS.search(text):
                    nodes.append(node)
                    texts.append(text[:_MAX_CHARACTERS])
        return NodeRows(np.array(nodes, np.int32), np.array(texts, object))

    def __len__(self) -> int:
        return len(self.nodes)

    def take(self, selected: np.ndarray) -> NodeRows:
        """Keep the texts that a mask or an array of positions selects."""
        return NodeRows(self.nodes[selected], self.texts[selected])

    def counts(self, taxonomy: Taxonomy) -> np.ndarray:
        """Count the texts of each node."""
        return np.bincount(self.nodes, minlength=len(taxonomy))


def has_node_texts(taxonomy: Taxonomy) -> bool:
    """Return whether a taxonomy has any names, synonyms or descriptions besides its ids."""
    has_names = (taxonomy.names != taxonomy.ids)[1:].any()
    return bool(has_names or taxonomy.synonyms or taxonomy.descriptions)


def with_node_rows(marginals: Marginals, counts: np.ndarray | None, sign: int = 1) -> Marginals:
    """Add each node's `counts` of node rows to `marginals`, or subtract them if `sign` is −1."""
    if counts is None:
        return marginals
    return marginals.merged(Marginals.from_counts(marginals.taxonomy, counts), sign)


def node_texts_table(node_rows: np.ndarray, vectors: tuple[sparse.csr_matrix, ...]) -> pa.Table:
    """Tabulate each node's number of `rows`, and the reranker's vectors, in the order of nodes."""
    columns = {"rows": pa.array(node_rows, pa.int64())}
    for number, matrix in enumerate(vectors):
        columns[f"features_{number}"], columns[f"values_{number}"] = to_lists(matrix)
    return pa.table(columns)


def read_node_texts(table: pa.Table, n_features: int) -> tuple[np.ndarray, tuple[Any, ...]]:
    """Invert `node_texts_table`."""
    vectors = tuple(
        from_lists(table[f"features_{number}"], table[f"values_{number}"], n_features)
        for number in range(table.num_columns // 2)
    )
    return np.array(table["rows"]), vectors


def _distinct_names(taxonomy: Taxonomy, nodes: np.ndarray) -> list[str]:
    """Name the nodes, with "" for a code. A repeated name, such as Other, gets its parent's too."""

    def name_of(node: int) -> str:
        name = taxonomy.names[node]
        return name if node and (name != taxonomy.ids[node] or _WORDS_ONLY.match(name)) else ""

    names = list(map(name_of, nodes))
    uses = Counter(names)
    return [
        f"{name_of(parent)} {name}".strip() if name and uses[name] > 1 else name
        for name, parent in zip(names, taxonomy.parent[nodes], strict=True)
    ]
