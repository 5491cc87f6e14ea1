"""The cost-sensitive SVM on rows that are split into shards: CoCoA+ (Ma et al., ICML 2015).

Each row has a dual variable α for every wrong label, and the weights are a linear function of all
the α. In a *round*, each shard improves its own α against the shared weights. It multiplies the
effect of its changes by the number of shards, as if every shard made them, so adding up all the
changes is safe.

The shared weights are extrapolated along the last step, as in FISTA, and the momentum restarts when
the dual objective falls. Weights are dense, of shape (n_features + 1, n_vertices), with a column
for each vertex of a `CompressedTree` and a last row for the constant feature.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hierspark.learners.cost_svm.compressed_tree import CompressedTree
from hierspark.learners.cost_svm.solver import Block, DualAscent, Duals, Solution, chunks

_MAX_ROUNDS = 200
_PASSES_PER_ROUND = 2
_TOLERANCE = 0.01  # the duality gap at convergence, as a fraction of the dual objective


@dataclass(frozen=True)
class Totals:
    """What the driver needs from a round. Every field adds up over shards.

    Attributes
    ----------
    weights : ndarray of shape (n_features + 1, n_vertices)
        The weights that the dual variables imply.
    linear_term : float
        The dual objective without the regulariser.
    n_duals : int
        The number of non-zero α.
    loss : float
        The hinge loss at the weights from which the round started.
    """

    weights: np.ndarray
    linear_term: float
    n_duals: int
    loss: float


@dataclass(frozen=True)
class Shard:
    """The state of one shard between rounds.

    Attributes
    ----------
    block : Block
        The shard's rows.
    duals, previous_duals : Duals
        Their dual variables after and before the latest round.
    loss : float
        Their hinge loss at the weights from which that round started.
    """

    block: Block
    duals: Duals
    previous_duals: Duals
    loss: float = 0.0

    @staticmethod
    def of(block: Block) -> Shard:
        """Build the state before the first round."""
        zero = Duals.zero(len(block.truth), block.costs.shape[1])
        return Shard(block, zero, zero)

    def totals(self) -> Totals:
        """Compute this shard's terms of the totals."""
        block, duals = self.block, self.duals
        weights = np.zeros((block.features.shape[1], block.costs.shape[1]), np.float32)
        block.add_weights(duals.beta, weights)
        return Totals(weights, duals.linear_term(block), duals.alpha.nnz, self.loss)


Round = Callable[[Shard], Shard]


def solve_sharded(
    tree: CompressedTree,
    n_features: int,
    n_shards: int,
    run_round: Callable[[Round], Totals],
    seed: int,
) -> Solution:
    """Run rounds until the duality gap is small.

    Parameters
    ----------
    tree : CompressedTree
        The vertices that have weights.
    n_features : int
        The number of features, without the constant one.
    n_shards : int
    run_round : callable
        Takes a function, replaces every shard by that function's result for it, and returns the sum
        of the new shards' `totals`. The caller holds the shards, wherever it likes.
    seed : int
        Seed for the order in which the rows are visited. It may be negative.

    Returns
    -------
    Solution
    """
    weights = extrapolated = np.zeros((n_features + 1, len(tree)), np.float32)
    dual_objective = momentum = 0.0
    rounds_since_restart = 0
    for n_rounds in range(1, _MAX_ROUNDS + 1):
        round_seed = (seed % 2**64, n_rounds)  # NumPy refuses negative seeds
        totals = run_round(partial(_advance, tree, extrapolated, momentum, n_shards, round_seed))
        primal_objective = _regulariser(tree, extrapolated) + totals.loss
        previous_objective = dual_objective
        dual_objective = totals.linear_term - _regulariser(tree, totals.weights)
        converged = primal_objective - dual_objective <= _TOLERANCE * dual_objective
        if converged:
            break
        has_risen = dual_objective > previous_objective
        rounds_since_restart = rounds_since_restart + 1 if has_risen else 0
        momentum = rounds_since_restart / (rounds_since_restart + 3)
        extrapolated = totals.weights + momentum * (totals.weights - weights)
        weights = totals.weights
    weight_chunks = (extrapolated[chunk] for chunk in chunks(*extrapolated.shape))
    return Solution(weight_chunks, totals.n_duals, n_rounds, converged)


def _advance(
    tree: CompressedTree,
    extrapolated: np.ndarray,
    momentum: float,
    n_shards: int,
    seed: tuple[int, int],
    shard: Shard,
) -> Shard:
    """Run one round on one shard, from the shared weights `extrapolated`."""
    block = shard.block
    # The shared weights correspond to extrapolated duals, but the ascent starts from the actual
    # ones. The step back to those is a change of this shard's like any other, and is scaled alike.
    weights = extrapolated.copy()
    step_back = n_shards * momentum * (shard.previous_duals.beta - shard.duals.beta)
    block.add_weights(step_back, weights)
    ascent = DualAscent(tree, block, shard.duals, np.arange(len(weights)), weights)
    random = np.random.default_rng(seed)
    for _ in range(_PASSES_PER_ROUND):
        ascent.run_pass(random.permutation(len(block.truth)), n_shards)
    return Shard(block, ascent.duals(), shard.duals, _hinge_loss(tree, block, extrapolated))


def _regulariser(tree: CompressedTree, weights: np.ndarray) -> float:
    """Compute Σ_v ‖w_v‖² / length_v, since a vertex's vector is divided among that many edges."""
    squared_norms = np.einsum("ij,ij->j", weights, weights, dtype=np.float64)
    return float(squared_norms[1:] @ (1 / tree.length[1:]))


def _hinge_loss(tree: CompressedTree, block: Block, weights: np.ndarray) -> float:
    """Add up the weighted hinge losses of all rows and wrong labels of a block."""
    true_label = np.searchsorted(tree.label_vertices, block.truth)[:, None]
    loss = 0.0
    for chunk in chunks(len(true_label), len(tree)):
        violations = block.features[chunk] @ weights @ tree.paths.T
        violations += block.costs[block.cost_row[chunk]][:, tree.label_vertices]
        violations -= np.take_along_axis(violations, true_label[chunk], axis=1)
        row_losses = np.maximum(violations, 0).sum(axis=1, dtype=np.float64)
        loss += float(row_losses @ block.max_alpha[chunk])
    return loss
