"""Reading ``--input``: files, folders, globs and catalog tables."""

import codecs
import warnings
from collections.abc import Sequence
from functools import reduce

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import types as T

from hierspark.errors import HiersparkWarning, InputError, examples
from hierspark.spark.arff import read_arff
from hierspark.spark.columns import escape_glob, first_line, lookup, quoted, spelled
from hierspark.spark.locations import locate
from hierspark.storage.location import TABLE, ArrowLocation, Location
from hierspark.taxonomy.arff import is_arff

_COMPRESSION = (".gz", ".bz2")


def read_sources(spark: SparkSession, sources: Sequence[str]) -> DataFrame:
    """The rows of all `sources`, whose columns are matched by name."""
    arff = [source for source in sources if _holds_arff(spark, source)]
    frames = [_read(spark, source) for source in sources if source not in arff]
    if arff:
        frames.insert(
            0, read_arff(reduce(lambda a, b: a.union(b), (_read(spark, s) for s in arff)))
        )
    try:
        union = reduce(_union, frames)
        _ = union.schema
    except PySparkException as error:
        raise InputError(f"The inputs' columns do not fit together: {first_line(error)}") from None
    return union


def _union(first: DataFrame, second: DataFrame) -> DataFrame:
    """The columns that both have. Where one holds text, the other's numbers become text too."""
    pairs = [(field, other) for field in first.schema if (other := lookup(second, field.name))]
    if lacking := {*first.columns, *second.columns} - {
        field.name for pair in pairs for field in pair
    }:
        warnings.warn(
            f"Not every --input has the columns {examples(sorted(lacking))}, so they are left out.",
            HiersparkWarning,
            stacklevel=2,
        )

    def column(frame: DataFrame, own: T.StructField, other: T.StructField) -> Column:
        as_text = other.dataType == T.StringType() and isinstance(own.dataType, T.NumericType)
        return spelled(frame, own.name, "input").alias(own.name) if as_text else quoted(own.name)

    ours = first.select([column(first, own, other) for own, other in pairs])
    return ours.union(second.select([column(second, own, other) for other, own in pairs]))


def _read(spark: SparkSession, source: str) -> DataFrame:
    try:
        frame = (
            spark.table(source[len(TABLE) :])
            if source.startswith(TABLE)
            else _read_path(spark, source)
        )
        _ = frame.schema  # Connect looks only when asked
    except (PySparkException, Py4JJavaError) as error:
        cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise InputError(
            f"Cannot read {source}: {first_line(cause)}\nGive Parquet, or a path that ends in "
            ".csv, .tsv, .jsonl or .arff, or table:NAME."
        ) from None
    return frame


def _read_path(spark: SparkSession, source: str) -> DataFrame:
    location = locate(spark, source)
    path = escape_glob(location.uri) if location.exists() else location.uri
    if is_arff(name := _first_file(location).name):
        return spark.read.format("binaryFile").load(path)
    name = reduce(str.removesuffix, _COMPRESSION, name.lower())
    if name.endswith((".csv", ".tsv")):
        _require_utf8(_first_file(location))
        # Every cell stays text, so ids keep their zeros; a broken row fails the job.
        separator = "," if name.endswith(".csv") else "\t"
        return spark.read.csv(
            path,
            sep=separator,
            header=True,
            multiLine=True,
            escape='"',
            mode="FAILFAST",
            enforceSchema=False,
        )
    if name.endswith((".json", ".jsonl", ".ndjson")):
        return spark.read.json(path, mode="FAILFAST")
    return spark.read.parquet(path)


def _holds_arff(spark: SparkSession, source: str) -> bool:
    return not source.startswith(TABLE) and is_arff(_first_file(locate(spark, source)).name)


def _first_file(location: Location) -> Location:
    """The file that tells the format."""
    while names := [name for name in location.names() or [] if not name.startswith(("_", "."))]:
        location /= names[0]
    return location


def _require_utf8(file: Location) -> None:
    """Spark would replace other encodings' letters without a word. This reads the file's start."""
    if isinstance(file, ArrowLocation) and file.exists() and not file.name.endswith(_COMPRESSION):
        with file.open() as stream:
            try:
                codecs.getincrementaldecoder("utf-8")().decode(stream.read(2**20))
            except UnicodeDecodeError:
                raise InputError(f"{file} is not UTF-8. Save it as UTF-8, or as Parquet.") from None
