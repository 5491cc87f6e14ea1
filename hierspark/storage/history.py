"""The history of evaluations: an append-only table of their metrics.

Each evaluation has a *run id*, and appends one *attempt*: a row for each classifier and metric.
Nothing is ever changed, so a rerun adds another attempt under the same run id, and readers keep the
latest attempt whose rows have all arrived. A history in a folder has one Parquet file for each
attempt. The functions that take Arrow tables also serve a history kept in a catalog table.

A business risk depends on the marginals and the penalties, so its row stores both fingerprints in
`marginals_fingerprint`, as `MARGINALS+PENALTIES`. Readers split them again. A column of its own
would need existing tables altered, and would shut earlier releases out of a shared history.
"""

import uuid
from contextlib import suppress
from datetime import datetime, timezone
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hierspark.errors import InputError, describe
from hierspark.io.location import Location, encode_parquet, is_hidden
from hierspark.io.record import FORMAT_VERSION

if TYPE_CHECKING:
    import pandas as pd

# The names and types of the columns are part of the stored format. These differ from row to row:
_METRIC_COLUMNS = {
    "classifier": pa.string(),
    "metric": pa.string(),
    "value": pa.float64(),
    "low": pa.float64(),
    "high": pa.float64(),
    "rows": pa.int64(),
}
# These are the same in all rows of an attempt:
# The oldest format that can read these rows, so that jobs of several releases can share a history.
_ROW_VERSION = 1
_ATTEMPT_COLUMNS = {
    "run_id": pa.string(),
    "time": pa.timestamp("us", "UTC"),
    "passed": pa.bool_(),
    "estimator": pa.string(),
    "marginals_fingerprint": pa.string(),
    "taxonomy_fingerprint": pa.string(),
    "attempt": pa.string(),
    "attempt_rows": pa.int64(),  # lets a reader tell whether all rows have arrived
    "format_version": pa.int32(),
}
MONITOR = "monitor"  # the `estimator` of runs without labels, which keep their own run ids
PENALTIES_COLUMN = "penalties_fingerprint"  # of `latest_attempts`, and never stored


def new_attempt(metrics: pa.Table, **details: object) -> pa.Table:
    """Turn the metrics of one evaluation into rows of the history.

    Parameters
    ----------
    metrics : pyarrow.Table
        The columns `classifier`, `metric`, `value`, `low`, `high` and `rows`.
    **details
        The values of `run_id`, `passed`, `estimator`, `marginals_fingerprint` and
        `taxonomy_fingerprint`, and any `penalties_fingerprint`. Other keywords are ignored.

    Returns
    -------
    pyarrow.Table
        The metrics with those values, the current time and a new attempt id in every row.
    """
    details |= {
        "time": datetime.now(timezone.utc),
        "attempt": uuid.uuid4().hex,
        "attempt_rows": metrics.num_rows,
        "format_version": _ROW_VERSION,
    }
    for name, dtype in _ATTEMPT_COLUMNS.items():
        column = pa.array([details[name]] * metrics.num_rows, dtype)
        if name == "marginals_fingerprint" and PENALTIES_COLUMN in details:
            both = f"{details[name]}+{details[PENALTIES_COLUMN]}"
            column = pc.if_else(pc.ends_with(metrics["metric"], "business_risk"), both, column)
        metrics = metrics.append_column(name, column)
    return metrics


def no_attempts() -> pa.Table:
    """Create an empty history, with all its columns."""
    return pa.schema(_METRIC_COLUMNS | _ATTEMPT_COLUMNS).empty_table()


def latest_attempts(rows: pa.Table, source: object) -> "pd.DataFrame":
    """Select the latest complete attempt of each run id.

    Parameters
    ----------
    rows : pyarrow.Table
        All rows of a history. Repeated rows count once.
    source : object
        The name of the history, for error messages.

    Returns
    -------
    pandas.DataFrame
        The selected rows, without the columns `attempt`, `attempt_rows` and `format_version`. The
        runs are in the order of their first complete attempts. If any had penalties, the column
        `penalties_fingerprint` is added, which is null for the other runs.
    """
    if column := _missing_column(rows):
        raise InputError(f"{source} is not a history: it has no column {column!r}. Choose another.")
    table = rows.to_pandas()
    if (table["format_version"] > FORMAT_VERSION).any():
        raise InputError(f"{source} was written by a later hierspark. Upgrade hierspark.")
    table = table.drop_duplicates(["attempt", "classifier", "metric"])
    table = table[table.groupby("attempt")["attempt"].transform("size") == table["attempt_rows"]]
    by_time = table.sort_values(["time", "attempt"], kind="stable")
    runs = by_time.groupby(["run_id", by_time["estimator"] == MONITOR])
    table = table.assign(
        first_time=runs["time"].transform("first"), last_attempt=runs["attempt"].transform("last")
    )
    table = table[table["attempt"] == table["last_attempt"]]
    table = table.sort_values("first_time", kind="stable", ignore_index=True)
    return _split_fingerprints(table).drop(
        columns=["first_time", "last_attempt", "attempt", "attempt_rows", "format_version"]
    )


def read_folder(folder: Location) -> pa.Table | None:
    """Read all rows of a history in a folder, or return None if it has none yet."""
    names = folder.names()
    if names is None and folder.exists():
        raise InputError(f"--history {folder} is a file. Name a folder.")
    tables: list[pa.Table] = []
    for file in (folder / name for name in names or [] if not is_hidden(name)):
        table = _read_file(file, tables[0].schema if tables else None)
        if table is not None:
            tables.append(table)
    return pa.concat_tables(tables, promote_options="permissive") if tables else None


def append_to_folder(folder: Location, attempt: pa.Table) -> None:
    """Add an attempt to a history in a folder, as a file that no concurrent job touches."""
    name = f"{attempt['time'][0].as_py():%Y%m%dT%H%M%S}-{attempt['attempt'][0]}.parquet"
    _write_atomically(folder / name, encode_parquet(attempt))


def probe_folder(folder: Location) -> None:
    """Check that a history folder is writable, by writing and deleting a hidden file.

    Raises whatever `append_to_folder` would raise.
    """
    # Use the nearest existing folder, so that a job that is refused later has created none.
    while folder.is_local and not folder.exists():
        folder = folder.parent
    probe = folder / f"_probe-{uuid.uuid4().hex}"
    _write_atomically(probe, b"probe")
    with suppress(OSError):  # appending needs no right to delete
        probe.delete()


def _split_fingerprints(table: "pd.DataFrame") -> "pd.DataFrame":
    """Move the penalties' fingerprint to a column of its own, in all rows of its attempt."""
    parts = table["marginals_fingerprint"].str.split("+", n=1, expand=True)
    if parts.shape[1] < 2:
        return table
    penalties = parts[1].groupby(table["attempt"]).transform("first")
    return table.assign(marginals_fingerprint=parts[0], **{PENALTIES_COLUMN: penalties})


def _write_atomically(file: Location, data: bytes | pa.Buffer) -> None:
    """Write a file so that readers never see a part of it.

    It is written under a hidden name and then renamed, except on an object store, which shows only
    finished uploads.
    """
    written = file.parent / f"_{file.name}" if file.renames_atomically else file
    try:
        written.write(data)
        if written is not file:
            written.rename(file)
    except BaseException:
        with suppress(OSError):
            written.delete()
        raise


def _read_file(file: Location, schema: pa.Schema | None) -> pa.Table | None:
    """Read one attempt, and check that it fits the `schema` of the other files.

    Returns None for the empty object that some stores show until an upload has finished.
    """
    try:
        with file.open() as stream:
            if not stream.size() and not file.renames_atomically:
                return None
            table = pq.ParquetFile(stream).read()
        if schema is not None:
            pa.unify_schemas([schema, table.schema], promote_options="permissive")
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
    """Return the name of a column that readers need and `rows` lacks, if there is one."""
    needed = {*_ATTEMPT_COLUMNS, "classifier", "metric"}
    return min(needed - set(rows.column_names), default=None)
