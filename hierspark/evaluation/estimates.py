"""The tables of figures: ``metrics``, ``slices``, ``comparisons`` and ``curve``."""

import numpy as np
import pandas as pd

from hierspark.evaluation import intervals
from hierspark.evaluation.assess import Assessment
from hierspark.evaluation.distribution import drift
from hierspark.evaluation.grouped_counts import CONFIDENCE_BINS
from hierspark.evaluation.metrics import divide, metric
from hierspark.evaluation.reliability import FEW_ROWS, TOLERATED_RARE_SHARE
from hierspark.evaluation.variances import COMPARED, node_f1

OTHER_METRICS = ("macro_f1", "auprc", "label_drift", "unseen_label_rate")


def metrics_table(found: Assessment) -> pd.DataFrame:
    """classifier, metric, value, low, high, rows."""
    ratios = _ratios(found)
    rows = found.label_counts.rows["used"]
    others = []
    for name, sums, variance in zip(
        found.all_names, found.tally.classifiers, found.spread.macro_f1, strict=True
    ):
        f1, total = node_f1(sums, found.reader.counted)
        value = divide(np.nansum(f1), np.count_nonzero(total))
        half = intervals.margin(variance, rows) if _has_macro_interval(found, total) else np.nan
        others.append((name, "macro_f1", *np.clip([value, value - half, value + half], 0, 1), rows))
        others.append((name, "auprc", found.auprc.get(name, np.nan), np.nan, np.nan, rows))
        others += [(name, *each, np.nan, np.nan, rows) for each in _of_the_labels(found).items()]
    whole = ratios[ratios.pop("segment") == 0]
    table = pd.concat([whole, pd.DataFrame(others, columns=whole.columns)])
    return table.sort_values(
        "classifier", key=lambda c: c.map(found.all_names.index), kind="stable", ignore_index=True
    )


def slices_table(found: Assessment) -> pd.DataFrame:
    """As the metrics, for each `slice` of each `column`."""
    slices = zip(found.options.slice_col, found.reader.slices, strict=True)
    segments = [(column, value) for column, values in slices for value in values.to_pylist()]
    names = pd.DataFrame(segments, range(1, len(segments) + 1), ["column", "slice"], object)
    table = _ratios(found).join(names, "segment", "inner").query("rows > 0")
    return table[["classifier", "column", "slice", "metric", "value", "low", "high", "rows"]]


def comparisons_table(found: Assessment) -> pd.DataFrame:
    """Paired differences, `classifier` less `versus`, with a verdict by Holm's method."""
    pairs, rows = (
        np.reshape(found.comparisons, (-1, 2)).astype(int),
        found.label_counts.rows["used"],
    )
    names, tables = np.array(found.names, object), []
    for name, variance in zip(COMPARED, found.spread.differences.T, strict=True):
        values = found.values[:, found.metrics.index(name), 0]
        difference = (values[pairs[:, 0]] - values[pairs[:, 1]]).round(12)
        half, p = intervals.margin(variance, rows), intervals.p_values(difference, variance, rows)
        adjusted = intervals.holm(p)
        direction = np.where((difference > 0) == metric(name).higher_is_better, "better", "worse")
        table = {
            "classifier": names[pairs[:, 0]],
            "versus": names[pairs[:, 1]],
            "metric": name,
            "difference": difference,
            "low": difference - half,
            "high": difference + half,
            "p_value": p,
            "adjusted_p_value": adjusted,
            "verdict": np.where(adjusted < intervals.LEVEL, direction, "undecided"),
        }
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True)


def curve_table(found: Assessment) -> pd.DataFrame:
    """What each classifier would score if it answered the root below a confidence `threshold`."""
    total, risks, tables = found.total_weight, found.risks, []
    for name, sums, risk in zip(found.names, found.tally.classifiers, risks, strict=False):
        weight, on_path, information, gain = np.cumsum(sums.curve[:, ::-1], axis=1)[:, ::-1] / total
        table = {
            "classifier": name,
            "threshold": np.arange(CONFIDENCE_BINS + 1) / CONFIDENCE_BINS,
            "coverage": weight,
            "correctness": 1 - weight + on_path,
            "specificity": divide(information, risks[len(found.names)]),
            "calibrated_risk": risk + gain[0] - gain,
        }
        tables.append(pd.DataFrame(table)[: len(weight) if weight[0] else 0])
    return pd.concat(tables, ignore_index=True)


def _ratios(found: Assessment) -> pd.DataFrame:
    values, rows = found.values, found.tally.rows
    half = intervals.margin(found.spread.variances, rows)
    low, high = values - half, values + half
    totals = np.array([sums.denominators for sums in found.tally.classifiers])
    for k, about in enumerate(map(metric, found.metrics)):
        if about.proportion:
            effective_rows = divide(totals[:, k] ** 2, found.spread.squared_denominators[:, k])
            low[:, k], high[:, k] = intervals.wilson(values[:, k], effective_rows)
        for bound in (low, high):
            bound[:, k] = np.clip(bound[:, k], about.least, about.most)
    axes = [found.all_names, found.metrics, range(len(rows))]
    index = pd.MultiIndex.from_product(axes, names=["classifier", "metric", "segment"])
    columns = {
        "value": values,
        "low": low,
        "high": high,
        "rows": np.broadcast_to(rows.round().astype(int), low.shape),
    }
    return pd.DataFrame(
        {name: array.ravel() for name, array in columns.items()}, index
    ).reset_index()


def _has_macro_interval(found: Assessment, is_scored: np.ndarray) -> bool:
    """Few rows or unequal weights bias each node's F1, and a mean over nodes keeps the bias."""
    squared_weight = found.spread.squared_denominators[0, found.metrics.index("accuracy"), 0]
    is_unweighted = np.isclose(
        found.total_weight**2 / squared_weight, found.label_counts.rows["used"]
    )
    is_rare = found.own.count[is_scored > 0] < FEW_ROWS
    return bool(is_unweighted and is_rare.sum() <= TOLERATED_RARE_SHARE * len(is_rare))


def _of_the_labels(found: Assessment) -> dict[str, float]:
    """How the labels stand to the marginals that weigh them, for any classifier."""
    if found.weighting.is_own:
        return {"label_drift": 0.0, "unseen_label_rate": 0.0}
    own, nodes = found.label_counts.marginals, found.weighting.nodes
    unseen = own.direct_count[nodes.given.count == 0].sum() / own.direct_count.sum()
    return {"label_drift": drift(own, nodes.given)[0], "unseen_label_rate": unseen}
