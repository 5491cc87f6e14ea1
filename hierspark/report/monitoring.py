"""The summary and the page of `monitor`."""

import textwrap

import pandas as pd

from hierspark.evaluation.monitoring import ESTIMATES, METRICS, MonitorTables
from hierspark.report.page import Section, Verdict, render_page
from hierspark.report.terminal import cell, format_table
from hierspark.storage.history import MONITOR

_ASSUMPTION = (
    "These figures use no labels. They assume that the model's probabilities still mean what they "
    "meant on the reference rows, so they cannot see it become confidently wrong, or categories "
    "change their meaning. To check, have a sample labelled: hierspark sample, then evaluate "
    "--sample."
)
_TITLES = {
    "estimated_risk": "Estimated risk, in nats",
    "estimated_accuracy": "Estimated accuracy",
    "estimated_business_risk": "Estimated business risk",
    "prediction_drift": "Drift of the predictions, in nats",
    "novelty": "Share of unfamiliar rows",
}
_FINDINGS = {
    "grew": "Subtrees that grew",
    "shrank": "Subtrees that shrank",
    "became doubtful": "Subtrees that became doubtful",
}
_MAX_SLICES, _MAX_RUNS, _MAX_LISTED = 500, 120, 3


def summarise_monitoring(tables: MonitorTables) -> str:
    """Format the metrics, the findings and the gates for a terminal."""
    reference = tables.facts["reference"]
    rows = [
        [row.metric, row.value, _interval(row.low, row.high), reference.get(row.metric)]
        for row in tables.metrics.itertuples()
    ]
    lines = [format_table(["metric", "value", "95% interval", "reference"], rows), ""]
    for finding, title in _FINDINGS.items():
        if len(names := _found(tables, finding)["name"]):
            more = f", and {len(names) - _MAX_LISTED} more" * (len(names) > _MAX_LISTED)
            lines.append(f"{title}: {'; '.join(map(cell, names[:_MAX_LISTED]))}{more}")
    lines.append(textwrap.fill(_ASSUMPTION, 100))
    for gate in tables.gates.itertuples():
        lines.append(
            f"{'passed' if gate.passed else 'FAILED'}  {cell(gate.gate)}  ({cell(gate.value)})"
        )
    return "\n".join(lines)


def render_monitoring(tables: MonitorTables, history: pd.DataFrame | None) -> str:
    """Render the report, with the trend of any `history`."""
    metrics, reference = tables.metrics, tables.facts["reference"]
    overview = {
        "Metric": metrics.metric.map(_TITLES),
        "Now": metrics.value,
        "95% interval": list(map(_interval, metrics.low, metrics.high)),
        "On the reference rows": metrics.metric.map(reference),
    }
    about = "A lower risk is better. Drift and unfamiliar rows are about 0 if nothing has changed."
    sections = [Section("Estimates", about, pd.DataFrame(overview))]
    sections += [_finding_section(tables, finding) for finding in _FINDINGS]
    if len(tables.slices):
        sections.append(Section("Slices", "The largest first.", _slices(tables.slices)))
    trend = None
    if history is not None:
        trend = history[(history.estimator == MONITOR) & history.metric.isin(METRICS)]
        trend = trend[trend.run_id.isin(trend.run_id.unique()[-_MAX_RUNS:])]
        is_comparable = trend.marginals_fingerprint == tables.facts["marginals_fingerprint"]
        trend = trend.assign(metric=trend.metric.map(_TITLES), comparable=is_comparable)
    return render_page("hierspark monitor", _verdict(tables), sections, trend)


def _verdict(tables: MonitorTables) -> Verdict:
    facts, risk = tables.facts, tables.metrics.set_index("metric").loc[ESTIMATES[0]]
    before = facts["reference"][ESTIMATES[0]]
    change = "about as well as on"
    if not risk.low <= before <= risk.high and abs(risk.value - before) > 0.05 * before:
        change = "worse than on" if risk.value > before else "better than on"
    lines = [
        f"On {facts['rows']['used']:,} rows the estimated risk is {risk.value:.3f}, against "
        f"{before:.3f} on the {facts['rows']['reference']:,} reference rows."
    ]
    for gate in tables.gates.itertuples():
        outcome = "holds" if gate.passed else "failed"
        lines.append(f"The gate {gate.gate} {outcome}: the value is {cell(gate.value)}.")
    headline = f"The model probably does {change} the reference rows"
    if not tables.passed:
        headline += f", and {(~tables.gates.passed).sum()} of {len(tables.gates)} gates failed"
    return Verdict(headline, lines, _ASSUMPTION, tables.passed if len(tables.gates) else None)


def _found(tables: MonitorTables, finding: str) -> pd.DataFrame:
    nodes = tables.per_node[tables.per_node.finding.fillna("").astype(str).str.contains(finding)]
    change = (nodes.share - nodes.reference_share).abs()
    if finding == "became doubtful":
        change = (nodes.estimated_risk - nodes.reference_risk) * nodes.reference_share
    return nodes.loc[change.sort_values(ascending=False).index]


def _finding_section(tables: MonitorTables, finding: str) -> Section:
    nodes = _found(tables, finding)
    if finding == "became doubtful":
        about = "The estimated risk of the rows that most probably belong there."
        before, now = nodes.reference_risk, nodes.estimated_risk
    else:
        about = "The share of the rows that are predicted there."
        before, now = (nodes[name].map("{:.2%}".format) for name in ("reference_share", "share"))
    examples = tables.examples[tables.examples.finding == finding]
    shown = [
        [
            ": ".join(filter(None, row))
            for row in examples[examples.node == node][["id", "text"]].to_numpy()
        ]
        for node in nodes.node
    ]
    table = pd.DataFrame(
        {"Subtree": nodes.path, "Reference": before, "Now": now, "Example rows": shown}
    )
    return Section(_FINDINGS[finding], about if len(table) else "None, beyond chance.", table)


def _slices(slices: pd.DataFrame) -> pd.DataFrame:
    named = slices.assign(slice=slices["slice"].fillna("(null)"), metric=slices.metric.map(_TITLES))
    wide = named.pivot_table(
        "value", ["column", "slice", "rows"], "metric", sort=False
    ).reset_index()
    largest = wide.sort_values("rows", ascending=False, kind="stable").head(_MAX_SLICES)
    return largest.rename(columns={"column": "Column", "slice": "Slice", "rows": "Rows"})


def _interval(low: float, high: float) -> str:
    return "" if pd.isna(low) else f"{cell(low)} to {cell(high)}"
