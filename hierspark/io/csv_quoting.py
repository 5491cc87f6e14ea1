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
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.errors import InputError
from hierspark.io.csv_layout import Layout

_MAX_OPEN_ROW_BYTES = 2**26  # a quote that stays open for longer is taken for a stray one
# What may stand between a field's quotes. "either" is what both quotings read alike.
_QUOTED_TEXT = {
    "double": r'(?:[^"]|"")*',
    "backslash": r'(?:[^"\\]|\\["\\])*',
    "either": r'[^"\\]*',
    "one line": r'(?:[^"\r\n]|""|\\")*',
}
_SURVEYED = ("either", "double", "backslash")


class Sign(Flag):
    """What some line shows about whether the file's quotes are ordinary characters."""

    RAGGED = auto()  # if they were, a line that has one would have too many or too few fields
    LINE_BREAK = auto()  # if they are not, there are fewer rows than lines
    QUOTED_FIELD = auto()  # a field starts with one
    NEEDED_QUOTES = auto()  # a quoted field is empty, or holds a comma or an escaped quote


class Scan(NamedTuple):
    """How far some text has followed the grammar of one quoting.

    Attributes
    ----------
    open_row : bytes
        The start of a row whose quoted field has not ended yet.
    n_lines : int
        The number of lines in the rows that have ended.
    has_stray_quote : bool
        Whether the next row broke the grammar. No further text is looked at.
    n_omitted : int
        The number of bytes that `survey` left out of `open_row`.
    """

    open_row: bytes = b""
    n_lines: int = 0
    has_stray_quote: bool = False
    n_omitted: int = 0

    def after(self, chunk: bytes, separator: str, quoting: str) -> "Scan":
        """Continue through `chunk`, which ends a line."""
        if self.has_stray_quote:
            return self
        text = b'"' + chunk if self.open_row else chunk
        rest, has_stray_quote = b"", False
        if quoting != "none" and b'"' in text:
            field = _field_pattern(separator, quoting)
            rows = rf"\A(?:{_row_pattern(separator, quoting)})*"
            rest = _replace(text, rows, "") if b'"' in chunk else text
            is_open = rf'\A(?:{field}[{separator}])*"{_QUOTED_TEXT[quoting]}\z'
            has_stray_quote = bool(rest) and not _matches(rest, is_open)
        if len(rest) == len(text):
            ended, rest = b"", self.open_row + chunk
        else:
            ended = self.open_row + chunk[: len(chunk) - len(rest)]
        n_lines = self.n_lines + (ended.count(b"\n") or ended.count(b"\r"))
        if has_stray_quote or len(rest) > _MAX_OPEN_ROW_BYTES:
            return Scan(b"", n_lines, True)
        return Scan(rest, n_lines)


@dataclass(frozen=True)
class Survey:
    """What one part of a file shows about its quoting.

    Attributes
    ----------
    scans : dict
        The state at the part's end, by the quoting and by whether the part starts inside quotes.
    signs : Sign
    """

    scans: dict[tuple[str, bool], Scan]
    signs: Sign


def survey(chunks: Iterable[bytes], layout: Layout, is_first: bool, keeps_text: bool) -> Survey:
    """Test the rows of one part against each grammar. The first part starts outside quotes.

    Any part without quotes might lie wholly inside a field. Its text is left out of the result,
    which goes to the driver, unless `keeps_text` is set.
    """
    starts = (False,) if is_first else (False, True)
    scans = {(q, start): Scan(b'"' * start) for q in _SURVEYED for start in starts}
    signs = Sign(0)
    for chunk in chunks:
        for (quoting, start), scan in scans.items():
            either = scans["either", start]  # while it fits, the other two need no pass
            is_alike = quoting != "either" and not either.has_stray_quote
            scans[quoting, start] = (
                either if is_alike else scan.after(chunk, layout.separator, quoting)
            )
        if not (layout.is_header_quoted or Sign.RAGGED in signs) and b'"' in chunk:
            signs |= _signs(chunk, layout)
    for key, scan in scans.items():
        if key[1] and scan.open_row and not (scan.n_lines or keeps_text):
            scans[key] = Scan(b'"', n_omitted=len(scan.open_row) - 1)
    return Survey(scans, signs)


def choose_quoting(
    surveys: Sequence[Survey], layout: Layout, source: str, given: str | None
) -> tuple[str, list[Scan]]:
    """Choose the quoting of a file, or check the `given` one, from the surveys of its parts.

    Returns
    -------
    quoting : {"double", "backslash", "none"}
    starts : list of Scan
        The state of the file where each part starts.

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
            return "none", [Scan()] * len(surveys)
        line = layout.n_header_lines + max(filter(None, stray_lines.values()))
        raise InputError(
            f"{source}, from line {line}: a quoted field does not end at a separator or a line "
            f"end, within {_MAX_OPEN_ROW_BYTES >> 20} MiB. Check the file's double quotes, or pass "
            "--quoting none if they are ordinary text."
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


def split_rows(text: bytes, separator: str, quoting: str) -> tuple[pa.Array, np.ndarray]:
    """Divide whole rows by the grammar. Return each with its line end, and its number of fields."""
    marked = _replace(text, _row_pattern(separator, quoting), b"\\0\xff")  # no byte of UTF-8
    rows = pc.split_pattern(_array(marked[:-1]), b"\xff").flatten()
    field = _field_pattern(separator, quoting) + rf"(?:[{separator}]|\r\n?|\n)"
    return rows, pc.count_substring_regex(rows, field).to_numpy()


def escape_unquoted_backslashes(text: bytes) -> bytes:
    """Double each backslash outside quotes: Spark escapes only inside them, Arrow everywhere."""
    quoted_or_backslash = rf'("{_QUOTED_TEXT["backslash"]}")|(\\)'
    return _replace(text, quoted_or_backslash, r"\1\2\2") if b"\\" in text else text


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


def _follow(surveys: Sequence[Survey], quoting: str) -> tuple[list[Scan], int | None]:
    """Return the state before each part, and the line of any row with a stray quote."""
    starts, state = [], Scan()
    for part in surveys:
        starts.append(state)
        scan = part.scans[quoting, bool(state.open_row)]
        if state.open_row and not scan.n_lines:  # the row goes on, past the quote that stood for it
            open_row = state.open_row + scan.open_row[1:]
            state = state._replace(open_row=open_row, n_omitted=state.n_omitted + scan.n_omitted)
        else:
            state = Scan(scan.open_row, state.n_lines + state.open_row.count(b"\n") + scan.n_lines)
        if scan.has_stray_quote or len(state.open_row) + state.n_omitted > _MAX_OPEN_ROW_BYTES:
            return starts, state.n_lines + 1
    return starts, state.n_lines + 1 if state.open_row else None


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


def _replace(text: bytes, pattern: str, replacement: str | bytes) -> bytes:
    return pc.replace_substring_regex(_array(text), pattern, replacement)[0].as_py()
