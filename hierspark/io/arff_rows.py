"""The rows of a Clus ARFF file, as Arrow columns."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from hierspark.errors import InputError, format_values
from hierspark.taxonomy.readers.arff import MISSING, Arff, Attribute, split_cells, unquote

_CELLS_IN_A_BATCH = 1_000_000
_SPARSE_CELL = re.compile(r"([0-9]+)\s+(.+)")


def feature_names(attributes: Sequence[Attribute]) -> list[str]:
    """One for each numeric attribute, and ``name=value`` for each value of a nominal one."""
    names = []
    for each in attributes:
        if each.kind == "numeric":
            names.append(each.name)
        elif each.kind == "nominal":
            names += [f"{each.name}={value}" for value in each.values]
    return names


def read_rows(arff: Arff, name: str) -> Iterator[list[pa.Array]]:
    """Batches of the id (``name:1`` and so on), features, labels, and each text attribute."""
    numbers, attributes = list(arff.lines), arff.attributes
    step = math.ceil(_CELLS_IN_A_BATCH / (1 + len(feature_names(attributes))))
    first_index = _first_index(arff)
    for start in range(0, len(numbers), step):
        lines, rows = numbers[start : start + step], []
        for line in lines:
            try:
                rows.append(_cells(arff.lines[line], attributes, first_index))
            except InputError as error:
                raise InputError(f"{arff.source}, line {line}: {error}") from error
        features, labels, texts = [np.empty((len(rows), 0))], [], []
        for attribute, cells in zip(attributes, zip(*rows, strict=True), strict=True):
            if attribute.kind == "hierarchical":
                labels = _labels(cells, attribute.lists_edges)
            elif attribute.kind == "text":
                texts.append([None if cell == MISSING else unquote(cell) for cell in cells])
            else:
                features.append(_features(attribute, cells, arff.source, lines))
        matrix = np.hstack(features)
        offsets = np.arange(len(rows) + 1, dtype=np.int32) * matrix.shape[1]
        yield [
            pa.array([f"{name}:{start + row + 1}" for row in range(len(rows))]),
            pa.ListArray.from_arrays(offsets, matrix.ravel()),
            pa.array(labels, pa.list_(pa.string())),
            *(pa.array(text, pa.string()) for text in texts),
        ]


def _first_index(arff: Arff) -> int:
    """Whether sparse rows count attributes from 0 or 1, as the ends of their range tell."""
    listed = {
        int(index)
        for line in arff.lines.values()
        if line.startswith("{")
        for index in re.findall(r"[{,]\s*([0-9]+)\s", line)
    }
    labels_come_first = arff.attributes[0].kind == "hierarchical"
    return int(0 not in listed and (len(arff.attributes) in listed or labels_come_first))


def _cells(line: str, attributes: Sequence[Attribute], first_index: int) -> list[str]:
    if not line.startswith("{"):
        if len(cells := split_cells(line)) != len(attributes):
            raise InputError(
                f"{len(cells):,} value(s) for {len(attributes):,} attributes. Separate values "
                "with commas and labels with '@', and write ? for a missing value."
            )
        return cells
    if not line.endswith("}"):
        raise InputError("a sparse row must end with '}'.")
    given: dict[int, str] = {}
    for cell in filter(None, split_cells(line[1:-1])):
        parts = _SPARSE_CELL.fullmatch(cell)
        at = int(parts[1]) - first_index if parts else -1
        if not (parts and 0 <= at < len(attributes)) or at in given:
            raise InputError(
                f"{cell!r} is not 'index value' with a new index from {first_index} to "
                f"{len(attributes) - 1 + first_index}."
            )
        given[at] = parts[2]
    return [given.get(at) or _left_out(each) for at, each in enumerate(attributes)]


def _left_out(attribute: Attribute) -> str:
    """What a sparse row means by not listing an attribute."""
    if attribute.kind == "nominal":
        return "'" + attribute.values[0].replace("\\", "\\\\") + "'"
    return "0" if attribute.kind == "numeric" else MISSING


def _labels(cells: Sequence[str], lists_edges: bool) -> list[list[str] | None]:
    def node(label: str) -> str:
        return label.strip().rpartition("/")[2] if lists_edges else label.strip()

    return [None if c == MISSING else list(map(node, unquote(c).split("@"))) for c in cells]


def _features(
    attribute: Attribute, cells: Sequence[str], source: str, lines: Sequence[int]
) -> np.ndarray:
    """A column for a numeric attribute, or one for each nominal value. Missing is NaN."""
    is_nominal = attribute.kind == "nominal"
    codes = {value: code for code, value in enumerate(attribute.values)}
    read = {MISSING: math.nan}
    for cell in dict.fromkeys(cells):
        if cell == MISSING:
            continue
        read[cell] = codes.get(unquote(cell), math.inf) if is_nominal else _number(unquote(cell))
        if math.isinf(read[cell]):
            expected = f"one of {format_values(codes)}" if is_nominal else "a finite number"
            raise InputError(
                f"{source}, line {lines[cells.index(cell)]}: {attribute.name!r} is {cell!r}, "
                f"not {expected}. Correct it, or write ? for a missing value."
            )
    values = np.array([read[cell] for cell in cells], float)[:, None]
    if is_nominal:
        return np.where(np.isnan(values), np.nan, values == np.arange(len(codes)))
    return values


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.inf
