"""The text summary of an evaluation, for a terminal or a log."""

import textwrap

import pandas as pd

from hierspark.evaluation.results import EvaluationTables
from hierspark.report.terminal import cell, format_table

_COLUMNS = ("calibrated_risk", "accuracy", "h_f1")
_BY_LEVEL = ("log_loss", "calibration_error")


def summarise(evaluation: EvaluationTables) -> str:
    """Format the headline metrics, any probabilities by level, comparisons, cautions and gates."""
    metrics = evaluation.metrics.set_index(["classifier", "metric"])
    main_risk = evaluation.main_risk
    other_columns = [metric for metric in _COLUMNS if metric != main_risk]
    rows = []
    for name in evaluation.metrics.classifier.unique():
        risk = metrics.loc[name, main_risk]
        others = (metrics.value[name, metric] for metric in other_columns)
        rows.append([name, risk.value, f"{cell(risk.low)} to {cell(risk.high)}", *others])
    header = ["classifier", main_risk, "95% interval", *other_columns]
    lines = [format_table(header, rows), ""]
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
    for row in evaluation.gates.itertuples():
        verdict = "passed" if row.passed else "FAILED"
        lines.append(f"{verdict}  {cell(row.gate)}  ({cell(row.classifier)}: {cell(row.value)})")
    return "\n".join(lines).rstrip()


def _levels(values: pd.Series) -> list[list[object]]:
    """List a row for each level of each classifier whose scores are probabilities."""
    rows: list[list[object]] = []
    for name, metric in values.dropna().index:
        if metric.startswith("log_loss_level_"):
            level = int(metric.removeprefix("log_loss_level_"))
            rows.append([name, level, *(values[name, f"{key}_level_{level}"] for key in _BY_LEVEL)])
    return rows
