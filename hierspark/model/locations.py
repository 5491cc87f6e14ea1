"""Finding the folder that a path means, with a SparkSession if one is running and else without."""

import os
import sys
from contextlib import suppress
from importlib import import_module

from hierspark.errors import InputError
from hierspark.io.location import ArrowLocation, Location
from hierspark.taxonomy.readers.files import is_local


def locate_folder(path: str | os.PathLike[str]) -> Location:
    """Return the location of a folder that is to be read or written.

    A folder that exists on this machine is used as it is. Any other path means what it means to
    the jobs if a session is running, so `dbfs:`, volumes and `s3a:` work with Spark's credentials.
    Without a session, or where Spark has no access, Arrow reaches what it can.
    """
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InputError(f"--output must name a folder, not {path!r}.")
    path = os.fspath(path)
    exists_locally = is_local(path) and ArrowLocation.of(path).exists()
    if exists_locally or "pyspark" not in sys.modules:  # without pyspark, no session is running
        return ArrowLocation.of(path)
    # These modules lie in a higher layer, so they are loaded by name and only when needed.
    spark = import_module("hierspark.spark.runtime.session").running_session()
    if spark is None:
        return ArrowLocation.of(path)
    try:
        folder: Location = import_module("hierspark.spark.io.locations").locate(spark, path)
        folder.exists()  # fails if Spark lacks the credentials
    except (InputError, OSError):
        with suppress(InputError):
            if not is_local(path):
                return ArrowLocation.of(path)
        raise
    return folder
