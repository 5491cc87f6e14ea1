"""Quality gates: conditions on the metrics that an evaluation must meet to pass.

`--gate` sets a threshold on a metric. `--champion` names a classifier, and requires that no other,
a *challenger*, has a significantly higher risk: the business risk if there are penalties, and else
the calibrated risk.
"""

import math
from collections.abc import Sequence

import pandas as pd

from hierspark.errors import InputError, format_values
from hierspark.evaluation.baselines import BASELINES
from hierspark.evaluation.metrics import main_risk, rank_of
from hierspark.options.evaluation import EvaluateOptions, RecordingOptions

_COLUMNS = ["gate", "classifier", "metric", "value", "threshold", "passed"]


def check_names(options: EvaluateOptions, names: Sequence[str], metrics: Sequence[str]) -> None:
    """Refuse repeated classifier `names`, and gates on what is not among them or the `metrics`."""
    all_names = [*names, *BASELINES]
    if repeated := [name for name in names if all_names.count(name) > 1]:
        raise InputError(f"Two classifiers are called {repeated[0]!r}. Give each its own name.")

    def require_known(source: str, name: str | None, known: Sequence[str]) -> None:
        if name is not None and name not in known:
            raise InputError(
                f"{source} names {name!r}, but the classifiers are {format_values(names, 20)}."
            )

    for gate in options.gates:
        require_known(f"--gate {gate.text!r}", gate.classifier, all_names)
        if rank_of(gate.metric) and not options.ranked:
            raise InputError(f"--gate {gate.text!r} tests rankings. Add --ranked.")
        if gate.metric not in metrics:
            raise InputError(
                f"--gate {gate.text!r} names no metric. Use one of: {', '.join(metrics)}."
            )
    require_known("--champion", options.champion, names)
    if options.champion is not None and len(names) < 2:
        raise InputError("--champion needs a challenger. Add a --prediction-col or --predictions.")


def gates_table(
    options: EvaluateOptions, names: Sequence[str], metrics: pd.DataFrame, comparisons: pd.DataFrame
) -> pd.DataFrame:
    """Test the gates against the tables `metrics` and `comparisons`.

    Returns
    -------
    pandas.DataFrame
        A row for each gate and classifier that it tests, and for each challenger of a champion.
        A gate that names no classifier tests all of `names`.
    """
    rows = list(threshold_gates(options, names, metrics).itertuples(index=False, name=None))
    if options.champion is not None:
        text = f"not significantly worse than {options.champion}"
        for row in comparisons[comparisons.metric == main_risk(options.has_penalties)].itertuples():
            passed = row.verdict != "worse"
            rows.append((text, row.classifier, row.metric, row.difference, None, passed))
    return pd.DataFrame(rows, columns=_COLUMNS)


def threshold_gates(
    options: RecordingOptions, names: Sequence[str], metrics: pd.DataFrame
) -> pd.DataFrame:
    """Test only the conditions of `--gate`."""
    values = metrics.set_index(["classifier", "metric"]).value
    rows: list[tuple[object, ...]] = []
    for gate in options.gates:
        for name in names if gate.classifier is None else [gate.classifier]:
            value = values.get((name, gate.metric), float("nan"))
            # A value at the threshold passes, to whichever side the sums of weights were rounded.
            passed = gate.admits(value) or math.isclose(value, gate.threshold, rel_tol=1e-12)
            rows.append((gate.text, name, gate.metric, value, gate.threshold, passed))
    return pd.DataFrame(rows, columns=_COLUMNS)
