"""The HTML report: one file with an evaluation as JSON, plotly.js, and the scripts in `assets/`."""

from collections.abc import Callable, Sequence
from html import escape
from importlib.resources import files
from string import Template

import pandas as pd

from hierspark.evaluation.results import EvaluationTables
from hierspark.report.contents import report_contents
from hierspark.report.encoding import to_json
from hierspark.report.progress import log
from hierspark.report.summary import summarise
from hierspark.report.taxonomy_map import taxonomy_map

_MAX_BYTES = 9_000_000
_SCRIPTS = ("elements.js", "charts.js", "map.js", "sections.js")


def render_report(evaluation: EvaluationTables, history: pd.DataFrame | None) -> str:
    """Render an evaluation as one HTML page that needs no network.

    Parameters
    ----------
    evaluation : EvaluationTables
    history : pandas.DataFrame or None
        The metrics of the latest attempt of each run, this one included, for the trend chart.

    Returns
    -------
    str
        The page. The taxonomy map is trimmed to keep it under 10 MB.
    """
    contents, summary = to_json(report_contents(evaluation, history)), summarise(evaluation)

    def map_within(bytes_left: int) -> str:
        return to_json(taxonomy_map(evaluation, bytes_left))

    return fill_page("hierspark evaluation", summary, contents, _SCRIPTS, map_within=map_within)


def fill_page(
    title: str,
    summary: str,
    contents: str,
    scripts: Sequence[str],
    has_charts: bool = True,
    map_within: Callable[[int], str] = lambda _: "null",
) -> str:
    """Fill the page's template. `contents` is JSON, and so is the map that fits the bytes left."""
    parts = {
        "title": escape(title),
        "style": _read_asset("style.css"),
        "summary": escape(summary),
        "contents": contents,
        "plotly": _read_plotly_js() if has_charts else "",
        "scripts": "\n".join(map(_read_asset, scripts)),
    }
    parts["map"] = map_within(_MAX_BYTES - sum(len(part.encode()) for part in parts.values()))
    return Template(_read_asset("page.html")).substitute(parts)


def notebook_view(report: str) -> str:
    """Wrap a report in an iframe, which keeps its styles and scripts apart from a notebook's."""
    page = report.replace("&", "&amp;").replace('"', "&quot;")
    return (
        '<iframe title="hierspark evaluation" sandbox="allow-scripts" '
        f'style="width: 100%; height: 800px; border: 0" srcdoc="{page}"></iframe>'
    )


def _read_asset(name: str) -> str:
    return (files("hierspark.report") / "assets" / name).read_text("utf-8")


def _read_plotly_js() -> str:
    # Read as a file, because plotly.offline takes longer to import than the report to render.
    try:
        return (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    except (ModuleNotFoundError, FileNotFoundError):
        log.warning("The report has no charts, as plotly is not installed. Run: pip install plotly")
        return ""
