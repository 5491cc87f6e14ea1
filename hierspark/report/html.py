"""The self-contained HTML report: the findings as JSON, plotly.js, and the scripts in assets/."""

from html import escape
from importlib.resources import files
from string import Template

import pandas as pd

from hierspark.evaluation.results import EvaluationTables
from hierspark.report.contents import contents
from hierspark.report.encoding import to_json
from hierspark.report.progress import log
from hierspark.report.summary import summarise
from hierspark.report.taxonomy_map import taxonomy_map

_MAX_BYTES = 9_000_000
_SCRIPTS = ("elements.js", "charts.js", "map.js", "sections.js")


def render_report(findings: EvaluationTables, history: pd.DataFrame | None) -> str:
    """One page that needs no network. `history` holds the latest attempts, this run's included."""
    parts = {
        "style": _asset("style.css"),
        "summary": escape(summarise(findings)),
        "contents": to_json(contents(findings, history)),
        "plotly": _plotly_js(),
        "scripts": "\n".join(map(_asset, _SCRIPTS)),
    }
    room = _MAX_BYTES - sum(len(part.encode()) for part in parts.values())
    return Template(_asset("page.html")).substitute(
        parts, map=to_json(taxonomy_map(findings, room))
    )


def notebook_view(report: str) -> str:
    """The report in a frame, which keeps its styles and scripts apart from the notebook's."""
    page = report.replace("&", "&amp;").replace('"', "&quot;")
    return (
        '<iframe title="hierspark evaluation" sandbox="allow-scripts" '
        f'style="width: 100%; height: 800px; border: 0" srcdoc="{page}"></iframe>'
    )


def _asset(name: str) -> str:
    return (files("hierspark.report") / "assets" / name).read_text("utf-8")


def _plotly_js() -> str:
    # Read as a file, because plotly.offline takes longer to import than the report to render.
    try:
        return (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    except (ModuleNotFoundError, FileNotFoundError):
        log.warning("The report has no charts, for want of plotly. Run: pip install plotly")
        return ""
