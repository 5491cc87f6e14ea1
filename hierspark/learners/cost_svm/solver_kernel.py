"""Dual coordinate ascent for Eq. 4, a row at a time.

Row i has the features x, the true slot y, and a dual α in [0, bound] for each rival slot u. Its
violation is g = M(u) − M(y) + f_u(x) − f_y(x), where f sums the slots' margins z along a path. The
row adds β_v x to the vector of slot v, with β = ½ length · Σ α (path of y − path of u).

A frequent feature keeps its weights in a dense row. A rare one keeps none: they are read from the
β of the few rows that hold it, which costs no memory however many rare features there are.
"""

from typing import NamedTuple

import numpy as np

from hierspark.compute.jit import kernel

_MIN_NEW_RIVALS, _SWEEPS = 12, 2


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
    """For row i, `size[i]` slots from `start[i]` on, with their α and β. `used[0]` are taken."""

    start: np.ndarray
    size: np.ndarray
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
    old_beta, is_touched = np.zeros(slots, np.float32), np.zeros(slots, np.bool_)
    rivals, touched = np.empty(slots, np.uint32), np.empty(slots, np.uint32)
    overlap, neighbours = np.zeros(len(gaps), np.float32), np.empty(rows.starts[-1], np.uint32)
    for done, i in enumerate(order):
        if pool.used[0] + slots > len(pool.slot):
            return done
        y, bound, costs = rows.truth[i], rows.bound[i], rows.costs[rows.cost_row[i]]
        curvature = caution / 2 * _margins(rows, weights, pool, i, overlap, neighbours, z)
        active, count = 0, pool.size[i]
        for k in range(count):
            at = pool.start[i] + k
            v = touched[k] = rivals[active] = pool.slot[at]
            alpha[v], old_beta[v], is_touched[v] = pool.alpha[at], pool.beta[at], True
            active += alpha[v] > 0

        _violations(z, parent, costs, y, g)
        found, gap = active, 0.0
        for v in range(slots):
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
        active += _worst_first(rivals[active:found], g, _MIN_NEW_RIVALS + active // 2)
        for _ in range(_SWEEPS):
            for u in rivals[:active]:
                _step(u, y, costs[u] - costs[y], bound, curvature, parent, length, z, alpha)

        count = _spread(rivals[:active], y, parent, length, alpha, beta, touched, is_touched, count)
        _record(pool, i, touched[:count], alpha, beta)
        for at in range(rows.starts[i], rows.starts[i + 1]):
            home = weights.home[rows.features[at]]
            if home >= 0:
                row, x = weights.dense[home], np.float32(caution * rows.values[at])
                for k in range(count):
                    row[touched[k]] += x * (beta[touched[k]] - old_beta[touched[k]])
        for v in touched[:count]:
            alpha[v], beta[v], old_beta[v], is_touched[v] = 0, 0, 0, False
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
    for v in range(len(z)):
        z[v] = 0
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
            slice(pool.start[other], pool.start[other] + pool.size[other]),
            overlap[other],
        )
        slot, beta = pool.slot[part], pool.beta[part]
        for k in range(len(slot)):
            z[slot[k]] += shared * beta[k]
        overlap[other] = 0
    return norm


@kernel
def _violations(
    z: np.ndarray, parent: np.ndarray, costs: np.ndarray, y: int, g: np.ndarray
) -> None:
    """Fill `g` for every slot."""
    g[0] = 0
    for v in range(len(g)):
        g[v] = g[parent[v]] + z[v]
    level = g[y] + costs[y]
    for v in range(len(g)):
        g[v] = (g[v] + costs[v]) - level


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
def _spread(
    rivals: np.ndarray,
    y: int,
    parent: np.ndarray,
    length: np.ndarray,
    alpha: np.ndarray,
    beta: np.ndarray,
    touched: np.ndarray,
    is_touched: np.ndarray,
    count: int,
) -> int:
    """Compute `beta`, and extend the `count` slots in `touched` by its own; the new count."""
    for u in rivals:
        a, b, half = np.uint32(u), np.uint32(y), alpha[u] / np.float32(2)
        if half and not is_touched[a]:  # an ancestor of y has a dual, but no edge of its own
            is_touched[a], touched[count] = True, a
            count += 1
        while half and a != b:
            if a > b:
                v, a, share = a, parent[a], -half
            else:
                v, b, share = b, parent[b], half
            beta[v] += share * length[v]
            if not is_touched[v]:
                is_touched[v], touched[count] = True, v
                count += 1
    return count


@kernel
def _record(pool: Pool, i: int, touched: np.ndarray, alpha: np.ndarray, beta: np.ndarray) -> None:
    """Replace row i's entries by the non-zero ones among the `touched` slots."""
    count = 0
    for v in touched:
        count += (alpha[v] != 0) | (beta[v] != 0)
    if count > pool.size[i]:
        pool.start[i] = pool.used[0]
        pool.used[0] += count
    at, pool.size[i] = pool.start[i], count
    for v in touched:
        if (alpha[v] != 0) | (beta[v] != 0):
            pool.slot[at], pool.alpha[at], pool.beta[at] = v, alpha[v], beta[v]
            at += 1
