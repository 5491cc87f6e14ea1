"""Preparing a predictor whose expectations have been checked against labelled rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hierspark.compute.reduction import merge_all
from hierspark.errors import InputError
from hierspark.labels.counts import LabelCodes
from hierspark.model.classifier import Model
from hierspark.model.external_scores import predictor_from_scores
from hierspark.model.prediction import NEEDS_HELD_OUT_ROWS, BatchPredictor
from hierspark.model.reference import ReferenceRows
from hierspark.options.steps import LossOptions
from hierspark.options.unlabelled import ReferenceOptions
from hierspark.spark.labels.counting import count_labels, label_of, usable_rows
from hierspark.spark.labels.marginals import read_reference
from hierspark.spark.prediction.predictor import Predictor, scores_column
from hierspark.spark.runtime import arrow
from hierspark.spark.runtime.arrow import Columns
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.runtime.pickled_records import Keyed, to_records, total
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy import Taxonomy

T = TypeVar("T")
_MIN_ROWS, _MAX_ROWS = 30, 20_000
_BUCKETS = 2**30
_MANY_TASKS = 2**31


def calibrated_predictor(
    cluster: Cluster,
    df: DataFrame,
    labelled: DataFrame | None,
    source: Model | Taxonomy,
    options: ReferenceOptions,
) -> tuple[Predictor, Nodes]:
    """Prepare to predict `df`, calibrated on `labelled` rows or else on the model's own.

    Parameters
    ----------
    cluster : Cluster
    df : DataFrame
        The rows to predict.
    labelled : DataFrame or None
        The rows of ``--reference``.
    source : Model or Taxonomy
        The model or, for ``--scores-col``, just the taxonomy.
    options : ReferenceOptions

    Returns
    -------
    predictor : Predictor
    nodes : Nodes
        The counts that weigh the loss: the model's, ``--marginals``, or the reference's.
    """
    if labelled is None:
        assert isinstance(source, Model)
        if not source.held_out:
            raise InputError(
                f"An estimate {NEEDS_HELD_OUT_ROWS}, or give labelled --reference rows."
            )
        return Predictor.of_model(df, source, options), Nodes.plain(source.marginals)

    taxonomy = source.taxonomy if isinstance(source, Model) else source
    counts = count_labels(cluster, labelled, taxonomy, options)
    if (n_rows := counts.rows["used"]) < _MIN_ROWS:
        raise InputError(f"--reference has {n_rows} labelled row(s). Give at least {_MIN_ROWS}.")
    labelled = usable_rows(labelled, label_of(labelled, options), counts)
    if isinstance(source, Model):
        nodes = Nodes.plain(source.marginals if source.marginals.rows else source.scorer.marginals)
        predictor, on_labelled = (Predictor.of_model(d, source, options) for d in (df, labelled))
    else:
        stored = read_reference(cluster.spark, taxonomy, LossOptions(marginals=options.marginals))
        nodes = stored or Nodes.plain(counts.marginals)
        batch_predictor = predictor_from_scores(taxonomy, stored, options, stand_in=nodes)
        predictor, on_labelled = (
            Predictor(d, [scores_column(d, options)], batch_predictor) for d in (df, labelled)
        )
    if n_rows > _MAX_ROWS:
        bucket = F.pmod(row_hash(on_labelled.inputs, options.seed), F.lit(_BUCKETS))
        on_labelled = replace(
            on_labelled, df=labelled.where(bucket < _MAX_ROWS / n_rows * _BUCKETS)
        )
    with cluster.stage("Scoring the reference rows"):
        label = label_of(labelled, options)
        rows = sum_batches(cluster, on_labelled, [label], partial(_score, counts.codes))
    if rows is None:
        raise InputError("The rows of --reference are nearly all the same. Give varied ones.")
    return replace(predictor, batch_predictor=predictor.batch_predictor.calibrated(rows)), nodes


def sum_batches(
    cluster: Cluster,
    predictor: Predictor,
    extra: Sequence[Column],
    function: Callable[[BatchPredictor, list[pa.Array], list[pa.Array]], T],
) -> T | None:
    """Merge ``function(batch predictor, extra columns, inputs)`` over all batches, if any."""
    broadcast = cluster.broadcast((function, predictor.batch_predictor))
    n_extra = len(extra)

    def task(batches: Iterator[Columns]) -> Keyed:
        function, batch_predictor = broadcast.get()
        result = merge_all(
            function(batch_predictor, list(batch[:n_extra]), list(batch[n_extra:]))
            for batch in arrow.slices(batches, batch_predictor.batch_rows)
        )
        if result is not None:
            yield 0, result

    source = arrow.select(predictor.df, [*extra, *predictor.inputs])
    return total(to_records(source, task), _MANY_TASKS)


def row_hash(values: Sequence[Column], seed: int) -> Column:
    """Hash the seed and some columns, unrelated to the hashes of folds, splits and blocks."""
    return F.xxhash64(F.lit("sample"), F.lit(seed).cast("long"), *values)


def _score(
    codes: LabelCodes, predictor: BatchPredictor, extra: list[pa.Array], inputs: list[pa.Array]
) -> ReferenceRows:
    labels, scores = codes.encode(extra[0]), predictor.choose(predictor.read(inputs)).scores
    return ReferenceRows.of(scores, labels.closed[labels.code], predictor.taxonomy)
