"""Telling from a file's contents which reader it needs."""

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
from hierspark.taxonomy.readers.delimited import decode
from hierspark.taxonomy.readers.documents import parse_json, parse_yaml
from hierspark.taxonomy.readers.files import ZIP, damage_refused, unpacked
from hierspark.taxonomy.readers.nested import read_document
from hierspark.taxonomy.readers.obo import is_obo, read_obo
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.tables import layout
from hierspark.taxonomy.readers.tables.column_detection import splittings
from hierspark.taxonomy.readers.tables.grid import Grid, grids_under
from hierspark.taxonomy.readers.tables.workbook import only_member, read_sheets

PARQUET = b"PAR1"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_YAML_LINE = re.compile(r"---|- |[^\t]*:(\s|$)")
_ARROWS = SEPARATORS[: SEPARATORS.index("|")]


def read_content(content: bytes | pa.Table, source: str, options: TaxonomyOptions) -> ParsedEdges:
    """Whatever kind of taxonomy `content` holds."""
    if isinstance(content, pa.Table):
        draft = layout.read_grid(Grid.of_arrow(source, content), options)
    else:
        draft = _read_bytes(unpacked(content, source), source, options)
    if draft is None:
        told = f"as {options.taxonomy_format}" if options.taxonomy_format else "as a taxonomy"
        raise InputError(
            f"{source} could not be read {told}: it has no header such as child,parent, and its "
            "rows show no nesting. Set --taxonomy-format: levels for a column for each level, "
            "paths for a flat list, or parent-child or child-parent for edges. Or set "
            "--path-separator, or name its columns with "
            "--taxonomy-id-col and --taxonomy-parent-col, or with --taxonomy-level-cols."
        )
    return draft


def parquet_table(data: bytes, source: str) -> pa.Table:
    """Within the limits, which the footer shows."""
    with damage_refused(source, pa.ArrowException, ValueError):
        file = pq.ParquetFile(pa.BufferReader(data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        require_within(file.metadata.num_rows, MAX_EDGES, "rows")
        require_within(sum(group.total_byte_size for group in groups), MAX_BYTES, "bytes")
        table = file.read()
        table.validate(full=True)
        return table


def _read_bytes(data: bytes, source: str, options: TaxonomyOptions) -> ParsedEdges | None:
    if data.startswith(ZIP):
        if (member := only_member(data, source)) is None:
            return _read_workbook(data, source, options)
        data = member
    if options.taxonomy_sheet:
        raise InputError(f"{source} is no workbook, so drop --taxonomy-sheet.")
    if data.startswith(PARQUET) and b"\0" in data:
        return layout.read_grid(Grid.of_arrow(source, parquet_table(data, source)), options)
    if data.startswith(_OLD_EXCEL):
        raise InputError(f"{source} is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    text = decode(data)
    if "\0" in text:
        raise InputError(f"{source} is not text, a workbook or Parquet. Save it as UTF-8 CSV.")
    if not text.strip():
        raise InputError(f"{source} is empty, so the taxonomy has no nodes. Check the path.")
    return next(filter(None, _readings(text, source, options)), None)


def _read_workbook(data: bytes, source: str, options: TaxonomyOptions) -> ParsedEdges | None:
    sheets = read_sheets(data, source, options.taxonomy_sheet)
    drafts, refusals = {}, []
    for name, rows in sheets.items():
        try:
            if draft := layout.read_rows(source, rows, options):
                drafts[name] = draft
                draft.read_as = f"the sheet {name!r}: {draft.read_as}"
        except InputError as error:
            refusals.append(error)
    if len(drafts) > 1:
        raise InputError(
            f"{source} has taxonomies on the sheets {format_values(drafts)}. Set --taxonomy-sheet."
        )
    if refusals and not drafts:
        raise refusals[0]
    return next(iter(drafts.values()), None)


def _readings(text: str, source: str, options: TaxonomyOptions) -> Iterator[ParsedEdges | None]:
    """From the kinds that show most clearly to those that are only inferred."""
    told, head = options.taxonomy_format, [line for _, line in lines.content_lines(text, 200)]
    first = next((line for line in head if not line.startswith("%")), "").lower()
    if told == "obo" or (not told and is_obo(text)):
        yield read_obo(text, source, options.part_of)
    if options.part_of:
        raise InputError(f"{source} is not an OBO file, so drop --part-of.")
    if told == "arff" or first.startswith(("@relation", "@attribute")):
        yield ParsedEdges.of(read_arff_edges(text, source), "the hierarchy of a Clus ARFF file")
    suffix = re.sub(r"\.(gz|bz2|xz|zip)$", "", source.lower()).rpartition(".")[2]
    is_json = re.match(r'[\[{]\s*($|["\[{\]}])', first) or suffix in ("json", "jsonl")
    if told == "json" or (is_json and suffix not in ("yaml", "yml") and told != "yaml"):
        yield _read_document(parse_json(_unfenced(text), source), source, options)
        return
    if told == "yaml" or suffix in ("yaml", "yml"):
        yield _read_document(parse_yaml(_unfenced(text), source), source, options)
        return
    for is_header in layout.header_tests(options):
        for grid in grids_under(text, source, is_header):
            yield layout.read_grid(grid, options)
    if told in (None, "edges"):
        yield lines.read_keyed_edges(text)
    if told in (None, "paths"):
        yield lines.read_path_lines(text, options, _ARROWS)
    is_yaml = bool(head) and all(map(_YAML_LINE.match, head))
    if not told and not (is_yaml and any(":" in line for line in head)):
        yield lines.read_outline(text)
    if not told and is_yaml:
        yield _read_document(parse_yaml(_unfenced(text), source), source, options)
    is_one_column = not any(separator in line for line in head for separator in "\t;")
    if not told and is_one_column and _nest_as_paths(head):
        yield lines.read_path_lines(text, options, SEPARATORS)
    for rows in splittings(text, source, is_told=bool(told or options.taxonomy_columns)):
        yield layout.read_bare_rows(source, rows, options)
    if not told:
        yield lines.read_path_lines(text, options, SEPARATORS)


def _nest_as_paths(head: list[str]) -> bool:
    """Whether slashes or bars divide paths, and not two columns: some line has three parts."""
    return any(line.count(mark) > 1 and "," not in line for line in head for mark in "/\\")


def _read_document(value: object, source: str, options: TaxonomyOptions) -> ParsedEdges | None:
    found = read_document(value, source, options)
    if not isinstance(found, Grid):
        return found
    if found.header:
        return layout.read_grid(found, options)
    rows = list(zip(found.lines.tolist(), found.cells.to_pylist(), strict=True))
    return layout.read_rows(source, rows, options)


def _unfenced(text: str) -> str:
    return re.sub(r"(?m)^```.*", "", text) if "```" in text else text
