"""The manifest of an output folder: the size, row count and checksum of each of its files.

It is stored in the folder's `run.json`, where it lets readers detect a lost or damaged file.
"""

from typing import TypedDict

import pyarrow as pa
import pyarrow.parquet as pq

from hierspark.io.location import Location

try:
    from zlib_ng.zlib_ng import crc32
except ImportError:  # an executor may lack zlib-ng; zlib gives the same, several times slower
    from zlib import crc32  # type: ignore[assignment]

_CHUNK_BYTES = 4 << 20


class FileEntry(TypedDict):
    """One file of a manifest. The keys are part of the stored format.

    Attributes
    ----------
    bytes : int
        The size of the file.
    rows : int or None
        The number of rows of a Parquet file; None for any other file.
    crc32 : int
        The CRC-32 of the file's contents.
    """

    bytes: int
    rows: int | None
    crc32: int


Manifest = dict[str, FileEntry]  # the keys are paths relative to the folder


def compute_entry(file: Location) -> FileEntry:
    """Read a whole file to compute its manifest entry."""
    with file.open() as stream:
        crc = checksum(stream)
        rows = pq.read_metadata(stream).num_rows if file.name.endswith(".parquet") else None
        return {"bytes": stream.size(), "rows": rows, "crc32": crc}


def checksum(stream: pa.NativeFile) -> int:
    """Compute the CRC-32 of a stream, from its current position to its end."""
    crc = 0
    while chunk := stream.read_buffer(_CHUNK_BYTES):
        crc = crc32(chunk, crc)
    return crc
