"""The current version of a Delta table, from its log.

`deltalake` sees only a local copy of the log, so it needs no credentials and contacts no store.
"""

from __future__ import annotations

import json
import re
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from hierspark.errors import InputError
from hierspark.io.location import Location
from hierspark.taxonomy.readers.table_formats import DELTA_LOG, USE_CONNECTOR, import_deltalake

_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|\.[\w-]+)?\.(?:parquet|json)")
_SIDECARS = "_sidecars"
_KNOWN_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
}


@dataclass(frozen=True)
class Snapshot:
    """One version of a Delta table.

    Attributes
    ----------
    schema : dict
        The columns, in Spark's JSON form.
    files : list of str
        The live Parquet files, as Spark takes them.
    partitions : dict of str to pyarrow.Array
        For each partition column, each file's value as text.
    maps_columns : bool
        Whether the files know the columns by their physical names.
    """

    schema: dict[str, Any]
    files: list[str]
    partitions: dict[str, pa.Array]
    maps_columns: bool


def read_snapshot(root: Location) -> Snapshot:
    """The current version of the table at `root`. Refuses one that needs Spark's connector."""
    deltalake = import_deltalake(root)
    with tempfile.TemporaryDirectory(prefix="hierspark-") as copy:
        try:
            _copy_log(root / DELTA_LOG, Path(copy, DELTA_LOG))
            return _snapshot(root, deltalake.DeltaTable(copy))
        except InputError:
            raise
        except Exception as error:  # deltalake raises the errors of several libraries
            reason = str(error).replace(copy, str(root)).strip().partition("\n")[0]
            raise InputError(
                f"Cannot read the log of the Delta table {root}: {reason}\n"
                f"If the table is sound, {USE_CONNECTOR}."
            ) from error


def _copy_log(log: Location, copy: Path) -> None:
    """Copy the last complete checkpoint and the commits since."""
    names = log.names() or []
    parts = defaultdict(list)
    for match in filter(None, map(_CHECKPOINT.fullmatch, names)):
        parts[int(match[1]), int(match[2] or 1)].append(match[0])
    complete = [(version, files) for (version, n), files in parts.items() if len(files) >= n]
    version, needed = max(complete, default=(0, []))
    if needed:
        needed += [f"{_SIDECARS}/{name}" for name in (log / _SIDECARS).names() or []]
    commits = {int(match[1]): match[0] for match in map(_COMMIT.fullmatch, names) if match}
    first = version + bool(needed)
    if missing := set(range(first, max(commits, default=version) + 1)) - set(commits):
        raise InputError(f"The Delta log {log} lacks version {min(missing)}. Restore the table.")
    for name in (*needed, *(name for number, name in commits.items() if number >= version)):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_bytes((log / name).read())


def _snapshot(root: Location, table: Any) -> Snapshot:
    def refuse(feature: str, remedy: str = "") -> InputError:
        return InputError(
            f"The Delta table {root} has {feature}, which hierspark cannot read by itself. "
            f"Please {USE_CONNECTOR}{remedy}."
        )

    features, metadata = set(table.protocol().reader_features or ()), table.metadata()
    mapping = metadata.configuration.get("delta.columnMapping.mode", "none")
    if unknown := features - _KNOWN_FEATURES:
        raise refuse(f"the feature {min(unknown)}")
    if mapping not in ("none", "name"):
        raise refuse(f"column mapping by {mapping}")
    actions = table.get_add_actions()

    def column(name: str) -> pa.ChunkedArray:  # not all: old Arrows lack some types of statistics
        return pa.table(actions.select([name]))[name]

    paths = column("path").to_pylist()
    if paths and "deletionVectors" in features:
        if "deletion_vector" not in actions.column_names:
            raise refuse("deletion vectors turned on", ", or install deltalake 1.7 or later")
        if column("deletion_vector").null_count < len(paths):
            raise refuse("deletion vectors", ", or run REORG TABLE ... APPLY (PURGE) on it")
    schema, partitions = json.loads(table.schema().to_json()), {}
    for field in schema["fields"]:
        if paths and (name := field["name"]) in metadata.partition_columns:
            if field["type"] == "binary":
                raise refuse(f"the binary partition column {name!r}")
            values = column("partition").combine_chunks()
            partitions[name] = _as_text(values.flatten()[values.type.get_field_index(name)])
    # A path is a URI, and absolute in a shallow clone.
    files = [
        unquote(path) if urlsplit(path).scheme or path[0] == "/" else (root / unquote(path)).uri
        for path in paths
    ]
    return Snapshot(schema, files, partitions, mapping == "name")


def _as_text(values: pa.Array) -> pa.Array:
    return pa.array([None if v is None else str(v) for v in values.to_pylist()], pa.string())
