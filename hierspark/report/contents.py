"""What the report shows of each table. The tables themselves hold the rest."""

from typing import Any

import pandas as pd

from hierspark import __version__
from hierspark.evaluation.results import EvaluationTables
from hierspark.report.encoding import columns

_HEADLINE = ["calibrated_risk", "accuracy", "h_f1"]
_LISTED, _CHANGES, _RUNS = 20, 10, 120
_SLICE_ROWS = 6_000


def contents(findings: EvaluationTables, history: pd.DataFrame | None) -> dict[str, Any]:
    """Everything but the map. A classifier is given by its place in `names`."""
    facts = findings.facts
    names = [*facts["classifiers"], *findings.metrics.classifier]
    if history is not None:
        names += history.classifier.unique().tolist()
    place = {name: at for at, name in enumerate(dict.fromkeys(names))}

    def encoded(table: pd.DataFrame) -> dict[str, list[Any]]:
        places = {key: table[key].map(place) for key in ("classifier", "versus") if key in table}
        return columns(table.assign(**places))

    slices, slice_count = _slices(findings)
    tables = {
        "metrics": findings.metrics,
        "comparisons": findings.comparisons,
        "gates": findings.gates,
        "subtrees": findings.subtrees.groupby("classifier").head(_LISTED),
        "confusions": findings.confusions.groupby("classifier").head(_LISTED),
        "changes": findings.changes.groupby(["classifier", "versus", "kind"]).head(_CHANGES),
        "slices": slices,
        "curve": findings.curve,
        "bounds": findings.bounds,
        "trend": pd.DataFrame() if history is None else _trend(findings, history),
    }
    return {
        "names": list(place),
        "classifierCount": len(facts["classifiers"]),
        "champion": place.get(facts["champion"]),
        "cautions": findings.cautions,
        "sliceCount": slice_count,
        "runId": facts["run_id"],
        "rows": {name: int(count) for name, count in facts["rows"].items()},
        "estimator": facts["estimator"],
        "ownMarginals": bool(facts["own_marginals"]),
        "constantBaseline": facts["constant_baseline"],
        "singlePath": bool(facts["single_path"]),
        "noStructuredDistance": facts["no_structured_distance"],
        "version": __version__,
        "tables": {name: encoded(table) for name, table in tables.items()},
    }


def _slices(findings: EvaluationTables) -> tuple[pd.DataFrame, int]:
    """A row for each classifier in each of the largest slices, and how many slices there are."""
    names, keys = findings.facts["classifiers"], ["classifier", "column", "slice"]
    table = findings.slices[findings.slices.classifier.isin(names)]
    risks = table[table.metric == "calibrated_risk"].drop(columns="metric")
    shown = risks.sort_values("rows", ascending=False, kind="stable")
    shown = shown.groupby("classifier").head(_SLICE_ROWS // len(names))
    for name in _HEADLINE[1:]:
        values = table.loc[table.metric == name, [*keys, "value"]]
        shown = shown.merge(values.rename(columns={"value": name}), "left", keys)
    return shown, len(risks) // len(names)


def _trend(findings: EvaluationTables, history: pd.DataFrame) -> pd.DataFrame:
    """The headline and gated metrics of the latest runs, numbered in the history's order."""
    facts = findings.facts
    table = history[
        history.run_id.isin(history.run_id.unique()[-_RUNS:])
        & history.classifier.isin(facts["classifiers"])
        & history.metric.isin([*_HEADLINE, *findings.gates.metric])
    ]
    return table[["classifier", "metric", "value", "low", "high", "run_id", "passed"]].assign(
        run=pd.factorize(table.run_id)[0],
        time=table.time.dt.strftime("%Y-%m-%d %H:%M UTC"),
        comparable=(table.marginals_fingerprint == facts["marginals_fingerprint"])
        | facts["own_marginals"],
    )
