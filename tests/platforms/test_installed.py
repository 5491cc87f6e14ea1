"""hierspark away from its checkout: installed from a wheel or from git, or sent as an archive."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest
from support.servers import ROOT, SPARK_HOME, environment, submit_command

pytestmark = pytest.mark.slow


def run(*command, cwd, code=0, **variables):
    finished = subprocess.run(
        command, cwd=cwd, env=environment(**variables), capture_output=True, text=True, timeout=900
    )
    assert finished.returncode == code, finished.stdout[-3000:] + finished.stderr[-3000:]
    return finished.stdout


def package(folder, *flags):
    built = run(sys.executable, ROOT / "scripts/package", "hierspark.zip", *flags, cwd=folder)
    return [folder / name for name in built.splitlines()]


def python_with_libraries(folder):
    """A new environment that has this one's libraries, but no hierspark."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "hierspark" not in entry.name:
            (packages / entry.name).symlink_to(entry)
    run(folder / "bin/python", "-c", "import hierspark", cwd=folder, code=1)
    return folder / "bin/python"


def wheel(folder):
    zipped, built = package(folder, "--wheel")
    with ZipFile(zipped) as everything, ZipFile(built) as archive:
        files = {name for name in everything.namelist() if not name.endswith("/")}
        assert "hierspark/report/assets/page.html" in files
        assert files == {name for name in archive.namelist() if ".dist-info/" not in name}
    return built


def git_url(folder):
    """Of a repository that holds the working tree, which need not be committed or under git."""
    repository = folder / "repository"
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "*-output")
    shutil.copytree(ROOT, repository, ignore=ignored)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run(*git, *step, cwd=repository)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_from_an_installation(source, tmp_path):
    python, work = python_with_libraries(tmp_path / "venv"), tmp_path / "work"
    work.mkdir()
    run(python, "-m", "pip", "install", "--no-deps", source(tmp_path), cwd=work)
    home = run(python, "-c", "import hierspark; print(hierspark.__file__)", cwd=work)
    assert home.startswith(str(tmp_path / "venv"))

    story = run(python.with_name("hierspark"), "demo", cwd=work, PYSPARK_PYTHON=python)
    assert "calibrated risk" in story
    metrics = pd.read_parquet(work / "demo-output/evaluate/metrics")
    risk = metrics.query("metric == 'calibrated_risk'").set_index("classifier").value
    assert risk["prediction"] < risk["baseline_root"] / 2
    assert "Plotly" in (work / "demo-output/evaluate/report.html").read_text()


def test_executors_with_no_libraries_run_from_the_archive(shop, tmp_path):
    pins = ROOT / "constraints/latest.txt"
    zipped, _, archive = package(tmp_path, "--environment", "--constraint", pins)
    venv.create(tmp_path / "empty", symlinks=True)
    empty = tmp_path / "empty/bin/python"
    run(empty, "-c", "import numpy", cwd=tmp_path, code=1)

    # Executors unpack the archive under SPARK_HOME/work, and leave it there.
    (home := tmp_path / "spark").mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(SPARK_HOME / name)

    small = {
        "spark.executorEnv.PYTHONPATH": "environment",
        "spark.executor.cores": 1,
        "spark.executor.memory": "1g",
        "spark.driver.memory": "1g",
    }
    run(
        *submit_command("local-cluster[2,1,2048]", small),
        *("--properties-file", ROOT / "conf/spark-cluster.conf"),
        *("--py-files", zipped, "--archives", f"{archive}#environment"),
        *(ROOT / "jobs/run.py", "--taxonomy", shop.taxonomy, "--input", shop.train),
        *("--test-input", shop.test, "--text-col", "text", "--c", "1", "--output", "out"),
        *("--gate", "accuracy>=0.8", "--gate", "accuracy>=1.1"),
        cwd=tmp_path,
        code=3,
        SPARK_HOME=home,
        PYSPARK_PYTHON=empty,
        PYSPARK_DRIVER_PYTHON=python_with_libraries(tmp_path / "driver"),
    )
    assert pd.read_parquet(tmp_path / "out/evaluate/gates").passed.tolist() == [True, False]
    assert json.loads((tmp_path / "out/evaluate/run.json").read_text())["passed"] is False
