"""The classifier as a `pyspark.ml` Estimator and Model."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pyspark import ml
from pyspark.sql import DataFrame

from hierspark.errors import InputError
from hierspark.features.encoder import Encoder
from hierspark.io.location import Location
from hierspark.io.stored_output import StoredOutput
from hierspark.ml.classifier_params import ClassifierParams
from hierspark.ml.persistence import Persistent
from hierspark.model import store
from hierspark.model.classifier import Model, is_one_row, with_encoder_at
from hierspark.model.training_record import TrainingRecord
from hierspark.options.naming import camel_case, mllib_names
from hierspark.options.prediction import DecodeOptions, PredictOptions
from hierspark.options.training import TrainOptions
from hierspark.spark.io.access import shared_scratch
from hierspark.spark.io.locations import locate
from hierspark.spark.labels.numeric_labels import require_unambiguous
from hierspark.spark.prediction.predictor import Predictor
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.columns import require_spark_frame
from hierspark.spark.training.train import train


class HierarchicalClassifier(ClassifierParams, Persistent, ml.Estimator):
    """An Estimator that learns to place rows in a taxonomy, from text, vectors and columns.

    Labels are node ids, names or paths, so no `StringIndexer` is needed. Each Param has a getter
    and a setter, and None restores its default. The Params from `decode` on do not affect
    training, and can be changed on the fitted Model.

    Parameters
    ----------
    taxonomy : Taxonomy
        The taxonomy of the labels.
    labelCol : str, default "label"
        The column of true labels: one node, or an array of them.
    labelSeparator : str, optional
        The text at which a string is split into a set of labels.
    onInvalid : {"error", "skip"}, default "error"
        Whether a null or unknown true label is an error, or its row is skipped.
    weightCol : str, optional
        The column of row weights. Only their ratios count.
    textCol : str or list of str, optional
        The columns of raw text; each gets its own vocabulary.
    featuresCol : str or list of str, optional
        The columns of numbers, booleans, categories, vectors or arrays. With no `textCol`, the
        default is 'features'.
    idCol : str, default "id"
        The column that joins the rows to `costsFrom`.
    learner : {"one-vs-rest", "cost-svm", "binarized", "split"}, default "one-vs-rest"
        The learner.
    base : str or scikit-learn classifier, optional
        Each node's classifier: svm (the default), logistic, naive-bayes, or a scikit-learn
        classifier or its import path.
    baseParam : str or list of str, optional
        The parameters of a scikit-learn base, each as KEY=VALUE.
    regulariser : {"tree", "plain"}, optional
        For cost-svm: pull each node towards its parent (tree, the default), or towards zero.
    maxCombination : int, optional
        For split: the maximum number of siblings in one class (default: any number).
    costsFrom : str or path, optional
        The output of the cost-matrix job, to train on in place of exact costs.
    costsCol : str, optional
        A column of your own costs: an array for each row, in index order.
    penalties : str, path or DataFrame, optional
        A table of `node` and any of `missed`, `wrong`, `missed_cost` and `wrong_cost`. The Model
        keeps a copy and decodes by it, unless this Param is set on the Model; "none" ignores it.
    c : float, optional
        The weight of the loss against the regulariser (default: tuned).
    temperature : float, optional
        The divisor of the scores before the softmax (default: a fitted calibration).
    wordNgrams : str, optional
        The range of word n-grams, or none (default: 1-2).
    charNgrams : str, optional
        The range of character n-grams, or none (default: 3-5).
    termWeights : {"tf-idf", "counts"}, optional
        TF-IDF rows of unit length (the default), or raw counts.
    maxFeatures : int, optional
        The number of most frequent terms to keep (default: 1048576).
    embed : str or path, optional
        A sentence encoder, by hub id or folder, whose embedding of the text joins the features.
    nodeText : {"auto", "none"}, default "auto"
        Whether to learn from the nodes' names, synonyms and descriptions too.
    maxWeights : int, optional
        About how many of the largest weights to keep (default: 25000000).
    maxCategories : int, optional
        The number of each column's most frequent categories to keep (default: 10000).
    fillMissing : bool, default False
        Whether a null or NaN entry of a vector or array becomes the training mean.
    seed : int, default 0
        The seed of everything random.
    scratch : str or path, optional
        A folder for working data that every executor can reach.
    taskMemory : float, default 600.0
        The megabytes of data that a training task may hold.
    taskDisk : float, optional
        The megabytes of local disk that a training task may use (default: 8000, or 0 on Databricks
        serverless).
    decode : {"min-risk", "most-likely", "top-down"}, optional
        Predict the node of least expected loss, the most probable label, or the best child at each
        step (default: min-risk, but top-down for binarized and split).
    threshold : float, optional
        Back off to the deepest ancestor that is at least this probable.
    correctness : float, optional
        Choose the threshold, so that this fraction of the predictions is the true label or an
        ancestor of it.
    minMass : float, optional
        Back off from nodes that hold less than this fraction of the training rows.
    precision : float, optional
        Add `acceptedCol`, so that this fraction of the accepted rows has exactly the right label.
    leavesOnly : bool, default False
        Whether to always predict a leaf.
    topK : int, optional
        The number of most probable labels to add as `topKCol`.
    scores : bool, default False
        Whether to add `scoresCol`.
    predictionCol : str, default "prediction"
        The column of predicted node ids.
    pathCol : str, default "path"
        The output column of names from the top down; '' leaves it out.
    confidenceCol : str, default "confidence"
        The output column of the prediction's P(subtree); '' leaves it out.
    topKCol : str, default "top_k"
        The output column that `topK` adds.
    labelProbabilityCol : str, default ""
        The output column of the most probable label's probability; '' leaves it out.
    expectedLossCol : str, default ""
        The output column of the prediction's expected loss; '' leaves it out.
    acceptedCol : str, default "accepted"
        The output column that `precision` adds.
    scoresCol : str, default "scores"
        The column of P(subtree) for every node, in index order.

    Examples
    --------
    >>> from hierspark import Taxonomy
    >>> from hierspark.ml import HierarchicalClassifier
    >>> taxonomy = Taxonomy.from_edges([("music", None), ("sport", None)])
    >>> df = spark.createDataFrame([("jazz", "music"), ("goal", "sport")], ["text", "label"])
    >>> classifier = HierarchicalClassifier(taxonomy=taxonomy, textCol="text")
    >>> classifier.fit(df).transform(df).select("text", "prediction").show()
    +----+----------+
    |text|prediction|
    +----+----------+
    |jazz|     music|
    |goal|     sport|
    +----+----------+
    """

    @mllib_names(input="dataset")
    def _fit(self, dataset: DataFrame) -> HierarchicalClassifierModel:
        DecodeOptions.of(self._option_values(DecodeOptions))  # refuse them before the training
        values = self._option_values(TrainOptions)
        if not (values["text_col"] or values["features_col"]):
            values["features_col"] = "features"
        taxonomy, options = self._require_taxonomy(), TrainOptions.of(values)
        if options.embed:
            Encoder.fetch(options.embed)  # refuse it before any work
        with closing(_cluster(dataset, options.scratch, check_scratch=True)) as cluster:
            require_unambiguous(dataset, options.label_col, taxonomy)
            trained, label_counts = train(cluster, dataset, taxonomy, options)
        model = HierarchicalClassifierModel()._resetUid(self.uid)
        model._model = replace(trained, training=TrainingRecord.of(options, label_counts.rows))
        return self._copyValues(model).setPenalties(None)  # it has a copy, and the file may change


class HierarchicalClassifierModel(ClassifierParams, Persistent, ml.Model):
    """A fitted `HierarchicalClassifier`, with the same Params.

    `transform` is lazy. It keeps the input's columns with their metadata, and adds the prediction,
    its path and its confidence. The decoding Params, such as `threshold`, need no new fit.
    `setEmbed` says where the sentence encoder of training now is, if it has moved.

    `load` also opens the output of the `train` job or of `Model.save`. The Params are then the
    options of that training, except `scratch` and `penalties`.

    Examples
    --------
    >>> from hierspark import Taxonomy
    >>> from hierspark.ml import HierarchicalClassifier
    >>> taxonomy = Taxonomy.from_edges([("music", None), ("sport", None)])
    >>> df = spark.createDataFrame([("jazz", "music"), ("goal", "sport")], ["text", "label"])
    >>> classifier = HierarchicalClassifier(taxonomy=taxonomy, textCol="text")
    >>> model = classifier.fit(df)
    >>> model.setTopK(2).transform(df).columns
    ['text', 'label', 'prediction', 'path', 'confidence', 'top_k']
    >>> import tempfile
    >>> from hierspark.ml import HierarchicalClassifierModel
    >>> path = tempfile.mkdtemp() + "/model"
    >>> model.save(path)
    >>> HierarchicalClassifierModel.load(path).getTopK()
    2
    """

    _model: Model | None = None
    _encoder_name: str | None = None  # the value of `embed` that `_model` follows

    @property
    def local(self) -> Model:
        """The model as `hierspark.load_model` gives it, which needs no Spark."""
        if self._model is None:
            raise InputError("This model is empty. Get one from fit() or load().")
        return self._model

    def _with_encoder(self) -> Model:
        """Return the model with its encoder where `embed` says, which is checked only once."""
        if self.getEmbed() != self._encoder_name:
            self._model = with_encoder_at(self.local, self.getEmbed())
            self._encoder_name = self.getEmbed()
        return self.local

    @property
    def hasSummary(self) -> bool:
        """Whether the model is fitted. Unlike MLlib's own, its summary is saved with it."""
        return self._model is not None

    @property
    def summary(self) -> dict[str, Any]:
        """What was trained, what was skipped, and what did not converge."""
        return self.local.summary

    @property
    def numFeatures(self) -> int:
        """The number of features: terms, entries of vectors, numbers and categories."""
        return self.local.featuriser.size

    @mllib_names()
    def predict(self, value: Any) -> Any:
        """Predict one row or several on the driver, with the decoding Params.

        Parameters
        ----------
        value : one row, or a list, matrix or pandas DataFrame of rows
            One row is a string, a tuple, a dictionary, a `Row`, a row of a pandas DataFrame, a
            Vector, or a NumPy array of numbers.

        Returns
        -------
        str or pandas.DataFrame
            For one row its node id, or an array of them if the model predicts label sets. For
            several rows, what `Model.predict` returns.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> from hierspark.ml import HierarchicalClassifier
        >>> taxonomy = Taxonomy.from_edges([("music", None), ("sport", None)])
        >>> df = spark.createDataFrame([("jazz", "music"), ("goal", "sport")], ["text", "label"])
        >>> classifier = HierarchicalClassifier(taxonomy=taxonomy, textCol="text")
        >>> model = classifier.fit(df)
        >>> model.predict("cool jazz"), model.predict(df.collect()[1])
        ('music', 'sport')
        >>> model.predict(["cool jazz", "what a goal"]).prediction.tolist()
        ['music', 'sport']
        """
        decoding = self._option_values(DecodeOptions)
        is_vector = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "fiub"
        if is_vector or isinstance(value, str | tuple) or is_one_row(self.local, value):
            return self._with_encoder().predict([value], **decoding).prediction[0]
        return self._with_encoder().predict(value, **decoding)

    @mllib_names()
    def topFeatures(self, node: str, count: int = 10) -> pd.DataFrame:
        """List the features that most favour a node, given its parent.

        Parameters
        ----------
        node : str
            A node id.
        count : int, default 10
            The maximum number of features.

        Returns
        -------
        pandas.DataFrame
            Each `feature` and its `weight`, as `Model.top_features` describes.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> from hierspark.ml import HierarchicalClassifier
        >>> taxonomy = Taxonomy.from_edges([("music", None), ("sport", None)])
        >>> df = spark.createDataFrame([("jazz", "music"), ("goal", "sport")], ["text", "label"])
        >>> classifier = HierarchicalClassifier(taxonomy=taxonomy, textCol="text")
        >>> classifier.setCharNgrams("none").fit(df).topFeatures("sport").feature.tolist()
        ['goal']
        """
        return self.local.top_features(node, count)

    @mllib_names()
    def explain(self, value: Any, count: int = 10) -> pd.DataFrame:
        """List the features that add most to each node on the way to one row's prediction.

        Parameters
        ----------
        value : str, tuple, dict, Row, Series or Vector
            One row.
        count : int, default 10
            The maximum number of features for each node.

        Returns
        -------
        pandas.DataFrame
            Each `node`, its `name`, a `feature` and its `contribution`, as in `Model.explain`.

        Examples
        --------
        >>> from hierspark import Taxonomy
        >>> from hierspark.ml import HierarchicalClassifier
        >>> taxonomy = Taxonomy.from_edges([("music", None), ("sport", None)])
        >>> df = spark.createDataFrame([("jazz", "music"), ("goal", "sport")], ["text", "label"])
        >>> classifier = HierarchicalClassifier(taxonomy=taxonomy, textCol="text")
        >>> model = classifier.setCharNgrams("none").fit(df)
        >>> model.explain("what a goal")[["node", "feature"]].to_numpy().tolist()
        [['sport', 'goal']]
        """
        return self._with_encoder().explain(value, count, **self._option_values(DecodeOptions))

    @mllib_names(input="dataset")
    def _transform(self, dataset: DataFrame) -> DataFrame:
        cluster = _cluster(dataset, self.getScratch(), check_scratch=False)
        inputs = {"text_col": self.getTextCol(), "features_col": self.getFeaturesCol()}
        options = PredictOptions.of(self._option_values(DecodeOptions) | inputs)
        output_names = {
            "prediction": self.getPredictionCol(),
            "path": self.getPathCol(),
            "confidence": self.getConfidenceCol(),
            "top_k": self.getTopKCol(),
            "scores": self.getScoresCol(),
            "label_probability": self.getLabelProbabilityCol(),
            "expected_loss": self.getExpectedLossCol(),
            "accepted": self.getAcceptedCol(),
        }
        return Predictor.of_model(dataset, self._with_encoder(), options).appended(
            cluster, output_names
        )

    def _write_state(self, folder: Location) -> dict[str, Any]:
        store.write_model(self.local, folder)
        return store.record_entries(self.local)

    def _read_state(self, output: StoredOutput) -> None:
        self._attach(store.model_from_output(output))

    def _read_job_output(self, folder: Location) -> bool:
        self._attach(store.read_model(folder))
        # `transform` would use the job's scratch folder, which may be gone or have lost its secret.
        skipped = ("scratch", "penalties", "text_col", "features_col")
        for name, value in self.local.training.options.items():
            param = camel_case(name)
            is_wanted = self.hasParam(param) and name not in skipped
            if is_wanted and value not in (self.getOrDefault(param), []):
                self._set(**{param: value})
        return True

    def _attach(self, model: Model) -> None:
        """Hold a model that was read, and take from it the taxonomy and any unset input columns."""
        self._model = model
        self.setTaxonomy(model.taxonomy)
        if model.text_cols and not self.getTextCol():
            self.setTextCol(model.text_cols)
        if (names := model.features_cols) and not self.getFeaturesCol():
            self.setFeaturesCol(names if len(names) > 1 else names[0])


def _cluster(dataset: DataFrame, scratch: str | None, *, check_scratch: bool) -> Cluster:
    """Return the cluster of `dataset`, which must be a Spark DataFrame.

    `check_scratch` runs a Spark job to see that every executor reaches the scratch folder.
    `transform` does without, since it is lazy and needs the folder only for a large broadcast.
    """
    require_spark_frame(dataset)
    spark = dataset.sparkSession
    find_scratch = shared_scratch if check_scratch else locate
    return Cluster(spark, find_scratch(spark, scratch) if scratch else None)
