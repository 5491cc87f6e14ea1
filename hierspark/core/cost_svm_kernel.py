"""Dual coordinate ascent for Eq. 4, a row at a time.

Row i has the features x, the true slot y, and a dual α in [0, bound] for each rival slot u. Its
violation is g = M(u) − M(y) + f_u(x) − f_y(x), where f sums the slots' margins z along a path. The
row adds β_v x to the vector of slot v, with β = ½ length · Σ α (path of y − path of u).

A frequent feature keeps its weights in a dense row. A rare one keeps none: they are read from the
β of the few rows that hold it, which costs no memory however many rare features there are.
"""

from typing import NamedTuple

import numpy as np

from hierspark.core.jit import kernel

_LEAST_NEW_RIVALS, _SWEEPS = 12, 2


class Rows(NamedTuple):
    """Features in CSR form. Row i's M(u), by slot, is ``costs[cost_row[i]]``; −∞ for no rival."""

    starts: np.ndarray
    features: np.ndarray
    values: np.ndarray
    truth: np.ndarray
    bound: np.ndarray
    cost_row: np.ndarray
    costs: np.ndarray


class Weights(NamedTuple):
    """Each feature's `home` in `dense`, or −1 and the rows that hold it, in CSC form."""

    home: np.ndarray
    dense: np.ndarray
    starts: np.ndarray
    holders: np.ndarray
    values: np.ndarray


class Pool(NamedTuple):
    """For row i, `count[i]` slots from `start[i]` on, with their α and β. `used[0]` are taken."""

    start: np.ndarray
    count: np.ndarray
    slot: np.ndarray
    alpha: np.ndarray
    beta: np.ndarray
    used: np.ndarray


@kernel
def ascend(
    rows: Rows,
    weights: Weights,
    pool: Pool,
    parent: np.ndarray,
    length: np.ndarray,
    caution: float,
    order: np.ndarray,
    gaps: np.ndarray,
    objectives: np.ndarray,
) -> int:
    """Improve the duals of the rows in `order`; how many were done before the pool ran out.

    Each change counts `caution` times in the dense weights. `gaps` and `objectives` get each row's
    share of the duality gap and of the dual objective, as they were before its own steps.
    """
    slots = len(parent)
    z, g = np.zeros(slots, np.float32), np.zeros(slots, np.float32)
    alpha, beta = np.zeros(slots, np.float32), np.zeros(slots, np.float32)
    change = np.zeros(slots, np.float32)
    rivals, touched = np.empty(slots, np.uint32), np.empty(slots, np.uint32)
    overlap, neighbours = np.zeros(len(gaps), np.float32), np.empty(rows.starts[-1], np.uint32)
    for done, i in enumerate(order):
        if pool.used[0] + slots > len(pool.slot):
            return done
        y, bound, costs = rows.truth[i], rows.bound[i], rows.costs[rows.cost_row[i]]
        curvature = caution / 2 * _margins(rows, weights, pool, i, overlap, neighbours, z)
        active = 0
        for at in range(pool.start[i], pool.start[i] + pool.count[i]):
            v = pool.slot[at]
            alpha[v], change[v] = pool.alpha[at], -pool.beta[at]
            rivals[active] = v
            active += alpha[v] > 0

        g[0] = 0
        for v in range(1, slots):
            g[v] = g[parent[v]] + z[v]
        level, found, gap = g[y] + costs[y], active, 0.0
        for v in range(slots):
            g[v] = (g[v] + costs[v]) - level
            if g[v] > 0 and alpha[v] == 0:
                rivals[found] = v
                found += 1
                gap += bound * g[v]
        objectives[i] = 0
        for u in rivals[:active]:
            objectives[i] += alpha[u] * (g[u] + costs[u] - costs[y]) / 2
            gap += bound * max(g[u], 0) - alpha[u] * g[u]
        gaps[i] = gap

        # A step against one of the worst rivals settles most of the others.
        active += _worst_first(rivals[active:found], g, _LEAST_NEW_RIVALS + active // 2)
        for _ in range(_SWEEPS):
            for u in rivals[:active]:
                _step(u, y, costs[u] - costs[y], bound, curvature, parent, length, z, alpha)

        for u in rivals[:active]:
            beta[u] -= alpha[u]
            beta[y] += alpha[u]
        moved = _record(pool, i, parent, length, alpha, beta, change, touched)
        for at in range(rows.starts[i], rows.starts[i + 1]):
            home = weights.home[rows.features[at]]
            if home >= 0:
                row, x = weights.dense[home], np.float32(caution * rows.values[at])
                for k in range(moved):
                    row[touched[k]] += x * change[touched[k]]
        change[:] = 0
    return len(order)


@kernel
def _margins(
    rows: Rows,
    weights: Weights,
    pool: Pool,
    i: int,
    overlap: np.ndarray,
    neighbours: np.ndarray,
    z: np.ndarray,
) -> float:
    """Fill `z` for row i, and return ‖x‖²."""
    z[:] = 0
    norm, found = 0.0, 0
    for at in range(rows.starts[i], rows.starts[i + 1]):
        feature, x = rows.features[at], rows.values[at]
        norm += x * x
        if weights.home[feature] >= 0:
            row = weights.dense[weights.home[feature]]
            for v in range(len(z)):
                z[v] += x * row[v]
        for k in range(weights.starts[feature], weights.starts[feature + 1]):
            other = weights.holders[k]
            neighbours[found] = other
            found += overlap[other] == 0
            overlap[other] += x * weights.values[k]
    for other in neighbours[:found]:
        part, shared = (
            slice(pool.start[other], pool.start[other] + pool.count[other]),
            overlap[other],
        )
        slot, beta = pool.slot[part], pool.beta[part]
        for k in range(len(slot)):
            z[slot[k]] += shared * beta[k]
        overlap[other] = 0
    return norm


@kernel
def _worst_first(rivals: np.ndarray, g: np.ndarray, most: int) -> int:
    """Move up to `most` of the `rivals` to the front, by falling `g`; how many."""
    kept = 0
    for u in rivals:
        if kept < most or g[u] > g[rivals[kept - 1]]:
            kept = min(kept + 1, most)
            at = kept - 1
            while at and g[rivals[at - 1]] < g[u]:
                rivals[at] = rivals[at - 1]
                at -= 1
            rivals[at] = u
    return kept


@kernel
def _step(
    u: int,
    y: int,
    g: float,
    bound: float,
    curvature: float,
    parent: np.ndarray,
    length: np.ndarray,
    z: np.ndarray,
    alpha: np.ndarray,
) -> None:
    """Maximise over α_u, given its cost `g`. Only the path between u and y is touched."""
    a, b, distance = np.uint32(u), np.uint32(y), np.float32(0)
    while a != b:
        if a > b:
            g, distance, a = g + z[a], distance + length[a], parent[a]
        else:
            g, distance, b = g - z[b], distance + length[b], parent[b]
    best = np.float32(min(max(alpha[u] + g / (curvature * distance), 0), bound))
    if best != alpha[u]:
        push, alpha[u] = np.float32((best - alpha[u]) * curvature), best
        top, a, b = a, np.uint32(u), np.uint32(y)
        while a != top:
            z[a] -= push * length[a]
            a = parent[a]
        while b != top:
            z[b] += push * length[b]
            b = parent[b]


@kernel
def _record(
    pool: Pool,
    i: int,
    parent: np.ndarray,
    length: np.ndarray,
    alpha: np.ndarray,
    beta: np.ndarray,
    change: np.ndarray,
    touched: np.ndarray,
) -> int:
    """Sum `beta` up the tree, move it and `alpha` to the pool, and list the slots that `change`."""
    first = end = pool.used[0]
    moved = 0
    for v in range(len(parent) - 1, -1, -1):
        if (beta[v] != 0) | (alpha[v] != 0) | (change[v] != 0):
            share = beta[v] * length[v] / 2
            beta[parent[v]] += beta[v]
            pool.slot[end], pool.alpha[end], pool.beta[end] = v, alpha[v], share
            end += (share != 0) | (alpha[v] != 0)
            change[v] += share
            touched[moved] = v
            moved += change[v] != 0
            alpha[v] = beta[v] = 0
    if end - first > pool.count[i]:
        pool.start[i], pool.used[0] = first, end
    else:  # it fits where it was
        for k in range(end - first):
            to, at = pool.start[i] + k, first + k
            pool.slot[to], pool.alpha[to], pool.beta[to] = (
                pool.slot[at],
                pool.alpha[at],
                pool.beta[at],
            )
    pool.count[i] = end - first
    return moved
