"""The names that users' programs rely on. Add to these lists; never rename or remove."""

import inspect

import pytest
from support.servers import ROOT

import hierspark
from hierspark import metrics, ml
from hierspark.options.base import specs
from hierspark.options.jobs import JOBS
from hierspark.pipeline.evaluation import Evaluation

SCORED = "y_true y_pred taxonomy"
ONE_METRIC = "accuracy augmented_risk calibrated_risk h_f1 h_precision h_recall macro_f1 "
ONE_METRIC += "structured_distance tree_distance"
# A function's arguments in their order; None for a class.
EXPORTS = {
    hierspark: {
        **dict.fromkeys(["HiersparkError", "HiersparkWarning", "InputError", "Taxonomy"]),
        **dict.fromkeys(["cost_matrix", "evaluate", "label_marginals"], "df taxonomy options"),
        "decode_scores": "rows taxonomy options",
        "load_costs": "output",
        "load_icd10": "chapters",
        "load_model": "output",
        "long_costs": "costs nodes",
        "read_history": "source spark",
    },
    metrics: {
        **dict.fromkeys(ONE_METRIC.split(), f"{SCORED} options"),
        "all_metrics": f"{SCORED} sample_weight marginals smoothing interior_labels estimator "
        "node_distances dummy",
        "auprc": "y_true y_score taxonomy sample_weight",
    },
    ml: dict.fromkeys(
        ["HierarchicalClassifier", "HierarchicalClassifierModel", "HierarchicalEvaluator"]
    ),
}
METHODS = {
    hierspark.Taxonomy.read: "source options",
    hierspark.Taxonomy.from_edges: "edges names",
    Evaluation.write: "self output overwrite output_tables",
    ml.HierarchicalClassifierModel.predict: "self value",
    ml.HierarchicalClassifierModel.topFeatures: "self node count",
    ml.HierarchicalClassifierModel.explain: "self value count",
}

READING = """master remote taxonomy input where id_col label_col label_separator level_cols
    label_map keep_col on_invalid seed scratch names taxonomy_format taxonomy_id_col
    taxonomy_parent_col taxonomy_name_col taxonomy_path_col taxonomy_level_cols taxonomy_sheet
    taxonomy_null path_separator part_of"""
COMMON = f"{READING} output overwrite output_tables writer"
LOSS = "interior_labels smoothing marginals estimator permutations"
TRAINING = """text_col features_col learner base base_param regulariser max_combination costs_from
    costs_col weight_col c temperature word_ngrams char_ngrams term_weights max_features
    max_weights max_categories fill_missing task_memory task_disk"""
DECODING = "decode threshold correctness min_mass leaves_only top_k scores"
EVALUATING = f"""{LOSS} prediction_col predictions confidence_col scores_col slice_col weight_col
    landing_rows node_distances dummy gate champion history run_id mlflow_experiment"""
FLAGS = {
    "taxonomy": f"{READING} diff export overwrite depth show",
    "marginals": f"{COMMON} interior_labels smoothing",
    "cost-matrix": f"{COMMON} {LOSS} cost_kind layout",
    "train": f"{COMMON} {TRAINING}",
    "predict": f"{COMMON} {DECODING} model text_col features_col scores_col scores_kind marginals",
    "evaluate": f"{COMMON} {EVALUATING}",
    "cross-validate": f"{COMMON} {TRAINING} {DECODING} {EVALUATING} folds",
    "run": f"{COMMON} test_input test_fraction fresh steps",
    "demo": "master remote output overwrite output_tables writer seed",
}
CLASSIFIER = f"""{TRAINING} {DECODING} taxonomy id_col label_col label_separator on_invalid seed
    scratch prediction_col path_col confidence_col top_k_col scores_col"""
PARAMS = {
    ml.HierarchicalClassifier: CLASSIFIER,
    ml.HierarchicalClassifierModel: CLASSIFIER,
    ml.HierarchicalEvaluator: """taxonomy label_col prediction_col scores_col weight_col on_invalid
        metric_name estimator marginals smoothing interior_labels node_distances dummy""",
}


def arguments(function):
    return None if inspect.isclass(function) else " ".join(inspect.signature(function).parameters)


@pytest.mark.parametrize("module", EXPORTS, ids=lambda module: module.__name__)
def test_a_module_exports_these_names_and_the_docs_give_each(module):
    assert {name: arguments(getattr(module, name)) for name in module.__all__} == EXPORTS[module]
    docs = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert [name for name in module.__all__ if name not in docs] == []


def test_the_methods_keep_their_arguments():
    assert {method: arguments(method) for method in METHODS} == METHODS


def test_the_jobs_keep_their_options():
    found = {name: set(specs(job)) for name, job in JOBS.items()}
    assert found == {name: set(flags.split()) for name, flags in FLAGS.items()}


@pytest.mark.parametrize("stage", PARAMS)
def test_a_stage_keeps_its_params(stage):
    camel = {name[0] + name.title().replace("_", "")[1:] for name in PARAMS[stage].split()}
    assert {param.name for param in stage().params} == camel
