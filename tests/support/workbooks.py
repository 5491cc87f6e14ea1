"""Writing small Excel workbooks."""

import io

import openpyxl


def workbook(hidden=None, **sheets):
    """The bytes of a workbook with these rows in each sheet, of which one may be `hidden`."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()
