"""Handing the text files of an input to Python tasks, in parts.

Spark fetches the bytes, so any storage that it reaches will do. It cuts a large file at line ends,
for several tasks. Any other file is one part. The readers of the formats see only `TextPart`s.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any, TypeVar
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.io.text_parts import CHUNK_BYTES, HEAD_BYTES, TextPart, head_of, join_lines
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.columns import escape_glob, quoted
from hierspark.spark.runtime.pickled_records import Keyed, collect_records, to_records
from hierspark.taxonomy.readers.encoding import decode

MAX_WHOLE_BYTES = 2**25  # a larger file is cut into parts, if it can be
_HEAD_LINES = 5_000
_LINES = arrow.schema_of(id=T.StringType(), line=T.StringType())

PartKey = tuple[str, int | None]  # the `source` and the `offset` of a part
Result = TypeVar("Result")


@dataclass(frozen=True)
class TextFiles:
    """The files of one input.

    Attributes
    ----------
    spark : SparkSession
    path : str
        A file, folder or glob, as Spark's readers take it.
    encoding : str or None
        The value of `--encoding`.
    name : str
        The largest file, which stands for all when the format and the columns are determined.
    head : bytes
        Its first lines, decompressed.
    are_cut : bool
        Whether the files over `MAX_WHOLE_BYTES` are read in parts.
    """

    spark: SparkSession
    path: str
    encoding: str | None
    name: str
    head: bytes
    are_cut: bool

    @staticmethod
    def open(spark: SparkSession, path: str, encoding: str | None) -> TextFiles:
        """List the files at `path`, and fetch the head of the largest."""
        listing = spark.read.format("binaryFile").load(path)
        largest = listing.select("path", "length").orderBy(F.desc("length"), "path").head(1)
        if not largest:
            raise InputError(f"{path} holds no rows. Check --input.")
        uri, length = largest[0]
        name, are_cut = file_name(uri), False
        if length > MAX_WHOLE_BYTES:
            lines = spark.read.text(escape_glob(unquote(uri)), lineSep="\n")
            rows = lines.select(F.substring(F.col("value").cast("binary"), 1, 2 * HEAD_BYTES))
            start = b"\n".join(row[0] for row in rows.head(_HEAD_LINES))
            # A zero byte shows UTF-16, or a compression that Hadoop has not undone.
            are_cut = b"\0" not in start
        else:
            rows = listing.where((F.col("length") == length) & (F.col("path") == uri))
            start = bytes(rows.select(F.substring("content", 1, 2 * HEAD_BYTES)).head(1)[0][0])
        head = head_of(start, name, encoding, is_whole=length <= 2 * HEAD_BYTES)
        return TextFiles(spark, path, encoding, name, head, are_cut)

    @cached_property
    def text(self) -> str:
        """The head, decoded."""
        return decode(self.head, self.name, self.encoding)

    def whole_files(self) -> DataFrame:
        """Return the `path`, `length` and `content` of each file, and its folders' columns."""
        return self.spark.read.format("binaryFile").load(self.path).drop("modificationTime")

    def survey(
        self, examine: Callable[[TextPart], Result], known_lines: Mapping[PartKey, int] = {}
    ) -> tuple[dict[PartKey, Result], dict[PartKey, int]]:
        """Call `examine`, which must take all chunks, on each part of the files that are cut.

        Returns
        -------
        results, first_lines : dict
            For each part, in the order of its file: the result, and the number of its first line.
        """
        if not self.are_cut:
            return {}, {}
        encoding = self.encoding

        def task(batches: Iterator[Columns]) -> Keyed:
            for part, _ in _parts(batches, encoding, known_lines):
                try:
                    yield 0, ((part.source, part.offset), examine(part), part.n_lines)
                except InputError as error:
                    yield 0, ((part.source, part.offset), error, 0)

        records = collect_records(to_records(self._lines_of_large_files([]), task))
        results, first_lines, lines_before = {}, {}, Counter[str]()
        for key, result, n_lines in sorted(records, key=itemgetter(0)):
            results[key], first_lines[key] = result, lines_before[key[0]] + 1
            lines_before[key[0]] += n_lines
            if isinstance(result, InputError):
                if first_lines[key] > 1 and not known_lines:
                    self.survey(examine, first_lines)  # raises it with its line in the whole file
                raise result
        return results, first_lines

    def read(
        self,
        reader: Callable[[TextPart], Iterable[Columns]],
        schema: T.StructType,
        first_lines: Mapping[PartKey, int],
    ) -> DataFrame:
        """Return the batches that `reader` yields for each part, as a DataFrame.

        Folders such as `day=1` add columns after those of `schema`. `first_lines` is from `survey`.
        """
        files, encoding = self.whole_files(), self.encoding
        folders = files.drop("path", "length", "content").schema
        folder_columns = list(map(quoted, folders.names))
        is_whole = F.col("length").between(1, MAX_WHOLE_BYTES if self.are_cut else 2**62)
        no_offset = F.lit(None).cast("long")
        source = files.where(is_whole).select("path", no_offset, "content", *folder_columns)
        if self.are_cut:
            source = source.union(self._lines_of_large_files(folders.names))

        def task(batches: Iterator[Columns]) -> Iterator[Columns]:
            for part, folder_values in _parts(batches, encoding, first_lines):
                for batch in reader(part):
                    yield [*batch, *(pa.repeat(value, len(batch[0])) for value in folder_values)]

        return TaskTable(source, task, T.StructType([*schema, *folders])).frame()

    def lines(self) -> DataFrame:
        """Return each `line`, after an `id` such as `train.txt:12`."""
        folder = file_name(re.split(r"[^/]*(?<!\\)[*?\[{]", self.path)[0].replace("\\", ""))

        def read_lines(part: TextPart) -> Iterator[Columns]:
            name = part.source.removeprefix(folder).lstrip("/") or part.source.rpartition("/")[2]
            first = part.first_line
            for chunk in part.chunks():
                text = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")[:-1]
                lines = pc.split_pattern(pa.array([text], pa.string()), "\n").flatten()
                numbers = pa.array(np.arange(first, first + len(lines))).cast(pa.string())
                yield [pc.binary_join_element_wise(name, numbers, ":"), lines]
                first += len(lines)

        _, first_lines = self.survey(lambda part: sum(map(len, part.chunks())))
        return self.read(read_lines, _LINES, first_lines).select("id", "line")

    def _lines_of_large_files(self, folder_names: list[str]) -> DataFrame:
        """Return the file, the offset of the part and the raw bytes of each line."""
        lines = self.spark.read.text(self.path, lineSep="\n")
        return lines.where(F.col("_metadata.file_size") > MAX_WHOLE_BYTES).select(
            "_metadata.file_path",
            "_metadata.file_block_start",
            F.col("value").cast("binary"),
            *map(quoted, folder_names),
        )


def file_name(uri: str) -> str:
    """Return a path from Spark as the user would write it."""
    return re.sub("^file:/*", "/", unquote(uri))


def _parts(
    batches: Iterator[Columns], encoding: str | None, first_lines: Mapping[PartKey, int]
) -> Iterator[tuple[TextPart, list[pa.Scalar]]]:
    """Group rows of (file, offset, bytes, folder values) into parts and their folder values."""
    for (uri, offset, folder_values), runs in groupby(_runs(batches), key=itemgetter(0)):
        source = file_name(uri)
        if offset is None:
            for _, contents in runs:
                yield TextPart.whole(contents[0].as_py(), source, encoding), folder_values
        else:
            chunks = _chunks(lines for _, lines in runs)
            first_line = first_lines.get((source, offset), 1)
            yield TextPart(source, chunks.__iter__, encoding, offset, first_line), folder_values


def _runs(batches: Iterator[Columns]) -> Iterator[tuple[tuple[Any, ...], pa.Array]]:
    """Cut each batch where the file or the offset changes, and yield the bytes of each run."""
    for uris, offsets, contents, *folders in batches:
        is_new = pc.or_kleene(
            pc.not_equal(uris[1:], uris[:-1]), pc.not_equal(offsets[1:], offsets[:-1])
        )
        starts = 1 + np.flatnonzero(is_new.fill_null(True))
        for start, end in pairwise([0, *starts.tolist(), len(uris)]):
            key = uris[start].as_py(), offsets[start].as_py(), [column[start] for column in folders]
            yield key, contents[start:end]


def _chunks(runs: Iterable[pa.Array]) -> Iterator[bytes]:
    """Join arrays of lines into chunks of at least `CHUNK_BYTES`, except for the last."""
    chunk = bytearray()
    for lines in runs:
        chunk += join_lines(lines)
        if len(chunk) >= CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)
