"""Choosing the label counts from which the loss takes its edge weights.

They are either the counts of the table being processed (its *own*), or *reference* counts that an
earlier job stored and that the user names with `--marginals`.
"""

from dataclasses import dataclass

from hierspark.labels.interior import Relabelling
from hierspark.labels.marginals import Marginals
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.options.steps import MarginalsOptions
from hierspark.storage.nodes import Nodes


@dataclass(frozen=True)
class Weighting:
    """The label counts chosen to weigh the edges for one table.

    Attributes
    ----------
    nodes : Nodes
        The counts, with their smoothing and added leaves.
    is_own : bool
        Whether they count the table's own rows.
    """

    nodes: Nodes
    is_own: bool

    @property
    def edge_weights(self) -> EdgeWeights:
        """The edge weights. With the table's own counts, each row is left out of them."""
        return EdgeWeights.of(self.nodes.marginals, leave_one_out=self.is_own)


def choose_weighting(
    own: Marginals, reference: Nodes | None, options: MarginalsOptions
) -> Weighting:
    """Choose the reference counts if there are any, and otherwise the table's own.

    Parameters
    ----------
    own : Marginals
        The label counts of the table.
    reference : Nodes or None
        Stored counts over the same taxonomy.
    options : MarginalsOptions
        Its `smoothing` and `interior_labels` apply. Where they are None, the reference's do.

    Returns
    -------
    Weighting
    """
    counts = reference.given if reference else own
    smoothing = options.smoothing
    adds_leaves = options.interior_labels == "leaf"
    if reference and options.smoothing is None:
        smoothing = reference.smoothing
    if reference and options.interior_labels is None:
        adds_leaves = bool(reference.relabelling.is_added.any())
    relabelling = Relabelling.identity(own.taxonomy)
    if adds_leaves:
        is_label = (own.direct_count + counts.direct_count) > 0
        relabelling = Relabelling.to_leaves(own.taxonomy, is_label)
    return Weighting(Nodes(counts, relabelling, smoothing or 0.0), is_own=reference is None)
