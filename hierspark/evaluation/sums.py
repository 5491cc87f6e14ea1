"""The sums over rows from which the metrics and the explanations are computed.

Each class here is the result for one part of the input, and the results of two parts can be merged.

A row's label and prediction are taken with all their ancestors. A node is then *shared* if it is in
both, *missed* if it is only true, and *wrong* if it is only predicted. A *segment* is a set of rows
that gets its own metrics: segment 0 is all rows, and slices follow.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.evaluation.grouped_counts import CONFIDENCE_BINS, GroupedCounts, Pairs
from hierspark.evaluation.metrics import divide, metric
from hierspark.evaluation.penalised_nodes import PenalisedSums
from hierspark.evaluation.rankings import sum_edges_paid
from hierspark.evaluation.unknown_predictions import UnknownPredictions
from hierspark.labels.label_sets import factorise

MAX_CONFUSIONS = 10_000


@dataclass(frozen=True)
class Confusions:
    """The `MAX_CONFUSIONS` mistaken (label, prediction) pairs with the largest absolute loss.

    Attributes
    ----------
    table : pyarrow.Table
        `label`, `prediction` (null if invalid), `rows` and their total `loss`, largest first.
    """

    table: pa.Table

    @staticmethod
    def of(
        label: np.ndarray, prediction: np.ndarray, rows: np.ndarray, loss: np.ndarray
    ) -> Confusions:
        """Keep the largest of some distinct pairs. Ties are broken by label and prediction."""
        columns = {
            "label": pa.array(label, pa.string()),
            "prediction": pa.array(prediction, pa.string()),
            "rows": rows.round().astype(np.int64),
            "loss": loss,
        }
        table = pa.table({**columns, "size": np.abs(loss).round(9)})
        order = [("size", "descending"), ("label", "ascending"), ("prediction", "ascending")]
        return Confusions(table.sort_by(order).select(list(columns))[:MAX_CONFUSIONS])

    def merged(self, other: Confusions) -> Confusions:
        """Combine the confusions of two parts."""
        both = pa.concat_tables([self.table, other.table]).group_by(["label", "prediction"])
        sums = both.aggregate([("rows", "sum"), ("loss", "sum")])
        names = "label", "prediction", "rows_sum", "loss_sum"
        return Confusions.of(*(sums[name].to_numpy() for name in names))


@dataclass(frozen=True)
class ClassifierSums:
    """One classifier's sums over rows. All but the numbers of rows use the row weights.

    Attributes
    ----------
    numerators, denominators : ndarray of shape (n_metrics, n_segments)
    shared, missed, wrong : ndarray of shape (n_nodes,)
        The weight of the rows in which each node is shared, missed or wrong.
    edge_loss : ndarray of shape (n_nodes,)
        The loss paid at the edge above each node.
    subtree_loss : ndarray of shape (n_nodes,)
        The loss of the rows whose label is at or below each node.
    predicted_rows : ndarray of shape (n_nodes,)
        The number of rows whose prediction is at or below each node.
    by_confidence : ndarray of shape (4, CONFIDENCE_BINS + 1)
        For each confidence bin: the weight of its rows, the weight of those with no wrong node,
        the predicted information, and the loss that predicting the root instead would add.
    excess_confidence : ndarray of shape (CONFIDENCE_BINS + 1,)
        For each confidence bin: the weight of the rows that the confidences expect to be right,
        less the weight of those that are: valid, and with no wrong node.
    confusions : Confusions
    penalised : PenalisedSums
    set_rows : float
        The number of rows whose prediction has several most specific nodes.
    paid_by_best : sparse matrix of shape (n_ranks, n_nodes)
        For each K, the weight of the rows whose best of K entries misses or wrongly claims a node.
    """

    numerators: np.ndarray
    denominators: np.ndarray
    shared: np.ndarray
    missed: np.ndarray
    wrong: np.ndarray
    edge_loss: np.ndarray
    subtree_loss: np.ndarray
    predicted_rows: np.ndarray
    by_confidence: np.ndarray
    excess_confidence: np.ndarray
    confusions: Confusions
    penalised: PenalisedSums
    set_rows: float
    paid_by_best: sparse.csr_matrix

    def node_f1(self, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute each node's F1 and its denominator, 2·shared + missed + wrong.

        They are NaN and 0 for a node that is never true or predicted, or is 0 in `counted`.
        """
        denominator = (2 * self.shared + self.missed + self.wrong) * counted
        return divide(2 * self.shared, denominator), denominator


@dataclass(frozen=True)
class Sums:
    """The sums of all classifiers.

    Attributes
    ----------
    segment_rows : ndarray of shape (n_segments,)
        The number of rows in each segment.
    classifiers : list of ClassifierSums
        For each classifier, and then each baseline.
    changes : list of Confusions
        For each comparison, the first classifier's rows and loss less the second's.
    unknown : list of UnknownPredictions
        For each classifier.
    """

    segment_rows: np.ndarray
    classifiers: list[ClassifierSums]
    changes: list[Confusions]
    unknown: list[UnknownPredictions]


def compute_sums(
    groups: GroupedCounts, metric_names: list[str], comparisons: list[tuple[int, int]]
) -> Sums:
    """Sum one part of the input. Each comparison is the positions of two classifiers."""
    classifiers = [_sum_classifier(groups, j, metric_names) for j in range(len(groups.pairs))]
    changes = [_subtract_confusions(groups, *comparison) for comparison in comparisons]
    return Sums(groups.segment_rows, classifiers, changes, groups.unknown)


def _sum_classifier(groups: GroupedCounts, j: int, metric_names: list[str]) -> ClassifierSums:
    pairs = groups.pairs[j]
    outcomes, weight = pairs.outcomes, pairs.total_weight
    difference, edge_weights = outcomes.difference, outcomes.weights
    ratios = (np.broadcast_arrays(*metric(name).ratio(outcomes)) for name in metric_names)
    ratio_sums = np.array([[pairs.weight @ term for term in ratio] for ratio in ratios])
    missed = difference.missed.T @ weight
    loss = weight * outcomes.loss
    is_set = groups.predictions[j].distinct.getnnz(axis=1) > 1
    return ClassifierSums(
        numerators=ratio_sums[:, 0],
        denominators=ratio_sums[:, 1],
        shared=difference.shared.T @ weight,
        missed=missed,
        wrong=difference.wrong.T @ weight,
        edge_loss=missed * edge_weights.held + edge_weights.of_wrong(difference.wrong).T @ weight,
        subtree_loss=outcomes.truth.T @ loss,
        predicted_rows=outcomes.predicted.T @ pairs.rows,
        by_confidence=_sum_by_confidence(groups, j),
        excess_confidence=_sum_excess_confidence(groups, j),
        confusions=_sum_confusions(groups, j, loss),
        penalised=PenalisedSums.of(pairs),
        set_rows=float(pairs.rows @ is_set[pairs.prediction]),
        paid_by_best=sum_edges_paid(outcomes, weight),
    )


def _sum_confusions(groups: GroupedCounts, j: int, loss: np.ndarray) -> Confusions:
    """Find the costliest mistakes of classifier `j`, from the total `loss` of each of its pairs."""
    pairs, texts = groups.pairs[j], groups.predictions[j].text
    columns = pairs.label, pairs.prediction, pairs.rows, loss
    label, prediction, rows, loss = (column[pairs.outcomes.is_mistake] for column in columns)
    if pairs.outcomes.best is not None and len(label):  # rankings may share their first entry
        keys, position = factorise(label * len(texts) + prediction)
        label, prediction = np.divmod(keys, len(texts))
        rows, loss = np.bincount(position, rows), np.bincount(position, loss)
    kept = _is_among_largest(loss)
    labels = groups.labels.text[label[kept]]
    return Confusions.of(labels, texts[prediction[kept]], rows[kept], loss[kept])


def _sum_by_confidence(groups: GroupedCounts, j: int) -> np.ndarray:
    """Compute `ClassifierSums.by_confidence`, which is 0 for a classifier without confidences."""
    if f"confidence_{j}" not in groups.table.column_names:
        return np.zeros((4, CONFIDENCE_BINS + 1))
    pairs = groups.pairs[j]
    nats = pairs.outcomes.information
    terms = (
        np.ones_like(nats.wrong),
        pairs.outcomes.counts.wrong == 0,
        nats.shared + nats.wrong,
        nats.shared - nats.wrong,
    )
    bins, weight = (groups.table[name].to_numpy() for name in (f"confidence_{j}", "weight"))
    weighted = (weight * term[pairs.pair_of_group] for term in terms)
    return np.array([np.bincount(bins, term, CONFIDENCE_BINS + 1) for term in weighted])


def _sum_excess_confidence(groups: GroupedCounts, j: int) -> np.ndarray:
    """Compute `ClassifierSums.excess_confidence`, which is 0 without confidences."""
    if f"confidence_{j}" not in groups.table.column_names:
        return np.zeros(CONFIDENCE_BINS + 1)
    pairs = groups.pairs[j]
    is_right = (pairs.outcomes.counts.wrong == 0) & ~pairs.outcomes.invalid
    names = f"confidence_{j}", f"expected_right_{j}", "weight"
    bins, expected, weight = (groups.table[name].to_numpy() for name in names)
    return np.bincount(bins, expected - weight * is_right[pairs.pair_of_group], CONFIDENCE_BINS + 1)


def _subtract_confusions(groups: GroupedCounts, first: int, second: int) -> Confusions:
    """For each mistaken pair, subtract the second classifier's rows and loss from the first's."""
    # Each classifier numbers its predictions differently, so both get common codes.
    first_texts, second_texts = groups.predictions[first].text, groups.predictions[second].text
    texts = pa.array(np.concatenate([first_texts, second_texts]), pa.string())
    encoded = texts.dictionary_encode(null_encoding="encode")
    first_codes, second_codes = np.split(encoded.indices.to_numpy(), [len(first_texts)])
    radix = max(len(texts), 1)

    def signed_mistakes(pairs: Pairs, codes: np.ndarray, sign: int) -> list[np.ndarray]:
        key = pairs.label * radix + codes[pairs.prediction]
        columns = key, sign * pairs.rows, sign * pairs.total_weight * pairs.outcomes.loss
        return [column[pairs.outcomes.is_mistake] for column in columns]

    added = signed_mistakes(groups.pairs[first], first_codes, 1)
    subtracted = signed_mistakes(groups.pairs[second], second_codes, -1)
    keys, rows, loss = map(np.concatenate, zip(added, subtracted, strict=True))
    distinct_keys, position = factorise(keys)
    rows = np.bincount(position, rows, len(distinct_keys)).astype(float)
    loss = np.bincount(position, loss, len(distinct_keys)).astype(float)
    kept = _is_among_largest(loss)
    label, prediction = np.divmod(distinct_keys[kept], radix)
    prediction_text = encoded.dictionary.to_numpy(zero_copy_only=False)[prediction]
    return Confusions.of(groups.labels.text[label], prediction_text, rows[kept], loss[kept])


def _is_among_largest(loss: np.ndarray) -> np.ndarray:
    """Mark the `MAX_CONFUSIONS` largest absolute losses and their ties, so few need sorting."""
    size = np.abs(loss)
    if len(size) <= MAX_CONFUSIONS:
        return size >= 0
    return size >= np.partition(size, -MAX_CONFUSIONS)[-MAX_CONFUSIONS]
