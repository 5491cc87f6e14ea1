"""Decoding the probabilities of another model, in place of a featuriser and a scorer.

A row of scores has a number for each node in index order, or one for each of a list of *classes*.
Its kind is `"subtree"`, for P(the label is this node or lies below it), or `"label"`, for P(the
label is exactly this node).
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.errors import HiersparkWarning, InputError, format_values
from hierspark.features.vectors import VectorFeaturiser
from hierspark.labels.marginals import Marginals
from hierspark.loss.penalties_file import read_penalties
from hierspark.model import coherence
from hierspark.model.decoding import Decoder
from hierspark.model.expectation import Forecaster
from hierspark.model.prediction import BatchPredictor, already_scored, decoder_for
from hierspark.model.set_prediction import SetBatchPredictor, set_decoder_for
from hierspark.options.prediction import ScoresOptions
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher
from hierspark.taxonomy.spelling import spell

_TOLERANCE = 1e-4  # by which rounding may put a probability outside [0, 1]
_MAX_TOTAL = 1.05  # of label probabilities, even if they were rounded for storage


@dataclass(frozen=True)
class ScoreClasses:
    """The classes that the columns of a score matrix stand for.

    Attributes
    ----------
    nodes : ndarray of shape (n_classes,)
        The node of each column.
    must_be_exclusive : bool
        Whether to refuse a row that sums to more than 1. This is set where the caller did not say
        what kind the scores are, and label probabilities were assumed.
    """

    nodes: np.ndarray
    must_be_exclusive: bool = False

    @staticmethod
    def match(
        classes: Iterable[Any], taxonomy: Taxonomy, must_be_exclusive: bool = False
    ) -> "ScoreClasses":
        """Find the node of each class as that of a label is found: by its id, path or name."""
        labels, matcher = [spell(value) for value in classes], LabelMatcher(taxonomy)
        matches = matcher.match(labels)
        if len(unmatched := np.flatnonzero(matches.nodes == NO_NODE)):
            first = labels[unmatched[0]]
            raise InputError(
                f"{len(unmatched):,} of the scores' {len(labels):,} classes match no node: "
                f"{format_values(labels[column] for column in unmatched)}. The first is "
                f"{matcher.reason(first)}. Give each column's node id, path or name as `classes`."
            )
        if len(corrected := np.flatnonzero(matches.corrected)):
            warnings.warn(
                f"{len(corrected):,} class(es) match a node only apart from case, spaces, Unicode "
                "form or leading zeros, and were given that node: "
                f"{format_values(labels[column] for column in corrected)}.",
                HiersparkWarning,
                stacklevel=2,
            )
        return ScoreClasses(matches.nodes, must_be_exclusive)


def predictor_from_scores(
    taxonomy: Taxonomy,
    reference: Nodes | None,
    options: ScoresOptions,
    classes: ScoreClasses | None = None,
    stand_in: Nodes | None = None,
) -> BatchPredictor:
    """Build a predictor whose one input column holds another model's scores.

    Parameters
    ----------
    taxonomy : Taxonomy
    reference : Nodes or None
        The label counts of the other model's training rows. Without them any node may be a label.
    options : ScoresOptions
        The kind of the scores, and how to decode them.
    classes : ScoreClasses, optional
        What the scores stand for. By default there is one for each node, in index order.
    stand_in : Nodes, optional
        Counts that weigh the edges if there is no `reference`, and rule out no leaf.
    """
    options.check_scores()
    given = reference.given if reference else None
    counts = given.direct_count if given else np.ones(len(taxonomy), np.int64)
    marginals, penalties = (
        Marginals.from_counts(taxonomy, counts),
        read_penalties(options, taxonomy),
    )
    if stand_in and not given and (options.min_mass or options.leaves_only or not taxonomy.is_tree):
        marginals = stand_in.given.smoothed(0.5)  # these choices depend on the counts
    source = reference or stand_in
    weighing = source.given.smoothed(source.smoothing) if source else None
    counts_sets = bool(source and source.given.direct_count.sum() > source.given.rows)
    as_sets = options.label_sets or (counts_sets and bool(penalties or not taxonomy.is_tree))
    if as_sets and options.scores_kind == "label":
        raise InputError(
            "The labels of a set do not exclude each other, so their own probabilities do not add "
            "up to those of subtrees. Give P(subtree) for each node, and --scores-kind subtree."
        )
    is_exclusive = taxonomy.is_tree and not as_sets
    read = _ScoresReader(taxonomy, options.scores_kind == "label", classes, is_exclusive).read
    decoding = options.without_table(options.rule)
    forecaster = Forecaster(weighing, marginals, is_exclusive, penalties)
    prices = forecaster.prices
    if is_exclusive:
        decoder = decoder_for(decoding, marginals, costs=prices)
        return BatchPredictor(read, already_scored, decoder, decoding, True, forecaster=forecaster)
    if not (source or as_sets):
        raise InputError(
            "The taxonomy is a DAG, where the best node depends on the edge weights. Give "
            "--marginals DIR, the output of the marginals job, or predict --label-sets."
        )
    marginals = given or marginals
    set_decoder = set_decoder_for(decoding, marginals, prices=prices)
    return SetBatchPredictor(
        read,
        already_scored,
        Decoder(marginals),
        decoding,
        True,
        as_sets,
        forecaster=forecaster,
        set_decoder=set_decoder,
    )


@dataclass(frozen=True)
class _ScoresReader:
    """A reader of a column of scores, which checks them and makes them coherent.

    `is_exclusive` says that siblings exclude each other, as single labels on a tree do.
    """

    taxonomy: Taxonomy
    is_label_kind: bool
    classes: ScoreClasses | None
    is_exclusive: bool

    def __post_init__(self) -> None:
        # The probabilities of labels add up, as when two classes are old ids of a merged node.
        if self.classes and not self.is_label_kind:
            is_repeated = np.bincount(self.classes.nodes) > 1
            if is_repeated.any():
                repeated = format_values(self.taxonomy.ids[np.flatnonzero(is_repeated)])
                raise InputError(
                    f"Several classes match the node(s) {repeated}, but --scores-kind subtree "
                    "takes one score for a node. Drop all but one."
                )

    def read(self, columns: Sequence[pa.Array]) -> sparse.csr_matrix:
        """Return coherent P(subtree), of shape (n_rows, n_nodes)."""
        p = self._probabilities(columns)
        if self.classes:
            p = self._for_each_node(p, self.classes)
        if self.is_label_kind:
            p = coherence.sum_subtrees(p, self.taxonomy)
        make_coherent = coherence.shrink_siblings if self.is_exclusive else coherence.cap_children
        return make_coherent(p, self.taxonomy)

    def _probabilities(self, columns: Sequence[pa.Array]) -> np.ndarray:
        """Convert the column to an array, refusing wrong sizes and values outside [0, 1]."""
        size = len(self.classes.nodes) if self.classes else len(self.taxonomy)
        try:
            scores = VectorFeaturiser(size).transform(columns)
        except InputError as error:
            meaning = (
                "one for each of the classes."
                if self.classes
                else "one for each node, the root included, in the order of `index` in a nodes "
                "table. For other columns, give decode_scores their labels as `classes`."
            )
            raise InputError(
                f"Each row of scores must hold {size:,} numbers, with no null or NaN: {meaning}"
            ) from error
        is_outside = (scores.data < -_TOLERANCE) | (scores.data > 1 + _TOLERANCE)
        if is_outside.any():
            raise InputError(
                f"The scores hold {scores.data[is_outside][0]:g}, which is no probability. Turn "
                "margins or logits into probabilities first."
            )
        return scores.toarray().clip(0, 1)

    def _for_each_node(self, p_class: np.ndarray, classes: ScoreClasses) -> np.ndarray:
        """Move each class's column to its node.

        A subtree without a class gets its children's sum or, unless they are exclusive, maximum.
        """
        taxonomy = self.taxonomy
        if classes.must_be_exclusive and (total := p_class.sum(axis=1).max()) > _MAX_TOTAL:
            raise InputError(
                f"A row of scores sums to {total:.3g}, so they are not the probabilities of "
                "exclusive classes. Set --scores-kind subtree if each includes the nodes below "
                "it, or --scores-kind label to rescale them."
            )
        p_node = np.zeros((len(taxonomy), len(p_class)), np.float32)  # transposed, to add rows
        np.add.at(p_node, classes.nodes, p_class.T)
        if not self.is_label_kind:
            lacks_class = np.bincount(classes.nodes, minlength=len(taxonomy)) == 0
            combine = np.add if self.is_exclusive else np.maximum
            for level in reversed(taxonomy.levels[1:]):
                child, parent = taxonomy.edges[level].nonzero()
                is_used = lacks_class[parent]
                combine.at(p_node, parent[is_used], p_node[level[child[is_used]]])
        return p_node.T
