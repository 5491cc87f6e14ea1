"""Turning a user's path into a `Location` that means what the path means to Spark.

A path without a scheme is on Spark's default file system, which need not be the local disk.
`locate` chooses how the driver reaches it:

| session | storage | class |
|---|---|---|
| classic | the local disk, or a Databricks volume | `ArrowLocation` |
| classic | any other, through the driver's JVM | `HadoopLocation` |
| Connect | whatever the client reaches | `ArrowLocation` |
| Connect | whatever Python reaches on the executors | `ExecutorLocation` |
| Connect | whatever only Spark's readers reach | `ReadOnlyLocation` |
"""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from hierspark.databricks import is_databricks
from hierspark.errors import InputError
from hierspark.io.location import ArrowLocation, Location
from hierspark.spark.io import s3
from hierspark.spark.io.remote_locations import ExecutorLocation, ReadOnlyLocation
from hierspark.spark.runtime.cluster import context

# ABFS renames atomically only with a hierarchical namespace, and viewfs may mount anything.
_RENAMING_SCHEMES = ("hdfs", "webhdfs", "swebhdfs", "maprfs")
_BUFFER_BYTES = 1 << 20
# Splits a URI into its scheme and host, and its path.
_URI = re.compile(r"([a-zA-Z][\w+.-]*:(?://[^/]*)?)(.*)", re.DOTALL)


def locate(spark: SparkSession, source: str | os.PathLike[str]) -> Location:
    """Resolve a path or URI as this session would. It need not exist.

    Raises `InputError` if classic Spark has no file system for it.
    """
    classic = context(spark)
    source = os.path.expanduser(source)
    source = re.sub("^dbfs:/+Volumes/", "/Volumes/", source)
    if not classic:
        return _locate_on_connect(spark, source)
    if is_databricks() and source.startswith("/Volumes/"):
        # Unity Catalog's credentials serve the mount and Spark's readers, but not Hadoop's API.
        return replace(ArrowLocation.of(source), prefix="")
    hadoop = classic._jvm.org.apache.hadoop.fs
    try:
        path = hadoop.Path(source)
        filesystem = path.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
    except Exception as error:
        cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise InputError(f"Spark cannot reach {source!r}: {cause}. Check the path.") from error
    parts = _URI.fullmatch(filesystem.makeQualified(path).toString())
    assert parts is not None
    if parts[1] == "file:":
        return ArrowLocation.of(parts[2])
    get_arrow_filesystem = cache(partial(s3.to_arrow_filesystem, filesystem))
    return HadoopLocation(parts[1], parts[2], filesystem, classic._jvm, get_arrow_filesystem)


def _locate_on_connect(spark: SparkSession, source: str) -> Location:
    """Use the first of these that reaches the path: the client, a task, or Spark's readers."""
    parts = _URI.fullmatch(source)
    prefix, path = parts.groups() if parts else ("", os.path.abspath(source))
    if "://" in prefix or prefix in ("", "file:"):
        with suppress(InputError, OSError):
            direct = ArrowLocation.of(source)
            if direct.exists() or not direct.is_local or _can_create(direct):
                # A server reads its mounted storage, such as a Databricks volume, by the bare path.
                return direct if prefix else replace(direct, prefix="")
        on_executors = ExecutorLocation(prefix, path.rstrip("/"), spark)
        with suppress(OSError):
            on_executors.exists()  # raises if they cannot reach the storage
            return on_executors
    return ReadOnlyLocation(prefix, path.rstrip("/"), spark)


def _can_create(location: ArrowLocation) -> bool:
    """Return whether the nearest existing folder above a path is writable, and is not `/`."""
    while not location.exists():
        location = location.parent
    return location.path != "/" and os.access(location.path, os.W_OK)


@dataclass(frozen=True)
class HadoopLocation(Location):
    """A location reached through the driver's JVM, with Spark's own connectors and credentials.

    Attributes
    ----------
    filesystem : py4j object
        Hadoop's `FileSystem` for this path.
    jvm : py4j object
        The driver's JVM.
    get_arrow_filesystem : callable
        Returns an Arrow file system with the same storage and credentials, if there is one.
    """

    filesystem: Any = field(compare=False)
    jvm: Any = field(compare=False)
    get_arrow_filesystem: Callable[[], Any] = field(compare=False)

    @property
    def renames_atomically(self) -> bool:
        return self.prefix.partition(":")[0] in _RENAMING_SCHEMES and not self.is_root

    def for_tasks(self) -> Callable[[], ArrowLocation] | None:
        if not (filesystem := self.get_arrow_filesystem()):
            return None
        scheme, _, bucket = self.prefix.partition("://")
        return partial(ArrowLocation, f"{scheme}://", bucket + self.path, filesystem)

    def exists(self) -> bool:
        with self._path() as path:
            return bool(self.filesystem.exists(path))

    def sizes(self) -> dict[str, int | None] | None:
        with self._path() as path:
            if not self.filesystem.isDirectory(path):
                return None
            return {
                entry.getPath().getName(): None if entry.isDirectory() else entry.getLen()
                for entry in self.filesystem.listStatus(path)
            }

    # Contents pass through a local file: py4j would need several times their size in the heap.

    def read(self) -> bytes:
        with self._path() as path, tempfile.TemporaryDirectory(prefix="hierspark-") as folder:
            file = Path(folder, "file")
            self._pipe(self.filesystem.open(path), self.jvm.java.io.FileOutputStream(str(file)))
            return file.read_bytes()

    def write(self, data: bytes | pa.Buffer) -> None:
        with self._path() as path, tempfile.TemporaryDirectory(prefix="hierspark-") as folder:
            file = Path(folder, "file")
            file.write_bytes(data)
            self._pipe(self.jvm.java.io.FileInputStream(str(file)), self.filesystem.create(path))

    def delete(self) -> None:
        with self._path() as path:
            self.filesystem.delete(path, True)

    def rename(self, target: Location) -> None:
        if self._through_arrow(ArrowLocation.rename, target):
            return
        with self._path() as path:
            destination = self.jvm.org.apache.hadoop.fs.Path(target.uri)
            # Hadoop would move this into an existing folder, so delete that. It fails unless empty.
            if self.filesystem.isDirectory(destination):
                self.filesystem.delete(destination, False)
            self.filesystem.mkdirs(destination.getParent())
            if not self.filesystem.rename(path, destination):
                raise OSError(f"{self} could not be renamed to {target}")

    def copy(self, target: Location) -> None:
        if self._through_arrow(ArrowLocation.copy, target):
            return
        hadoop = self.jvm.org.apache.hadoop.fs
        fs = self.filesystem
        with self._path() as path:
            hadoop.FileUtil.copy(fs, path, fs, hadoop.Path(target.uri), False, fs.getConf())

    def _through_arrow(self, operation: Callable[[Any, Any], None], target: Location) -> bool:
        """Try a rename or a copy with Arrow, and return whether it succeeded.

        Arrow is preferred because it copies an object on the server, in one request.
        """
        get_source, get_target = self.for_tasks(), target.for_tasks()
        with suppress(OSError):
            if get_source and get_target:
                operation(get_source(), get_target())
                return True
        return False

    def _pipe(self, source: Any, sink: Any) -> None:
        """Copy one Java stream into another, and close both."""
        self.jvm.org.apache.hadoop.io.IOUtils.copyBytes(source, sink, _BUFFER_BYTES, True)

    @contextmanager
    def _path(self) -> Iterator[Any]:
        """Yield this as a Hadoop `Path`, and turn the Java errors of the block into `OSError`."""
        try:
            yield self.jvm.org.apache.hadoop.fs.Path(self.uri)
        except Py4JJavaError as error:
            raise OSError(f"{self}: {error.java_exception.getMessage()}") from error
