"""Summing what a model expects of every row, in one pass."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import functions as F

from hierspark.errors import InputError
from hierspark.evaluation.monitoring import ESTIMATES, MonitorSums
from hierspark.model.prediction import BatchPredictor
from hierspark.model.reliability import sum_by_node
from hierspark.options.unlabelled import MonitorOptions
from hierspark.spark.evaluation.examples import decode_text, example_text
from hierspark.spark.prediction.predictor import Predictor
from hierspark.spark.runtime import columns
from hierspark.spark.runtime.cluster import Cluster
from hierspark.spark.unlabelled.reference import row_hash, sum_batches


def sum_expectations(
    cluster: Cluster, predictor: Predictor, options: MonitorOptions
) -> MonitorSums:
    """Predict every row of the predictor's DataFrame, and keep only sums and a few examples."""
    df = predictor.df
    has_id = options.id_col != "id" or columns.lookup(df, "id")
    row_id = columns.as_text(df, options.id_col, "id_col") if has_id else F.lit(None).cast("string")
    text = example_text(df, options.text_col or predictor.text_cols)
    slices = [columns.as_text(df, name, "slice_col") for name in options.slice_col]
    extra = [row_hash([row_id, text], options.seed), row_id, text, *slices]
    with cluster.stage("Predicting"):
        sums = sum_batches(
            cluster, predictor, extra, partial(_sum_batch, bool(predictor.text_cols))
        )
    if sums is None:
        raise InputError("The input has no rows. Check --input and --where.")
    examples = sums.examples.assign(text=sums.examples["text"].map(decode_text))
    return replace(sums, examples=examples)


def _sum_batch(
    has_text: bool, predictor: BatchPredictor, extra: list[pa.Array], inputs: list[pa.Array]
) -> MonitorSums:
    assert predictor.reliability is not None
    hashes, ids, texts, *slices = extra
    features = predictor.read(inputs)
    predicted = predictor.choose(features)
    closed = predicted.closed(predictor.taxonomy)
    expected = predictor.expect(predicted, closed)

    estimates = expected.loss, expected.accuracy, expected.business_loss
    is_novel = expected.label_probability < predictor.reliability.doubtful
    values = pd.DataFrame(dict(zip(ESTIMATES, estimates, strict=True)))
    # A text of unknown words has no features. In a table, a row of zeros is ordinary.
    values["novel"] = is_novel | (has_text & (features.getnnz(axis=1) == 0))
    keys = [column.to_numpy(zero_copy_only=False) for column in slices]

    shown = MonitorSums.worth_showing(hashes.to_numpy(), expected.loss)
    examples = {
        "hash": hashes.to_numpy()[shown],
        "id": pd.Series(ids.take(shown).to_numpy(zero_copy_only=False), dtype=object),
        "text": pd.Series(texts.take(shown).to_numpy(zero_copy_only=False), dtype=object),
        "prediction": np.asarray(predicted.nodes)[predicted.offsets[1:] - 1][shown],
        "label": expected.label[shown],
        "expected_loss": expected.loss[shown],
    }
    by_node = sum_by_node(predictor.forecaster, expected, closed)
    by_segment = MonitorSums.sum_segments(values, keys)
    return MonitorSums(by_segment, by_node, pd.DataFrame(examples)).checked()
