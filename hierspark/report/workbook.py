"""The workbook in which people label the rows of a sample."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

_MAX_CELL_CHARACTERS = 32_000  # Excel's limit is 32,767
_ID_WIDTH = 16
_HELP = (
    "Fill in the last column of every row: a category's id, its name if that is unique, or its "
    "path. Copy it from the prediction, an alternative or the sheet Categories.",
    "Read the text before the suggestions, and do not skip the hard rows: both would flatter the "
    "model. Leave the first column as it is. You may sort the rows.",
)


def labelling_workbook(
    table: Mapping[str, Sequence[str | None]],
    label_col: str,
    categories: Sequence[tuple[str, str]],
    separator: str | None,
) -> bytes:
    """Lay out a sheet of rows with an empty column for the labels, and one of the categories.

    Every cell is text, so that no id loses its zeros and no text runs as a formula.

    Parameters
    ----------
    table : mapping of str to sequence
        The columns to show, from the ids on.
    label_col : str
        The name of the empty column.
    categories : sequence of (str, str)
        The id and path of each node.
    separator : str or None
        The text between several labels, if a row may have several.
    """
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    wrapped, bold = Alignment(wrap_text=True, vertical="top"), Font(bold=True)
    highlight = PatternFill("solid", fgColor="FFF7DB")

    def add_sheet(title: str, header: list[str], rows: Any, width: int) -> None:
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "A2"
        for position in range(1, len(header) + 1):
            is_id = position == 1 and len(header) > 1
            sheet.column_dimensions[get_column_letter(position)].width = (
                _ID_WIDTH if is_id else width
            )
        for number, row in enumerate([header, *rows]):
            cells = []
            for name, text in zip(header, row, strict=True):
                cell = WriteOnlyCell(sheet)
                if text:
                    cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", text[:_MAX_CELL_CHARACTERS])
                    cell.data_type = "s"
                cell.number_format, cell.alignment = "@", wrapped
                if not number:
                    cell.font = bold
                if name == label_col:
                    cell.fill = highlight
                cells.append(cell)
            sheet.append(cells)

    rows = ([*row, None] for row in zip(*table.values(), strict=True))
    add_sheet("To label", [*table, label_col], rows, 42)
    add_sheet("Categories", ["node", "path"], categories, 70)
    several = [f"Put {separator} between the labels of a row that has several."] * bool(separator)
    add_sheet("Instructions", ["How to label"], ([line] for line in [*_HELP, *several]), 110)
    book.save(data := io.BytesIO())
    return data.getvalue()
