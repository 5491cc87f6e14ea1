"""The text summary of an evaluation, for a terminal or a log."""

import textwrap

import pandas as pd

from hierspark.evaluation.metrics import rank_of
from hierspark.evaluation.results import EvaluationTables
from hierspark.report.terminal import cell, format_table
from hierspark.report.verdict import is_champion_gate, reach_verdict

_COLUMNS = ("calibrated_risk", "accuracy", "h_f1")
_BY_LEVEL = ("log_loss", "calibration_error")
_MAX_UNKNOWN = 3
_MAX_UNKNOWN_CHARACTERS = 40


def summarise(evaluation: EvaluationTables) -> str:
    """Format the verdict, the headline metrics, any by level, comparisons, cautions and gates."""
    metrics = evaluation.metrics.set_index(["classifier", "metric"])
    main_risk = evaluation.main_risk
    other_columns = [metric for metric in _COLUMNS if metric != main_risk]
    other_columns += longest_top_k(evaluation)
    rows = []
    for name in evaluation.metrics.classifier.unique():
        risk = metrics.loc[name, main_risk]
        others = (metrics.value[name, metric] for metric in other_columns)
        rows.append([name, risk.value, f"{cell(risk.low)} to {cell(risk.high)}", *others])
    header = ["classifier", main_risk, "95% interval", *other_columns]
    lines = [cell(reach_verdict(evaluation).headline), "", format_table(header, rows), ""]
    counts = evaluation.facts["rows"]
    if "population" in counts:
        lines.insert(
            1, f"Estimated for {counts['population']:,} rows, from {counts['used']:,} labels."
        )
    if levels := _levels(metrics.value):
        lines += [format_table(["classifier", "level", *_BY_LEVEL], levels), ""]

    comparisons = evaluation.comparisons
    title = "risk" if main_risk == "calibrated_risk" else "business risk"
    for row in comparisons[comparisons.metric == main_risk].itertuples():
        verdict = "cannot be told from" if row.verdict == "undecided" else f"is {row.verdict} than"
        lines.append(
            f"{cell(row.classifier)} {verdict} {cell(row.versus)}: {title} {row.difference:+.3f} "
            f"({cell(row.low)} to {cell(row.high)}), adjusted p = {row.adjusted_p_value:.2g}"
        )
    for caution in evaluation.cautions:
        lines.append(textwrap.fill(f"warning: {caution}", 100, subsequent_indent="  "))
    lines += _unknown_predictions(evaluation.unknown_predictions)
    gates, champion = evaluation.gates, cell(evaluation.facts["champion"])
    for row, is_challenge in zip(gates.itertuples(), is_champion_gate(gates), strict=True):
        verdict, name = "passed" if row.passed else "FAILED", cell(row.classifier)
        if is_challenge:
            worse = "not significantly worse" if row.passed else "significantly worse"
            lines.append(f"{verdict}  {name} as a challenger: it is {worse} than {champion}")
        else:
            lines.append(f"{verdict}  {cell(row.gate)}  ({name}: {cell(row.value)})")
    return "\n".join(lines).rstrip()


def longest_top_k(evaluation: EvaluationTables) -> list[str]:
    """Name the two metrics of whole rankings, or none if no ranking has several entries."""
    k = max(map(rank_of, evaluation.metrics.metric.unique()))
    return [f"top_{k}_accuracy", f"top_{k}_risk"] if k > 1 else []


def _unknown_predictions(table: pd.DataFrame) -> list[str]:
    """List a line for each classifier that invented categories, with the commonest."""
    lines = []
    for name, own in table.groupby("classifier", sort=False):
        shown = [
            f"{_shortened(row.prediction)!r} ({row.rows:,})"
            for row in own[:_MAX_UNKNOWN].itertuples()
        ]
        shown += ["and more in unknown_predictions"] * (len(own) > _MAX_UNKNOWN)
        lines.append(f"{cell(name)} invented categories (rows): {', '.join(shown)}")
    return lines


def _shortened(text: str) -> str:
    limit = _MAX_UNKNOWN_CHARACTERS
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def _levels(values: pd.Series) -> list[list[object]]:
    """List a row for each level of each classifier whose scores are probabilities."""
    rows: list[list[object]] = []
    for name, metric in values.dropna().index:
        if metric.startswith("log_loss_level_"):
            level = int(metric.removeprefix("log_loss_level_"))
            rows.append([name, level, *(values[name, f"{key}_level_{level}"] for key in _BY_LEVEL)])
    return rows
