"""Text without columns: a path, an indented name, a list of children or an edge on each line."""

import re
from collections.abc import Sequence

from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.paths import PathTree, separator_in, split_paths
from hierspark.taxonomy.readers.delimited import FENCE, first_rows, header_key
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges

SAMPLE = 10_000
_KEYED = re.compile(
    r"parent:(?:\s*(?P<parent>\S+))?\s+child:\s*(?P<child>\S+)(?:\s+[\w-]+:\s*(?P<name>.*))?", re.I
)
_ID_FIRST = [re.compile(rf"([^\s,;>]+){mark}(.+)") for mark in (r"\s+-\s+", r"\s+:\s+", r"[\t,;]")]
_INDENTED = re.compile(r"^([\s│├└─]*)")  # perhaps by the branches that `tree` draws
_PATH_HEADERS = {"path", "paths", "category", "categories", "categorypath", "label", "taxonomy"}


def content_lines(text: str, most: int = -1) -> list[tuple[int, str]]:
    """By number, without blank lines and comments."""
    lines = re.split(r"\r\n?|\n", text, maxsplit=max(most, 0))[: None if most < 0 else most]
    stripped = enumerate(map(str.strip, lines), 1)
    return [(at, line) for at, line in stripped if line and not line.startswith(("#", FENCE))]


def read_keyed_edges(text: str) -> ParsedEdges | None:
    """``parent: A child: B child-description: Name``, where the parent ``None`` is none."""
    if not any(_KEYED.fullmatch(line[:1000]) for _, line in content_lines(text, 20)):
        return None
    matches = {at: _KEYED.fullmatch(line) for at, line in content_lines(text)}
    found = list(filter(None, matches.values()))
    no_parent = {"None"} - {each["child"] for each in found}
    edges = ((m["child"], None if m["parent"] in no_parent else m["parent"]) for m in found)
    draft = ParsedEdges.of(edges, "a parent: and a child: on each line")
    draft.errors += [
        f"line {at}: expected 'parent: A child: B'." for at, each in matches.items() if not each
    ]
    return draft.name((each["child"] for each in found), (each["name"] for each in found))


def read_path_lines(
    text: str, options: TaxonomyOptions, separators: Sequence[str]
) -> ParsedEdges | None:
    """``A > B``, ``7 - A > B`` or ``id : A > B``, if the separator is one of `separators`."""
    separator = options.path_separator or separator_in(
        [_without_id(line) for _, line in content_lines(text, SAMPLE)]
    )
    is_shown = separator is not None and separator in (*separators, options.path_separator)
    if not (is_shown or options.taxonomy_format == "paths"):
        return None
    separator, numbered = separator or ">", content_lines(text)
    lines = [_unquoted(line) for _, line in numbered]
    title = lines.pop(0) if _has_title(numbered, separator) else None
    ids, paths = _ids_and_paths(lines)
    tree = PathTree()
    for names, node_id in zip(split_paths(paths, separator), ids, strict=True):
        tree.add(names, node_id)
    ids_are = "the first word" if any(ids) else "the paths"
    skipped = f"; {title[:60]!r} is a heading" if title else ""
    return tree.draft(f"a path on each line, split at {separator!r}; ids are {ids_are}{skipped}")


def read_outline(text: str) -> ParsedEdges | None:
    """Names, perhaps after bullets, each under the last line that is indented less."""
    raw = re.split(r"\r\n?|\n", text)
    parts = (_INDENTED.split(raw[at - 1].rstrip(), maxsplit=1) for at, _ in content_lines(text))
    lines = [(len(indent), line) for _, indent, line in parts if line]
    if not lines or lines[0][0] or 3 * sum(indent > 0 for indent, _ in lines) < len(lines):
        return None
    if any("\t" in line or not any(map(str.isalpha, line)) for _, line in lines[:SAMPLE]):
        return None  # columns, or numbers that are aligned to the right
    tree, above = PathTree(), [(-1, -1)]  # indents and nodes
    for indent, line in lines:
        while above[-1][0] >= indent:
            above.pop()
        above.append((indent, tree.child(above[-1][1], re.sub(r"^[-*+•]\s+", "", line))))
    return tree.draft("an indented outline; ids are the paths")


def read_children(rows: list[list[str]], is_certain: bool) -> ParsedEdges | None:
    """A parent and then its children. It shows in parents that come once, and as children too."""
    parents = {cells[0] for cells in rows}
    is_linked = not parents.isdisjoint(cell for cells in rows for cell in cells[1:])
    lists = [list(filter(None, cells[1:])) for cells in rows]
    has_gaps = any(cells[1 : len(own) + 1] != own for cells, own in zip(rows, lists, strict=True))
    # Rows of one width may be a table of id, parent and name, where parents repeat.
    widths, members = set(map(len, lists)) - {0}, [each for own in lists for each in own]
    are_lists = max(widths, default=0) > 1 and (
        len(widths) > 1 or len(set(members)) == len(members)
    )
    is_clear = is_linked and are_lists and not has_gaps and len(parents) == len(rows)
    if "" in parents or not (is_certain or is_clear):
        return None
    edges = [(child, cells[0]) for cells in rows for child in cells[1:] if child]
    declared = [(cells[0], None) for cells in rows]
    return ParsedEdges.of([*declared, *edges], "a parent and then its children on each line")


def _without_id(line: str) -> str:
    return found[2] if (found := _ID_FIRST[1].fullmatch(line)) else line


def _unquoted(line: str) -> str:
    """A spreadsheet saves a line that holds a comma in quotes."""
    rows = first_rows(line, ",", 1) if line.startswith('"') and line.endswith('"') else []
    return rows[0][1][0] if rows and len(rows[0][1]) == 1 else line


def _has_title(lines: list[tuple[int, str]], separator: str) -> bool:
    """Whether the first line is no node: it has no children, and is a header or stands apart."""
    if len(lines) < 2 or separator in (first := lines[0][1]):
        return False
    rest = [line for _, line in lines[1:SAMPLE]]
    if any(_ids_and_paths(rest)[0]):
        return not any(pattern.fullmatch(first) for pattern in _ID_FIRST)
    stands_apart = lines[1][0] > lines[0][0] + 1 or header_key(first) in _PATH_HEADERS
    return stands_apart and not any(line.startswith(first) for line in rest)


def _ids_and_paths(lines: list[str]) -> tuple[Sequence[str | None], list[str]]:
    for pattern in _ID_FIRST:
        found = list(filter(None, map(pattern.fullmatch, lines)))
        if len(found) == len(lines) > 1 and len({each[1] for each in found}) > 0.9 * len(lines):
            return [each[1] for each in found], [_unquoted(each[2].strip()) for each in found]
    return [None] * len(lines), lines
