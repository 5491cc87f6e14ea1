"""Quality gates: the ``gates`` table."""

from collections.abc import Sequence

import pandas as pd

from hierspark.errors import InputError, format_values
from hierspark.evaluation.assess import BASELINES
from hierspark.options.evaluation import EvaluateOptions

_COLUMNS = ["gate", "classifier", "metric", "value", "threshold", "passed"]


def check_names(options: EvaluateOptions, names: Sequence[str], metrics: Sequence[str]) -> None:
    """Refuse, before any work, a gate or champion that names what will not be measured."""
    if repeated := [name for name in names if [*names, *BASELINES].count(name) > 1]:
        raise InputError(f"Two classifiers are called {repeated[0]!r}. Give each its own name.")
    named = [
        (f"--gate {gate.text!r}", gate.classifier, [*names, *BASELINES]) for gate in options.gates
    ]
    for source, name, known in [*named, ("--champion", options.champion, list(names))]:
        if name is not None and name not in known:
            raise InputError(
                f"{source} names {name!r}, but the classifiers are {format_values(names, 20)}."
            )
    if options.champion is not None and len(names) < 2:
        raise InputError("--champion needs a challenger. Add a --prediction-col or --predictions.")
    for gate in options.gates:
        if gate.metric not in metrics:
            raise InputError(
                f"--gate {gate.text!r} names no metric. Use one of: {', '.join(metrics)}."
            )


def gates_table(
    options: EvaluateOptions, names: Sequence[str], metrics: pd.DataFrame, comparisons: pd.DataFrame
) -> pd.DataFrame:
    """A row for each gate and classifier that it tests, and for each challenger of a champion."""
    value = metrics.set_index(["classifier", "metric"]).value
    rows: list[tuple[object, ...]] = []
    for gate in options.gates:
        for name in names if gate.classifier is None else [gate.classifier]:
            found = value.get((name, gate.metric), float("nan"))
            rows.append((gate.text, name, gate.metric, found, gate.threshold, gate.admits(found)))
    if options.champion is not None:
        for row in comparisons[comparisons.metric == "calibrated_risk"].itertuples():
            text = f"not significantly worse than {options.champion}"
            rows.append(
                (text, row.classifier, row.metric, row.difference, None, row.verdict != "worse")
            )
    return pd.DataFrame(rows, columns=_COLUMNS)
