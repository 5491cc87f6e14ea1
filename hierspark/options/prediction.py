"""The options of prediction."""

from dataclasses import dataclass
from typing import Literal

from hierspark.options.base import Options, option
from hierspark.options.steps import FeatureOptions


@dataclass(frozen=True, kw_only=True)
class DecodeOptions(Options):
    """How probabilities become an answer."""

    decode: Literal["min-risk", "most-likely"] = option(
        "min-risk", "The node of least expected loss, or the most probable label."
    )
    scores: bool = option(False, "Add P(subtree) for every node, in index order.")


@dataclass(frozen=True, kw_only=True)
class PredictOptions(DecodeOptions, FeatureOptions):
    """What is predicted. The feature columns default to those that the model was trained on."""
