"""Applying a model to a DataFrame."""

from collections.abc import Iterator

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from hierspark.errors import InputError
from hierspark.model.classifier import Model
from hierspark.model.text import TextFeaturiser
from hierspark.options.prediction import DecodeOptions, PredictOptions
from hierspark.spark import arrow, columns
from hierspark.spark.arrow import Columns, TaskTable
from hierspark.spark.cluster import Cluster
from hierspark.spark.features import feature_columns

_SCORES_IN_A_BATCH = 2**22


def prediction_table(
    cluster: Cluster, frame: DataFrame, model: Model, options: PredictOptions
) -> TaskTable:
    """id, label if there is one, the prediction, and the kept columns; with no id, all columns."""
    inputs = feature_columns(frame, _feature_names(model, options), _reads_text(model))
    added = _predicted_schema(options)
    row_id, label = columns.lookup(frame, options.id_col), columns.lookup(frame, options.label_col)
    if options.id_col != "id":
        row_id = columns.require(frame, options.id_col, "id_col")
    if row_id is None:
        if clashes := [name for name in frame.columns if name.lower() in added.names]:
            raise InputError(
                f"The input has no id column, so all its columns are kept, but {clashes[0]!r} is "
                "also an output column. Rename it, or set --id-col."
            )
        before, after = {field.name: field for field in frame.schema}, []
    else:
        before = {"id": row_id} | ({"label": label} if label else {})
        after = columns.kept(frame, options.keep_col, [*before, *added.names])

    copied = [columns.quoted(field.name) for field in (*before.values(), *after)]
    shared, decode = cluster.share(model), DecodeOptions.of(options.values(DecodeOptions))
    batch_rows = max(1, _SCORES_IN_A_BATCH // len(model.taxonomy)) if options.scores else 10_000
    first_kept, first_input = len(before), len(copied)

    def predict(batches: Iterator[Columns]) -> Iterator[Columns]:
        for batch in arrow.slices(batches, batch_rows):
            predicted = shared.get().predict_columns(batch[first_input:], decode)
            yield [*batch[:first_kept], *predicted.values(), *batch[first_kept:first_input]]

    renamed = [T.StructField(name, field.dataType) for name, field in before.items()]
    schema = T.StructType([*renamed, *added, *after])
    return TaskTable(arrow.select(frame, [*copied, *inputs]), predict, schema)


def _predicted_schema(options: DecodeOptions) -> T.StructType:
    schema = arrow.schema_of(
        prediction=T.StringType(), path=T.StringType(), confidence=T.DoubleType()
    )
    return schema.add("scores", T.ArrayType(T.FloatType())) if options.scores else schema


def _reads_text(model: Model) -> bool:
    return isinstance(model.featuriser, TextFeaturiser)


def _feature_names(model: Model, options: PredictOptions) -> tuple[str, ...]:
    given = options.feature_names
    if given and (bool(options.text_col) != _reads_text(model) or len(given) != len(model.columns)):
        flag = "--text-col" if _reads_text(model) else "--features-col"
        trained = " ".join(f"{flag} {name}" for name in model.columns)
        raise InputError(f"The model was trained with {trained}. Give the same kind and number.")
    return given or model.columns
