"""Reading `--input`, which may be files, folders, globs and catalog tables of any format."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain
from typing import NamedTuple

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from hierspark.errors import InputError, describe
from hierspark.io.location import TABLE, Location
from hierspark.io.read_options import ReadOptions
from hierspark.io.text_parts import is_utf16
from hierspark.options.base import flag
from hierspark.options.evaluation import EvaluateOptions
from hierspark.options.jobs import InputOptions
from hierspark.options.prediction import PredictOptions
from hierspark.options.steps import RowOptions
from hierspark.options.taxonomy import listed
from hierspark.spark.io.delta import read_delta
from hierspark.spark.io.locations import locate
from hierspark.spark.io.row_formats import CSV, TEXT_FORMATS, WORKBOOK, RowFormat
from hierspark.spark.io.stored_tables import find_stored_table, require_listed
from hierspark.spark.io.table_roots import is_delta_root
from hierspark.spark.io.text_files import TextFiles
from hierspark.spark.io.union import union
from hierspark.spark.runtime import columns
from hierspark.spark.runtime.arrow import task_errors

_REMEDY = "Give Parquet, CSV, .xlsx, JSON Lines, fastText, LIBSVM or ARFF files, or table:NAME."
_FILES_OF_FLAG = {
    "encoding": "CSV, JSON Lines, fastText, LIBSVM and ARFF files",
    "no_header": "CSV and TSV files and workbooks",
    "quoting": "CSV and TSV files",
    "sheet": "workbooks",
}
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"  # the first bytes of .xls, and of an encrypted .xlsx


class _Opened(NamedTuple):
    """What was read from one source, and its format unless Spark has read it by itself."""

    df: DataFrame
    row_format: RowFormat | None = None


def read_sources(
    spark: SparkSession, sources: Sequence[str], options: RowOptions | None = None
) -> DataFrame:
    """Read the rows of all `sources`, detecting each one's format and matching columns by name.

    Parameters
    ----------
    spark : SparkSession
    sources : sequence of str
        Each is a file, a folder, a glob or `table:NAME`.
    options : RowOptions, optional
        The job's options. Its column names help to find the header of a CSV file.
    """
    options = options or RowOptions()
    opened = [_open(spark, source, options) for source in sources]
    if isinstance(options, InputOptions) and tuple(sources) == options.input:
        _require_flags_used(spark, opened, options)
        for source, (df, row_format) in zip(sources, opened, strict=True):
            if row_format in (CSV, WORKBOOK) and not options.no_header:
                _require_header(df, source, options)

    by_finish: dict[Callable[[DataFrame], DataFrame] | None, list[DataFrame]] = defaultdict(list)
    for df, row_format in opened:
        by_finish[row_format.finish if row_format else None].append(df)
    finished = [finish(reduce(union, dfs)) for finish, dfs in by_finish.items() if finish]
    try:
        rows = reduce(union, finished + by_finish[None])
        _ = rows.schema  # Connect analyses a plan only when asked
    except PySparkException as error:
        raise InputError(f"The inputs' columns do not fit together: {describe(error)}") from error
    return rows


def _open(spark: SparkSession, source: str, options: RowOptions) -> _Opened:
    try:
        with task_errors(is_reading=True):
            if source.startswith(TABLE):
                opened = _Opened(spark.table(source.removeprefix(TABLE)))
            else:
                opened = _open_path(spark, source, options)
            _ = opened.df.schema  # Connect analyses a plan only when asked
    except (PySparkException, Py4JJavaError) as error:
        raise InputError(f"Cannot read {source}: {describe(error)}\n{_REMEDY}") from error
    return opened


def _open_path(spark: SparkSession, source: str, options: RowOptions) -> _Opened:
    location = locate(spark, source)
    if (stored := find_stored_table(spark, location)) is not None:
        return _Opened(stored)
    if is_delta_root(spark, location):
        return _Opened(read_delta(spark, location))
    is_glob = not location.exists()
    path = location.uri if is_glob else columns.escape_glob(location.uri)

    if not _first_file(location).name.lower().endswith(".parquet"):
        encoding = options.encoding if isinstance(options, InputOptions) else None
        files = TextFiles.open(spark, path, encoding)
        if not (files.head.startswith(b"PAR1") and b"\0" in files.head):
            row_format = WORKBOOK if WORKBOOK.recognises(files) else _text_format(files)
            return _Opened(row_format.read(files, _read_options(source, options)), row_format)
    df = spark.read.parquet(path)
    if is_glob:
        require_listed(spark, df)
    return _Opened(df)


def _first_file(location: Location) -> Location:
    """Return the first file in or below `location` that Spark would read."""
    while names := [name for name in location.names() or [] if not name.startswith(("_", "."))]:
        location /= names[0]
    return location


def _text_format(files: TextFiles) -> RowFormat:
    """Recognise text. It has no NUL character, except below the header of a file named as CSV."""
    if files.head.startswith(_OLD_WORKBOOK):
        raise InputError(
            f"{files.name} is in an old Office format such as .xls, or has a password. Save it as "
            ".xlsx or CSV, without one."
        )
    is_wide = is_utf16(files.head, files.encoding)
    head = files.text.encode() if is_wide else files.head
    if re.search(r"(?i)\.[ct]sv(\.\w+)?$", files.name):
        head = head.partition(b"\n")[0]
    if b"\0" in head:
        raise InputError(f"{files.name} is neither text nor Parquet. {_REMEDY}")
    return next(entry for entry in TEXT_FORMATS if entry.recognises(files))


def _label_cols(options: RowOptions) -> tuple[str, ...]:
    return tuple(listed(options.level_cols)) or (options.label_col,)


def _read_options(source: str, options: RowOptions) -> ReadOptions:
    label_cols = _label_cols(options)
    can_reject = options.on_invalid == "skip" and not isinstance(options, PredictOptions)
    known = ReadOptions(
        (*options.textual_cols, *label_cols), options.id_col, label_cols, can_reject
    )
    if not isinstance(options, InputOptions):
        return known
    # A table of --predictions always has a header, since its columns have fixed names.
    no_header = options.no_header and source in chain(*options.tables)
    return replace(known, no_header=no_header, quoting=options.quoting, sheets=options.sheet)


def _require_flags_used(spark: SparkSession, opened: list[_Opened], options: InputOptions) -> None:
    """Refuse a flag about files that neither the `opened` inputs nor the job's others take."""
    test_sources = list(chain(*options.tables[1:]))
    joined = list(options.joined.values()) if isinstance(options, EvaluateOptions) else []
    for name in sorted(options.text_flags):
        others = test_sources if name == "no_header" else test_sources + joined
        inputs = chain(opened, (_open(spark, source, options) for source in others))
        if not any(row_format and name in row_format.flags for _, row_format in inputs):
            raise InputError(
                f"{flag(name)} is for {_FILES_OF_FLAG[name]}, and no input is one. Drop it."
            )


def _require_header(df: DataFrame, source: str, options: InputOptions) -> None:
    """Refuse a table that has none of the job's columns, as its first row may be data."""
    if isinstance(options, PredictOptions):
        needed = options.feature_names
        option = "text_col" if options.text_col else "features_col"
    else:
        needed = _label_cols(options)
        option = "level_cols" if options.level_cols else "label_col"
    if needed and not any(columns.lookup(df, name) for name in (*options.textual_cols, *needed)):
        try:
            columns.require(df, needed[0], option)
        except InputError as error:
            raise InputError(
                f"{error} If {source} has no header, pass --no-header, and give columns by their "
                f"number, as in {flag(option)} 2."
            ) from error
