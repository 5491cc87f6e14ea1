"""Converting the data lines of a Clus ARFF file to Arrow columns."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from hierspark.errors import InputError, format_values
from hierspark.taxonomy.readers.arff import MISSING, Arff, Attribute, split_cells, unquote

_BATCH_VALUES = 1_000_000
_SPARSE_ENTRY = re.compile(r"([0-9]+)\s+(.+)")


def feature_names(attributes: Sequence[Attribute]) -> list[str]:
    """Return the name of each numeric attribute, and `name=value` for each nominal value."""
    names = []
    for attribute in attributes:
        if attribute.kind == "numeric":
            names.append(attribute.name)
        elif attribute.kind == "nominal":
            names += [f"{attribute.name}={value}" for value in attribute.values]
    return names


def read_rows(arff: Arff, name: str) -> Iterator[list[pa.Array]]:
    """Yield batches of columns: the id, the features, the labels, and each text attribute.

    The ids are `name:1`, `name:2` and so on. The features follow `feature_names`, with NaN for a
    missing value.
    """
    line_numbers, attributes = list(arff.lines), arff.attributes
    batch_size = math.ceil(_BATCH_VALUES / (1 + len(feature_names(attributes))))
    first_index = _first_index(arff)
    for start in range(0, len(line_numbers), batch_size):
        lines, rows = line_numbers[start : start + batch_size], []
        for line in lines:
            try:
                rows.append(_fields(arff.lines[line], attributes, first_index))
            except InputError as error:
                raise InputError(f"{arff.source}, line {line}: {error}") from error
        features, labels, texts = [np.empty((len(rows), 0))], [], []
        for attribute, fields in zip(attributes, zip(*rows, strict=True), strict=True):
            if attribute.kind == "hierarchical":
                labels = _labels(fields, attribute.lists_edges)
            elif attribute.kind == "text":
                texts.append([None if field == MISSING else unquote(field) for field in fields])
            else:
                features.append(_features(attribute, fields, arff.source, lines))
        matrix = np.hstack(features)
        offsets = np.arange(len(rows) + 1, dtype=np.int32) * matrix.shape[1]
        yield [
            pa.array([f"{name}:{start + row + 1}" for row in range(len(rows))]),
            pa.ListArray.from_arrays(offsets, matrix.ravel()),
            pa.array(labels, pa.list_(pa.string())),
            *(pa.array(text, pa.string()) for text in texts),
        ]


def _first_index(arff: Arff) -> int:
    """Return 0 or 1, the index that sparse rows give the first attribute.

    It is 1 if no row lists 0, and either an index is one too high for counting from 0, or the first
    attribute is the labels, which every row would list.
    """
    listed = {
        int(index)
        for line in arff.lines.values()
        if line.startswith("{")
        for index in re.findall(r"[{,]\s*([0-9]+)\s", line)
    }
    labels_come_first = arff.attributes[0].kind == "hierarchical"
    return int(0 not in listed and (len(arff.attributes) in listed or labels_come_first))


def _fields(line: str, attributes: Sequence[Attribute], first_index: int) -> list[str]:
    """Split a dense line, or a sparse one such as `{0 1.5, 3 a}`, into a field per attribute."""
    if not line.startswith("{"):
        if len(fields := split_cells(line)) != len(attributes):
            raise InputError(
                f"{len(fields):,} value(s) for {len(attributes):,} attributes. Separate values "
                "with commas and labels with '@', and write ? for a missing value."
            )
        return fields
    if not line.endswith("}"):
        raise InputError("a sparse row must end with '}'.")
    given: dict[int, str] = {}
    for entry in filter(None, split_cells(line[1:-1])):
        match = _SPARSE_ENTRY.fullmatch(entry)
        index = int(match[1]) - first_index if match else -1
        if not (match and 0 <= index < len(attributes)) or index in given:
            raise InputError(
                f"{entry!r} is not 'index value' with a new index from {first_index} to "
                f"{len(attributes) - 1 + first_index}."
            )
        given[index] = match[2]
    return [given.get(i) or _sparse_default(attribute) for i, attribute in enumerate(attributes)]


def _sparse_default(attribute: Attribute) -> str:
    """Return the field that a sparse row implies for an attribute that it does not list."""
    if attribute.kind == "nominal":
        return "'" + attribute.values[0].replace("\\", "\\\\") + "'"
    return "0" if attribute.kind == "numeric" else MISSING


def _labels(fields: Sequence[str], lists_edges: bool) -> list[list[str] | None]:
    """Split each field at `@`. In a DAG, a label may be a path, of which the last node counts."""

    def node(label: str) -> str:
        return label.strip().rpartition("/")[2] if lists_edges else label.strip()

    return [
        None if field == MISSING else list(map(node, unquote(field).split("@"))) for field in fields
    ]


def _features(
    attribute: Attribute, fields: Sequence[str], source: str, lines: Sequence[int]
) -> np.ndarray:
    """Return a column for a numeric attribute, or a 0/1 column for each value of a nominal one."""
    is_nominal = attribute.kind == "nominal"
    codes = {value: code for code, value in enumerate(attribute.values)}
    parsed = {MISSING: math.nan}
    for field in dict.fromkeys(fields):
        if field == MISSING:
            continue
        parsed[field] = (
            codes.get(unquote(field), math.inf) if is_nominal else _number(unquote(field))
        )
        if math.isinf(parsed[field]):
            expected = f"one of {format_values(codes)}" if is_nominal else "a finite number"
            raise InputError(
                f"{source}, line {lines[fields.index(field)]}: {attribute.name!r} is {field!r}, "
                f"not {expected}. Correct it, or write ? for a missing value."
            )
    values = np.array([parsed[field] for field in fields], float)[:, None]
    if is_nominal:
        return np.where(np.isnan(values), np.nan, values == np.arange(len(codes)))
    return values


def _number(text: str) -> float:
    """Parse a number. Other text gives infinity, which is refused too."""
    try:
        return float(text)
    except ValueError:
        return math.inf
