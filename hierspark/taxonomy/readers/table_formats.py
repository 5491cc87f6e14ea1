"""Recognising Delta, Iceberg and Hudi tables, and reading a local Delta table without Spark.

The folder of such a table also holds files of deleted rows, so it must not be read as plain
Parquet.
"""

from contextlib import suppress
from pathlib import Path
from types import ModuleType
from urllib.parse import urlsplit

import pyarrow as pa

from hierspark.errors import InputError

DELTA = "Delta"
DELTA_LOG = "_delta_log"
# The folder that marks a table's root, and what it must hold. Delta comes first, because a Delta
# table may carry the other formats' metadata too.
MARKERS = {
    DELTA: (DELTA_LOG, "*"),
    "Hudi": (".hoodie", "*"),
    "Iceberg": ("metadata", "*.metadata.json*"),
}
USE_CONNECTOR = "start Spark with Delta's connector (delta-spark)"


def may_be_table_data(file_name: str) -> bool:
    """Return whether a file could hold a table's rows. A CSV file in a table's folder does not."""
    return file_name.lower().endswith(".parquet")


def table_refusal(source: str, root: object, table_format: str, is_root: bool) -> InputError:
    """Build the error for a source whose files belong to a table.

    Parameters
    ----------
    source : str
        The path that the user gave.
    root : object
        The table's root folder, as it should be printed.
    table_format : str
        A key of `MARKERS`.
    is_root : bool
        Whether `source` is that folder itself.
    """
    table = f"the {table_format} table {root}"
    remedy = "Give table:NAME, with a catalog that holds the table"
    if table_format == DELTA:
        remedy = f"Give {root} itself or table:NAME, and choose rows with --where"
    relation = "is the root of" if is_root else "has files of"
    return InputError(
        f"{source} {relation} {table}. Read as plain files, they could include deleted rows. "
        f"{remedy}."
    )


def import_deltalake(root: object) -> ModuleType:
    """Import the optional `deltalake` package, or raise an error that names the table at `root`."""
    try:
        import deltalake
    except ImportError as error:
        raise InputError(
            f'{root} is a Delta table. To read it, run pip install "hierspark[delta]", or '
            f"{USE_CONNECTOR} and give table:delta.`{root}`."
        ) from error
    return deltalake


def read_local_table(path: Path) -> pa.Table | None:
    """Read the current rows of a small Delta table. Return None if `path` is not in any table.

    Raises `InputError` for a part of a table, and for a Hudi or Iceberg table.
    """
    if path.is_file() and not may_be_table_data(path.name):
        return None
    resolved = path.resolve()
    for folder in (resolved, *resolved.parents):
        if table_format := _local_format(folder):
            if folder != resolved or table_format != DELTA:
                raise table_refusal(str(path), folder, table_format, folder == resolved)
            return _read_delta(resolved)
    return None


def _local_format(folder: Path) -> str | None:
    """Return the format of the table whose root is `folder`, if there is one."""
    for table_format, (marker, pattern) in MARKERS.items():
        with suppress(OSError):
            if any((folder / marker).glob(pattern)):
                return table_format
    return None


def _read_delta(root: Path) -> pa.Table:
    """Read the current version of a local Delta table."""
    deltalake = import_deltalake(root)
    try:
        table = deltalake.DeltaTable(root.as_uri())
        paths = table.get_add_actions().column("path").to_pylist()
        if any(urlsplit(path).scheme for path in paths):
            raise ValueError("it has files outside its folder")
        rows = table.scan().read_all()
        schema = table.schema().to_arrow()
        # The scan gives string views, which old versions of Arrow lack.
        columns = [rows.column(field.name).cast(field.type) for field in schema]
        return pa.table(type(rows).from_arrays(columns, names=schema.names))
    except Exception as error:  # deltalake raises the errors of several libraries
        raise InputError(
            f"Cannot read the Delta table {root} without Spark: {error}\n"
            f"Instead, {USE_CONNECTOR} and give table:delta.`{root}`."
        ) from error
