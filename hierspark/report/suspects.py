"""The page of `check-labels`."""

from typing import Any

import numpy as np
import pandas as pd

from hierspark.labels.label_sets import SHOWN_SEPARATOR
from hierspark.report.page import Section, Verdict, render_page
from hierspark.report.root_names import shown_path
from hierspark.taxonomy import Taxonomy

MAX_SHOWN = 200
_MAX_PAIRS_SHOWN = 50
_CAUTION = (
    "Each row was judged by a model that had not seen it. That model makes mistakes too, above all "
    "in rare categories, so have someone check a label before changing it."
)


def render_suspects(
    worst: pd.DataFrame, pairs: pd.DataFrame, n_rows: int, n_suspects: int, taxonomy: Taxonomy
) -> str:
    """Render the `worst` rows with their `text`, and the `pairs` that are confused both ways."""

    def paths(nodes: Any) -> str:
        if isinstance(nodes, str):
            nodes = [nodes] if nodes in taxonomy else nodes.split(SHOWN_SEPARATOR)
        return SHOWN_SEPARATOR.join(shown_path(taxonomy, node) for node in nodes)

    worst = worst.sort_values(["score", "id"], ascending=[False, True]).head(MAX_SHOWN)
    labels = [
        f"{raw} (not in the taxonomy)" if np.isinf(score) else paths(node)
        for raw, node, score in zip(worst.label, worst.given_node, worst.score, strict=True)
    ]
    rows = {
        "Id": worst["id"].astype(str),
        "Text": worst.text,
        "Labelled as": labels,
        "Suggestion": [paths(nodes) for nodes in worst.suggestion],
        "Score": worst.score,
    }
    shown = pairs.head(_MAX_PAIRS_SHOWN)
    confused = {
        "One": shown.node_path,
        "The other": shown.other_path,
        "One taken for the other": [
            f"{a:,} of {n:,}" for a, n in zip(shown.as_other, shown.node_rows, strict=True)
        ],
        "The reverse": [
            f"{a:,} of {n:,}" for a, n in zip(shown.as_node, shown.other_rows, strict=True)
        ],
    }
    lines = [
        f"suspects/ scores every row. {len(pairs):,} pairs of categories are confused both ways."
    ]
    verdict = Verdict(f"{n_suspects:,} of {n_rows:,} labels look wrong", lines, _CAUTION)
    about_rows = "The higher the score, the better a mistake explains the label than the text does."
    about_pairs = "Each gets the other's rows. They may be one category, or need a clearer rule."
    sections = [
        Section(
            "The most suspect labels", about_rows if n_suspects else "None.", pd.DataFrame(rows)
        ),
        Section(
            "Confused both ways", about_pairs if len(pairs) else "None.", pd.DataFrame(confused)
        ),
    ]
    return render_page("hierspark check-labels", verdict, sections)
