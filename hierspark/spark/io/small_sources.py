"""Bringing a small file or table to the driver, from wherever Spark reads."""

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.io.location import TABLE
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.spark.io.locations import locate
from hierspark.spark.io.sources import read_sources
from hierspark.spark.io.table_roots import is_delta_root
from hierspark.spark.runtime import arrow, columns
from hierspark.taxonomy.limits import MAX_EDGES
from hierspark.taxonomy.readers.files import is_local, read_file


def fetch(spark: SparkSession, source: str, options: TaxonomyOptions) -> bytes | pa.Table:
    """A file's bytes; or the rows of a catalog table, folder or glob."""
    if not source.startswith(TABLE):
        try:
            location = locate(spark, source)
        except InputError:
            return read_file(source)  # Arrow reaches some stores that this Spark does not
        exists = location.exists()
        if not is_delta_root(spark, location):
            if exists and location.names() is None:
                return location.read()
            if not exists and not set("*?[{") & set(source):
                if is_local(source):
                    return read_file(source)
                # Arrow would ask its own endpoint, which need not be Spark's.
                raise InputError(f"Cannot read {source}: there is no such file. Check the path.")
    return collect_table(read_sources(spark, [source]), options)


def collect_table(frame: DataFrame, options: TaxonomyOptions) -> pa.Table:
    """It may be a corpus: of levels or paths that were named, only the distinct ones come."""
    if options.taxonomy_level_cols or options.taxonomy_path_col:
        fields = [
            columns.require(frame, name, "taxonomy_level_cols") for name in options.taxonomy_columns
        ]
        frame = frame.select([columns.quoted(field.name) for field in fields]).distinct()
    plain = [
        f for f in frame.schema if isinstance(f.dataType, T.AtomicType | T.ArrayType | T.NullType)
    ]
    return arrow.collect(frame.select([columns.quoted(f.name) for f in plain]).limit(MAX_EDGES + 1))
