"""Parsing the rows of a CSV file with Arrow, so that none is dropped, merged or shifted silently.

A file is read in two passes: `plan_parts` settles its layout and quoting from a survey of every
part, and `read_part` then parses each part by itself. Fields stay text, as they were typed.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hierspark.errors import InputError
from hierspark.io import csv_quoting
from hierspark.io.csv_layout import Layout, split_header
from hierspark.io.csv_quoting import Scan, Survey
from hierspark.io.read_options import ReadOptions
from hierspark.io.text_parts import TextPart, join_lines
from hierspark.taxonomy.readers.delimited import FENCE, header_key
from hierspark.taxonomy.spelling import MALFORMED

_BATCH_ROWS = 10_000
_BLANK = rf"^[\s\pZ\x1a]*({FENCE})?\s*$"


@dataclass(frozen=True)
class PartPlan:
    """How to parse one part of a file. `start` has the beginning of its first row, if cut off."""

    layout: Layout
    quoting: str
    start: Scan


def survey_part(
    part: TextPart, options: ReadOptions, layout: Layout | None = None, keeps_text: bool = False
) -> tuple[Layout, Survey]:
    """Survey the quotes of a part. One that does not start its file needs the file's `layout`."""
    chunks = part.chunks()
    if not (part.offset and layout):
        layout, chunks = split_header(chunks, part.source, options)
    return layout, csv_quoting.survey(chunks, layout, not part.offset, keeps_text)


def plan_parts(
    surveyed: Sequence[tuple[Layout, Survey]], source: str, options: ReadOptions
) -> list[PartPlan]:
    """Plan each part of a file, given the results of `survey_part` in the file's order."""
    layout, surveys = surveyed[0][0], [survey for _, survey in surveyed]
    quoting, starts = csv_quoting.choose_quoting(surveys, layout, source, options.quoting)
    return [PartPlan(layout, quoting, start) for start in starts]


def read_part(
    part: TextPart, columns: Sequence[str], options: ReadOptions, plan: PartPlan | None = None
) -> Iterator[list[pa.Array]]:
    """Yield batches of `columns` as text, with null for an empty field and without blank rows.

    A whole file needs no `plan`: it is surveyed here.
    """
    plan = plan or plan_parts([survey_part(part, options)], part.source, options)[0]
    positions = plan.layout.positions(columns, part.source)
    chunks, scan = part.chunks(), Scan(plan.start.open_row)
    first_line = part.first_line - scan.open_row.count(b"\n")
    if not part.offset:
        _, chunks = split_header(chunks, part.source, options)
        first_line += plan.layout.n_header_lines
    for chunk in chunks:
        line, text = first_line + scan.n_lines, scan.open_row + chunk
        scan = scan.after(chunk, plan.layout.separator, plan.quoting)
        if scan.has_stray_quote:  # the survey found none
            raise InputError(f"{part.source} changed while it was being read. Run the job again.")
        if text := text[: len(text) - len(scan.open_row)]:
            table = _read_rows(text, plan, part.source, line, options)
            for batch in table.select(positions).to_batches(_BATCH_ROWS):
                yield batch.columns


def _read_rows(
    text: bytes, plan: PartPlan, source: str, first_line: int, options: ReadOptions
) -> pa.Table:
    """Parse whole rows. One with too many or too few fields is refused, or marked as broken."""
    width = len(plan.layout.columns)
    if b"\0" not in text:  # some builds of Arrow overlook a separator that follows a NUL
        with suppress(pa.ArrowInvalid):
            return _without_blank_rows(_parse(text, plan, width))

    rows, widths = csv_quoting.split_rows(text, plan.layout.separator, plan.quoting)
    n_lines = np.maximum(pc.count_substring(rows, "\n").to_numpy(), 1)
    lines = first_line + np.cumsum(n_lines) - n_lines
    order = np.argsort(widths, kind="stable")
    tables, broken = [], {}
    for indices in np.split(order, 1 + np.flatnonzero(np.diff(widths[order]))):
        table = _parse_alike(rows.take(indices), plan, widths[indices[0]], source)
        cells, n_cells = table.columns, table.num_columns
        if n_cells != width:  # no harm is done if only blanks are lost
            is_broken = ~_are_blank(cells[width:] or cells)
            fields = zip(*table.filter(is_broken).to_pydict().values(), strict=True)
            for index, row in zip(indices[is_broken], fields, strict=True):
                problem = (
                    f"{source}, line {lines[index]}, has {n_cells} cells under {width} headers"
                )
                broken[index] = problem, [field or "" for field in row]
        fitted = [*cells, *[pa.nulls(len(table), pa.string())] * width][:width]
        tables.append(pa.table(fitted, list(map(str, range(width)))))
    table = pa.concat_tables(tables).take(np.argsort(order))
    return _without_blank_rows(
        _mark_broken(table, broken, plan.layout, options) if broken else table
    )


def _parse(text: bytes, plan: PartPlan, width: int) -> pa.Table:
    """Parse rows of `width` fields. Any other row raises `ArrowInvalid`."""
    if plan.quoting == "backslash":
        text = csv_quoting.escape_unquoted_backslashes(text)
    names = list(map(str, range(width)))
    return pyarrow.csv.read_csv(
        pa.BufferReader(b"\n" + text),  # Arrow would drop a U+FEFF at the very start
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(text) + 2, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=plan.layout.separator,
            quote_char=False if plan.quoting == "none" else '"',
            escape_char="\\" if plan.quoting == "backslash" else False,
            newlines_in_values=True,
            ignore_empty_lines=False,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    ).slice(1)


def _parse_alike(rows: pa.Array, plan: PartPlan, width: int, source: str) -> pa.Table:
    """Parse rows that have `width` fields by the grammar, and check that Arrow agrees."""
    with suppress(pa.ArrowInvalid):
        ended = pc.ascii_rtrim(rows.cast(pa.string()), "\r\n")
        if len(table := _parse(join_lines(ended), plan, width)) == len(rows):
            return table
    raise InputError(
        f"{source}: the parser lost count of the rows. Check the file for control characters, or "
        "save it as Parquet."
    )


def _mark_broken(
    table: pa.Table, broken: dict[int, tuple[str, list[str]]], layout: Layout, options: ReadOptions
) -> pa.Table:
    """Replace the labels of the `broken` rows by their problems and fields, or else raise."""
    keys = list(map(header_key, layout.columns))
    positions = [keys.index(key) for key in map(header_key, options.label_cols) if key in keys]
    if not (options.can_reject and positions):
        raise InputError(
            f"{broken[min(broken)][0]}. Put double quotes around text that holds the separator or "
            "a line break, or pass --on-invalid skip to set such rows aside."
        )
    is_broken = pa.array(np.isin(np.arange(len(table)), list(broken)))
    marks = pa.array(f"{MALFORMED}{text}: {row!r}" for _, (text, row) in sorted(broken.items()))
    for position in positions:
        labels = pc.replace_with_mask(table[position].combine_chunks(), is_broken, marks)
        table = table.set_column(position, str(position), labels)
        marks = pa.nulls(len(marks), pa.string())  # for the lower levels
    return table


def _are_blank(columns: Sequence[pa.ChunkedArray]) -> np.ndarray:
    are_blank = np.ones(len(columns[0]), bool)
    for column in columns:
        are_blank &= pc.match_substring_regex(column, _BLANK).fill_null(True).to_numpy()
        if not are_blank.any():  # usually at the first column
            break
    return are_blank


def _without_blank_rows(table: pa.Table) -> pa.Table:
    are_blank = _are_blank(table.columns)
    return table.filter(~are_blank) if are_blank.any() else table
