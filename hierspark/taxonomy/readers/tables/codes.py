"""Codes that are nested by prefix, as in NAICS, NACE, the ICD and numbered outlines."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

import pyarrow.compute as pc

from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.tables import headers
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.naming import name_column, with_names

_RANGE = re.compile(r"(\w+)\s?[-–]\s?(\w+)")
_PUNCTUATION = re.compile(r"[-._/: ]")
_CHECKED, _GROUPED = re.compile(r"\d{8}-\d"), re.compile(r"\d\d-\d{4}")  # as in CPV, and SOC
_LONGEST_CODE = 4_000
_MAX_RANGES = 5_000


def read_codes(grid: Grid, options: TaxonomyOptions) -> ParsedEdges | None:
    """Each code lies under the longest other that starts it, or the narrowest range around it."""
    given = grid.position(options.taxonomy_id_col, "--taxonomy-id-col")
    is_certain = options.taxonomy_format == "codes"
    named = [*headers.codes(grid.header), *headers.ids(grid.header)] or [0, 1][: grid.width]
    for at in named if given is None else [given]:
        cells = grid.column(at).to_pylist() if grid.width else []
        codes = list(dict.fromkeys(filter(None, cells)))
        if not codes or max(map(len, codes)) > _LONGEST_CODE:
            continue
        if is_certain or _look_like_codes(codes):
            parents, rule = _parents(codes)
            nested = sum(parent is not None for parent in parents)
            if is_certain or nested >= max(len(codes) / 2, 1):
                break
    else:
        return None
    draft = ParsedEdges.of(
        zip(codes, parents, strict=True), f"codes in {grid.title(at)}, nested {rule}"
    )
    draft.errors += grid.overflows()
    if not is_certain and at not in headers.codes(grid.header) and all(map(str.isdigit, codes)):
        draft.cautions.append(
            f"No column names the parents, so the numbers in {grid.title(at)} were nested {rule}. "
            "If that is right, set --taxonomy-format codes; if not, set --taxonomy-parent-col."
        )
    name = name_column(grid, options, at)
    if name is None and (grid.width == 2 or not grid.header):
        name = _wordiest(grid, at)
    return with_names(draft, grid, cells, name)


def _wordiest(grid: Grid, taken: int) -> int | None:
    """The column with the most letters, if the rows are of one width."""
    if grid.width > 2 and len(pc.unique(grid.cells.value_lengths())) > 1:
        return None

    def letters(at: int) -> int:
        return sum(map(str.isalpha, "".join(grid.column(at).drop_null()[:1000].to_pylist())))

    return max((at for at in range(min(grid.width, 50)) if at != taken), key=letters, default=None)


def _look_like_codes(codes: list[str]) -> bool:
    """Not words, and not the numbers 1 to n, of which 12 would fall under 1."""
    if sum(any(map(str.isdigit, code)) for code in codes) < len(codes) / 2:
        return False
    number = "[0-9]{1,18}" if _are_padded_numbers(codes) else "[1-9][0-9]{0,17}|0"
    if not all(re.fullmatch(number, code) for code in codes):
        return True
    numbers = list(map(int, codes))
    return len(numbers) < 0.7 * (max(numbers) - min(numbers) + 1)


def _are_padded_numbers(codes: list[str]) -> bool:
    return len(set(map(len, codes))) == 1 and codes[0].startswith("00")


def _parents(codes: list[str]) -> tuple[list[str | None], str]:
    ranges = {code: ends for code in codes if (ends := _ends(code))}
    if len(ranges) > min(len(codes) / 2, _MAX_RANGES):  # then the dash is a separator
        ranges = {}
    plain = [code for code in codes if code not in ranges]
    stem, prefixes, rule = _nesting(plain)
    by_stem = {stem(code): code for code in plain}
    by_width = defaultdict(list)
    for code, (low, high) in sorted(ranges.items(), key=lambda each: each[1][1]):
        by_width[len(low)].append((low, high, code))

    def parent(code: str) -> str | None:
        low, high = ranges.get(code) or (stem(code),) * 2
        starts = (each for each in prefixes(low) if each in by_stem and high.startswith(each))
        above = next(starts, "")
        around = [
            (width, first, -number, other)
            for width, listed in by_width.items()
            for number, (first, last, other) in enumerate(listed if len(above) < width else ())
            if other != code and width <= len(low) and first <= low[:width] and high[:width] <= last
        ]
        return max(around)[-1] if around else by_stem.get(above) if above else None

    return _in_sections(codes, list(map(parent, codes)), rule)


def _in_sections(
    codes: list[str], parents: list[str | None], rule: str
) -> tuple[list[str | None], str]:
    """In NACE and ISIC a letter heads the numbers that follow it."""
    if not (codes[0].isalpha() and len(codes[0]) == 1) or codes[0] in parents:
        return parents, rule
    section = codes[0]
    for at, code in enumerate(codes):
        if code.isalpha():
            section = code
        elif parents[at] is None and code[0].isdigit():
            parents[at] = section
    return parents, f"{rule}, under the letter before them"


def _padding(code: str, unit: int) -> int:
    """How many trailing zeros, in whole units, leave some of the code."""
    return (len(code) - max(len(code.rstrip("0")), 1)) // unit * unit


def _ends(code: str) -> tuple[str, str] | None:
    ends = _RANGE.fullmatch(code)
    return (
        (ends[1], ends[2]) if ends and len(ends[1]) == len(ends[2]) and ends[1] < ends[2] else None
    )


def _nesting(codes: list[str]) -> tuple[Callable[[str], str], Callable[[str], Iterator[str]], str]:
    """A code's stem, a stem's prefixes from the longest, and the rule in words."""

    def by_character(stem: str) -> Iterator[str]:
        return (stem[:end] for end in range(len(stem) - 1, 0, -1))

    def by_part(stem: str) -> Iterator[str]:
        return (stem[: found.start()] for found in reversed(list(_PUNCTUATION.finditer(stem))))

    if all(_CHECKED.fullmatch(code) for code in codes) or all(map(_GROUPED.fullmatch, codes)):
        return (
            lambda code: code[:2] + code[2:8].lstrip("-").rstrip("0"),
            by_character,
            "by prefix, where a trailing 0 is padding",
        )
    widths = {len(code) for code in codes}
    if len(widths) == 1 and all(code.isdigit() for code in codes):
        zeros = "0" if widths.pop() % 2 else "00"
        return (
            lambda code: code[: len(code) - _padding(code, len(zeros))],
            by_character,
            f"by prefix, where a trailing {zeros} is padding",
        )
    parts = [_PUNCTUATION.split(code.rstrip(".")) for code in codes]
    heads = {len(each[0]) for each in parts if len(each) > 1}
    # 1.10 is beside 1.1 in an outline, but 01.11 is below 01.1, and A00.10 below A00.1.
    if any(len(each) > 2 for each in parts) or len(heads) > 1 or heads == {1}:
        return lambda code: code.rstrip("."), by_part, "by their punctuation"
    return str, by_character, "by prefix"
