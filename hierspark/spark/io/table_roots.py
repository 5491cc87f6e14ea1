"""Finding the Delta, Iceberg or Hudi table that the files of an input belong to."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from fnmatch import filter as matching
from math import ceil
from pathlib import PurePosixPath
from urllib.parse import unquote

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from hierspark.errors import InputError
from hierspark.io.location import Location
from hierspark.spark.runtime.cluster import context
from hierspark.spark.runtime.columns import escape_glob
from hierspark.taxonomy.readers.table_formats import (
    DELTA,
    MARKERS,
    may_be_table_data,
    table_refusal,
)

_MAX_THREADS = 16
_MAX_REMOTE_PARTITIONS = 32  # each costs three requests, and an input may have thousands
_SCHEME_AND_HOST = re.compile(r"^[a-zA-Z][\w+.-]*:(//[^/]*)?")


def is_delta_root(spark: SparkSession, location: Location) -> bool:
    """Whether `location` is a Delta table, and not plain files.

    Raises InputError if it is neither: a table of another format, or a file, folder or glob that
    reaches into a table from inside or from above.
    """
    is_literal = not re.search(r"[*?\[{]", location.uri) or location.exists()
    names = location.names() if is_literal else None
    if is_literal and names is None and location.exists():
        if may_be_table_data(location.name):
            _refuse_tables(spark, location, _ancestors(location))
        return False
    if is_literal and (table_format := _table_format(spark, location)):
        if table_format == DELTA:
            return True
        raise table_refusal(str(location), location, table_format, is_root=True)

    base = location if is_literal else _glob_base(location)
    _refuse_tables(spark, location, _ancestors(base) if is_literal else [base, *_ancestors(base)])
    visible = [name for name in names or [] if not name.startswith(("_", "."))]
    is_flat = all(re.fullmatch(r"part-\d+\b.*\.\w+", name) for name in visible)
    if not (is_literal and is_flat):
        files = _list_files(spark, escape_glob(location.uri) if is_literal else location.uri)
        _refuse_tables(spark, location, _folders_between(base, files))
    return False


def _refuse_tables(spark: SparkSession, source: Location, folders: list[Location]) -> None:
    with ThreadPoolExecutor(1 if _is_local(source) else _MAX_THREADS) as pool:
        formats = pool.map(lambda folder: _table_format(spark, folder), folders)
        for folder, table_format in zip(folders, formats, strict=True):
            if table_format:
                pool.shutdown(cancel_futures=True)
                raise table_refusal(str(source), folder, table_format, is_root=False)


def _table_format(spark: SparkSession, folder: Location) -> str | None:
    """The format of the table whose root is `folder`. None also if Spark may not look there."""
    if not context(spark) and not _is_local(folder):
        # One request and no job. Spark hides names such as _delta_log, unless a glob spells them.
        markers = ",".join(f"{marker}/{pattern}" for marker, pattern in MARKERS.values())
        files = _list_files(spark, f"{escape_glob(folder.uri.rstrip('/'))}/{{{markers}}}")
        seen = {path.parts[0] for path in _relative(folder, files)}
        return next((name for name, (marker, _) in MARKERS.items() if marker in seen), None)
    for table_format, (marker, pattern) in MARKERS.items():
        with suppress(OSError, InputError):
            inner = folder / marker
            if inner.exists() and (pattern == "*" or matching(inner.names() or [], pattern)):
                return table_format
    return None


def _is_local(location: Location) -> bool:
    return getattr(location, "is_local", False)


def _list_files(spark: SparkSession, glob: str) -> list[str]:
    """The URIs of the files in and below what `glob` matches."""
    try:
        reader = spark.read.format("binaryFile").option("recursiveFileLookup", True)
        return reader.load(glob).inputFiles()
    except PySparkException:  # nothing matches, or it may not be listed
        return []


def _glob_base(glob: Location) -> Location:
    """The deepest folder that holds all that `glob` can match."""
    literal = re.split(r"[*?\[{]", glob.path)[0]
    return replace(glob, path=literal.rpartition("/")[0] or "/")


def _ancestors(location: Location) -> list[Location]:
    """The folders above, nearest first. In Arrow's paths on a store, the last is the bucket."""
    parents = map(str, PurePosixPath(location.path).parents)
    return [replace(location, path=parent) for parent in parents if parent != "."]


def _folders_between(base: Location, files: Iterable[str]) -> list[Location]:
    """The folders below `base` that lead to `files`; remote ``key=value`` ones are sampled."""
    holders = {path.parent for path in _relative(base, files)}
    folders = sorted({path for holder in holders for path in (holder, *holder.parents)})
    chosen = [folder for folder in folders if folder.name and "=" not in folder.name]
    partitions = [folder for folder in folders if "=" in folder.name]
    for depth in sorted({len(folder.parts) for folder in partitions}):
        level = [folder for folder in partitions if len(folder.parts) == depth]
        chosen += level if _is_local(base) else level[:: ceil(len(level) / _MAX_REMOTE_PARTITIONS)]
    return [base / str(folder) for folder in chosen]


def _relative(base: Location, uris: Iterable[str]) -> list[PurePosixPath]:
    start = _SCHEME_AND_HOST.sub("", base.uri).rstrip("/") + "/"
    paths = (unquote(_SCHEME_AND_HOST.sub("", uri)) for uri in uris)
    return [PurePosixPath(path[len(start) :]) for path in paths if path.startswith(start)]
