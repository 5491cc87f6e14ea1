"""The business risk and its tables, against the definitions written out row by row."""

from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from support import oracles

from hierspark import InputError, Taxonomy, metrics
from hierspark.compute.reduction import merge
from hierspark.evaluation import estimates, explanations, reliability
from hierspark.evaluation.assess import assess
from hierspark.evaluation.gates import gates_table
from hierspark.labels.marginals import Marginals
from hierspark.loss.penalties_file import read_penalties
from hierspark.options.evaluation import EvaluateOptions
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy.spelling import MEMBER_SEPARATOR

EDGES = [
    *[("arms", "shop"), ("toys", "shop"), ("knife", "arms"), ("gun", "arms")],
    *[("rifle", "gun"), ("pistol", "gun"), ("doll", "toys"), ("replica", "toys")],
]
TREE, DAG = Taxonomy.from_edges(EDGES), Taxonomy.from_edges([*EDGES, ("replica", "gun")])
LISTED = {
    "shop": {"wrong": 1.5},
    "arms": {"missed": 10, "missed_cost": 7},
    "gun": {"wrong": 0, "wrong_cost": 2},
    "rifle": {"missed": 3},
    "toys": {"wrong": 4, "missed": 0.5},
}
PENALTIES = pd.DataFrame([{"node": node, **values} for node, values in LISTED.items()])
NAMES = ["first", "second"]


def factor(taxonomy, node, side):
    inherited = max((factor(taxonomy, up, side) for up in taxonomy.parents(node)), default=1)
    return LISTED.get(taxonomy.ids[node], {}).get(side, inherited)


def closed_sets(taxonomy, texts):
    members = (text.split(MEMBER_SEPARATOR) for text in texts)
    return [oracles.closed(taxonomy, *map(taxonomy.index, ids)) for ids in members]


def prices_paid(taxonomy, labels, predictions, reference=None):
    """For each row, the price of each node that it missed or claimed wrongly."""
    truths, rows = closed_sets(taxonomy, labels), []
    for at, answer in enumerate(closed_sets(taxonomy, predictions)):
        others = truths[:at] + truths[at + 1 :]
        others = others if reference is None else closed_sets(taxonomy, reference)
        rows.append(
            {
                node: factor(taxonomy, node, side) * oracles.edge_sum(taxonomy, [node], others)
                + LISTED.get(taxonomy.ids[node], {}).get(f"{side}_cost", 0)
                for side, nodes in (("missed", truths[at] - answer), ("wrong", answer - truths[at]))
                for node in nodes
            }
        )
    return rows


def losses(*arguments):
    return np.array([sum(row.values()) for row in prices_paid(*arguments)])


def make_rows(size=1, count=60):
    random = np.random.default_rng(size)
    label, first, second = (
        [MEMBER_SEPARATOR.join(random.choice(TREE.ids[1:], size, False)) for _ in range(count)]
        for _ in range(3)
    )
    first = np.where(random.random(count) < 0.5, label, first)
    columns = {"label": label, "prediction_0": first, "prediction_1": second}
    return pd.DataFrame(columns).assign(
        slice_0=random.choice(["a", "b"], count), weight=random.random(count) + 0.1
    )


def assessed(taxonomy, rows, reference=None, split=False, penalties=PENALTIES, **options):
    rows = rows.assign(rows=1, squared_weight=rows.weight**2)
    whole = pa.Table.from_pandas(rows, preserve_index=False)
    parts = [whole.take(at) for at in rows.groupby("label").indices.values()] if split else [whole]
    chosen = EvaluateOptions.of({"slice_col": "region", "penalties": penalties} | options)
    return assess(
        lambda apply: reduce(merge, map(apply, parts)),
        *(NAMES, taxonomy, reference, chosen, None, read_penalties(chosen, taxonomy)),
    )


def business_rows(table):
    return table[table.metric == "business_risk"].set_index("classifier")


def frozen(labels):
    counts = np.bincount([TREE.index(label) for label in labels], minlength=len(TREE))
    return Nodes.plain(Marginals.from_counts(TREE, counts))


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("taxonomy", [TREE, DAG], ids=["tree", "dag"])
def test_the_risk_its_slices_and_the_listed_nodes(taxonomy, size, split):
    rows = make_rows(size)
    assessment = assessed(taxonomy, rows, split=split)
    paid = prices_paid(taxonomy, rows.label, rows.prediction_0)
    loss = np.array([sum(row.values()) for row in paid])
    risk = np.average(loss, weights=rows.weight)
    assert_allclose(business_rows(estimates.metrics_table(assessment)).value["first"], risk)
    for row in business_rows(estimates.slices_table(assessment)).loc["first"].itertuples():
        assert_allclose(
            row.value, np.average(loss, weights=rows.weight * (rows.slice_0 == row.slice))
        )

    table = explanations.penalised_nodes_table(assessment).query("classifier == 'first'")
    assert set(table.node) == set(LISTED)
    assert table.risk.is_monotonic_decreasing
    for row in table.itertuples():
        node = taxonomy.index(row.node)
        is_true, is_claimed = (
            np.array([node in nodes for nodes in closed_sets(taxonomy, texts)])
            for texts in (rows.label, rows.prediction_0)
        )
        below = [v for v in range(len(taxonomy)) if node in oracles.closed(taxonomy, v)]
        cost = [sum(prices.get(v, 0) for v in below) for prices in paid] * rows.weight
        cost /= rows.weight.mean()
        missed, wrong = is_true & ~is_claimed, is_claimed & ~is_true
        assert (row.support, row.missed_rows, row.wrong_rows) == tuple(
            map(sum, (is_true, missed, wrong))
        )
        assert_allclose(
            [row.missed_loss, row.wrong_loss, row.inside_loss, row.risk, row.share],
            [
                cost @ missed,
                cost @ wrong,
                cost @ ~(missed | wrong),
                cost.mean(),
                cost.mean() / risk,
            ],
        )


def test_smoothing_and_added_leaves():
    rows, reference = make_rows(), make_rows(count=25).label.tolist()
    found = metrics.business_risk(
        *(rows.label, rows.prediction_0, TREE),
        penalties=PENALTIES,
        marginals=reference,
        smoothing=1,
    )
    smoothed = [*reference, *TREE.ids[TREE.is_leaf]]
    assert_allclose(found, losses(TREE, rows.label, rows.prediction_0, smoothed).mean())

    added = {node: f"{node}/*" for node in ("arms", "toys", "gun")}
    extended = Taxonomy.from_edges([*EDGES, *((leaf, node) for node, leaf in added.items())])
    assessment = assessed(TREE, rows.assign(weight=1.0), interior_labels="leaf")
    assert_allclose(
        business_rows(estimates.metrics_table(assessment)).value["first"],
        losses(extended, rows.label.replace(added), rows.prediction_0).mean(),
    )
    assert set(explanations.penalised_nodes_table(assessment).node) == set(LISTED)


@pytest.mark.parametrize("estimator", ["exact", "plug-in"])
@pytest.mark.parametrize("taxonomy", [TREE, DAG], ids=["tree", "dag"])
def test_one_factor_for_all_scales_the_calibrated_estimates(taxonomy, estimator):
    rows = make_rows(2)
    for factors, name in (((3, 3), "calibrated_risk"), ((3, 0), "missed_information")):
        penalties = pd.DataFrame([["shop", *factors]], columns=["node", "missed", "wrong"])
        table = metrics.all_metrics(
            *(rows.label, rows.prediction_0, taxonomy), penalties=penalties, estimator=estimator
        ).drop(columns="rows")
        assert_allclose(table.loc["business_risk"], 3 * table.loc[name])


def test_the_interval_is_the_jackknifes_under_the_tables_own_marginals():
    """Leaving a row out also changes the edge weights, and each is used at its two prices."""
    cells = pd.concat([make_rows(count=20)] * 50, ignore_index=True).assign(weight=1.0)

    def risks(rows):
        values = assessed(TREE, rows).values[:2, 0, 0]
        return [*values, values[1] - values[0]]

    left_out = np.tile([risks(cells.drop(at)) for at in range(20)], (50, 1))
    errors = left_out.std(axis=0) * (len(cells) - 1) ** 0.5
    assessment = assessed(TREE, cells)
    alone = business_rows(estimates.metrics_table(assessment)).loc[NAMES]
    found = pd.concat([alone, business_rows(estimates.comparisons_table(assessment))])
    assert_allclose((found.high - found.low) / 2 / 1.962, errors, rtol=0.01)


def test_classifiers_are_compared_row_by_row():
    rows = make_rows().assign(weight=1.0)
    table = estimates.comparisons_table(assessed(TREE, rows, frozen(rows.label)))
    test = stats.ttest_rel(
        *(losses(TREE, rows.label, rows[f"prediction_{j}"], rows.label) for j in (1, 0))
    )
    row = business_rows(table).loc["second"]
    assert_allclose([row.p_value, row.low, row.high], [test.pvalue, *test.confidence_interval()])


def test_penalties_change_no_other_result():
    priced, plain = assessed(DAG, make_rows()), assessed(DAG, make_rows(), penalties=None)
    for table in (estimates.metrics_table, estimates.slices_table, estimates.comparisons_table):
        others = table(priced).query("metric != 'business_risk'").reset_index(drop=True)
        assert_frame_equal(others, table(plain).reset_index(drop=True))
    assert explanations.penalised_nodes_table(plain) is None


def test_a_champion_is_defended_on_the_business_risk():
    """The challenger is right more often, but misses what is dear."""
    rows = pd.DataFrame(
        [("knife", "knife", "doll")] * 30 + [("doll", "replica", "doll")] * 170,
        columns=["label", "prediction_0", "prediction_1"],
    ).assign(slice_0="a", weight=1.0)
    rows = pd.concat([rows, rows[:30].assign(label="replica", prediction_1="knife")])
    found = []
    for penalties in (None, pd.DataFrame({"node": ["arms"], "missed_cost": [100]})):
        assessment = assessed(TREE, rows, penalties=penalties, champion="first")
        tables = estimates.metrics_table(assessment), estimates.comparisons_table(assessment)
        found += gates_table(assessment.options, NAMES, *tables)[
            ["metric", "passed"]
        ].values.tolist()
    assert found == [["calibrated_risk", True], ["business_risk", False]]


@pytest.mark.parametrize(("n_missed", "is_cautioned"), [(0, False), (2, True), (10, False)])
def test_a_risk_that_rests_on_few_rows_is_cautioned(n_missed, is_cautioned):
    rows = pd.DataFrame({"label": ["knife", "doll"] * 20, "slice_0": "a", "weight": 1.0})
    rows = rows.assign(prediction_0=rows.label, prediction_1=rows.label)
    rows.loc[rows.index[::2][:n_missed], "prediction_1"] = "shop"
    assessment = assessed(TREE, rows)
    table = explanations.penalised_nodes_table(assessment)
    expected = "100% of the business risk of 'second' comes from 2 row(s) that missed 'arms'"
    cautions = reliability.list_rare_costly_mistakes(assessment, table)
    assert [text.startswith(expected) for text in cautions] == [True] * is_cautioned


@pytest.mark.parametrize("penalties", [None, "none"])
def test_the_business_risk_needs_penalties(penalties):
    with pytest.raises(InputError, match="business_risk needs --penalties"):
        EvaluateOptions(gate=("business_risk<=1",), marginals="self", penalties=penalties)
    with pytest.raises(InputError, match="needs `penalties`"):
        metrics.business_risk(["doll"], ["doll"], TREE, penalties=penalties)
