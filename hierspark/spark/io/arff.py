"""Clus ARFF files as a DataFrame. Each file is read whole, by one task."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from urllib.parse import unquote

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.io.arff_rows import feature_names, read_rows
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.columns import quoted
from hierspark.spark.runtime.pickled_records import Keyed, collect_records, to_records
from hierspark.taxonomy.readers.arff import Arff, Attribute

# In a column's metadata, the names of its features. It also says that NaN means a missing value.
ATTRIBUTES = "hierspark_attributes"
_COLUMNS = {
    "id": T.StringType(),
    "features": T.ArrayType(T.DoubleType()),
    "label": T.ArrayType(T.StringType()),
}


def read_arff(files: DataFrame) -> DataFrame:
    """id, features, label and any string attributes, from Spark's ``binaryFile`` rows."""
    files = files.select("path", "content")
    headers = _headers(files)
    attributes = _shared(headers)
    names = {path: path.rpartition("/")[2] for path in headers}
    if len(set(names.values())) < len(names):
        names = {path: path for path in headers}

    def rows(batches: Iterator[Columns]) -> Iterator[Columns]:
        for arff in _parsed(batches):
            yield from read_rows(arff, names[arff.source])

    types = dict(_COLUMNS)
    for name in (each.name for each in attributes if each.kind == "text"):
        while name.lower() in map(str.lower, types):
            name += "_"
        types[name] = T.StringType()
    schema = T.StructType([T.StructField(name, kind) for name, kind in types.items()])
    frame = TaskTable(files, rows, schema).frame()
    described = F.col("features").alias(
        "features", metadata={ATTRIBUTES: feature_names(attributes)}
    )
    return frame.select("id", described, *map(quoted, schema.names[2:]))


def _parsed(batches: Iterator[Columns]) -> Iterator[Arff]:
    for paths, contents in batches:
        for path, content in zip(paths.to_pylist(), contents, strict=True):
            yield Arff.parse(content.as_py(), unquote(path).removeprefix("file:"))


def _headers(files: DataFrame) -> dict[str, tuple[Attribute, ...]]:
    """Each file's attributes. Its rows are read too, so that a bad one is refused at once."""

    def check(batches: Iterator[Columns]) -> Keyed:
        try:
            for arff in _parsed(batches):
                deque(read_rows(arff, ""), maxlen=0)
                yield 0, (arff.source, arff.attributes)
        except InputError as error:  # raised here, it would make Spark retry the task
            yield 0, error

    headers = {}
    for found in collect_records(to_records(files, check)):
        if isinstance(found, InputError):
            raise found
        if found[0] in headers:
            raise InputError(f"{found[0]} is given twice. Give each input once.")
        headers[found[0]] = found[1]
    if not headers:
        raise InputError("The ARFF input is empty. Check the path.")
    return dict(sorted(headers.items()))


def _shared(headers: dict[str, tuple[Attribute, ...]]) -> Sequence[Attribute]:
    (first, attributes), *others = headers.items()
    for path, theirs in others:
        for number, (one, other) in enumerate(zip_longest(attributes, theirs), 1):
            if one != other:
                raise InputError(
                    f"The headers of {first} and {path} differ at attribute {number}, "
                    f"{(one or other).name!r}. Give all inputs the same attributes, with the same "
                    "values in the same order."
                )
    return attributes
