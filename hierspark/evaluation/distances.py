"""Which node distances ``structured_distance`` uses: the user's table, or level weights."""

from typing import Any

import numpy as np
import pandas as pd

from hierspark.errors import InputError
from hierspark.evaluation.structured_distance import (
    LevelDistance,
    ListedDistance,
    StructuredDistance,
)
from hierspark.io.location import Location
from hierspark.labels.marginals import Marginals
from hierspark.options.evaluation import EvaluateOptions
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher
from hierspark.taxonomy.readers.delimited import decode, header_key
from hierspark.taxonomy.readers.tables.grid import grids_under

_HEADER = ("first", "second", "distance")
_NO_LEVELS = "A DAG has no levels to weigh, so structured_distance needs --node-distances."
_NO_LABELS = "The marginals have no label below the root, so the levels have no weights."


def choose_distance(
    marginals: Marginals, listed: ListedDistance | None, options: EvaluateOptions
) -> StructuredDistance | None:
    """None where there are neither `listed` distances nor levels with labels."""
    if listed is None and not (marginals.taxonomy.is_tree and marginals.count[1:].any()):
        return None
    return StructuredDistance(listed or LevelDistance.of(marginals), options.dummy == "farthest")


def require_distances(taxonomy: Taxonomy, options: EvaluateOptions) -> None:
    """For a user who asks for this very metric, a null is no answer."""
    if not (taxonomy.is_tree or options.node_distances):
        raise InputError(f"{_NO_LEVELS} Give a CSV file with the columns {','.join(_HEADER)}.")


def distance_facts(distance: StructuredDistance | None, taxonomy: Taxonomy) -> dict[str, Any]:
    """What ``run.json`` says of it."""
    nodes, reason = distance and distance.nodes, _NO_LABELS if taxonomy.is_tree else _NO_LEVELS
    return {
        "level_weights": nodes.weights.tolist() if isinstance(nodes, LevelDistance) else None,
        "no_structured_distance": None if distance else reason,
    }


def read_distances(file: Location, taxonomy: Taxonomy) -> ListedDistance:
    """From a CSV file of ``first,second,distance``."""
    source = f"--node-distances {file.uri}"
    if not file.exists() or file.names():
        raise InputError(f"{source} is not a file. Check the path.")
    grids = grids_under(
        decode(file.read()), source, lambda cells: set(_HEADER) <= set(map(header_key, cells))
    )
    if not (table := next(grids, None)):
        raise InputError(f"{source} needs the header {','.join(_HEADER)}, and rows below it.")
    if overflows := table.overflows():
        raise InputError(f"{source}, {overflows[0]}")
    named = (table.column(table.position(name, source) or 0).fill_null("") for name in _HEADER)
    cells = np.column_stack([column.to_numpy(zero_copy_only=False) for column in named])

    def refuse(is_bad: np.ndarray, problem: str) -> None:
        if is_bad.any():
            at = is_bad.argmax()
            raise InputError(f"{source}, line {table.lines[at]} ({','.join(cells[at])}): {problem}")

    code, labels = pd.factorize(cells[:, :2].ravel())
    first, second = LabelMatcher(taxonomy).match(list(labels)).nodes[code].reshape(-1, 2).T
    refuse((first == NO_NODE) | (second == NO_NODE), "both must be nodes of the taxonomy.")
    values = pd.to_numeric(cells[:, 2], errors="coerce").astype(float)
    refuse(~np.isfinite(values) | (values < 0), "the distance must be a number of at least 0.")
    refuse((first == second) & (values > 0), "a node must be at distance 0 from itself.")
    keys, earliest, pair = np.unique(
        ListedDistance.key(first, second), return_index=True, return_inverse=True
    )
    refuse(values != values[earliest][pair], "an earlier line gives this pair another distance.")
    return ListedDistance(keys, values[earliest])
