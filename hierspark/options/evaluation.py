"""The options of an evaluation."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from hierspark.errors import InputError
from hierspark.options.base import Options, option
from hierspark.options.steps import LossOptions, PenaltyOptions

_GATE = re.compile(
    r"(?:(?P<classifier>.*):)?\s*(?P<metric>\w+)\s*(?P<operator><=|>=)(?P<threshold>.*)", re.DOTALL
)


@dataclass(frozen=True)
class Gate:
    """A condition on a metric, written `[CLASSIFIER:]METRIC<=X` or `[CLASSIFIER:]METRIC>=X`.

    Attributes
    ----------
    text : str
        The condition as the user wrote it.
    classifier : str or None
        The classifier that must meet it. None stands for every classifier.
    metric : str
    is_ceiling : bool
        True for `<=`, and False for `>=`.
    threshold : float
    """

    text: str
    classifier: str | None
    metric: str
    is_ceiling: bool
    threshold: float

    @staticmethod
    def parse(text: str) -> Gate:
        """Parse a value of `--gate`."""
        parts = _GATE.fullmatch(text)
        with suppress(ValueError):  # the threshold is not a number
            if parts and math.isfinite(threshold := float(parts["threshold"])):
                classifier = parts["classifier"] and parts["classifier"].strip()
                return Gate(text, classifier, parts["metric"], parts["operator"] == "<=", threshold)
        raise InputError(
            f"--gate {text!r} must look like 'calibrated_risk<=2.5' or 'inhouse:accuracy>=0.9'. "
            "In a shell, put it in quotes."
        )

    def admits(self, value: float) -> bool:
        """Return whether a value of the metric passes. NaN does not."""
        return bool(value <= self.threshold if self.is_ceiling else value >= self.threshold)


@dataclass(frozen=True, kw_only=True)
class RecordingOptions(Options):
    """How metrics are sliced, which gates they must pass, and where that is recorded."""

    slice_col: tuple[str, ...] = option((), "Also score each value of this column apart.", "NAME")
    gate: tuple[str, ...] = option((), "Exit with 3 unless this holds.", "'[CLASSIFIER:]METRIC<=X'")
    history: str | None = option(
        None, "Append the metrics here, and chart their trend.", "PATH|table:NAME"
    )
    run_id: str | None = option(None, "This run's name in the history; a rerun replaces it.", "ID")
    mlflow_experiment: str | None = option(None, "Log the metrics and report to MLflow.", "NAME")

    @property
    def gates(self) -> list[Gate]:
        """The parsed gates."""
        return [Gate.parse(text) for text in self.gate]

    def check(self) -> None:
        super().check()
        if self.history and not self.run_id:
            raise InputError(
                "--history needs a --run-id, such as the date, so that a rerun counts once."
            )


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(RecordingOptions, PenaltyOptions, LossOptions):
    """Which classifiers are scored, and how."""

    has_classifiers = True

    prediction_col: tuple[str, ...] = option(
        (), "A column of predictions, which names its classifier (default: prediction).", "NAME"
    )
    predictions: tuple[str, ...] = option(
        (), "A classifier whose predictions are in another table, joined by id.", "NAME=SOURCE"
    )
    ranked: bool = option(
        False,
        "An array of predictions is a ranking, best first, and not a label set. Adds "
        "top_K_accuracy and top_K_risk.",
    )
    text_col: tuple[str, ...] = option(
        (), "A column of text, to show with the report's examples.", "NAME"
    )
    confidence_col: tuple[str, ...] = option(
        (), "The confidence, from 0 to 1, of each classifier in turn.", "NAME"
    )
    scores_col: tuple[str, ...] = option(
        (),
        "The node scores of each classifier in turn, or '' (default: scores).",
        "NAME",
    )
    weight_col: str | None = option(
        None, "Weigh rows in the means, but not in the marginals.", "NAME"
    )
    estimator: Literal["exact", "scan", "plug-in", "landing-strip"] = option(
        "exact", "How the risk is estimated."
    )
    landing_rows: int = option(
        1_000_000, "The most rows that the landing strip reads.", "N", minimum=2, maximum=5e6
    )
    node_distances: str | None = option(
        None,
        "For structured_distance: a first,second,distance CSV file, in place of level weights.",
        "FILE",
    )
    dummy: Literal["root", "farthest"] = option(
        "root", "For structured_distance: where the label that pads the smaller set stands."
    )
    champion: str | None = option(
        None,
        "Exit with 3 if another classifier's risk is significantly above this one's. With "
        "--penalties, that is the business risk.",
        "NAME",
    )
    sample: Any = option(
        None,
        "The output of sample. --input then holds id and label for its rows, and the metrics "
        "estimate the whole table that they came from.",
        "DIR",
        stored=True,
    )

    @property
    def joined(self) -> dict[str, str]:
        """The classifiers of `--predictions`, each with the source of the table to join."""
        parts = (text.partition("=") for text in self.predictions)
        sources = {name: source for name, _, source in parts if name and source}
        if len(sources) < len(self.predictions):
            raise InputError(
                "Each --predictions must be NAME=SOURCE, with a name of its own, "
                "such as --predictions mine=predictions.csv."
            )
        return sources

    @property
    def textual_cols(self) -> tuple[str, ...]:
        return *super().textual_cols, *self.prediction_col, *self.text_col

    @property
    def sources(self) -> list[str]:
        named = filter(None, (self.history, self.node_distances))
        return [*super().sources, *named, *self.joined.values()]

    def check(self) -> None:
        super().check()
        _ = self.joined  # parsing checks it
        if not self.has_penalties and any(gate.metric == "business_risk" for gate in self.gates):
            raise InputError(
                "A gate on business_risk needs --penalties, which price the mistakes. Pass them, "
                "or gate on calibrated_risk."
            )
        gates_risk = any(gate.metric.endswith(("_risk", "_information")) for gate in self.gates)
        if self.marginals is None and not self.sample and (gates_risk or self.history):
            subject = "A gate on the risk" if gates_risk else "--history"
            raise InputError(
                f"{subject} needs --marginals: under a table's own marginals the risk grows with "
                "its size, so runs cannot be compared. Pass the output of the marginals job, or "
                "--marginals self to accept that."
            )
        if self.sample and (self.estimator != "exact" or self.marginals == "self"):
            raise InputError(
                "--sample uses the exact estimator and the model's marginals. Drop --estimator and "
                "--marginals self."
            )
        if self.sample and (self.weight_col or self.where):
            raise InputError(
                "--sample weighs its own rows, all of them. Drop --weight-col and --where."
            )
        if self.permutations and self.estimator != "scan":
            raise InputError("--permutations applies only to --estimator scan. Drop one of them.")
        if self.estimator in ("scan", "landing-strip") and (conflict := self._scan_conflict()):
            raise InputError(
                f"--estimator {self.estimator} scans the table's own rows, so it cannot honour "
                f"{conflict}. Use --estimator exact."
            )

    def _scan_conflict(self) -> str | None:
        """Return a flag that was given and that the scanning estimator cannot honour, if any."""
        if self.has_reference:
            return "--marginals"
        if self.smoothing:
            return "--smoothing"
        if self.weight_col and self.estimator == "landing-strip":
            return "--weight-col"
        return None
