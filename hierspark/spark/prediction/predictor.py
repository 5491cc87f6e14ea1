"""Predicting the rows of a DataFrame, with a model or from another model's scores.

A `Predictor` gives its result in two layouts: `table` is the `predictions/` table of the jobs, and
`appended` is the input with more columns, as MLlib's `transform` gives it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema
from scipy import sparse

from hierspark.errors import InputError, format_values
from hierspark.features.blocks import encoder_of, parts_of, with_encoder
from hierspark.features.table import TableFeaturiser
from hierspark.features.vectors import VectorFeaturiser, resize_vectors
from hierspark.model.classifier import Model, predictor_from_model, with_encoder_at
from hierspark.model.external_scores import ScoreClasses, predictor_from_scores
from hierspark.model.prediction import BatchPredictor
from hierspark.options.prediction import PredictOptions, ScoresOptions
from hierspark.options.steps import LossOptions, RowOptions
from hierspark.spark.features.embedding import EMBEDDING, ship
from hierspark.spark.features.fitting import input_columns
from hierspark.spark.features.table import holds_vectors, require_same_attributes
from hierspark.spark.io.libsvm import OPEN_ENDED
from hierspark.spark.labels.marginals import read_reference
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.cluster import Cluster
from hierspark.taxonomy import Taxonomy


@dataclass(frozen=True)
class Predictor:
    """A DataFrame whose columns have been checked, with the means to predict its rows.

    Attributes
    ----------
    df : DataFrame
        The rows.
    inputs : list of Column
        The features or scores that `batch_predictor` reads.
    batch_predictor : BatchPredictor
        Computes the output columns in each task.
    text_cols : tuple of str
        The columns of text among the inputs.
    """

    df: DataFrame
    inputs: list[Column]
    batch_predictor: BatchPredictor
    text_cols: tuple[str, ...] = ()

    @staticmethod
    def of_model(df: DataFrame, model: Model, options: PredictOptions) -> Predictor:
        """Prepare to apply `model` to the columns that `options` name, or else to its own.

        If `df` has the column `EMBEDDING`, that is read in place of running the model's encoder.
        """
        model = with_encoder_at(model, options.embed)
        featuriser = model.featuriser
        text_cols, features_cols = _column_names(model, options)
        inputs = input_columns(df, text_cols, features_cols)
        for part in parts_of(featuriser, len(inputs)):
            if isinstance(part.featuriser, TableFeaturiser):
                require_same_attributes(df.select(part.select(inputs)).schema, part.featuriser)
        batch_predictor = predictor_from_model(model, options)
        if EMBEDDING in df.columns:
            inputs.append(df[EMBEDDING])
        elif encoder := encoder_of(featuriser):
            shipped = with_encoder(featuriser, ship(Cluster(df.sparkSession), encoder))
            batch_predictor = replace(batch_predictor, read=shipped.transform)
        if (
            isinstance(featuriser, VectorFeaturiser)
            and OPEN_ENDED in df.select(inputs).schema[0].metadata
        ):
            batch_predictor = replace(batch_predictor, read=partial(_read_resized, featuriser))
        return Predictor(df, inputs, batch_predictor, text_cols)

    @staticmethod
    def of_scores(
        df: DataFrame,
        taxonomy: Taxonomy,
        options: ScoresOptions,
        classes: ScoreClasses | None = None,
    ) -> Predictor:
        """Prepare to decode a column with a probability for each node, or each of `classes`."""
        column = scores_column(df, options)
        options.check_scores()
        nodes = read_reference(df.sparkSession, taxonomy, LossOptions(marginals=options.marginals))
        batch_predictor = predictor_from_scores(taxonomy, nodes, options, classes)
        return Predictor(df, [column], batch_predictor)

    def table(self, cluster: Cluster, options: RowOptions) -> TaskTable:
        """Return the `predictions/` table, lazily.

        It has `id`, `label` if the input has one, the output columns, and those of `keep_col`. If
        the input has no id, it has all the input's columns and then the output columns.
        """
        df, outputs = self.df, self.batch_predictor.schema.names
        row_id = self._optional_column(options.id_col, "id")
        if row_id is None:
            if clashes := [name for name in df.columns if name.lower() in outputs]:
                raise InputError(
                    f"The input has no id column, so all its columns are kept, but {clashes[0]!r} "
                    "is also an output column. Rename it, or set --id-col."
                )
            leading, trailing = {field.name: field for field in df.drop(EMBEDDING).schema}, []
        else:
            leading = {"id": row_id}
            if label := self._optional_column(options.label_col, "label"):
                leading["label"] = label
            trailing = columns.kept(df, options.keep_col, [*leading, *outputs])
        copied = [columns.column_of(field) for field in (*leading.values(), *trailing)]
        renamed = [T.StructField(name, field.dataType) for name, field in leading.items()]
        return self._predict(cluster, arrow.select(df, [*copied, *self.inputs]), renamed, trailing)

    def appended(self, cluster: Cluster, names: Mapping[str, str]) -> DataFrame:
        """Return the whole DataFrame followed by the output columns, lazily.

        `names` gives an output column another name, or leaves it out if that name is empty.
        """
        fields = self.df.schema.fields
        outputs = [names.get(name, name) for name in self.batch_predictor.schema.names]
        all_names = [name.lower() for name in (*self.df.columns, *outputs)]
        if clashes := [name for name in outputs if name and all_names.count(name.lower()) > 1]:
            raise InputError(
                f"The output column {clashes[0]!r} already exists. Rename one of the two."
            )
        result = self._predict(cluster, self.df.select("*", *self.inputs), fields, []).frame()
        # The columns are selected by position, since the input's names may repeat.
        result = result.toDF(*(f"_{position}" for position in range(len(fields) + len(outputs))))
        # Arrow drops a column's metadata, in which MLlib keeps its attributes.
        selected = [
            result[f"_{position}"].alias(field.name, metadata=field.metadata)
            for position, field in enumerate(fields)
        ]
        selected += [
            result[f"_{position}"].alias(name, metadata={})
            for position, name in enumerate(outputs, start=len(fields))
            if name
        ]
        return result.select(selected)

    def _optional_column(self, name: str, default: str) -> T.StructField | None:
        """Find the id or label column, which may be absent only under its `default` name."""
        if name == default:
            return columns.lookup(self.df, name)
        return columns.require(self.df, name, f"{default}_col")

    def _predict(
        self,
        cluster: Cluster,
        source: DataFrame,
        leading: list[T.StructField],
        trailing: list[T.StructField],
    ) -> TaskTable:
        """Return the `leading` columns, the output columns and the `trailing` columns.

        `source` holds the leading columns, the trailing ones, and then the inputs.
        """
        broadcast = cluster.broadcast(self.batch_predictor)
        batch_rows = self.batch_predictor.batch_rows
        n_leading, n_copied = len(leading), len(leading) + len(trailing)

        def predict(batches: Iterator[Columns]) -> Iterator[Columns]:
            for batch in arrow.slices(batches, batch_rows):
                outputs = broadcast.get().predict(batch[n_copied:])
                yield [*batch[:n_leading], *outputs, *batch[n_leading:n_copied]]

        output_fields = from_arrow_schema(self.batch_predictor.schema)
        return TaskTable(source, predict, T.StructType([*leading, *output_fields, *trailing]))


def scores_column(df: DataFrame, options: ScoresOptions) -> Column:
    """Find the column of ``--scores-col``, and check that it holds vectors or arrays."""
    field = columns.require(df, options.scores_col or "scores", "scores_col")
    if not holds_vectors(field):
        raise InputError(
            f"--scores-col {field.name!r} holds {field.dataType.simpleString()}, not Spark "
            "vectors or arrays of numbers."
        )
    return columns.column_of(field)


def _column_names(model: Model, options: PredictOptions) -> list[tuple[str, ...]]:
    """Name the text columns and the others. Those that `options` leave out are as in training."""
    trained = {"--text-col": model.text_cols, "--features-col": model.features_cols}
    pairs = list(zip((options.text_col, options.features_col), trained.values(), strict=True))
    if any(given and len(given) != len(own) for given, own in pairs):
        flags = [f"{flag} {format_values(own, 20)}" for flag, own in trained.items() if own]
        raise InputError(
            f"The model was trained with {' and '.join(flags)}. Give the same kind and number of "
            "columns."
        )
    return [given or own for given, own in pairs]


def _read_resized(featuriser: VectorFeaturiser, inputs: Sequence[pa.Array]) -> sparse.csr_matrix:
    """Featurise vectors from a LIBSVM file, whose size is only the highest index that it uses."""
    return featuriser.transform([resize_vectors(inputs[0], featuriser.size)])
