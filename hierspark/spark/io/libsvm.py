"""LIBSVM and LSHTC files as a DataFrame."""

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


def libsvm_frame(lines: DataFrame) -> DataFrame:
    """Any ``id`` of the lines, ``label`` and ``features``. One pass finds their width and kind."""

    def survey(batches: Iterator[Columns]) -> Iterator[Columns]:
        width = most_labels = 1
        for batch in batches:
            _, labels, features = read_libsvm(batch[-1])
            width = max(width, features.shape[1])
            most_labels = max(most_labels, pc.max(labels.value_lengths()).as_py() or 1)
        yield [pa.array([width]), pa.array([most_labels])]

    found = arrow.collect(
        TaskTable(lines, survey, arrow.schema_of(a=T.LongType(), b=T.LongType())).frame()
    )
    width, most_labels = (pc.max(column).as_py() or 1 for column in found.columns)

    def rows(batches: Iterator[Columns]) -> Iterator[Columns]:
        for *ids, text in batches:
            chosen, labels, features = read_libsvm(text)
            label = labels if most_labels > 1 else pc.binary_join(labels, "")
            yield [*(each.take(chosen) for each in ids), label, sparse_vectors(features, width)]

    label = T.ArrayType(T.StringType()) if most_labels > 1 else T.StringType()
    schema = T.StructType(
        [*lines.schema.fields[:-1], *arrow.schema_of(label=label, features=VectorUDT())]
    )
    return TaskTable(lines, rows, schema).frame().withMetadata("features", {OPEN_ENDED: True})
