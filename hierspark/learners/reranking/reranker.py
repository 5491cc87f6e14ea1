"""New probabilities for a row's candidates, whose tail can be trusted.

A softmax of margins has thin tails. It suits most rows, but some are mislabelled or unlike any
training row, and their label lies far from where the classifiers are sure that it is. One
temperature cannot serve both kinds: sharp, it makes the expected loss too low, and flat, it backs
off from good predictions. So the reranker mixes two softmaxes over the candidates, a sharp one for
ordinary rows and a broad one for the rest, and fits them to held-out rows by likelihood.

The logit of a candidate is linear in its *covariates*: its probability under the scorer, its number
of training rows, its expected loss, and the row's similarity to its names and descriptions.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # which loads `optimize` only when it is used
from scipy import sparse, special

from hierspark.labels.marginals import Marginals
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.scorer import BEAM_FLOOR, Scorer, Search, parent_entries
from hierspark.learners.base.segments import log_softmax
from hierspark.learners.reranking.candidates import Candidates

# For each covariate but the similarities: its coefficient in the two components before fitting,
# and the change of that coefficient which counts as one unit in the penalty.
_START, _UNITS = np.hsplit(
    np.array(
        [
            [0.5, 0.4, 0.3],  # log(p + 1e-9), where p is the scorer's probability
            [0.5, 0.0, 0.5],  # log(p + 1e-4)
            [0.0, 0.0, 1.0],  # log(p + 1e-2)
            [0.0, 0.3, 0.5],  # log(1 + training rows)
            [0.0, 0.1, 0.2],  # expected loss
            [0.0, 0.0, 1.0],  # is a closed subtree
            [0.0, 0.0, 1.0],  # is a new label: it has no training rows
        ]
    ),
    [2],
)
_NEW_LABEL = 6
# Likewise for each kind of node vector: the similarity, the same divided by the root of the label's
# rows, and the same for new labels alone. Held-out rows have too few new labels to fit the last.
_SIMILARITY_START, _SIMILARITY_UNITS = [[0.0, 0.0, 15.0], [0.0, 0.0, 0.0]], [6.0, 6.0, 0.0]
_NEW_LABEL_FLOOR = 0.002  # a search must be this wide to reach most new labels
_START_LOG_ODDS = -2.5  # of the broad component
_PRIOR_ROWS = 0.5  # how firmly a small held-out set is pulled towards the starting values
_MAX_CANDIDATES, _MIN_ROWS = 400_000, 500  # in a fit, which skips rows to stay within them
_MAX_NEW_LABEL_LOG_ODDS = 8.0
_MAX_NEW_SHARE_OF_DOUBT = 0.2  # new labels may add this fraction to the probability of wrong labels


@dataclass(frozen=True)
class Reranker:
    """A mixture of two log-linear models of which candidate holds a row's label.

    Attributes
    ----------
    marginals : Marginals
        The label counts of the real training rows.
    node_vectors : tuple of csr_matrix of shape (n_nodes, n_features)
        The features of each node's texts, at unit length: one matrix for terms, and one for an
        embedding. Empty if the model does not use node texts.
    coefficients : ndarray of shape (2, n_covariates)
        The coefficients of the sharp component and of the broad one.
    broad_share : float
        The probability of the broad component.
    floor : float
        The floor of the search that finds the candidates.
    """

    marginals: Marginals
    node_vectors: tuple[sparse.csr_matrix, ...]
    coefficients: np.ndarray
    broad_share: float
    floor: float = BEAM_FLOOR

    @staticmethod
    def fit(
        marginals: Marginals,
        node_vectors: tuple[sparse.csr_matrix, ...],
        candidates: Candidates,
        held_out: TrainingBatch,
        new_label_share: float,
        floor: float = BEAM_FLOOR,
    ) -> Reranker:
        """Fit a reranker to held-out rows by penalised maximum likelihood.

        Parameters
        ----------
        marginals, node_vectors, floor
            As in the attributes.
        candidates : Candidates
            What a scorer that was trained on the rows of `marginals` finds for `held_out`.
        held_out : TrainingBatch
            Other rows.
        new_label_share : float
            The share of future rows to expect for labels that have no rows at all. Held-out rows
            cannot show it, so it is added to the probability that the fit gives to new labels.
        """
        start = np.hstack([_START.T, *[_SIMILARITY_START] * len(node_vectors)])
        units = np.append(_UNITS, _SIMILARITY_UNITS * len(node_vectors))
        reranker = Reranker(marginals, node_vectors, start, special.expit(_START_LOG_ODDS), floor)

        n_rows = max(_MIN_ROWS, len(held_out) * _MAX_CANDIDATES // len(candidates.entry))
        step = -(-len(held_out) // n_rows)
        is_true = candidates.hold(held_out.labels, marginals.taxonomy)
        is_used = np.logical_or.reduceat(is_true, candidates.bounds[:-1]) & (held_out.weights > 0)
        is_used &= np.arange(len(held_out)) % step == 0
        if not is_used.any():
            return reranker
        kept = candidates.per_candidate(is_used)
        design = reranker._covariates(candidates, held_out.features).compress(kept, axis=1)
        bounds = np.append(0, np.cumsum(np.diff(candidates.bounds)[is_used]))
        weight = held_out.weights[is_used] / held_out.weights[is_used].mean()
        mixture = _Mixture(design, bounds, is_true[kept], weight)

        def objective(change: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = start + change[:-1].reshape(2, -1) * units
            loss, gradient, by_log_odds = mixture.loss(coefficients, _START_LOG_ODDS + change[-1])
            gradient = np.append(gradient * units, by_log_odds) + _PRIOR_ROWS * change
            return (loss + _PRIOR_ROWS * change @ change / 2) / len(weight), gradient / len(weight)

        settings = {"maxiter": 40, "ftol": 1e-5}
        change = scipy.optimize.minimize(
            objective, np.zeros(start.size + 1), jac=True, method="L-BFGS-B", options=settings
        ).x
        coefficients = start + change[:-1].reshape(2, -1) * units
        broad_share = float(special.expit(_START_LOG_ODDS + change[-1]))
        coefficients[0, _NEW_LABEL] += mixture.boost(coefficients, broad_share, new_label_share)
        return replace(reranker, coefficients=coefficients, broad_share=broad_share)

    def scores(
        self, scorer: Scorer, features: sparse.csr_matrix, search: Search
    ) -> sparse.csr_matrix:
        """Do what `scorer.scores` does, with the new probabilities.

        The candidates are always those of the same search, so a wider one gives the same scores,
        and divides each closed subtree's probability as the scorer does.
        """
        default = Search(self.floor)
        candidates = Candidates.of(scorer.scores(features, default), scorer.marginals)
        scores = self.rerank(candidates, features)
        if search.floor >= default.floor and search.width <= default.width:
            return scores
        wider = scorer.scores(features, replace(search, floor=min(search.floor, default.floor)))
        return candidates.extend(scores, wider, parent_entries(wider, self.marginals.taxonomy))

    def rerank(self, candidates: Candidates, features: sparse.csr_matrix) -> sparse.csr_matrix:
        """Compute the new P(subtree) of the nodes that the search for `candidates` reached."""
        if not features.shape[0]:
            return candidates.scores
        design = self._covariates(candidates, features)
        sharp, broad = np.exp(_log_probabilities(self.coefficients, design, candidates.bounds))
        return candidates.to_scores((1 - self.broad_share) * sharp + self.broad_share * broad)

    def node_weights(self, nodes: np.ndarray) -> sparse.csr_matrix | int:
        """Say how much each feature favours each of `nodes` by occurring in the node's texts."""
        factors = _similarity_factors(self.marginals.direct_count[nodes])
        triples = self.coefficients[0, len(_START) :].reshape(-1, len(factors))
        return sum(
            sparse.diags(np.float32(triple @ factors)) @ vectors[nodes]
            for triple, vectors in zip(triples, self.node_vectors, strict=True)
        )

    def to_settings(self) -> dict[str, Any]:
        """Return the numbers under their stored keys."""
        coefficients = self.coefficients.tolist()
        return {"coefficients": coefficients, "broad_share": self.broad_share, "floor": self.floor}

    @staticmethod
    def from_settings(
        settings: dict[str, Any], marginals: Marginals, node_vectors: tuple[sparse.csr_matrix, ...]
    ) -> Reranker:
        """Rebuild a reranker from the result of `to_settings`."""
        coefficients = np.array(settings["coefficients"])
        return Reranker(
            marginals, node_vectors, coefficients, settings["broad_share"], settings["floor"]
        )

    def _covariates(self, candidates: Candidates, features: sparse.csr_matrix) -> np.ndarray:
        """Compute the covariates, of shape (n_covariates, n_candidates).

        These formulas are part of the stored format: a stored model holds only their coefficients.
        """
        marginals, scores = self.marginals, candidates.scores
        node, p, is_subtree = candidates.node, candidates.probability, candidates.is_subtree
        count = np.where(is_subtree, marginals.count[node], marginals.direct_count[node])
        # The expected loss of predicting the candidate, less that of predicting the root.
        loss = candidates.path_sums(self._edge_weight[scores.indices] * (1 - 2 * scores.data))
        loss += is_subtree * self._entropy_below[node]
        covariates = [np.log(p + 1e-9), np.log(p + 1e-4), np.log(p + 1e-2), np.log1p(count), loss]
        covariates += [is_subtree, count == 0]
        for vectors in self.node_vectors:
            similarity = candidates.similarities(features, vectors) * ~is_subtree
            covariates += list(similarity * _similarity_factors(count))
        return np.array(covariates, np.float32)

    @cached_property
    def _edge_weight(self) -> np.ndarray:
        return self.marginals.edge_weight

    @cached_property
    def _entropy_below(self) -> np.ndarray:
        """For each node, the mean weight of the path from it down to its rows' labels."""
        return self.marginals.mean_below(self._edge_weight)


@dataclass(frozen=True)
class _Mixture:
    """The held-out rows, as the fit sees them.

    Attributes
    ----------
    design : ndarray of shape (n_covariates, n_candidates)
    bounds : ndarray of shape (n_rows + 1,)
        The candidates of row i are ``bounds[i]:bounds[i + 1]``.
    is_true : ndarray of shape (n_candidates,)
        Marks one candidate of each row.
    weight : ndarray of shape (n_rows,)
    """

    design: np.ndarray
    bounds: np.ndarray
    is_true: np.ndarray
    weight: np.ndarray

    def loss(self, coefficients: np.ndarray, log_odds: float) -> tuple[float, np.ndarray, float]:
        """Compute the negative log likelihood, and its derivatives by the two arguments."""
        log_p = _log_probabilities(coefficients, self.design, self.bounds)
        joint = log_p[:, self.is_true] + special.log_expit([[-log_odds], [log_odds]])
        log_likelihood = np.logaddexp(*joint)
        responsibility = np.exp(joint - log_likelihood) * self.weight
        errors = np.repeat(np.float32(responsibility), np.diff(self.bounds), axis=1)
        errors *= np.exp(log_p) - self.is_true
        by_log_odds = special.expit(log_odds) * self.weight.sum() - responsibility[1].sum()
        gradient = np.einsum("cn,kn->ck", errors, self.design)
        return -(self.weight * log_likelihood).sum(), gradient, by_log_odds

    def boost(self, coefficients: np.ndarray, broad_share: float, extra: float) -> float:
        """Find the log odds that raise the new labels' mean probability by `extra`.

        They are added in the sharp component, where they can change a prediction.
        """
        p = np.exp(_log_probabilities(coefficients, self.design, self.bounds), dtype=np.float64)
        p_new = np.add.reduceat(p * self.design[_NEW_LABEL], self.bounds[:-1], axis=1)
        log_odds = special.logit(np.minimum(p_new, 1))
        weight = np.outer([1 - broad_share, broad_share], self.weight / self.weight.sum())
        extra = min(extra, _MAX_NEW_SHARE_OF_DOUBT * (weight * (1 - p[:, self.is_true])).sum())

        def shortfall(boost: float) -> float:
            return extra - (weight * (special.expit(log_odds + boost) - p_new))[0].sum()

        if not (extra and p_new.any()) or shortfall(0) <= 0:
            return 0.0
        if shortfall(_MAX_NEW_LABEL_LOG_ODDS) > 0:
            return _MAX_NEW_LABEL_LOG_ODDS
        return scipy.optimize.brentq(shortfall, 0, _MAX_NEW_LABEL_LOG_ODDS, xtol=1e-3)


def search_floor(new_label_share: float) -> float:
    """Choose the floor of a reranker's search, which is lower if many labels are new."""
    return _NEW_LABEL_FLOOR if new_label_share > 0.01 else BEAM_FLOOR


def _similarity_factors(count: np.ndarray) -> np.ndarray:
    """Weigh a similarity in three ways, by a label's rows. The rarer it is, the more it counts."""
    return np.array([np.ones(len(count)), (1 + count) ** -0.5, count == 0])


def _log_probabilities(
    coefficients: np.ndarray, design: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """Compute each component's log probability of each candidate: shape (2, n_candidates)."""
    logits = np.zeros((2, design.shape[1]), np.float32)
    # Unlike a matrix product, this rounds alike wherever a row stands in its batch.
    for pair, covariate in zip(coefficients.T.astype(np.float32)[:, :, None], design, strict=True):
        logits += pair * covariate
    return np.array([log_softmax(component, bounds) for component in logits])
