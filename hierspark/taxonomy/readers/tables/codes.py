"""The reader of codes that nest by prefix, as in NAICS, NACE, the ICD and numbered outlines.

The *stem* of a code is the part that its descendants start with: the code without padding zeros, a
check digit or a final dot. A *range* is a code such as `31-33`, which covers the codes between its
ends.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.naming import add_names, name_columns
from hierspark.taxonomy.readers.text import other_kind

_RANGE = re.compile(r"(\w+)\s?[-–]\s?(\w+)")
_CODE = re.compile(r"(?=.*\d)(?!.*\w{40})\S+( \S+){0,3}")
_PUNCTUATION = re.compile(r"[-._/: ]")
_CPV_CODE = re.compile(r"\d{8}-\d")  # the EU's procurement codes, which end in a check digit
_SOC_CODE = re.compile(r"\d\d-\d{4}")  # the US occupation codes
_MAX_CODE_LENGTH = 4_000
_MAX_RANGES = 5_000
_SINGLE_QUOTED = r"^'(.*)'$"

Nesting = tuple[int, dict[str, str | None], str]  # the column, each code's parent, and the rule


def find_named_codes(grid: Grid, options: TaxonomyOptions) -> Nesting | None:
    """Return what `find_codes` does, if a header such as `code` names a column of codes."""
    return find_codes(grid, options) if headers.codes(grid.header) else None


def find_codes(grid: Grid, options: TaxonomyOptions) -> Nesting | None:
    """Return the first column of codes of which at least half nest, and how they do.

    A code's parent is the longest other code that starts it, or the narrowest range around it.
    Without a header that names them, codes may hardly repeat.
    """
    given_column = grid.position(options.taxonomy_id_col, "--taxonomy-id-col")
    named = [*headers.codes(grid.header), *headers.ids(grid.header)]
    named = named if given_column is None else [given_column]
    is_requested = options.taxonomy_format == "codes"
    for column in dict.fromkeys(named or [0, 1][: grid.width]):
        cells = _unquoted(grid.column(column)).drop_null()
        codes = pc.unique(cells).to_pylist()
        if not codes or max(map(len, codes)) > _MAX_CODE_LENGTH:
            continue
        is_column = named or (len(codes) > 0.75 * len(cells) and not other_kind(codes))
        if is_requested or (is_column and _look_like_codes(codes)):
            parents, rule = _find_parents(codes)
            if is_requested or 2 * sum(map(bool, parents)) >= len(codes):
                return column, dict(zip(codes, parents, strict=True)), rule
    return None


def read_codes(grid: Grid, options: TaxonomyOptions, nesting: Nesting) -> ParsedEdges:
    """Read the codes that `find_codes` found, with their names."""
    column, parents, rule = nesting
    title = grid.title(column)
    parsed = ParsedEdges.from_pairs(parents.items(), f"codes in {title}, nested {rule}")
    is_guess = not options.taxonomy_format and column not in headers.codes(grid.header)
    if is_guess and all(map(str.isdigit, parents)):
        parsed.cautions.append(
            f"No column names the parents, so the numbers in {title} were nested {rule}. "
            "If that is right, set --taxonomy-format codes; if not, set --taxonomy-parent-col."
        )
    if len(parents) > 1 and not any(parents.values()):
        parsed.cautions.append(
            f"No code in {title} nests under another, so the taxonomy is flat. If the codes are in "
            "another column, set --taxonomy-id-col."
        )
    codes = _unquoted(grid.column(column))
    if codes is not grid.column(column):  # then the names have quotes too
        cells = pc.replace_substring_regex(grid.cells.values, _SINGLE_QUOTED, r"\1")
        grid = replace(grid, cells=pa.ListArray.from_arrays(grid.cells.offsets, cells))
    names = name_columns(grid, options, column)
    if not names and (grid.width == 2 or not grid.header or grid.is_header_guessed):
        names = _column_with_most_letters(grid, column)
    if not names and grid.width > 1:
        parsed.read_as += "; --taxonomy-name-col would name them"
    return add_names(parsed, grid, codes, names)


def _unquoted(cells: pa.Array) -> pa.Array:
    """Remove single quotes if every cell has them, as in exports that protect leading zeros."""
    if not pc.all(pc.match_substring_regex(cells, _SINGLE_QUOTED)).as_py():
        return cells
    return pc.replace_substring_regex(cells, _SINGLE_QUOTED, r"\1")


def _column_with_most_letters(grid: Grid, code_column: int) -> list[int]:
    """Return the column most likely to hold names, or none if the rows have different widths."""
    if grid.width > 2 and len(pc.unique(grid.cells.value_lengths())) > 1:
        return []

    def count_letters(column: int) -> int:
        return sum(map(str.isalpha, "".join(grid.column(column).drop_null()[:1000].to_pylist())))

    others = (column for column in range(min(grid.width, 50)) if column != code_column)
    return sorted(others, key=count_letters, reverse=True)[:1]


def _look_like_codes(codes: list[str]) -> bool:
    """Return whether the values are codes, rather than words or the serial numbers 1 to n.

    Nesting serial numbers would put 12 under 1.
    """
    if sum(bool(_CODE.fullmatch(code)) for code in codes) < len(codes) / 2:
        return False
    number = "[0-9]{1,18}" if _are_padded_numbers(codes) else "[1-9][0-9]{0,17}|0"
    prefix = re.escape(codes[-1].rstrip("0123456789")) if codes[-1][0].isalpha() else ""  # item12
    matches = (re.fullmatch(f"{prefix}({number})", code) for code in codes)
    numbers = [int(match[1]) for match in matches if match]
    if len(numbers) < 0.95 * len(codes):
        return True
    return len(numbers) < 0.7 * (max(numbers) - min(numbers) + 1)


def _are_padded_numbers(codes: list[str]) -> bool:
    """Return whether the codes look like serial numbers with leading zeros, such as `00001`."""
    return len(set(map(len, codes))) == 1 and codes[0].startswith("00")


def _find_parents(codes: list[str]) -> tuple[list[str | None], str]:
    """Return the parent of each code, or None for a top code, and the nesting rule in words."""
    ranges = {code: ends for code in codes if (ends := _range_ends(code))}
    if len(ranges) > min(len(codes) / 2, _MAX_RANGES):  # then the dash is only punctuation
        ranges = {}
    plain = [code for code in codes if code not in ranges]
    stem, prefixes, rule = _nesting_rule(plain)
    by_stem = {stem(code): code for code in plain}
    ranges_by_width = defaultdict(list)
    for code, (low, high) in sorted(ranges.items(), key=lambda item: item[1][1]):
        ranges_by_width[len(low)].append((low, high, code))

    def parent(code: str) -> str | None:
        low, high = ranges.get(code) or (stem(code),) * 2
        stems = (start for start in prefixes(low) if start in by_stem and high.startswith(start))
        prefix = next(stems, "")
        # The ranges that enclose the code and are more specific than its longest prefix.
        enclosing = [
            (width, first, -number, other)
            for width, same_width in ranges_by_width.items()
            for number, (first, last, other) in enumerate(same_width if len(prefix) < width else ())
            if other != code and width <= len(low) and first <= low[:width] and high[:width] <= last
        ]
        if enclosing:
            return max(enclosing)[-1]
        return by_stem[prefix] if prefix else None

    return _nest_under_letters(codes, list(map(parent, codes)), rule)


def _nest_under_letters(
    codes: list[str], parents: list[str | None], rule: str
) -> tuple[list[str | None], str]:
    """Put each top-level number under the letter that precedes it, as in NACE and ISIC."""
    if not (codes[0].isalpha() and len(codes[0]) == 1) or codes[0] in parents:
        return parents, rule
    section = codes[0]
    for position, code in enumerate(codes):
        if code.isalpha():
            section = code
        elif parents[position] is None and code[0].isdigit():
            parents[position] = section
    return parents, f"{rule}, under the letter before them"


def _padding_length(code: str, unit: int) -> int:
    """Count a code's trailing zeros in whole groups of `unit`, never its first character."""
    return (len(code) - max(len(code.rstrip("0")), 1)) // unit * unit


def _has_a_level_for_each_digit(codes: list[str]) -> bool:
    """Return whether padded codes of an even width run 0310, 0311, 0320, not 0301, 0302, 0303."""
    stems = {code[: len(code) - _padding_length(code, 2)] for code in codes}
    lower = [stem for stem in stems if len(stem) > 2]
    tens = {stem[-2] for stem in lower}
    n_under_a_ten = sum(f"{stem[:-1]}0" in stems for stem in lower)
    return "0" not in tens and len(tens) > 1 and n_under_a_ten >= 0.95 * len(lower)


def _range_ends(code: str) -> tuple[str, str] | None:
    """Return the two ends of a range, or None if the code is not a range."""
    ends = _RANGE.fullmatch(code)
    if ends and len(ends[1]) == len(ends[2]) and ends[1] < ends[2]:
        return ends[1], ends[2]
    return None


def _nesting_rule(
    codes: list[str],
) -> tuple[Callable[[str], str], Callable[[str], Iterator[str]], str]:
    """Choose how the codes nest.

    Returns
    -------
    stem : callable
        Returns the stem of a code.
    prefixes : callable
        Yields the prefixes of a stem that could be its ancestors, longest first.
    rule : str
        The rule in words, for messages.
    """

    def by_character(stem: str) -> Iterator[str]:
        return (stem[:end] for end in range(len(stem) - 1, 0, -1))

    def by_part(stem: str) -> Iterator[str]:
        return (stem[: match.start()] for match in reversed(list(_PUNCTUATION.finditer(stem))))

    if all(_CPV_CODE.fullmatch(code) for code in codes) or all(map(_SOC_CODE.fullmatch, codes)):
        return (
            lambda code: code[:2] + code[2:8].lstrip("-").rstrip("0"),
            by_character,
            "by prefix, where a trailing 0 is padding",
        )
    widths = {len(code) for code in codes}
    if len(widths) == 1 and all(code.isdigit() for code in codes):
        zeros = "0" if widths.pop() % 2 or _has_a_level_for_each_digit(codes) else "00"
        return (
            lambda code: code[: len(code) - _padding_length(code, len(zeros))],
            by_character,
            f"by prefix, where a trailing {zeros} is padding",
        )
    split_codes = [_PUNCTUATION.split(code.rstrip(".")) for code in codes]
    head_widths = {len(parts[0]) for parts in split_codes if len(parts) > 1}
    # In an outline 1.10 is a sibling of 1.1, but 01.11 is a child of 01.1, and A00.10 of A00.1.
    if any(len(parts) > 2 for parts in split_codes) or len(head_widths) > 1 or head_widths == {1}:
        return lambda code: code.rstrip("."), by_part, "by their punctuation"
    return str, by_character, "by prefix"
