"""Applying a model, or decoding someone else's scores, on a DataFrame."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from hierspark.errors import InputError
from hierspark.features.table import TableFeaturiser
from hierspark.features.vectors import VectorFeaturiser, resized
from hierspark.model.classifier import Model, predictor_from_model
from hierspark.model.external_scores import predictor_from_scores
from hierspark.model.prediction import BatchPredictor
from hierspark.options.prediction import PredictOptions, ScoresOptions
from hierspark.options.steps import LossOptions, RowOptions
from hierspark.spark.features.fitting import feature_columns
from hierspark.spark.features.table import holds_vectors, require_same_attributes
from hierspark.spark.io.libsvm import OPEN_ENDED
from hierspark.spark.labels.marginals import read_reference
from hierspark.spark.runtime import arrow, columns
from hierspark.spark.runtime.arrow import Columns, TaskTable
from hierspark.spark.runtime.cluster import Cluster
from hierspark.taxonomy import Taxonomy


@dataclass(frozen=True)
class Predictor:
    """The `answers` to the `inputs` of `frame`."""

    frame: DataFrame
    inputs: list[Column]
    answers: BatchPredictor

    @staticmethod
    def of_model(frame: DataFrame, model: Model, options: PredictOptions) -> "Predictor":
        """From the model's own feature columns, or those that `options` name."""
        given, is_text = options.feature_names, model.reads_text
        if given and (bool(options.text_col) != is_text or len(given) != len(model.columns)):
            flag = "--text-col" if is_text else "--features-col"
            trained = " ".join(f"{flag} {name}" for name in model.columns)
            raise InputError(
                f"The model was trained with {trained}. Give the same kind and number."
            )
        inputs = feature_columns(frame, given or model.columns, is_text)
        if isinstance(model.featuriser, TableFeaturiser):
            require_same_attributes(frame.select(inputs).schema, model.featuriser)
        answers, featuriser = predictor_from_model(model, options), model.featuriser
        if (
            isinstance(featuriser, VectorFeaturiser)
            and OPEN_ENDED in frame.select(inputs).schema[0].metadata
        ):
            answers = replace(
                answers,
                read=lambda given: featuriser.transform([resized(given[0], featuriser.size)]),
            )
        return Predictor(frame, inputs, answers)

    @staticmethod
    def of_scores(frame: DataFrame, taxonomy: Taxonomy, options: ScoresOptions) -> "Predictor":
        """From a column of probabilities."""
        field = columns.require(frame, options.scores_col or "scores", "scores_col")
        if not holds_vectors(field):
            raise InputError(
                f"--scores-col {field.name!r} holds {field.dataType.simpleString()}, not Spark "
                "vectors or arrays of numbers."
            )
        options.check_scores()
        nodes = read_reference(
            frame.sparkSession, taxonomy, LossOptions(marginals=options.marginals)
        )
        answers = predictor_from_scores(taxonomy, nodes.given if nodes else None, options)
        return Predictor(frame, [columns.quoted(field.name)], answers)

    def table(self, cluster: Cluster, options: RowOptions) -> TaskTable:
        """id, label if there is one, the answers, and the kept columns; with no id, all columns."""
        frame, added = self.frame, self.answers.schema.names
        row_id = columns.lookup(frame, options.id_col)
        if options.id_col != "id":
            row_id = columns.require(frame, options.id_col, "id_col")
        if row_id is None:
            if clashes := [name for name in frame.columns if name.lower() in added]:
                raise InputError(
                    f"The input has no id column, so all its columns are kept, but {clashes[0]!r} "
                    "is also an output column. Rename it, or set --id-col."
                )
            before, after = {field.name: field for field in frame.schema}, []
        else:
            label = columns.lookup(frame, options.label_col)
            if options.label_col != "label":
                label = columns.require(frame, options.label_col, "label_col")
            before = {"id": row_id} | ({"label": label} if label else {})
            after = columns.kept(frame, options.keep_col, [*before, *added])
        copied = [columns.quoted(field.name) for field in (*before.values(), *after)]
        renamed = [T.StructField(name, field.dataType) for name, field in before.items()]
        return self._between(cluster, arrow.select(frame, [*copied, *self.inputs]), renamed, after)

    def appended(self, cluster: Cluster, names: Mapping[str, str]) -> DataFrame:
        """The whole frame and the answers, lazily. `names` renames them, and "" leaves one out."""
        fields, added = self.frame.schema.fields, [*self.answers.schema.names]
        added = [names.get(name, name) for name in added]
        taken = [name.lower() for name in (*self.frame.columns, *added)]
        if clashes := [name for name in added if name and taken.count(name.lower()) > 1]:
            raise InputError(
                f"The output column {clashes[0]!r} already exists. Rename one of the two."
            )
        table = self._between(cluster, self.frame.select("*", *self.inputs), fields, []).frame()
        # Arrow drops the columns' metadata, in which MLlib keeps its attributes.
        wanted = [*((field.name, field.metadata) for field in fields), *((n, {}) for n in added)]
        table = table.toDF(*(f"_{at}" for at in range(len(wanted))))
        return table.select(
            [
                table[f"_{at}"].alias(name, metadata=metadata)
                for at, (name, metadata) in enumerate(wanted)
                if name or at < len(fields)
            ]
        )

    def _between(
        self,
        cluster: Cluster,
        source: DataFrame,
        before: list[T.StructField],
        after: list[T.StructField],
    ) -> TaskTable:
        """The answers between copied columns. `source` has `before`, `after`, then the inputs."""
        shared, batch_rows = cluster.broadcast(self.answers), self.answers.batch_rows
        first_after, first_input = len(before), len(before) + len(after)

        def predict(batches: Iterator[Columns]) -> Iterator[Columns]:
            for batch in arrow.slices(batches, batch_rows):
                answers = shared.get().columns(batch[first_input:])
                yield [*batch[:first_after], *answers, *batch[first_after:first_input]]

        schema = T.StructType([*before, *from_arrow_schema(self.answers.schema), *after])
        return TaskTable(source, predict, schema)
