"""`NodeTexts`, which holds the descriptions or the synonyms of a taxonomy's nodes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class NodeTexts(Mapping[str, tuple[str, ...]]):
    """A read-only mapping from a node's id to its distinct texts, in the order of the source.

    Most jobs never look at the texts, so they stay in Arrow until first used.

    Parameters
    ----------
    tables : list of pyarrow.Table
        Tables of `node,text`, in which a node may repeat.
    ids : ndarray of str
        The ids of the taxonomy. Texts of anything else are left out.
    """

    def __init__(self, tables: Sequence[pa.Table] = (), ids: np.ndarray | None = None) -> None:
        self._tables = tables
        self._ids = ids

    def __getitem__(self, node_id: str) -> tuple[str, ...]:
        return self._by_id[node_id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_id)

    def __len__(self) -> int:
        return len(self._by_id)

    def __repr__(self) -> str:
        return repr(self._by_id)

    @cached_property
    def _by_id(self) -> dict[str, tuple[str, ...]]:
        by_id: dict[str, dict[str, None]] = {}
        for table in self._tables:
            known = table.filter(pc.is_in(table["node"], pa.array(self._ids, pa.string())))
            for node, text in zip(*known.to_pydict().values(), strict=True):
                by_id.setdefault(node, {})[text] = None
        return {node: tuple(texts) for node, texts in by_id.items()}
