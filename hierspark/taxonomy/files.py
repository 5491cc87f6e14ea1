"""Fetching a file with no Spark, and decompressing it."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.fs

from hierspark.errors import InputError
from hierspark.taxonomy.limits import MOST_BYTES, require_within

ZIP = b"PK\x03\x04"
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read_file(source: str | os.PathLike[str]) -> bytes:
    """From a local path, or a URI that Arrow can reach, such as ``s3://bucket/key``."""
    source = os.fspath(source)
    try:
        if is_local(source):
            with local_path(source).open("rb") as file:
                return _bounded(file)
        filesystem, path = pyarrow.fs.FileSystem.from_uri(source)
        with filesystem.open_input_file(path) as file:
            return _bounded(file)
    except (OSError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {source}: {cause}. Check the path.") from None


def is_local(source: str) -> bool:
    """Whether `source` is a plain path or a ``file:`` URI."""
    return "://" not in source or source.startswith("file:")


def local_path(source: str) -> Path:
    """Where `source` would be on this machine."""
    return Path(os.path.expanduser(re.sub("^file:(//[^/]*)?", "", source)))


@contextmanager
def unpacking(data: bytes, source: str) -> Iterator[IO[bytes]]:
    """A stream of the contents, whether they are plain or compressed by gzip, bzip2 or xz."""
    opener = next((each for magic, each in _OPENERS.items() if data.startswith(magic)), None)
    with damage_refused(source):
        yield opener(io.BytesIO(data)) if opener else io.BytesIO(data)


def unpacked(data: bytes, source: str) -> bytes:
    """All of `unpacking`, within the limit."""
    if not data.startswith(tuple(_OPENERS)):
        require_within(len(data), MOST_BYTES, "bytes")
        return data
    with unpacking(data, source) as stream:
        return _bounded(stream)


@contextmanager
def damage_refused(source: str, *also: type[Exception]) -> Iterator[None]:
    """Turn a decompressor's or parser's errors into hierspark's."""
    damage: tuple[type[Exception], ...] = (*_DAMAGE, *also)
    try:
        yield
    except InputError:
        raise
    except damage as error:
        raise InputError(f"{source} is a damaged file ({error}). Copy or save it again.") from None


def _bounded(stream: IO[bytes]) -> bytes:
    whole = io.BytesIO()
    while piece := stream.read(2**24):
        require_within(whole.tell() + len(piece), MOST_BYTES, "bytes")
        whole.write(piece)
    return whole.getvalue()
