"""Choosing the node texts that training can afford, and turning them into training rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.errors import InputError
from hierspark.features.blocks import FeatureBlock, Featuriser, featurise_texts
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.node_rows import NodeRows, has_node_texts, with_node_rows
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.loss.exact_costs import ExactCosts
from hierspark.loss.penalties import Penalties
from hierspark.options.training import TrainOptions
from hierspark.spark.training.trials import Trials
from hierspark.taxonomy import Taxonomy

# Every task may receive all the node rows, and an embedding makes each of them large.
_MAX_TEXTS, _MAX_EMBEDDED_TEXTS = 100_000, 30_000
_NEGLIGIBLE_WORK = 2e7  # pairs of a row and a built-in classifier: a few seconds
_LACK_COSTS = (
    "The taxonomy's own texts were not used, since the given costs do not cover them. So leaves "
    "without rows cannot be predicted."
)


def can_learn_from_taxonomy(taxonomy: Taxonomy, options: TrainOptions) -> bool:
    """Return whether the taxonomy's own texts are enough for a model, if no row has a label."""
    reads_rows = options.features_col or options.weight_col or options.costs_from
    return _allows_node_texts(options) and not reads_rows and has_node_texts(taxonomy)


def choose_node_rows(marginals: Marginals, options: TrainOptions) -> tuple[NodeRows, list[str]]:
    """Return the node texts to learn from, and notes for the user about any that are left out."""
    is_tuned = Trials.are_possible(marginals) and not (options.c and options.temperature)
    # Without held-out rows to judge them, ids get no benefit of the doubt.
    if not (_allows_node_texts(options) and (is_tuned or has_node_texts(marginals.taxonomy))):
        is_missed = _wants_node_texts(options) and has_node_texts(marginals.taxonomy)
        return NodeRows(np.zeros(0, np.int32), np.zeros(0, object)), [_LACK_COSTS] * is_missed
    node_rows, notes = NodeRows.of(marginals), []
    is_new = marginals.direct_count[node_rows.nodes] == 0
    if marginals.rows and is_new.any():
        with_new = with_node_rows(marginals, node_rows.counts(marginals.taxonomy))
        if options.learner == "cost-svm" or not options.has_built_in_base:
            is_affordable = _n_labels(with_new) <= 2 * _n_labels(marginals)
        else:
            is_affordable = _work(with_new) <= max(2 * _work(marginals), _NEGLIGIBLE_WORK)
        if not is_affordable:
            n_new = len(np.unique(node_rows.nodes[is_new]))
            notes.append(
                f"{n_new:,} leaves have no rows. Learning them from their names would more than "
                "double the work, so they cannot be predicted. Label a row for those that matter."
            )
            node_rows, is_new = node_rows.take(~is_new), is_new[~is_new]
    if not (marginals.rows or node_rows):
        raise InputError("No row has a label, and no leaf has a name in words. Check --names.")
    limit = _MAX_EMBEDDED_TEXTS if options.embed else _MAX_TEXTS
    if len(node_rows) > limit:
        notes.append(f"Only {limit:,} of the taxonomy's {len(node_rows):,} texts were used.")
        rank_in_node = np.arange(len(node_rows)) - np.searchsorted(node_rows.nodes, node_rows.nodes)
        node_rows = node_rows.take(np.sort(np.lexsort((rank_in_node, is_new))[:limit]))
    return node_rows, notes


def _allows_node_texts(options: TrainOptions) -> bool:
    """Return whether node texts are wanted, and the learner could be given costs for them."""
    lacks_costs = options.costs_col or (options.learner == "cost-svm" and options.costs_from)
    return _wants_node_texts(options) and not lacks_costs


def _wants_node_texts(options: TrainOptions) -> bool:
    return options.node_text == "auto" and bool(options.text_col)


def _n_labels(marginals: Marginals) -> int:
    return int(np.count_nonzero(marginals.direct_count))


def _work(marginals: Marginals) -> float:
    """Count the pairs of a node's classifier and a row that it trains on."""
    return marginals.parents_count[marginals.count > 0].sum()


@dataclass(frozen=True)
class NodeTextRows:
    """Featurised node texts.

    Attributes
    ----------
    batch : TrainingBatch
        A row for each text.
    vectors : tuple of csr_matrix of shape (n_nodes, n_features)
        The sum of each node's rows at unit length: its terms, and then any embedding.
    """

    batch: TrainingBatch
    vectors: tuple[sparse.csr_matrix, ...]

    @staticmethod
    def of(
        node_rows: NodeRows,
        marginals: Marginals,
        featuriser: Featuriser,
        blocks: Sequence[FeatureBlock],
        options: TrainOptions,
        penalties: Penalties | None,
    ) -> NodeTextRows:
        """Featurise `node_rows` on the driver, to join the real rows that `marginals` count.

        `penalties` are those of the cost matrix of ``--costs-from``.
        """
        taxonomy, nodes = marginals.taxonomy, node_rows.nodes
        features = featurise_texts(featuriser, pa.array(node_rows.texts, pa.string()))
        one_hot = sparse.identity(len(taxonomy), bool, "csr")[nodes]
        batch = TrainingBatch.of(features, nodes)
        if not marginals.is_single_path:
            batch = replace(batch, sets=one_hot)
        if options.costs_from:  # the stored matrix has no rows for them
            counted = with_node_rows(marginals, node_rows.counts(taxonomy))
            weights = EdgeWeights.of(counted, leave_one_out=True).priced(penalties)
            batch = replace(batch, costs=ExactCosts(weights, "calibrated").path(nodes))
        sums = (one_hot.T.astype(np.float32) @ features).tocsr()
        kinds = np.repeat([b.kind for b in blocks], [len(b.features) for b in blocks])
        masks = (kinds == kind for kind in ("text", "embedding"))
        vectors = tuple(_unit_rows(sums, mask) for mask in masks if mask.any())
        return NodeTextRows(batch, vectors)


def _unit_rows(matrix: sparse.csr_matrix, columns: np.ndarray) -> sparse.csr_matrix:
    """Zero the columns outside a mask, and scale each row that is left to unit length."""
    kept = matrix @ sparse.diags(np.float32(columns))
    lengths = np.sqrt(kept.multiply(kept).sum(axis=1).A1)
    return (sparse.diags(1 / np.where(lengths, lengths, 1)) @ kept).sorted_indices()
