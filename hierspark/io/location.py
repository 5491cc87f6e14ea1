"""Files and folders, on the local disk or wherever Arrow can reach."""

from __future__ import annotations

import ctypes
import errno
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq

from hierspark.errors import InputError
from hierspark.taxonomy.readers.files import arrow_filesystem, is_local, local_path

TABLE = "table:"  # marks a source as a table of the catalog, and not a path

Self = TypeVar("Self", bound="Location")


@dataclass(frozen=True)
class Location(ABC):
    """A path on some file system. Spark knows it as ``prefix + path``."""

    prefix: str
    path: str

    def __truediv__(self: Self, name: str) -> Self:
        return replace(self, path=f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.path if self.prefix == "file:" else self.uri

    @property
    def uri(self) -> str:
        """The path as Spark takes it."""
        return self.prefix + self.path

    @property
    def name(self) -> str:
        """The last part of the path."""
        return self.path.rpartition("/")[2]

    @property
    def parent(self: Self) -> Self:
        """The folder above."""
        return replace(self, path=self.path.rpartition("/")[0] or "/")

    @property
    def canonical(self) -> str:
        """One spelling for a path that has several, such as ``s3a://b/k`` and ``s3://b/k``."""
        uri = self.uri
        for pattern, replacement in _SYNONYMS.items():
            uri = re.sub(pattern, replacement, uri)
        return uri

    def holds(self, other: Location) -> bool:
        """Whether `other` is this folder or lies inside it, taken literally or as a glob."""
        ours, theirs = self.canonical.rstrip("/").split("/"), other.canonical.split("/")
        return len(ours) <= len(theirs) and all(
            name == part or fnmatchcase(name, re.sub(r"\{.*\}", "*", part))
            for name, part in zip(ours, theirs, strict=False)
        )

    @property
    def is_local(self) -> bool:
        """Whether this is an ordinary path, which means what a machine has mounted there."""
        return False

    @property
    def is_root(self) -> bool:
        """Whether this is the top of a file system: a bucket, a volume or a mount point."""
        return not self.path.strip("/")

    @property
    def renames_atomically(self) -> bool:
        """Whether this folder can be renamed in one step. On an object store it is copied."""
        return False

    def for_tasks(self) -> Callable[[], ArrowLocation] | None:
        """A function that gives this location in a Python task, if Arrow may reach it there."""
        return None

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def sizes(self) -> dict[str, int | None] | None:
        """The bytes of each file in the folder, and None for a subfolder; None if not a folder."""

    def shows(self, name: str) -> bool:
        """Whether the folder has this file. False also if looking is forbidden."""
        with suppress(OSError):
            return (self / name).exists()
        return False

    def names(self) -> list[str] | None:
        """What the folder holds, sorted; None if this is not a folder."""
        sizes = self.sizes()
        return None if sizes is None else sorted(sizes)

    @abstractmethod
    def read(self) -> bytes: ...

    @abstractmethod
    def write(self, data: bytes | pa.Buffer) -> None:
        """Write a file, making the folders above it."""

    @abstractmethod
    def delete(self) -> None:
        """Remove the file or folder, if there is one."""

    @abstractmethod
    def rename(self, target: Location) -> None:
        """Move to `target`. Raises OSError if that is a folder with something in it."""

    def exchange(self, other: Location) -> bool:
        """Swap places with `other` in one step, if the file system can."""
        return False

    def copy(self, target: Location) -> None:
        """Copy a file over `target`, on one file system. Neither may be changed afterwards."""
        target.write(self.read())

    def write_table(self, table: pa.Table) -> None:
        """Write a small table as a folder of one Parquet file."""
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink)
        (self / "part-00000.parquet").write(sink.getvalue())

    def open(self) -> pa.NativeFile:
        """The file, for reading."""
        return pa.BufferReader(self.read())


@dataclass(frozen=True)
class ArrowLocation(Location):
    """A location that needs no JVM, and so can be sent to executors."""

    filesystem: pyarrow.fs.FileSystem

    @staticmethod
    def of(source: str | os.PathLike[str]) -> ArrowLocation:
        """From a local path, or a URI such as ``s3://bucket/key``."""
        source = os.fspath(source)
        if is_local(source):
            local = local_path(source).resolve()
            return ArrowLocation("file:", local.as_posix(), pyarrow.fs.LocalFileSystem())
        try:
            prefix, filesystem, path = arrow_filesystem(source)
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"Cannot reach {source} without Spark ({error}). Use a mounted or local path."
            ) from error
        return ArrowLocation(prefix, path, filesystem)

    @property
    def is_local(self) -> bool:
        return bool(self.filesystem.type_name == "local")

    @property
    def is_root(self) -> bool:
        if self.is_local:
            return os.path.ismount(self.path) or bool(_VOLUME.fullmatch(self.path))
        return super().is_root or "/" not in self.path

    @property
    def renames_atomically(self) -> bool:
        # Databricks mounts object stores at these paths.
        mounted_store = self.path.startswith(("/Volumes/", "/dbfs/")) and sys.platform == "linux"
        is_tree = self.filesystem.type_name in ("local", "hdfs")
        return is_tree and not mounted_store and not self.is_root

    def for_tasks(self) -> Callable[[], ArrowLocation]:
        return partial(ArrowLocation, self.prefix, self.path, self.filesystem)

    def exists(self) -> bool:
        return bool(self._type() != pyarrow.fs.FileType.NotFound)

    def sizes(self) -> dict[str, int | None] | None:
        if self._type() != pyarrow.fs.FileType.Directory:
            return None
        entries = self.filesystem.get_file_info(pyarrow.fs.FileSelector(self.path, True))
        folder = pyarrow.fs.FileType.Directory
        return {each.base_name: None if each.type == folder else each.size or 0 for each in entries}

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    @contextmanager
    def create(self) -> Iterator[Any]:
        """The file, for writing. On a mounted file system its folder must exist."""
        with self._naming_full_disk(), self.filesystem.open_output_stream(self.path, None) as file:
            yield file

    def read(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())

    def write(self, data: bytes | pa.Buffer) -> None:
        self._make_parent()
        with self.create() as file:
            file.write(data)

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            if self._type() == pyarrow.fs.FileType.Directory:
                self.filesystem.delete_dir(self.path)
            elif self.exists():
                self.filesystem.delete_file(self.path)

    def rename(self, target: Location) -> None:
        replace(self, path=target.path)._make_parent()
        self.filesystem.move(self.path, target.path)

    def copy(self, target: Location) -> None:
        copy = replace(self, path=target.path)
        copy._make_parent()
        if not self.is_local:
            self.filesystem.copy_file(self.path, copy.path)
            return
        # Writing to the target itself would change every hard link to it.
        temporary = copy.parent / f".{copy.name}.hierspark.tmp"
        temporary.delete()
        try:
            os.link(self.path, temporary.path)
        except OSError:  # not every mount has hard links
            with copy._naming_full_disk():
                self.filesystem.copy_file(self.path, temporary.path)
        temporary.rename(copy)
        temporary.delete()  # a rename between links to one file leaves both

    def exchange(self, other: Location) -> bool:
        if not self.is_local or sys.platform != "linux":
            return False
        renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
        paths = _AT_FDCWD, os.fsencode(self.path), _AT_FDCWD, os.fsencode(other.path)
        return renameat2 is not None and renameat2(*paths, _RENAME_EXCHANGE) == 0

    def _type(self) -> pyarrow.fs.FileType:
        return self.filesystem.get_file_info(self.path).type

    def _make_parent(self) -> None:
        if self.filesystem.type_name not in ("s3", "gcs"):  # which have no real folders
            with self._naming_full_disk():
                self.filesystem.create_dir(self.parent.path)

    @contextmanager
    def _naming_full_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise OSError(
                f"A disk is full ({os.strerror(error.errno)}), so {self} cannot be written. "
                "Free some space there, or choose a larger disk."
            ) from error


_VOLUME = re.compile("/Volumes(/[^/]+){3}")  # of Databricks: catalog, schema and volume
_SYNONYMS = {
    "^file:/*": "/",
    "^s3[an]:": "s3:",
    "^gcs:": "gs:",
    r"^(?:abfs|wasb)s?://([^./]*)[^/]*": r"abfs://\1",
    "^dbfs:/Volumes/": "/Volumes/",
    "^dbfs:/": "/dbfs/",
}
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
