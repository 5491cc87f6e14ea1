"""Workbooks as people hand them back, without Spark."""

import datetime
import io
import zipfile

import openpyxl
import pytest
from support.workbooks import workbook

from hierspark import HiersparkWarning, InputError
from hierspark.io import workbook_rows
from hierspark.io.read_options import ReadOptions

pytestmark = pytest.mark.filterwarnings("error::hierspark.HiersparkWarning")
ROWS = [["id", "label"], [1, "pear"], [2, "plum"]]
EXPECTED = {"id": ["1", "2"], "label": ["pear", "plum"]}


def read(data, **options):
    sheets = workbook_rows.read_workbook(data, "f", ReadOptions(("id", "label"), **options))
    return [sheet.table.to_pydict() for sheet in sheets]


def test_titles_margins_and_blank_rows_are_left_out():
    above = [["Labels, March"], ["by", "us"], []]
    rows = [[None, *row] for row in [*above, *ROWS[:2], [], ROWS[2], [" ", ""], [None]]]
    assert read(workbook(Sheet=rows)) == [EXPECTED]


def test_a_note_beside_the_table_gets_a_column():
    assert read(workbook(Sheet=[*ROWS[:2], [*ROWS[2], "unsure"]])) == [
        EXPECTED | {"_c2": [None, "unsure"]}
    ]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (11.0, "General", "11"),
        (11, "0000", "0011"),
        (0.125, "0.00", "0.125"),
        (0.1 + 0.2, "General", "0.3"),
        (" 007 ", "@", " 007 "),
        ("a_x000D_\nb", "General", "a\r\nb"),
        (True, "General", "true"),
        (datetime.datetime(2026, 1, 2), "d-mmm", "2026-01-02"),
    ],
)
def test_cells_become_text(value, number_format, text):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["id", "cell"])
    book.active.append([1, value])
    book.active["B2"].number_format = number_format
    book.save(file)
    assert read(file.getvalue()) == [{"id": ["1"], "cell": [text]}]


@pytest.mark.parametrize(
    ("row", "where"),
    [
        ([3, datetime.date(2026, 1, 2)], "'label'.*'B4'"),
        ([1.2345678901234567e17, "a"], "'id'.*'A4'"),
    ],
)
def test_codes_that_excel_may_have_changed_are_named(row, where):
    with pytest.warns(HiersparkWarning, match=f"{where}.*as Text"):
        read(workbook(Sheet=[*ROWS, row]))


def test_the_sheet_with_the_labels_is_found():
    others = {"Help": [["Fill in the labels"]], "Taxonomy": [["id", "parent"], ["a", "b"]]}
    assert read(workbook(**others, Empty=[], Old=ROWS, Rows=ROWS, hidden="Old")) == [EXPECTED]


def test_no_sheet_with_labels_is_left_out_silently():
    data = workbook(Ann=ROWS, Bob=ROWS[:2])
    with pytest.raises(InputError, match=r"'Ann', 'Bob'.*--sheet"):
        read(data)
    assert read(data, sheets=("Bob", "Ann")) == [{"id": ["1"], "label": ["pear"]}, EXPECTED]
    with pytest.raises(InputError, match=r"no sheet 'Cy'.*'Ann', 'Bob'"):
        read(data, sheets=("Cy",))
    with pytest.warns(HiersparkWarning, match="'More' may also hold labels"):
        assert read(workbook(More=[["label"], ["pear"]], Rows=ROWS)) == [EXPECTED]


def test_without_a_header_columns_are_numbered():
    assert read(workbook(Sheet=ROWS[1:]), no_header=True) == [
        {"1": ["1", "2"], "2": ["pear", "plum"]}
    ]


def test_what_is_no_usable_workbook_is_refused(monkeypatch):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("content.xml", "<office/>")
    refusals = {
        archive.getvalue(): "no .xlsx workbook",
        workbook(Sheet=ROWS)[:-50]: "damaged",
        workbook(Sheet=[]): "no rows",
    }
    for data, message in refusals.items():
        with pytest.raises(InputError, match=message):
            read(data)
    monkeypatch.setattr(workbook_rows, "MAX_UNZIPPED_BYTES", 100)
    with pytest.raises(InputError, match="Save its rows as CSV"):
        read(workbook(Sheet=ROWS))
