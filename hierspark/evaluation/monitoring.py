"""The tables of `monitor`: what a model expects of unlabelled rows, and how those have changed.

Everything rests on one assumption: that a given probability means on these rows what it meant on
the *reference* rows, whose labels are known.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hierspark.errors import InputError
from hierspark.evaluation.intervals import margin
from hierspark.evaluation.metrics import divide
from hierspark.evaluation.slices import MAX_SLICES
from hierspark.labels.marginals import Marginals
from hierspark.taxonomy import Taxonomy

CLASSIFIER = "prediction"
ESTIMATES = ("estimated_risk", "estimated_accuracy", "estimated_business_risk")
METRICS = (*ESTIMATES, "prediction_drift", "novelty")
_SAMPLED_ROWS, _DOUBTFUL_ROWS = 5_000, 2_000  # among which examples are sought
_MAX_EXAMPLES, _MAX_FINDINGS = 3, 10
_DRIFT_NOISE = 3  # standard errors by which a node's share may differ before that counts as drift
_FINDING_NOISE, _MIN_CHANGE = 4.5, 1.2  # a finding needs these standard errors, and this ratio


@dataclass(frozen=True, repr=False)
class MonitorTables:
    """The tables of `monitor`, which `hierspark.Monitoring` describes."""

    metrics: pd.DataFrame
    gates: pd.DataFrame
    slices: pd.DataFrame
    per_node: pd.DataFrame
    examples: pd.DataFrame
    facts: dict[str, Any]

    @property
    def passed(self) -> bool:
        """Whether every gate passed. True if there are no gates."""
        return bool(self.gates.passed.all())


@dataclass(frozen=True)
class MonitorSums:
    """The sums over some rows. Their size does not depend on the number of rows.

    Attributes
    ----------
    by_segment : pandas.DataFrame
        For each `column` and `slice`: the `rows`, those that are `novel`, and the sum of each of
        `ESTIMATES`. All rows together have the column −1.
    by_node : ndarray of shape (4, n_nodes)
        The rows predicted in each subtree. Then, of those whose most probable label is in it: their
        number, their expected loss, and the squares of that.
    examples : pandas.DataFrame
        A random sample and the most doubtful rows: `hash`, `id`, `text`, the node indices
        `prediction` and `label`, and `expected_loss`.
    """

    by_segment: pd.DataFrame
    by_node: np.ndarray
    examples: pd.DataFrame

    @staticmethod
    def sum_segments(values: pd.DataFrame, slices: list[np.ndarray]) -> pd.DataFrame:
        """Build `by_segment` from a table of each row's `ESTIMATES` and whether it is `novel`."""
        values = values.astype(float).assign(rows=1)
        parts = {
            column: values.groupby(keys, dropna=False).sum()
            for column, keys in enumerate([np.full(len(values), "", object), *slices], start=-1)
        }
        return pd.concat(parts, names=["column", "slice"]).reset_index()

    @staticmethod
    def worth_showing(hashes: np.ndarray, expected_loss: np.ndarray) -> np.ndarray:
        """Find the rows that `examples` keeps, which no order or partitioning changes."""
        sampled = np.argsort(hashes, kind="stable")[:_SAMPLED_ROWS]
        return np.union1d(sampled, np.lexsort((hashes, -expected_loss))[:_DOUBTFUL_ROWS])

    def merged(self, other: MonitorSums) -> MonitorSums:
        """Add the sums of other rows."""
        both = pd.concat([self.by_segment, other.by_segment])
        by_segment = both.groupby(["column", "slice"], dropna=False, as_index=False).sum()
        rows = pd.concat([self.examples, other.examples])
        kept = self.worth_showing(rows["hash"].to_numpy(), rows["expected_loss"].to_numpy())
        return MonitorSums(by_segment, self.by_node + other.by_node, rows.iloc[kept]).checked()

    def checked(self) -> MonitorSums:
        """Refuse a slice column with too many values."""
        if self.by_segment["column"].value_counts().max() > MAX_SLICES:
            raise InputError(
                f"A --slice-col has over {MAX_SLICES:,} distinct values. Slice by a coarser column."
            )
        return self


def segment_metrics(
    by_segment: pd.DataFrame, errors: dict[str, float], reference_rows: int, doubtful_share: float
) -> pd.DataFrame:
    """Tabulate the estimates and the novelty of each segment.

    Parameters
    ----------
    by_segment : pandas.DataFrame
        That of `MonitorSums`.
    errors : dict of str to float
        The estimates to report, each with the standard error of its calibration.
    reference_rows : int
        The number of rows that the calibration rests on.
    doubtful_share : float
        The share of the reference rows that count as novel.
    """
    keys, rows = by_segment[["column", "slice"]], by_segment["rows"].to_numpy()
    tables = []
    for name, error in errors.items():
        mean = by_segment[name].to_numpy() / rows
        # The outcomes of these rows scatter around their expectations, as the reference's did.
        half_width = margin(error**2 * (1 + reference_rows / rows), reference_rows)
        ceiling = 1 if name == "estimated_accuracy" else np.inf
        low, high = np.maximum(mean - half_width, 0), np.minimum(mean + half_width, ceiling)
        tables.append(keys.assign(metric=name, value=mean, low=low, high=high, rows=rows))
    excess = np.maximum(by_segment["novel"].to_numpy() / rows - doubtful_share, 0)
    novelty = excess / (1 - doubtful_share)
    tables.append(keys.assign(metric="novelty", value=novelty, low=np.nan, high=np.nan, rows=rows))
    table = pd.concat(tables, ignore_index=True)
    table.insert(0, "classifier", CLASSIFIER)
    return table


def prediction_drift(now: np.ndarray, reference: np.ndarray, marginals: Marginals) -> float:
    """Compute Σ w_v |share now − share in the reference|, counting only what exceeds chance.

    `now` and `reference` are the numbers of rows that are predicted in each subtree.
    """
    difference, error = _share_change(now, reference)
    return float(marginals.edge_weight @ np.maximum(np.abs(difference) - _DRIFT_NOISE * error, 0))


def node_tables(
    sums: MonitorSums, reference: np.ndarray, taxonomy: Taxonomy
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Compare each subtree that has any rows with the reference, whose `by_node` sums are given.

    Returns
    -------
    per_node : pandas.DataFrame
        `index`, `node`, `name`, `path` and `depth`; the `rows` predicted in the subtree, their
        `share` and its `reference_share`; the `estimated_risk` of the rows that most probably
        belong in it, and its `reference_risk`; and any `finding`, with row ids as `examples`.
    examples : pandas.DataFrame
        The `id` and `text` of those rows, for each `node` and `finding`.
    """
    now = sums.by_node
    shares = [counts[0] / counts[0, 0] for counts in (now, reference)]
    risks = [divide(counts[2], counts[1]) for counts in (now, reference)]
    share_z = divide(*_share_change(now[0], reference[0]))
    # A few rows show too little of their spread, so each side is given at least that of all rows.
    least = now[3, 0] / now[1, 0] - risks[0][0] ** 2
    variances = (
        divide(np.maximum(divide(counts[3], counts[1]) - risk**2, least), counts[1])
        for counts, risk in zip((now, reference), risks, strict=True)
    )
    risk_z = divide(risks[0] - risks[1], np.sqrt(np.maximum(sum(variances), 0)))
    evidence = {
        "grew": np.where(shares[0] > _MIN_CHANGE * shares[1], share_z, 0),
        "shrank": np.where(shares[1] > _MIN_CHANGE * shares[0], -share_z, 0),
        "became doubtful": np.where(risks[0] > _MIN_CHANGE * risks[1], risk_z, 0),
    }
    findings: dict[int, list[str]] = {}
    for finding, z in evidence.items():
        for node in _clearest(np.nan_to_num(z), taxonomy):
            findings.setdefault(node, []).append(finding)

    nodes = np.flatnonzero(now[:2].any(axis=0) | reference[:2].any(axis=0))
    shown = [
        (taxonomy.ids[node], finding, row_id, text)
        for node, kinds in findings.items()
        for finding in kinds
        for row_id, text in _examples(sums, node, finding, taxonomy)[["id", "text"]].to_numpy()
    ]
    examples = pd.DataFrame(shown, columns=["node", "finding", "id", "text"], dtype=object)
    ids = examples.dropna(subset="id").groupby("node")["id"].unique().to_dict()
    columns = {
        "classifier": CLASSIFIER,
        "index": nodes,
        "node": taxonomy.ids[nodes],
        "name": taxonomy.names[nodes],
        "path": [taxonomy.path(node) for node in nodes.tolist()],
        "depth": taxonomy.depth[nodes],
        "rows": now[0, nodes].astype(int),
        "share": shares[0][nodes],
        "reference_share": shares[1][nodes],
        "estimated_risk": risks[0][nodes],
        "reference_risk": risks[1][nodes],
        "finding": [", ".join(findings.get(node, ())) or None for node in nodes.tolist()],
        "examples": [list(ids.get(node, ())) for node in taxonomy.ids[nodes]],
    }
    return pd.DataFrame(columns), examples


def _examples(sums: MonitorSums, node: int, finding: str, taxonomy: Taxonomy) -> pd.DataFrame:
    """Choose a few rows of a subtree: the most doubtful if that is the finding, and else any."""
    is_doubtful = finding == "became doubtful"
    rows = sums.examples.sort_values("hash", kind="stable")
    if is_doubtful:
        rows = rows.sort_values("expected_loss", ascending=False, kind="stable")
    is_inside = rows["label" if is_doubtful else "prediction"].isin(taxonomy.subtree(node))
    return rows[is_inside].head(_MAX_EXAMPLES)


def _share_change(now: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the change in each subtree's share, and its standard error if nothing had changed."""
    pooled = (now + reference) / (now[0] + reference[0])
    # A reference that happens to lack a node does not show that the node is that rare.
    pooled = np.maximum(pooled, np.minimum(1 / min(now[0], reference[0]), 0.5))
    error = np.sqrt(pooled * (1 - pooled) * (1 / now[0] + 1 / reference[0]))
    return now / now[0] - reference / reference[0], error


def _clearest(z: np.ndarray, taxonomy: Taxonomy) -> list[int]:
    """Pick the nodes with the most evidence, none of them above or below another."""
    z = z.copy()
    picked: list[int] = []
    z[0] = 0
    while len(picked) < _MAX_FINDINGS and z.max() > _FINDING_NOISE:
        picked.append(node := int(len(z) - 1 - z[::-1].argmax()))  # of equals, the deepest
        z[taxonomy.ancestors(node)] = z[taxonomy.subtree(node)] = 0
    return picked
