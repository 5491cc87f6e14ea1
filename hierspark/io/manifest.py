"""The manifest of an output: the size, checksum and row count of each of its files."""

from typing import TypedDict

import pyarrow as pa
import pyarrow.parquet as pq

from hierspark.io.location import Location

try:
    from zlib_ng.zlib_ng import crc32
except ImportError:  # on an executor with only the usual libraries; several times slower
    from zlib import crc32  # type: ignore[assignment]

_CHUNK_BYTES = 4 << 20


class FileEntry(TypedDict):
    """A file as ``run.json`` lists it. `rows` is None unless the file is Parquet."""

    bytes: int
    rows: int | None
    crc32: int


Manifest = dict[str, FileEntry]  # by each file's path within a folder


def describe(file: Location) -> FileEntry:
    """Read a file, and return its entry."""
    with file.open() as stream:
        total, size = checksum(stream), stream.size()
        rows = pq.read_metadata(stream).num_rows if file.name.endswith(".parquet") else None
    return FileEntry(bytes=size, rows=rows, crc32=total)


def checksum(stream: pa.NativeFile) -> int:
    """The CRC-32 of the rest of a stream."""
    total = 0
    while chunk := stream.read_buffer(_CHUNK_BYTES):
        total = crc32(chunk, total)
    return total


def within(folder: str, manifest: Manifest) -> Manifest:
    """The manifest of `folder`, as part of that of the folder above it."""
    return {f"{folder}/{path}": entry for path, entry in manifest.items()}
