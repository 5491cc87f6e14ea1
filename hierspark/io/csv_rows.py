"""Parsing the rows of a CSV file with Arrow, so that none is dropped, merged or shifted silently.

A file is read in two passes: `plan_parts` settles its layout and quoting from a survey of every
part, and `read_part` then parses each part by itself. Fields stay text, as they were typed.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hierspark.errors import InputError
from hierspark.io import csv_quoting
from hierspark.io.csv_layout import Layout, split_header
from hierspark.io.csv_quoting import RowCutter, Survey
from hierspark.io.read_options import ReadOptions
from hierspark.io.text_parts import TextPart
from hierspark.taxonomy.readers.delimited import FENCE, header_key
from hierspark.taxonomy.spelling import MALFORMED

_BATCH_ROWS = 10_000
_BLANK = rf"^[\s\pZ\x1a]*({FENCE})?\s*$"


@dataclass(frozen=True)
class PartPlan:
    """How to parse one part of a file. `open_row` is the start of its first row, if cut off."""

    layout: Layout
    quoting: str
    open_row: bytes


def survey_part(
    part: TextPart, options: ReadOptions, layout: Layout | None = None
) -> tuple[Layout, Survey]:
    """Survey the quotes of a part. One that does not start its file needs the file's `layout`."""
    chunks = part.chunks()
    if not (part.offset and layout):
        layout, chunks = split_header(chunks, part.source, options)
    return layout, csv_quoting.survey(chunks, layout, is_first=not part.offset)


def plan_parts(
    surveyed: Sequence[tuple[Layout, Survey]], source: str, options: ReadOptions
) -> list[PartPlan]:
    """Plan each part of a file, given the results of `survey_part` in the file's order."""
    layout, surveys = surveyed[0][0], [survey for _, survey in surveyed]
    quoting, open_rows = csv_quoting.choose_quoting(surveys, layout, source, options.quoting)
    return [PartPlan(layout, quoting, open_row) for open_row in open_rows]


def read_part(
    part: TextPart, columns: Sequence[str], options: ReadOptions, plan: PartPlan | None = None
) -> Iterator[list[pa.Array]]:
    """Yield batches of `columns` as text, with null for an empty field and without blank rows.

    A whole file needs no `plan`: it is surveyed here.
    """
    plan = plan or plan_parts([survey_part(part, options)], part.source, options)[0]
    positions = plan.layout.positions(columns, part.source)
    chunks, first_line = part.chunks(), part.first_line - plan.open_row.count(b"\n")
    if not part.offset:
        _, chunks = split_header(chunks, part.source, options)
        first_line += plan.layout.n_header_lines
    cutter = RowCutter(plan.layout.separator, plan.quoting, plan.open_row)
    for chunk in chunks:
        line = first_line + cutter.n_lines
        if text := cutter.cut(chunk):
            reject_cols = options.label_cols if options.can_reject else ()
            table = _read_rows(text, plan, part.source, line, reject_cols)
            for batch in _without_blank_rows(table).select(positions).to_batches(_BATCH_ROWS):
                yield batch.columns


def _read_rows(
    text: bytes, plan: PartPlan, source: str, first_line: int, reject_cols: Sequence[str]
) -> pa.Table:
    """Parse whole rows, and check that Arrow finds as many as the grammar does."""
    separator, width = plan.layout.separator, len(plan.layout.columns)
    escaped = csv_quoting.escape_unquoted_backslashes(text) if plan.quoting == "backslash" else text
    table, ragged = _parse(escaped, plan, width)
    n_rows = len(table) + len(ragged)
    if n_rows != text.count(b"\n") and n_rows != csv_quoting.count_rows(
        text, separator, plan.quoting
    ):
        raise InputError(
            f"{source}, from line {first_line}: the parser lost count of the rows. Check the file "
            "for control characters, or save it as Parquet."
        )
    if not ragged:
        return table

    is_ragged = np.isin(np.arange(n_rows), list(ragged))
    n_lines = np.ones(n_rows, int)
    for column in table.columns:
        n_lines[~is_ragged] += pc.count_substring(column, "\n").fill_null(0).to_numpy()
    n_lines[is_ragged] += [row.text.count("\n") for row in ragged.values()]
    lines = first_line + np.cumsum(n_lines) - n_lines
    keys = list(map(header_key, plan.layout.columns))
    label_positions = [keys.index(key) for key in map(header_key, reject_cols) if key in keys]
    fitted = [
        _fit_to_header(fields, width, f"{source}, line {lines[index]}", label_positions)
        for index, fields in _ragged_fields(ragged, plan)
    ]
    mended = pa.table(list(zip(*fitted, strict=True)), schema=table.schema)
    order = np.argsort(np.argsort(is_ragged, kind="stable"))
    return pa.concat_tables([table, mended]).take(order)


def _parse(
    text: bytes, plan: PartPlan, width: int
) -> tuple[pa.Table, dict[int, pyarrow.csv.InvalidRow]]:
    """Return the rows that have `width` fields, and the others by their index among all rows."""
    ragged = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 2] = row
        return "skip"

    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(b"\n" + text),  # Arrow would drop a U+FEFF at the very start
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(text) + 2, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=plan.layout.separator,
            quote_char=False if plan.quoting == "none" else '"',
            escape_char="\\" if plan.quoting == "backslash" else False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return table.slice(1), ragged


def _ragged_fields(
    ragged: dict[int, pyarrow.csv.InvalidRow], plan: PartPlan
) -> list[tuple[int, list[str | None]]]:
    """Return the index and the fields of each ragged row, parsing those of one width together."""
    by_width = defaultdict(list)
    for index, row in ragged.items():
        by_width[row.actual_columns].append(index)
    rows: list[tuple[int, list[str | None]]] = []
    for width, indices in by_width.items():
        table, _ = _parse("".join(f"{ragged[i].text}\n" for i in indices).encode(), plan, width)
        rows += zip(indices, map(list, zip(*table.to_pydict().values(), strict=True)), strict=True)
    return sorted(rows)


def _fit_to_header(
    fields: list[str | None], width: int, place: str, label_positions: list[int]
) -> list[str | None]:
    """Give a row `width` fields. Unless only blanks are lost, mark it as broken, or refuse it."""
    fitted = [*fields, *[None] * width][:width]
    surplus = fields[width:] if len(fields) > width else fields
    if "".join(filter(None, surplus)).strip() in ("", FENCE, "\x1a"):
        return fitted
    problem = f"{place}, has {len(fields)} cells under {width} headers"
    if not label_positions:
        raise InputError(
            f"{problem}. Put double quotes around text that holds the separator or a line break, "
            "or pass --on-invalid skip to set such rows aside."
        )
    for position in label_positions:
        fitted[position] = None
    fitted[label_positions[0]] = f"{MALFORMED}{problem}: {[field or '' for field in fields]!r}"
    return fitted


def _without_blank_rows(table: pa.Table) -> pa.Table:
    is_blank = pa.scalar(True)
    for column in table.columns:
        is_blank = pc.and_(is_blank, pc.match_substring_regex(column, _BLANK).fill_null(True))
        if not pc.any(is_blank).as_py():  # usually at the first column
            return table
    return table.filter(pc.invert(is_blank))
