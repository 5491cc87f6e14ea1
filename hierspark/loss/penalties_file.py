"""The reader of `--penalties`: a table of nodes and the prices of mistakes about them."""

import difflib
import math
import re
import unicodedata
import warnings
from collections.abc import Sequence

import numpy as np

from hierspark.errors import HiersparkWarning, InputError, format_values
from hierspark.loss.penalties import COLUMNS, Penalties
from hierspark.options.steps import PenaltyOptions
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher
from hierspark.taxonomy.readers.delimited import header_key
from hierspark.taxonomy.readers.reading import open_source
from hierspark.taxonomy.readers.side_tables import find_table
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.spelling import NULL_WORDS, fold

MAX_PENALTY = 1e15  # the matrix holds sums of such prices as 32-bit floats
_KEYS = [header_key(name) for name in COLUMNS]
_NODE_KEYS = ("node", "nodeid", "id", "label", "code", "category", "path", "name")
_MAX_PROBLEMS_SHOWN = 20
_SPACES = re.compile(r"(?<=\d)[ '](?=\d{3}(?!\d))")
_THOUSANDS = {sign: re.compile(rf"[1-9]\d{{0,2}}(\{sign}\d{{3}})+") for sign in ",."}


def read_penalties(options: PenaltyOptions, taxonomy: Taxonomy) -> Penalties | None:
    """Read the table of `--penalties`, or return None if there is none.

    Raises
    ------
    InputError
        With every unknown or repeated node, and every value that is no finite number from 0 up.
    """
    source = options.penalties
    if not options.has_penalties:
        return None
    name = f"--penalties {options.penalties_source or ''}".strip()
    encoding = options.encoding if isinstance(options, TaxonomyOptions) else None
    content = open_source(source, name, TaxonomyOptions(encoding=encoding))
    grid = find_table(content, _is_header, f"node and any of {', '.join(COLUMNS)}")

    labels, cells = _columns(grid)
    rows = [row for row, label in enumerate(labels) if label or any(c[row] for c in cells)]
    places = [grid.place(row) for row in rows]
    problems: list[str] = []
    nodes = _match([labels[row] for row in rows], places, taxonomy, problems)
    values = _to_numbers([[column[row] for row in rows] for column in cells], places, problems)
    if problems:
        n_hidden = len(problems) - _MAX_PROBLEMS_SHOWN
        shown = problems[:_MAX_PROBLEMS_SHOWN] + [f"... and {n_hidden:,} more."] * (n_hidden > 0)
        raise InputError("\n  ".join([f"{name} has problems:", *shown]))
    if (values[2:, nodes == 0] > 0).any():
        warnings.warn(
            f"{name} gives the root a missed_cost or wrong_cost, which is never paid: every label "
            "and every prediction lies below the root. List its children.",
            HiersparkWarning,
            stacklevel=2,
        )
    order = np.argsort(nodes)
    return Penalties(taxonomy, nodes[order], values[:, order])


def _is_header(cells: Sequence[str]) -> bool:
    keys = set(map(header_key, cells))
    return not (keys.isdisjoint(_NODE_KEYS) or keys.isdisjoint(_KEYS))


def _columns(grid: Grid) -> tuple[list[str | None], list[list[str | None]]]:
    """Return the column of nodes, and those of `COLUMNS`. One that is absent is all None."""
    keys = [header_key(title) for title in grid.header]
    node_key = next(key for key in _NODE_KEYS if key in keys)
    for title, key in zip(grid.header, keys, strict=True):
        if key in (node_key, *_KEYS):
            if keys.count(key) > 1:
                raise InputError(f"{grid.source} has the column {title!r} twice. Remove one.")
        elif near := difflib.get_close_matches(key, set(_KEYS).difference(keys), 1, 0.8):
            raise InputError(
                f"{grid.source} has the column {title!r}. Rename it to "
                f"{COLUMNS[_KEYS.index(near[0])]!r}, or to something else to have it ignored."
            )
    absent: list[str | None] = [None] * len(grid)
    labels, *cells = (
        grid.column(keys.index(key)).to_pylist() if key in keys else absent
        for key in (node_key, *_KEYS)
    )
    return labels, cells


def _match(
    labels: list[str | None], places: list[str], taxonomy: Taxonomy, problems: list[str]
) -> np.ndarray:
    """Find the node of each label, and add the unknown and repeated ones to `problems`."""
    matcher = LabelMatcher(taxonomy)
    matches = matcher.match(labels)
    first_place: dict[int, str] = {}
    for label, place, node in zip(labels, places, matches.nodes.tolist(), strict=True):
        if node == NO_NODE:
            is_shown = label and len(problems) < _MAX_PROBLEMS_SHOWN
            near = matcher.nearest(label or "") if is_shown else []
            remedy = f"Did you mean {near[0]!r}?" if near else "Give its id, path or name."
            problems.append(
                f"{place}: the node {label or ''!r} is {matcher.reason(label)}. {remedy}"
            )
        elif node in first_place:
            problems.append(
                f"{place}: the node {label!r} is a duplicate of {first_place[node]}. Keep one row."
            )
        first_place.setdefault(node, place)
    if len(corrected := np.flatnonzero(matches.corrected)) and not problems:
        warnings.warn(
            f"{len(corrected):,} node(s) of --penalties match only apart from case, spaces, "
            f"Unicode form or leading zeros: {format_values(labels[row] for row in corrected)}.",
            HiersparkWarning,
            stacklevel=3,
        )
    return matches.nodes


def _to_numbers(
    cells: list[list[str | None]], places: list[str], problems: list[str]
) -> np.ndarray:
    """Parse the columns, with NaN for an empty cell, and add bad values to `problems`."""
    texts = [[_plain(cell or "") for cell in column] for column in cells]
    has_decimal_commas = any(
        re.fullmatch(r"[\d.]*,\d+", text) and not _THOUSANDS[","].fullmatch(text)
        for column in texts
        for text in column
    )
    values = np.full((len(COLUMNS), len(places)), np.nan)
    for position, column in enumerate(texts):
        for row, text in enumerate(column):
            try:
                values[position, row] = _to_number(text, has_decimal_commas)
            except InputError as error:
                problems.append(f"{places[row]}: {COLUMNS[position]} is {text!r}, {error}")
    return values


def _plain(cell: str) -> str:
    """Remove what a spreadsheet's format adds to a number: currency signs, and grouping spaces."""
    text = unicodedata.normalize("NFKC", cell)
    text = "".join(sign for sign in text if unicodedata.category(sign) != "Sc")
    return _SPACES.sub("", text).strip() or cell


def _to_number(text: str, has_decimal_commas: bool) -> float:
    """Parse one cell. The error's message can follow the words "the cell is ...,"."""
    if not text or (fold(text) in NULL_WORDS and fold(text) != "nan"):
        return math.nan
    if not has_decimal_commas and text.count(",") == 1 and _THOUSANDS[","].fullmatch(text):
        raise InputError(
            f"which could mean two numbers. Write {text.replace(',', '')} or "
            f"{text.replace(',', '.')}."
        )
    grouping, decimal = ".," if has_decimal_commas else ",."
    whole, sign, fraction = text.partition(decimal)
    if _THOUSANDS[grouping].fullmatch(whole):
        whole = whole.replace(grouping, "")
    try:
        value = float(f"{whole}.{fraction}" if sign else whole)
    except ValueError as error:
        raise InputError("which is not a number. Write it without a unit, as in 2.5.") from error
    if not 0 <= value <= MAX_PENALTY:
        raise InputError(
            f"but must be finite, not negative, and at most {MAX_PENALTY:g}. Correct it, or leave "
            "it empty."
        )
    return value
