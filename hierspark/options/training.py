"""The options of training."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from hierspark.errors import InputError
from hierspark.options.base import flag, option
from hierspark.options.steps import FeatureOptions

BUILT_IN_BASES = ("svm", "logistic", "naive-bayes")
_TEXT_ONLY = ("word_ngrams", "char_ngrams", "max_features", "term_weights")


@dataclass(frozen=True, kw_only=True)
class TrainOptions(FeatureOptions):
    """What is learned."""

    learner: Literal["one-vs-rest", "cost-svm", "binarized", "split"] = option(
        "one-vs-rest", "The learner."
    )
    base: Any = option(
        None,
        "Each node's classifier: svm (the default), logistic, naive-bayes, or the import path of "
        "a scikit-learn classifier.",
        "NAME",
    )
    base_param: tuple[str, ...] = option((), "A parameter of a scikit-learn base.", "KEY=VALUE")
    regulariser: Literal["tree", "plain"] | None = option(
        None, "For cost-svm: pull each node towards its parent (the default), or towards zero."
    )
    max_combination: int | None = option(
        None, "For split: the most siblings in one class (default: any number).", "N", minimum=1
    )
    costs_from: str | None = option(
        None, "Train on the output of cost-matrix, not on exact costs.", "DIR", stored=True
    )
    costs_col: str | None = option(
        None, "Train on your own costs: an array for each row, in index order.", "NAME"
    )
    weight_col: str | None = option(None, "A column of row weights.", "NAME")
    c: float | None = option(
        None, "The weight of the loss against the regulariser (default: tuned).", "X", minimum=1e-9
    )
    temperature: float | None = option(
        None,
        "Divide scores by this before the softmax (default: a fitted calibration).",
        "X",
        minimum=1e-9,
    )
    word_ngrams: str | None = option(None, "Word n-grams, or none (default: 1-2).", "MIN-MAX")
    char_ngrams: str | None = option(None, "Character n-grams, or none (default: 3-5).", "MIN-MAX")
    term_weights: Literal["tf-idf", "counts"] | None = option(
        None, "TF-IDF rows of unit length (the default), or raw counts."
    )
    max_features: int | None = option(
        None, "Keep the most frequent terms (default: 1048576).", "N", minimum=1
    )
    max_weights: int | None = option(
        None, "Keep about this many of the largest weights (default: 25000000).", "N", minimum=1
    )
    max_categories: int | None = option(
        None, "Keep each column's most frequent categories (default: 10000).", "N", minimum=1
    )
    fill_missing: bool = option(
        False, "In vectors and arrays, put the training mean for a null or NaN entry."
    )
    task_memory: float = option(
        600.0, "The megabytes of data that a training task may hold.", "MB", minimum=1e-3
    )
    task_disk: float | None = option(
        None,
        "The megabytes of its local disk that a training task may use "
        "(default: 8000, or 0 on Databricks serverless).",
        "MB",
        minimum=0,
    )

    @property
    def has_built_in_base(self) -> bool:
        """False for a scikit-learn classifier."""
        return self.base is None or (isinstance(self.base, str) and self.base in BUILT_IN_BASES)

    @property
    def reads_costs(self) -> bool:
        """False for the learners of Wu, Zhang and Honavar."""
        return self.learner in ("one-vs-rest", "cost-svm")

    def require_usable_costs(self, source: str, kind: str, layout: str) -> None:
        """Refuse a cost matrix that this learner cannot train on."""
        if kind == "figure2":
            raise InputError(
                f"{source} holds figure2 costs. There every ancestor of the truth costs 0, so the "
                "best classifier always answers the root. Build it with --cost-kind calibrated."
            )
        if self.learner == "cost-svm" and layout == "path":
            raise InputError(
                f"{source} has the path layout, but --learner cost-svm reads the cost of every "
                "label. Build it with --layout label or dense, or train alone on exact costs."
            )

    def ngrams(self, name: str, default: tuple[int, int]) -> tuple[int, int] | None:
        """The range that the option `name` gives, or None for no such n-grams."""
        text = getattr(self, name)
        if text is None or text.lower() in ("none", "0"):
            return None if text else default
        sizes = re.fullmatch(r"([1-9])(?:[-,]([1-9]))?", text)
        if not sizes or (sizes[2] or sizes[1]) < sizes[1]:
            raise InputError(f"{flag(name)} must look like 1, 1-2 or none, not {text!r}.")
        return int(sizes[1]), int(sizes[2] or sizes[1])

    def check(self) -> None:
        super().check()
        if not (self.text_col or self.features_col):
            raise InputError("Name the features: give --text-col or --features-col.")
        if self.label_col in self.features_col:
            raise InputError(f"{self.label_col!r} is the label. Drop it from --features-col.")
        if not any([self.ngrams(name, (1, 1)) for name in ("word_ngrams", "char_ngrams")]):  # noqa: C419
            raise InputError("--word-ngrams and --char-ngrams cannot both be none.")
        is_svm = self.learner == "cost-svm"
        no_costs = not self.reads_costs and f"--learner {self.learner} uses no costs"
        unusable = {
            "costs_from": no_costs,
            "base": is_svm and "--learner cost-svm has no base classifier",
            "regulariser": not is_svm and "only --learner cost-svm has a choice of regulariser",
            "max_weights": (is_svm or not self.has_built_in_base or self.base == "naive-bayes")
            and "only --base svm and logistic are pruned to a budget",
            "max_combination": self.learner != "split" and "only --learner split has combinations",
            "base_param": self.has_built_in_base and "only a scikit-learn --base has parameters",
            "c": not self.has_built_in_base and "a scikit-learn --base takes --base-param",
            "costs_col": (self.costs_from and "the costs already come from --costs-from")
            or no_costs,
            **dict.fromkeys(_TEXT_ONLY, not self.text_col and "there is no --text-col"),
            "max_categories": self.text_col and "there is no --features-col",
            "fill_missing": self.fill_missing and self.text_col and "there is no --features-col",
        }
        for name, reason in unusable.items():
            if reason and getattr(self, name) is not None and getattr(self, name) != ():
                raise InputError(f"{flag(name)} cannot be honoured: {reason}. Drop it.")
