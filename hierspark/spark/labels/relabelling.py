"""Labels as the input has them: in level columns, or under retired ids."""

import json
import re
from collections.abc import Iterable

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.options.steps import RowOptions
from hierspark.options.taxonomy import listed
from hierspark.spark.runtime import arrow, columns
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.label_map import read_label_map
from hierspark.taxonomy.paths import ESCAPED_SEPARATOR, PATH_SEPARATOR
from hierspark.taxonomy.readers.reading import fetch_table
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR, fold

_OLD, _NEW = "hierspark_old", "hierspark_new"


def with_level_labels(frame: DataFrame, options: RowOptions) -> DataFrame:
    """With the path through ``--level-cols`` as the label. Without a top level, a row has none."""
    if not options.level_cols:
        return frame
    names = [
        _name(columns.as_text(frame, each, "level_cols")) for each in listed(options.level_cols)
    ]
    path = F.when(names[0].isNotNull(), F.concat_ws(PATH_SEPARATOR, *names))
    field = columns.lookup(frame, options.label_col)
    return frame.withColumn(field.name if field else options.label_col, path)


def with_mapped_labels(
    frame: DataFrame, options: RowOptions, taxonomy: Taxonomy | None
) -> DataFrame:
    """With ``--label-map`` applied to the true labels, if there are any."""
    field = columns.lookup(frame, options.label_col)
    return mapped(frame, field.name, options.label_col, options, taxonomy) if field else frame


def require_mapped_columns(options: RowOptions, classifiers: Iterable[str]) -> None:
    """Refuse a map that nothing would use."""
    known = [options.label_col, *classifiers]
    for name in options.label_maps:
        if name and fold(name) not in map(fold, known):
            raise InputError(
                f"--label-map names {name!r}, which is neither the labels nor a classifier. "
                f"Use one of: {', '.join(known)}."
            )


def maps_of_others(options: RowOptions, classifiers: list[str]) -> tuple[str, ...]:
    """``label_map`` for these `classifiers` only: a job's own answers have today's ids."""
    require_mapped_columns(options, classifiers)
    return tuple(f"{name}={file}" for name in classifiers if (file := _map_file(options, name)))


def mapped(
    frame: DataFrame, column: str, known_as: str, options: RowOptions, taxonomy: Taxonomy | None
) -> DataFrame:
    """With `column` translated by the map for `known_as`, or else by the map for all columns."""
    if not (file := _map_file(options, known_as)):
        return frame
    mapping = read_label_map(fetch_table(file), f"--label-map {file}", taxonomy)
    field = columns.require(frame, column, "label_map")
    kind = getattr(field.dataType, "elementType", field.dataType)
    if isinstance(kind, T.NumericType):  # numbers have lost their leading zeros
        mapping = {re.sub(r"^0+(?=\d)", "", old): new for old, new in mapping.items()} | mapping
    text = columns.raw_labels(frame, column, "label_map", options.label_separator)
    if isinstance(field.dataType, T.ArrayType) or options.label_separator is not None:
        return frame.withColumn(field.name, _mapped_members(text, mapping))
    pairs = {_OLD: list(mapping), _NEW: list(mapping.values())}
    table = pa.table({name: pa.array(values, pa.string()) for name, values in pairs.items()})
    joined = frame.join(
        F.broadcast(arrow.to_frame(frame.sparkSession, table)), F.trim(text) == F.col(_OLD), "left"
    )
    translated = F.when(F.col(_OLD).isNull(), text).otherwise(F.col(_NEW))
    return joined.withColumn(field.name, translated).drop(_OLD, _NEW)


def _map_file(options: RowOptions, name: str) -> str | None:
    files = {fold(column): file for column, file in options.label_maps.items()}
    return files.get(fold(name), files.get(""))


def _mapped_members(text: Column, mapping: dict[str, str | None]) -> Column:
    """A member without a successor leaves its set."""
    lookup = F.from_json(
        F.lit(json.dumps({k: v or "" for k, v in mapping.items()})), "map<string,string>"
    )
    members = F.transform(
        F.split(text, MEMBER_SEPARATOR),
        lambda member: F.when(
            F.try_element_at(lookup, F.trim(member)).eqNullSafe(""), None
        ).otherwise(F.coalesce(F.try_element_at(lookup, F.trim(member)), member)),
    )
    return F.array_distinct(F.array_compact(members))


def _name(cell: Column) -> Column:
    trimmed = F.regexp_replace(cell, r"(?U)^\s+|\s+$", "")
    return F.when(
        trimmed != "", F.replace(trimmed, F.lit(PATH_SEPARATOR), F.lit(ESCAPED_SEPARATOR))
    )
