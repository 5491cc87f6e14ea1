"""Detecting whether the files of an input belong to a Delta, Iceberg or Hudi table.

Such a table keeps deleted and replaced rows in its Parquet files, so reading the files directly
would give wrong results. Its *root* folder is recognised by a *marker*, a subfolder such as
`_delta_log`. The root may be the input itself, or lie above it or below it.
"""

import fnmatch
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from math import ceil
from pathlib import PurePosixPath
from urllib.parse import unquote

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from hierspark.errors import InputError
from hierspark.io.location import Location, is_hidden
from hierspark.spark.runtime.cluster import context
from hierspark.spark.runtime.columns import escape_glob
from hierspark.taxonomy.readers.table_formats import (
    DELTA,
    MARKERS,
    may_be_table_data,
    table_refusal,
)

GLOB_CHARACTER = re.compile(r"[*?\[{]")

_MAX_THREADS = 16
_MAX_REMOTE_PARTITIONS = 32  # each costs three requests, and an input may have thousands
_SCHEME_AND_HOST = re.compile(r"^[a-zA-Z][\w+.-]*:(//[^/]*)?")


def is_delta_root(spark: SparkSession, location: Location) -> bool:
    """Return True for the root of a Delta table, and False for plain files.

    Raises `InputError` if the location is neither: a table of another format, or a file, folder or
    glob that lies inside a table or contains one.
    """
    is_literal = not GLOB_CHARACTER.search(location.uri) or location.exists()
    names = location.names() if is_literal else None
    if is_literal and names is None and location.exists():  # a single file
        if may_be_table_data(location.name):
            _refuse_tables(spark, location, _ancestors(location))
        return False
    if is_literal and (table_format := _table_format(spark, location)):
        if table_format == DELTA:
            return True
        raise table_refusal(str(location), location, table_format, is_root=True)

    base = location if is_literal else _glob_base(location)
    _refuse_tables(spark, location, _ancestors(base) if is_literal else [base, *_ancestors(base)])
    # A folder of nothing but part files has no table below it, so it need not be searched.
    visible = [name for name in names or [] if not is_hidden(name)]
    has_only_parts = all(re.fullmatch(r"part-\d+\b.*\.\w+", name) for name in visible)
    if not (is_literal and has_only_parts):
        files = _list_files(spark, escape_glob(location.uri) if is_literal else location.uri)
        _refuse_tables(spark, location, _folders_between(base, files))
    return False


def _refuse_tables(spark: SparkSession, source: Location, folders: list[Location]) -> None:
    """Raise `InputError` about `source` if one of the folders is the root of a table."""
    with ThreadPoolExecutor(1 if source.is_local else _MAX_THREADS) as pool:
        formats = pool.map(lambda folder: _table_format(spark, folder), folders)
        for folder, table_format in zip(folders, formats, strict=True):
            if table_format:
                pool.shutdown(cancel_futures=True)
                raise table_refusal(str(source), folder, table_format, is_root=False)


def _table_format(spark: SparkSession, folder: Location) -> str | None:
    """Return the format of the table at `folder`, or None if there is no table or no access."""
    if not context(spark) and not folder.is_local:
        # On Connect, one glob for all markers takes one request and no Spark job. Spark hides
        # names such as _delta_log, unless the glob contains them literally.
        markers = ",".join(f"{marker}/{pattern}" for marker, pattern in MARKERS.values())
        files = _list_files(spark, f"{escape_glob(folder.uri.rstrip('/'))}/{{{markers}}}")
        seen = {path.parts[0] for path in _relative_paths(folder, files)}
        return next((name for name, (marker, _) in MARKERS.items() if marker in seen), None)
    for table_format, (marker, pattern) in MARKERS.items():
        with suppress(OSError, InputError):
            subfolder = folder / marker
            if subfolder.exists() and (
                pattern == "*" or fnmatch.filter(subfolder.names() or [], pattern)
            ):
                return table_format
    return None


def _list_files(spark: SparkSession, glob: str) -> list[str]:
    """List the URIs of the files in and below whatever a glob matches."""
    try:
        reader = spark.read.format("binaryFile").option("recursiveFileLookup", True)
        return reader.load(glob).inputFiles()
    except PySparkException:  # nothing matches, or it may not be listed
        return []


def _glob_base(glob: Location) -> Location:
    """Return the deepest folder that contains everything that a glob can match."""
    literal = GLOB_CHARACTER.split(glob.path)[0]
    return replace(glob, path=literal.rpartition("/")[0] or "/")


def _ancestors(location: Location) -> list[Location]:
    """List the folders above a location, nearest first, up to the root or the bucket."""
    parents = map(str, PurePosixPath(location.path).parents)
    return [replace(location, path=parent) for parent in parents if parent != "."]


def _folders_between(base: Location, files: Iterable[str]) -> list[Location]:
    """List the folders below `base` that lead to the files.

    Of the partition folders (`key=value`) on remote storage, only a sample at each depth is listed.
    """
    parents = {path.parent for path in _relative_paths(base, files)}
    folders = sorted({path for parent in parents for path in (parent, *parent.parents)})
    chosen = [folder for folder in folders if folder.name and "=" not in folder.name]
    partitions = [folder for folder in folders if "=" in folder.name]
    for depth in sorted({len(folder.parts) for folder in partitions}):
        level = [folder for folder in partitions if len(folder.parts) == depth]
        step = 1 if base.is_local else ceil(len(level) / _MAX_REMOTE_PARTITIONS)
        chosen += level[::step]
    return [base / str(folder) for folder in chosen]


def _relative_paths(base: Location, uris: Iterable[str]) -> list[PurePosixPath]:
    """Convert the URIs that lie below `base` to paths relative to it, and drop the others."""
    start = _SCHEME_AND_HOST.sub("", base.uri).rstrip("/") + "/"
    paths = (unquote(_SCHEME_AND_HOST.sub("", uri)) for uri in uris)
    return [PurePosixPath(path[len(start) :]) for path in paths if path.startswith(start)]
