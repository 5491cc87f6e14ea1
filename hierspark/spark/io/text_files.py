"""CSV, JSON Lines and LIBSVM files as DataFrames.

Python reads each file whole, in one task, so it can take any encoding and count every line.
Files too large for that go to Spark's own readers, which need them clean.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.io.csv_rows import (
    HEAD_BYTES,
    Expected,
    Layout,
    head_of,
    head_text,
    read_csv,
    text_lines,
)
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.columns import quoted
from hierspark.taxonomy.readers.delimited import encoding_of

MAX_FILE_BYTES = 200_000_000
_LINES_AT_ONCE = 2_000
_LINES = arrow.schema_of(id=T.StringType(), line=T.StringType())


@dataclass(frozen=True)
class Files:
    """The files at `path`, with the `name` and the first bytes of one of them."""

    spark: SparkSession
    path: str
    name: str
    head: bytes
    are_large: bool

    @staticmethod
    def at(spark: SparkSession, path: str) -> Files:
        """Lists them, and looks into one."""
        listing = spark.read.format("binaryFile").load(path)
        largest = listing.select("path", "length").orderBy(F.desc("length"), "path").head(1)
        if not largest:
            raise InputError(f"{path} holds no rows. Check --input.")
        name, length = _shown(largest[0][0]), largest[0][1]
        if length > MAX_FILE_BYTES:
            lines = spark.read.text(path).select(F.col("value").cast("binary")).head(500)
            return Files(spark, path, name, b"\n".join(line[0] for line in lines), True)
        start = listing.where(F.col("length") == length).select(
            F.substring("content", 1, 2 * HEAD_BYTES)
        )
        return Files(spark, path, name, head_of(bytes(start.head(1)[0][0]), name), False)

    @cached_property
    def text(self) -> str:
        """The first lines."""
        return head_text(self.head)

    @property
    def is_utf8(self) -> bool:
        """Judged by the first bytes."""
        return encoding_of(self.head, is_whole=False) == "utf-8-sig"

    def require_clean(self, has_title: bool = False) -> None:
        """Refuse large files that Spark would misread."""
        if has_title or not self.is_utf8:
            raise InputError(
                f"{self.name} is over {MAX_FILE_BYTES // 10**6} MB, so it must be UTF-8 with no "
                "title above its header. Save it so or as Parquet, or gzip or split it."
            )

    def read(
        self, reader: Callable[[bytes, str], Iterable[Columns]], schema: T.StructType
    ) -> DataFrame:
        """What `reader` makes of each file, and the columns that folders such as ``day=1`` give."""
        listing = self.spark.read.format("binaryFile").load(self.path)
        folders = listing.schema.fields[4:]

        def task(batches: Iterator[Columns]) -> Iterator[Columns]:
            for paths, contents, *extras in batches:
                for at, path in enumerate(paths.to_pylist()):
                    data = contents[at].as_py()
                    for found in reader(data, _shown(path)) if data else ():
                        yield [*found, *(each.take(np.full(len(found[0]), at)) for each in extras)]

        source = listing.select("path", "content", *(quoted(field.name) for field in folders))
        return TaskTable(source, task, T.StructType([*schema, *folders])).frame()

    def lines(self) -> DataFrame:
        """Each ``line``, after an ``id`` of its file and number unless the files are large."""
        if self.are_large:
            self.require_clean()
            return self.spark.read.text(self.path).select(F.col("value").alias("line"))
        folder = _shown(re.split(r"[^/]*(?<!\\)[*?\[{]", self.path)[0].replace("\\", ""))

        def numbered(data: bytes, name: str) -> Iterator[Columns]:
            lines, first = text_lines(data, name), 1
            own = name.removeprefix(folder).lstrip("/") or name.rpartition("/")[2]
            while batch := list(islice(lines, _LINES_AT_ONCE)):
                yield [pa.array(f"{own}:{first + at}" for at in range(len(batch))), pa.array(batch)]
                first += len(batch)

        return self.read(numbered, _LINES).select("id", "line")


def csv_frame(files: Files, expected: Expected) -> DataFrame:
    """Every cell stays text, so ids keep their zeros."""
    layout = Layout.of(files.text, files.name, expected)
    if files.are_large:
        files.require_clean(has_title=layout.line > 1)
        strictly: dict[str, str | bool] = {
            "escape": '"',
            "mode": "FAILFAST",
            "enforceSchema": False,
            "multiLine": True,
        }
        return files.spark.read.options(**strictly).csv(
            files.path, sep=layout.separator, header=True
        )
    names = layout.columns
    schema = T.StructType([T.StructField(name, T.StringType()) for name in names])
    return files.read(lambda data, name: read_csv(data, name, names, expected), schema)


def json_frame(files: Files) -> DataFrame:
    """JSON Lines, or one array of records."""
    first_line = files.text.partition("\n")[0].rstrip()
    is_array = files.text.lstrip().startswith("[") and not first_line.endswith("]")
    if files.is_utf8 or is_array:
        return files.spark.read.json(files.path, mode="FAILFAST", multiLine=is_array)
    sample = ",".join(filter(str.strip, files.text.split("\n")))
    kind = (
        files.spark.range(1)
        .select(F.from_json(F.lit("[]"), F.schema_of_json(f"[{sample}]")))
        .schema[0]
        .dataType
    )
    assert isinstance(kind, T.ArrayType)
    assert isinstance(kind.elementType, T.StructType)
    lines = files.lines().where(F.col("line").rlike(r"\S"))
    return lines.select(
        F.from_json("line", kind.elementType, {"mode": "FAILFAST"}).alias("row")
    ).select("row.*")


def _shown(path: str) -> str:
    return re.sub("^file:/*", "/", unquote(path))
