"""Reading a file without Spark, from the local disk or through Arrow, and decompressing it."""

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

# Hadoop's timeout. Arrow's default of 3 s is too short, as a server is silent while it copies.
S3_TIMEOUT_SECONDS = 200
ZIP = b"PK\x03\x04"  # the first bytes of a zip archive or a workbook
# The function that opens each kind of compressed file, by the file's first bytes.
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_ARROW_OPTIONS = re.compile(
    r"\?(region|scheme|endpoint_override|location|user|allow_\w+|tls_\w+|retry_\w+|project_id)=.*"
)
_DECOMPRESSION_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read_file(source: str | os.PathLike[str]) -> bytes:
    """Read a local file, or one at a URI that Arrow can reach, such as `s3://bucket/key`."""
    source = os.fspath(source)
    try:
        if is_local(source):
            with local_path(source).open("rb") as file:
                return _read_within_limit(file)
        _, filesystem, path = arrow_filesystem(source)
        with filesystem.open_input_file(path) as file:
            return _read_within_limit(file)
    except (OSError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {source}: {cause}. Check the path.") from error


def arrow_filesystem(uri: str) -> tuple[str, pyarrow.fs.FileSystem, str]:
    """Find Arrow's file system for a URI.

    As in Spark, the path is literal: `%`, `?` and spaces are characters of a name. Only Arrow's own
    options, such as `?region=eu-west-1`, are taken as a query.

    Returns
    -------
    prefix : str
        The start of the URI, such that `prefix + path` is the URI without its query.
    filesystem : pyarrow.fs.FileSystem
    path : str
        The path on that file system.
    """
    match = _ARROW_OPTIONS.search(uri)
    query = match[0] if match else ""
    scheme, rest = uri.removesuffix(query).rstrip("/").split("://", 1)
    host, slash, key = rest.partition("/")
    arrow_scheme = "s3" if scheme in ("s3a", "s3n") else scheme
    filesystem, base_path = pyarrow.fs.FileSystem.from_uri(f"{arrow_scheme}://{host}/{query}")
    if filesystem.type_name == "s3":  # a URI cannot set the timeout
        rebuild, (options,) = filesystem.__reduce__()
        filesystem = rebuild(options | {"request_timeout": S3_TIMEOUT_SECONDS})
    base_path = base_path.rstrip("/")
    if not base_path:
        return f"{scheme}://{host}", filesystem, slash + key
    if host.endswith(base_path):  # a bucket
        return f"{scheme}://{host.removesuffix(base_path)}", filesystem, base_path + slash + key
    # Azure's container is part of the host in a URI, and of the path in Arrow.
    return f"{scheme}://{host}", pyarrow.fs.SubTreeFileSystem(base_path, filesystem), slash + key


def is_local(source: str) -> bool:
    """Return whether `source` is a plain path or a `file:` URI."""
    return "://" not in source or source.startswith("file:")


def local_path(source: str) -> Path:
    """Convert a plain path or a `file:` URI to a local path, expanding `~`."""
    return Path(os.path.expanduser(re.sub("^file:(//[^/]*)?", "", source)))


@contextmanager
def unpacking(data: bytes, source: str) -> Iterator[IO[bytes]]:
    """Open a file's bytes as a stream, decompressing gzip, bzip2 or xz."""
    opener = next((_OPENERS[magic] for magic in _OPENERS if data.startswith(magic)), None)
    with reporting_damage(source):
        yield opener(io.BytesIO(data)) if opener else io.BytesIO(data)


def unpacked(data: bytes, source: str) -> bytes:
    """Decompress a file's bytes if they are compressed, refusing more than `MAX_BYTES`."""
    if not data.startswith(tuple(_OPENERS)):
        require_within(len(data), MAX_BYTES, "bytes")
        return data
    with unpacking(data, source) as stream:
        return _read_within_limit(stream)


@contextmanager
def reporting_damage(source: str, *other_errors: type[Exception]) -> Iterator[None]:
    """Report the errors of decompressors, and any `other_errors`, as a damaged file."""
    errors: tuple[type[Exception], ...] = (*_DECOMPRESSION_ERRORS, *other_errors)
    try:
        yield
    except InputError:
        raise
    except errors as error:
        raise InputError(f"{source} is a damaged file ({error}). Copy or save it again.") from error


def _read_within_limit(stream: IO[bytes]) -> bytes:
    """Read a whole stream, refusing more than `MAX_BYTES`."""
    buffer = io.BytesIO()
    while chunk := stream.read(2**24):
        require_within(buffer.tell() + len(chunk), MAX_BYTES, "bytes")
        buffer.write(chunk)
    return buffer.getvalue()
