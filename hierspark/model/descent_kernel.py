"""The compiled descent of a tree of linear classifiers, most probable node first."""

from typing import NamedTuple

import numpy as np

from hierspark.core.jit import kernel


class Tree(NamedTuple):
    """Branches and their weights, laid out for scoring a whole family at once.

    Node v's family is ``offsets[v]:offsets[v + 1]``, and its hash table of features is the rows
    ``table_offsets[v]:table_offsets[v + 1]`` of `table`, a power of two in number. A row there is
    (feature + 1, start, stop), or zeros if free; ``start:stop`` selects the `sibling` and `weight`
    of each branch that uses the feature.
    """

    offsets: np.ndarray
    node: np.ndarray
    bias: np.ndarray
    table_offsets: np.ndarray
    table: np.ndarray
    sibling: np.ndarray
    weight: np.ndarray


@kernel
def _find(table: np.ndarray, feature: int) -> int:
    """The row of `table` that holds `feature`, or else the free row where it belongs."""
    mask = len(table) - 1
    row = (feature * 0x9E3779B1 >> 16) & mask
    while table[row, 0] != 0 and table[row, 0] != feature + 1:
        row = (row + 1) & mask
    return row


@kernel
def count_features(
    offsets: np.ndarray, starts: np.ndarray, features: np.ndarray, seen: np.ndarray
) -> np.ndarray:
    """How many distinct features each family uses. `seen` is −1 for every feature."""
    counts = np.zeros(len(offsets) - 1, np.int64)
    for v in range(len(counts)):
        for feature in features[starts[offsets[v]] : starts[offsets[v + 1]]]:
            counts[v] += seen[feature] != v
            seen[feature] = v
    return counts


@kernel
def fill_tables(tree: Tree, starts: np.ndarray, features: np.ndarray, values: np.ndarray) -> None:
    """Regroup each family's weights by feature; they arrive as a CSR row for each branch."""
    for v in range(len(tree.offsets) - 1):
        first, last = tree.offsets[v], tree.offsets[v + 1]
        table = tree.table[tree.table_offsets[v] : tree.table_offsets[v + 1]]
        for feature in features[starts[first] : starts[last]]:
            row = _find(table, feature)
            table[row, 0] = feature + 1
            table[row, 2] += 1
        start = starts[first]
        for row in range(len(table)):
            size = table[row, 2]
            table[row, 1] = table[row, 2] = start
            start += size
        for branch in range(first, last):
            for entry in range(starts[branch], starts[branch + 1]):
                row = _find(table, features[entry])
                tree.sibling[table[row, 2]] = branch - first
                tree.weight[table[row, 2]] = values[entry]
                table[row, 2] += 1


@kernel
def _family_probabilities(
    tree: Tree, v: int, features: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """The softmax of the scores of v's branches."""
    for k in range(len(out)):
        out[k] = tree.bias[tree.offsets[v] + k]
    if len(out) > 1:
        table = tree.table[tree.table_offsets[v] : tree.table_offsets[v + 1]]
        for entry in range(len(features)):
            row = _find(table, features[entry])
            for at in range(
                np.uint64(table[row, 1]), np.uint64(table[row, 2] * (table[row, 0] > 0))
            ):
                out[tree.sibling[at]] += tree.weight[at] * values[entry]
    largest, total = -np.inf, 0.0
    for score in out:
        largest = max(largest, score)
    for k in range(len(out)):
        out[k] = np.exp(out[k] - largest)
        total += out[k]
    for k in range(len(out)):
        out[k] /= total


@kernel
def descend(
    tree: Tree,
    starts: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    floor: float,
    labels: int,
    ends: np.ndarray,
    nodes: np.ndarray,
    probabilities: np.ndarray,
) -> int:
    """Write each row's reached nodes and their probabilities, and return how many rows had room.

    A node is opened if it is more probable than `floor`, or could hold one of the `labels` most
    probable labels.
    """
    size = len(tree.offsets) - 1
    conditional, waiting = np.empty(size + 1), np.empty(size, np.int64)
    best = np.empty(max(labels, 1))  # the most probable labels so far, in falling order
    end = 0
    for row in range(len(starts) - 1):
        if end + size > len(nodes):
            return row
        entries = slice(starts[row], starts[row + 1])
        best[:] = -1.0 if labels else 2.0
        nodes[end], probabilities[end] = 0, 1.0
        waiting[0], count, end = end, 1, end + 1
        while count:
            # A search takes the most probable node next; opening everything needs no order.
            at = count - 1
            for other in range(count if floor > 0 else 0):
                if probabilities[waiting[other]] > probabilities[waiting[at]]:
                    at = other
            v, p = nodes[waiting[at]], probabilities[waiting[at]]
            if p <= floor and p < best[-1]:
                break
            count -= 1
            waiting[at] = waiting[count]

            family = tree.node[tree.offsets[v] : tree.offsets[v + 1]]
            _family_probabilities(
                tree, v, features[entries], values[entries], conditional[: len(family)]
            )
            for k, child in enumerate(family):
                share = p * conditional[k]
                if child != v:
                    nodes[end], probabilities[end] = child, share
                    end += 1
                if child != v and tree.offsets[child] < tree.offsets[child + 1]:
                    waiting[count] = end - 1
                    count += 1
                elif share > best[-1]:
                    rank = len(best) - 1
                    while rank and best[rank - 1] < share:
                        best[rank] = best[rank - 1]
                        rank -= 1
                    best[rank] = share
        ends[row] = end
    return len(starts) - 1
