"""A report of a verdict, some tables and a trend, in the style and scripts of an evaluation's."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import pandas as pd

from hierspark import __version__
from hierspark.report.encoding import encode_columns, to_json
from hierspark.report.html import fill_page

_SCRIPTS = ("elements.js", "charts.js", "tables.js")
_MAX_TEXT_LENGTH = 400


@dataclass(frozen=True)
class Verdict:
    """The top of a page: a `headline`, `lines`, a `caution`, and whether any gates `passed`."""

    headline: str
    lines: list[str]
    caution: str
    passed: bool | None = None


@dataclass(frozen=True)
class Section:
    """A `title`, a sentence `about` it, and a `table`, whose cells may be lists of text."""

    title: str
    about: str
    table: pd.DataFrame


def render_page(
    title: str, verdict: Verdict, sections: Sequence[Section], trend: pd.DataFrame | None = None
) -> str:
    """Render one HTML page. A `trend` is rows of the history, each marked `comparable` or not."""
    points = pd.DataFrame()
    if trend is not None and trend.run_id.nunique() > 1:
        points = trend[["metric", "value", "low", "high", "run_id", "comparable"]]
        points = points.assign(
            run=pd.factorize(trend.run_id)[0], taxonomy=pd.factorize(trend.taxonomy_fingerprint)[0]
        )
    contents = {
        "names": ["prediction"],
        "classifierCount": 1,
        "version": __version__,
        "tables": {"metrics": {}, "trend": encode_columns(points)},
        "verdict": asdict(verdict),
        "sections": [
            {
                "title": section.title,
                "about": section.about,
                "columns": encode_columns(section.table, _MAX_TEXT_LENGTH),
                "counts": section.table.select_dtypes("integer").columns.tolist(),
                "numbers": section.table.select_dtypes("number").columns.tolist(),
            }
            for section in sections
        ],
    }
    summary = "\n".join([verdict.headline, *verdict.lines, verdict.caution])
    return fill_page(title, summary, to_json(contents), _SCRIPTS, has_charts=len(points) > 0)
