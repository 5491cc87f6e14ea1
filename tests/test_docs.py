"""The docs' commands and examples run, and what they name exists."""

import pkgutil
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from support.servers import ROOT

import hierspark
from hierspark import metrics, ml, mlflow
from hierspark.cli.config import configure
from hierspark.cli.main import run_command
from hierspark.cli.parser import parse
from hierspark.options.base import flag, specs
from hierspark.options.jobs import JOBS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PACKAGE = ROOT / "hierspark"
# A dotted name starts from the package, from a module directly in it, or from an exported class.
OWN_NAMES = {"hierspark", *(module.name for module in pkgutil.iter_modules([str(PACKAGE)]))}
OWN_NAMES |= set(hierspark.__all__)
# The flags of spark-submit and of scripts/package.
OTHER_FLAGS = {"--archives", "--constraint", "--files", "--load-spark-defaults", "--py-files"}
ARFF = "@relation x\n@attribute a numeric\n@attribute class hierarchical u,v,u/w\n@data\n"
SLOW_PAGES = ("nightly", "training")
ROWS = 140  # too few to tune on, which is tested elsewhere and would take most of the time


@pytest.fixture(scope="module")
def files(spark, shop, tmp_path_factory):
    """What the pages take for granted."""
    folder, taxonomy = tmp_path_factory.mktemp("docs"), hierspark.Taxonomy.read(shop.taxonomy)
    rows = pd.read_parquet(shop.train).head(ROWS)
    certain = np.eye(len(taxonomy))[list(map(taxonomy.index, rows.label))]
    answers = dict.fromkeys(("prediction", "inhouse", "vendor"), rows.label)
    rows.assign(p=list(certain), **answers).to_parquet(folder / "scored.parquet")
    rows.assign(topics=[[label, "NA"] for label in rows.label]).to_parquet(
        folder / "articles.parquet"
    )
    for name in ("rows", "train", "test", "labelled"):
        rows.to_parquet(folder / f"{name}.parquet")
    export = {
        "Product ID": rows.id,
        "Title": rows.text,
        "Category": rows.label,
        "label": rows.label,
    }
    export |= {"price": rows.id / 4, "in_stock": True, "brand": rows.text.str[-6:]}
    for name in ("products", "tonight"):
        pd.DataFrame(export).to_csv(folder / f"{name}.csv", index=False, sep=";", decimal=",")
    rows = pd.read_parquet(shop.train)
    export = {"Product ID": rows.id, "Title": rows.text, "Category": rows.label}
    pd.DataFrame(export).to_csv(folder / "catalogue.csv", index=False, sep=";")
    for name in ("taxonomy", "topics"):
        shutil.copy(shop.taxonomy, folder / f"{name}.csv")
    (folder / "penalties.csv").write_text("node,missed,wrong_cost\nwomen,10,\nhome,,2\n")
    for part in ("train", "valid"):
        (folder / f"x.{part}.arff").write_text(ARFF + "1,u/w\n2,v\n" * 5)
    given = ["--taxonomy", str(shop.taxonomy), "--input", str(shop.train)]
    for job, name in (("marginals", "marginals"), ("cost-matrix", "costs"), ("train", "model")):
        text = ["--text-col", "text", "--c", "1"] if job == "train" else []
        assert run_command([job, *given, *text, "--output", str(folder / "out" / name)]) == 0
    frame = spark.read.parquet(str(folder / "scored.parquet"))
    variables = {"hierspark": hierspark, "taxonomy": taxonomy, "df": frame.drop("prediction")}
    return folder, variables | dict.fromkeys(("train", "test"), frame.select("text", "label"))


def fill_in(folder):
    """Label the workbook of the sample, as a person would."""
    sheet = pd.read_excel(folder / "out/audit/to_label.xlsx")
    sheet.assign(Category=sheet.predicted).to_excel(folder / "labelled.xlsx", index=False)


def run_line(line, folder):
    words = shlex.split(line.partition("  #")[0])
    if words[:1] == ["spark-submit"]:
        (at,) = (at for at, word in enumerate(words) if word.startswith("jobs/"))
        assert (ROOT / words[at]).is_file()
        words = ["cluster", words[at][5:-3].replace("_", "-"), *words[at + 1 :]]
    if "--config" in words:
        words = [str(ROOT / word) if word.startswith("conf/") else word for word in words]
    needs_mlflow = "--mlflow-experiment" in words or "models:/" in line
    if words[:1] == ["hierspark"] and "--config" not in words and not needs_mlflow:
        words = [
            str(folder / word) if re.match(r"out/|.*\.(csv|parquet|arff|xlsx)$", word) else word
            for word in words
        ]
        if "--sample" in words:
            fill_in(folder)
        overwrite = ["--overwrite"] if "--output" in words else []
        assert run_command(words[1:] + overwrite) == 0, line
    elif words[:1] in (["hierspark"], ["cluster"]):
        assert configure(*parse(words[1:])).name == words[1]
    elif words and words[0].startswith("scripts/"):
        assert (ROOT / words[0]).is_file()


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] * (page.stem in SLOW_PAGES), id=page.stem)
        for page in PAGES
        if BLOCK.search(page.read_text())
    ],
)
def test_examples(page, files, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    folder = shutil.copytree(files[0], tmp_path / "here")
    variables = dict(files[1])
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(re.sub(r'"(out/|taxonomy\.csv)', rf'"{folder}/\1', code), variables)
            continue
        for line in code.replace("\\\n", "").splitlines():
            run_line(line, folder)


def code_spans(page):
    """Return the text in single backticks, outside the page's blocks of code."""
    prose = re.sub(r"(?ms)^```.*?^```|``.*?``", "", page.read_text())
    return re.findall(r"`([^`]+)`", prose)


def documented_names(page):
    """Return the objects whose docstrings mkdocstrings puts on the page."""
    return re.findall(r"(?m)^::: (\S+)", page.read_text())


def resolve(name):
    """Return the object with a dotted name, or None for an attribute that is only declared."""
    parent, _, attribute = name.rpartition(".")
    if parent and attribute in getattr(resolve(parent), "__annotations__", {}):
        return None
    return pkgutil.resolve_name(name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor.startswith("hierspark."):
            resolve(anchor)
            assert any(f"{anchor}.".startswith(f"{name}.") for name in documented_names(target))
        elif anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles
            ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_flags_exist(page):
    flags = {flag(name) for job in JOBS.values() for name in specs(job)} | {"--config", "--help"}
    options = [span for span in code_spans(page) if span.startswith(("--", "hierspark "))]
    unknown = set(re.findall(r"--[a-z-]+", " ".join(options))) - flags - OTHER_FLAGS
    # The benchmarks' scripts have flags of their own.
    scripts = "".join(script.read_text() for script in (ROOT / "benchmarks").glob("*.py"))
    assert not {name for name in unknown if page.stem != "benchmarks" or f'"{name}"' not in scripts}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_dotted_names_exist(page):
    for name in code_spans(page) + documented_names(page):
        is_file = name.endswith((".py", ".json", ".html", ".csv", ".parquet"))
        # The papers' tables name nothing but our code, so a stale package fails there too.
        is_ours = name.partition(".")[0] in OWN_NAMES or page.stem == "papers"
        if re.fullmatch(r"\w+(\.\w+)+", name) and is_ours and not is_file:
            resolve("hierspark." + name.removeprefix("hierspark."))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_code_paths_exist(page):
    paths = re.findall(
        r"(?<![\w/])(?:benchmarks|conf|constraints|examples|notebooks|scripts|tests)/[\w/.-]*",
        page.read_text(),
    )
    # Elsewhere a folder may be a table of an output.
    pattern = r"[\w/]+(\.py|/)" if page.stem == "contributing" else r"[\w/]+\.py"
    paths += [span for span in code_spans(page) if re.fullmatch(pattern, span)]
    assert not [path for path in paths if not ((ROOT / path).exists() or (PACKAGE / path).exists())]


def test_pages_that_the_code_names_exist():
    folders = ("benchmarks", "conf", "examples", "hierspark", "notebooks", "scripts")
    for file in (file for folder in folders for file in (ROOT / folder).rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            for page in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(errors="replace")):
                assert (ROOT / page).is_file(), file


def test_the_table_of_layers_is_that_of_the_import_contract():
    contract = re.search(r"(?s)layers = \[(.*?)\]", (ROOT / "pyproject.toml").read_text())[1]
    page = (ROOT / "docs/reference/contributing.md").read_text()
    table = page.partition("## Layers")[2].partition("\n## ")[0]
    first_column = " ".join(re.findall(r"(?m)^\| (`.*?) \|", table))
    assert re.findall(r"`(\w+)", first_column) == re.findall(r"\w+", contract)


@pytest.mark.parametrize(
    "module", [hierspark, metrics, ml, mlflow], ids=lambda module: module.__name__
)
def test_the_reference_has_every_export(module):
    documented = {name for page in PAGES for name in documented_names(page)}
    exports = {f"{module.__name__}.{name}" for name in module.__all__}
    assert module.__name__ in documented or exports <= documented


def test_the_readme_links_to_every_written_page():
    linked = set(re.findall(r"docs/[\w/-]+\.md", (ROOT / "README.md").read_text()))
    written = {page for page in PAGES if not documented_names(page)}
    assert written - {ROOT / link for link in linked} == {
        ROOT / "README.md",
        ROOT / "docs/index.md",
    }
