"""The options of training."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from hierspark.errors import InputError
from hierspark.options.base import flag, option, specs
from hierspark.options.steps import FeatureOptions, PenaltyOptions

BUILT_IN_BASES = ("svm", "logistic", "naive-bayes")


@dataclass(frozen=True, kw_only=True)
class TrainOptions(PenaltyOptions, FeatureOptions):
    """Which learner is trained, on which costs and features, and within which limits."""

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
    weight_col: str | None = option(
        None, "A column of row weights. Only their ratios count.", "NAME"
    )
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
    embed: str | None = option(
        None, "Also embed the text, with this sentence encoder: a hub id or a folder.", "MODEL"
    )
    node_text: Literal["auto", "none"] = option(
        "auto", "Whether to learn from the nodes' names, synonyms and descriptions too."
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
        """Whether the base classifier is one of hierspark's, and not one of scikit-learn's."""
        return self.base is None or (isinstance(self.base, str) and self.base in BUILT_IN_BASES)

    @property
    def reads_costs(self) -> bool:
        """Whether the learner trains on costs. `binarized` and `split` use only the labels."""
        return self.learner in ("one-vs-rest", "cost-svm")

    def require_usable_costs(self, source: str, kind: str, layout: str) -> None:
        """Raise `InputError` for a cost matrix that this learner cannot train on.

        Parameters
        ----------
        source : str
            What the message calls the matrix.
        kind, layout : str
            The `--cost-kind` and `--layout` that it was built with.
        """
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
        """Parse the option `name`, which is `word_ngrams` or `char_ngrams`.

        Returns the smallest and largest n-gram size, `default` if the option was not given, or
        None if it turns these n-grams off.
        """
        text = getattr(self, name)
        if text is None:
            return default
        if text.lower() in ("none", "0"):
            return None
        if sizes := re.fullmatch(r"([1-9])(?:[-,]([1-9]))?", text):
            smallest, largest = int(sizes[1]), int(sizes[2] or sizes[1])
            if smallest <= largest:
                return smallest, largest
        raise InputError(f"{flag(name)} must look like 1, 1-2 or none, not {text!r}.")

    def check(self) -> None:
        super().check()
        if not (self.text_col or self.features_col):
            raise InputError("Name the features: give --text-col or --features-col, or both.")
        if self.embed == "":
            raise InputError("--embed is empty. Give a hub id or a folder.")
        if self.label_col in self.features_col:
            raise InputError(f"{self.label_col!r} is the label. Drop it from --features-col.")
        word_sizes = self.ngrams("word_ngrams", default=(1, 1))
        char_sizes = self.ngrams("char_ngrams", default=(1, 1))
        if word_sizes is None and char_sizes is None:
            raise InputError("--word-ngrams and --char-ngrams cannot both be none.")
        declared = specs(type(self))
        for name, reason in self._unusable_options():
            if getattr(self, name) != declared[name].field.default:
                raise InputError(f"{flag(name)} cannot be honoured: {reason}. Drop it.")

    def _unusable_options(self) -> Iterator[tuple[str, str]]:
        """Yield each option that the learner, base and features would ignore, with the reason."""
        is_cost_svm = self.learner == "cost-svm"
        if not self.reads_costs:
            for name in ("costs_from", "costs_col"):
                yield name, f"--learner {self.learner} uses no costs"
        if self.costs_from:
            yield "costs_col", "the costs already come from --costs-from"

        if is_cost_svm:
            yield "base", "--learner cost-svm has no base classifier"
        else:
            yield "regulariser", "only --learner cost-svm has a choice of regulariser"
        if self.learner != "split":
            yield "max_combination", "only --learner split has combinations"

        if is_cost_svm or not self.has_built_in_base or self.base == "naive-bayes":
            yield "max_weights", "only --base svm and logistic are pruned to a budget"
        if self.has_built_in_base:
            yield "base_param", "only a scikit-learn --base has parameters"
        else:
            yield "c", "a scikit-learn --base takes --base-param"

        if self.base == "naive-bayes":
            yield "embed", "--base naive-bayes cannot take an embedding's negative numbers"

        if not self.features_col:
            for name in ("max_categories", "fill_missing"):
                yield name, "there is no --features-col"
        if not self.text_col:
            for name in ("word_ngrams", "char_ngrams", "max_features", "term_weights", "embed"):
                yield name, "there is no --text-col"


@dataclass(frozen=True, kw_only=True)
class LoggedTrainOptions(TrainOptions):
    """The options of a training whose model may go to MLflow."""

    mlflow_experiment: str | None = option(None, "Log the model to MLflow.", "NAME")
    register_as: str | None = option(
        None, "Also register it in MLflow, as the next version of this name.", "NAME"
    )

    def check(self) -> None:
        super().check()
        if self.register_as and not self.mlflow_experiment:
            raise InputError("--register-as needs a logged model. Give --mlflow-experiment too.")
