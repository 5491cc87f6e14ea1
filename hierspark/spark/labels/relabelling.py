"""Preparing labels that lie in level columns, or that use retired ids.

``--level-cols`` names a column for each level of the label. ``--label-map`` names files of old
and new ids: ``FILE`` applies to every column of labels, and ``COLUMN=FILE`` only to the true
labels or the classifier of that name.
"""

import json
import re
from collections.abc import Iterable

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.options.steps import RowOptions
from hierspark.options.taxonomy import TaxonomyOptions, listed
from hierspark.spark.runtime import arrow, columns
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.label_map import read_label_map
from hierspark.taxonomy.paths import ESCAPED_SEPARATOR, PATH_SEPARATOR
from hierspark.taxonomy.readers.reading import fetch_table
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR, fold

_OLD, _NEW = "hierspark_old", "hierspark_new"


def with_level_labels(df: DataFrame, options: RowOptions) -> DataFrame:
    """Join the level columns, if there are any, into a path in the label column.

    Blank levels, and those that hold `--taxonomy-null`, are skipped. Without the top level, the
    label is null.
    """
    if not options.level_cols:
        return df
    null = options.taxonomy_null if isinstance(options, TaxonomyOptions) else None
    levels = [
        _path_segment(columns.as_text(df, name, "level_cols"), null or "")
        for name in listed(options.level_cols)
    ]
    path = F.when(levels[0].isNotNull(), F.concat_ws(PATH_SEPARATOR, *levels))
    field = columns.lookup(df, options.label_col)
    return df.withColumn(field.name if field else options.label_col, path)


def with_mapped_labels(df: DataFrame, options: RowOptions, taxonomy: Taxonomy | None) -> DataFrame:
    """Apply the label map to the true labels, if `df` has them."""
    field = columns.lookup(df, options.label_col)
    return mapped(df, field.name, options.label_col, options, taxonomy) if field else df


def mapped(
    df: DataFrame, column: str, known_as: str, options: RowOptions, taxonomy: Taxonomy | None
) -> DataFrame:
    """Replace the old ids in one column of labels or predictions, if a label map applies to it.

    Parameters
    ----------
    df : DataFrame
        The rows.
    column : str
        The column to change.
    known_as : str
        The column's name in ``--label-map``. For predictions, that is the classifier's name.
    options : RowOptions
        Its `label_map` and `label_separator` apply.
    taxonomy : Taxonomy or None
        The taxonomy against which the map is checked, if it is known yet.
    """
    file = _map_file(options, known_as)
    if not file:
        return df
    table = fetch_table(file, options if isinstance(options, TaxonomyOptions) else None)
    new_ids = read_label_map(table, f"--label-map {file}", taxonomy)
    field = columns.require(df, column, "label_map")
    member_type = getattr(field.dataType, "elementType", field.dataType)
    if isinstance(member_type, T.NumericType):  # numbers have lost their leading zeros
        new_ids = {re.sub(r"^0+(?=\d)", "", old): new for old, new in new_ids.items()} | new_ids
    label = columns.raw_labels(df, column, "label_map", options.label_separator)
    if isinstance(field.dataType, T.ArrayType) or options.label_separator is not None:
        return df.withColumn(field.name, _map_members(label, new_ids))

    pairs = pa.table(
        {_OLD: list(new_ids), _NEW: list(new_ids.values())},
        pa.schema({_OLD: pa.string(), _NEW: pa.string()}),
    )
    lookup = F.broadcast(arrow.to_frame(df.sparkSession, pairs))
    joined = df.join(lookup, F.trim(label) == F.col(_OLD), "left")
    new_label = F.when(F.col(_OLD).isNull(), label).otherwise(F.col(_NEW))
    return joined.withColumn(field.name, new_label).drop(_OLD, _NEW)


def require_mapped_columns(options: RowOptions, classifiers: Iterable[str]) -> None:
    """Raise `InputError` if a label map is for neither the labels nor one of `classifiers`."""
    known = [options.label_col, *classifiers]
    for name in options.label_maps:
        if name and fold(name) not in map(fold, known):
            raise InputError(
                f"--label-map names {name!r}, which is neither the labels nor a classifier. "
                f"Use one of: {', '.join(known)}."
            )


def maps_of_others(options: RowOptions, classifiers: list[str]) -> tuple[str, ...]:
    """Restrict ``options.label_map`` to the external `classifiers`, as ``COLUMN=FILE`` values.

    A job that evaluates its own predictions beside theirs needs this, because its own labels and
    predictions have the new ids already.
    """
    require_mapped_columns(options, classifiers)
    return tuple(f"{name}={file}" for name in classifiers if (file := _map_file(options, name)))


def _map_file(options: RowOptions, name: str) -> str | None:
    """Find the file of the map for the column `name`, or else of the map for all columns."""
    files = {fold(column): file for column, file in options.label_maps.items()}
    return files.get(fold(name), files.get(""))


def _map_members(label: Column, new_ids: dict[str, str | None]) -> Column:
    """Convert a raw label to an array of its new ids. A member whose new id is None is dropped."""
    # A look-up gives null for an id that is not in the map, so "" stands for a dropped one.
    entries = json.dumps({old: new or "" for old, new in new_ids.items()})
    lookup = F.from_json(F.lit(entries), "map<string,string>")

    def map_member(member: Column) -> Column:
        new_id = F.try_element_at(lookup, F.trim(member))
        return F.when(new_id.eqNullSafe(""), None).otherwise(F.coalesce(new_id, member))

    members = F.transform(F.split(label, MEMBER_SEPARATOR), map_member)
    return F.array_distinct(F.array_compact(members))


def _path_segment(level: Column, null: str) -> Column:
    """Trim one level's name and escape any path separator. A blank or `null` becomes null."""
    trimmed = F.regexp_replace(level, r"(?U)^\s+|\s+$", "")
    escaped = F.replace(trimmed, F.lit(PATH_SEPARATOR), F.lit(ESCAPED_SEPARATOR))
    return F.when(~trimmed.isin("", null), escaped)
