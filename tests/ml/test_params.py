"""The Params are written out by hand, so they are checked against `hierspark.options`."""

import inspect
from pathlib import Path
from typing import get_args, get_type_hints

import pytest
from pyspark.ml.param.shared import HasLabelCol, HasPredictionCol, HasWeightCol
from pyspark.ml.tuning import ParamGridBuilder

from hierspark import InputError
from hierspark.ml import HierarchicalClassifier, HierarchicalClassifierModel, HierarchicalEvaluator
from hierspark.options.base import specs
from hierspark.options.evaluation import EvaluateOptions
from hierspark.options.naming import camel_case
from hierspark.options.prediction import DecodeOptions
from hierspark.options.training import TrainOptions

# A Pipeline filters, selects and relabels rows with stages of its own.
NOT_PARAMS = {"where", "keep_col", "level_cols", "label_map"}
CLASSIFIER_OPTIONS = {
    name: spec
    for name, spec in (specs(TrainOptions) | specs(DecodeOptions)).items()
    if name not in NOT_PARAMS
}
EVALUATOR_OPTIONS = {
    name: specs(EvaluateOptions)[name]
    for name in (
        *("label_col", "label_separator", "weight_col", "on_invalid", "marginals", "smoothing"),
        *("interior_labels", "node_distances", "dummy", "penalties"),
    )
}
OPTIONS = {
    HierarchicalClassifier: CLASSIFIER_OPTIONS,
    HierarchicalClassifierModel: CLASSIFIER_OPTIONS,
    HierarchicalEvaluator: EVALUATOR_OPTIONS,
}
VALUES = [True, 0, 1, -1, 2.0, 0.5, "0.5", "text", Path("folder"), ["a", "b"], ("a",), {}]

every_stage = pytest.mark.parametrize("stage_class", OPTIONS)


def accessor(stage, verb, name):
    return getattr(stage, verb + name[0].upper() + name[1:])


@every_stage
def test_each_option_is_a_param_with_its_default_choices_and_conversion(stage_class):
    stage, hints = stage_class(), get_type_hints(stage_class.setParams)
    for option, spec in OPTIONS[stage_class].items():
        name = camel_case(option)
        getter, setter = accessor(stage, "get", name), accessor(stage, "set", name)
        assert getter() == spec.field.default, name
        choices = spec.kind if isinstance(spec.kind, tuple) else ()
        if choices:
            literal = get_args(hints[name])[0] if spec.field.default is None else hints[name]
            assert get_args(literal) == choices, name
        for value in [*VALUES, *choices]:
            try:
                expected = spec.convert(value)
            except InputError:
                with pytest.raises(InputError, match=f"`{name}` must be"):
                    setter(value)
                continue
            if name == "featuresCol" and isinstance(value, str):
                expected = value
            assert setter(value) is stage
            assert (getter(), type(getter())) == (expected, type(expected)), name
        assert not setter(None).isSet(name)


@every_stage
def test_the_constructor_and_set_params_list_every_param_with_its_default(stage_class):
    stage = stage_class()
    defaults = {param.name: stage.getOrDefault(param) for param in stage.params}
    assert not any(map(stage.isSet, defaults))
    for function in (stage_class, stage.setParams):
        keywords = inspect.signature(function).parameters
        assert {name: keyword.default for name, keyword in keywords.items()} == defaults
    with pytest.raises(TypeError, match="keyword"):
        stage_class("label")
    assert all(isinstance(stage, mixin) for mixin in (HasLabelCol, HasPredictionCol, HasWeightCol))


@pytest.mark.parametrize("stage_class", [HierarchicalClassifier, HierarchicalEvaluator])
def test_each_param_is_documented_and_has_accessors_of_its_own(stage_class):
    for param in stage_class().params:
        assert f"\n{param.name} : " in inspect.getdoc(stage_class)
        stage = stage_class()
        value = stage.getOrDefault(param.name)
        if value is None:
            choices = {"regulariser": "tree", "termWeights": "counts", "decode": "top-down"}
            choices["penalties"] = "file"
            value = (choices | {"interiorLabels": "leaf", "marginals": "folder"}).get(param.name, 1)
        accessor(stage, "set", param.name)(value)
        assert [other.name for other in stage.params if stage.isSet(other)] == [param.name]
        assert accessor(stage, "get", param.name)() == stage.getOrDefault(param.name)


def test_set_params_leaves_the_others():
    classifier = HierarchicalClassifier(c=2, seed=3, pathCol=1).setParams(seed=None, topK=4)
    assert (classifier.getC(), classifier.getSeed(), classifier.getTopK()) == (2, 0, 4)
    assert classifier.getPathCol() == "1"
    classifier.set(classifier.pathCol, None)
    assert classifier.getPathCol() == "path"


def test_a_grid_takes_none_and_what_the_jobs_take():
    classifier = HierarchicalClassifier(weightCol="w", threshold=0.9, pathCol="p")
    values = {
        "weightCol": None,
        "threshold": None,
        "pathCol": None,
        "wordNgrams": 1,
        "textCol": "t",
    }
    builder = ParamGridBuilder()
    for name, value in values.items():
        builder.addGrid(classifier.getParam(name), [value])
    tuned = classifier.copy(builder.build()[0])
    assert [tuned.getOrDefault(name) for name in values] == [None, None, "path", "1", ("t",)]
