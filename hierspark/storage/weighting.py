"""Whose marginals weigh a table's edges: its own, or stored ones."""

from dataclasses import dataclass

from hierspark.labels.interior import Relabelling
from hierspark.labels.marginals import Marginals
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.options.steps import MarginalsOptions
from hierspark.storage.nodes import Nodes


@dataclass(frozen=True)
class Weighting:
    """The nodes that weigh a table's edges, and whether they count the table's own rows."""

    nodes: Nodes
    is_own: bool

    @property
    def edge_weights(self) -> EdgeWeights:
        """Their weights, with a row left out of its own table's counts."""
        return EdgeWeights.of(self.nodes.marginals, leave_one_out=self.is_own)


def choose_weighting(
    own: Marginals, reference: Nodes | None, options: MarginalsOptions
) -> Weighting:
    """Weigh by the `reference` if there is one; its smoothing and leaves are the defaults."""
    counts = reference.given if reference else own
    relabelling = Relabelling.identity(own.taxonomy)
    has_leaves = bool(reference and reference.relabelling.is_added.any())
    if options.interior_labels == "leaf" or (options.interior_labels is None and has_leaves):
        is_label = (own.direct_count + counts.direct_count) > 0
        relabelling = Relabelling.to_leaves(own.taxonomy, is_label)
    smoothing = (
        reference.smoothing if reference and options.smoothing is None else options.smoothing
    )
    return Weighting(Nodes(counts, relabelling, smoothing or 0.0), is_own=reference is None)
