"""Fetching a taxonomy's file, with no Spark."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.fs

from hierspark.errors import InputError


def read_file(source: str | os.PathLike[str]) -> bytes:
    """From a local path, or a URI that Arrow can reach, such as ``s3://bucket/key``."""
    source = os.fspath(source)
    try:
        if "://" not in source:
            return Path(source.removeprefix("file:")).expanduser().read_bytes()
        filesystem, path = pyarrow.fs.FileSystem.from_uri(source)
        with filesystem.open_input_file(path) as file:
            return bytes(file.read())
    except (OSError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {source}: {cause}. Check the path.") from None
