"""The compiled first-hit scan of one block of rows.

In each round r the block's labels are in a shuffled order. Row t reads that order backwards from
position t, cyclically, and skips itself. A label in the subtree of a node u is a *hit* of u, and
g(u) is the mean over the rounds of h(labels read before the first hit), with h the harmonic
number. y is the row's label, and node 0 is the root.

The *sweep* visits the positions in increasing order, and records each node's latest hit. That is
the first hit for the row that starts there, unless it is the row itself: then the previous one is.
"""

from typing import NamedTuple

import numpy as np

from hierspark.compute.jit import kernel
from hierspark.loss.penalties import MISSED, WRONG, Penalties
from hierspark.loss.permutations import Permutations
from hierspark.taxonomy import Taxonomy

_TILE_ROWS = 128
_TILE_NODES = 64
_PADDING = 16  # rows whose length is a power of two would collide in the cache


class Sweep(NamedTuple):
    """The state of a sweep, as plain arrays that numba can read.

    Attributes
    ----------
    parent, subtree_end : ndarray of shape (n_nodes,)
        The tree in preorder: the subtree of u is ``range(u, subtree_end[u])``.
    labels, shuffled, position, subtree_rows, harmonic, g_outside : ndarray
        The fields of the block's `Permutations`.
    latest, previous : ndarray of shape (n_nodes, n_rounds)
        The positions of each node's last two hits. A node's rounds lie side by side, so that
        reading them costs one cache miss.
    max_depth : int
        The depth of the deepest node.
    of_shared, of_missed : float32
        The factors of the shared and the missed information in a cost.
    factors, sums : ndarray of shape (2, n_nodes)
        Those of the `Penalties`. Without penalties, they are empty.
    """

    parent: np.ndarray
    subtree_end: np.ndarray
    labels: np.ndarray
    shuffled: np.ndarray
    position: np.ndarray
    subtree_rows: np.ndarray
    harmonic: np.ndarray
    g_outside: np.ndarray
    latest: np.ndarray
    previous: np.ndarray
    max_depth: int
    of_shared: np.float32
    of_missed: np.float32
    factors: np.ndarray
    sums: np.ndarray


def start_sweep(
    taxonomy: Taxonomy,
    permutations: Permutations,
    terms: tuple[int, int],
    penalties: Penalties | None = None,
) -> Sweep:
    """Start a sweep, with `terms` as its two factors, and run one lap to stand before row 0."""
    never = np.full(
        (len(taxonomy), len(permutations.shuffled)), -2 * len(permutations.labels), np.int32
    )
    sweep = Sweep(
        parent=taxonomy.parent.astype(np.int32),
        subtree_end=taxonomy.subtree_end.astype(np.int32),
        **vars(permutations),
        latest=never,
        previous=never.copy(),
        max_depth=int(taxonomy.depth.max()),
        of_shared=np.float32(terms[0]),
        of_missed=np.float32(terms[1]),
        factors=(penalties.factors if penalties else np.empty((2, 0))).astype(np.float32),
        sums=(penalties.sums if penalties else np.empty((2, 0))).astype(np.float32),
    )
    _record_hits(sweep, -len(permutations.labels), 0)
    return sweep


@kernel
def _record_hits(sweep: Sweep, start: int, stop: int) -> None:
    """Record the hits at positions `start` to `stop`. Negative ones belong to the lap before."""
    for r in range(len(sweep.shuffled)):
        for t in range(start, stop):
            u = sweep.shuffled[r, t]
            while u > 0:
                sweep.previous[u, r] = sweep.latest[u, r]
                sweep.latest[u, r] = t
                u = sweep.parent[u]


@kernel
def _information(sweep: Sweep, t: int, nodes: np.ndarray, g: np.ndarray) -> None:
    """Set ``g[u]`` of row t for each u in `nodes`, which may include the row's own ancestors."""
    latest, previous = sweep.latest, sweep.previous
    harmonic, subtree_rows = sweep.harmonic, sweep.subtree_rows
    y = sweep.labels[t]
    own_positions = np.empty(len(sweep.shuffled), np.int32)
    for r in range(len(own_positions)):  # where row t meets itself, reading backwards
        position = sweep.position[r, t]
        own_positions[r] = position if position <= t else position - len(sweep.labels)
    for u in nodes:
        total = np.float32(0)
        if u and subtree_rows[u] <= 1 and subtree_rows[u] == (u <= y < sweep.subtree_end[u]):
            total = sweep.g_outside[u]  # no other row of the block is in the subtree
        elif u:
            for r in range(len(own_positions)):
                own = own_positions[r]
                hit = previous[u, r] if latest[u, r] == own else latest[u, r]
                total += harmonic[np.uint64(t - hit - (own > hit))]
        g[u] = total


@kernel
def dense_costs(sweep: Sweep, start: int, costs: np.ndarray) -> None:
    """Fill `costs`, of shape (rows, n_nodes), for the rows from `start` on.

    Between two hits of a node, successive rows read successive harmonic numbers. So a tile of rows
    is summed node by node, in vector instructions, and then transposed.
    """
    nodes = costs.shape[1]
    height = min(len(costs), _TILE_ROWS)
    g = np.empty((nodes, height + _PADDING), np.float32)
    own = np.empty(height, np.int32)
    on_path = np.empty((height, sweep.max_depth), np.float32)
    all_nodes, spare = np.arange(nodes).astype(np.int32), np.empty(nodes, np.float32)
    for first in range(0, len(costs), height):
        rows = min(height, len(costs) - first)
        for u in range(nodes):
            absent = sweep.g_outside[u] if sweep.subtree_rows[u] == 0 else np.float32(0)
            for row in range(rows):
                g[u, row] = absent
        on_path.fill(0)
        for r in range(len(sweep.shuffled)):
            _add_round(sweep, r, start + first, own[:rows], g, on_path)
        for left in range(0, nodes, _TILE_NODES):
            for row in range(np.uint64(rows)):
                out = costs[first + np.int64(row)]
                for v in range(np.uint64(left), np.uint64(min(left + _TILE_NODES, nodes))):
                    out[v] = g[v, row]
        for row in range(rows):
            y, out = sweep.labels[start + first + row], costs[first + row]
            _set_own_nodes(sweep, y, on_path[row], out)
            if sweep.factors.size:
                for u in range(nodes):
                    spare[u] = out[u]
                _priced_costs(sweep, y, all_nodes, spare, out)
            else:
                _to_costs(sweep, y, out)


@kernel
def _add_round(
    sweep: Sweep, r: int, start: int, own: np.ndarray, g: np.ndarray, on_path: np.ndarray
) -> None:
    """Sweep the positions of one tile in round r, and add that round's terms to ``g[u, row]``.

    A row's first hit can be the row itself only at its own ancestors. Their terms go to
    ``on_path[row, level]`` instead, with level 0 at the label. `own` is working space for the
    position at which each row meets itself.
    """
    latest, previous, harmonic = sweep.latest[:, r], sweep.previous[:, r], sweep.harmonic
    shuffled, positions = sweep.shuffled[r], sweep.position[r]
    labels, parent, subtree_rows = sweep.labels, sweep.parent, sweep.subtree_rows
    stop = start + len(own)

    def add_since_hit(u: int, end: int) -> None:
        """Add the terms of the rows between the latest hit of u, whose term is 0, and `end`."""
        hit = latest[u]
        first = max(hit + 1, start)
        # Unsigned indices and no branch, so that the compiler vectorises the loop.
        node, row, passed = np.uint64(u), np.uint64(first - start), np.uint64(first - hit - 1)
        for k in range(np.uint64(max(end - first, 0))):
            over_own, plain = harmonic[passed + k], harmonic[passed + k + np.uint64(1)]
            g[node, row + k] += over_own if own[row + k] > hit else plain

    for t in range(start, stop):
        position = positions[t] if positions[t] <= t else positions[t] - len(labels)
        own[t - start] = position
        u = shuffled[t]
        while u > 0:
            add_since_hit(u, t)
            previous[u], latest[u] = latest[u], t
            u = parent[u]
        u, level = labels[t], 0
        while u > 0:
            hit = previous[u] if latest[u] == position else latest[u]
            if subtree_rows[u] > 1:
                on_path[t - start, level] += harmonic[t - hit - (position > hit)]
            u, level = parent[u], level + 1
    for u in range(1, len(latest)):
        if subtree_rows[u]:
            add_since_hit(u, stop)


@kernel
def _set_own_nodes(sweep: Sweep, y: int, on_path: np.ndarray, row: np.ndarray) -> None:
    """Complete a `row` of g(u) with its values at the label y and its ancestors."""
    u, level = y, 0
    while u > 0:
        row[u] = on_path[level] if sweep.subtree_rows[u] > 1 else sweep.g_outside[u]
        u, level = sweep.parent[u], level + 1
    row[0] = 0


@kernel
def _to_costs(sweep: Sweep, y: int, row: np.ndarray) -> None:
    """Convert a `row` of g(u) in place to the costs for the label y."""
    # Walk up from y. In preorder, the nodes whose lowest common ancestor with y is `common` form
    # one run on either side of the nodes that are already done.
    truth, common = row[y], np.int64(y)
    done_from = done_to = common
    while True:
        shared, end = row[common], np.int64(sweep.subtree_end[common])
        rest = sweep.of_shared * shared + sweep.of_missed * (truth - shared)
        for run_from, run_to in ((common, done_from), (done_to, end)):
            for v in range(np.uint64(run_from), np.uint64(run_to)):
                row[v] = (row[v] - shared) + rest
        if common == 0:
            return
        done_from, done_to, common = common, end, sweep.parent[common]


@kernel
def _priced_costs(
    sweep: Sweep, y: int, nodes: np.ndarray, g: np.ndarray, costs: np.ndarray
) -> None:
    """Set ``costs[u]`` under penalties, for sorted `nodes` that include y and all ancestors.

    Prices are added outwards from y, so a large one far away cannot round off a small cost.
    """
    parent, subtree_end, factors, sums = sweep.parent, sweep.subtree_end, sweep.factors, sweep.sums

    def price(side: int, v: np.uint64) -> np.float32:
        """`Penalties.price`, of this row's estimate of the edge above v."""
        weight = max(g[v] - g[np.uint64(parent[v])], np.float32(0))
        return factors[side, v] * weight + sums[side, v]

    missed, u = np.float32(0), np.int64(y)
    while u > 0:
        costs[u] = missed
        missed += price(MISSED, np.uint64(u))
        u = np.int64(parent[u])
    costs[0] = missed
    for node in nodes:
        v = np.uint64(node)
        if node <= y < subtree_end[v]:
            costs[v] = sweep.of_shared * (missed - costs[v]) + sweep.of_missed * costs[v]
        else:
            costs[v] = costs[np.uint64(parent[v])] + price(WRONG, v)


@kernel
def path_costs(
    sweep: Sweep, start: int, offsets: np.ndarray, nodes: np.ndarray, costs: np.ndarray
) -> None:
    """Fill `costs` with the path layout of the rows from `start` on.

    `offsets`, `nodes` and `costs` are the ``indptr``, ``indices`` and ``data`` of a CSR matrix. A
    row's nodes are those on the path to its label, and their children.
    """
    g, by_node = np.empty(len(sweep.parent), np.float32), np.empty(len(sweep.parent), np.float32)
    for row in range(len(offsets) - 1):
        t, row_nodes = start + row, nodes[offsets[row] : offsets[row + 1]]
        _record_hits(sweep, t, t + 1)
        _information(sweep, t, row_nodes, g)
        y = sweep.labels[t]
        if sweep.factors.size:
            _priced_costs(sweep, y, row_nodes, g, by_node)
            for entry in range(offsets[row], offsets[row + 1]):
                costs[entry] = by_node[nodes[entry]]
            continue
        for entry in range(offsets[row], offsets[row + 1]):
            u = nodes[entry]
            shared = g[u] if u <= y < sweep.subtree_end[u] else g[sweep.parent[u]]
            rest = sweep.of_shared * shared + sweep.of_missed * (g[y] - shared)
            costs[entry] = (g[u] - shared) + rest


@kernel
def information_at(sweep: Sweep, start: int, nodes: np.ndarray, out: np.ndarray) -> None:
    """Set ``out[i, k]`` to g at ``nodes[i, k]`` for the row ``start + i``."""
    g = np.empty(len(sweep.parent), np.float32)
    for row in range(len(nodes)):
        _record_hits(sweep, start + row, start + row + 1)
        _information(sweep, start + row, nodes[row], g)
        for k, u in enumerate(nodes[row]):
            out[row, k] = g[u]
