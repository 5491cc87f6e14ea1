"""The Params that the classifier and the evaluator share, and how Params become options.

Most Params are options of the jobs (`hierspark.options`) in camelCase. Such a Param converts and
checks a value exactly as its option does. pyspark's `TypeConverters` would check no range or
choice, and would refuse a `Path`, a lone string in place of a list, and None in a grid.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, TypeVar

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasLabelCol, HasPredictionCol, HasWeightCol

from hierspark.errors import InputError
from hierspark.options.base import Options, specs
from hierspark.options.naming import camel_case, mllib_names
from hierspark.options.steps import RowOptions
from hierspark.options.training import TrainOptions
from hierspark.taxonomy import Taxonomy

Stage = TypeVar("Stage", bound="SharedParams")


def option_converter(group: type[Options], name: str) -> Callable[[Any], Any]:
    """Return a type converter that converts and checks a value as the option `name` does."""
    spec = specs(group)[name]

    @mllib_names()
    def convert(value: Any) -> Any:
        return spec.convert(value)

    return convert


def to_text(value: Any) -> Any:
    """Convert as `TypeConverters.toString` does, but also take a whole number, a path or None."""
    if isinstance(value, int | os.PathLike) and not isinstance(value, bool):
        return str(value)
    return None if value is None else TypeConverters.toString(value)


class SharedParams(HasLabelCol, HasPredictionCol, HasWeightCol):
    """The Params of every stage. Setting a Param to None restores its default.

    pyspark's mixins supply their getters and defaults. Their Params are declared again here, with
    converters that accept what the jobs accept.
    """

    _input_kwargs: dict[str, Any]  # set by `keyword_only`

    taxonomy = Param(
        Params._dummy(),
        "taxonomy",
        "The taxonomy of the labels.",
        typeConverter=TypeConverters.identity,
    )
    labelCol = Param(
        Params._dummy(),
        "labelCol",
        "The column of true labels: one node, or an array of them.",
        typeConverter=option_converter(RowOptions, "label_col"),
    )
    labelSeparator = Param(
        Params._dummy(),
        "labelSeparator",
        "The text at which a string is split into a set of labels.",
        typeConverter=option_converter(RowOptions, "label_separator"),
    )
    onInvalid = Param(
        Params._dummy(),
        "onInvalid",
        "Whether a null or unknown true label is an error, or its row is skipped.",
        typeConverter=option_converter(RowOptions, "on_invalid"),
    )
    penalties = Param(
        Params._dummy(),
        "penalties",
        "A file or DataFrame of node and any of missed, wrong, missed_cost and wrong_cost.",
        typeConverter=option_converter(TrainOptions, "penalties"),
    )
    weightCol = Param(
        Params._dummy(),
        "weightCol",
        "The column of row weights.",
        typeConverter=option_converter(TrainOptions, "weight_col"),
    )
    predictionCol = Param(
        Params._dummy(), "predictionCol", "The column of predicted node ids.", typeConverter=to_text
    )
    scoresCol = Param(
        Params._dummy(),
        "scoresCol",
        "The column of P(subtree) for every node, in index order.",
        typeConverter=to_text,
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(
            taxonomy=None,
            labelSeparator=None,
            onInvalid="error",
            penalties=None,
            weightCol=None,
            scoresCol="scores",
        )

    def getTaxonomy(self) -> Taxonomy | None:
        """Get the value of `taxonomy`, or its default."""
        return self.getOrDefault(self.taxonomy)

    def setTaxonomy(self: Stage, value: Taxonomy | None) -> Stage:
        """Set `taxonomy`."""
        return self._set(taxonomy=value)

    def setLabelCol(self: Stage, value: str) -> Stage:
        """Set `labelCol`."""
        return self._set(labelCol=value)

    def getLabelSeparator(self) -> str | None:
        """Get the value of `labelSeparator`, or its default."""
        return self.getOrDefault(self.labelSeparator)

    def setLabelSeparator(self: Stage, value: str | None) -> Stage:
        """Set `labelSeparator`."""
        return self._set(labelSeparator=value)

    def getOnInvalid(self) -> str:
        """Get the value of `onInvalid`, or its default."""
        return self.getOrDefault(self.onInvalid)

    def setOnInvalid(self: Stage, value: str) -> Stage:
        """Set `onInvalid`."""
        return self._set(onInvalid=value)

    def getPenalties(self) -> Any:
        """Get the value of `penalties`, or its default."""
        return self.getOrDefault(self.penalties)

    def setPenalties(self: Stage, value: Any) -> Stage:
        """Set `penalties`."""
        return self._set(penalties=value)

    def setWeightCol(self: Stage, value: str | None) -> Stage:
        """Set `weightCol`."""
        return self._set(weightCol=value)

    def setPredictionCol(self: Stage, value: str) -> Stage:
        """Set `predictionCol`."""
        return self._set(predictionCol=value)

    def getScoresCol(self) -> str:
        """Get the value of `scoresCol`, or its default."""
        return self.getOrDefault(self.scoresCol)

    def setScoresCol(self: Stage, value: str) -> Stage:
        """Set `scoresCol`."""
        return self._set(scoresCol=value)

    def set(self, param: Param, value: Any) -> None:
        """Set one Param, as its setter does."""
        self._shouldOwn(param)
        self._set(**{param.name: value})

    def _set(self: Stage, **values: Any) -> Stage:
        for name, value in values.items():
            if value is None:
                self.clear(self.getParam(name))
            else:
                super()._set(**{name: value})
        return self

    def _option_values(self, group: type[Options]) -> dict[str, Any]:
        """Return the values of the Params that are options of `group`, by the options' names."""
        names = (name for name in specs(group) if self.hasParam(camel_case(name)))
        return {name: self.getOrDefault(camel_case(name)) for name in names}

    def _require_taxonomy(self) -> Taxonomy:
        taxonomy = self.getTaxonomy()
        if not isinstance(taxonomy, Taxonomy):
            raise InputError(
                f"The Param taxonomy must be a Taxonomy, not {taxonomy!r}. Use Taxonomy.read()."
            )
        return taxonomy
