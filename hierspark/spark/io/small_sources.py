"""Collecting a small input, such as a taxonomy, to the driver from wherever Spark can read it."""

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.io.location import TABLE
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.spark.io.locations import locate
from hierspark.spark.io.sources import read_sources
from hierspark.spark.io.table_roots import GLOB_CHARACTER, is_delta_root
from hierspark.spark.runtime import arrow, columns
from hierspark.taxonomy.limits import MAX_EDGES
from hierspark.taxonomy.readers.files import is_local, read_file


def fetch(spark: SparkSession, source: str, options: TaxonomyOptions) -> bytes | pa.Table:
    """Read a small input into the driver's memory.

    Parameters
    ----------
    spark : SparkSession
        The session whose storage and catalog are used.
    source : str
        A file, a folder, a glob, or `table:NAME`.
    options : TaxonomyOptions
        Passed to `collect_table`.

    Returns
    -------
    bytes or pyarrow.Table
        The contents of a single file, or the rows of any other source.
    """
    if not source.startswith(TABLE):
        try:
            location = locate(spark, source)
        except InputError:
            return read_file(source)  # Arrow reaches some stores that this Spark does not
        exists = location.exists()
        if not is_delta_root(spark, location):
            if exists and location.names() is None:
                return location.read()
            if not exists and not GLOB_CHARACTER.search(source):
                if is_local(source):
                    return read_file(source)  # the file may be on the driver's disk
                # Arrow is not tried: it would ask its own endpoint, which need not be Spark's.
                raise InputError(f"Cannot read {source}: there is no such file. Check the path.")
    return collect_table(read_sources(spark, [source]), options)


def collect_table(df: DataFrame, options: TaxonomyOptions) -> pa.Table:
    """Collect a DataFrame that describes a taxonomy.

    If the options name its level columns or its path column, the DataFrame may be a large corpus,
    so only the distinct values of the named columns are collected. Struct and map columns are left
    out. At most `MAX_EDGES + 1` rows are collected, enough for the caller to see that there are too
    many.
    """
    if options.taxonomy_level_cols or options.taxonomy_path_col:
        fields = [
            columns.require(df, name, "taxonomy_level_cols") for name in options.taxonomy_columns
        ]
        df = df.select([columns.column_of(field) for field in fields]).distinct()
    kept_types = (T.AtomicType, T.ArrayType, T.NullType)
    names = [field.name for field in df.schema if isinstance(field.dataType, kept_types)]
    return arrow.collect(df.select([columns.quoted(name) for name in names]).limit(MAX_EDGES + 1))
