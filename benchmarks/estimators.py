"""A seeded simulation of the four estimators, the paper's theorems, and the intervals' coverage."""

import argparse
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from harness import full_tree, print_table, zipf
from simulated import SHARES, assessed, classify

from hierspark import Taxonomy
from hierspark.evaluation import bounds
from hierspark.evaluation.estimates import comparisons_table, metrics_table
from hierspark.evaluation.landing_strip import land, strip_rows
from hierspark.evaluation.metrics import METRICS, Outcomes
from hierspark.labels.marginals import Marginals, harmonic
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.loss.penalties import Penalties
from hierspark.loss.permutations import Permutations
from hierspark.loss.scan import start_scan
from hierspark.storage.nodes import Nodes

RIVAL = (0.5, 0.3, 0.2)
COVERED = [
    "business_risk",
    "calibrated_risk",
    "augmented_risk",
    "accuracy",
    "h_f1",
    "tree_distance",
    "macro_f1",
]


@dataclass
class World:
    """Zipf labels on a tree, where every true value can be summed exactly."""

    taxonomy: Taxonomy

    @cached_property
    def p(self) -> np.ndarray:
        return zipf(self.taxonomy)

    @cached_property
    def mass(self) -> np.ndarray:
        return Marginals.from_counts(self.taxonomy, self.p).count

    @cached_property
    def penalties(self) -> Penalties:
        """Missing the root's first child is dear, and so is claiming its second."""
        values = [[10, 1], [1, 5], [20, 0], [0, 3]]
        return Penalties(self.taxonomy, self.taxonomy.children(0)[:2], np.array(values, float))

    def labels(self, rows: int, random: np.random.Generator) -> np.ndarray:
        return random.choice(len(self.p), rows, p=self.p).astype(np.int32)

    def classify(self, labels: np.ndarray, random: np.random.Generator, shares=SHARES):
        return classify(self.taxonomy, self.p, labels, random, shares)

    def marginals(self, labels: np.ndarray) -> Marginals:
        return Marginals.from_counts(self.taxonomy, np.bincount(labels, minlength=len(self.p)))

    def truth(self, shares=SHARES, weights: EdgeWeights | None = None, tilt=1.0) -> pd.Series:
        """Each metric in the population; `tilt` is the mean row weight of each label."""
        tree, p, leaves = self.taxonomy, self.p, np.flatnonzero(self.p)
        edge = np.log(self.mass[tree.parent] / self.mass)
        y, u = (grid.ravel() for grid in np.meshgrid(leaves, np.arange(len(tree))))
        chance = (p * tilt)[y] * np.dot(shares, [u == y, u == tree.parent[y], p[u]])
        weights = weights or EdgeWeights(tree, edge, edge, edge)
        sets, counted = (tree.closure(y), tree.closure(u)), 1.0 * (tree.depth > 0)
        rows = Outcomes(*sets, y < 0, weights, counted, penalties=self.penalties)
        ratios = {name: METRICS[name].ratio(rows) for name in COVERED[:-1]}
        values = {name: chance @ a / (chance * b).sum() for name, (a, b) in ratios.items()}
        shared, held = rows.difference.shared.T @ chance, rows.truth.T @ chance
        f1 = 2 * shared / (held + rows.predicted.T @ chance)
        return pd.Series(values | {"macro_f1": f1[1:].mean()})


def errors(samples: int, rows: int = 20_000) -> None:
    world, random = World(full_tree(10, 10, 10)), np.random.default_rng(0)
    found = []
    for seed in range(samples):
        labels = world.labels(rows, random)
        answers, own = world.classify(labels, random), world.marginals(labels)
        scan = start_scan(world.taxonomy, Permutations.draw(own, labels, 1, seed, 0), "calibrated")
        parts = {
            "exact": EdgeWeights.of(own, leave_one_out=True).compare_nodes(labels, answers),
            "scan": scan.compare(answers[:, None]),
            "plug-in": EdgeWeights.plug_in(own).compare_nodes(labels, answers),
        }
        terms = land(world.taxonomy, labels, answers[:, None])[0].terms
        found.append(
            {name: part.cost("augmented").mean() for name, part in parts.items()}
            | {"landing-strip": np.nan if terms is None else terms.mean()}
        )
    error = pd.DataFrame(found) - world.truth().augmented_risk
    print_table(
        ["estimator", "bias", "RMSE", "fails"],
        [
            [name, f"{e.mean():+.3f}", f"{(e**2).mean() ** 0.5:.3f}", f"{e.isna().mean():.0%}"]
            for name, e in error.items()
        ],
    )


def theorems(samples: int, rows: int = 400) -> None:
    """On a small tree and few rows, so that failures happen and the bounds are not vacuous."""
    world, random = World(full_tree(2, 4)), np.random.default_rng(1)
    tree, risk, beta = world.taxonomy, world.truth().augmented_risk, world.mass.min(keepdims=True)

    def first_terms(m: int) -> np.ndarray:
        """L₁ on many samples of m rows, NaN where it fails."""
        labels = world.labels(50 * samples * m, random).reshape(-1, m)
        answers = world.classify(labels[:, 0], random)
        a, b = (
            (labels[:, 1:] >= u[:, None]) & (labels[:, 1:] < tree.subtree_end[u][:, None])
            for u in (answers, tree.lowest_common_ancestor(labels[:, 0], answers))
        )
        return np.where(a.any(1), harmonic(a.argmax(1)) - 2 * harmonic(b.argmax(1)), np.nan)

    short, long, strip = first_terms(50), first_terms(200), strip_rows(rows)
    runs, pairs = [], []
    for _ in range(5 * samples):
        labels = world.labels(rows, random)
        answers = np.column_stack([world.classify(labels, random) for _ in range(2)])
        runs.append(land(tree, labels, answers[:, :1])[0].terms)
        pairs.append([landing.terms for landing in land(tree, labels, answers)])
    total, count = np.array([(run.sum(), len(run)) for run in runs if run is not None]).T
    pairs = [np.array(pair) for pair in pairs if all(terms is not None for terms in pair)]
    both, common = np.repeat(beta, 2), np.mean([pair.shape[1] for pair in pairs])
    margin, excess = bounds.chebyshev_margin(both, common)[0], total - count * risk
    checks = [
        ("2: failure of L₁, m = 50", np.isnan(short).mean(), "≤", bounds.scan_failure(beta, 50)),
        ("3: R̄ less the mean, m = 200", risk - np.nanmean(long), "≤", bounds.scan_bias(beta, 200)),
        ("4: variance of L₁", np.nanvar(long), "≤", bounds.scan_variance(beta)),
        ("5: failure of L", 1 - len(total) / len(runs), "≤", bounds.landing_failure(beta, strip)),
        ("6: E[L] and E[T]·R̄", total.mean(), "≈", count.mean() * risk),
        (
            "6: E[(L − T·R̄)²] and E[T]·Var(L₁)",
            (excess**2).mean(),
            "≈",
            count.mean() * np.nanvar(long),
        ),
        ("7: E[T], two classifiers", common, "≥", bounds.least_terms(both, rows, strip)),
        (
            "Chebyshev, two classifiers",
            np.mean([risk - p.mean(1).min() > margin for p in pairs]),
            "≤",
            0.05,
        ),
    ]
    holds = {"≤": np.less_equal, "≥": np.greater_equal, "≈": lambda a, b: abs(a / b - 1) < 0.1}
    print_table(
        [f"theorem, β = {beta[0]:.3f}", "simulated", "", "stated", "holds"],
        [
            [name, f"{a:.3g}", sign, f"{np.ravel(b)[0]:.3g}", "yes" if holds[sign](a, b) else "NO"]
            for name, a, sign, b in checks
        ],
    )


def coverage(samples: int, rows: int = 4_000) -> None:
    """The rarest label expects 26 rows. Row weights depend on the label, and on chance."""
    world, random = World(full_tree(3, 3, 4)), np.random.default_rng(2)
    frozen = Nodes.plain(world.marginals(world.labels(rows, random)))
    columns = {}
    for marginals, reference in (("own", None), ("frozen", frozen)):
        weights = reference and EdgeWeights.of(reference.marginals, leave_one_out=False)
        for is_weighted in (False, True):
            tilt = 1.0 + is_weighted * (np.arange(len(world.p)) % 3)
            first, second = (world.truth(shares, weights, tilt) for shares in (SHARES, RIVAL))
            truth = pd.concat([first, (second - first).add_suffix(", paired difference")])
            hits = []
            for _ in range(samples):
                labels = world.labels(rows, random)
                answers = [world.classify(labels, random, shares) for shares in (SHARES, RIVAL)]
                weight = tilt[labels] * (random.exponential(size=rows) if is_weighted else 1)
                found = assessed(
                    world.taxonomy, labels, answers, weight, reference, world.penalties
                )
                alone, paired = metrics_table(found), comparisons_table(found)
                paired["metric"] += ", paired difference"
                alone = alone[(alone.classifier == found.names[0]) & alone.metric.isin(COVERED)]
                table = pd.concat([alone, paired]).dropna(subset="low").set_index("metric")
                hits.append(truth[table.index].between(table.low, table.high))
            columns[marginals + ", weighted" * is_weighted] = pd.DataFrame(hits).mean()
    print_table(
        ["coverage, by marginals", *columns],
        [
            [name, *("none" if np.isnan(x) else f"{x:.1%}" for x in row)]
            for name, row in pd.DataFrame(columns).reindex(columns["own"].index).iterrows()
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=600)
    samples = parser.parse_args().samples
    for part in (errors, theorems, coverage):
        part(samples)


if __name__ == "__main__":
    main()
