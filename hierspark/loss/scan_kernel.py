"""The compiled sweep of a block's rings.

t is a row of the block and also the place where it starts reading, r a round, u a node, y the
row's label and g(u) the mean over rounds of h(labels read before the first hit of u).
"""

from typing import NamedTuple

import numpy as np

from hierspark.compute.jit import kernel
from hierspark.loss.permutations import Permutations
from hierspark.taxonomy import Taxonomy

_TILE_ROWS, _TILE_NODES = 128, 64
_PADDING = 16  # rows of a power of two would collide in the cache


class Sweep(NamedTuple):
    """The tree, the `Permutations`, and the places of each node's `latest` and `previous` hits.

    A node's places in all rounds lie side by side, so that it costs one miss of the cache.
    """

    parent: np.ndarray
    subtree_end: np.ndarray
    labels: np.ndarray
    ring: np.ndarray
    place: np.ndarray
    held: np.ndarray
    harmonic: np.ndarray
    beyond: np.ndarray
    latest: np.ndarray
    previous: np.ndarray
    max_depth: int
    of_shared: np.float32
    of_missed: np.float32


def start_sweep(taxonomy: Taxonomy, rings: Permutations, terms: tuple[int, int]) -> Sweep:
    """A sweep that has gone round once, and so stands just before row 0."""
    never = np.full((len(taxonomy), len(rings.ring)), -2 * len(rings.labels), np.int32)
    sweep = Sweep(
        parent=taxonomy.parent.astype(np.int32),
        subtree_end=taxonomy.subtree_end.astype(np.int32),
        **vars(rings),
        latest=never,
        previous=never.copy(),
        max_depth=int(taxonomy.depth.max()),
        of_shared=np.float32(terms[0]),
        of_missed=np.float32(terms[1]),
    )
    _pass_places(sweep, -len(rings.labels), 0)
    return sweep


@kernel
def _pass_places(sweep: Sweep, start: int, stop: int) -> None:
    """Record the hits at these places; negative ones belong to the lap before."""
    for r in range(len(sweep.ring)):
        for t in range(start, stop):
            u = sweep.ring[r, t]
            while u > 0:
                sweep.previous[u, r] = sweep.latest[u, r]
                sweep.latest[u, r] = t
                u = sweep.parent[u]


@kernel
def _information(sweep: Sweep, t: int, nodes: np.ndarray, g: np.ndarray) -> None:
    """Set g(u) for `nodes`, which may include the row's own ancestors."""
    latest, previous, harmonic, held = sweep.latest, sweep.previous, sweep.harmonic, sweep.held
    y, owns = sweep.labels[t], np.empty(len(sweep.ring), np.int32)
    for r in range(len(owns)):  # where row t meets itself, reading backwards
        place = sweep.place[r, t]
        owns[r] = place if place <= t else place - len(sweep.labels)
    for u in nodes:
        total = np.float32(0)
        if u and held[u] <= 1 and held[u] == (u <= y < sweep.subtree_end[u]):
            total = sweep.beyond[u]
        elif u:
            for r in range(len(owns)):
                own = owns[r]
                hit = previous[u, r] if latest[u, r] == own else latest[u, r]
                total += harmonic[np.uint64(t - hit - (own > hit))]
        g[u] = total


@kernel
def dense_costs(sweep: Sweep, start: int, costs: np.ndarray) -> None:
    """Fill `costs` with all nodes' costs for the rows from `start` on.

    Between two hits of a node, successive rows read successive harmonic numbers. So a tile of rows
    is summed node by node, in vector instructions, and then transposed.
    """
    nodes = costs.shape[1]
    height = min(len(costs), _TILE_ROWS)
    g = np.empty((nodes, height + _PADDING), np.float32)
    own = np.empty(height, np.int32)
    on_path = np.empty((height, sweep.max_depth), np.float32)
    for first in range(0, len(costs), height):
        rows = min(height, len(costs) - first)
        for u in range(nodes):
            absent = sweep.beyond[u] if sweep.held[u] == 0 else np.float32(0)
            for row in range(rows):
                g[u, row] = absent
        on_path.fill(0)
        for r in range(len(sweep.ring)):
            _add_round(sweep, r, start + first, own[:rows], g, on_path)
        for left in range(0, nodes, _TILE_NODES):
            for row in range(np.uint64(rows)):
                out = costs[first + np.int64(row)]
                for v in range(np.uint64(left), np.uint64(min(left + _TILE_NODES, nodes))):
                    out[v] = g[v, row]
        for row in range(rows):
            _to_costs(sweep, sweep.labels[start + first + row], on_path[row], costs[first + row])


@kernel
def _add_round(
    sweep: Sweep, r: int, start: int, own: np.ndarray, g: np.ndarray, on_path: np.ndarray
) -> None:
    """Pass a tile's places in round r, and add the round's term to g(u) for each row.

    Only at its own ancestors can a row's first hit be itself, so those are summed `on_path`, from
    the label upwards.
    """
    latest, previous, harmonic = sweep.latest[:, r], sweep.previous[:, r], sweep.harmonic
    ring, labels, parent, held = sweep.ring[r], sweep.labels, sweep.parent, sweep.held
    places, stop = sweep.place[r], start + len(own)

    def add_since_hit(u: int, end: int) -> None:
        """For the rows after the latest hit of u, where h(0) is 0, and before `end`."""
        hit = latest[u]
        first = max(hit + 1, start)
        # Unsigned indices and no branch, so that the compiler vectorises the loop.
        node, row, passed = np.uint64(u), np.uint64(first - start), np.uint64(first - hit - 1)
        for k in range(np.uint64(max(end - first, 0))):
            over_own, plain = harmonic[passed + k], harmonic[passed + k + np.uint64(1)]
            g[node, row + k] += over_own if own[row + k] > hit else plain

    for t in range(start, stop):
        own[t - start] = place = places[t] if places[t] <= t else places[t] - len(labels)
        u = ring[t]
        while u > 0:
            add_since_hit(u, t)
            previous[u], latest[u] = latest[u], t
            u = parent[u]
        u, level = labels[t], 0
        while u > 0:
            hit = previous[u] if latest[u] == place else latest[u]
            if held[u] > 1:
                on_path[t - start, level] += harmonic[t - hit - (place > hit)]
            u, level = parent[u], level + 1
    for u in range(1, len(latest)):
        if held[u]:
            add_since_hit(u, stop)


@kernel
def _to_costs(sweep: Sweep, y: int, on_path: np.ndarray, row: np.ndarray) -> None:
    """Turn a `row` of g(u) into the costs for the label y."""
    u, level = y, 0
    while u > 0:
        row[u] = on_path[level] if sweep.held[u] > 1 else sweep.beyond[u]
        u, level = sweep.parent[u], level + 1
    row[0] = 0

    # In preorder, the nodes that meet y at `common` are a run on either side of those done.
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
def path_costs(
    sweep: Sweep, start: int, offsets: np.ndarray, cells: np.ndarray, costs: np.ndarray
) -> None:
    """Fill `costs` for the path cells of the rows from `start` on."""
    g = np.empty(len(sweep.parent), np.float32)
    for row in range(len(offsets) - 1):
        t = start + row
        _pass_places(sweep, t, t + 1)
        _information(sweep, t, cells[offsets[row] : offsets[row + 1]], g)
        y = sweep.labels[t]
        for cell in range(offsets[row], offsets[row + 1]):
            u = cells[cell]
            shared = g[u] if u <= y < sweep.subtree_end[u] else g[sweep.parent[u]]
            rest = sweep.of_shared * shared + sweep.of_missed * (g[y] - shared)
            costs[cell] = (g[u] - shared) + rest


@kernel
def information_at(sweep: Sweep, start: int, nodes: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with g at a few `nodes` for each row from `start` on."""
    g = np.empty(len(sweep.parent), np.float32)
    for row in range(len(nodes)):
        _pass_places(sweep, start + row, start + row + 1)
        _information(sweep, start + row, nodes[row], g)
        for k, u in enumerate(nodes[row]):
            out[row, k] = g[u]
