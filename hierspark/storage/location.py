"""Files and folders, on the local disk or wherever Arrow can reach."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import TypeVar

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq

from hierspark.errors import InputError
from hierspark.taxonomy.files import is_local, local_path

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

    def holds(self, other: Location) -> bool:
        """Whether `other` is this folder or lies inside it, taken literally or as a glob."""
        ours, theirs = str(self).rstrip("/").split("/"), str(other).split("/")
        return len(ours) <= len(theirs) and all(
            name == part or fnmatchcase(name, re.sub(r"\{.*\}", "*", part))
            for name, part in zip(ours, theirs, strict=False)
        )

    @property
    @abstractmethod
    def renames_atomically(self) -> bool:
        """False on object stores, where a rename is a copy, and for a mount point."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def names(self) -> list[str] | None:
        """What the folder holds, sorted; None if this is not a folder."""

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
        """Copy a file, which neither side may change afterwards, within its file system."""
        target.write(self.read())

    def read_table(self, columns: list[str] | None = None) -> pa.Table:
        """The Parquet files of this folder, as one table."""
        files = [name for name in self.names() or [] if not name.startswith(("_", "."))]
        if not files:
            raise InputError(f"{self} holds no table. Run the job that wrote it again.")
        try:
            tables = [pq.ParquetFile((self / name).open()).read(columns) for name in files]
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self} is damaged ({error}). Run its job again.") from None
        return pa.concat_tables(tables)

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
        scheme, rest = source.rstrip("/").split("://", 1)
        try:
            filesystem, path = pyarrow.fs.FileSystem.from_uri(
                f"{_ARROW.get(scheme, scheme)}://{rest}"
            )
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"Cannot reach {source} without Spark ({error}). Use a mounted or local path."
            ) from None
        host, slash, key = rest.partition("/")
        if not rest.endswith(path) and path.endswith(slash + key):
            # Azure's container is part of the host in a URI, and of the path in Arrow.
            filesystem = pyarrow.fs.SubTreeFileSystem(path.removesuffix(slash + key), filesystem)
            return ArrowLocation(f"{scheme}://{host}", slash + key, filesystem)
        return ArrowLocation(source.rstrip("/").removesuffix(path), path, filesystem)

    @property
    def is_local(self) -> bool:
        """Whether this is on a file system that the machine has mounted."""
        return bool(self.filesystem.type_name == "local")

    @property
    def renames_atomically(self) -> bool:
        # Databricks mounts object stores at these paths.
        mounted_store = self.path.startswith(("/Volumes/", "/dbfs/")) and sys.platform == "linux"
        if self.is_local and os.path.ismount(self.path):  # such as a container's volume
            return False
        return self.filesystem.type_name in ("local", "hdfs") and not mounted_store

    def exists(self) -> bool:
        return bool(self._type() != pyarrow.fs.FileType.NotFound)

    def names(self) -> list[str] | None:
        if self._type() != pyarrow.fs.FileType.Directory:
            return None
        entries = self.filesystem.get_file_info(pyarrow.fs.FileSelector(self.path))
        return sorted(entry.base_name for entry in entries)

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    def create(self) -> pa.NativeFile:
        """The file, for writing. Its folder must exist."""
        return self.filesystem.open_output_stream(self.path, compression=None)

    def read(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())

    def write(self, data: bytes | pa.Buffer) -> None:
        self.filesystem.create_dir(self.parent.path)
        with self.create() as file:
            file.write(data)

    def delete(self) -> None:
        if self._type() == pyarrow.fs.FileType.Directory:
            self.filesystem.delete_dir(self.path)
        elif self.exists():
            self.filesystem.delete_file(self.path)

    def rename(self, target: Location) -> None:
        self.filesystem.create_dir(target.parent.path)
        self.filesystem.move(self.path, target.path)

    def copy(self, target: Location) -> None:
        self.filesystem.create_dir(target.parent.path)
        if self.is_local:
            with suppress(OSError):  # not every mount has hard links
                os.link(self.path, target.path)
                return
        self.filesystem.copy_file(self.path, target.path)

    def exchange(self, other: Location) -> bool:
        if not self.is_local or sys.platform != "linux":
            return False
        renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
        paths = _AT_FDCWD, os.fsencode(self.path), _AT_FDCWD, os.fsencode(other.path)
        return renameat2 is not None and renameat2(*paths, _RENAME_EXCHANGE) == 0

    def _type(self) -> pyarrow.fs.FileType:
        return self.filesystem.get_file_info(self.path).type


_ARROW = {"s3a": "s3", "s3n": "s3"}  # Hadoop's schemes, as Arrow spells them
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
