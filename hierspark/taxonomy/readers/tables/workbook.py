"""Extracting the rows of Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hierspark.errors import InputError, format_values
from hierspark.taxonomy.limits import MAX_BYTES, require_within
from hierspark.taxonomy.readers.delimited import Row
from hierspark.taxonomy.readers.files import reporting_damage
from hierspark.taxonomy.spelling import spell


@dataclass(frozen=True)
class Workbook:
    """The bytes of an Excel workbook, and the name `source` by which messages call it."""

    source: str
    data: bytes


def read_sheets(data: bytes, source: str, sheet_name: str | None) -> dict[str, list[Row]]:
    """Return the rows of each sheet that is not empty, or only of `sheet_name` if that is given."""
    import openpyxl

    # openpyxl passes on whatever its XML and zip layers raise.
    with reporting_damage(source, Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions
        parts = zipfile.ZipFile(io.BytesIO(data)).filelist
        require_within(sum(part.file_size for part in parts), MAX_BYTES, "bytes")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        if sheet_name is not None and sheet_name not in book.sheetnames:
            raise InputError(
                f"{source} has no sheet {sheet_name!r}. Set --taxonomy-sheet to one of "
                f"{format_values(book.sheetnames, 20)}."
            )
        chosen = [sheet for sheet in book.worksheets if sheet_name in (None, sheet.title)]
        return {sheet.title: rows for sheet in chosen if (rows := list(_sheet_rows(sheet)))}


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    """Yield the row number and the cells of each row that is not blank."""
    sheet.reset_dimensions()  # some writers state them wrongly
    for line, row in enumerate(sheet.iter_rows(), 1):
        if any(cells := list(map(_cell_text, row))):
            yield line, cells


def _cell_text(cell: Any) -> str:
    """Return a cell's text as the sheet shows it: a format such as 0000 keeps leading zeros."""
    text = (spell(cell.value) or "").strip()
    is_padded = text.isdigit() and re.fullmatch("0+", cell.number_format or "")
    return text.zfill(len(cell.number_format)) if is_padded else text
