"""Fetching a taxonomy, or a file about one, that this machine's disk does not hold."""

from importlib.util import find_spec
from typing import Any

import pyarrow as pa

from hierspark.errors import InputError
from hierspark.io.location import TABLE
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.files import read_file


def fetch(source: Any, options: TaxonomyOptions) -> bytes | pa.Table:
    """Through the running session, or with none, through Arrow."""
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
