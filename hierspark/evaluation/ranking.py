"""``auprc``, from a table of ``label``, ``weight`` and ``scores`` with a row for each row."""

import numpy as np
import pyarrow as pa

from hierspark.compute.reduction import Reduce
from hierspark.errors import InputError
from hierspark.evaluation.average_precision import Ranking, ScoredCells, Thresholds
from hierspark.labels.counts import LabelCodes

MAX_EXACT_CELLS = 5_000_000
_MAX_QUANTILES = 2**17


def is_small(rows: int, nodes: int) -> bool:
    """Whether a table's scores may all be in one place, which makes the result exact."""
    return rows * (nodes - 1) <= MAX_EXACT_CELLS


def auprc(reduce: Reduce, codes: LabelCodes, name: str, exact: bool) -> float:
    """The micro average precision of the classifier `name`, over all nodes but the root."""
    most = np.iinfo(np.int64).max if exact else _MAX_QUANTILES
    thresholds = reduce(
        lambda part: Thresholds.of(*_read(part, codes, name).of_true(), most)
    ).scores
    return reduce(lambda part: Ranking.of(_read(part, codes, name), thresholds)).average_precision()


def _read(table: pa.Table, codes: LabelCodes, name: str) -> ScoredCells:
    labels, nodes = codes.read(table["label"]), len(codes.taxonomy)
    usable = ~labels.invalid[labels.code]
    lists = (table if usable.all() else table.filter(pa.array(usable)))["scores"].combine_chunks()
    lengths = lists.value_lengths().fill_null(0).to_numpy()
    scores = lists.flatten().to_numpy(zero_copy_only=False)
    if (lengths != nodes).any():
        raise _refusal(name, f"a row of {lengths[lengths != nodes][0]:,} numbers", nodes)
    if np.isnan(scores).any():
        raise _refusal(name, "a null or NaN", nodes)
    return ScoredCells(
        scores.reshape(-1, nodes)[:, 1:],
        labels.closed[labels.code[usable]][:, 1:],
        table["weight"].to_numpy()[usable],
    )


def _refusal(name: str, problem: str, nodes: int) -> InputError:
    return InputError(
        f"The scores of {name!r} hold {problem}. Each row needs {nodes:,} numbers, as predict "
        "--scores writes them: one for each node, the root included, in the order of `index`. "
        "To do without auprc, pass --scores-col ''."
    )
