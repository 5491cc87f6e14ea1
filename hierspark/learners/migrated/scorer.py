"""The scorer of a model that was carried to a new version of its taxonomy."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from hierspark.labels.marginals import Marginals
from hierspark.labels.migration import migrate_sets
from hierspark.learners.base.scorer import Scorer, Search
from hierspark.learners.migrated.new_labels import NewLabels
from hierspark.learners.migrated.scores import TRACE, ScoreMap, coherent
from hierspark.learners.reranking.reranker import Reranker
from hierspark.taxonomy.node_map import NodeMap

# A new label's support is its parent's probability, plus this share of the probability that the
# best known label is wrong, plus a minimum. The root is certain, so it says little as a parent.
_DOUBT_SHARE, _MIN_SUPPORT, _ROOT_SUPPORT = 0.2, 0.003, 0.1


@dataclass(frozen=True)
class MigratedScorer:
    """A trained scorer, left as it is, whose scores are converted to another taxonomy.

    It predicts and explains as a `Scorer` does, but cannot be fitted further. Migrating it again
    replaces `node_map` and `new_labels`, so a model is never more than one step from its training.

    Attributes
    ----------
    marginals : Marginals
        The label counts in the new taxonomy, those of node texts among them.
    node_map : NodeMap
        From the taxonomy of training to the new one.
    trained, reranker, node_rows
        The `scorer`, `reranker` and `node_rows` of the model that was trained.
    new_labels : NewLabels or None
        The labels that are known only by their texts.
    new_features : range
        The features that those read. The trained scorer reads all the others.
    """

    kind: ClassVar[str] = "migrated"

    marginals: Marginals
    node_map: NodeMap
    trained: Scorer
    reranker: Reranker | None
    node_rows: np.ndarray | None
    new_labels: NewLabels | None = None
    new_features: range = range(0)

    def scores(self, features: sparse.csr_matrix, search: Search) -> sparse.csr_matrix:
        """Do what `Scorer.scores` does, in the new taxonomy."""
        own, span = features, self.new_features
        if span:
            own = features[:, : span.start]
            if span.stop < features.shape[1]:
                own = sparse.hstack([own, features[:, span.stop :]], "csr")
        if self.reranker and not search.top_down:
            old = self.reranker.scores(self.trained, own, search)
        else:
            old = self.trained.scores(own, search)
        scores = self._score_map(old)
        if search.top_down:  # keep only what was chosen, and not the parents that it has left
            chosen = migrate_sets(old.astype(bool), self.node_map)
            scores = coherent(scores.multiply(chosen) + TRACE * chosen, self.node_map.new)
        if not (self.new_labels and features.shape[0]):
            return scores
        terms, step = features[:, span.start : span.stop], self.new_labels.batch_rows
        batches = (slice(start, start + step) for start in range(0, terms.shape[0], step))
        odds = [self.new_labels.odds(terms[rows], self._support(scores[rows])) for rows in batches]
        return self._with_new_labels(scores, sparse.vstack(odds, "csr"), search.top_down)

    def node_weights(self, nodes: np.ndarray) -> sparse.csr_matrix:
        """Say how much each feature favours each node, given the parent that it had in training."""
        source, span = self.node_map.source[nodes], self.new_features
        weights = self.trained.node_weights(np.maximum(source, 0))
        if self.reranker:
            weights = weights + self.reranker.node_weights(np.maximum(source, 0))
        weights = sparse.diags(np.float32(source >= 0)) @ weights
        if not self.new_labels:
            return weights
        of_column = self.new_labels.node_weights(nodes)
        of_columns = [of_column] * (len(span) // of_column.shape[1])
        before, after = weights[:, : span.start], weights[:, span.start :]
        return sparse.hstack([before, *of_columns, after], "csr")

    @cached_property
    def _score_map(self) -> ScoreMap:
        return ScoreMap(self.node_map, self.trained.marginals, self.marginals)

    @cached_property
    def _paths(self) -> sparse.csr_matrix:
        """Each new label and its ancestors."""
        assert self.new_labels
        return self.node_map.new.closure(self.new_labels.nodes)

    @cached_property
    def _parents(self) -> np.ndarray:
        """For each new label, the deepest node on its path that the trained scorer can score."""
        is_label = self.trained.marginals.direct_count > 0
        labels = np.flatnonzero(is_label @ self.node_map.by_label)
        is_scored = self.node_map.new.closure(labels).getnnz(axis=0) > 0
        nodes = self._paths.indices
        return np.maximum.reduceat(nodes * is_scored[nodes], self._paths.indptr[:-1])

    def _support(self, scores: sparse.csr_matrix) -> np.ndarray:
        """Say how plausible the converted scores make each new label: (n_rows, n_labels)."""
        own = scores - scores @ self.node_map.new.edges
        of_labels = own.multiply((self.marginals.direct_count > 0)[None]).tocsr()
        doubt = 1 - of_labels.max(axis=1).toarray().clip(0, 1)
        of_parents = scores[:, self._parents].toarray() * np.where(self._parents, 1, _ROOT_SUPPORT)
        return of_parents + _DOUBT_SHARE * doubt + _MIN_SUPPORT

    def _with_new_labels(
        self, scores: sparse.csr_matrix, odds: sparse.csr_matrix, only_chosen: bool
    ) -> sparse.csr_matrix:
        """Give the new labels their probabilities, at the others' expense if labels exclude."""
        if only_chosen:
            odds = odds.multiply(odds > 1).tocsr()
        if not odds.nnz:
            return scores
        if self._score_map.is_exclusive:
            total = 1 + np.asarray(odds.sum(axis=1)).ravel()
            mixed = sparse.diags(1 / total) @ (scores + odds @ self._paths)
        else:
            assert self.new_labels
            entries = odds.data / (1 + odds.data), self.new_labels.nodes[odds.indices], odds.indptr
            mixed = scores.maximum(sparse.csr_matrix(entries, scores.shape))
        return coherent(mixed, self.node_map.new)
