"""Decoding under penalties: the prediction of least expected business loss.

`scores` and its *entries* are as in `decoding`. Missing the node v costs A_v, and claiming it
wrongly costs B_v. So predicting v has the expected *gain* A_v P(v | x) − B_v (1 − P(v | x)), and
the best prediction has the largest sum of gains over its nodes and their ancestors. A node with a
negative gain can be worth passing for one below it, so a greedy descent does not find that.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hierspark.compute.closure import max_weight_closure
from hierspark.compute.csr import entry_rows
from hierspark.labels.label_sets import most_specific
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.scorer import parent_entries
from hierspark.loss.penalties import MISSED, WRONG, Penalties
from hierspark.model.decoding import Decoder, argmax_by_group, path_sums
from hierspark.model.set_decoding import UNDECIDED, SetDecoder

_MIN_WEIGHT = 1e-9  # so that an edge that weighs nothing is taken where a light one would be


@dataclass(frozen=True)
class Prices:
    """A_v as `missed` and B_v as `wrong`, each of shape (n_nodes,)."""

    missed: np.ndarray
    wrong: np.ndarray

    @staticmethod
    def of(marginals: Marginals, penalties: Penalties) -> Prices:
        """Price the edge weights of `marginals`."""
        weight = np.maximum(marginals.edge_weight, _MIN_WEIGHT)
        weight[0] = 0
        return Prices(penalties.price(MISSED, weight), penalties.price(WRONG, weight))

    def gains(self, p: np.ndarray, nodes: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Compute the expected gain of predicting `nodes`, whose probabilities are `p`."""
        p = p.astype(np.float64)
        return self.missed[nodes] * p - self.wrong[nodes] * (1 - p)

    def losses(self, truth: sparse.csr_matrix, predicted: sparse.csr_matrix) -> np.ndarray:
        """Compute each row's business loss, from its true and predicted closed sets."""
        return (truth > predicted) @ self.missed + (predicted > truth) @ self.wrong


@dataclass(frozen=True, kw_only=True)
class PricedDecoder(Decoder):
    """A `Decoder` of the node of a tree with the least expected business loss.

    `threshold`, `min_mass` and `leaves_only` limit the nodes among which it chooses.
    """

    prices: Prices

    def decode(self, scores: sparse.csr_matrix) -> np.ndarray:
        """Return each row's best node or, if that may lie below the scored nodes, one there.

        The caller then finds no score for it, and searches wider. The gain below a subtree of
        probability P is at most P times its largest sum of A, less 1 − P times its least sum of B.
        For P = 0 that is exact, so a search of everything settles every row.
        """
        parent_entry, gain = self._path_gains(scores)
        max_missed, min_wrong, cheapest = (values[scores.indices] for values in self._below)
        p = scores.data.astype(np.float64)
        bound = np.where(cheapest >= 0, gain + p * max_missed - (1 - p) * min_wrong, -np.inf)
        bound[parent_entry[scores.indices > 0]] = -np.inf  # their children are scored
        gain[~self._is_answer[scores.indices]] = -np.inf
        best = argmax_by_group(np.maximum(gain, bound), scores.indptr)
        return np.where(bound[best] > gain[best], cheapest[best], scores.indices[best])

    def best_scored(self, scores: sparse.csr_matrix) -> np.ndarray:
        """Return each row's best node among those that were scored."""
        _, gain = self._path_gains(scores)
        gain[~self._is_answer[scores.indices]] = -np.inf
        return scores.indices[argmax_by_group(gain, scores.indptr)]

    def _path_gains(self, scores: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
        """Return each entry's parent entry, and its path's gain: −∞ below the threshold."""
        taxonomy = self.marginals.taxonomy
        parent_entry = parent_entries(scores, taxonomy)
        gains = self.prices.gains(scores.data, scores.indices)
        gains[(scores.data < np.float32(self.threshold or 0)) & (scores.indices > 0)] = -np.inf
        return parent_entry, path_sums(gains, parent_entry, taxonomy.depth[scores.indices])

    @cached_property
    def _is_answer(self) -> np.ndarray:
        return self.is_label if self.leaves_only else self.is_allowed

    @cached_property
    def _below(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Over the paths from each node down to a possible answer: the largest sum of A, the least
        sum of B, and the end of that path. Without such a path, they are 0, 0 and −1.
        """
        taxonomy, prices = self.marginals.taxonomy, self.prices
        max_missed, min_wrong = np.zeros((2, len(taxonomy)))
        cheapest = np.full(len(taxonomy), -1)
        for level in reversed(taxonomy.levels[1:]):
            nodes = level[self._is_answer[level] | (cheapest[level] >= 0)]
            parents, stops = taxonomy.parent[nodes], self._is_answer[nodes]
            np.maximum.at(max_missed, parents, prices.missed[nodes] + max_missed[nodes])
            wrong = prices.wrong[nodes] + np.where(stops, 0, min_wrong[nodes])
            order = np.lexsort((wrong, parents))
            first = order[np.diff(parents[order], prepend=-1) != 0]
            min_wrong[parents[first]] = wrong[first]
            cheapest[parents[first]] = np.where(stops, nodes, cheapest[nodes])[first]
        return max_missed, min_wrong, cheapest


@dataclass(frozen=True, kw_only=True)
class PricedSetDecoder(SetDecoder):
    """A `SetDecoder` of the set, or the node of a DAG, with the least expected business loss.

    It chooses among the nodes that are at least as probable as `threshold`.
    """

    prices: Prices

    @cached_property
    def floor(self) -> float:
        """The least probability at which any node has a positive gain."""
        missed, wrong = self.prices.missed[self.is_allowed], self.prices.wrong[self.is_allowed]
        pays = missed > 0
        break_even = (wrong[pays] / (missed + wrong)[pays]).min(initial=0.5)
        return 0.999 * max(break_even, self.threshold)  # with room for rounding

    def closed(self, scores: sparse.csr_matrix) -> sparse.csr_matrix:
        """Return a boolean matrix of each row's closed set with the largest gain."""
        taxonomy, gains = self.marginals.taxonomy, self._gains(scores.data, scores.indices)
        pays = (gains > 0) | (scores.indices == 0)
        paying = sparse.csr_matrix(
            (pays, scores.indices.copy(), scores.indptr.copy()), scores.shape
        )
        paying.eliminate_zeros()
        chosen = taxonomy.close(paying).sorted_indices()
        rows, nodes = entry_rows(chosen), chosen.indices
        if not len(rows):
            return chosen
        gains = self._gains(scores[rows, nodes].A1, nodes)

        # Only the rows in which some ancestor has to be paid for leave a choice.
        open_entries = np.flatnonzero(np.isin(rows, rows[gains < 0]) & (nodes > 0))
        if len(open_entries):
            rows, nodes = rows[open_entries], nodes[open_entries]
            child, parent = taxonomy.edges[nodes].nonzero()
            child, parent = child[parent > 0], parent[parent > 0]
            keys = rows * len(taxonomy) + nodes
            required = np.searchsorted(keys, rows[child] * len(taxonomy) + parent)
            is_kept = max_weight_closure(gains[open_entries], child, required, rows)
            chosen.data[open_entries] = is_kept
            chosen.eliminate_zeros()
        return chosen

    def one_node(self, scores: sparse.csr_matrix) -> np.ndarray:
        """Return the node whose ancestors are the best set, or `UNDECIDED` if there is none."""
        specific = most_specific(self.marginals.taxonomy, self.closed(scores))
        is_one = np.diff(specific.indptr) == 1
        return np.where(is_one, specific.indices[specific.indptr[:-1]], UNDECIDED)

    def one_of_all(self, scores: sparse.csr_matrix) -> np.ndarray:
        """Try every node. One that is improbable itself can join two parents that pay."""
        gains = self._gains(scores.toarray(), slice(None))
        return (self._closure @ gains.T).argmax(axis=0)

    def _gains(self, p: np.ndarray, nodes: np.ndarray | slice) -> np.ndarray:
        """Compute the gains, with −∞ for the nodes that may not be predicted."""
        is_allowed = self.is_allowed[nodes] & (p >= np.float32(self.threshold))
        return np.where(is_allowed, self.prices.gains(p, nodes), -np.inf)

    @cached_property
    def _closure(self) -> sparse.csr_matrix:
        taxonomy = self.marginals.taxonomy
        return taxonomy.closure(np.arange(len(taxonomy))).astype(np.float64)


def least_losses(
    scores: sparse.csr_matrix, truth: sparse.csr_matrix, known: Marginals, prices: Prices
) -> np.ndarray:
    """Decode among the scored nodes, and compute each row's business loss against `truth`."""
    if known.is_single_path:
        predicted = known.taxonomy.closure(PricedDecoder(known, prices=prices).best_scored(scores))
    else:
        predicted = PricedSetDecoder(known, threshold=0, prices=prices).closed(scores)
    return prices.losses(truth, predicted)
