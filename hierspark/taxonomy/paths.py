"""Paths of names: writing them, splitting them, and the taxonomy that some of them imply."""

import re
from collections.abc import Iterable, Sequence

from hierspark.errors import format_values
from hierspark.taxonomy.limits import MAX_BYTES, MAX_DEPTH, MAX_NODES, require_within
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

PATH_SEPARATOR = " > "
ESCAPED_SEPARATOR = r" \> "  # within a name, where a path serves as an id
# The first that occurs is taken, since names hold slashes far more often than arrows.
SEPARATORS = (MEMBER_SEPARATOR, ">>", "->", ">", "→", "»", "::", "|", "\\", "/")


def separator_in(paths: Sequence[str]) -> str | None:
    """The text between names, if a third of `paths` have one; tops alone have none."""
    counts = {each: sum(each in path for path in paths) for each in SEPARATORS}
    return next((each for each, count in counts.items() if 3 * count >= len(paths) > 0), None)


def split_path(path: str, separator: str, is_spaced: bool = False) -> list[str]:
    """The names. Where the separator `is_spaced`, one without spaces is part of a name."""
    if is_spaced:
        names = re.split(rf"\s{re.escape(separator)}(?:\s|$)", path)
    else:
        names = path.split(separator)
    return [
        name.replace(ESCAPED_SEPARATOR, PATH_SEPARATOR) for name in map(str.strip, names) if name
    ]


def split_paths(
    paths: Sequence[str], separator: str, is_spaced: bool = False
) -> Iterable[list[str]]:
    """`split_path` of each, spaced if most are: ``Size > >10 cm`` has two names."""
    spaced = sum(f" {separator} " in path for path in paths)
    is_spaced = is_spaced or 2 * spaced > sum(separator in path for path in paths)
    return (split_path(path, separator, is_spaced) for path in paths)


class PathTree:
    """Nodes known by their place. One without an id of its own has its whole path as its id."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[int, str, str], int] = {}  # by parent, name, and any own id
        self._ids: dict[int, str] = {}
        self._other_ids: dict[str, int] = {}

    def child(self, parent: int, name: str, own_id: str = "") -> int:
        """The node called `name` below `parent`, where −1 is above the top."""
        node = self._nodes.setdefault((parent, name, own_id), len(self._nodes))
        if own_id:
            self._ids[node] = own_id
        require_within(node, MAX_NODES, "nodes")
        return node

    def add(self, names: Sequence[str], node_id: str | None = None) -> None:
        """A path and its ancestors."""
        require_within(len(names), MAX_DEPTH, "levels")
        node = -1
        for name in names:
            node = self.child(node, name)
        if node_id and names:
            self.identify(node, node_id)

    def identify(self, node: int, node_id: str) -> None:
        """Give `node` an id. A second one becomes an alias."""
        if self._ids.setdefault(node, node_id) != node_id:
            self._other_ids[node_id] = node

    def draft(self, read_as: str) -> ParsedEdges:
        """An id that stands on several paths is one node with several parents."""
        paths: list[str] = []
        size = 0
        for parent, name, own_id in self._nodes:
            own = name.replace(PATH_SEPARATOR, ESCAPED_SEPARATOR)
            paths.append(own_id or (own if parent < 0 else paths[parent] + PATH_SEPARATOR + own))
            require_within(size := size + len(paths[-1]), MAX_BYTES, "bytes of paths")
        ids = [self._ids.get(node, path) for node, path in enumerate(paths)]
        parents = (None if parent < 0 else ids[parent] for parent, *_ in self._nodes)
        draft = ParsedEdges.of(zip(ids, parents, strict=True), read_as)
        draft.aliases = {other: ids[node] for other, node in self._other_ids.items()}
        if draft.aliases:
            draft.cautions.append(
                f"{len(draft.aliases):,} id(s) repeat the path of an earlier id, and stand for "
                f"that node: {format_values(draft.aliases)}. If they differ, give them different names."
            )
        return draft.name(ids, (name for _, name, _ in self._nodes))
