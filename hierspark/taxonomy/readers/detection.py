"""The table of formats, and the choice of one by the evidence in a file.

A file passes through up to three kinds of content: a `Text`, a parsed `Document`, and a `Grid`. At
each step the first format whose evidence holds is read, and no other is tried if that fails.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hierspark.errors import InputError, format_values
from hierspark.options.base import flag
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers import lines, ncbi
from hierspark.taxonomy.readers.arff import read_arff_edges
from hierspark.taxonomy.readers.documents import graphs, nested, obo_graphs, parsing
from hierspark.taxonomy.readers.documents.records import Document
from hierspark.taxonomy.readers.obo import is_obo, read_obo
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.rdf import rdf_syntax, read_rdf
from hierspark.taxonomy.readers.tables import codes, columns, edges, levels, staggered
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.header_row import to_grid
from hierspark.taxonomy.readers.tables.workbook import Workbook, read_sheets
from hierspark.taxonomy.readers.text import Text, other_kind

Content = Text | Document | Grid | Workbook | ncbi.Dump

_MARKUP = re.compile(r"\s*<(?:(!doctype html|html|head|body)\b|[?!]|[\w:]+\s+xmlns)", re.I)
_ALWAYS_USED = {"names", "encoding"}  # the encoding is that of a job's other files too
_LAYOUTS = "edges parent-child child-parent children paths levels codes"
_IMPLIED_BY = {
    "levels": "taxonomy_level_cols", "paths": "taxonomy_path_col", "edges": "taxonomy_parent_col",
}  # fmt: skip
_REMEDY = (
    "Set --taxonomy-format: levels for a column for each level, paths for a "
    "flat list, parent-child or child-parent for edges, codes, or outline. Or set "
    "--path-separator, or name its columns with --taxonomy-id-col and --taxonomy-parent-col, or "
    "with --taxonomy-level-cols."
)


@dataclass(frozen=True)
class Format:
    """A format, the evidence that it needs, and its reader.

    Attributes
    ----------
    content : type
        The kind of content that may have the format.
    find : callable
        Takes the content and the options. Returns the evidence, or else None or False.
    read : callable
        Takes those and the evidence. Returns `ParsedEdges`, or content of another kind.
    names : str
        The values of `--taxonomy-format` that fit, between spaces.
    uses : str
        The options that `read` uses, between spaces and without `taxonomy_`. Others are refused.
    is_declared : bool
        Whether a file of this format says so, which no option can overrule.
    """

    content: type
    find: Callable[[Any, TaxonomyOptions], Any]
    read: Callable[[Any, TaxonomyOptions, Any], Any]
    names: str = ""
    uses: str = ""
    is_declared: bool = False


class Unrecognised(InputError):
    """No format has its evidence in the content."""


def read_content(content: Content, options: TaxonomyOptions, is_strict: bool = True) -> ParsedEdges:
    """Parse a taxonomy in any format, or raise `InputError` if no reader recognises it.

    With `is_strict`, an option that none of the readers used is refused.
    """
    parsed, used = _read(content, options)
    for name, value in options.values(TaxonomyOptions).items():
        is_used = name.removeprefix("taxonomy_") in used | _ALWAYS_USED
        if value and is_strict and not (is_used or (name == "taxonomy_format" and value in used)):
            raise InputError(
                f"{content.source} was read as {parsed.read_as}. {flag(name)} does not apply to "
                "that, so drop it."
            )
    return parsed


def _read(content: Any, options: TaxonomyOptions) -> tuple[ParsedEdges, set[str]]:
    """Return the edges, and the options and values of `--taxonomy-format` that were used."""
    if isinstance(content, Workbook):
        return _read_workbook(content, options)
    implied = (name for name, option in _IMPLIED_BY.items() if getattr(options, option))
    wanted: str | None = options.taxonomy_format
    if not wanted or (wanted in ("json", "yaml") and not isinstance(content, Text)):
        wanted = next(implied, None)
    for entry in FORMATS:
        is_allowed = entry.is_declared or not wanted or wanted in entry.names.split()
        if isinstance(content, entry.content) and is_allowed:
            if (evidence := entry.find(content, options)) is None or evidence is False:
                continue
            result = entry.read(content, options, evidence)
            if not isinstance(result, ParsedEdges):
                parsed, used = _read(result, options)
                return parsed, used | {"json", "yaml"}.intersection(entry.names.split())
            if isinstance(content, Grid):
                result.errors += content.overflows()
            if isinstance(content, Grid) and content.is_header_guessed:
                result.cautions.append(
                    f"The row {list(content.header[:6])} shares nothing with the rest, so it was "
                    "read as a header."
                )
            return result, {*entry.names.split(), *entry.uses.split()}
    raise Unrecognised(
        f"{content.source} could not be read as {options.taxonomy_format or 'a taxonomy'}: "
        f"{_describe(content)}"
    )


def _read_workbook(book: Workbook, options: TaxonomyOptions) -> tuple[ParsedEdges, set[str]]:
    """Read the one sheet of a workbook that holds a taxonomy."""
    results = {}
    errors = []
    for name, rows in read_sheets(book.data, book.source, options.taxonomy_sheet).items():
        try:
            results[name] = _read(to_grid(book.source, rows, options), options)
        except InputError as error:
            errors.append(error)
    if len(results) > 1:
        raise InputError(
            f"{book.source} has taxonomies on the sheets {format_values(results)}. "
            "Set --taxonomy-sheet."
        )
    if not results:
        empty = InputError(f"{book.source} is empty, so the taxonomy has no nodes. Check the path.")
        raise min(errors, key=lambda error: isinstance(error, Unrecognised), default=empty)
    ((name, (parsed, used)),) = results.items()
    parsed.read_as = f"the sheet {name!r}: {parsed.read_as}"
    return parsed, used | {"sheet"}


def _describe(content: Text | Document | Grid) -> str:
    """Say what content that has no known format looks like, and what to do about it."""
    if isinstance(content, Document):
        keys = f", with the keys {format_values(content.value)}" * isinstance(content.value, dict)
        return (
            f"it looks like settings or a server's answer{keys}. Check that this is the right "
            "file. If every key and value is a name, set --taxonomy-format: json or yaml if they "
            "nest, or child-parent if each value is its key's parent."
        )
    if isinstance(content, Text):
        sample, looks = content.head, "a flat list of names"
    else:
        rows = [content.header, *content.cells[:200].to_pylist()]
        sample = [" ".join(cells) for cells in rows if cells]
        looks = f"a table that starts {format_values(next(filter(None, rows), ()))}"
    if kind := other_kind(sample):
        return f"it looks like {kind}. Check the path, or say how to read it. {_REMEDY}"
    return f"it is {looks}, but has no header such as child,parent, and shows no nesting. {_REMEDY}"


def _is_rdf(text: Text, options: TaxonomyOptions) -> bool:
    """Return whether a text is RDF. JSON-LD is plain JSON if the options describe its records."""
    if options.taxonomy_format in ("skos", "owl"):
        return True
    syntax = rdf_syntax(text.text, text.source)
    is_described = options.taxonomy_format or options.taxonomy_columns
    return bool(syntax) and not (syntax == "JSON-LD" and is_described)


def _is_arff(text: Text, options: TaxonomyOptions) -> bool:
    first = next((line.lower() for line in text.head if not line.startswith("%")), "")
    return options.taxonomy_format == "arff" or first.startswith(("@relation", "@attribute"))


def _refuse_markup(text: Text, options: TaxonomyOptions, start: re.Match[str]) -> None:
    if start[1] or "<html" in text.text[:5000].lower():
        raise InputError(
            f"{text.source} is a web page, not a taxonomy. If a download failed or gave the page "
            "that shows the file, fetch the raw file."
        )
    raise InputError(
        f"{text.source} is XML but not RDF, so it is not a taxonomy that hierspark reads. Use the "
        "publisher's SKOS, CSV, Excel or JSON edition."
    )


_COLUMNS = "id_col name_col language"
_PAIRS = "edges parent-child child-parent"
# In the order of the strength of their evidence, which the docstring of each `find` states.
FORMATS = (
    Format(ncbi.Dump, lambda *_: True, ncbi.read_dump, "edges", is_declared=True),
    Format(
        Text, _is_rdf, lambda text, options, _: read_rdf(text.text, text.source, options),
        "skos owl", "language part_of", is_declared=True,
    ),
    Format(Text, lambda text, _: _MARKUP.match(text.text), _refuse_markup, is_declared=True),
    Format(
        Text, lambda text, options: options.taxonomy_format == "obo" or is_obo(text.text),
        lambda text, options, _: read_obo(text.text, text.source, options.part_of),
        "obo", "part_of", is_declared=True,
    ),
    Format(
        Text, _is_arff, lambda text, *_: ParsedEdges.from_pairs(
            read_arff_edges(text.text, text.source), "the hierarchy of a Clus ARFF file"
        ),
        "arff", is_declared=True,
    ),
    Format(Text, parsing.is_json, parsing.read_json, "json", is_declared=True),
    Format(Text, parsing.is_yaml, parsing.read_yaml, "yaml", is_declared=True),
    Format(Text, lines.is_keyed, lines.read_keyed_edges, "edges", "null", is_declared=True),
    Format(Text, lines.is_subject_list, lines.read_subject_list),
    Format(Text, columns.find_delimited_header, columns.read_delimited, _LAYOUTS),
    Format(Text, lines.find_path_separator, lines.read_path_lines, "paths", "path_separator"),
    Format(Text, parsing.has_yaml_lines, parsing.read_yaml, _LAYOUTS),
    Format(Text, lines.is_outline, lines.read_outline, "outline"),
    Format(Text, columns.find_split, columns.read_split, _LAYOUTS),

    Format(Document, obo_graphs.find_graphs, obo_graphs.read_graphs, "edges", "part_of", True),
    Format(Document, graphs.find_graph, graphs.read_graph, _PAIRS, _COLUMNS, True),
    Format(Document, nested.are_nested_records, nested.read_nested_records, "", _COLUMNS, True),
    Format(Document, nested.find_links, nested.read_links, f"{_PAIRS} children", "", True),
    Format(Document, nested.find_table, lambda _, __, grid: grid, is_declared=True),
    Format(Document, nested.are_nested_names, nested.read_nested_names, is_declared=True),

    Format(
        Grid, edges.find_ordered_pair, edges.read_edges,
        "parent-child child-parent", "name_col language null",
    ),
    Format(
        Grid, edges.find_parent_column, edges.read_edges, "edges", f"{_COLUMNS} parent_col null"
    ),
    Format(Grid, edges.find_child_column, edges.read_child_column, "edges children", _COLUMNS),
    Format(Grid, edges.are_child_rows, edges.read_child_rows, "children"),
    Format(Grid, staggered.is_staggered, staggered.read_staggered, "levels", "name_col language"),
    Format(Grid, levels.find_levels, levels.read_levels, "levels", f"{_COLUMNS} level_cols null"),
    Format(
        Grid, levels.find_path_column, levels.read_path_column,
        "paths", f"{_COLUMNS} path_col path_separator",
    ),
    Format(Grid, levels.infer_levels, levels.read_levels, "levels", "null"),
    Format(Grid, codes.find_named_codes, codes.read_codes, "codes", _COLUMNS),
    Format(Grid, edges.infer_pair, edges.read_inferred_edges, "edges", f"{_COLUMNS} null"),
    Format(Grid, codes.find_codes, codes.read_codes, "codes", _COLUMNS),
    Format(Grid, levels.infer_path_column, levels.read_path_column, "paths", _COLUMNS),
)  # fmt: skip
