"""Finding the current schema and files of a Delta table, without Spark's Delta connector.

A Delta table is a folder of Parquet files with a *log* that says which of them are live. The log
has a *commit* file for each version, and occasional *checkpoints* that sum up all earlier commits.
The `deltalake` package interprets it. That package is given only a local copy of the log, so it
needs no credentials and contacts no store.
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
# The groups are the version and, for a checkpoint in several parts, the number of parts.
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|\.[\w-]+)?\.(?:parquet|json)")
_SIDECARS = "_sidecars"  # the folder of further files that a checkpoint may refer to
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
        The URIs of the live Parquet files.
    partitions : dict of str to pyarrow.Array
        For each partition column, its value in each of the `files`, as text.
    maps_columns : bool
        Whether the table uses column mapping, so that the files have other (physical) column
        names than the schema.
    """

    schema: dict[str, Any]
    files: list[str]
    partitions: dict[str, pa.Array]
    maps_columns: bool


def read_snapshot(root: Location) -> Snapshot:
    """Read the current version of the Delta table in the folder `root`.

    Raises `InputError` if the log is damaged, or if the table has a feature that needs the
    connector, such as deletion vectors.
    """
    deltalake = import_deltalake(root)
    with tempfile.TemporaryDirectory(prefix="hierspark-") as copy:
        try:
            _copy_log(root / DELTA_LOG, Path(copy, DELTA_LOG))
            return _to_snapshot(root, deltalake.DeltaTable(copy))
        except InputError:
            raise
        except Exception as error:  # deltalake raises the errors of several libraries
            reason = str(error).replace(copy, str(root)).strip().partition("\n")[0]
            raise InputError(
                f"Cannot read the log of the Delta table {root}: {reason}\n"
                f"If the table is sound, {USE_CONNECTOR}."
            ) from error


def _copy_log(log: Location, copy: Path) -> None:
    """Copy the last complete checkpoint of a log, and the commits since, to a local folder."""
    names = log.names() or []
    checkpoints = defaultdict(list)
    for match in filter(None, map(_CHECKPOINT.fullmatch, names)):
        checkpoints[int(match[1]), int(match[2] or 1)].append(match[0])
    complete = [
        (version, files)
        for (version, n_parts), files in checkpoints.items()
        if len(files) >= n_parts
    ]
    version, needed = max(complete, default=(0, []))
    first_commit = version + 1 if needed else 0
    if needed:
        needed += [f"{_SIDECARS}/{name}" for name in (log / _SIDECARS).names() or []]
    commits = {int(match[1]): match[0] for match in map(_COMMIT.fullmatch, names) if match}
    if missing := set(range(first_commit, max(commits, default=version) + 1)) - set(commits):
        raise InputError(f"The Delta log {log} lacks version {min(missing)}. Restore the table.")
    for name in (*needed, *(name for number, name in commits.items() if number >= version)):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_bytes((log / name).read())


def _to_snapshot(root: Location, table: Any) -> Snapshot:
    """Convert a `deltalake.DeltaTable`, after checking that plain Parquet readers can read it."""

    def unsupported(feature: str, remedy: str = "") -> InputError:
        return InputError(
            f"The Delta table {root} has {feature}, which hierspark cannot read by itself. "
            f"Please {USE_CONNECTOR}{remedy}."
        )

    features = set(table.protocol().reader_features or ())
    metadata = table.metadata()
    mapping = metadata.configuration.get("delta.columnMapping.mode", "none")
    if unknown := features - _KNOWN_FEATURES:
        raise unsupported(f"the feature {min(unknown)}")
    if mapping not in ("none", "name"):
        raise unsupported(f"column mapping by {mapping}")
    actions = table.get_add_actions()  # one row for each live file

    def column(name: str) -> pa.ChunkedArray:
        # Convert one column only, since old versions of Arrow lack the types of some statistics.
        return pa.table(actions.select([name]))[name]

    paths = column("path").to_pylist()
    if paths and "deletionVectors" in features:
        if "deletion_vector" not in actions.column_names:
            raise unsupported("deletion vectors turned on", ", or install deltalake 1.7 or later")
        if column("deletion_vector").null_count < len(paths):
            raise unsupported("deletion vectors", ", or run REORG TABLE ... APPLY (PURGE) on it")
    schema = json.loads(table.schema().to_json())
    partitions = {}
    for field in schema["fields"]:
        name = field["name"]
        if paths and name in metadata.partition_columns:
            if field["type"] == "binary":
                raise unsupported(f"the binary partition column {name!r}")
            values = column("partition").combine_chunks()
            partitions[name] = _as_text(values.flatten()[values.type.get_field_index(name)])
    # The log's paths are URL-encoded. They are relative to the root, except in a shallow clone.
    files = [
        unquote(path) if urlsplit(path).scheme or path[0] == "/" else (root / unquote(path)).uri
        for path in paths
    ]
    return Snapshot(schema, files, partitions, mapping == "name")


def _as_text(values: pa.Array) -> pa.Array:
    return pa.array([None if v is None else str(v) for v in values.to_pylist()], pa.string())
