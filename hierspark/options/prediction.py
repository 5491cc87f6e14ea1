"""The options of prediction."""

from dataclasses import dataclass
from typing import Any, Literal

from hierspark.errors import InputError
from hierspark.options.base import flag, option
from hierspark.options.steps import FeatureOptions, PenaltyOptions


def is_mlflow_uri(model: object) -> bool:
    """Return whether a model is named by MLflow's registry or by a run, and not by a folder."""
    return isinstance(model, str) and model.startswith(("models:/", "runs:/"))


@dataclass(frozen=True, kw_only=True)
class DecodeOptions(PenaltyOptions):
    """How the probabilities of the nodes are decoded into a prediction."""

    decode: Literal["min-risk", "most-likely", "top-down"] | None = option(
        None,
        "The node of least expected loss, the most probable label, or the best child at each step "
        "(default: min-risk, but top-down for the binarized and split learners).",
    )
    threshold: float | None = option(
        None, "Back off to the deepest ancestor at least this probable.", "P", minimum=0, maximum=1
    )
    correctness: float | None = option(
        None,
        "Be as specific as possible while this fraction of predictions is the truth or above it.",
        "P",
        minimum=0,
        maximum=1,
    )
    min_mass: float | None = option(
        None,
        "Back off from nodes with less than this fraction of the rows.",
        "P",
        minimum=0,
        maximum=1,
    )
    precision: float | None = option(
        None,
        "Add accepted, so that this fraction of the accepted rows has exactly the right label.",
        "P",
        minimum=0,
        maximum=1,
    )
    leaves_only: bool = option(False, "Always answer with a leaf.")
    top_k: int | None = option(
        None, "Add the most probable labels.", "K", minimum=1, maximum=2**31 - 1
    )
    scores: bool = option(False, "Add P(subtree) for every node, in index order.")

    @property
    def rule(self) -> str:
        """The decoding rule: `decode`, or `"min-risk"` if neither user nor model has set that."""
        return self.decode or "min-risk"

    def without_table(self, rule: str) -> "DecodeOptions":
        """Return what tasks need: these options with the given `rule`, and no penalties."""
        return DecodeOptions.of(self.values(DecodeOptions) | {"decode": rule, "penalties": None})

    def require_min_risk(self) -> None:
        """Raise `InputError` if the decoding rule would ignore the penalties."""
        if self.has_penalties and self.rule != "min-risk":
            raise InputError(
                f"--decode {self.rule} ignores costs, so it cannot honour --penalties. Drop one."
            )

    def check(self) -> None:
        super().check()
        if self.threshold is not None and self.correctness is not None:
            raise InputError("--correctness chooses the threshold, so drop it or --threshold.")
        for name in ("threshold", "correctness", "min_mass"):
            if self.leaves_only and getattr(self, name) is not None:
                raise InputError(
                    f"{flag(name)} backs off to an ancestor, which --leaves-only forbids. "
                    "Drop one of them."
                )


@dataclass(frozen=True, kw_only=True)
class ScoresOptions(DecodeOptions):
    """How another model's probabilities are decoded."""

    scores_col: str | None = option(
        None, "Decode this column of arrays or vectors, in index order, with no model.", "NAME"
    )
    scores_kind: Literal["subtree", "label"] | None = option(
        None, "Whether --scores-col holds P(subtree), or each label's own probability."
    )
    label_sets: bool = option(
        False,
        "For --scores-col: predict a set of labels for each row (default: if --marginals count "
        "label sets, with --penalties or on a DAG).",
    )
    marginals: Any = option(
        None,
        "For --scores-col: take the training counts from another job's output.",
        "DIR",
        stored=True,
    )

    def check_scores(self) -> None:
        """Raise `InputError` for options that cannot be honoured without a trained model."""
        if self.scores_kind is None:
            raise InputError(
                "Say what the scores are: --scores-kind subtree for P(the label is this node or "
                "below it), or --scores-kind label for P(the label is this very node)."
            )
        if self.correctness is not None:
            raise InputError("--correctness needs a model's held-out rows. Set --threshold.")
        if self.precision is not None:
            raise InputError(
                "--precision needs a model's held-out rows. Filter by label_probability."
            )
        self.require_min_risk()
        if "marginals" in self.stored_outputs:
            return
        remedy = "needs --marginals DIR: the output of the marginals job."
        if self.min_mass is not None:
            raise InputError(f"--min-mass {remedy}")
        if self.has_penalties:
            raise InputError(f"--penalties multiplies edge weights, so it {remedy}")
        if self.leaves_only and self.rule == "min-risk":
            raise InputError(f"--leaves-only with min-risk {remedy}")
        if self.marginals == "self":
            raise InputError(f"Decoding has no counts of its own, so it {remedy}")


@dataclass(frozen=True, kw_only=True)
class PredictOptions(ScoresOptions, FeatureOptions):
    """How rows are predicted. The feature columns default to those that the model learned from."""

    embed: str | None = option(
        None, "The folder or hub id of the model's sentence encoder, if it has moved.", "MODEL"
    )
