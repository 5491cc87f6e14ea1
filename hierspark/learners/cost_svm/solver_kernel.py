"""Compiled dual coordinate ascent for the cost-sensitive SVM (Dekel's Eq. 4), a row at a time.

The model is a tree with a weight vector at each *vertex*. Vertex 0 is the root, ``parent[v] < v``
for all others, and the edge above v has the length ``length[v]``. For one row, number i:

- x is its features, y the vertex of its true label, and M(u) its cost of predicting u.
- z_v is the product of x with the vector of vertex v, and f_u is the sum of z on the path to u.
- A *rival* u is any label but y. Its *violation* is g_u = M(u) − M(y) + f_u − f_y.
- α_u is the dual variable of rival u, between 0 and the row's `max_alpha`.
- The row adds β_v x to the vector of v, where
  β_v = ½ length_v Σ_u α_u ([v is on the path to y] − [v is on the path to u]).

A frequent feature keeps its weights in a dense row. A rare one keeps none: they are computed from
the β of the few rows that have it, which costs no memory however many rare features there are.
"""

from typing import NamedTuple

import numpy as np

from hierspark.compute.jit import kernel

_MIN_NEW_RIVALS = 12  # how many more violated rivals a visit to a row may always take on
_SWEEPS = 2  # how many steps a visit takes for each rival


class Rows(NamedTuple):
    """The training rows.

    Attributes
    ----------
    indptr, indices, data : ndarray
        The features, as a CSR matrix.
    truth, max_alpha : ndarray of shape (n_rows,)
        y, and the upper bound of α.
    cost_row, costs : ndarray
        Row i's M(u) is ``costs[cost_row[i], u]``. It is −∞ where u is not a label.
    """

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    truth: np.ndarray
    max_alpha: np.ndarray
    cost_row: np.ndarray
    costs: np.ndarray


class Weights(NamedTuple):
    """The weights of the frequent features, and the rows that have each rare feature.

    Attributes
    ----------
    dense_row : ndarray of shape (n_features,)
        Each feature's row in `dense`, or −1 for a rare feature.
    dense : ndarray of shape (n_frequent, n_vertices)
    rare_indptr, rare_rows, rare_data : ndarray
        The training rows as a CSC matrix, in which the frequent features' columns are empty.
    """

    dense_row: np.ndarray
    dense: np.ndarray
    rare_indptr: np.ndarray
    rare_rows: np.ndarray
    rare_data: np.ndarray


class Pool(NamedTuple):
    """The non-zero α and β of all rows. A row that outgrows its entries gets new ones at the end.

    Attributes
    ----------
    start, size : ndarray of shape (n_rows,)
        Row i has the `size[i]` entries from `start[i]` on.
    vertex, alpha, beta : ndarray of shape (capacity,)
        The entries.
    n_used : ndarray of shape (1,)
        How many entries are taken. It is an array so that a kernel can change it.
    """

    start: np.ndarray
    size: np.ndarray
    vertex: np.ndarray
    alpha: np.ndarray
    beta: np.ndarray
    n_used: np.ndarray


@kernel
def ascend(
    rows: Rows,
    weights: Weights,
    pool: Pool,
    parent: np.ndarray,
    length: np.ndarray,
    n_shards: float,
    order: np.ndarray,
    gaps: np.ndarray,
    objectives: np.ndarray,
) -> int:
    """Improve the duals of the rows in `order`, updating `pool` and `weights` in place.

    Parameters
    ----------
    rows, weights, pool : Rows, Weights, Pool
    parent, length : ndarray of shape (n_vertices,)
        The tree.
    n_shards : float
        How many times each change counts in the dense weights. Above 1, this allows for the changes
        that other shards of the rows make at the same time.
    order : ndarray
        The rows to visit.
    gaps, objectives : ndarray of shape (n_rows,)
        Output: each row's term of the duality gap and of the dual objective, before its own steps.

    Returns
    -------
    int
        How many rows were visited. That is fewer than all if the pool ran out of room.
    """
    n_vertices = len(parent)
    z, g = np.zeros(n_vertices, np.float32), np.zeros(n_vertices, np.float32)
    # The current row's duals, dense. They can be non-zero only at the vertices in `touched`.
    alpha, beta = np.zeros(n_vertices, np.float32), np.zeros(n_vertices, np.float32)
    old_beta = np.zeros(n_vertices, np.float32)
    touched, is_touched = np.empty(n_vertices, np.uint32), np.zeros(n_vertices, np.bool_)
    rivals = np.empty(n_vertices, np.uint32)
    products = np.zeros(len(gaps), np.float32)
    neighbours = np.empty(rows.indptr[-1], np.uint32)
    for n_done, i in enumerate(order):
        if pool.n_used[0] + n_vertices > len(pool.vertex):
            return n_done
        y = rows.truth[i]
        max_alpha = rows.max_alpha[i]
        costs = rows.costs[rows.cost_row[i]]
        curvature = n_shards / 2 * _fill_scores(rows, weights, pool, i, products, neighbours, z)

        # Unpack the row's duals. The active rivals, those with α > 0, come first in `rivals`.
        n_active = 0
        n_touched = pool.size[i]
        for position in range(n_touched):
            entry = pool.start[i] + position
            v = touched[position] = rivals[n_active] = pool.vertex[entry]
            alpha[v] = pool.alpha[entry]
            old_beta[v] = pool.beta[entry]
            is_touched[v] = True
            n_active += alpha[v] > 0

        # Append the other rivals that are violated, and measure the row's gap and objective.
        _fill_violations(z, parent, costs, y, g)
        n_rivals = n_active
        gap = 0.0
        for v in range(n_vertices):
            if g[v] > 0 and alpha[v] == 0:
                rivals[n_rivals] = v
                n_rivals += 1
                gap += max_alpha * g[v]
        objectives[i] = 0
        for u in rivals[:n_active]:
            objectives[i] += alpha[u] * (g[u] + costs[u] - costs[y]) / 2
            gap += max_alpha * max(g[u], 0) - alpha[u] * g[u]
        gaps[i] = gap

        # Take on only the worst of those, since a step against one settles most of the others.
        n_active += _move_worst_first(rivals[n_active:n_rivals], g, _MIN_NEW_RIVALS + n_active // 2)
        for _ in range(_SWEEPS):
            for u in rivals[:n_active]:
                _step(u, y, costs[u] - costs[y], max_alpha, curvature, parent, length, z, alpha)

        # Store the new duals, update the frequent features' weights, and clear the dense copies.
        n_touched = _fill_beta(
            rivals[:n_active], y, parent, length, alpha, beta, touched, is_touched, n_touched
        )
        _store_duals(pool, i, touched[:n_touched], alpha, beta)
        for entry in range(rows.indptr[i], rows.indptr[i + 1]):
            dense_row = weights.dense_row[rows.indices[entry]]
            if dense_row >= 0:
                feature_weights = weights.dense[dense_row]
                value = np.float32(n_shards * rows.data[entry])
                for position in range(n_touched):
                    v = touched[position]
                    feature_weights[v] += value * (beta[v] - old_beta[v])
        for v in touched[:n_touched]:
            alpha[v] = beta[v] = old_beta[v] = 0
            is_touched[v] = False
    return len(order)


@kernel
def _fill_scores(
    rows: Rows,
    weights: Weights,
    pool: Pool,
    i: int,
    products: np.ndarray,
    neighbours: np.ndarray,
    z: np.ndarray,
) -> float:
    """Fill `z` for row i, and return ‖x‖².

    `neighbours` is scratch space for the rows that share a rare feature with row i, and `products`
    for their dot products with it over those features. `products` is zero before and after.
    """
    for v in range(len(z)):
        z[v] = 0
    squared_norm = 0.0
    n_neighbours = 0
    for entry in range(rows.indptr[i], rows.indptr[i + 1]):
        feature, value = rows.indices[entry], rows.data[entry]
        squared_norm += value * value
        if weights.dense_row[feature] >= 0:
            feature_weights = weights.dense[weights.dense_row[feature]]
            for v in range(len(z)):
                z[v] += value * feature_weights[v]
        for rare_entry in range(weights.rare_indptr[feature], weights.rare_indptr[feature + 1]):
            other = weights.rare_rows[rare_entry]
            neighbours[n_neighbours] = other
            n_neighbours += products[other] == 0
            products[other] += value * weights.rare_data[rare_entry]
    for other in neighbours[:n_neighbours]:
        product = products[other]
        entries = slice(pool.start[other], pool.start[other] + pool.size[other])
        vertices, beta = pool.vertex[entries], pool.beta[entries]
        for position in range(len(vertices)):
            z[vertices[position]] += product * beta[position]
        products[other] = 0
    return squared_norm


@kernel
def _fill_violations(
    z: np.ndarray, parent: np.ndarray, costs: np.ndarray, y: int, g: np.ndarray
) -> None:
    """Fill `g` for every vertex."""
    g[0] = 0
    for v in range(len(g)):
        g[v] = g[parent[v]] + z[v]  # f_v
    at_truth = g[y] + costs[y]
    for v in range(len(g)):
        g[v] = (g[v] + costs[v]) - at_truth


@kernel
def _move_worst_first(rivals: np.ndarray, g: np.ndarray, limit: int) -> int:
    """Overwrite the front of `rivals` with up to `limit` of them, by falling g; return how many."""
    n_kept = 0
    for u in rivals:
        if n_kept < limit or g[u] > g[rivals[n_kept - 1]]:
            n_kept = min(n_kept + 1, limit)
            position = n_kept - 1
            while position and g[rivals[position - 1]] < g[u]:
                rivals[position] = rivals[position - 1]
                position -= 1
            rivals[position] = u
    return n_kept


@kernel
def _step(
    u: int,
    y: int,
    cost: float,
    max_alpha: float,
    curvature: float,
    parent: np.ndarray,
    length: np.ndarray,
    z: np.ndarray,
    alpha: np.ndarray,
) -> None:
    """Maximise the dual over α_u, and update `z`, which changes only on the path from u to y.

    `cost` is M(u) − M(y). `curvature` is the dual's curvature in α_u for each unit of path length.
    """
    # Climb from both ends until they meet. The vertex with the larger number is never the ancestor.
    rival_side, true_side = np.uint32(u), np.uint32(y)
    violation = cost
    distance = np.float32(0)
    while rival_side != true_side:
        if rival_side > true_side:
            violation += z[rival_side]
            distance += length[rival_side]
            rival_side = parent[rival_side]
        else:
            violation -= z[true_side]
            distance += length[true_side]
            true_side = parent[true_side]
    new_alpha = np.float32(min(max(alpha[u] + violation / (curvature * distance), 0), max_alpha))
    if new_alpha != alpha[u]:
        change = np.float32((new_alpha - alpha[u]) * curvature)
        alpha[u] = new_alpha
        common_ancestor = rival_side
        rival_side, true_side = np.uint32(u), np.uint32(y)
        while rival_side != common_ancestor:
            z[rival_side] -= change * length[rival_side]
            rival_side = parent[rival_side]
        while true_side != common_ancestor:
            z[true_side] += change * length[true_side]
            true_side = parent[true_side]


@kernel
def _fill_beta(
    rivals: np.ndarray,
    y: int,
    parent: np.ndarray,
    length: np.ndarray,
    alpha: np.ndarray,
    beta: np.ndarray,
    touched: np.ndarray,
    is_touched: np.ndarray,
    n_touched: int,
) -> int:
    """Compute `beta` from `alpha`, add the vertices of both to `touched`, and return its length."""
    for u in rivals:
        rival_side, true_side = np.uint32(u), np.uint32(y)
        half_alpha = alpha[u] / np.float32(2)
        # A rival that is an ancestor of y has an α, but the climb below does not pass through it.
        if half_alpha and not is_touched[u]:
            is_touched[u] = True
            touched[n_touched] = u
            n_touched += 1
        while half_alpha and rival_side != true_side:
            if rival_side > true_side:
                v, rival_side = rival_side, parent[rival_side]
                beta[v] -= half_alpha * length[v]
            else:
                v, true_side = true_side, parent[true_side]
                beta[v] += half_alpha * length[v]
            if not is_touched[v]:
                is_touched[v] = True
                touched[n_touched] = v
                n_touched += 1
    return n_touched


@kernel
def _store_duals(
    pool: Pool, i: int, touched: np.ndarray, alpha: np.ndarray, beta: np.ndarray
) -> None:
    """Replace row i's entries in the pool by the non-zero ones among the `touched` vertices."""
    size = 0
    for v in touched:
        size += (alpha[v] != 0) | (beta[v] != 0)
    if size > pool.size[i]:
        pool.start[i] = pool.n_used[0]
        pool.n_used[0] += size
    pool.size[i] = size
    entry = pool.start[i]
    for v in touched:
        if (alpha[v] != 0) | (beta[v] != 0):
            pool.vertex[entry], pool.alpha[entry], pool.beta[entry] = v, alpha[v], beta[v]
            entry += 1
