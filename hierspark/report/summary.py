"""An evaluation in a few lines of text."""

import textwrap

from hierspark.evaluation.results import EvaluationTables
from hierspark.report.terminal import cell, table

_SHOWN = ("accuracy", "h_f1")


def summarise(findings: EvaluationTables) -> str:
    """The headline metrics, the comparisons, the cautions, and last the verdict."""
    metrics, rows = findings.metrics.set_index(["classifier", "metric"]), []
    for name in findings.metrics.classifier.unique():
        risk = metrics.loc[name, "calibrated_risk"]
        interval = f"{cell(risk.low)} to {cell(risk.high)}"
        rows.append([name, risk.value, interval, *(metrics.value[name, each] for each in _SHOWN)])
    lines = [table(["classifier", "calibrated_risk", "95% interval", *_SHOWN], rows), ""]

    for row in findings.comparisons[findings.comparisons.metric == "calibrated_risk"].itertuples():
        verdict = "cannot be told from" if row.verdict == "undecided" else f"is {row.verdict} than"
        lines.append(
            f"{cell(row.classifier)} {verdict} {cell(row.versus)}: risk {row.difference:+.3f} "
            f"({cell(row.low)} to {cell(row.high)}), adjusted p = {row.adjusted_p_value:.2g}"
        )
    lines += [
        textwrap.fill(f"warning: {text}", 100, subsequent_indent="  ") for text in findings.cautions
    ]
    lines += [
        f"{'passed' if row.passed else 'FAILED'}  {cell(row.gate)}  "
        f"({cell(row.classifier)}: {cell(row.value)})"
        for row in findings.gates.itertuples()
    ]
    return "\n".join(lines).rstrip()
