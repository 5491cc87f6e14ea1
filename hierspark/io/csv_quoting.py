r"""Deciding how a CSV file quotes its fields, and finding where its rows end.

| quoting   | written by                  | the text `12" loaf` |
|-----------|-----------------------------|---------------------|
| double    | Excel, pandas, Python's csv | `"12"" loaf"`       |
| backslash | Spark, by default           | `"12\" loaf"`       |
| none      | plain TSV                   | `12" loaf`          |

Arrow accepts any quotes, and merges the rows between two stray ones. So each quoting has a strict
grammar here, which the whole file must follow. `survey` tests one part of a file, without knowing
whether the part starts inside a quoted field. `choose_quoting` joins the surveys of all parts.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Flag, auto

import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError
from hierspark.io.csv_layout import Layout

_MAX_OPEN_ROW_BYTES = 2**24  # a quote that stays open for longer is taken for a stray one
_MAX_ENCLOSED_PART_BYTES = 2**20  # Spark's parts are larger, so a field must be too, to hold one
# What may stand between a field's quotes. "either" is what both quotings read alike.
_QUOTED_TEXT = {
    "double": r'(?:[^"]|"")*',
    "backslash": r'(?:[^"\\]|\\["\\])*',
    "either": r'[^"\\]*',
    "one line": r'(?:[^"\r\n]|""|\\")*',
}


class Sign(Flag):
    """What some line shows about whether the file's quotes are ordinary characters."""

    RAGGED = auto()  # if they were, a line that has one would have too many or too few fields
    LINE_BREAK = auto()  # if they are not, there are fewer rows than lines
    QUOTED_FIELD = auto()  # a field starts with one
    NEEDED_QUOTES = auto()  # a quoted field is empty, or holds a comma or an escaped quote


@dataclass
class RowCutter:
    """Cuts consecutive chunks of text at the ends of rows, by the grammar of one quoting.

    Attributes
    ----------
    separator, quoting : str
    open_row : bytes
        The start of a row whose quoted field has not ended yet.
    n_lines : int
        The number of lines in the rows that have ended.
    has_stray_quote : bool
        Whether the next row broke the grammar. No further text is looked at.
    """

    separator: str
    quoting: str
    open_row: bytes = b""
    n_lines: int = 0
    has_stray_quote: bool = False

    def cut(self, chunk: bytes) -> bytes:
        """Return the rows that end in `chunk`, which ends a line."""
        if self.has_stray_quote:
            return b""
        text, rest = self.open_row + chunk, b""
        if self.quoting != "none" and b'"' in text:
            field = _field_pattern(self.separator, self.quoting)
            rows = rf"\A(?:{_row_pattern(self.separator, self.quoting)})*"
            rest = pc.replace_substring_regex(_array(text), rows, "")[0].as_py()
            open_row = rf'\A(?:{field}[{self.separator}])*"{_QUOTED_TEXT[self.quoting]}\z'
            is_open = len(rest) <= _MAX_OPEN_ROW_BYTES and _matches(rest, open_row)
            self.has_stray_quote = bool(rest) and not is_open
        ended = text[: len(text) - len(rest)]
        self.open_row = b"" if self.has_stray_quote else rest
        self.n_lines += ended.count(b"\n") or ended.count(b"\r")
        return ended


@dataclass
class Survey:
    """What one part of a file shows about its quoting.

    Attributes
    ----------
    cutters : dict
        The state at the part's end, by the quoting and by whether the part starts inside quotes.
    signs : Sign
    """

    cutters: dict[tuple[str, bool], RowCutter]
    signs: Sign


def survey(chunks: Iterable[bytes], layout: Layout, is_first: bool) -> Survey:
    """Test the rows of one part against each grammar. The first part starts outside quotes."""
    result = Survey({}, Sign(0))
    for quoting in ("double", "backslash", "either"):
        result.cutters[quoting, False] = RowCutter(layout.separator, quoting)
        if not is_first:
            result.cutters[quoting, True] = RowCutter(layout.separator, quoting, open_row=b'"')
    for chunk in chunks:
        for cutter in result.cutters.values():
            cutter.cut(chunk)
        if b'"' in chunk and Sign.RAGGED not in result.signs:
            result.signs |= _signs(chunk, layout)
    # A part without quotes might lie wholly inside a field. Keeping that possibility open would
    # send all of its text to the driver.
    for (_, starts_in_quotes), cutter in result.cutters.items():
        is_enclosed = starts_in_quotes and not cutter.n_lines
        if is_enclosed and len(cutter.open_row) > _MAX_ENCLOSED_PART_BYTES:
            cutter.open_row, cutter.has_stray_quote = b"", True
    return result


def choose_quoting(
    surveys: Sequence[Survey], layout: Layout, source: str, given: str | None
) -> tuple[str, list[bytes]]:
    """Choose the quoting of a file, or check the `given` one, from the surveys of its parts.

    Returns
    -------
    quoting : {"double", "backslash", "none"}
    open_rows : list of bytes
        For each part, the start of its first row, if that lies in the parts before.

    Raises
    ------
    InputError
        If no quoting fits, or if two fit and give different rows.
    """
    signs = Sign(0)
    for part in surveys:
        signs |= part.signs
    is_tsv = layout.separator == "\t"
    may_be_plain = not (given or layout.is_header_quoted or Sign.RAGGED in signs)
    tried = () if given == "none" else (given,) if given else ("double", "backslash")
    stray_lines = {quoting: _follow(surveys, quoting)[1] for quoting in tried}
    fitting = [quoting for quoting in tried if stray_lines[quoting] is None]
    if not fitting:
        if given == "none" or (may_be_plain and is_tsv):
            return "none", [b""] * len(surveys)
        line = layout.n_header_lines + max(filter(None, stray_lines.values()))
        raise InputError(
            f"{source}, from line {line}: a quoted field does not end at a separator or a line "
            "end. Check the file's double quotes, or pass --quoting none if they are ordinary text."
        )
    if len(fitting) == 2 and _follow(surveys, "either")[1]:
        raise InputError(
            f"{source} can be read in two ways: a backslash between quotes may be text, or an "
            "escape. Pass --quoting double for a file from Excel or pandas, or --quoting backslash "
            "for one from Spark."
        )
    merges_lines = Sign.LINE_BREAK in signs and len(layout.columns) > 1
    loses_quotes = is_tsv and Sign.QUOTED_FIELD in signs and Sign.NEEDED_QUOTES not in signs
    if may_be_plain and (merges_lines or loses_quotes):
        effect = "join several lines into one row" if merges_lines else "enclose fields"
        raise InputError(
            f"{source} can be read in two ways: its double quotes may {effect}, or be ordinary "
            f"text. Pass --quoting {fitting[0]} for the first, or --quoting none for the second."
        )
    return fitting[0], _follow(surveys, fitting[0])[0]


def count_rows(text: bytes, separator: str, quoting: str) -> int:
    """Count the rows of `text` by the grammar, blank ones included."""
    return pc.count_substring_regex(_array(text), _row_pattern(separator, quoting))[0].as_py()


def escape_unquoted_backslashes(text: bytes) -> bytes:
    """Double each backslash outside quotes: Spark escapes only inside them, Arrow everywhere."""
    quoted_or_backslash = rf'("{_QUOTED_TEXT["backslash"]}")|(\\)'
    return pc.replace_substring_regex(_array(text), quoted_or_backslash, r"\1\2\2")[0].as_py()


def _field_pattern(separator: str, quoting: str) -> str:
    if quoting == "none":
        return rf"[^{separator}\r\n]*"
    # A quote in mid-field is text, except to Spark, which quotes any field that holds one.
    excluded = '"' if quoting in ("backslash", "either") else ""
    unquoted = rf'[^"{separator}\r\n][^{excluded}{separator}\r\n]*'
    return rf'(?:"{_QUOTED_TEXT[quoting]}"|{unquoted}|)'


def _row_pattern(separator: str, quoting: str) -> str:
    field = _field_pattern(separator, quoting)
    return rf"(?:{field}[{separator}])*{field}(?:\r\n?|\n)"


def _follow(surveys: Sequence[Survey], quoting: str) -> tuple[list[bytes], int | None]:
    """Return the row that is open before each part, and the line of any row with a stray quote."""
    open_rows, open_row, line = [], b"", 1
    for part in surveys:
        open_rows.append(open_row)
        cutter = part.cutters[quoting, bool(open_row)]
        if open_row and not cutter.n_lines:  # the row goes on, after the quote that stood for it
            open_row += cutter.open_row[1:]
        else:
            line += open_row.count(b"\n") + cutter.n_lines
            open_row = cutter.open_row
        if cutter.has_stray_quote:
            return open_rows, line
    return open_rows, line if open_row else None


def _signs(chunk: bytes, layout: Layout) -> Sign:
    separator, n_separators = layout.separator, len(layout.columns) - 1
    text = pa.array([chunk.replace(b"\r", b"\n")], pa.large_string())
    lines = pc.split_pattern(text, "\n").flatten()
    lines = lines.filter(pc.match_substring(lines, '"'))
    fewest = pc.min(pc.count_substring(lines, separator)).as_py()
    most = pc.max(pc.count_substring(pc.ascii_rtrim(lines, f"{separator} "), separator)).as_py()
    if fewest < n_separators or most > n_separators:
        return Sign.RAGGED
    signs = Sign(0)
    if not _matches(chunk, rf"\A(?:{_row_pattern(separator, 'one line')})*\z"):
        signs |= Sign.LINE_BREAK
    if _matches(chunk, r'(\A|[\t\r\n])"'):
        signs |= Sign.QUOTED_FIELD
    if _matches(chunk, r'(\A|[\t\r\n])"("|[^"\t\r\n]*(,|""|\\"))'):
        signs |= Sign.NEEDED_QUOTES
    return signs


def _array(text: bytes) -> pa.Array:
    """Wrap text for Arrow's regular expressions, which take linear time and no stack."""
    return pa.array([text], pa.large_binary())


def _matches(text: bytes, pattern: str) -> bool:
    return pc.match_substring_regex(_array(text), pattern)[0].as_py()
