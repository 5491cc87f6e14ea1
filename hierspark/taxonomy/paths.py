"""Paths of names, such as `Music > Jazz`: splitting them, and building the tree that they imply.

A separator is *spaced* if it counts only with white space around it. The path `Size > >10 cm` then
has two names, the second of which is `>10 cm`. A backslash keeps any other separator in a
name, as in `Media/Films\\/Series`.
"""

import re
from collections.abc import Iterable, Sequence

from hierspark.errors import format_values
from hierspark.taxonomy.limits import MAX_BYTES, MAX_DEPTH, MAX_NODES, require_within
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

PATH_SEPARATOR = " > "
ESCAPED_SEPARATOR = r" \> "  # within a name, where a path serves as an id
# In order of preference: names contain slashes far more often than arrows.
SEPARATORS = (MEMBER_SEPARATOR, ">>", "->", ">", "→", "»", "::", "|", "\\", "/")


def separator_in(paths: Sequence[str]) -> str | None:
    """Detect the separator of some paths: the first of `SEPARATORS` that a third of them contain.

    Not all paths need one, since the path of a top node is a single name.
    """
    for separator in SEPARATORS:
        unescaped = (path.replace("\\/", "") for path in paths) if separator == "\\" else paths
        if 3 * sum(separator in path for path in unescaped) >= len(paths) > 0:
            return separator
    return None


def _split_path(path: str, separator: str, is_spaced: bool = False) -> list[str]:
    """Split a path into its names, dropping empty ones."""
    if is_spaced:
        names = re.split(rf"\s{re.escape(separator)}(?:\s|$)", path)
    elif separator != "\\" and f"\\{separator}" in path:
        parts = re.split(rf"(?<!\\){re.escape(separator)}", path)
        names = [name.replace(f"\\{separator}", separator) for name in parts]
    else:
        names = path.split(separator)
    return [
        name.replace(ESCAPED_SEPARATOR, PATH_SEPARATOR) for name in map(str.strip, names) if name
    ]


def split_paths(
    paths: Sequence[str], separator: str, is_spaced: bool = False
) -> Iterable[list[str]]:
    """Split each path into its names.

    The separator is spaced if `is_spaced` is set, or if most paths that contain it have it spaced.
    """
    n_spaced = sum(f" {separator} " in path for path in paths)
    is_spaced = is_spaced or 2 * n_spaced > sum(separator in path for path in paths)
    return (_split_path(path, separator, is_spaced) for path in paths)


class PathTree:
    """A builder for a taxonomy whose nodes are identified by their parent and their name.

    Nodes are numbered as they are added, and -1 stands for the parent of a top node. A node that is
    given no id has its whole path as its id, so `Men > Shoes` and `Women > Shoes` are two nodes.
    """

    def __init__(self) -> None:
        self._nodes: dict[tuple[int, str, str], int] = {}  # keyed by (parent, name, own id or "")
        self._ids: dict[int, str] = {}
        self._aliases: dict[str, int] = {}

    def child(self, parent: int, name: str, own_id: str = "") -> int:
        """Return the number of the node called `name` under `parent`, adding it if it is new.

        Siblings with the same name are different nodes if their `own_id` differs.
        """
        node = self._nodes.setdefault((parent, name, own_id), len(self._nodes))
        if own_id:
            self._ids[node] = own_id
        require_within(node, MAX_NODES, "nodes")
        return node

    def add(self, names: Sequence[str], node_id: str | None = None) -> int:
        """Add the nodes along a path. Give the last of them any `node_id`, and return it."""
        require_within(len(names), MAX_DEPTH, "levels")
        node = -1
        for name in names:
            node = self.child(node, name)
        if node_id and names:
            self.identify(node, node_id)
        return node

    def identify(self, node: int, node_id: str) -> None:
        """Give a node an id. If it has another id already, the new one becomes an alias."""
        if self._ids.setdefault(node, node_id) != node_id:
            self._aliases[node_id] = node

    def draft(self, read_as: str) -> ParsedEdges:
        """Return the tree's edges. An id on several paths is one node with several parents.

        `read_as` describes the source's format, for messages.
        """
        paths: list[str] = []
        size = 0
        for parent, name, own_id in self._nodes:
            prefix = "" if parent < 0 else paths[parent] + PATH_SEPARATOR
            paths.append(own_id or prefix + name.replace(PATH_SEPARATOR, ESCAPED_SEPARATOR))
            size += len(paths[-1])
            require_within(size, MAX_BYTES, "bytes of paths")
        ids = [self._ids.get(node, path) for node, path in enumerate(paths)]
        parents = (None if parent < 0 else ids[parent] for parent, *_ in self._nodes)
        parsed = ParsedEdges.from_pairs(zip(ids, parents, strict=True), read_as)
        parsed.aliases = {alias: ids[node] for alias, node in self._aliases.items()}
        if parsed.aliases:
            parsed.cautions.append(
                f"{len(parsed.aliases):,} id(s) repeat the path of an earlier id, and stand for "
                f"that node: {format_values(parsed.aliases)}. If they differ, give them different "
                "names."
            )
        return parsed.add_names(ids, (name for _, name, _ in self._nodes))
