"""The classifier as a ``pyspark.ml`` Estimator and Model."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pyspark import ml
from pyspark.ml.linalg import Vector
from pyspark.sql import DataFrame, SparkSession

from hierspark.errors import InputError
from hierspark.io.location import Location
from hierspark.ml.params import TaxonomyOption, params_from
from hierspark.ml.persistence import Persistent
from hierspark.model.classifier import Model
from hierspark.model.store import read_model, write_model
from hierspark.options.base import Options, option, specs
from hierspark.options.prediction import DecodeOptions, PredictOptions
from hierspark.options.training import TrainOptions
from hierspark.spark.io.access import shared_scratch
from hierspark.spark.io.locations import locate
from hierspark.spark.prediction.predictor import Predictor
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.training.train import train


@dataclass(frozen=True, kw_only=True)
class _OutputColumns(Options):
    prediction_col: str = option("prediction", "The output column of node ids.")
    path_col: str = option("path", "The output column of names from the top down; '' for none.")
    confidence_col: str = option("confidence", "The output column of P(subtree); '' for none.")
    top_k_col: str = option("top_k", "The output column that topK adds.")
    scores_col: str = option("scores", "The output column that scores adds.")


@params_from(TaxonomyOption)
@params_from(_OutputColumns)
@params_from(DecodeOptions)
@params_from(
    TrainOptions, *(specs(TrainOptions).keys() - {"where", "keep_col", "level_cols", "label_map"})
)
class _ClassifierParams(Persistent):
    """The Params that the Estimator and its Model share."""

    def _cluster(self, spark: SparkSession) -> Cluster:
        scratch = self.getOrDefault("scratch")
        return Cluster(spark, locate(spark, scratch) if scratch else None)


class HierarchicalClassifier(_ClassifierParams, ml.Estimator):
    """Learns to place rows in a taxonomy, from raw text or from vectors.

    ``HierarchicalClassifier(taxonomy=taxonomy, textCol="title").fit(rows).transform(others)``

    The Params are the flags of ``train`` and the decoding flags of ``predict``, in camelCase;
    `explainParams` lists them. With no `textCol`, `featuresCol` defaults to ``"features"``.
    """

    def _fit(self, dataset: DataFrame) -> HierarchicalClassifierModel:
        DecodeOptions.of(self._options(DecodeOptions))  # refused now, and not after training
        values = self._options(TrainOptions)
        if not (values["text_col"] or values["features_col"]):
            values["features_col"] = "features"
        spark = dataset.sparkSession
        with closing(
            Cluster(spark, shared_scratch(spark, self.getOrDefault("scratch")))
        ) as cluster:
            trained, _ = train(cluster, dataset, self._taxonomy(), TrainOptions.of(values))
        model = HierarchicalClassifierModel()._resetUid(self.uid)
        model._model = trained
        return self._copyValues(model)


class HierarchicalClassifierModel(_ClassifierParams, ml.Model):
    """A fitted `HierarchicalClassifier`. `load` also opens the output of the ``train`` job."""

    _model: Model | None = None
    _opens_jobs = True

    @property
    def local(self) -> Model:
        """The model as `hierspark.load_model` gives it, which needs no Spark."""
        if self._model is None:
            raise InputError("This model is empty. Get one from fit() or load().")
        return self._model

    @property
    def hasSummary(self) -> bool:
        """True once fitted; unlike MLlib's, the summary is saved with the model."""
        return self._model is not None

    @property
    def summary(self) -> dict[str, Any]:
        """What was trained, what was skipped, and what did not converge."""
        return self.local.summary

    @property
    def numFeatures(self) -> int:
        """The size of the vectors, or of the vocabulary."""
        return self.local.featuriser.size

    def predict(self, value: Any) -> Any:
        """On the driver: the node id for one row, or a pandas DataFrame for a list or matrix.

        One row is a string, a tuple of strings, a Vector, or a NumPy array of numbers.
        """
        value, options = _plain(value), self._options(DecodeOptions)
        is_vector = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "fiub"
        if is_vector or isinstance(value, str | tuple):
            return self.local.predict([value], **options).prediction[0]
        rows = list(map(_plain, value)) if isinstance(value, list) else value
        return self.local.predict(rows, **options)

    def topFeatures(self, node: str, count: int = 10) -> pd.DataFrame:
        """The features that most favour `node` given its parent."""
        return self.local.top_features(node, count)

    def explain(self, value: Any, count: int = 10) -> pd.DataFrame:
        """For each node on the way to one row's prediction, the features that add most to it."""
        return self.local.explain(_plain(value), count, **self._options(DecodeOptions))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        inputs = self._options(TrainOptions)
        options = PredictOptions.of(
            self._options(DecodeOptions) | {n: inputs[n] for n in ("text_col", "features_col")}
        )
        names = {n.removesuffix("_col"): name for n, name in self._options(_OutputColumns).items()}
        predictor = Predictor.of_model(dataset, self.local, options)
        return predictor.appended(self._cluster(dataset.sparkSession), names)

    def _write_state(self, folder: Location) -> None:
        write_model(self.local, folder)

    def _read_state(self, folder: Location) -> None:
        self._model = model = read_model(folder)
        self.setParams(taxonomy=model.taxonomy)
        if not (self.getOrDefault("textCol") or self.getOrDefault("featuresCol")):
            self.setParams(
                **{"textCol": model.columns}
                if model.reads_text
                else {"featuresCol": model.columns if len(model.columns) > 1 else model.columns[0]}
            )


def _plain(value: Any) -> Any:
    return value.toArray() if isinstance(value, Vector) else value
