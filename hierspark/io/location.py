"""Paths of files and folders, with the same operations on every file system.

`Location` is the interface. `ArrowLocation` implements it for the local disk and for whatever
else pyarrow reaches. The implementations that need Spark are in `hierspark.spark.io`.
"""

from __future__ import annotations

import ctypes
import errno
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import TypeVar

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq

from hierspark.errors import InputError
from hierspark.taxonomy.readers.files import arrow_filesystem, is_local, local_path

TABLE = "table:"  # a source with this prefix is a table in Spark's catalog, not a path

_DATABRICKS_VOLUME = re.compile("/Volumes(/[^/]+){3}")  # catalog, schema and volume
# Prefixes that name the same storage, and the form to which each is normalised.
_EQUIVALENT_PREFIXES = {
    "^file:/*": "/",
    "^s3[an]:": "s3:",
    "^gcs:": "gs:",
    r"^(?:abfs|wasb)s?://([^./]*)[^/]*": r"abfs://\1",
    "^dbfs:/Volumes/": "/Volumes/",
    "^dbfs:/": "/dbfs/",
}
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # constants of Linux's renameat2

Self = TypeVar("Self", bound="Location")


def is_hidden(name: str) -> bool:
    """Return whether Spark and Arrow skip this name when they read a folder."""
    return name.startswith(("_", "."))


def is_inside(path: Sequence[str], folder: Sequence[str]) -> bool:
    """Return whether a path, read literally or as a glob, is a folder or lies inside it.

    Both arguments are paths split at their slashes. In a glob, `{a,b}` counts as `*`.
    """
    return len(folder) <= len(path) and all(
        name == part or fnmatchcase(name, re.sub(r"\{.*\}", "*", part))
        for name, part in zip(folder, path, strict=False)
    )


def encode_parquet(table: pa.Table) -> pa.Buffer:
    """Encode a small table as the contents of a Parquet file."""
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return sink.getvalue()


@dataclass(frozen=True)
class Location(ABC):
    """A file or folder on some file system. It need not exist.

    As with `pathlib.Path`, `folder / name` is a location inside the folder. Operations that fail
    raise `OSError`.

    Attributes
    ----------
    prefix : str
        The start of the URI, such as `"s3a://"` or `"file:"`. It may be empty.
    path : str
        The rest of the URI, in the form that the file system takes.
    """

    prefix: str
    path: str

    def __truediv__(self: Self, name: str) -> Self:
        return replace(self, path=f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.path if self.prefix == "file:" else self.uri

    @property
    def uri(self) -> str:
        """The full path, as Spark takes it."""
        return self.prefix + self.path

    @property
    def name(self) -> str:
        """The last part of the path."""
        return self.path.rpartition("/")[2]

    @property
    def parent(self: Self) -> Self:
        """The folder that contains this location."""
        return replace(self, path=self.path.rpartition("/")[0] or "/")

    @property
    def is_local(self) -> bool:
        """Whether this is an ordinary path, which on another machine may mean another file."""
        return False

    @property
    def is_root(self) -> bool:
        """Whether this is the top of a file system: a bucket, a volume or a mount point."""
        return not self.path.strip("/")

    @property
    def renames_atomically(self) -> bool:
        """Whether this can be renamed in one step. An object store renames by copying."""
        return False

    def contains(self, other: Location) -> bool:
        """Return whether `other`, which may be a glob, is this folder or lies inside it.

        Only the URIs are compared. Equivalent schemes, such as `s3a:` and `s3:`, count as equal.
        """
        folder = _normalise_uri(self.uri).rstrip("/")
        return is_inside(_normalise_uri(other.uri).split("/"), folder.split("/"))

    def for_tasks(self) -> Callable[[], ArrowLocation] | None:
        """Return a picklable function that gives this location inside a Python task.

        The result is None if Arrow has no way to reach this storage.
        """
        return None

    @abstractmethod
    def exists(self) -> bool:
        """Return whether there is a file or folder here."""

    @abstractmethod
    def sizes(self) -> dict[str, int | None] | None:
        """Map each name in this folder to its size in bytes, or to None for a subfolder.

        The result is None if this is not a folder.
        """

    def names(self) -> list[str] | None:
        """List the names in this folder, sorted. The result is None if this is not a folder."""
        sizes = self.sizes()
        return None if sizes is None else sorted(sizes)

    def has_file(self, name: str) -> bool:
        """Return whether this folder has the file, or False if it is forbidden to look."""
        with suppress(OSError):
            return (self / name).exists()
        return False

    @abstractmethod
    def read(self) -> bytes:
        """Read the whole file."""

    def open(self) -> pa.NativeFile:
        """Open the file for reading."""
        return pa.BufferReader(self.read())

    @abstractmethod
    def write(self, data: bytes | pa.Buffer) -> None:
        """Write the file, creating the folders above it."""

    def write_table(self, table: pa.Table) -> None:
        """Write a small table as a folder of one Parquet file."""
        (self / "part-00000.parquet").write(encode_parquet(table))

    @abstractmethod
    def delete(self) -> None:
        """Delete the file, or the folder with its contents. It need not exist."""

    @abstractmethod
    def rename(self, target: Location) -> None:
        """Move this to `target`. Raises `OSError` if `target` is a folder that is not empty."""

    def exchange(self, other: Location) -> bool:
        """Swap this with `other` in one step, and return whether the file system could."""
        return False

    def copy(self, target: Location) -> None:
        """Copy the file over `target`, which must be on the same file system.

        The copy may be a hard link, so neither file may be modified afterwards.
        """
        target.write(self.read())


@dataclass(frozen=True)
class ArrowLocation(Location):
    """A location on one of pyarrow's file systems.

    It needs no JVM, so it works without Spark and can be sent to executors.
    """

    filesystem: pyarrow.fs.FileSystem

    @staticmethod
    def of(source: str | os.PathLike[str]) -> ArrowLocation:
        """Create a location from a local path, or from a URI such as `s3://bucket/key`."""
        source = os.fspath(source)
        if is_local(source):
            path = local_path(source).resolve().as_posix()
            return ArrowLocation("file:", path, pyarrow.fs.LocalFileSystem())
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
            return os.path.ismount(self.path) or bool(_DATABRICKS_VOLUME.fullmatch(self.path))
        return super().is_root or "/" not in self.path  # a path with no slash is a bucket

    @property
    def renames_atomically(self) -> bool:
        # Databricks mounts object stores at these paths.
        mounted_store = self.path.startswith(("/Volumes/", "/dbfs/")) and sys.platform == "linux"
        has_real_folders = self.filesystem.type_name in ("local", "hdfs")
        return has_real_folders and not mounted_store and not self.is_root

    def for_tasks(self) -> Callable[[], ArrowLocation]:
        return partial(ArrowLocation, self.prefix, self.path, self.filesystem)

    def exists(self) -> bool:
        return bool(self._type() != pyarrow.fs.FileType.NotFound)

    def sizes(self) -> dict[str, int | None] | None:
        folder_type = pyarrow.fs.FileType.Directory
        if self._type() != folder_type:
            return None
        selector = pyarrow.fs.FileSelector(self.path, allow_not_found=True)
        return {
            entry.base_name: None if entry.type == folder_type else (entry.size or 0)
            for entry in self.filesystem.get_file_info(selector)
        }

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    @contextmanager
    def create(self) -> Iterator[pa.NativeFile]:
        """Open the file for writing. On a mounted file system, its folder must exist."""
        with self._explain_full_disk(), self.filesystem.open_output_stream(self.path, None) as file:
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
            with copy._explain_full_disk():
                self.filesystem.copy_file(self.path, temporary.path)
        temporary.rename(copy)
        temporary.delete()  # if both were already links to one file, the rename left both

    def exchange(self, other: Location) -> bool:
        if not self.is_local or sys.platform != "linux":
            return False
        renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
        paths = _AT_FDCWD, os.fsencode(self.path), _AT_FDCWD, os.fsencode(other.path)
        return renameat2 is not None and renameat2(*paths, _RENAME_EXCHANGE) == 0

    def _type(self) -> pyarrow.fs.FileType:
        return self.filesystem.get_file_info(self.path).type

    def _make_parent(self) -> None:
        if self.filesystem.type_name not in ("s3", "gcs"):  # these have no real folders
            with self._explain_full_disk():
                self.filesystem.create_dir(self.parent.path)

    @contextmanager
    def _explain_full_disk(self) -> Iterator[None]:
        """Add this path and a remedy to the error for a full disk or an exceeded quota."""
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise OSError(
                f"A disk is full ({os.strerror(error.errno)}), so {self} cannot be written. "
                "Free some space there, or choose a larger disk."
            ) from error


def _normalise_uri(uri: str) -> str:
    """Rewrite a URI so that equivalent ones, such as `s3a://b/k` and `s3://b/k`, are equal."""
    for pattern, replacement in _EQUIVALENT_PREFIXES.items():
        uri = re.sub(pattern, replacement, uri)
    return uri
