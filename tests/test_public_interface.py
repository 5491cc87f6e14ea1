"""The names that users' programs rely on. Add to these lists; never rename or remove."""

import inspect
import re

import pytest

import hierspark
from hierspark import metrics, ml, mlflow
from hierspark.options.base import specs
from hierspark.options.evaluation import EvaluateOptions
from hierspark.options.jobs import JOBS
from hierspark.options.prediction import DecodeOptions, PredictOptions
from hierspark.options.steps import CostOptions, MarginalsOptions
from hierspark.options.training import LoggedTrainOptions

DECODING = "decode threshold correctness min_mass leaves_only top_k scores"
SAVING = f"{DECODING} precision penalties allow_pickle extra_pip_requirements metadata"
RECORDING = "slice_col gate history run_id mlflow_experiment"
UNLABELLED = """reference scores_col scores_kind label_sets marginals decode threshold correctness
    min_mass leaves_only penalties text_col features_col embed id_col label_col label_separator
    on_invalid where seed scratch"""
ONE_METRIC = """accuracy augmented_risk business_risk calibrated_risk h_f1 h_precision h_recall
    macro_f1 structured_distance tree_distance"""
CLASSES = {
    hierspark: """CostMatrix Evaluation HiersparkError HiersparkWarning InputError Model Monitoring
        Taxonomy""",
    metrics: "",
    ml: "HierarchicalClassifier HierarchicalClassifierModel HierarchicalEvaluator",
    mlflow: "",
}
# A function's positional arguments in their order, and then its keywords or their declaration.
FUNCTIONS = {
    hierspark: {
        "check_labels": (
            "df taxonomy",
            """folds keep_col text_col features_col id_col label_col label_separator level_cols
            label_map where on_invalid learner base c word_ngrams char_ngrams embed node_text seed
            scratch""",
        ),
        "cost_matrix": ("df taxonomy", CostOptions),
        "decode_scores": (
            "rows taxonomy",
            f"{DECODING} classes marginals scores_col scores_kind penalties label_sets",
        ),
        "evaluate": ("df taxonomy", EvaluateOptions),
        "label_marginals": ("df taxonomy", MarginalsOptions),
        "load_costs": ("output", ""),
        "load_icd10": ("chapters", ""),
        "load_model": ("output", "embed"),
        "long_costs": ("costs nodes", ""),
        "migrate": ("source taxonomy", "label_map output overwrite"),
        "monitor": ("df model", f"{UNLABELLED} {RECORDING}"),
        "predict": ("df model", PredictOptions),
        "sample": ("df model", f"{UNLABELLED} budget goal output overwrite keep_col"),
        "read_history": ("source spark", ""),
        "train": ("df taxonomy", LoggedTrainOptions),
    },
    metrics: {
        **dict.fromkeys(
            ["all_metrics", *ONE_METRIC.split()],
            (
                "y_true y_pred taxonomy",
                "sample_weight marginals smoothing interior_labels estimator node_distances dummy "
                "on_invalid penalties",
            ),
        ),
        "auprc": ("y_true y_score taxonomy", "sample_weight on_invalid"),
        "calibration_error": ("y_true y_score taxonomy", "level sample_weight on_invalid"),
        "log_loss": ("y_true y_score taxonomy", "level sample_weight on_invalid"),
    },
    ml: {},
    mlflow: {
        "load_model": ("model_uri", "allow_pickle embed"),
        "log_model": ("model name", f"{SAVING} registered_model_name run_id model_id"),
        "save_model": ("model path", f"{SAVING} mlflow_model"),
    },
}
METHODS = {
    hierspark.Taxonomy.read: (
        "source",
        "names format id_col parent_col name_col path_col level_cols null sheet language "
        "path_separator part_of encoding",
    ),
    hierspark.Taxonomy.from_edges: ("edges names", ""),
    hierspark.Evaluation.write: ("self output", "overwrite output_tables"),
    hierspark.Model.predict: ("self rows", DecodeOptions),
    hierspark.Model.explain: ("self row count", DecodeOptions),
    hierspark.Model.top_features: ("self node count", ""),
    hierspark.Model.save: ("self path", "overwrite"),
    ml.HierarchicalClassifierModel.predict: ("self value", ""),
    ml.HierarchicalClassifierModel.topFeatures: ("self node count", ""),
    ml.HierarchicalClassifierModel.explain: ("self value count", ""),
}
SIGNATURES = METHODS | {
    getattr(module, name): signature
    for module, functions in FUNCTIONS.items()
    for name, signature in functions.items()
}
# The options of a job that its function has no use for.
UNUSED = {
    hierspark.train: "keep_col",
    hierspark.predict: "on_invalid seed scores_col scores_kind marginals label_sets",
}

READING = """master remote taxonomy input where id_col label_col label_separator level_cols
    label_map keep_col on_invalid seed scratch names taxonomy_format taxonomy_id_col
    taxonomy_parent_col taxonomy_name_col taxonomy_path_col taxonomy_level_cols taxonomy_sheet
    taxonomy_null taxonomy_language path_separator part_of no_header encoding quoting sheet"""
COMMON = f"{READING} output overwrite output_tables writer"
LOSS = "interior_labels smoothing marginals estimator permutations"
TRAINING = """text_col features_col learner base base_param regulariser max_combination costs_from
    costs_col weight_col c temperature word_ngrams char_ngrams term_weights max_features
    max_weights max_categories fill_missing task_memory task_disk embed node_text penalties"""
EVALUATING = f"""{LOSS} prediction_col predictions confidence_col scores_col slice_col weight_col
    sample landing_rows node_distances dummy gate champion history run_id mlflow_experiment
    penalties ranked text_col"""
APPLYING = f"""{COMMON} {DECODING} precision model text_col features_col embed scores_col
    scores_kind marginals label_sets penalties allow_pickle"""
FLAGS = {
    "taxonomy": f"{READING} diff export overwrite depth show",
    "marginals": f"{COMMON} interior_labels smoothing",
    "cost-matrix": f"{COMMON} {LOSS} cost_kind layout penalties",
    "train": f"{COMMON} {TRAINING} mlflow_experiment register_as",
    "predict": APPLYING,
    "monitor": f"{APPLYING} reference {RECORDING}",
    "sample": f"{APPLYING} reference budget goal",
    "evaluate": f"{COMMON} {EVALUATING}",
    "cross-validate": f"{COMMON} {TRAINING} {DECODING} {EVALUATING} precision folds",
    "check-labels": f"{COMMON} {TRAINING} {DECODING} {EVALUATING} precision folds",
    "run": f"{COMMON} test_input test_fraction fresh steps",
    "migrate": """master remote model marginals taxonomy label_map output overwrite names
        taxonomy_format taxonomy_id_col taxonomy_parent_col taxonomy_name_col taxonomy_path_col
        taxonomy_level_cols taxonomy_sheet taxonomy_null taxonomy_language path_separator part_of
        encoding""",
    "demo": "master remote output overwrite output_tables writer seed",
}
CLASSIFIER = f"""{TRAINING} {DECODING} taxonomy id_col label_col label_separator on_invalid seed
    scratch prediction_col path_col confidence_col top_k_col scores_col precision
    label_probability_col expected_loss_col accepted_col"""
PARAMS = {
    ml.HierarchicalClassifier: CLASSIFIER,
    ml.HierarchicalClassifierModel: CLASSIFIER,
    ml.HierarchicalEvaluator: """taxonomy label_col prediction_col scores_col weight_col on_invalid
        metric_name estimator marginals smoothing interior_labels node_distances dummy
        label_separator penalties""",
}


@pytest.mark.parametrize("module", FUNCTIONS, ids=lambda module: module.__name__)
def test_a_module_exports_these_names(module):
    assert set(module.__all__) == {*CLASSES[module].split(), *FUNCTIONS[module]}


@pytest.mark.parametrize("function", SIGNATURES, ids=lambda function: function.__qualname__)
def test_a_function_keeps_its_arguments(function):
    positional, keywords = SIGNATURES[function]
    parameters = inspect.signature(function).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
    assert [p.name for p in parameters if p.name not in defaults] == positional.split()
    if isinstance(keywords, str):
        assert set(defaults) == set(keywords.split())
    else:
        unused = UNUSED.get(function, "").split()
        declared = {name: spec.field.default for name, spec in specs(keywords).items()}
        assert defaults == {name: declared[name] for name in declared if name not in unused}


@pytest.mark.parametrize("function", SIGNATURES, ids=lambda function: function.__qualname__)
def test_a_function_documents_its_arguments(function):
    docstring = inspect.getdoc(function)
    entries = re.findall(r"^([\w, ]+?)(?: : .*)?$", docstring, re.MULTILINE)
    documented = {name for entry in entries for name in entry.split(", ")}
    assert set(inspect.signature(function).parameters) - documented <= {"self"}
    assert ">>> " in docstring


def test_the_jobs_keep_their_options():
    declared = {name: set(specs(job)) for name, job in JOBS.items()}
    assert declared == {name: set(flags.split()) for name, flags in FLAGS.items()}


@pytest.mark.parametrize("stage", PARAMS)
def test_a_stage_keeps_its_params(stage):
    camel = {name[0] + name.title().replace("_", "")[1:] for name in PARAMS[stage].split()}
    assert {param.name for param in stage().params} == camel
