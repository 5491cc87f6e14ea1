"""Reading LIBSVM and LSHTC files as a DataFrame."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from hierspark.features.vectors import sparse_vectors
from hierspark.io.libsvm_rows import read_libsvm
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns, TaskTable

# In a column's metadata: its vectors end at the last index that occurs, so a model may resize them.
OPEN_ENDED = "hierspark_open_ended"


def parse_libsvm(lines: DataFrame) -> DataFrame:
    """Turn the columns `id` and `line` into `id`, `label` and `features`.

    A first pass finds the width of the vectors, and whether any row has several labels, in which
    case `label` is an array.
    """

    def survey(batches: Iterator[Columns]) -> Iterator[Columns]:
        width = max_labels = 1
        for (text,) in batches:
            _, labels, features = read_libsvm(text)
            width = max(width, features.shape[1])
            max_labels = max(max_labels, pc.max(labels.value_lengths()).as_py() or 1)
        yield [pa.array([width]), pa.array([max_labels])]

    survey_schema = arrow.schema_of(width=T.LongType(), max_labels=T.LongType())
    maxima = arrow.collect(TaskTable(lines.select("line"), survey, survey_schema).frame())
    width, max_labels = (pc.max(column).as_py() or 1 for column in maxima.columns)

    def rows(batches: Iterator[Columns]) -> Iterator[Columns]:
        for ids, text in batches:
            indices, labels, features = read_libsvm(text)
            label = labels if max_labels > 1 else pc.binary_join(labels, "")
            yield [ids.take(indices), label, sparse_vectors(features, width)]

    label_type = T.ArrayType(T.StringType()) if max_labels > 1 else T.StringType()
    schema = arrow.schema_of(id=T.StringType(), label=label_type, features=VectorUDT())
    return TaskTable(lines, rows, schema).frame().withMetadata("features", {OPEN_ENDED: True})
