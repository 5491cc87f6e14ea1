"""From flags and config files to each job's options, with no Spark."""

import pandas as pd
import pytest
from support.servers import ROOT

from hierspark import InputError
from hierspark.cli.config import configure
from hierspark.cli.parser import parse
from hierspark.options.evaluation import EvaluateOptions
from hierspark.pipeline.job_sources import OWN_OUTPUT, JobSources
from hierspark.pipeline.plan import plan_steps

RUN = {"input": "a", "test_input": "b", "output": "c", "text_col": "text"}


@pytest.fixture
def configured(tmp_path):
    def job(name, text, **flags):
        (tmp_path / "job.yaml").write_text(text)
        return configure(name, flags | {"config": str(tmp_path / "job.yaml")})

    return job


def test_a_jobs_name_is_a_section_or_an_option(configured):
    assert configured("taxonomy", "taxonomy: tree.csv\ntrain:\n").taxonomy == "tree.csv"
    job = configured("taxonomy", "depth: 1\ntaxonomy: {depth: 3, show: 2}", taxonomy="t", show=4)
    assert (job.depth, job.show) == (3, 4)
    with pytest.raises(InputError, match="Unknown option 'evaluate'"):
        configured("evaluate", "evaluate: all")


def test_only_the_flags_that_are_given_are_parsed():
    flags = parse(["train", "--no-header", "--no-overwrite", "--fill-missing"])[1]
    assert flags == {"no_header": True, "overwrite": False, "fill_missing": True}


@pytest.mark.parametrize("command", ["train --text title", "taxonomy a.csv --taxonomy b.csv"])
def test_a_usage_error_points_to_the_jobs_help(command):
    with pytest.raises(InputError, match=f"See: hierspark {command.split()[0]} --help$"):
        parse(command.split())


def test_a_flag_of_a_run_overrides_only_the_steps_that_it_is_for(configured):
    text = "cost-matrix: {estimator: scan, seed: 1}\nevaluate: {estimator: plug-in}"
    steps = plan_steps(configured("run", text, **RUN, estimator="exact", seed=2), "out")
    assert (steps.costs.estimator, steps.costs.seed) == ("exact", 2)
    assert steps.evaluate.estimator == "plug-in"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("text-col: title", ("title",)),
        ("train: {text-col: title}", ("title",)),
        ("text-col: unused\ntrain: {text-col: a}\npredict: {text-col: a}", ("a",)),
        ("text-col: title\nevaluate: {text-col: []}", ()),
        ("features-col: x", ()),
    ],
)
def test_a_run_shows_the_text_that_it_predicts_from(configured, text, shown):
    steps = plan_steps(configured("run", text, input="a", test_input="b", output="c"), "out")
    assert (steps.evaluate.text_col, steps.predict.keep_col) == (shown, ())


@pytest.mark.parametrize(
    ("section", "costs"),
    [
        ("{}", "out/cost-matrix"),
        ("{learner: split}", None),
        ("{costs-col: mine}", None),
        ("{base: sklearn.neighbors.KNeighborsClassifier}", None),
    ],
)
def test_a_run_trains_on_its_matrix_if_the_learner_needs_one(configured, section, costs):
    assert (
        plan_steps(configured("run", f"train: {section}", **RUN), "out").train.costs_from == costs
    )


@pytest.mark.parametrize(("layout", "kept"), [("dense", ("text",)), ("label", ())])
def test_a_run_keeps_columns_wherever_there_are_rows(configured, layout, kept):
    steps = plan_steps(configured("run", "keep-col: text", **RUN, layout=layout), "out")
    assert (steps.costs.keep_col, steps.predict.keep_col) == (kept, ("text",))


def test_a_run_guards_all_that_its_steps_read_from_outside(configured):
    text = (
        "cost-matrix: {marginals: m}\ntrain: {costs-from: k}\n"
        "evaluate: {marginals: self, predictions: 'x=table:p', history: h, run-id: 1}"
    )
    flags = {"scratch": "s", "node_distances": "d", "taxonomy": "t", "label_map": "x=old.csv"}
    job = configured("run", text, **RUN, **flags)
    sources = JobSources.of_job(None, job, plan_steps(job, OWN_OUTPUT))
    assert sorted(sources.names) == ["a", "b", "d", "h", "k", "m", "s", "table:p"]
    assert sorted(sources.row_sources) == ["a", "b", "k/costs", "table:p"]
    assert job.small_files == ["t", "old.csv"]


@pytest.mark.parametrize("marginals", [True, ["a", "b"], pd.DataFrame({"node": ["a"]})])
def test_marginals_are_one_folder(marginals):
    with pytest.raises(InputError, match="--marginals must be one folder"):
        EvaluateOptions(marginals=marginals)


def test_a_run_maps_other_classifiers_in_any_case_and_never_its_own():
    flags = {"prediction_col": ["vendor", "old"], "label_map": ["all.csv", "Vendor=v.csv"]}
    evaluate = plan_steps(configure("run", RUN | flags), "out").evaluate
    assert evaluate.label_maps == {"vendor": "v.csv", "old": "all.csv"}


@pytest.mark.parametrize("file", sorted((ROOT / "conf").glob("*.yaml")), ids=lambda file: file.name)
def test_the_example_configs_are_valid(file):
    job = configure(file.stem.partition(".")[0], {"config": str(file)})
    assert job.input
    assert job.name != "run" or len(plan_steps(job, "out")) == 5


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("taxonomy-null: NULL", "NULL"),
        ("taxonomy-null: null", "null"),
        ("taxonomy-null: false", "false"),
        ("taxonomy-null:", None),
        ("taxonomy-null: ~", None),
        ("taxonomy-language: no", "no"),
        ("taxonomy-level-cols: [On, Off]", ("On", "Off")),
        ("taxonomy-sheet: null", None),
        ("part-of: yes", True),
    ],
)
def test_yamls_own_words_are_text_for_the_options_that_take_them(configured, line, expected):
    name = line.partition(":")[0].replace("-", "_")
    for text in (line, f"taxonomy:\n  {line}"):
        assert getattr(configured("taxonomy", text, taxonomy="t"), name) == expected
