"""Reading Clus ARFF files as a DataFrame. Each file is read whole, by one task."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from urllib.parse import unquote

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.io.arff_rows import feature_names, read_rows
from hierspark.spark.io.text_files import TextFiles
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.pickled_records import Keyed, collect_records, to_records
from hierspark.taxonomy.readers.arff import Arff, Attribute
from hierspark.taxonomy.readers.encoding import decode
from hierspark.taxonomy.readers.files import unpacked

# In a column's metadata, the names of its features. It also says that NaN means a missing value.
ATTRIBUTES = "hierspark_attributes"
_COLUMNS = {
    "id": T.StringType(),
    "features": T.ArrayType(T.DoubleType()),
    "label": T.ArrayType(T.StringType()),
}


def arff_files(files: TextFiles) -> DataFrame:
    """Return the `path`, `content` and `encoding` of each file, for `parse_arff`."""
    encoding = F.lit(files.encoding).cast("string").alias("encoding")
    return files.whole_files().select("path", "content", encoding)


def parse_arff(files: DataFrame) -> DataFrame:
    """Turn the rows of `arff_files` into `id`, `features`, `label` and any string attributes."""
    headers = _read_headers(files)
    attributes = _common_attributes(headers)
    # An id starts with its file's name, or with the whole path if two files have the same name.
    id_prefixes = {path: path.rpartition("/")[2] for path in headers}
    if len(set(id_prefixes.values())) < len(headers):
        id_prefixes = {path: path for path in headers}

    def rows(batches: Iterator[Columns]) -> Iterator[Columns]:
        for arff in _parse_files(batches):
            yield from read_rows(arff, id_prefixes[arff.source])

    types = dict(_COLUMNS)
    for name in (attribute.name for attribute in attributes if attribute.kind == "text"):
        while name.lower() in map(str.lower, types):
            name += "_"
        types[name] = T.StringType()
    schema = T.StructType([T.StructField(name, data_type) for name, data_type in types.items()])
    df = TaskTable(files, rows, schema).frame()
    return df.withMetadata("features", {ATTRIBUTES: feature_names(attributes)})


def _parse_files(batches: Iterator[Columns]) -> Iterator[Arff]:
    for batch in batches:
        for path, content, encoding in zip(*batch, strict=True):
            source = unquote(path.as_py()).removeprefix("file:")
            text = decode(unpacked(content.as_py(), source), source, encoding.as_py())
            yield Arff.from_text(text, source)


def _read_headers(files: DataFrame) -> dict[str, tuple[Attribute, ...]]:
    """Return each file's attributes by its path. Rows are parsed too, to refuse a bad one early."""

    def check(batches: Iterator[Columns]) -> Keyed:
        try:
            for arff in _parse_files(batches):
                deque(read_rows(arff, ""), maxlen=0)
                yield 0, (arff.source, arff.attributes)
        except InputError as error:  # raised here, it would make Spark retry the task
            yield 0, error

    headers = {}
    for record in collect_records(to_records(files, check)):
        if isinstance(record, InputError):
            raise record
        path, attributes = record
        if path in headers:
            raise InputError(f"{path} is given twice. Give each input once.")
        headers[path] = attributes
    if not headers:
        raise InputError("The ARFF input is empty. Check the path.")
    return dict(sorted(headers.items()))


def _common_attributes(headers: dict[str, tuple[Attribute, ...]]) -> Sequence[Attribute]:
    """Return the attributes of the first file, and refuse a file that has others."""
    (first_path, attributes), *others = headers.items()
    for path, other_attributes in others:
        for number, (one, other) in enumerate(zip_longest(attributes, other_attributes), 1):
            if one != other:
                raise InputError(
                    f"The headers of {first_path} and {path} differ at attribute {number}, "
                    f"{(one or other).name!r}. Give all inputs the same attributes, with the same "
                    "values in the same order."
                )
    return attributes
