"""The first pass over the cells: every sum that a value or an explanation needs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hierspark.evaluation.grouped_counts import CONFIDENCE_BINS, GroupedCounts, Pairs
from hierspark.evaluation.metrics import metric
from hierspark.labels.label_sets import LabelSets, factorise

MAX_CONFUSIONS = 10_000


@dataclass(frozen=True)
class Confusions:
    """The mistakes of largest |loss|: label, prediction (null if invalid), rows and loss."""

    table: pa.Table

    @staticmethod
    def of(
        label: np.ndarray, prediction: np.ndarray, rows: np.ndarray, loss: np.ndarray
    ) -> Confusions:
        """From a row for each mistake."""
        texts = {
            "label": pa.array(label, pa.string()),
            "prediction": pa.array(prediction, pa.string()),
        }
        table = pa.table({**texts, "rows": rows.round().astype(np.int64), "loss": loss})
        keys = [("size", "ascending"), ("label", "ascending"), ("prediction", "ascending")]
        ranked = table.append_column("size", pa.array(-np.abs(loss).round(9))).sort_by(keys)
        return Confusions(ranked.select(table.column_names)[:MAX_CONFUSIONS])

    def merged(self, other: Confusions) -> Confusions:
        """Of both parts."""
        both = pa.concat_tables([self.table, other.table]).group_by(["label", "prediction"])
        sums = both.aggregate([("rows", "sum"), ("loss", "sum")])
        names = "label", "prediction", "rows_sum", "loss_sum"
        return Confusions.of(*(sums[name].to_numpy() for name in names))


@dataclass(frozen=True)
class ClassifierSums:
    """One classifier's sums, all weighted but `answers`.

    Attributes
    ----------
    numerators, denominators : (metrics, segments)
    shared, missed, wrong : (nodes,) the rows for which each node is so
    edge_loss : (nodes,) the loss paid at the edge above each node
    subtree_loss : (nodes,) the loss of the rows that hold each node
    answers : (nodes,) the rows whose prediction holds each node
    curve : (4, confidence bins) weight, weight on the truth's path, information claimed, and the
        change in loss from answering the root instead
    """

    numerators: np.ndarray
    denominators: np.ndarray
    shared: np.ndarray
    missed: np.ndarray
    wrong: np.ndarray
    edge_loss: np.ndarray
    subtree_loss: np.ndarray
    answers: np.ndarray
    curve: np.ndarray
    confusions: Confusions


@dataclass(frozen=True)
class Sums:
    """The rows in each segment, each classifier's sums, and what changed in each comparison."""

    rows: np.ndarray
    classifiers: list[ClassifierSums]
    changes: list[Confusions]


def tally(cells: GroupedCounts, metrics: list[str], comparisons: list[tuple[int, int]]) -> Sums:
    """Sum one part of the cells."""
    classifiers = [_tally_classifier(cells, j, metrics) for j in range(len(cells.pairs))]
    return Sums(cells.segment_rows, classifiers, [_change(cells, *pair) for pair in comparisons])


def _tally_classifier(cells: GroupedCounts, j: int, metrics: list[str]) -> ClassifierSums:
    pairs = cells.pairs[j]
    outcomes, weight = pairs.outcomes, pairs.total_weight
    difference, edges = outcomes.difference, outcomes.weights
    ratios = (np.broadcast_arrays(*metric(name).ratio(outcomes)) for name in metrics)
    sums = np.array([[pairs.weight @ part for part in ratio] for ratio in ratios])
    missed, loss = difference.missed.T @ weight, weight * outcomes.loss
    mistakes = np.flatnonzero(outcomes.is_mistake)
    return ClassifierSums(
        numerators=sums[:, 0],
        denominators=sums[:, 1],
        shared=difference.shared.T @ weight,
        missed=missed,
        wrong=difference.wrong.T @ weight,
        edge_loss=missed * edges.held + edges.of_wrong(difference.wrong).T @ weight,
        subtree_loss=outcomes.truth.T @ loss,
        answers=outcomes.predicted.T @ pairs.rows,
        curve=_curve(cells, j),
        confusions=_largest(
            cells.labels, cells.predictions[j].text,
            *(part[mistakes] for part in (pairs.label, pairs.prediction, pairs.rows, loss)),
        ),
    )  # fmt: skip


def _curve(cells: GroupedCounts, j: int) -> np.ndarray:
    if f"confidence_{j}" not in cells.table.column_names:
        return np.zeros((4, CONFIDENCE_BINS + 1))
    outcomes, of_cell = cells.pairs[j].outcomes, cells.pairs[j].of_cell
    parts = outcomes.information
    values = (
        np.ones_like(parts.wrong),
        outcomes.nodes.wrong == 0,
        parts.shared + parts.wrong,
        parts.shared - parts.wrong,
    )
    bins, weight = (cells.table[name].to_numpy() for name in (f"confidence_{j}", "weight"))
    return np.array([np.bincount(bins, weight * v[of_cell], CONFIDENCE_BINS + 1) for v in values])


def _change(cells: GroupedCounts, challenger: int, other: int) -> Confusions:
    """For each mistake, the challenger's rows and loss less the other's."""
    texts = np.concatenate([cells.predictions[j].text for j in (challenger, other)])
    encoded = pa.array(texts, pa.string()).dictionary_encode(null_encoding="encode")
    codes = np.split(encoded.indices.to_numpy(), [len(cells.predictions[challenger].text)])

    def signed(pairs: Pairs, code: np.ndarray, sign: int) -> list[np.ndarray]:
        key = pairs.label * len(texts) + code[pairs.prediction]
        parts = key, sign * pairs.rows, sign * pairs.total_weight * pairs.outcomes.loss
        return [part[pairs.outcomes.is_mistake] for part in parts]

    sides = signed(cells.pairs[challenger], codes[0], 1), signed(cells.pairs[other], codes[1], -1)
    keys, rows, loss = map(np.concatenate, zip(*sides, strict=True))
    distinct, code = factorise(keys)
    label, prediction = np.divmod(distinct, max(len(texts), 1))
    rows, loss = (np.bincount(code, part, len(distinct)).astype(float) for part in (rows, loss))
    return _largest(cells.labels, encoded.dictionary.to_numpy(False), label, prediction, rows, loss)


def _largest(
    labels: LabelSets,
    texts: np.ndarray,
    label: np.ndarray,
    prediction: np.ndarray,
    rows: np.ndarray,
    loss: np.ndarray,
) -> Confusions:
    size = np.abs(loss)
    least = (
        np.partition(size, -MAX_CONFUSIONS)[-MAX_CONFUSIONS] if len(size) > MAX_CONFUSIONS else 0
    )
    top = size >= least
    return Confusions.of(labels.text[label[top]], texts[prediction[top]], rows[top], loss[top])
