"""A classifier of known quality, and assessing its rows without Spark."""

import numpy as np
import pyarrow as pa

from hierspark import Taxonomy
from hierspark.compute.reduction import in_one_piece
from hierspark.evaluation.assess import Assessment, assess
from hierspark.loss.penalties import Penalties
from hierspark.options.evaluation import EvaluateOptions
from hierspark.storage.nodes import Nodes

SHARES = (0.6, 0.2, 0.2)


def classify(
    taxonomy: Taxonomy,
    p: np.ndarray,
    labels: np.ndarray,
    random: np.random.Generator,
    shares: tuple[float, ...] = SHARES,
) -> np.ndarray:
    """The truth, its parent, or a draw from `p`, in the given `shares`."""
    answers = [labels, taxonomy.parent[labels], random.choice(len(p), len(labels), p=p)]
    return np.choose(random.choice(3, len(labels), p=shares), answers)


def assessed(
    taxonomy: Taxonomy,
    labels: np.ndarray,
    predictions: list[np.ndarray],
    weight: np.ndarray,
    reference: Nodes | None = None,
    penalties: Penalties | None = None,
) -> Assessment:
    """As the evaluate job would, with each row as a cell."""
    ids = pa.array(taxonomy.ids)
    columns = {f"prediction_{j}": ids.take(nodes) for j, nodes in enumerate(predictions)}
    sums = {"rows": np.ones(len(labels), np.int64), "weight": weight, "squared_weight": weight**2}
    cells = pa.table({"label": ids.take(labels), **columns, **sums})
    reduce, options = in_one_piece(cells), EvaluateOptions()
    return assess(reduce, list(columns), taxonomy, reference, options, penalties=penalties)
