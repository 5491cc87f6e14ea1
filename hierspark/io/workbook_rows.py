"""Reading the rows of an Excel workbook as text, and noticing ids that Excel has changed."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import pyarrow as pa

from hierspark.errors import HiersparkWarning, InputError, format_values
from hierspark.io.csv_layout import SAMPLED_ROWS, distinct_names, find_header
from hierspark.io.read_options import ReadOptions
from hierspark.taxonomy.readers.delimited import header_key
from hierspark.taxonomy.readers.files import reporting_damage
from hierspark.taxonomy.spelling import spell

MAX_UNZIPPED_BYTES = 500_000_000
_MAX_EXACT_NUMBER = 10**15  # Excel keeps 15 digits
_CONTROL_CHARACTER = re.compile("_x(00[01][0-9A-F])_")  # as Excel writes a carriage return


@dataclass(frozen=True)
class Sheet:
    """The rows of one sheet.

    Attributes
    ----------
    table : pyarrow.Table
        The cells as text, with null for an empty one.
    decimal_cols : set of str
        The columns in which some cell is a number with decimals, and so has no trailing zeros.
    """

    table: pa.Table
    decimal_cols: set[str]


class _Header(NamedTuple):
    """The last row above a sheet's data: its number from 1 (0 for none), and its cells."""

    row: int
    names: list[str]


def read_workbook(data: bytes, source: str, options: ReadOptions) -> list[Sheet]:
    """Read the sheets that `options` name, or else the one that has the job's columns."""
    import openpyxl

    # openpyxl passes on whatever its XML and zip layers raise.
    with reporting_damage(source, Exception), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        _require_workbook(data, source)
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        return [
            _read_sheet(book[name], header, source, options)
            for name, header in _choose_sheets(book, source, options).items()
        ]


def _require_workbook(data: bytes, source: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                f"{source} is a zip archive, but no .xlsx workbook. Unzip it, or if it is a "
                "spreadsheet, save it as .xlsx or CSV."
            )
        members = (member for member in archive.infolist() if member.filename.endswith(".xml"))
        if sum(member.file_size for member in members) > MAX_UNZIPPED_BYTES:
            raise InputError(
                f"{source} unzips to over {MAX_UNZIPPED_BYTES // 10**6} MB, which is the limit for "
                "a workbook. Save its rows as CSV."
            )


def _choose_sheets(book: Any, source: str, options: ReadOptions) -> dict[str, _Header]:
    """Return the header of each sheet to read. A hidden sheet is read only by its name."""
    titles = [sheet.title for sheet in book.worksheets]
    if absent := [name for name in options.sheets if name not in titles]:
        raise InputError(
            f"{source} has no sheet {absent[0]!r}. Set --sheet to one of "
            f"{format_values(titles, 20)}."
        )
    names = options.sheets or [name for name in titles if book[name].sheet_state == "visible"]
    headers = {name: header for name in names if (header := _find_header(book[name], options))}
    if not headers:
        raise InputError(f"{source} holds no rows. Check --input and --sheet.")
    if options.sheets:
        return headers

    def n_found(name: str, columns: tuple[str, ...]) -> int:
        return len(set(map(header_key, headers[name].names)) & set(map(header_key, columns)))

    fit = {n: (n_found(n, options.label_cols), n_found(n, options.known_cols)) for n in headers}
    best, *tied = (name for name in fit if fit[name] == max(fit.values()))
    if tied:
        raise InputError(
            f"{source} may have its rows in any of the sheets {format_values([best, *tied], 20)}. "
            "Name one with --sheet, or repeat that flag to read several."
        )
    if others := [name for name in fit if name != best and fit[name][0]]:
        _warn(
            f"Only the sheet {best!r} of {source} was read, though {format_values(others)} may "
            "also hold labels. Name the sheets to read with --sheet."
        )
    return {best: headers[best]}


def _find_header(sheet: Any, options: ReadOptions) -> _Header | None:
    """Find the header below any title, as in a CSV file. An empty sheet has none."""
    rows = [
        (number, [text.strip() for text in texts])
        for number, texts, _ in islice(_filled_rows(sheet), SAMPLED_ROWS)
    ]
    if not rows:
        return None
    if options.no_header:
        return _Header(0, [])
    index, _ = find_header(rows, set(map(header_key, options.known_cols)))
    return _Header(*rows[index])


def _read_sheet(sheet: Any, header: _Header, source: str, options: ReadOptions) -> Sheet:
    rows, decimal_positions = [], set()
    changed_cells: dict[int, list[str]] = {}  # by the position of their column
    for number, texts, cells in _filled_rows(sheet):
        if number <= header.row:
            continue
        rows.append([text or None for text in texts])
        for position, cell in enumerate(cells):
            if _may_be_changed(cell.value):
                changed_cells.setdefault(position, []).append(cell.coordinate)
            elif isinstance(cell.value, float) and not cell.value.is_integer():
                decimal_positions.add(position)

    columns = list(zip_longest(header.names, *rows))
    if options.no_header:
        names = tuple(map(str, range(1, len(columns) + 1)))
    else:
        names = distinct_names([column[0] or "" for column in columns])
    code_cols = set(map(header_key, (options.id_col, *options.label_cols)))
    for position, addresses in changed_cells.items():
        if header_key(names[position]) in code_cols:
            _warn(
                f"{source}, sheet {sheet.title!r}: {len(addresses):,} cell(s) of the column "
                f"{names[position]!r} hold a date, a time or a number of over 15 digits, which "
                f"Excel may have made of what was typed: {format_values(addresses)}. If so, format "
                "the column as Text and enter them again."
            )
    table = {
        name: pa.array(column[1:], pa.string())
        for name, column in zip(names, columns, strict=True)
        if options.no_header or any(column)
    }
    return Sheet(pa.table(table), {names[position] for position in decimal_positions})


def _filled_rows(sheet: Any) -> Iterator[tuple[int, list[str], tuple[Any, ...]]]:
    """Yield the number, the texts and the cells of each row that is not blank."""
    sheet.reset_dimensions()  # some writers state them wrongly
    for number, cells in enumerate(sheet.iter_rows(), 1):
        texts = list(map(_cell_text, cells))
        if any(map(str.strip, texts)):
            yield number, texts, cells


def _cell_text(cell: Any) -> str:
    """Spell a cell's value. A format such as 0000 keeps its leading zeros, and none rounds it."""
    value = cell.value
    if isinstance(value, str):
        return _CONTROL_CHARACTER.sub(lambda code: chr(int(code[1], 16)), value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    text = spell(float(f"{value:.15g}") if isinstance(value, float) else value) or ""
    is_padded = text.isdigit() and re.fullmatch("0+", cell.number_format or "")
    return text.zfill(len(cell.number_format)) if is_padded else text


def _may_be_changed(value: Any) -> bool:
    """Return whether Excel may have made this value of a code such as 1-2, 1:10 or 2E20."""
    if isinstance(value, int | float):
        return abs(value) >= _MAX_EXACT_NUMBER
    return isinstance(value, datetime.date | datetime.time | datetime.timedelta)


def _warn(message: str) -> None:
    warnings.warn(message, HiersparkWarning, stacklevel=3)
