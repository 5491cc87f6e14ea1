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
from hierspark.taxonomy.limits import MAX_BYTES, require_within

S3_TIMEOUT_SECONDS = 200  # as in Hadoop. A server is silent while it copies, and Arrow waits only 3
ZIP = b"PK\x03\x04"
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_ARROW_OPTIONS = re.compile(
    r"\?(region|scheme|endpoint_override|location|user|allow_\w+|tls_\w+|retry_\w+|project_id)=.*"
)
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read_file(source: str | os.PathLike[str]) -> bytes:
    """From a local path, or a URI that Arrow can reach, such as ``s3://bucket/key``."""
    source = os.fspath(source)
    try:
        if is_local(source):
            with local_path(source).open("rb") as file:
                return _bounded(file)
        _, filesystem, path = arrow_filesystem(source)
        with filesystem.open_input_file(path) as file:
            return _bounded(file)
    except (OSError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {source}: {cause}. Check the path.") from error


def arrow_filesystem(uri: str) -> tuple[str, pyarrow.fs.FileSystem, str]:
    """The start of `uri`, its file system, and the rest as a path on that.

    As in Spark, the path is literal: ``%``, ``?`` and spaces are characters of a name. Only
    Arrow's own options, such as ``?region=eu-west-1``, are taken as a query.
    """
    query = match[0] if (match := _ARROW_OPTIONS.search(uri)) else ""
    scheme, rest = uri.removesuffix(query).rstrip("/").split("://", 1)
    host, slash, key = rest.partition("/")
    arrow_scheme = "s3" if scheme in ("s3a", "s3n") else scheme
    filesystem, top = pyarrow.fs.FileSystem.from_uri(f"{arrow_scheme}://{host}/{query}")
    if filesystem.type_name == "s3":  # a URI cannot set the timeout
        rebuild, (options,) = filesystem.__reduce__()
        filesystem = rebuild(options | {"request_timeout": S3_TIMEOUT_SECONDS})
    if not (top := top.rstrip("/")):
        return f"{scheme}://{host}", filesystem, slash + key
    if host.endswith(top):  # a bucket
        return f"{scheme}://{host.removesuffix(top)}", filesystem, top + slash + key
    # Azure's container is part of the host in a URI, and of the path in Arrow.
    return f"{scheme}://{host}", pyarrow.fs.SubTreeFileSystem(top, filesystem), slash + key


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
        require_within(len(data), MAX_BYTES, "bytes")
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
        raise InputError(f"{source} is a damaged file ({error}). Copy or save it again.") from error


def _bounded(stream: IO[bytes]) -> bytes:
    whole = io.BytesIO()
    while piece := stream.read(2**24):
        require_within(whole.tell() + len(piece), MAX_BYTES, "bytes")
        whole.write(piece)
    return whole.getvalue()
