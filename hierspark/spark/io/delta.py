"""Reading the current version of a Delta table, with or without Spark's Delta connector.

Without the connector, Spark reads the Parquet files that the table's log lists. Two things must
then be restored: the partition columns, which the files do not contain, and the *logical* column
names that the user sees, where column mapping gives the files other, *physical* names.
"""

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

_FILE_KEY = "_hierspark_file"  # a temporary column that identifies each row's file


def read_delta(spark: SparkSession, root: Location) -> DataFrame:
    """Read the live rows of the Delta table in the folder `root`, by the connector if possible."""
    try:
        df = spark.read.format("delta").load(root.uri)
        _ = df.schema  # Connect analyses a query only when its schema is needed
    except (PySparkException, Py4JJavaError) as error:
        if not is_caused_by(error, "DATA_SOURCE_NOT_FOUND"):
            raise
    else:
        return df
    snapshot = read_snapshot(root)
    try:
        logical = T.StructType.fromJson(_to_spark_type(snapshot.schema, use_physical_names=False))
    except ValueError as error:
        raise InputError(
            f"The Delta table {root} has a type that this Spark lacks ({error}). "
            f"Use a newer Spark, or {USE_CONNECTOR}."
        ) from error
    return _read_files(spark, snapshot, logical)


def _read_files(spark: SparkSession, snapshot: Snapshot, logical: T.StructType) -> DataFrame:
    """Read the live Parquet files of a table, and give them its `logical` schema."""
    if not snapshot.files:
        return spark.createDataFrame([], logical)
    physical = T.StructType.fromJson(_to_spark_type(snapshot.schema, snapshot.maps_columns))
    physical_fields = dict(zip(logical.names, physical, strict=True))
    file_schema = T.StructType(
        [field for name, field in physical_fields.items() if name not in snapshot.partitions]
    )
    # The option stops Spark from inferring columns from folder names, which in Delta are arbitrary.
    reader = spark.read.schema(file_schema).option("recursiveFileLookup", True)
    df = reader.parquet(*map(escape_glob, snapshot.files))
    if snapshot.partitions:
        values = {physical_fields[name].name: value for name, value in snapshot.partitions.items()}
        df = _with_partitions(df, snapshot.files, values)
    # Casting gives partition values their types, and nested fields their logical names.
    return df.select(
        [
            quoted(stored.name).cast(field.dataType).alias(field.name, metadata=field.metadata)
            for field, stored in zip(logical, physical, strict=True)
        ]
    )


def _with_partitions(df: DataFrame, files: list[str], values: dict[str, pa.Array]) -> DataFrame:
    """Add the partition columns, whose `values` have an element for each of the `files`.

    A row is joined to its file by the shortest ending of the path that is unique.
    """
    paths = [file.split("/") for file in files]
    for depth in range(1, max(map(len, paths)) + 1):
        keys = ["/".join(path[-depth:]) for path in paths]
        if len(set(keys)) == len(keys):
            break
    ending = F.substring_index("_metadata.file_path", "/", -depth)
    # url_decode would turn a plus sign into a space, which it is not in a path.
    key = F.url_decode(F.replace(ending, F.lit("+"), F.lit("%2B")))
    by_file = arrow.to_frame(df.sparkSession, pa.table({_FILE_KEY: keys, **values}))
    return df.withColumn(_FILE_KEY, key).join(F.broadcast(by_file), _FILE_KEY, "left")


def _to_spark_type(json_type: Any, use_physical_names: bool) -> Any:
    """Make a type in JSON form nullable throughout, and remove Delta's own metadata from it."""
    if not isinstance(json_type, dict):
        return json_type
    if json_type["type"] == "struct":
        fields = [_to_spark_field(field, use_physical_names) for field in json_type["fields"]]
        return json_type | {"fields": fields}
    converted = dict(json_type)
    for key, value in json_type.items():
        if key.endswith("Type"):  # elementType, keyType or valueType
            converted[key] = _to_spark_type(value, use_physical_names)
        elif key.endswith("Null"):  # containsNull or valueContainsNull
            converted[key] = True
    return converted


def _to_spark_field(field: dict[str, Any], use_physical_names: bool) -> dict[str, Any]:
    metadata = field["metadata"]
    name = metadata["delta.columnMapping.physicalName"] if use_physical_names else field["name"]
    return {
        "name": name,
        "type": _to_spark_type(field["type"], use_physical_names),
        "nullable": True,
        "metadata": {key: metadata[key] for key in metadata if not key.startswith("delta.")},
    }
