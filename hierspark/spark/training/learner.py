"""What tuning needs of a learner, and fitting one to each block of features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hierspark.features.blocks import FeatureBlock
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.block_weights import BlockWeights
from hierspark.learners.base.scorer import Scorer
from hierspark.spark.training.rows import TrainingRows

# The entries of a summary that count classifiers or weights, and so add up over the blocks.
_ADDITIVE = ("classifiers", "from_disk", "data_parallel", "not_converged", "weights")


@dataclass(frozen=True)
class Fitted:
    """The result of a fit: the `scorer`, and entries for the model's training `summary`."""

    scorer: Scorer
    summary: dict[str, Any]


@dataclass(frozen=True)
class Learner:
    """A learner, as tuning sees it.

    Attributes
    ----------
    fit : callable
        Fits some rows at a given C, and returns a scorer at its default temperature.
    first_c : float or None
        The first value of C to try. None if the learner has no C; `fit` then receives None.
    """

    fit: Callable[[TrainingRows, Any], Fitted]
    first_c: float | None

    def fit_blocks(
        self, rows: TrainingRows, c: float | None, blocks: Sequence[FeatureBlock]
    ) -> list[Fitted]:
        """Fit each of `blocks` on its own. Without blocks, fit all the features together."""
        if not blocks:
            return [self.fit(rows, c)]
        n_texts = sum(block.kind == "text" for block in blocks)
        return [
            self.fit(rows.only(block.features, 1 / n_texts if block.kind == "text" else 1), c)
            for block in blocks
        ]


def weigh_blocks(fits: Sequence[Fitted], held_out: TrainingBatch) -> BlockWeights | None:
    """Learn how much each result of `Learner.fit_blocks` counts. None if there is only one."""
    if len(fits) == 1:
        return None
    return BlockWeights.fit([fit.scorer.choices(held_out) for fit in fits])


def blend(fits: Sequence[Fitted], weights: BlockWeights | None) -> Fitted:
    """Combine the results of `Learner.fit_blocks` into one."""
    first = fits[0]
    if weights is None:
        return first
    names = [name for name in _ADDITIVE if name in first.summary]
    totals = {name: sum(fit.summary[name] for fit in fits) for name in names}
    scorer = first.scorer.blend([fit.scorer for fit in fits], weights)
    return Fitted(scorer, first.summary | totals)
