"""How far the estimates can be trusted: the `bounds` table, label drift, and cautions."""

import numpy as np
import pandas as pd

from hierspark.evaluation import bounds
from hierspark.evaluation.assess import Assessment
from hierspark.evaluation.landing_strip import strip_rows
from hierspark.evaluation.metrics import BUSINESS_RISK
from hierspark.labels.marginals import Marginals

MIN_LABEL_ROWS = 5  # a label with fewer rows is rare
MAX_RARE_FRACTION = 0.1
_MAX_FREE_MISTAKE_RATE = 0.05
DRIFT_CAUTION = "The labels have drifted"
_MIN_DRIFT_NATS = 0.1
_MIN_COSTLY_ROWS = 10
_MAX_SHARE_OF_FEW_ROWS = 0.25


def bounds_table(assessment: Assessment) -> pd.DataFrame:
    """Tabulate the bounds of Dekel (2009) for each classifier.

    `beta` is the marginal probability of the classifier's rarest prediction. The bounds on the
    landing strip are for a sample of at most `--landing-rows` rows.
    """
    p, n_rows = assessment.weighting.nodes.marginals.p, assessment.n_rows
    rarest = []
    for sums in assessment.sums_by_name.values():
        predicted = np.flatnonzero(sums.predicted_rows)[::-1]  # a descendant wins a tie
        rarest.append(predicted[p[predicted].argmin()])
    beta = p[rarest]
    sample_rows = min(n_rows, assessment.options.landing_rows)
    terms = bounds.least_terms(beta, sample_rows, strip_rows(sample_rows))
    return pd.DataFrame(
        {
            "classifier": assessment.names,
            "beta": beta,
            "rarest_node": assessment.taxonomy.ids[rarest],
            "theorem_2_failure": bounds.scan_failure(beta, n_rows),
            "theorem_3_bias": bounds.scan_bias(beta, n_rows),
            "theorem_4_variance": bounds.scan_variance(beta),
            "theorem_5_failure": bounds.landing_failure(beta, strip_rows(sample_rows)),
            "theorem_6_square_error": bounds.landing_square_error(beta, terms),
            "theorem_7_least_terms": terms,
            "chebyshev_margin": bounds.chebyshev_margin(beta, terms),
        }
    )


def label_drift(own: Marginals, reference: Marginals) -> float:
    """Compute Σ w_v·|p_own(v) − p_reference(v)| in nats, with the reference's edge weights w.

    On a tree this is the earth mover's distance under the calibrated loss: the lowest mean cost of
    relabelling the reference's rows so that they are distributed like the table's own.
    """
    return float(reference.edge_weight @ np.abs(own.p - reference.p))


def _drift_from_sampling(own: Marginals, reference: Marginals) -> float:
    """Estimate the `label_drift` between two samples of these sizes from one distribution."""
    pooled = (own.count + reference.count) / (own.rows + reference.rows)
    variance = pooled * (1 - pooled) * (1 / own.rows + 1 / reference.rows)
    return float(reference.edge_weight @ np.sqrt(2 / np.pi * variance))


def list_cautions(assessment: Assessment, metrics: pd.DataFrame) -> list[str]:
    """List what a reader should know before believing the `metrics` table."""
    value = metrics.set_index(["classifier", "metric"]).value
    own, reference = assessment.label_counts.marginals, assessment.weighting.nodes.given
    cautions = []
    n_labels = own.direct_count.sum()
    rare_fraction = own.direct_count[reference.count < MIN_LABEL_ROWS].sum() / n_labels
    if rare_fraction > MAX_RARE_FRACTION:
        source = "this table" if assessment.weighting.is_own else "--marginals"
        subject = "rows have a label with" if n_labels == own.rows else "true labels have"
        cautions.append(
            f"{rare_fraction:.0%} of the {subject} fewer than {MIN_LABEL_ROWS} rows in {source}. "
            "Mistakes on such rare labels are undercharged, so the risk is too low and its "
            "interval unreliable. Pass --marginals from a larger table."
        )
    if not assessment.weighting.is_own:
        drift, noise = label_drift(own, reference), _drift_from_sampling(own, reference)
        if drift > max(2 * noise, _MIN_DRIFT_NATS):
            cautions.append(
                f"{DRIFT_CAUTION} {drift:.2f} nats from --marginals, where sampling "
                f"alone explains about {noise:.2f}. The weights may be out of date."
            )
    cautions += _list_misread_arrays(assessment)
    root_added = assessment.taxonomy.root_added
    for name in assessment.names:
        invalid_rate, free_rate = value[name, "invalid_rate"], value[name, "free_mistake_rate"]
        if invalid_rate > 0:
            cautions.append(describe_invalid_predictions(name, invalid_rate, root_added))
        if free_rate > _MAX_FREE_MISTAKE_RATE:
            cautions.append(
                f"{free_rate:.0%} of the mistakes of {name!r} cost nothing, as the counts give "
                "their edges no weight. --smoothing charges for those that pass up a sibling."
            )
    cautions += [
        f"The scores of {name!r} are not all from 0 to 1, so they have no log loss or calibration "
        "error. Those need probabilities."
        for name, sums in assessment.probabilities.items()
        if sums.out_of_range
    ]
    return cautions


def _list_misread_arrays(assessment: Assessment) -> list[str]:
    """Caution where rankings seem to have been scored as label sets, or the reverse."""
    if not assessment.options.ranked:
        return [
            f"{name!r} predicts several labels for {100 * share:.3g}% of the rows, but every true "
            "label is single. They were scored as sets, which must be right as a whole. If they "
            "are rankings, best first, add --ranked."
            for name, share in sets_for_single_labels(assessment).items()
        ]
    if not _are_single(assessment.label_counts.marginals):
        return [
            "Some rows have several true labels, but --ranked scores each entry by itself, so none "
            "can be exact there. If the predictions are label sets, drop --ranked."
        ]
    if assessment.reader.n_ranks == 1:
        return [
            "--ranked found no row with more than one prediction. Give --prediction-col a column "
            "of arrays, such as the top_k of predict, or split text with --label-separator."
        ]
    return []


def sets_for_single_labels(assessment: Assessment) -> dict[str, float]:
    """Find the fraction of rows with a set, for each classifier that predicts any.

    There are none if the true labels, or those of the marginals, have sets too.
    """
    counts = assessment.label_counts.marginals, assessment.weighting.nodes.given
    if not all(map(_are_single, counts)):
        return {}
    sums = assessment.sums_by_name
    return {name: own.set_rows / assessment.n_rows for name, own in sums.items() if own.set_rows}


def _are_single(labels: Marginals) -> bool:
    return bool(labels.direct_count.sum() == labels.rows)


def list_rare_costly_mistakes(assessment: Assessment, penalised_nodes: pd.DataFrame) -> list[str]:
    """Caution of each classifier whose business risk rests on a few mistakes about one node.

    The distribution of such a risk is far from normal, so its interval holds too seldom.
    """
    risks = assessment.values[:, assessment.metric_names.index(BUSINESS_RISK), 0]
    cautions = []
    for name, risk in zip(assessment.names, risks, strict=False):
        table = penalised_nodes[penalised_nodes.classifier == name]
        few_rows = [
            (loss, rows, verb, node)
            for side, verb in (("missed", "missed"), ("wrong", "wrongly claimed"))
            for node, rows, loss in table[["node", f"{side}_rows", f"{side}_loss"]].to_numpy()
            if 0 < rows < _MIN_COSTLY_ROWS
        ]
        if few_rows and risk > 0:
            loss, rows, verb, node = max(few_rows)
            if (share := loss / (risk * assessment.n_rows)) > _MAX_SHARE_OF_FEW_ROWS:
                cautions.append(
                    f"{share:.0%} of the business risk of {name!r} comes from {rows} row(s) that "
                    f"{verb} {node!r}, so its interval is unreliable. Evaluate more rows."
                )
    return cautions


def describe_invalid_predictions(name: str, invalid_rate: float, root_added: bool = False) -> str:
    """Word the caution for a classifier that has predictions outside the taxonomy."""
    return (
        f"{100 * invalid_rate:.3g}% of the predictions of {name!r} are null, missing or not in "
        f"the taxonomy. They were scored as the root{', that is, as no answer' * root_added}."
    )
