"""The history of evaluations: an append-only table with a row for each metric of each attempt."""

import uuid
from contextlib import suppress
from datetime import datetime, timezone
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from hierspark.errors import InputError, describe
from hierspark.io.location import ArrowLocation, Location
from hierspark.io.record import FORMAT_VERSION

if TYPE_CHECKING:
    import pandas as pd

_OF_METRIC = {
    "classifier": pa.string(),
    "metric": pa.string(),
    "value": pa.float64(),
    "low": pa.float64(),
    "high": pa.float64(),
    "rows": pa.int64(),
}
_OF_ATTEMPT = {
    "run_id": pa.string(),
    "time": pa.timestamp("us", "UTC"),
    "passed": pa.bool_(),
    "estimator": pa.string(),
    "marginals_fingerprint": pa.string(),
    "taxonomy_fingerprint": pa.string(),
    "attempt": pa.string(),
    "attempt_rows": pa.int64(),
    "format_version": pa.int32(),
}


def new_attempt(metrics: pa.Table, **facts: object) -> pa.Table:
    """`metrics` as rows of the history. `attempt_rows` lets a reader tell that all have arrived."""
    facts |= {
        "time": datetime.now(timezone.utc),
        "attempt": uuid.uuid4().hex,
        "attempt_rows": metrics.num_rows,
        "format_version": FORMAT_VERSION,
    }
    for name, kind in _OF_ATTEMPT.items():
        metrics = metrics.append_column(name, pa.array([facts[name]] * metrics.num_rows, kind))
    return metrics


def no_attempts() -> pa.Table:
    """A history with all its columns and no rows."""
    return pa.schema(_OF_METRIC | _OF_ATTEMPT).empty_table()


def latest_attempts(rows: pa.Table, source: object) -> "pd.DataFrame":
    """The latest complete attempt of each run id, in order of each id's first attempt."""
    if column := _missing_column(rows):
        raise InputError(f"{source} is not a history: it has no column {column!r}. Choose another.")
    table = rows.to_pandas()
    if (table.format_version > FORMAT_VERSION).any():
        raise InputError(f"{source} was written by a later hierspark. Upgrade hierspark.")
    table = table.drop_duplicates(["attempt", "classifier", "metric"])
    table = table[table.groupby("attempt").attempt.transform("size") == table.attempt_rows]
    runs = table.sort_values(["time", "attempt"], kind="stable").groupby("run_id")
    table = table.assign(first=runs.time.transform("first"), last=runs.attempt.transform("last"))
    table = table[table.attempt == table["last"]].sort_values(
        "first", kind="stable", ignore_index=True
    )
    return table.drop(columns=["first", "last", "attempt", "attempt_rows", "format_version"])


def read_folder(folder: Location) -> pa.Table | None:
    """All rows of a history kept as files; None if it has none yet."""
    names = folder.names()
    if names is None and folder.exists():
        raise InputError(f"--history {folder} is a file. Name a folder.")
    tables: list[pa.Table] = []
    for file in (folder / name for name in names or [] if not name.startswith(("_", "."))):
        if (table := _read_file(file, tables[0].schema if tables else None)) is not None:
            tables.append(table)
    return pa.concat_tables(tables, promote_options="permissive") if tables else None


def append_to_folder(folder: Location, attempt: pa.Table) -> None:
    """Add one file, which appears whole. Concurrent runs never touch each other's."""
    sink = pa.BufferOutputStream()
    pq.write_table(attempt, sink)
    name = f"{attempt['time'][0].as_py():%Y%m%dT%H%M%S}-{attempt['attempt'][0]}.parquet"
    _write_whole(folder / name, sink.getvalue())


def probe_folder(folder: Location) -> None:
    """Write and remove a file that readers ignore. Raises what `append_to_folder` would."""
    while isinstance(folder, ArrowLocation) and folder.is_local and not folder.exists():
        folder = folder.parent  # so that a job that is then refused has made no folder
    probe = folder / f"_probe-{uuid.uuid4().hex}"
    _write_whole(probe, b"probe")
    with suppress(OSError):  # appending needs no right to delete
        probe.delete()


def _write_whole(file: Location, data: bytes | pa.Buffer) -> None:
    """Under a hidden name first, except on an object store, which shows only finished uploads."""
    written = file.parent / f"_{file.name}" if file.renames_atomically else file
    try:
        written.write(data)
        if written is not file:
            written.rename(file)
    except BaseException:
        with suppress(OSError):
            written.delete()
        raise


def _read_file(file: Location, others: pa.Schema | None) -> pa.Table | None:
    """None for the empty object that some stores show until an upload has finished."""
    try:
        with file.open() as stream:
            if not stream.size() and not file.renames_atomically:
                return None
            table = pq.ParquetFile(stream).read()
        if others is not None:
            pa.unify_schemas([others, table.schema], promote_options="permissive")
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{file} is damaged, or is not a history file ({describe(error)}). Restore it, or "
            f"move it out of {file.parent}: the other runs are kept."
        ) from error
    if column := _missing_column(table):
        raise InputError(
            f"{file} is not a history file: it has no column {column!r}. Move it out of "
            f"{file.parent}, or choose another --history."
        )
    return table


def _missing_column(rows: pa.Table) -> str | None:
    needed = {*_OF_ATTEMPT, "classifier", "metric"}
    return min(needed - set(rows.column_names), default=None)
