"""Reading a Delta table at its current version, with or without Spark's connector."""

from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.io.delta_log import Snapshot, read_snapshot
from hierspark.io.location import Location
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.columns import escape_glob, quoted
from hierspark.spark.runtime.failures import is_caused_by
from hierspark.taxonomy.readers.table_formats import USE_CONNECTOR

_FILE = "_hierspark_file"


def read_delta(spark: SparkSession, root: Location) -> DataFrame:
    """The live rows. Without the connector, Spark reads the Parquet files that the log lists."""
    try:
        frame = spark.read.format("delta").load(root.uri)
        _ = frame.schema  # Connect looks only when asked
    except (PySparkException, Py4JJavaError) as error:
        if not is_caused_by(error, "DATA_SOURCE_NOT_FOUND"):
            raise
    else:
        return frame
    snapshot = read_snapshot(root)
    try:
        logical = T.StructType.fromJson(_for_spark(snapshot.schema, physical=False))
    except ValueError as error:
        raise InputError(
            f"The Delta table {root} has a type that this Spark lacks ({error}). "
            f"Use a newer Spark, or {USE_CONNECTOR}."
        ) from error
    return _read_files(spark, snapshot, logical)


def _read_files(spark: SparkSession, snapshot: Snapshot, logical: T.StructType) -> DataFrame:
    if not snapshot.files:
        return spark.createDataFrame([], logical)
    physical = T.StructType.fromJson(_for_spark(snapshot.schema, snapshot.maps_columns))
    pairs = list(zip(logical, physical, strict=True))
    stored = T.StructType([own for field, own in pairs if field.name not in snapshot.partitions])
    # The option stops Spark from taking columns from the folders' names, which Delta leaves free.
    reader = spark.read.schema(stored).option("recursiveFileLookup", True)
    frame = reader.parquet(*map(escape_glob, snapshot.files))
    if snapshot.partitions:
        names = {field.name: own.name for field, own in pairs}
        values = {names[name]: column for name, column in snapshot.partitions.items()}
        frame = _with_partitions(frame, snapshot.files, values)
    # Casting gives partition values their types, and nested fields their logical names.
    return frame.select(
        [
            quoted(own.name).cast(field.dataType).alias(field.name, metadata=field.metadata)
            for field, own in pairs
        ]
    )


def _with_partitions(frame: DataFrame, files: list[str], values: dict[str, pa.Array]) -> DataFrame:
    """Join each row to its file's `values`, by the shortest end of the path that is unique."""
    parts = [file.split("/") for file in files]
    for depth in range(1, max(map(len, parts)) + 1):
        keys = ["/".join(path[-depth:]) for path in parts]
        if len(set(keys)) == len(keys):
            break
    end = F.substring_index("_metadata.file_path", "/", -depth)
    key = F.url_decode(F.replace(end, F.lit("+"), F.lit("%2B")))  # a plus is no space in a path
    by_file = arrow.to_frame(frame.sparkSession, pa.table({_FILE: keys, **values}))
    return frame.withColumn(_FILE, key).join(F.broadcast(by_file), _FILE, "left")


def _for_spark(kind: Any, physical: bool) -> Any:
    """A type in JSON form, nullable throughout and without Delta's own metadata."""
    if not isinstance(kind, dict):
        return kind
    if kind["type"] == "struct":
        return kind | {"fields": [_field(field, physical) for field in kind["fields"]]}
    inner = {key: _for_spark(kind[key], physical) for key in kind if key.endswith("Type")}
    return kind | inner | {key: True for key in kind if key.endswith("Null")}


def _field(field: dict[str, Any], physical: bool) -> dict[str, Any]:
    metadata = field["metadata"]
    return {
        "name": metadata["delta.columnMapping.physicalName"] if physical else field["name"],
        "type": _for_spark(field["type"], physical),
        "nullable": True,
        "metadata": {key: metadata[key] for key in metadata if not key.startswith("delta.")},
    }
