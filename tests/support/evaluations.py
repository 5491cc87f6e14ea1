"""Made-up evaluations of any size, with chosen text, that need no Spark."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from hierspark.evaluation.assess import _choose_comparisons
from hierspark.evaluation.gates import gates_table
from hierspark.evaluation.results import EvaluationTables
from hierspark.options.evaluation import EvaluateOptions

METRICS = ["calibrated_risk", "accuracy", "h_f1", "too_general_rate", "accuracy_level_1", "novel"]
ESTIMATE = {"value": 0.5, "low": 0.4, "high": 0.6, "rows": 10}


def crossed(**values):
    """A row for node_loss combination of the lists; other values, and tuples, are constants."""
    axes = [value if isinstance(value, list) else [value] for value in values.values()]
    return pd.DataFrame(list(product(*axes)), columns=list(values))


def made_up_evaluation(text="", size=40, fanout=3, classifiers=2, slices=3):
    """Every name ends in `text`. Each node has one row, and the last has a second parent."""
    names = [f"model {k}{text}" for k in range(classifiers)]
    ids, titles = ([f"{kind}{at}{text}" for at in range(size)] for kind in ("n", "node "))
    parents, support = [[] for _ in ids], np.ones(size, int)
    for at in range(size - 1, 0, -1):
        parents[at].append(ids[(at - 1) // fanout])
        support[(at - 1) // fanout] += support[at]
    parents[-1].append(ids[1])
    support[1] += 1
    loss = np.random.default_rng(0).random((classifiers, size))
    per_node = pd.concat(
        pd.DataFrame({"node": ids, "support": support, "mean_loss": node_loss}).assign(
            classifier=name, subtree_risk=node_loss * support / size
        )
        for name, node_loss in zip(names, loss, strict=True)
    )
    pair = {"classifier": names[1:], "versus": names[0]}
    cost = {"rows": 2, "risk": 0.1, "share": 0.2, "examples": (f"id{text}",)}
    mistake = {
        "label": f"{ids[1]} | {ids[2]}",
        "label_name": titles[1],
        "prediction": [ids[2], None],
        "prediction_name": titles[2],
    }
    test = {"difference": 0.1, "low": 0.05, "high": 0.15, "adjusted_p_value": 0.01}
    point = {"coverage": 1.0, "correctness": 0.9, "specificity": 0.8, "calibrated_risk": 0.5}
    values = [f"slice {at}{text}" for at in range(slices)]
    return EvaluationTables(
        metrics=crossed(classifier=[*names, "baseline_root"], metric=METRICS, **ESTIMATE),
        comparisons=crossed(**pair, metric="calibrated_risk", **test, verdict="worse"),
        gates=crossed(
            gate=f"gate{text}", classifier=names, metric="novel", value=np.nan, passed=False
        ).assign(threshold=1.0),
        slices=crossed(classifier=names, column=f"by{text}", slice=values, metric=METRICS).assign(
            **ESTIMATE
        ),
        per_node=per_node,
        subtrees=crossed(classifier=names, node=ids[2], name=titles[2], path=text, **cost),
        confusions=crossed(classifier=names, **mistake, **cost),
        changes=crossed(**pair, kind=["subtree", "confusion"], **mistake, risk=0.1),
        curve=crossed(classifier=names, threshold=[0.0, 0.5], **point),
        bounds=crossed(classifier=names, beta=0.01, rarest_node=ids[-1], theorem_3_bias=np.inf),
        nodes=pd.DataFrame({"node": ids, "name": titles, "parents": parents}),
        cautions=[f"caution{text}"],
        facts={
            "classifiers": names,
            "champion": names[0],
            "run_id": f"run 2{text}",
            "estimator": "exact",
            "own_marginals": False,
            "single_path": False,
            "no_structured_distance": f"reason{text}",
            "constant_baseline": ids[0],
            "rows": {"read": size, "used": size, "rejected": 0},
            "marginals_fingerprint": "new",
            "taxonomy_fingerprint": "new",
        },
    )


def with_penalties(evaluation):
    """Adds business risks, and lists the first three nodes."""

    def priced(table):
        risks = table[table.metric == "calibrated_risk"].assign(metric="business_risk")
        return pd.concat([risks, table], ignore_index=True)

    costs = {
        "missed_loss": 1234.5,
        "wrong_loss": 6.0,
        "inside_loss": 0.0,
        "risk": 1.0,
        "share": 0.1,
    }
    listed = crossed(
        classifier=evaluation.facts["classifiers"], support=9, missed_rows=7, wrong_rows=3, **costs
    ).merge(evaluation.nodes[["node", "name"]][:3], how="cross")
    return replace(
        evaluation,
        **{key: priced(getattr(evaluation, key)) for key in ("metrics", "comparisons", "slices")},
        penalised_nodes=listed,
        facts=evaluation.facts | {"penalties_fingerprint": "new"},
    )


def made_up_history(evaluation, text="", first_taxonomy="new"):
    """Three runs, of which the first had other marginals."""
    now = pd.Timestamp("2024-01-01", tz="UTC")
    return pd.concat(
        evaluation.metrics.assign(
            run_id=f"run {at}{text}",
            time=now,
            passed=True,
            marginals_fingerprint=fingerprint,
            taxonomy_fingerprint="new" if at else first_taxonomy,
        )
        for at, fingerprint in enumerate(["old", "new", "new"])
    )


def contest(risks, champion, passed):
    """Classifiers with these risks, which differ significantly by 1. `passed` is of one gate."""
    names, evaluation = list(risks), made_up_evaluation(classifiers=len(risks))
    renamed = dict(zip(evaluation.facts["classifiers"], names, strict=True))
    tables = {
        name: table.assign(
            **{key: table[key].map(lambda old: renamed.get(old, old)) for key in keys}
        )
        for name, table in vars(evaluation).items()
        if isinstance(table, pd.DataFrame) and (keys := {"classifier", "versus"} & set(table))
    }
    metrics = tables["metrics"]
    is_risk = (metrics.metric == "calibrated_risk") & metrics.classifier.isin(names)
    metrics.loc[is_risk, ["value", "low", "high"]] = [[r, r - 0.1, r + 0.1] for r in risks.values()]
    rows = []
    for first, second in _choose_comparisons(names, champion):
        change = risks[names[first]] - risks[names[second]]
        verdict = "undecided" if abs(change) < 1 else "worse" if change > 0 else "better"
        rows.append((names[first], names[second], change, change - 0.5, change + 0.5, verdict))
    columns = ["classifier", "versus", "difference", "low", "high", "verdict"]
    tables["comparisons"] = pd.DataFrame(rows, columns=columns).assign(
        metric="calibrated_risk", adjusted_p_value=0.01
    )
    is_gated = (metrics.metric == "accuracy") & metrics.classifier.isin(passed)
    metrics.loc[is_gated, "value"] = [0.9 if ok else 0.5 for ok in passed.values()]
    options = EvaluateOptions(gate=("accuracy>=0.8",), champion=champion)
    tables["gates"] = gates_table(options, list(passed), metrics, tables["comparisons"])
    facts = evaluation.facts | {"classifiers": names, "champion": champion}
    return replace(evaluation, **tables, facts=facts)


def with_added_root(evaluation):
    """Makes the root an added one, called ALL, and the prediction of every valid mistake."""
    old = {evaluation.nodes.node[0]: "ALL", evaluation.nodes.name[0]: "ALL"}
    nodes = evaluation.nodes.assign(
        node=evaluation.nodes.node.replace(old),
        name=evaluation.nodes.name.replace(old),
        parents=[[old.get(node, node) for node in ids] for ids in evaluation.nodes.parents],
        added=evaluation.nodes.index == 0,
    )

    def predicting_root(table):
        root = table.prediction.where(table.prediction.isna(), "ALL")
        return table.assign(prediction=root, prediction_name=root)

    return replace(
        evaluation,
        nodes=nodes,
        per_node=evaluation.per_node.assign(node=evaluation.per_node.node.replace(old)),
        confusions=predicting_root(evaluation.confusions),
        changes=predicting_root(evaluation.changes),
        bounds=evaluation.bounds.assign(rarest_node="ALL"),
        facts=evaluation.facts | {"constant_baseline": "ALL"},
    )


def with_rankings_and_texts(evaluation, text):
    """Adds the top 3, a text for each example, and 60 categories that the last one invented."""

    def ranked(table):
        names = {"accuracy": "top_3_accuracy", "calibrated_risk": "top_3_risk"}
        top = table.assign(metric=table.metric.map(names)).dropna(subset="metric")
        return pd.concat([table, top], ignore_index=True)

    def with_texts(table):
        return table.assign(example_texts=[[text]] * len(table))

    return replace(
        evaluation,
        **{key: ranked(getattr(evaluation, key)) for key in ("metrics", "comparisons", "slices")},
        **{key: with_texts(getattr(evaluation, key)) for key in ("subtrees", "confusions")},
        unknown_predictions=crossed(
            classifier=evaluation.facts["classifiers"][-1],
            prediction=[f"made up {at}{text}" for at in range(60)],
            rows=4,
            reason="not in the taxonomy",
        ),
    )
