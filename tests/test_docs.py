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
from hierspark.cli.config import configure
from hierspark.cli.main import run_command
from hierspark.cli.parser import parse
from hierspark.options.base import flag, specs
from hierspark.options.jobs import JOBS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
ARFF = "@relation x\n@attribute a numeric\n@attribute class hierarchical u,v,u/w\n@data\n"
ROWS = 140  # too few to tune on, which is tested elsewhere and would take most of the time


@pytest.fixture(scope="module")
def files(spark, shop, tmp_path_factory):
    """What the pages take for granted."""
    folder, taxonomy = tmp_path_factory.mktemp("docs"), hierspark.Taxonomy.read(shop.taxonomy)
    rows = pd.read_parquet(shop.train).head(ROWS)
    certain = np.eye(len(taxonomy))[list(map(taxonomy.index, rows.label))]
    answers = dict.fromkeys(("prediction", "inhouse", "vendor"), rows.label)
    rows.assign(p=list(certain), **answers).to_parquet(folder / "scored.parquet")
    rows.assign(topics=[[each, "NA"] for each in rows.label]).to_parquet(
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
    for name in ("taxonomy", "topics"):
        shutil.copy(shop.taxonomy, folder / f"{name}.csv")
    for part in ("train", "valid"):
        (folder / f"x.{part}.arff").write_text(ARFF + "1,u/w\n2,v\n" * 5)
    given = ["--taxonomy", str(shop.taxonomy), "--input", str(shop.train)]
    for job, name in (("marginals", "marginals"), ("cost-matrix", "costs"), ("train", "model")):
        text = ["--text-col", "text", "--c", "1"] * (job == "train")
        assert run_command([job, *given, *text, "--output", str(folder / "out" / name)]) == 0
    frame = spark.read.parquet(str(folder / "scored.parquet"))
    variables = {
        "hierspark": hierspark,
        "taxonomy": taxonomy,
        "df": frame.drop("prediction"),
        "predictions": frame,
    }
    variables |= dict.fromkeys(("train", "test"), frame.select("text", "label"))
    variables |= dict.fromkeys(("y_true", "y_pred", "y_train"), rows.label)
    variables |= {"costs_df": spark.read.parquet(str(folder / "out/costs/costs"))}
    return folder, variables | {"weights": np.ones(ROWS), "y_score": certain, "matrix": certain}


def run_line(line, folder):
    words = shlex.split(line.partition("  #")[0])
    if words[:1] == ["spark-submit"]:
        (at,) = (at for at, word in enumerate(words) if word.startswith("jobs/"))
        assert (ROOT / words[at]).is_file()
        words = ["cluster", words[at][5:-3].replace("_", "-"), *words[at + 1 :]]
    if "--config" in words:
        words = [str(ROOT / word) if word.startswith("conf/") else word for word in words]
    if words[:1] == ["hierspark"] and "--config" not in words:
        words = [
            str(folder / word) if re.match(r"out/|.*\.(csv|parquet|arff)$", word) else word
            for word in words
        ]
        assert run_command(words[1:] + ["--overwrite"] * ("--output" in words)) == 0, line
    elif words[:1] in (["hierspark"], ["cluster"]):
        assert configure(*parse(words[1:])).name == words[1]
    elif words and words[0].startswith("scripts/"):
        assert (ROOT / words[0]).is_file()


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.stem
)
def test_examples(page, files, tmp_path):
    folder = shutil.copytree(files[0], tmp_path / "here")
    variables = dict(files[1])
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(re.sub(r'"(out/|taxonomy\.csv)', rf'"{folder}/\1', code), variables)
            continue
        for line in code.replace("\\\n", "").splitlines():
            run_line(line, folder)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles
            ]


def test_the_flags_and_code_that_the_docs_name_exist():
    ours = {flag(name) for job in JOBS.values() for name in specs(job)} | {"--config", "--help"}
    for page in set(PAGES) - {ROOT / f"docs/{name}.md" for name in ("reference/benchmarks", "guides/deployment")}:
        named = set(re.findall(r"`(--[a-z-]+)", page.read_text()))
        assert named <= ours | {"--py-files", "--csoaa"}, page
    for name in re.findall(
        r"`((?:core|model|taxonomy)\.[\w.]+)`", (ROOT / "docs/reference/papers.md").read_text()
    ):
        assert pkgutil.resolve_name(f"hierspark.{name}")
    for file in re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / "docs/reference/architecture.md").read_text()):
        assert (ROOT / "hierspark" / file).is_file()
