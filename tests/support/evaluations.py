"""Made-up evaluations of any size, with chosen text, that need no Spark."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from hierspark.evaluation.results import EvaluationTables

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


def made_up_history(evaluation, text=""):
    """Three runs, of which the first had other marginals."""
    now = pd.Timestamp("2024-01-01", tz="UTC")
    return pd.concat(
        evaluation.metrics.assign(
            run_id=f"run {at}{text}", time=now, passed=True, marginals_fingerprint=fingerprint
        )
        for at, fingerprint in enumerate(["old", "new", "new"])
    )
