"""The definitions, written out literally and slowly."""

from fractions import Fraction
from functools import cache
from itertools import permutations

import numpy as np


@cache
def h(n):
    return sum(Fraction(1, k) for k in range(1, n + 1))


@cache
def closed(taxonomy, *nodes):
    """The nodes with all of their ancestors."""
    found = set(map(int, nodes))
    for node in nodes:
        found |= closed(taxonomy, *taxonomy.parents(node))
    return frozenset(found)


def common_ancestor(taxonomy, u, y):
    return max(closed(taxonomy, u) & closed(taxonomy, y), key=lambda node: taxonomy.depth[node])


def costs_of_order(taxonomy, y, others, kind):
    """Dekel's Figure 2 for one row, whose other rows come in the given order."""
    paths = [closed(taxonomy, label) for label in others]
    nodes = range(len(taxonomy))
    g = [h(next((a for a, path in enumerate(paths) if u in path), len(paths))) for u in nodes]
    costs = []
    for u in nodes:
        common = g[common_ancestor(taxonomy, u, y)]
        calibrated, augmented = g[u] - 2 * common + g[y], g[u] - 2 * common
        costs.append(
            {"calibrated": calibrated, "augmented": augmented, "figure2": g[u] - common}[kind]
        )
    return np.array(costs, float)


def mean_costs(taxonomy, labels, row, kind):
    """The mean of Figure 2 over all permutations."""
    orders = set(permutations(np.delete(labels, row)))  # each is equally likely
    return np.mean([costs_of_order(taxonomy, labels[row], order, kind) for order in orders], axis=0)


def edge_weight(taxonomy, node, other_sets):
    with_parents = sum(set(taxonomy.parents(node)) <= held for held in other_sets)
    return h(with_parents) - h(sum(node in held for held in other_sets))


def edge_sum(taxonomy, nodes, other_sets):
    """The weight of `nodes`, counted from the closed sets of the other rows."""
    return float(sum(edge_weight(taxonomy, node, other_sets) for node in nodes))
