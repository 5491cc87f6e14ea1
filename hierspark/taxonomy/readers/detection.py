"""Detecting the format of a taxonomy from its contents, and calling the reader for it.

Binary formats are recognised by their first bytes. Text is offered to the readers in turn. A reader
returns None for a format that is not its own, and the first result is used.
"""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from hierspark.errors import InputError, format_values
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.limits import MAX_BYTES, MAX_EDGES, require_within
from hierspark.taxonomy.paths import SEPARATORS
from hierspark.taxonomy.readers import lines
from hierspark.taxonomy.readers.arff import read_arff_edges
from hierspark.taxonomy.readers.documents import parse_json, parse_yaml
from hierspark.taxonomy.readers.encoding import decode
from hierspark.taxonomy.readers.files import ZIP, reporting_damage, unpacked
from hierspark.taxonomy.readers.nested import read_document
from hierspark.taxonomy.readers.obo import is_obo, read_obo
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.rdf import rdf_syntax, read_rdf
from hierspark.taxonomy.readers.tables import layout
from hierspark.taxonomy.readers.tables.column_detection import candidate_splits
from hierspark.taxonomy.readers.tables.grid import Grid, grids_under
from hierspark.taxonomy.readers.tables.workbook import extract_single_file, read_sheets

# The bytes with which these files start.
PARQUET = b"PAR1"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_YAML_LINE = re.compile(r"---|- |[^\t]*:(\s|$)")
_ARROWS = SEPARATORS[: SEPARATORS.index("|")]  # the path separators that never divide columns


def read_content(content: bytes | pa.Table, source: str, options: TaxonomyOptions) -> ParsedEdges:
    """Parse a taxonomy in any format, or raise `InputError` if no reader recognises it.

    Parameters
    ----------
    content : bytes or pyarrow.Table
        The bytes of a file, which may be compressed, or a table.
    source : str
        Its name, for messages. The suffix also identifies JSON and YAML.
    options : TaxonomyOptions
        The user's overrides of detection.
    """
    if isinstance(content, pa.Table):
        parsed = layout.read_grid(Grid.from_arrow(source, content), options)
    else:
        parsed = _read_bytes(unpacked(content, source), source, options)
    if parsed is None:
        wanted = options.taxonomy_format or "a taxonomy"
        raise InputError(
            f"{source} could not be read as {wanted}: it has no header such as child,parent, "
            "and its rows show no nesting. "
            "Set --taxonomy-format: levels for a column for each level, "
            "paths for a flat list, or parent-child or child-parent for edges. Or set "
            "--path-separator, or name its columns with "
            "--taxonomy-id-col and --taxonomy-parent-col, or with --taxonomy-level-cols."
        )
    return parsed


def read_parquet(data: bytes, source: str) -> pa.Table:
    """Read a Parquet file, after checking in its footer that it is within the size limits."""
    with reporting_damage(source, pa.ArrowException, ValueError):
        file = pq.ParquetFile(pa.BufferReader(data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        require_within(file.metadata.num_rows, MAX_EDGES, "rows")
        require_within(sum(group.total_byte_size for group in groups), MAX_BYTES, "bytes")
        table = file.read()
        table.validate(full=True)
        return table


def _read_bytes(data: bytes, source: str, options: TaxonomyOptions) -> ParsedEdges | None:
    """Parse a workbook, a Parquet file or text. The last two may be in a zip archive."""
    if data.startswith(ZIP):
        if (member := extract_single_file(data, source)) is None:
            return _read_workbook(data, source, options)
        data = member
    if options.taxonomy_sheet:
        raise InputError(f"{source} is no workbook, so drop --taxonomy-sheet.")
    if data.startswith(PARQUET) and b"\0" in data:
        return layout.read_grid(Grid.from_arrow(source, read_parquet(data, source)), options)
    if data.startswith(_OLD_EXCEL):
        raise InputError(f"{source} is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    text = decode(data, source)
    if "\0" in text:
        raise InputError(f"{source} is not text, a workbook or Parquet. Save it as UTF-8 CSV.")
    if not text.strip():
        raise InputError(f"{source} is empty, so the taxonomy has no nodes. Check the path.")
    return next(filter(None, _try_text_readers(text, source, options)), None)


def _read_workbook(data: bytes, source: str, options: TaxonomyOptions) -> ParsedEdges | None:
    """Parse the one sheet of a workbook that holds a taxonomy."""
    sheets = read_sheets(data, source, options.taxonomy_sheet)
    parsed_by_sheet = {}
    errors = []
    for name, rows in sheets.items():
        try:
            if parsed := layout.read_rows(source, rows, options):
                parsed_by_sheet[name] = parsed
                parsed.read_as = f"the sheet {name!r}: {parsed.read_as}"
        except InputError as error:
            errors.append(error)
    if len(parsed_by_sheet) > 1:
        raise InputError(
            f"{source} has taxonomies on the sheets {format_values(parsed_by_sheet)}. "
            "Set --taxonomy-sheet."
        )
    if errors and not parsed_by_sheet:
        raise errors[0]
    return next(iter(parsed_by_sheet.values()), None)


def _try_text_readers(
    text: str, source: str, options: TaxonomyOptions
) -> Iterator[ParsedEdges | None]:
    """Yield the result of each reader that may apply to a text, where None means no match.

    Formats with clear signs come first, and those that can only be inferred come last.
    """
    requested = options.taxonomy_format
    head = [line for _, line in lines.content_lines(text, 200)]
    first_line = next((line for line in head if not line.startswith("%")), "").lower()
    if requested in ("skos", "owl") or (not requested and rdf_syntax(text, source)):
        yield read_rdf(text, source, options)
    if requested == "obo" or (not requested and is_obo(text)):
        yield read_obo(text, source, options.part_of)
    if options.part_of:
        raise InputError(f"{source} is not an OBO or OWL file, so drop --part-of.")
    if requested == "arff" or first_line.startswith(("@relation", "@attribute")):
        yield ParsedEdges.from_pairs(
            read_arff_edges(text, source), "the hierarchy of a Clus ARFF file"
        )
    suffix = re.sub(r"\.(gz|bz2|xz|zip)$", "", source.lower()).rpartition(".")[2]
    is_json = re.match(r'[\[{]\s*($|["\[{\]}])', first_line) or suffix in ("json", "jsonl")
    if requested == "json" or (is_json and suffix not in ("yaml", "yml") and requested != "yaml"):
        yield _read_document(parse_json(_strip_fences(text), source), source, options)
        return
    if requested == "yaml" or suffix in ("yaml", "yml"):
        yield _read_document(parse_yaml(_strip_fences(text), source), source, options)
        return
    for is_header in layout.header_tests(options):
        for grid in grids_under(text, source, is_header):
            yield layout.read_grid(grid, options)
    if requested in (None, "edges"):
        yield lines.read_keyed_edges(text)
    if requested in (None, "paths"):
        yield lines.read_path_lines(text, options, _ARROWS)
    is_yaml = bool(head) and all(map(_YAML_LINE.match, head))
    if not requested and not (is_yaml and any(":" in line for line in head)):
        yield lines.read_outline(text)
    if not requested and is_yaml:
        yield _read_document(parse_yaml(_strip_fences(text), source), source, options)
    is_one_column = not any(separator in line for line in head for separator in "\t;")
    if not requested and is_one_column and _has_slash_paths(head):
        yield lines.read_path_lines(text, options, SEPARATORS)
    for rows in candidate_splits(
        text, source, is_requested=bool(requested or options.taxonomy_columns)
    ):
        yield layout.read_headerless_rows(source, rows, options)
    if not requested:
        yield lines.read_path_lines(text, options, SEPARATORS)


def _has_slash_paths(head: list[str]) -> bool:
    """Return whether slashes separate the names of paths, rather than two columns.

    They do if some line has three parts and no comma.
    """
    return any(line.count(slash) > 1 and "," not in line for line in head for slash in "/\\")


def _read_document(value: object, source: str, options: TaxonomyOptions) -> ParsedEdges | None:
    """Parse a JSON or YAML value. Flat records and lists are passed on to the table readers."""
    result = read_document(value, source, options)
    if not isinstance(result, Grid):
        return result
    if result.header:
        return layout.read_grid(result, options)
    rows = list(zip(result.lines.tolist(), result.cells.to_pylist(), strict=True))
    return layout.read_rows(source, rows, options)


def _strip_fences(text: str) -> str:
    """Blank the lines of Markdown code fences, which surround text that was pasted from a page."""
    return re.sub(r"(?m)^```.*", "", text) if "```" in text else text
