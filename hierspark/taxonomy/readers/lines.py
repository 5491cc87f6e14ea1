"""Readers of text without fixed columns, where each line is an edge, a path, a name or a list.

Each reader returns None if the text does not have its format.
"""

import re
from collections.abc import Sequence

from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.paths import PathTree, separator_in, split_paths
from hierspark.taxonomy.readers.delimited import FENCE, first_rows, header_key
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges

_SAMPLE_LINES = 10_000  # the number of lines that detection looks at
_KEYED = re.compile(
    r"parent:(?:\s*(?P<parent>\S+))?\s+child:\s*(?P<child>\S+)(?:\s+[\w-]+:\s*(?P<name>.*))?", re.I
)
# An id and then a path: `7 - A > B`, `7 : A > B` or `7,A > B`.
_ID_FIRST = [re.compile(rf"([^\s,;>]+){mark}(.+)") for mark in (r"\s+-\s+", r"\s+:\s+", r"[\t,;]")]
_INDENTED = re.compile(r"^([\s│├└─]*)")  # white space, or the branches that `tree` draws
_PATH_HEADERS = {"path", "paths", "category", "categories", "categorypath", "label", "taxonomy"}


def content_lines(text: str, max_lines: int | None = None) -> list[tuple[int, str]]:
    """Return the stripped lines with their numbers, leaving out blank lines and `#` comments.

    If `max_lines` is given, only that many lines of the text are looked at.
    """
    lines = re.split(r"\r\n?|\n", text, maxsplit=max_lines or 0)[:max_lines]
    stripped = enumerate(map(str.strip, lines), 1)
    return [
        (number, line) for number, line in stripped if line and not line.startswith(("#", FENCE))
    ]


def read_keyed_edges(text: str) -> ParsedEdges | None:
    """Read lines of `parent: A child: B child-description: Name`, as in RCV1.

    The parent `None` marks a top node, unless some child has that id.
    """
    if not any(_KEYED.fullmatch(line[:1000]) for _, line in content_lines(text, 20)):
        return None
    match_by_line = {number: _KEYED.fullmatch(line) for number, line in content_lines(text)}
    matches = list(filter(None, match_by_line.values()))
    no_parent = {"None"} - {match["child"] for match in matches}
    edges = (
        (match["child"], None if match["parent"] in no_parent else match["parent"])
        for match in matches
    )
    parsed = ParsedEdges.from_pairs(edges, "a parent: and a child: on each line")
    parsed.errors += [
        f"line {number}: expected 'parent: A child: B'."
        for number, match in match_by_line.items()
        if not match
    ]
    return parsed.add_names(
        (match["child"] for match in matches), (match["name"] for match in matches)
    )


def read_path_lines(
    text: str, options: TaxonomyOptions, separators: Sequence[str]
) -> ParsedEdges | None:
    """Read a path on each line: `A > B`, `7 - A > B` or `id : A > B`.

    A detected separator must be one of `separators`, unless the user asked for this format.
    """
    separator = options.path_separator or separator_in(
        [_strip_id(line) for _, line in content_lines(text, _SAMPLE_LINES)]
    )
    has_separator = separator is not None and separator in (*separators, options.path_separator)
    if not (has_separator or options.taxonomy_format == "paths"):
        return None
    separator = separator or ">"
    numbered = content_lines(text)
    lines = [_unquote(line) for _, line in numbered]
    title = lines.pop(0) if _has_title(numbered, separator) else None
    ids, paths = _ids_and_paths(lines)
    tree = PathTree()
    for names, node_id in zip(split_paths(paths, separator), ids, strict=True):
        tree.add(names, node_id)
    ids_are = "the first word" if any(ids) else "the paths"
    skipped = f"; {title[:60]!r} is a heading" if title else ""
    return tree.draft(f"a path on each line, split at {separator!r}; ids are {ids_are}{skipped}")


def read_outline(text: str) -> ParsedEdges | None:
    """Read an outline, in which a name's parent is the last line that is indented less.

    Bullets before the names are dropped.
    """
    raw_lines = re.split(r"\r\n?|\n", text)
    parts = (
        _INDENTED.split(raw_lines[number - 1].rstrip(), maxsplit=1)
        for number, _ in content_lines(text)
    )
    lines = [(len(indent), line) for _, indent, line in parts if line]
    if not lines or lines[0][0] or 3 * sum(indent > 0 for indent, _ in lines) < len(lines):
        return None
    if any("\t" in line or not any(map(str.isalpha, line)) for _, line in lines[:_SAMPLE_LINES]):
        return None  # columns, or numbers that are aligned to the right
    tree = PathTree()
    ancestors = [(-1, -1)]  # the indent and node of each ancestor of the current line
    for indent, line in lines:
        while ancestors[-1][0] >= indent:
            ancestors.pop()
        ancestors.append((indent, tree.child(ancestors[-1][1], re.sub(r"^[-*+•]\s+", "", line))))
    return tree.draft("an indented outline; ids are the paths")


def read_children(rows: list[list[str]], is_requested: bool) -> ParsedEdges | None:
    """Read rows that each hold a parent and then its children.

    Unless the user asked for this format (`is_requested`), every parent must have only one row, and
    some parent must also be a child.
    """
    parents = {row[0] for row in rows}
    is_linked = not parents.isdisjoint(field for row in rows for field in row[1:])
    child_lists = [list(filter(None, row[1:])) for row in rows]
    has_gaps = any(
        row[1 : len(children) + 1] != children
        for row, children in zip(rows, child_lists, strict=True)
    )
    # Rows of one width may be a table of id, parent and name, where parents repeat.
    widths = set(map(len, child_lists)) - {0}
    members = [child for children in child_lists for child in children]
    are_lists = max(widths, default=0) > 1 and (
        len(widths) > 1 or len(set(members)) == len(members)
    )
    is_clear = is_linked and are_lists and not has_gaps and len(parents) == len(rows)
    if "" in parents or not (is_requested or is_clear):
        return None
    edges = [(child, row[0]) for row in rows for child in row[1:] if child]
    declared = [(row[0], None) for row in rows]
    return ParsedEdges.from_pairs(
        [*declared, *edges], "a parent and then its children on each line"
    )


def _strip_id(line: str) -> str:
    """Remove a leading `id : `, since an id that is a URL would look like a path."""
    match = _ID_FIRST[1].fullmatch(line)
    return match[2] if match else line


def _unquote(line: str) -> str:
    """Remove the quotes that a spreadsheet puts around a line that contains a comma."""
    rows = first_rows(line, ",", 1) if line.startswith('"') and line.endswith('"') else []
    return rows[0][1][0] if rows and len(rows[0][1]) == 1 else line


def _has_title(lines: list[tuple[int, str]], separator: str) -> bool:
    """Return whether the first line is a title rather than a node.

    It is if it alone lacks an id. Where there are no ids, it must have no children, and either be a
    usual header or be followed by a gap.
    """
    if len(lines) < 2 or separator in lines[0][1]:
        return False
    first = lines[0][1]
    rest = [line for _, line in lines[1:_SAMPLE_LINES]]
    if any(_ids_and_paths(rest)[0]):
        return not any(pattern.fullmatch(first) for pattern in _ID_FIRST)
    stands_apart = lines[1][0] > lines[0][0] + 1 or header_key(first) in _PATH_HEADERS
    return stands_apart and not any(line.startswith(first) for line in rest)


def _ids_and_paths(lines: list[str]) -> tuple[Sequence[str | None], list[str]]:
    """Split the lines into ids and paths, if all start with an id. Otherwise the ids are None."""
    for pattern in _ID_FIRST:
        matches = list(filter(None, map(pattern.fullmatch, lines)))
        ids = [match[1] for match in matches]
        if len(ids) == len(lines) > 1 and len(set(ids)) > 0.9 * len(lines):
            return ids, [_unquote(match[2].strip()) for match in matches]
    return [None] * len(lines), lines
