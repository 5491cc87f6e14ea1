"""The history of evaluations: an append-only table with a row for each metric of each attempt."""

import uuid
from datetime import datetime, timezone
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from hierspark.errors import InputError
from hierspark.storage.location import Location
from hierspark.storage.record import FORMAT_VERSION

if TYPE_CHECKING:
    import pandas as pd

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


def latest_attempts(rows: pa.Table, source: object) -> "pd.DataFrame":
    """The latest complete attempt of each run id, in order of each id's first attempt."""
    if missing := set(_OF_ATTEMPT) - set(rows.column_names):
        raise InputError(
            f"{source} is not a history: it has no column {min(missing)!r}. Choose another."
        )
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
    if not any(not name.startswith(("_", ".")) for name in names or []):
        return None
    return folder.read_table()


def append_to_folder(folder: Location, attempt: pa.Table) -> None:
    """Add one file, which appears whole. Concurrent runs never touch each other's."""
    sink = pa.BufferOutputStream()
    pq.write_table(attempt, sink)
    name = f"{attempt['time'][0].as_py():%Y%m%dT%H%M%S}-{attempt['attempt'][0]}.parquet"
    (folder / f"_{name}").write(sink.getvalue())
    (folder / f"_{name}").rename(folder / name)
