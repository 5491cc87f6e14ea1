"""How far the estimates can be trusted: the ``bounds`` table, and cautions in plain words."""

import numpy as np
import pandas as pd

from hierspark.evaluation import bounds
from hierspark.evaluation.assess import Assessment
from hierspark.evaluation.distribution import drift
from hierspark.evaluation.landing_strip import strip_rows

FEW_ROWS = 5
TOLERATED_RARE_SHARE = 0.1
_TOLERATED_FREE_SHARE = 0.05


def bounds_table(found: Assessment) -> pd.DataFrame:
    """β and the paper's bounds for each classifier; those of the landing strip for its sample."""
    p, rows = found.weighting.nodes.marginals.p, found.label_counts.rows["used"]
    answered = [
        np.flatnonzero(sums.answers)[::-1] for sums in found.tally.classifiers[: len(found.names)]
    ]
    rarest = [nodes[p[nodes].argmin()] for nodes in answered]
    beta, sample = p[rarest], min(rows, found.options.landing_rows)
    terms = bounds.least_terms(beta, sample, strip_rows(sample))
    return pd.DataFrame(
        {
            "classifier": found.names,
            "beta": beta,
            "rarest_node": found.taxonomy.ids[rarest],
            "theorem_2_failure": bounds.scan_failure(beta, rows),
            "theorem_3_bias": bounds.scan_bias(beta, rows),
            "theorem_4_variance": bounds.scan_variance(beta),
            "theorem_5_failure": bounds.landing_failure(beta, strip_rows(sample)),
            "theorem_6_square_error": bounds.landing_square_error(beta, terms),
            "theorem_7_least_terms": terms,
            "chebyshev_margin": bounds.chebyshev_margin(beta, terms),
        }
    )


def cautions(found: Assessment, metrics: pd.DataFrame) -> list[str]:
    """What a reader should know before believing the figures."""
    value = metrics.set_index(["classifier", "metric"]).value
    own, counts = found.label_counts.marginals, found.weighting.nodes.given
    notes = []
    rare = own.direct_count[counts.count < FEW_ROWS].sum() / own.direct_count.sum()
    if rare > TOLERATED_RARE_SHARE:
        where = "this table" if found.weighting.is_own else "--marginals"
        which = (
            "rows have a label with" if own.direct_count.sum() == own.rows else "true labels have"
        )
        notes.append(
            f"{rare:.0%} of the {which} fewer than {FEW_ROWS} rows in {where}. "
            "Mistakes on such rare labels are undercharged, so the risk is too low and its "
            "interval unreliable. Pass --marginals from a larger table."
        )
    if not found.weighting.is_own:
        distance, noise = drift(own, counts)
        if distance > max(2 * noise, 0.1):
            notes.append(
                f"The labels have drifted {distance:.2f} nats from --marginals, where sampling "
                f"alone explains about {noise:.2f}. The weights may be out of date."
            )
    for name in found.names:
        if (invalid := value[name, "invalid_rate"]) > 0:
            notes.append(
                f"{100 * invalid:.3g}% of the predictions of {name!r} are null, missing or not in "
                "the taxonomy. They were scored as the root."
            )
        if (free := value[name, "free_mistake_rate"]) > _TOLERATED_FREE_SHARE:
            notes.append(
                f"{free:.0%} of the mistakes of {name!r} cost nothing, as the counts give their "
                "edges no weight. --smoothing charges for those that pass up a sibling."
            )
    return notes
