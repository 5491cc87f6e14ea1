"""Choosing the node distances behind the metric `structured_distance`.

They come from the user's CSV file, `--node-distances`, or else from weights for the levels of a
tree. Without a file, the metric is undefined on a DAG.
"""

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
from hierspark.taxonomy.readers.delimited import header_key
from hierspark.taxonomy.readers.encoding import decode
from hierspark.taxonomy.readers.tables.grid import grids_under

_HEADER = ("first", "second", "distance")
_NO_LEVELS = "A DAG has no levels to weigh, so structured_distance needs --node-distances."
_NO_LABELS = "The marginals have no label below the root, so the levels have no weights."


def choose_distance(
    marginals: Marginals, listed: ListedDistance | None, options: EvaluateOptions
) -> StructuredDistance | None:
    """Use the `listed` distances, or else level weights. Return None if neither is available."""
    if listed is None and not (marginals.taxonomy.is_tree and marginals.count[1:].any()):
        return None
    return StructuredDistance(listed or LevelDistance.of(marginals), options.dummy == "farthest")


def require_distances(taxonomy: Taxonomy, options: EvaluateOptions) -> None:
    """Refuse a DAG without node distances, for a user who asks for this metric by name."""
    if not (taxonomy.is_tree or options.node_distances):
        raise InputError(f"{_NO_LEVELS} Give a CSV file with the columns {','.join(_HEADER)}.")


def describe_distance(distance: StructuredDistance | None, taxonomy: Taxonomy) -> dict[str, Any]:
    """Build the entries of `run.json` that give the level weights, or why there is no distance."""
    level_weights = reason = None
    if distance is None:
        reason = _NO_LABELS if taxonomy.is_tree else _NO_LEVELS
    elif isinstance(distance.node_distance, LevelDistance):
        level_weights = distance.node_distance.weights.tolist()
    return {"level_weights": level_weights, "no_structured_distance": reason}


def read_distances(file: Location, taxonomy: Taxonomy) -> ListedDistance:
    """Read and check a CSV file with the columns `first`, `second` and `distance`."""
    source = f"--node-distances {file.uri}"
    if not file.exists() or file.names():
        raise InputError(f"{source} is not a file. Check the path.")
    text = decode(file.read(), source)
    grids = grids_under(text, source, lambda header: set(_HEADER) <= set(map(header_key, header)))
    table = next(grids, None)
    if not table:
        raise InputError(f"{source} needs the header {','.join(_HEADER)}, and rows below it.")
    if overflows := table.overflows():
        raise InputError(f"{source}, {overflows[0]}")
    columns = (table.column(table.position(name, source) or 0).fill_null("") for name in _HEADER)
    fields = np.column_stack([column.to_numpy(zero_copy_only=False) for column in columns])

    def refuse(is_bad: np.ndarray, problem: str) -> None:
        if is_bad.any():
            row = is_bad.argmax()
            text = ",".join(fields[row])
            raise InputError(f"{source}, line {table.lines[row]} ({text}): {problem}")

    codes, labels = pd.factorize(fields[:, :2].ravel())
    first, second = LabelMatcher(taxonomy).match(list(labels)).nodes[codes].reshape(-1, 2).T
    refuse((first == NO_NODE) | (second == NO_NODE), "both must be nodes of the taxonomy.")
    values = pd.to_numeric(fields[:, 2], errors="coerce").astype(float)
    refuse(~np.isfinite(values) | (values < 0), "the distance must be a number of at least 0.")
    refuse((first == second) & (values > 0), "a node must be at distance 0 from itself.")
    keys, earliest, pair = np.unique(
        ListedDistance.key(first, second), return_index=True, return_inverse=True
    )
    refuse(values != values[earliest][pair], "an earlier line gives this pair another distance.")
    return ListedDistance(keys, values[earliest])
