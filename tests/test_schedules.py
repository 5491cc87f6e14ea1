"""The cron entry and the Databricks bundle in conf/ ask for jobs that hierspark accepts."""

import re
import shutil
import subprocess
from importlib.metadata import distribution
from pathlib import Path

import pytest
import yaml

from hierspark.cli.config import configure
from hierspark.cli.main import main
from hierspark.cli.parser import parse

ROOT = Path(__file__).parents[1]
needs_flock = pytest.mark.skipif(not shutil.which("flock"), reason="the cron entry needs flock")


@pytest.fixture
def bundled_jobs():
    bundle = yaml.safe_load((ROOT / "conf/databricks/databricks.yml").read_text())
    return list(bundle["resources"]["jobs"].values())


def test_the_bundle_calls_the_entry_point_with_valid_flags(bundled_jobs):
    jobs = {}
    for call in (task["python_wheel_task"] for job in bundled_jobs for task in job["tasks"]):
        (entry,) = distribution(call["package_name"]).entry_points.select(name=call["entry_point"])
        assert entry.load() is main
        arguments = [
            re.sub(r"{{job\.(start_time\.iso_date|parameters\.date)}}", "2026-01-31", text)
            .replace("${var.schema}", "main.shop")
            .replace("${var.volume}", "/Volumes/main/shop/files")
            for text in call["parameters"]
        ]
        assert "{" not in "".join(arguments)
        jobs[arguments[0]] = configure(*parse(arguments))
    assert list(jobs) == ["predict", "monitor", "sample", "evaluate", "train"]
    assert jobs["evaluate"].sample == jobs["sample"].output
    assert jobs["predict"].model == jobs["monitor"].model == jobs["train"].output


def test_the_bundled_jobs_have_only_keys_of_the_databricks_api(bundled_jobs):
    api = pytest.importorskip("databricks.sdk.service.jobs")
    assert [api.JobSettings.from_dict(job).as_dict() for job in bundled_jobs] == bundled_jobs


def test_the_bundle_installs_only_the_wheel_that_it_builds(bundled_jobs, tmp_path):
    bundle = yaml.safe_load((ROOT / "conf/databricks/databricks.yml").read_text())
    home = tmp_path / "conf/databricks"
    for folder in (home / "dist", tmp_path / "scripts"):
        folder.mkdir(parents=True)
    (home / "dist/hierspark-0.1.whl").touch()
    (tmp_path / "scripts/package").write_text("open('dist/hierspark-0.2.whl', 'w')")
    subprocess.run(["sh", "-c", bundle["artifacts"]["hierspark"]["build"]], cwd=home, check=True)
    (pattern,) = bundled_jobs[0]["environments"][0]["spec"]["dependencies"]
    assert [wheel.name for wheel in home.glob(pattern)] == ["hierspark-0.2.whl"]


def run_cron_entry(folder, code, prefix=()):
    """Run it as cron would, with a hierspark that notes its arguments and exits with `code`."""
    command = (ROOT / "conf/crontab").read_text().splitlines()[-1].split(maxsplit=5)[5]
    assert not re.search(r"(?<!\\)%", command)
    fake = folder / "hierspark"
    fake.write_text(f"#!/bin/sh\nprintf '%s\\n' \"$@\" >arguments\necho noise\nexit {code}\n")
    fake.chmod(0o755)
    command = command.replace("\\%", "%").replace("/srv/hierspark", ".")
    return subprocess.run(
        [*prefix, "sh", "-c", command],
        cwd=folder,
        env={"PATH": f".:{Path(shutil.which('flock')).parent}:/usr/bin:/bin"},
        capture_output=True,
        text=True,
    )


@needs_flock
@pytest.mark.parametrize(("code", "mail"), [(0, "^$"), (3, "gate failed"), (2, "with code 2")])
def test_cron_runs_a_valid_job_and_mails_only_failures(tmp_path, monkeypatch, code, mail):
    finished = run_cron_entry(tmp_path, code)
    assert finished.returncode == code
    assert re.search(mail, finished.stdout + finished.stderr)
    monkeypatch.chdir(ROOT)
    job = configure(*parse((tmp_path / "arguments").read_text().splitlines()))
    assert re.fullmatch(r"\d{4}-\d\d-\d\d", job.run_id)


@needs_flock
def test_cron_skips_a_night_while_the_last_run_lasts(tmp_path):
    finished = run_cron_entry(tmp_path, 0, prefix=["flock", "nightly.lock"])
    assert (finished.returncode, finished.stdout[:7]) == (75, "Skipped")
    assert not (tmp_path / "arguments").exists()
