"""The self-contained HTML report."""

import pandas as pd

from hierspark.assessment.findings import Findings


def render_report(findings: Findings, history: pd.DataFrame | None) -> str:
    return findings.metrics.to_html()


def notebook_view(report: str) -> str:
    return report
