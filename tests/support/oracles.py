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


def row_information(taxonomy, labels, predictions, reference=None):
    """Each row's (shared, missed, wrong) nats, weighed by the other rows or by a reference."""
    rows = []
    for at, (y, u) in enumerate(zip(labels, predictions, strict=True)):
        others = np.delete(labels, at) if reference is None else reference
        sets = [closed(taxonomy, other) for other in others]
        truth, answer = closed(taxonomy, y), closed(taxonomy, u)
        parts = truth & answer, truth - answer, answer - truth
        rows.append([edge_sum(taxonomy, part, sets) for part in parts])
    return np.array(rows).T


def metrics(taxonomy, labels, predictions, weights, reference=None):
    """Every metric by its definition. A prediction of None is invalid."""
    answered = [u or 0 for u in predictions]
    shared, missed, wrong = row_information(taxonomy, labels, answered, reference)
    sets = [
        (closed(taxonomy, y) - {0}, closed(taxonomy, u) - {0})
        for y, u in zip(labels, answered, strict=True)
    ]

    def total(of):
        return sum(w * of(truth, answer) for w, (truth, answer) in zip(weights, sets, strict=True))

    def ratio(above, below=lambda y, u: 1):
        return total(above) / total(below) if total(below) else np.nan

    def f1(nodes):
        return ratio(
            lambda y, u: 2 * len(y & u & nodes), lambda y, u: len(y & nodes) + len(u & nodes)
        )

    def recall(nodes):
        return ratio(lambda y, u: len(y & u & nodes), lambda y, u: len(y & nodes))

    nodes, is_mistake = set(range(len(taxonomy))), np.array([y != u for y, u in sets])
    seen = [f1({node}) for node in nodes if not np.isnan(f1({node}))]
    free = (
        np.average(missed + wrong == 0, weights=weights * is_mistake) if any(is_mistake) else np.nan
    )
    return {
        "calibrated_risk": np.average(missed + wrong, weights=weights),
        "augmented_risk": np.average(wrong - shared, weights=weights),
        "missed_information": np.average(missed, weights=weights),
        "wrong_information": np.average(wrong, weights=weights),
        "accuracy": ratio(lambda y, u: y == u),
        "h_precision": ratio(lambda y, u: len(y & u), lambda y, u: len(u)),
        "h_recall": recall(nodes),
        "h_f1": f1(nodes),
        "macro_f1": np.mean(seen) if seen else np.nan,
        "tree_distance": ratio(lambda y, u: len(y ^ u)),
        "too_general_rate": ratio(lambda y, u: u < y),
        "too_specific_rate": ratio(lambda y, u: u > y),
        "off_path_rate": ratio(lambda y, u: not (u <= y or u >= y)),
        "free_mistake_rate": free,
        "invalid_rate": np.average([u is None for u in predictions], weights=weights),
        **{
            f"accuracy_level_{depth}": recall({v for v in nodes if taxonomy.depth[v] == depth})
            for depth in range(1, taxonomy.depth.max() + 1)
        },
    }


def landing_terms(taxonomy, labels, predictions, strip):
    """Dekel's section 4 for one classifier, counting rows from 1; None if it fails."""
    m, start, terms = len(labels), 1, []
    while True:
        y, u = labels[start - 1], predictions[start - 1]
        later = [closed(taxonomy, label) for label in labels[start:]]
        a, b = (
            next((passed for passed, held in enumerate(later) if node in held), None)
            for node in (u, common_ancestor(taxonomy, u, y))
        )
        if a is None:
            return None
        terms.append(float(h(a) - 2 * h(b)))
        start += a + 2
        if start >= m - strip:
            return terms


def calibration_error(confidences, outcomes, weights):
    """Over ten bins: the bin's weight times the gap between its mean confidence and outcome."""
    error = 0
    for k in range(10):
        rows = [i for i, p in enumerate(confidences) if min(int(10 * p + 1e-5), 9) == k]
        if weight := sum(weights[i] for i in rows):
            confidence = sum(weights[i] * confidences[i] for i in rows) / weight
            outcome = sum(weights[i] * outcomes[i] for i in rows) / weight
            error += weight / sum(weights) * abs(confidence - outcome)
    return error


def level_metrics(taxonomy, scores, sets, weights, level, single_path):
    """The log loss and calibration error of a table with a score for every node."""
    nodes = [v for v in range(len(taxonomy)) if taxonomy.depth[v] == level]
    losses, confidences, outcomes = [], [], []
    for row, labels in zip(scores, sets, strict=True):
        p, true = {v: row[v] for v in nodes}, closed(taxonomy, *labels)
        if single_path:
            for v in np.flatnonzero(taxonomy.depth < level):
                p[v] = max(row[v] - sum(row[child] for child in taxonomy.children(v)), 0)
            p = {v: value / sum(p.values()) for v, value in p.items()}
            true = {max(true & set(p), key=lambda v: taxonomy.depth[v])}
            likelihoods = [p[v] for v in true]
        else:
            likelihoods = [p[v] if v in true else 1 - p[v] for v in nodes]
        losses.append(sum(-np.log(max(value, 1e-7)) for value in likelihoods))
        confidences.append(max(p.values()))
        outcomes.append(np.mean([v in true for v in p if p[v] == confidences[-1]]))
    return np.average(losses, weights=weights), calibration_error(confidences, outcomes, weights)
