"""Choosing the data of the HTML report: the leading rows of each table of an evaluation.

The keys written here are read by the scripts in `assets/`.
"""

from dataclasses import asdict
from typing import Any

import pandas as pd

from hierspark import __version__
from hierspark.evaluation.explanations import MAX_TEXT_CHARACTERS
from hierspark.evaluation.metrics import BUSINESS_RISK
from hierspark.evaluation.results import EvaluationTables
from hierspark.report.encoding import encode_columns
from hierspark.report.root_names import NO_ANSWER, added_root, with_root_named
from hierspark.report.summary import longest_top_k
from hierspark.report.verdict import reach_verdict
from hierspark.storage.history import PENALTIES_COLUMN

_HEADLINE_METRICS = ["calibrated_risk", "accuracy", "h_f1"]
_MAX_COSTLIEST = 20
_MAX_CHANGES = 10
_MAX_TEXTS = 3
_MAX_UNKNOWN = 50
_MAX_PENALISED_ROWS = 2_000
_MAX_RUNS = 120
_MAX_SLICE_ROWS = 6_000


def report_contents(evaluation: EvaluationTables, history: pd.DataFrame | None) -> dict[str, Any]:
    """Collect the data of every section but the taxonomy map, as values that JSON can hold.

    To save space, a classifier is given by its position in the list `names`.
    """
    facts = evaluation.facts
    names = [*facts["classifiers"], *evaluation.metrics.classifier]
    if history is not None:
        names += history.classifier.unique().tolist()
    position = {name: j for j, name in enumerate(dict.fromkeys(names))}
    root, constant = added_root(evaluation.nodes), facts["constant_baseline"]

    def encode(table: pd.DataFrame) -> dict[str, list[Any]]:
        coded = {key: table[key].map(position) for key in ("classifier", "versus") if key in table}
        encoded = encode_columns(with_root_named(table, root).assign(**coded))
        if "example_texts" in table:  # which may be longer than a name
            texts = table.example_texts.map(lambda texts: texts[:_MAX_TEXTS])
            encoded |= encode_columns(texts.to_frame(), MAX_TEXT_CHARACTERS)
        return encoded

    slices, n_slices = _largest_slices(evaluation)
    penalised, n_penalised = _costliest_penalised_nodes(evaluation)
    tables = {
        "metrics": evaluation.metrics,
        "comparisons": evaluation.comparisons,
        "gates": evaluation.gates,
        "subtrees": evaluation.subtrees.groupby("classifier").head(_MAX_COSTLIEST),
        "confusions": evaluation.confusions.groupby("classifier").head(_MAX_COSTLIEST),
        "changes": evaluation.changes.groupby(["classifier", "versus", "kind"]).head(_MAX_CHANGES),
        "unknown": evaluation.unknown_predictions.groupby("classifier").head(_MAX_UNKNOWN + 1),
        "penalised": penalised,
        "slices": slices,
        "curve": evaluation.curve,
        "bounds": evaluation.bounds,
        "trend": pd.DataFrame() if history is None else _trend(evaluation, history),
    }
    return {
        "names": list(position),
        "classifierCount": len(facts["classifiers"]),
        "champion": position.get(facts["champion"]),
        "verdict": asdict(reach_verdict(evaluation)),
        "topK": longest_top_k(evaluation),
        "maxUnknown": _MAX_UNKNOWN,
        "rootAdded": root is not None,
        "cautions": evaluation.cautions,
        "mainRisk": evaluation.main_risk,
        "penalisedCount": n_penalised,
        "sliceCount": n_slices,
        "runId": facts["run_id"],
        "rows": {name: int(count) for name, count in facts["rows"].items()},
        "estimator": facts["estimator"],
        "ownMarginals": bool(facts["own_marginals"]),
        "constantBaseline": NO_ANSWER if constant == root else constant,
        "singlePath": bool(facts["single_path"]),
        "noStructuredDistance": facts["no_structured_distance"],
        "version": __version__,
        "tables": {name: encode(table) for name, table in tables.items()},
    }


def _headline_metrics(evaluation: EvaluationTables) -> list[str]:
    """List the metrics that slices and trends show, the main risk first."""
    return list(
        dict.fromkeys([evaluation.main_risk, *_HEADLINE_METRICS, *longest_top_k(evaluation)])
    )


def _costliest_penalised_nodes(evaluation: EvaluationTables) -> tuple[pd.DataFrame, int]:
    """Return the listed nodes that cost each classifier most, and the number that are listed."""
    table, n_classifiers = evaluation.penalised_nodes, len(evaluation.facts["classifiers"])
    if table is None:
        return pd.DataFrame(), 0
    costliest = table.groupby("classifier").head(_MAX_PENALISED_ROWS // n_classifiers)
    return costliest, len(table) // n_classifiers


def _largest_slices(evaluation: EvaluationTables) -> tuple[pd.DataFrame, int]:
    """Return a row for each classifier in each of the largest slices, and the number of slices."""
    names, keys = evaluation.facts["classifiers"], ["classifier", "column", "slice"]
    table = evaluation.slices[evaluation.slices.classifier.isin(names)]
    risks = table[table.metric == evaluation.main_risk].drop(columns="metric")
    largest = risks.sort_values("rows", ascending=False, kind="stable")
    largest = largest.groupby("classifier").head(_MAX_SLICE_ROWS // len(names))
    for metric in _headline_metrics(evaluation)[1:]:
        values = table.loc[table.metric == metric, [*keys, "value"]]
        largest = largest.merge(values.rename(columns={"value": metric}), how="left", on=keys)
    return largest, len(risks) // len(names)


def _trend(evaluation: EvaluationTables, history: pd.DataFrame) -> pd.DataFrame:
    """Select the headline and gated metrics of the latest runs, numbered in the history's order."""
    facts = evaluation.facts
    table = history[
        history.run_id.isin(history.run_id.unique()[-_MAX_RUNS:])
        & history.classifier.isin(facts["classifiers"])
        & history.metric.isin([*_headline_metrics(evaluation), *evaluation.gates.metric])
    ]
    has_same_marginals = table.marginals_fingerprint == facts["marginals_fingerprint"]
    has_same_taxonomy = table.taxonomy_fingerprint == facts["taxonomy_fingerprint"]
    has_same_prices = table.metric != BUSINESS_RISK
    if PENALTIES_COLUMN in table:
        has_same_prices |= table[PENALTIES_COLUMN] == facts.get(PENALTIES_COLUMN)
    return table[["classifier", "metric", "value", "low", "high", "run_id", "passed"]].assign(
        run=pd.factorize(table.run_id)[0],
        time=table.time.dt.strftime("%Y-%m-%d %H:%M UTC"),
        comparable=(has_same_marginals | facts["own_marginals"])
        & has_same_prices
        & has_same_taxonomy,
        taxonomy=pd.factorize(table.taxonomy_fingerprint)[0],
    )
