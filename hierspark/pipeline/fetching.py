"""Fetching a taxonomy, a table of names or a label map that is not on the local disk.

The taxonomy readers import this module by name, because it lies above them and may load pyspark.
"""

from importlib.util import find_spec
from typing import Any

import pyarrow as pa

from hierspark.errors import InputError
from hierspark.io.location import TABLE
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.files import read_file


def fetch(source: Any, options: TaxonomyOptions) -> bytes | pa.Table:
    """Fetch a source through the running SparkSession, or through Arrow if there is none.

    Parameters
    ----------
    source : str or DataFrame
        A URL, `table:NAME`, or a Spark DataFrame.
    options : TaxonomyOptions

    Returns
    -------
    bytes or pyarrow.Table
        The contents of a file, or the rows of a table.
    """
    if find_spec("pyspark"):
        from hierspark.spark.io import small_sources
        from hierspark.spark.runtime.session import running_session

        if not isinstance(source, str):
            return small_sources.collect_table(source, options)
        if spark := running_session():
            return small_sources.fetch(spark, source, options)
    if source.startswith(TABLE):
        raise InputError(f"Reading {source} needs Spark. Start a SparkSession first.")
    return read_file(source)
