"""The reader of ``child,parent`` tables."""

import os

import pyarrow as pa

from hierspark.errors import InputError
from hierspark.taxonomy.delimited import TextTable, read_delimited
from hierspark.taxonomy.files import read_file

_NODE_HEADERS = ("child", "childid", "node", "nodeid", "id", "code")
_PARENT_HEADERS = ("parent", "parentid", "parentcode")
_NAME_HEADERS = ("name", "title", "description")


def read_edge_table(
    source: str | os.PathLike[str], names_source: str | os.PathLike[str] | None
) -> tuple[pa.Array, pa.Array, dict[str, str]]:
    """The children, their parents, and the names by id. Ids are read as text."""
    table = _read(source, _PARENT_HEADERS)
    children, parents = _column(table, _NODE_HEADERS), _column(table, _PARENT_HEADERS)
    if "" in children:
        line = table.lines[children.index("")]
        raise InputError(f"{source}, line {line}: the child is empty. Give every node an id.")
    return (
        pa.array(children, pa.string()),
        pa.array([parent or None for parent in parents], pa.string()),
        _names(table) | read_names(names_source),
    )


def read_names(source: str | os.PathLike[str] | None) -> dict[str, str]:
    """The names by id in a ``node,name`` file, if one is given."""
    return {} if source is None else _names(_read(source, _NAME_HEADERS))


def _read(source: str | os.PathLike[str], beside_node: tuple[str, ...]) -> TextTable:
    data = read_file(source)

    def is_header(cells: list[str]) -> bool:
        return all(set(cells) & set(headers) for headers in (_NODE_HEADERS, beside_node))

    table = read_delimited(data, str(source), is_header)
    if table is None:
        raise InputError(
            f"{source} has no header with the columns 'child' (or 'node', 'id', 'code') and "
            f"{beside_node[0]!r}. Add a first line such as: child,{beside_node[0]}"
        )
    return table


def _column(table: TextTable, headers: tuple[str, ...]) -> list[str]:
    """The column under the first of `headers` that the table has; empty if it has none."""
    for header in headers:
        if header in table.header:
            position = table.header.index(header)
            return [row[position] for row in table.rows]
    return []


def _names(table: TextTable) -> dict[str, str]:
    pairs = zip(_column(table, _NODE_HEADERS), _column(table, _NAME_HEADERS), strict=False)
    return {node: name for node, name in pairs if name}
