"""The result of an evaluation, as small pandas tables, and the types that they are stored with."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from hierspark.evaluation.metrics import main_risk

# Any other column is a float64.
_COLUMNS_BY_TYPE = {
    pa.string(): "classifier versus metric column slice node name path label label_name prediction "
    "prediction_name kind verdict gate rarest_node finding other node_path other_path reason",
    pa.int64(): "rows support predicted missed_rows wrong_rows "
    "node_rows other_rows as_other as_node",
    pa.int32(): "index depth",
    pa.bool_(): "passed landing_failed",
    pa.list_(pa.string()): "examples example_texts",
}
_TYPES = {name: dtype for dtype, names in _COLUMNS_BY_TYPE.items() for name in names.split()}


def _no_unknown_predictions() -> pd.DataFrame:
    return pd.DataFrame(columns=["classifier", "prediction", "rows", "reason"])


@dataclass(frozen=True, repr=False)
class EvaluationTables:
    """The tables of an evaluation.

    `low` and `high` bound a 95% interval. A `risk` column is a part of the calibrated risk: the
    loss of some rows over the weight of all rows. An undefined number is NaN.

    Attributes
    ----------
    metrics : pandas.DataFrame
        A row for each `classifier` and `metric`, with its `value`, `low`, `high` and `rows`. The
        classifiers include `baseline_root` and `baseline_constant`.
    comparisons : pandas.DataFrame
        The paired `difference` in a `metric`, `classifier` less `versus`, with `low`, `high`,
        `p_value`, `adjusted_p_value` and a `verdict`: `better`, `worse` or `undecided`.
    gates : pandas.DataFrame
        A row for each `gate` and `classifier`: `metric`, `value`, `threshold` and `passed`.
    slices : pandas.DataFrame
        As `metrics`, for each `slice`, which is one value of a slice `column`.
    per_node : pandas.DataFrame
        A row for each `classifier` and `node`, with its `support`, `precision`, `recall`,
        `accuracy`, `f1`, `mean_loss`, `subtree_risk` and `edge_risk`.
    subtrees : pandas.DataFrame
        Each classifier's 20 costliest subtrees, with their `risk`, their `share` of the whole
        risk, and row ids as `examples`.
    confusions : pandas.DataFrame
        Each classifier's 10,000 costliest pairs of `label` and mistaken `prediction`, with their
        `rows`, `risk`, `share` and `examples`. With `text_col`, this table and `subtrees` also have
        `example_texts`.
    changes : pandas.DataFrame
        The subtrees and confusions whose `risk` differs most between `classifier` and `versus`.
    curve : pandas.DataFrame
        The `coverage`, `correctness`, `specificity` and `calibrated_risk` of each classifier that
        has confidences, if it predicted the root below each `threshold`.
    bounds : pandas.DataFrame
        The bounds of Dekel (2009) on the estimators, for each classifier.
    nodes : pandas.DataFrame
        The taxonomy, with the counts and edge weights that the loss used.
    cautions : list of str
        What to know before trusting the figures, such as rare labels or invalid predictions.
    facts : dict
        The description of the run that goes into `run.json`: `classifiers`, `champion`, `run_id`,
        `estimator`, `own_marginals`, `constant_baseline`, `single_path`, `rows`, `level_weights`,
        `no_structured_distance`, `taxonomy_fingerprint` and `marginals_fingerprint`, and with
        penalties `penalties_fingerprint`.
    penalised_nodes : pandas.DataFrame or None
        With penalties, a row for each `classifier` and listed `node`: its `missed_rows` and
        `wrong_rows`, the totals `missed_loss` and `wrong_loss` that they paid in its subtree, and
        the `inside_loss` that other rows paid there. Here `risk` and `share` are the part of the
        business risk that the three make up.
    unknown_predictions : pandas.DataFrame
        The 1,000 commonest categories that each `classifier` invented: the `prediction` that
        matches no node, its `rows`, and the `reason`.
    """

    metrics: pd.DataFrame
    comparisons: pd.DataFrame
    gates: pd.DataFrame
    slices: pd.DataFrame
    per_node: pd.DataFrame
    subtrees: pd.DataFrame
    confusions: pd.DataFrame
    changes: pd.DataFrame
    curve: pd.DataFrame
    bounds: pd.DataFrame
    nodes: pd.DataFrame
    cautions: list[str]
    facts: dict[str, Any]
    penalised_nodes: pd.DataFrame | None = field(default=None, kw_only=True)
    unknown_predictions: pd.DataFrame = field(default_factory=_no_unknown_predictions, kw_only=True)

    @property
    def main_risk(self) -> str:
        """The metric that ranks classifiers: `business_risk` if any, or else `calibrated_risk`."""
        return main_risk(self.penalised_nodes is not None)

    @property
    def passed(self) -> bool:
        """Whether every gate passed. True if there are no gates."""
        return bool(self.gates.passed.all())

    def tables(self) -> dict[str, pa.Table]:
        """Convert every table but `nodes` to Arrow, as the `evaluate` job stores it.

        Returns
        -------
        dict of str to pyarrow.Table
            The tables, by the name of their output folder. A column has the same type even when
            its table is empty, and an undefined value is null.

        Examples
        --------
        >>> import hierspark
        >>> taxonomy = hierspark.Taxonomy.from_edges([("jazz", "music"), ("rock", "music")])
        >>> rows = [("jazz", "jazz"), ("rock", "jazz")] * 5
        >>> df = spark.createDataFrame(rows, ["label", "prediction"])
        >>> hierspark.evaluate(df, taxonomy).tables()["metrics"].column_names
        ['classifier', 'metric', 'value', 'low', 'high', 'rows']
        """
        tables = {
            "metrics": self.metrics,
            "comparisons": self.comparisons,
            "gates": self.gates,
            "slices": self.slices,
            "per_node": self.per_node,
            "subtrees": self.subtrees,
            "confusions": self.confusions,
            "changes": self.changes,
            "curve": self.curve,
            "bounds": self.bounds,
            "unknown_predictions": self.unknown_predictions,
        }
        if self.penalised_nodes is not None:
            tables["penalised_nodes"] = self.penalised_nodes
        return {folder: to_arrow(table) for folder, table in tables.items()}


def to_arrow(table: pd.DataFrame) -> pa.Table:
    """Convert a table, giving each column the type that its name has in every output."""
    columns = {}
    for name in table:
        values = table[name].to_numpy(object if name in _TYPES else float)
        columns[name] = pa.array(values, _TYPES.get(name, pa.float64()), from_pandas=True)
    return pa.table(columns)
