"""Reading ``--input``: files, folders, globs and catalog tables."""

from collections.abc import Sequence
from functools import reduce

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from hierspark.errors import InputError
from hierspark.spark.arff import read_arff
from hierspark.spark.columns import escape_glob, first_line
from hierspark.spark.locations import locate
from hierspark.storage.location import Location
from hierspark.taxonomy.arff import is_arff

TABLE = "table:"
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
        union = reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), frames)
        _ = union.schema
    except PySparkException as error:
        raise InputError(f"The inputs' columns do not fit together: {first_line(error)}") from None
    return union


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
    if is_arff(name := _file_name(location)):
        return spark.read.format("binaryFile").load(path)
    name = reduce(str.removesuffix, _COMPRESSION, name.lower())
    if name.endswith((".csv", ".tsv")):
        # Every cell stays text, so ids keep their zeros; a broken row fails the job.
        separator = "," if name.endswith(".csv") else "\t"
        return spark.read.csv(
            path, sep=separator, header=True, multiLine=True, escape='"', mode="FAILFAST"
        )
    if name.endswith((".json", ".jsonl", ".ndjson")):
        return spark.read.json(path, mode="FAILFAST")
    return spark.read.parquet(path)


def _holds_arff(spark: SparkSession, source: str) -> bool:
    return not source.startswith(TABLE) and is_arff(_file_name(locate(spark, source)))


def _file_name(location: Location) -> str:
    """The name that tells the format: of a folder, that of its first file."""
    return next((n for n in location.names() or [] if not n.startswith(("_", "."))), location.name)
