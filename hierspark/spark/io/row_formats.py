"""The formats of rows: how each is recognised and read, and which flags it takes.

To add a format, write a function from `TextFiles` to a DataFrame, usually on `TextFiles.lines` or
`TextFiles.read`, and list it in `TEXT_FORMATS` with the evidence that marks its files. A binary
format is recognised by its first bytes, in `sources`, as `WORKBOOK` is.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pyspark.sql import DataFrame

from hierspark.io.libsvm_rows import is_libsvm
from hierspark.io.read_options import ReadOptions
from hierspark.spark.io.arff import arff_files, parse_arff
from hierspark.spark.io.csv import read_csv
from hierspark.spark.io.fasttext import is_fasttext, parse_fasttext
from hierspark.spark.io.json import is_json, is_json_array, read_json_array, read_json_lines
from hierspark.spark.io.libsvm import parse_libsvm
from hierspark.spark.io.text_files import TextFiles
from hierspark.spark.io.workbook import read_workbooks
from hierspark.taxonomy.readers.arff import is_arff
from hierspark.taxonomy.readers.files import ZIP


@dataclass(frozen=True)
class RowFormat:
    """One format of files.

    Attributes
    ----------
    recognises : callable
        Whether the files of an input have this format, judged by their name and head.
    read : callable
        Reads the files of one input.
    finish : callable, optional
        For a format whose columns depend on all inputs together. It takes the union of what `read`
        returned for each of them, and gives the rows.
    flags : tuple of str
        The options about files that the format uses.
    """

    recognises: Callable[[TextFiles], bool]
    read: Callable[[TextFiles, ReadOptions], DataFrame]
    finish: Callable[[DataFrame], DataFrame] | None = None
    flags: tuple[str, ...] = ("encoding",)


def _is_arff(files: TextFiles) -> bool:
    return is_arff(files.name) or bool(
        re.match(r"(?i)(\s*%.*\n)*\s*@relation", files.text[: 10**5])
    )


def _is_json_lines(files: TextFiles) -> bool:
    return is_json(files.text) or bool(re.search(r"(?i)\.(jsonl|ndjson)(\.\w+)?$", files.name))


WORKBOOK = RowFormat(
    lambda files: files.head.startswith(ZIP), read_workbooks, flags=("no_header", "sheet")
)
CSV = RowFormat(lambda files: True, read_csv, flags=("encoding", "no_header", "quoting"))
# The first format that recognises the files is taken. CSV is last, since any text has one column.
TEXT_FORMATS = (
    RowFormat(_is_arff, lambda files, _: arff_files(files), parse_arff),
    RowFormat(
        lambda files: is_json_array(files.text), lambda files, _: read_json_array(files), flags=()
    ),
    RowFormat(_is_json_lines, lambda files, _: read_json_lines(files)),
    RowFormat(
        lambda files: is_fasttext(files.text), lambda files, _: files.lines(), parse_fasttext
    ),
    RowFormat(lambda files: is_libsvm(files.text), lambda files, _: files.lines(), parse_libsvm),
    CSV,
)
