"""Readers of text without fixed columns, where each line is an edge, a path or a name.

Almost any text can be split at `>` or read as an outline. So those readers need lines that join up
into a tree, and names without the signs of code, markup, logs or prose.
"""

import re
from collections import Counter
from collections.abc import Sequence

from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.paths import SEPARATORS, PathTree, separator_in, split_paths
from hierspark.taxonomy.readers.delimited import first_rows, header_key
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.text import SAMPLE_SIZE, Text, indented_lines, other_kind

_KEYED = re.compile(
    r"parent:(?:\s*(?P<parent>\S+))?\s+child:\s*(?P<child>\S+)(?:\s+[\w-]+:\s*(?P<name>.*))?", re.I
)
_SUBJECT = re.compile(r"<(\w+:[^<>\s]+)>\t([^\t<>][^\t]*)(?:\t([^\t]*))?")  # IRI, name, notation
# An id and then a path: `7 - A > B`, `7 : A > B` or `7,A > B`.
_ID_FIRST = [
    re.compile(rf"([^\s,;>|]+){mark}(.+)") for mark in (r"\s+[-–]\s+", r"\s+:\s+", r"[\t,;]")
]
_COLUMN_BREAK = re.compile(r"\t|[,;](?! )|^- |^\S*/\S* +\S*/\S*$")  # or a YAML list's dash
# White space or the branches that `tree` draws, a bullet, and a name.
_OUTLINE = re.compile(r"([\s│├└─]*)(?:[-*+•]\s+)?(.*)", re.DOTALL)
_PLAIN_NAME = re.compile(r"\w+( \w+){0,2}")
_PATH_HEADERS = {"path", "paths", "category", "categories", "categorypath", "label", "taxonomy"}
_ARROWS = SEPARATORS[: SEPARATORS.index("::")]  # the separators that have no other use in names


def is_keyed(text: Text, options: TaxonomyOptions) -> bool:
    """Return whether one of the first lines has the form `parent: A child: B`."""
    return any(_KEYED.fullmatch(line[:1000]) for line in text.head[:20])


def read_keyed_edges(text: Text, options: TaxonomyOptions, _: object) -> ParsedEdges:
    """Read lines of `parent: A child: B child-description: Name`, as in RCV1.

    The parent `None` marks a top node, unless some child has that id.
    """
    matches, errors = _match_lines(text, _KEYED, "parent: A child: B")
    children = [match["child"] for match in matches]
    no_parent = {"None"} - set(children) | {options.taxonomy_null}
    parents = (None if match["parent"] in no_parent else match["parent"] for match in matches)
    parsed = ParsedEdges.from_pairs(
        zip(children, parents, strict=True), "a parent: and a child: on each line"
    )
    parsed.errors += errors
    return parsed.add_names(children, (match["name"] for match in matches))


def is_subject_list(text: Text, options: TaxonomyOptions) -> bool:
    """Return whether the lines are IRIs in angle brackets, each with a tab and a name."""
    return 2 * sum(bool(_SUBJECT.fullmatch(line)) for line in text.head) > len(text.head)


def read_subject_list(text: Text, options: TaxonomyOptions, _: object) -> ParsedEdges:
    """Read a flat vocabulary, as Annif has them. A third column's notations become aliases."""
    matches, errors = _match_lines(text, _SUBJECT, "<IRI>, a tab and a name")
    nodes = [match[1] for match in matches]
    parsed = ParsedEdges.from_pairs(((node, None) for node in nodes), "a flat list of named IRIs")
    parsed.errors += errors
    parsed.cautions.append("The file names no parents, so the taxonomy is flat.")
    counts = Counter(match[3] for match in matches)
    parsed.aliases = {match[3]: match[1] for match in matches if match[3] and counts[match[3]] == 1}
    return parsed.add_names(nodes, (match[2].strip() for match in matches))


def find_path_separator(text: Text, options: TaxonomyOptions) -> str | None:
    """Return the separator if each line is a path, perhaps after an id, or else None."""
    if options.taxonomy_columns:
        return None
    _, _, paths = _parse_path_lines([(number, line.lstrip()) for number, line in text.sample])
    separator = options.path_separator or separator_in(paths)
    if options.taxonomy_format == "paths" or options.path_separator:
        return separator or ">"
    if not separator or sum(bool(_COLUMN_BREAK.search(path)) for path in paths) > 0.9 * len(paths):
        return None
    if separator == "|":  # which may divide columns of ids and parents instead
        rows = list(filter(None, split_paths(paths, separator)))
        firsts = {row[0] for row in rows}
        inner = firsts & {name for row in rows for name in row[1:] if name != row[0]}
        if max(map(len, rows), default=0) <= 2 or 3 * len(inner) >= len(firsts):
            return None
    return separator if are_paths(paths, separator) else None


def are_paths(paths: Sequence[str], separator: str) -> bool:
    """Return whether some texts consist of names, and mostly start as another of them does."""
    split = list(filter(None, split_paths(paths, separator)))
    tops = Counter(names[0] for names in split)
    nested = [names for names in split if len(names) > 1]
    if separator in _ARROWS and any(path.startswith(separator) for path in paths):
        return False  # quoted mail, or a console's prompts
    if not any(map(str.isalnum, "".join(tops))):
        return False
    is_joined = 2 * sum(tops[names[0]] > 1 for names in nested) >= len(nested) > 0
    is_spaced = 2 * sum(f" {separator} " in path for path in paths) > len(nested)
    is_short_list = len(nested) == len(split) < 10 and (
        is_spaced or all(_PLAIN_NAME.fullmatch(name) for names in split for name in names)
    )
    if not (is_joined or is_short_list) or other_kind([names[0] for names in split]):
        return False
    # Names that start alike, with spaced arrows between them, may hold anything.
    return (is_joined and is_spaced and separator in _ARROWS) or not (
        other_kind(paths, allows_prose=True)
        or other_kind([name for names in nested for name in names[1:]], allows_prose=is_joined)
    )


def read_path_lines(text: Text, options: TaxonomyOptions, separator: str) -> ParsedEdges:
    """Read a path on each line: `A > B`, `7 - A > B` or `id : A > B`."""
    title, ids, paths = _parse_path_lines(text.lines, separator)
    tree = PathTree()
    for names, node_id in zip(split_paths(paths, separator), ids, strict=True):
        tree.add(names, node_id)
    ids_are = "the first word" if any(ids) else "the paths"
    skipped = f"; {title[:60]!r} is a heading" if title else ""
    return tree.draft(f"a path on each line, split at {separator!r}; ids are {ids_are}{skipped}")


def is_outline(text: Text, options: TaxonomyOptions) -> bool:
    """Return whether the lines are names, a third of them indented, and siblings are aligned."""
    lines = _parse_outline(text.sample)
    if options.taxonomy_format == "outline":
        return True
    if not lines or lines[0][0] or 3 * sum(indent > 0 for indent, _ in lines) < len(lines):
        return False
    if any("\t" in name or not any(map(str.isalpha, name)) for _, name in lines[1:]):
        return False  # columns, or numbers that are aligned to the right
    indents, n_misaligned = [0], 0
    for indent, _ in lines:
        n_misaligned += indent < indents[-1] and indent not in indents
        indents = [*(outer for outer in indents if outer < indent), indent]
    return n_misaligned <= 1 + len(lines) / 50 and not other_kind([name for _, name in lines])


def read_outline(text: Text, options: TaxonomyOptions, _: object) -> ParsedEdges:
    """Read an outline, in which a name's parent is the last line that is indented less."""
    tree = PathTree()
    ancestors = [(-1, -1)]  # the indent and node of each ancestor of the current line
    for indent, name in _parse_outline(indented_lines(text.text)):
        while ancestors[-1][0] >= indent:
            ancestors.pop()
        ancestors.append((indent, tree.child(ancestors[-1][1], name)))
    return tree.draft("an indented outline; ids are the paths")


def _parse_outline(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Return the indent and the name of each line, without its bullet."""
    matches = (_OUTLINE.match(line) for _, line in lines)
    return [(len(match[1]), match[2]) for match in matches if match and match[2]]


def _match_lines(text: Text, pattern: re.Pattern[str], form: str) -> tuple[list, list[str]]:
    """Return the matches of the lines that fit `pattern`, and an error for each of the others."""
    matches = {number: pattern.fullmatch(line) for number, line in text.lines}
    errors = [f"line {number}: expected '{form}'." for number in matches if not matches[number]]
    return list(filter(None, matches.values())), errors


def _parse_path_lines(
    numbered: list[tuple[int, str]], separator: str | None = None
) -> tuple[str | None, Sequence[str | None], list[str]]:
    """Split lines into a title, if the first is one, and the ids and paths of the others.

    The first line is a title if it alone lacks an id. Where there are no ids, it must have no
    children, and either be a usual header or be followed by a gap.
    """
    lines = [_unquote(line) for _, line in numbered]
    has_title = False
    if len(lines) > 1 and (separator or ">") not in lines[0]:
        first, rest = lines[0], lines[1:SAMPLE_SIZE]
        if any(_ids_and_paths(rest)[0]):
            has_title = not any(pattern.fullmatch(first) for pattern in _ID_FIRST)
        elif numbered[1][0] > numbered[0][0] + 1 or header_key(first) in _PATH_HEADERS:
            has_title = not any(line.startswith(first) for line in rest)
    return lines.pop(0) if has_title else None, *_ids_and_paths(lines)


def _unquote(line: str) -> str:
    """Remove the quotes that a spreadsheet puts around a line that contains a comma."""
    rows = first_rows(line, ",", 1) if line.startswith('"') and line.endswith('"') else []
    return rows[0][1][0] if rows and len(rows[0][1]) == 1 else line


def _ids_and_paths(lines: list[str]) -> tuple[Sequence[str | None], list[str]]:
    """Split the lines into ids and paths, if all start with an id. Otherwise the ids are None."""
    for pattern in _ID_FIRST:
        matches = list(filter(None, map(pattern.fullmatch, lines)))
        ids = [match[1] for match in matches]
        if len(ids) == len(lines) > 1 and len(set(ids)) > 0.9 * len(lines):
            return ids, [_unquote(match[2].strip()) for match in matches]
    return [None] * len(lines), lines
