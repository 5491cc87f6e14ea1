"""Eq. 4 on rows that are split into shards: CoCoA+ (Ma et al., ICML 2015) with momentum.

In a round each shard improves its own duals against the shared weights. It counts its changes as
if every shard made them, so adding them all up is safe. The shared weights look ahead along the
last step, as in FISTA, and the momentum restarts when the dual objective falls.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hierspark.learners.cost_svm.compressed_tree import CompressedTree
from hierspark.learners.cost_svm.solver import Ascent, Block, Duals, Solution, chunks

_MAX_ROUNDS, _GAP, _LOCAL_PASSES = 200, 0.01, 2


@dataclass(frozen=True)
class Totals:
    """Over some shards: the `weights` and `gain` of their `duals`, and the round's hinge `loss`."""

    weights: np.ndarray
    gain: float
    duals: int
    loss: float


@dataclass(frozen=True)
class Shard:
    """Some rows, their `duals` now and a round `before`, and their `loss` in the last round."""

    block: Block
    duals: Duals
    before: Duals
    loss: float = 0.0

    @staticmethod
    def of(block: Block) -> Shard:
        """Before the first round."""
        zero = Duals.zero(len(block.truth), block.costs.shape[1])
        return Shard(block, zero, zero)

    def totals(self) -> Totals:
        """What the shard adds to the merged update."""
        weights = np.zeros((self.block.features.shape[1], self.block.costs.shape[1]), np.float32)
        self.block.add_weights(self.duals.beta, weights)
        return Totals(weights, self.duals.gain(self.block), self.duals.alpha.nnz, self.loss)


Round = Callable[[Shard], Shard]


def solve_split(
    skeleton: CompressedTree, features: int, shards: int, run: Callable[[Round], Totals], seed: int
) -> Solution:
    """`run` replaces every shard by the result of a round, and adds up their totals."""
    weights = ahead = np.zeros((features + 1, len(skeleton)), np.float32)
    dual, momentum, streak = 0.0, 0.0, 0
    for rounds in range(1, _MAX_ROUNDS + 1):
        totals = run(partial(_advance, skeleton, ahead, momentum, shards, (seed, rounds)))
        primal = _regulariser(skeleton, ahead) + totals.loss
        before, dual = dual, totals.gain - _regulariser(skeleton, totals.weights)
        if converged := primal - dual <= _GAP * dual:
            break
        streak = streak + 1 if dual > before else 0
        momentum = streak / (streak + 3)
        weights, ahead = totals.weights, totals.weights + momentum * (totals.weights - weights)
    parts = (ahead[part] for part in chunks(*ahead.shape))
    return Solution(parts, totals.duals, rounds, converged)


def _advance(
    skeleton: CompressedTree,
    ahead: np.ndarray,
    momentum: float,
    shards: int,
    seed: tuple[int, int],
    shard: Shard,
) -> Shard:
    block, local = shard.block, ahead.copy()
    # The shard's duals stand behind the point that the weights look ahead to.
    block.add_weights(shards * momentum * (shard.before.beta - shard.duals.beta), local)
    ascent = Ascent(skeleton, block, shard.duals, np.arange(len(local)), local)
    random = np.random.default_rng(seed)
    for _ in range(_LOCAL_PASSES):
        ascent.visit(random.permutation(len(block.truth)), caution=shards)
    return Shard(block, ascent.duals(), shard.duals, _loss(skeleton, block, ahead))


def _regulariser(skeleton: CompressedTree, weights: np.ndarray) -> float:
    squares = np.einsum("ij,ij->j", weights, weights, dtype=np.float64)
    return float(squares[1:] @ (1 / skeleton.length[1:]))


def _loss(skeleton: CompressedTree, block: Block, weights: np.ndarray) -> float:
    total, truth = 0.0, np.searchsorted(skeleton.label_slots, block.truth)[:, None]
    for part in chunks(len(truth), len(skeleton)):
        scores = block.features[part] @ weights @ skeleton.paths.T
        scores += block.costs[block.cost_row[part]][:, skeleton.label_slots]
        scores -= np.take_along_axis(scores, truth[part], axis=1)
        total += float(np.maximum(scores, 0).sum(axis=1, dtype=np.float64) @ block.bound[part])
    return total
