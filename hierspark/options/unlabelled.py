"""The options of monitoring and sampling rows that have no labels."""

from dataclasses import dataclass
from typing import Any, Literal

from hierspark.errors import InputError
from hierspark.options.base import flag, option
from hierspark.options.evaluation import RecordingOptions
from hierspark.options.prediction import PredictOptions

MAX_BUDGET = 100_000


@dataclass(frozen=True, kw_only=True)
class ReferenceOptions(PredictOptions):
    """Which labelled rows show how far the probabilities can be trusted."""

    reference: Any = option(
        None,
        "Labelled rows that the model has not seen (default: those that its training held out).",
        "SOURCE",
        table=True,
    )

    @property
    def reference_sources(self) -> tuple[str, ...]:
        """The path or table of `reference`, if it is one."""
        return (self.reference,) if isinstance(self.reference, str) else ()

    @property
    def sources(self) -> list[str]:
        return [*super().sources, *self.reference_sources]

    def check(self) -> None:
        super().check()
        if self.scores_col and self.reference is None:
            raise InputError(
                "--scores-col needs --reference: labelled rows with the same column of scores."
            )
        for name in ("top_k", "scores", "precision"):
            if getattr(self, name):
                raise InputError(f"{flag(name)} adds a column to the output of predict. Drop it.")

    def check_scores(self) -> None:
        """Check as `predict` does, but the reference's labels can stand in for the marginals."""
        if self.marginals is None and self.scores_kind and self.correctness is None:
            return self.require_min_risk()
        return super().check_scores()


@dataclass(frozen=True, kw_only=True)
class MonitorOptions(RecordingOptions, ReferenceOptions):
    """What is estimated about unlabelled rows."""

    @property
    def sources(self) -> list[str]:
        return [*super().sources, *filter(None, [self.history])]


@dataclass(frozen=True, kw_only=True)
class SampleOptions(ReferenceOptions):
    """How many rows are chosen for labelling, and what for."""

    budget: int = option(
        None, "The number of rows to label.", "N", minimum=1, maximum=MAX_BUDGET, required=True
    )
    goal: Literal["measure", "improve"] = option(
        "measure",
        "Choose rows to estimate the metrics from, or doubtful and varied ones to train on.",
    )
