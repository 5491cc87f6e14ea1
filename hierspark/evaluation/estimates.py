"""The tables of estimates: `metrics`, `slices`, `comparisons` and `curve`.

In each, `low` and `high` bound a 95% interval, and an undefined value is NaN.
"""

import numpy as np
import pandas as pd

from hierspark.evaluation import intervals
from hierspark.evaluation.assess import Assessment
from hierspark.evaluation.grouped_counts import CONFIDENCE_BINS
from hierspark.evaluation.metrics import divide, metric
from hierspark.evaluation.probabilities import CALIBRATION_BINS, calibration_error
from hierspark.evaluation.reliability import MAX_RARE_FRACTION, MIN_LABEL_ROWS, label_drift
from hierspark.evaluation.variances import compared_metrics

# The metrics that are not ratios of sums over rows, and so are not reported for slices.
OTHER_METRICS = ("macro_f1", "auprc", "confidence_error", "label_drift", "unseen_label_rate")


def metrics_table(assessment: Assessment) -> pd.DataFrame:
    """Tabulate every metric of every classifier and baseline, over all rows.

    A classifier has rows for the metrics of probabilities only if it has confidences or scores.

    Returns
    -------
    pandas.DataFrame
        With the columns `classifier`, `metric`, `value`, `low`, `high` and `rows`.
    """
    ratios = _ratios_table(assessment)
    ratios = ratios[ratios.pop("segment") == 0]
    names, n_rows = assessment.all_names, assessment.n_rows
    label_metrics = _label_metrics(assessment)
    others = []
    for j, name in enumerate(names):
        others.append((name, "macro_f1", *_macro_f1(assessment, j), n_rows))
        values = {"auprc": assessment.auprc.get(name, np.nan), **label_metrics}
        others += [(name, key, value, np.nan, np.nan, n_rows) for key, value in values.items()]
        estimates = _probability_metrics(assessment, j)
        others += [(name, key, *estimate, n_rows) for key, estimate in estimates.items()]
    table = pd.concat([ratios, pd.DataFrame(others, columns=ratios.columns)])
    return table.sort_values(
        "classifier", key=lambda column: column.map(names.index), kind="stable", ignore_index=True
    )


def slices_table(assessment: Assessment) -> pd.DataFrame:
    """Tabulate the ratio metrics for each `slice`, which is one value of a slice `column`."""
    columns = zip(assessment.options.slice_col, assessment.reader.slice_values, strict=True)
    slices = [(column, value) for column, values in columns for value in values.to_pylist()]
    segments = pd.DataFrame(slices, range(1, len(slices) + 1), ["column", "slice"], dtype=object)
    table = _ratios_table(assessment).join(segments, on="segment", how="inner").query("rows > 0")
    return table[["classifier", "column", "slice", "metric", "value", "low", "high", "rows"]]


def comparisons_table(assessment: Assessment) -> pd.DataFrame:
    """Tabulate the paired differences, `classifier` less `versus`, with a verdict on each.

    The p-values of one metric are adjusted together, by Holm's method.
    """
    first, second = np.reshape(assessment.comparisons, (-1, 2)).astype(int).T
    names, n_rows = np.array(assessment.names, object), assessment.n_rows
    tables = []
    compared = compared_metrics(assessment.metric_names)
    for name, variance in zip(compared, assessment.variances.differences.T, strict=True):
        values = assessment.values[:, assessment.metric_names.index(name), 0]
        difference = (values[first] - values[second]).round(12)
        margin = intervals.margin(variance, n_rows)
        p_value = intervals.p_values(difference, variance, n_rows)
        adjusted = intervals.holm(p_value)
        direction = np.where((difference > 0) == metric(name).higher_is_better, "better", "worse")
        columns = {
            "classifier": names[first],
            "versus": names[second],
            "metric": name,
            "difference": difference,
            "low": difference - margin,
            "high": difference + margin,
            "p_value": p_value,
            "adjusted_p_value": adjusted,
            "verdict": np.where(adjusted < intervals.SIGNIFICANCE_LEVEL, direction, "undecided"),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def curve_table(assessment: Assessment) -> pd.DataFrame:
    """Tabulate how each classifier would do if it predicted the root below a confidence.

    Returns
    -------
    pandas.DataFrame
        A row for each classifier that has confidences, and each `threshold`. `coverage` is the
        fraction of predictions kept, `correctness` the fraction of rows with no wrong node, and
        `specificity` the predicted information over that of the true labels.
    """
    risks = assessment.risks
    tables = []
    for name, sums in assessment.sums_by_name.items():
        at_or_above = np.cumsum(sums.by_confidence[:, ::-1], axis=1)[:, ::-1]
        coverage, correct, information, loss_saved = at_or_above / assessment.total_weight
        columns = {
            "classifier": name,
            "threshold": np.arange(CONFIDENCE_BINS + 1) / CONFIDENCE_BINS,
            "coverage": coverage,
            "correctness": 1 - coverage + correct,
            "specificity": divide(information, risks["baseline_root"]),
            "calibrated_risk": risks[name] + loss_saved[0] - loss_saved,
        }
        table, has_confidences = pd.DataFrame(columns), coverage[0] > 0
        tables.append(table if has_confidences else table[:0])
    return pd.concat(tables, ignore_index=True)


def _ratios_table(assessment: Assessment) -> pd.DataFrame:
    """Tabulate the ratio metrics of each `segment`: 0 for all rows, and then each slice."""
    values, variances = assessment.values, assessment.variances
    rows = assessment.sums.segment_rows
    margin = intervals.margin(variances.metrics, rows)
    low, high = values - margin, values + margin
    totals = np.array([sums.denominators for sums in assessment.sums.classifiers])
    for k, definition in enumerate(map(metric, assessment.metric_names)):
        if definition.is_proportion:
            effective_rows = divide(totals[:, k] ** 2, variances.squared_denominators[:, k])
            low[:, k], high[:, k] = intervals.wilson(values[:, k], effective_rows)
        for bound in (low, high):
            bound[:, k] = np.clip(bound[:, k], definition.min_value, definition.max_value)
    axes = [assessment.all_names, assessment.metric_names, range(len(rows))]
    index = pd.MultiIndex.from_product(axes, names=["classifier", "metric", "segment"])
    columns = {
        "value": values.ravel(),
        "low": low.ravel(),
        "high": high.ravel(),
        "rows": np.broadcast_to(rows.round().astype(int), values.shape).ravel(),
    }
    return pd.DataFrame(columns, index).reset_index()


def _macro_f1(assessment: Assessment, j: int) -> np.ndarray:
    """Compute the macro F1 of classifier `j`, and the two bounds of its interval.

    Few rows or unequal weights bias each node's F1, and a mean over nodes keeps the bias. In those
    cases the bounds are NaN.
    """
    variances, n_rows = assessment.variances, assessment.n_rows
    f1, denominator = assessment.sums.classifiers[j].node_f1(assessment.reader.counted)
    value = divide(np.nansum(f1), np.count_nonzero(denominator))

    squared_weight = variances.squared_denominators[0, assessment.metric_names.index("accuracy"), 0]
    is_unweighted = np.isclose(assessment.total_weight**2 / squared_weight, n_rows)
    is_rare = assessment.own_marginals.count[denominator > 0] < MIN_LABEL_ROWS
    margin: np.ndarray | float = np.nan
    if is_unweighted and is_rare.sum() <= MAX_RARE_FRACTION * len(is_rare):
        margin = intervals.margin(variances.macro_f1[j], n_rows)
    return np.clip([value, value - margin, value + margin], 0, 1)


def _probability_metrics(assessment: Assessment, j: int) -> dict[str, tuple[float, float, float]]:
    """Estimate the metrics of classifier `j`'s confidences and scores, each with its two bounds."""
    sums, estimates = assessment.sums.classifiers[j], {}
    # A set's confidence is that of its least confident member, and no probability of the whole.
    if sums.by_confidence[0].any() and assessment.label_counts.marginals.is_single_path:
        bins = np.arange(CONFIDENCE_BINS + 1) * CALIBRATION_BINS // CONFIDENCE_BINS
        excess = np.bincount(np.minimum(bins, CALIBRATION_BINS - 1), sums.excess_confidence)
        error = float(calibration_error(excess, assessment.total_weight))
        estimates["confidence_error"] = error, np.nan, np.nan
    if scored := assessment.probabilities.get(assessment.all_names[j]):
        estimates |= scored.estimates(assessment.n_rows)
    return estimates


def _label_metrics(assessment: Assessment) -> dict[str, float]:
    """Compare the true labels with the marginals that weigh the edges."""
    if assessment.weighting.is_own:
        return {"label_drift": 0.0, "unseen_label_rate": 0.0}
    own, reference = assessment.label_counts.marginals, assessment.weighting.nodes.given
    unseen = own.direct_count[reference.count == 0].sum() / own.direct_count.sum()
    return {"label_drift": label_drift(own, reference), "unseen_label_rate": unseen}
