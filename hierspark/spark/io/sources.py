"""Reading ``--input``: files, folders, globs and catalog tables."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import types as T

from hierspark.errors import HiersparkWarning, InputError, format_values
from hierspark.io.csv_rows import Expected
from hierspark.io.libsvm_rows import is_libsvm
from hierspark.io.location import TABLE, Location
from hierspark.options.prediction import PredictOptions
from hierspark.options.steps import RowOptions
from hierspark.options.taxonomy import listed
from hierspark.spark.io.arff import read_arff
from hierspark.spark.io.delta import read_delta
from hierspark.spark.io.libsvm import libsvm_frame
from hierspark.spark.io.locations import locate
from hierspark.spark.io.stored_tables import find_stored_table, require_listed
from hierspark.spark.io.table_roots import is_delta_root
from hierspark.spark.io.text_files import Files, csv_frame, json_frame
from hierspark.spark.runtime.arrow import task_errors
from hierspark.spark.runtime.columns import escape_glob, first_line, lookup, quoted, spelled
from hierspark.taxonomy.readers.arff import is_arff

Finish = Callable[[DataFrame], DataFrame]  # for a format whose files must be read together
_REMEDY = "Give Parquet, CSV, JSON Lines, LIBSVM or ARFF files, or table:NAME."


def read_sources(
    spark: SparkSession, sources: Sequence[str], options: RowOptions | None = None
) -> DataFrame:
    """The rows of all `sources`, with columns matched by name. Contents tell the formats."""
    parts: dict[Finish | None, list[DataFrame]] = defaultdict(list)
    for source in sources:
        frame, finish = _read(spark, source, _expected(options or RowOptions()))
        parts[finish].append(frame)
    frames = parts.pop(None, [])
    frames[:0] = (finish(reduce(_union, own)) for finish, own in parts.items() if finish)
    try:
        union = reduce(_union, frames)
        _ = union.schema
    except PySparkException as error:
        raise InputError(f"The inputs' columns do not fit together: {first_line(error)}") from error
    return union


def _union(first: DataFrame, second: DataFrame) -> DataFrame:
    """The columns that both have. Where one holds text, the other's numbers become text too."""
    pairs = [(field, other) for field in first.schema if (other := lookup(second, field.name))]
    if lacking := {*first.columns, *second.columns} - {
        field.name for pair in pairs for field in pair
    }:
        warnings.warn(
            f"Not every --input has the columns {format_values(sorted(lacking))}, so they are left out.",
            HiersparkWarning,
            stacklevel=2,
        )

    def column(frame: DataFrame, own: T.StructField, other: T.StructField) -> Column:
        as_text = other.dataType == T.StringType() and isinstance(own.dataType, T.NumericType)
        return spelled(frame, own.name, "input").alias(own.name) if as_text else quoted(own.name)

    ours = first.select([column(first, own, other) for own, other in pairs])
    return ours.union(second.select([column(second, own, other) for other, own in pairs]))


def _expected(options: RowOptions) -> Expected:
    labels = tuple(listed(options.level_cols)) or (options.label_col,)
    can_reject = options.on_invalid == "skip" and not isinstance(options, PredictOptions)
    return Expected((*options.textual_cols, *labels), labels if can_reject else ())


def _read(spark: SparkSession, source: str, expected: Expected) -> tuple[DataFrame, Finish | None]:
    try:
        with task_errors(is_reading=True):
            is_table = source.startswith(TABLE)
            frame, finish = (
                (spark.table(source[len(TABLE) :]), None)
                if is_table
                else _read_path(spark, source, expected)
            )
            _ = frame.schema  # Connect looks only when asked
    except (PySparkException, Py4JJavaError) as error:
        cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise InputError(f"Cannot read {source}: {first_line(cause)}\n{_REMEDY}") from error
    return frame, finish


def _read_path(
    spark: SparkSession, source: str, expected: Expected
) -> tuple[DataFrame, Finish | None]:
    location = locate(spark, source)
    if (stored := find_stored_table(spark, location)) is not None:
        return stored, None
    if is_delta_root(spark, location):
        return read_delta(spark, location), None
    is_glob = not location.exists()
    path = location.uri if is_glob else escape_glob(location.uri)

    def parquet() -> tuple[DataFrame, None]:
        frame = spark.read.parquet(path)
        if is_glob:
            require_listed(spark, frame)
        return frame, None

    if (name := _first_file(location).name.lower()).endswith(".parquet"):
        return parquet()
    files = Files.at(spark, path)
    if files.head.startswith(b"PAR1") and b"\0" in files.head:
        return parquet()
    is_named_text = re.search(r"(?i)\.[ct]sv(\.\w+)?$", files.name)  # then a cell may hold a NUL
    if "\0" in (files.text.partition("\n")[0] if is_named_text else files.text):
        raise InputError(f"{files.name} is neither text nor Parquet. {_REMEDY}")
    if is_arff(name) or re.match(r"(?i)(\s*%.*\n)*\s*@relation", files.text[:100_000]):
        return spark.read.format("binaryFile").load(path).select("path", "content"), read_arff
    if re.match(r'\s*(\[\s*)?\{\s*["}]', files.text):
        return json_frame(files), None
    if is_libsvm(files.text):
        return files.lines(), libsvm_frame
    return csv_frame(files, expected), None


def _first_file(location: Location) -> Location:
    """The file whose name may tell the format."""
    while names := [name for name in location.names() or [] if not name.startswith(("_", "."))]:
        location /= names[0]
    return location
