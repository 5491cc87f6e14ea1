"""`Model`, the trained classifier that users hold: it predicts, explains and saves itself."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from hierspark.errors import InputError
from hierspark.features import arrays
from hierspark.features.blocks import Featuriser, column_kinds, encoder_of, with_encoder
from hierspark.features.records import with_fields
from hierspark.features.table import TableFeaturiser
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.node_rows import with_node_rows
from hierspark.learners.base.scorer import Scorer
from hierspark.learners.migrated.scorer import MigratedScorer
from hierspark.learners.reranking.reranker import Reranker
from hierspark.loss.penalties import Penalties
from hierspark.loss.penalties_file import read_penalties
from hierspark.model.assembly import build_predictor
from hierspark.model.correctness import CorrectnessCurve
from hierspark.model.explanation import largest_contributions, largest_weights
from hierspark.model.locations import locate_folder
from hierspark.model.prediction import BatchPredictor
from hierspark.model.reference import ReferenceRows
from hierspark.model.training_record import TrainingRecord
from hierspark.options.naming import python_names
from hierspark.options.prediction import DecodeOptions
from hierspark.taxonomy import Taxonomy

_MAX_CACHED_PREDICTORS = 8


@dataclass(frozen=True, repr=False)
class Model:
    """A trained hierarchical classifier, which predicts in memory and needs no Spark.

    Get one from `hierspark.train`, `hierspark.load_model` or `HierarchicalClassifierModel.local`.
    To apply it to a Spark DataFrame, use `hierspark.predict`.

    Attributes
    ----------
    columns : tuple of str
        The input columns that it was trained on: the texts, and then the others.
    featuriser : TextFeaturiser, TableFeaturiser, VectorFeaturiser or CombinedFeaturiser
        Turns those columns into features.
    scorer : Scorer
        Turns features into P(subtree): the probability that the label is a node or lies below it.
    summary : dict
        What was trained, what was skipped, and what did not converge.
    curve : CorrectnessCurve or None
        The thresholds behind `correctness`. None if training held out no rows.
    predicts_sets : bool
        Whether it was trained on label sets, and so predicts an array of labels for each row.
    training : TrainingRecord
        `training.options` has the options that it was trained with, and `training.rows` the number
        of rows `read`, `used` and `rejected`.
    node_rows : ndarray or None
        For each node, the number of its own names and descriptions that the scorer learned from.
    reranker : Reranker or None
        Corrects the scorer's probabilities, for single labels on a tree.
    penalties : Penalties or None
        The penalties that it was trained with, and decodes by. `penalties.table()` lists them.
    label_costs : ndarray of shape (n_labels, n_nodes) or None
        If it was trained with `costs_col`, the mean costs of each label, which it decodes by.
    held_out : ReferenceRows or None
        The scores and labels of the rows that training held out, which calibrate `expected_loss`
        and `precision`.

    Examples
    --------
    >>> from hierspark import Taxonomy, train
    >>> taxonomy = Taxonomy.from_edges([("music", None), ("sport", None)])
    >>> df = spark.createDataFrame([("jazz", "music"), ("goal", "sport")], ["text", "label"])
    >>> model = train(df, taxonomy, text_col="text")
    >>> model
    <Model: from text to 3 nodes>
    >>> model.training.options["learner"], model.training.rows["used"]
    ('one-vs-rest', 2)
    """

    columns: tuple[str, ...]
    featuriser: Featuriser
    scorer: Scorer | MigratedScorer
    summary: dict[str, Any]
    curve: CorrectnessCurve | None = None
    predicts_sets: bool = False
    training: TrainingRecord = field(default_factory=TrainingRecord)
    node_rows: np.ndarray | None = None
    reranker: Reranker | None = None
    penalties: Penalties | None = None
    label_costs: np.ndarray | None = None
    held_out: ReferenceRows | None = None

    def __repr__(self) -> str:
        return f"<Model: from {', '.join(self.columns)} to {len(self.taxonomy):,} nodes>"

    @cached_property
    def marginals(self) -> Marginals:
        """The label counts of the training rows."""
        return with_node_rows(self.scorer.marginals, self.node_rows, sign=-1)

    @property
    def taxonomy(self) -> Taxonomy:
        """The taxonomy that the model predicts in."""
        return self.marginals.taxonomy

    @property
    def reads_text(self) -> bool:
        """Whether the input is raw text alone, without vectors, numbers or categories."""
        return not self.features_cols

    @property
    def text_cols(self) -> tuple[str, ...]:
        """The first of `columns`, which are read as raw text."""
        return self.columns[: column_kinds(self.featuriser, len(self.columns)).count("text")]

    @property
    def features_cols(self) -> tuple[str, ...]:
        """The rest of `columns`, which hold numbers, categories or vectors."""
        return self.columns[len(self.text_cols) :]

    @python_names()
    def predict(
        self,
        rows: Any,
        *,
        decode: Literal["min-risk", "most-likely", "top-down"] | None = None,
        threshold: float | None = None,
        correctness: float | None = None,
        min_mass: float | None = None,
        precision: float | None = None,
        leaves_only: bool = False,
        top_k: int | None = None,
        scores: bool = False,
        penalties: Any = None,
    ) -> pd.DataFrame:
        """Predict a node for each row, in memory. Several threads may call it at once.

        Parameters
        ----------
        rows : list, dict, pandas DataFrame or Series, ndarray or SciPy matrix
            A DataFrame or a dictionary with the model's columns, or a list of dictionaries or Spark
            `Row`s that have them. Without names: strings, tuples for several columns, or vectors.
            One row may be passed alone as a dictionary, a `Row`, a Series or a Spark vector.
        decode : {"min-risk", "most-likely", "top-down"}, optional
            Predict the node of least expected loss, the most probable label, or the best child at
            each step. The default is `"min-risk"`, but `"top-down"` for the binarized and split
            learners.
        threshold : float, optional
            Back off to the deepest ancestor that is at least this probable.
        correctness : float, optional
            Choose the threshold, so that this fraction of the predictions is the true label or an
            ancestor of it.
        min_mass : float, optional
            Back off from nodes that hold less than this fraction of the training rows.
        precision : float, optional
            Add the column `accepted`, so that this fraction of the accepted rows has exactly the
            right label.
        leaves_only : bool, default False
            Always predict a leaf.
        top_k : int, optional
            Add the column `top_k`: this many of the most probable labels, each with its `node` and
            `probability`.
        scores : bool, default False
            Add the column `scores`: P(subtree) for every node, in the order of `taxonomy.ids`.
        penalties : str, path or DataFrame, optional
            Minimise the business loss under this table of `node` and any of `missed`, `wrong`,
            `missed_cost` and `wrong_cost`. The default is that of training; `"none"` ignores it.

        Returns
        -------
        pandas.DataFrame
            For each row, the `prediction` (a node id), its `path` of names, and its `confidence`,
            which is P(subtree). For label sets these are arrays. `label_probability` is that of the
            most probable label, and `expected_loss` that of the prediction. A pandas index is kept.

        Examples
        --------
        >>> from hierspark import Taxonomy, train
        >>> taxonomy = Taxonomy.from_edges([("music", None), ("sport", None)])
        >>> df = spark.createDataFrame([("jazz", "music"), ("goal", "sport")], ["text", "label"])
        >>> model = train(df, taxonomy, text_col="text")
        >>> model.predict(["cool jazz", "what a goal"]).prediction.tolist()
        ['music', 'sport']
        >>> model.predict({"text": "cool jazz"}, top_k=2).columns.tolist()
        ['prediction', 'path', 'confidence', 'top_k', 'label_probability', 'expected_loss']
        """
        predictor = predictor_from_model(self, DecodeOptions.of_arguments(locals()))
        if is_one_row(self, rows):
            rows = [rows]
        elif isinstance(rows, Mapping):
            rows = arrays.columns_to_frame(rows, self.columns)
        predictions = predictor.to_pandas(self._input_columns(rows))
        is_pandas = isinstance(rows, pd.Series | pd.DataFrame)
        return predictions.set_index(rows.index) if is_pandas else predictions

    @python_names()
    def top_features(self, node: str, count: int = 10) -> pd.DataFrame:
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
            Each `feature` with a positive `weight`, largest first. Text has the `kind` of each
            term, text and tables have its `column`, and in a vector a feature is a position.
            Beside text, the `kind` of other features is "table" or "vector". The entries of an
            embedding mean nothing alone, and are left out.

        Examples
        --------
        >>> from hierspark import Taxonomy, train
        >>> taxonomy = Taxonomy.from_edges([("music", None), ("sport", None)])
        >>> df = spark.createDataFrame([("jazz", "music"), ("goal", "sport")], ["text", "label"])
        >>> model = train(df, taxonomy, text_col="text", char_ngrams="none")
        >>> model.top_features("sport").feature.tolist()
        ['goal']
        """
        weights = self._node_weights(np.array([self.taxonomy.index(node)]))
        return largest_weights(self.featuriser, self.columns, weights, count)

    @python_names()
    def explain(
        self,
        row: Any,
        count: int = 10,
        *,
        decode: Literal["min-risk", "most-likely", "top-down"] | None = None,
        threshold: float | None = None,
        correctness: float | None = None,
        min_mass: float | None = None,
        precision: float | None = None,
        leaves_only: bool = False,
        top_k: int | None = None,
        scores: bool = False,
        penalties: Any = None,
    ) -> pd.DataFrame:
        """List the features that add most to each node on the way to one row's prediction.

        Parameters
        ----------
        row : str, tuple, dict, Row, Series or vector
            One row, or a pandas DataFrame or SciPy matrix that has one row.
        count : int, default 10
            The maximum number of features for each node.
        decode, threshold, correctness, min_mass, precision, leaves_only, top_k, scores, penalties
            How the prediction is made, as in `predict`.

        Returns
        -------
        pandas.DataFrame
            The `node` and its `name`, the columns that describe a feature in `top_features`, and
            the feature's `contribution`, which is its weight times its value. An embedding is one
            feature, with the sum over its entries. In a model of text with other columns or an
            embedding, each block that favours the node has at least its best feature listed, as
            far as `count` allows.

        Examples
        --------
        >>> from hierspark import Taxonomy, train
        >>> taxonomy = Taxonomy.from_edges([("1", None), ("2", None)], {"1": "Music", "2": "Sport"})
        >>> df = spark.createDataFrame([("jazz", "1"), ("goal", "2")], ["text", "label"])
        >>> model = train(df, taxonomy, text_col="text", char_ngrams="none")
        >>> model.explain("what a goal")[["node", "name", "feature"]].to_numpy().tolist()
        [['2', 'Sport', 'goal']]
        """
        predictor = predictor_from_model(self, DecodeOptions.of_arguments(locals()))
        if isinstance(row, Mapping) and not is_one_row(self, row):
            row = arrays.columns_to_frame(row, self.columns)
        is_table = sparse.issparse(row) or isinstance(row, pd.DataFrame)
        inputs = self._input_columns(row if is_table else [row])
        if len(inputs[0]) != 1:
            raise InputError(f"explain takes one row, not {len(inputs[0]):,}.")
        taxonomy, features = self.taxonomy, self.featuriser.transform(inputs)
        path = np.unique(taxonomy.closure(predictor.choose(features).nodes).indices)
        contributions = self._node_weights(path).multiply(features).tocsr()
        tables = []
        for node, node_contributions in zip(path, contributions, strict=True):
            table = largest_contributions(self.featuriser, self.columns, node_contributions, count)
            table.insert(0, "node", taxonomy.ids[node])
            table.insert(1, "name", taxonomy.names[node])
            tables.append(table)
        # Empty tables would change the column types, so they count only if there are no others.
        return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)

    @python_names(output="path")
    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the folder that the `train` job writes, whole or not at all.

        `hierspark.load_model`, `HierarchicalClassifierModel.load`, and the jobs' `--model` and
        `--marginals` all open it. Unlike the job's output, it has no table of rejected rows.

        Parameters
        ----------
        path : str or path
            The folder. A local path needs no Spark. While a SparkSession is running, it may be
            anything that the jobs can write, such as `dbfs:/...`, `/Volumes/...` or `s3a://...`,
            and a new path without a scheme lies on Spark's default file system. If it is relative,
            it starts from the folder in which Spark was started.
        overwrite : bool, default False
            Replace an earlier output of hierspark. A folder with any other file is never replaced.

        Examples
        --------
        >>> import tempfile
        >>> from hierspark import Taxonomy, load_model, train
        >>> taxonomy = Taxonomy.from_edges([("music", None), ("sport", None)])
        >>> df = spark.createDataFrame([("jazz", "music"), ("goal", "sport")], ["text", "label"])
        >>> model = train(df, taxonomy, text_col="text")
        >>> path = tempfile.mkdtemp() + "/model"
        >>> model.save(path)
        >>> load_model(path).training == model.training
        True
        """
        from hierspark.model.store import save_model  # which imports this module

        if not isinstance(overwrite, bool):
            raise InputError(f"--overwrite must be true or false, not {overwrite!r}.")
        save_model(self, locate_folder(path), overwrite)

    @cached_property
    def _predictors(self) -> dict[tuple[Any, ...], BatchPredictor]:
        """The latest results of `predictor_from_model`, by their options."""
        return {}

    @property
    def _is_vector(self) -> dict[str, bool]:
        """Whether each input column, by name, holds vectors."""
        kinds = column_kinds(self.featuriser, len(self.columns))
        return {name: kind == "vector" for name, kind in zip(self.columns, kinds, strict=True)}

    @property
    def _reads_one_vector(self) -> bool:
        """Whether the whole input is one column of vectors."""
        return len(self.columns) == 1 and all(self._is_vector.values())

    def _node_weights(self, nodes: np.ndarray) -> sparse.csr_matrix:
        """Say how much each feature favours each node, given the node's parent."""
        weights = self.scorer.node_weights(nodes)
        return weights + self.reranker.node_weights(nodes) if self.reranker else weights

    def _input_columns(self, rows: Any) -> list[pa.Array]:
        """Convert a sequence of rows to the Arrow columns that the featuriser reads."""
        if hasattr(type(rows), "mapInArrow"):
            raise InputError(
                "This predicts rows that are in memory. For a Spark DataFrame, use "
                "hierspark.predict(), or transform() of the MLlib Model."
            )
        is_list = isinstance(rows, list) and len(rows) > 0
        if is_list and len(rows) == 1 and self.reads_text and isinstance(rows[0], dict):
            texts = tuple(map(rows[0].get, self.columns))
            if all(isinstance(text, str) for text in texts):  # a request, which needs no pandas
                return arrays.text_columns([texts], self.columns)
        if is_list and all(arrays.is_named_row(row, self.columns) for row in rows):
            rows = arrays.select_columns(rows, self.columns)
        if isinstance(rows, pd.DataFrame):
            rows = with_fields(rows, self.columns, self.reads_text)
        if isinstance(self.featuriser, TableFeaturiser) and not self._reads_one_vector:
            return arrays.table_columns(rows, self.featuriser.columns)
        if self.reads_text:
            return arrays.text_columns(rows, self.columns)
        if self.text_cols:
            is_vector = [(name, self._is_vector[name]) for name in self.features_cols]
            return arrays.mixed_columns(rows, self.text_cols, is_vector)
        if isinstance(rows, pd.DataFrame) and self.columns[0] in rows:
            rows = rows[self.columns[0]]
        return [arrays.vector_column(rows)]


def predictor_from_model(model: Model, options: DecodeOptions) -> BatchPredictor:
    """Combine a model with a way of decoding, to predict batches of Arrow columns."""
    penalties = read_penalties(options, model.taxonomy)
    values = options.values(DecodeOptions)
    values["penalties"] = penalties.fingerprint if penalties else options.penalties
    key, cache = tuple(values.values()), model._predictors
    if (predictor := cache.get(key)) is None:
        predictor = build_predictor(model, options, penalties).calibrated(model.held_out)
        if len(cache) >= _MAX_CACHED_PREDICTORS:
            cache.clear()
        cache[key] = predictor
    return predictor


def with_encoder_at(model: Model, name: str | None) -> Model:
    """Have a model take its sentence encoder from the hub id or folder `name`, if one is given."""
    if not name:
        return model
    encoder = encoder_of(model.featuriser)
    if encoder is None:
        raise InputError("The model was trained without --embed. Drop it.")
    # The name of training means the recorded revision, and not the hub's latest.
    if name == model.training.options.get("embed") and not os.path.isdir(name):
        return model
    return replace(model, featuriser=with_encoder(model.featuriser, encoder.moved_to(name)))


def is_one_row(model: Model, value: Any) -> bool:
    """Return whether `value` can only be one row of a model's input, and not a sequence of rows."""
    if arrays.is_dict_of_columns(value, model._is_vector):
        return False
    if arrays.is_named_row(value, model.columns) or arrays.is_spark_vector(value):
        return True
    is_numbers = isinstance(value, pd.Series) and value.dtype.kind in "fiub" and len(value) > 0
    return is_numbers and model._reads_one_vector
