"""Excel workbooks, and zip archives of one file."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from hierspark.errors import InputError, format_values
from hierspark.taxonomy.limits import MAX_BYTES, require_within
from hierspark.taxonomy.readers.delimited import Row
from hierspark.taxonomy.readers.files import damage_refused
from hierspark.taxonomy.spelling import spell


def only_member(data: bytes, source: str) -> bytes | None:
    """The one file in a zip archive, or None if the archive is a workbook."""
    with damage_refused(source, Exception), zipfile.ZipFile(io.BytesIO(data)) as archive:
        require_within(sum(each.file_size for each in archive.infolist()), MAX_BYTES, "bytes")
        if "xl/workbook.xml" in archive.namelist():
            return None
        files = [name for name in archive.namelist() if not re.search("/$|^__MACOSX", name)]
        if len(files) != 1:
            raise InputError(f"{source} holds {len(files)} files. Unzip it, and pass one of them.")
        return archive.read(files[0])


def read_sheets(data: bytes, source: str, wanted: str | None) -> dict[str, list[Row]]:
    """The rows of the `wanted` sheet, or of each that is not empty."""
    import openpyxl

    # openpyxl passes on whatever its XML and zip layers raise.
    with damage_refused(source, Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        if wanted is not None and wanted not in book.sheetnames:
            raise InputError(
                f"{source} has no sheet {wanted!r}. Set --taxonomy-sheet to one of "
                f"{format_values(book.sheetnames, 20)}."
            )
        chosen = [sheet for sheet in book.worksheets if wanted in (None, sheet.title)]
        return {sheet.title: rows for sheet in chosen if (rows := list(_rows(sheet)))}


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some writers state them wrongly
    for line, row in enumerate(sheet.iter_rows(), 1):
        if any(cells := list(map(_text, row))):
            yield line, cells


def _text(cell: Any) -> str:
    """As the sheet shows it, where a format such as 0000 keeps a number's leading zeros."""
    text = (spell(cell.value) or "").strip()
    is_padded = text.isdigit() and re.fullmatch("0+", cell.number_format or "")
    return text.zfill(len(cell.number_format)) if is_padded else text
