"""The compiled sweep of a block's rings.

t is a row of the block and also the place where it starts reading, r a round, u a node, y the
row's label and g(u) the mean over rounds of h(labels read before the first hit of u).
"""

from typing import NamedTuple

import numpy as np

from hierspark.core.jit import kernel
from hierspark.core.rings import Rings
from hierspark.taxonomy import Taxonomy


class Sweep(NamedTuple):
    """The tree, the `Rings`, and the places of each node's `latest` and `previous` hits."""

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
    of_shared: np.float32
    of_missed: np.float32


def start_sweep(taxonomy: Taxonomy, rings: Rings, terms: tuple[int, int]) -> Sweep:
    """A sweep that has gone round once, and so stands just before row 0."""
    never = np.full((len(rings.ring), len(taxonomy)), -2 * len(rings.labels), np.int32)
    sweep = Sweep(
        parent=taxonomy.parent.astype(np.int32),
        subtree_end=taxonomy.subtree_end.astype(np.int32),
        **vars(rings),
        latest=never,
        previous=never.copy(),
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
                sweep.previous[r, u] = sweep.latest[r, u]
                sweep.latest[r, u] = t
                u = sweep.parent[u]


@kernel
def _own_place(sweep: Sweep, r: int, t: int) -> int:
    """Where row t meets itself, reading backwards."""
    place = sweep.place[r, t]
    return place if place <= t else place - len(sweep.labels)


@kernel
def _information(sweep: Sweep, t: int, nodes: np.ndarray, g: np.ndarray) -> None:
    """Set g(u) for `nodes`, which may include the row's own ancestors."""
    y = sweep.labels[t]
    for u in nodes:
        g[u] = 0
        if u == 0:
            continue
        if sweep.held[u] == (u <= y < sweep.subtree_end[u]):
            g[u] = sweep.beyond[u]
            continue
        for r in range(len(sweep.ring)):
            own = _own_place(sweep, r, t)
            hit = sweep.previous[r, u] if sweep.latest[r, u] == own else sweep.latest[r, u]
            g[u] += sweep.harmonic[t - hit - (own > hit)]


@kernel
def dense_costs(sweep: Sweep, start: int, costs: np.ndarray) -> None:
    """Fill `costs` with all nodes' costs for the rows from `start` on."""
    nodes, no_hit = costs.shape[1], np.uint32(len(sweep.labels))
    absent = np.zeros(nodes, np.float32)
    for u in range(nodes):
        if sweep.held[u] == 0:
            absent[u] = sweep.beyond[u]
    g, passed = np.empty(nodes, np.float32), np.empty(nodes, np.uint32)
    path, harmonic = np.empty(nodes, np.int32), sweep.harmonic

    for row in range(len(costs)):
        t = start + row
        _pass_places(sweep, t, t + 1)
        # Plain loops over unsigned indices, so that the compiler vectorises them.
        for u in range(nodes):
            g[u] = absent[u]
        for r in range(len(sweep.ring)):
            own, latest = np.int32(_own_place(sweep, r, t)), sweep.latest[r]
            for u in range(nodes):
                passed[u] = min(np.uint32(t - latest[u] - (own > latest[u])), no_hit)
            for u in range(nodes):
                g[u] += harmonic[passed[u]]

        # Only at its own ancestors can a row's first hit be itself.
        y = path[0] = sweep.labels[t]
        length = 1
        while path[length - 1] > 0:
            path[length] = sweep.parent[path[length - 1]]
            length += 1
        _information(sweep, t, path[:length], g)

        # In preorder, the nodes that meet y at `common` are a run on either side of those done.
        done_from = done_to = y
        out = costs[row]
        for common in path[:length]:
            shared, end = g[common], sweep.subtree_end[common]
            rest = sweep.of_shared * shared + sweep.of_missed * (g[y] - shared)
            for run_from, run_to in ((common, done_from), (done_to, end)):
                for v in range(np.uint64(run_from), np.uint64(run_to)):
                    out[v] = (g[v] - shared) + rest
            done_from, done_to = common, end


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
