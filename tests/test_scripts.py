"""The set-up scripts, on a PATH of fakes so that nothing is ever installed."""

import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

SCRIPTS = Path(__file__).parent.parent / "scripts"


class Machine:
    """A checkout on a machine with a few file tools, and whatever fakes a test adds."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(SCRIPTS, folder / "scripts")
        (folder / "bin").mkdir()
        for tool in ["cat", "cksum", "cp", "dirname", "env", "grep", "rm", "true"]:
            (folder / "bin" / tool).symlink_to(shutil.which(tool))
        self.fake("bin/id", "echo 1000")

    def fake(self, name, body):
        program = self.folder / name
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text(f"#!/bin/sh\n{body}\n")
        program.chmod(0o755)

    def fake_java(self, home, version):
        home = self.folder / home
        settings = f"    java.home = {home}\n    java.specification.version = {version}"
        self.fake(home / "bin" / "java", f"echo '{settings}' >&2")
        return str(home)

    def run(self, commands, **variables):
        prelude = """
            set -euo pipefail
            source scripts/setup.sh
            usual_java_homes() { printf '%s\\n' "$root"/jvm/*; }
        """
        return subprocess.run(
            [shutil.which("bash"), "-c", prelude + commands],
            cwd=self.folder,
            env={"PATH": str(self.folder / "bin"), **variables},
            capture_output=True,
            text=True,
        )

    def java_home(self, **variables):
        return self.run('use_java 17 21; printf %s "$JAVA_HOME"', **variables).stdout


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path.resolve() / "a checkout")


def test_java_comes_from_java_home_then_path_then_the_usual_folders(machine):
    usual = machine.fake_java("jvm/17", 17)
    assert machine.java_home() == usual
    on_path = machine.fake_java(".", 21)
    assert machine.java_home() == on_path
    chosen = machine.fake_java("chosen", 17)
    assert machine.java_home(JAVA_HOME=chosen) == chosen


@pytest.mark.parametrize("version", ["1.8", "11", "25"])
def test_an_unsuitable_java_is_passed_over(machine, version):
    unsuitable = machine.fake_java(".", version)
    suitable = machine.fake_java("jvm/21", 21)
    assert machine.java_home(JAVA_HOME=unsuitable) == suitable


def test_root_installs_the_java_that_debian_has(machine):
    home = machine.fake_java("package", 21)
    machine.fake("bin/id", "echo 0")
    machine.fake("bin/apt-cache", 'case "$*" in *-21-*) echo Version: 21;; esac')
    machine.fake("bin/apt-get", 'case "$*" in install*-21-*) cp package/bin/java bin;; esac')
    assert machine.java_home() == home


def test_others_install_java_from_conda_forge(machine):
    home = machine.fake_java("package", 17)
    machine.fake("bin/conda", 'case "$*" in *conda-forge*=17) cp -R package .venv-java;; esac')
    assert machine.java_home() == home


@pytest.mark.parametrize(
    ("manager", "remedy"),
    [
        ("apt-get", "sudo apt-get install openjdk-17-jre-headless"),
        ("brew", "brew install openjdk@17"),
        ("unknown", "--channel conda-forge openjdk=17"),
    ],
)
def test_without_the_right_to_install_java_the_command_is_printed(machine, manager, remedy):
    machine.fake("bin/sudo", "exit 1")
    machine.fake(f"bin/{manager}", "echo >called")
    result = machine.run("use_java 17 21")
    assert result.returncode == 1
    assert "Java 17 or 21" in result.stderr
    assert remedy in result.stderr
    assert not (machine.folder / "called").exists()


def test_an_unsuitable_python_is_refused_by_name(machine):
    machine.fake("bin/python3", "exit 0")
    machine.fake("bin/python3.9", "exit 1")
    result = machine.run("use_latest .", PYTHON="python3.9")
    assert result.returncode == 1
    assert "PYTHON=python3.9 is not Python 3.10 or newer" in result.stderr


def test_pip_runs_only_for_a_new_request_a_changed_file_or_an_unfinished_install(machine):
    def installs(extras, pip_status=0):
        machine.fake("venv/bin/python", f"echo pip ran; exit {pip_status}")
        return "pip ran" in machine.run(f'install_pinned "$root/venv" pins {extras}').stderr

    (machine.folder / "pyproject.toml").touch()
    (machine.folder / "pins").write_text("numpy==1")
    assert [installs(extras) for extras in ["demo", "test"] * 2] == [True, True, False, False]
    (machine.folder / "pins").write_text("numpy==2")
    assert [installs("demo", pip_status) for pip_status in [1, 0, 0]] == [True, True, False]


def test_the_zip_holds_only_the_package_and_imports(tmp_path):
    target = tmp_path / "new folder" / "hierspark.zip"
    subprocess.run([sys.executable, "-S", SCRIPTS / "package", target], cwd=tmp_path, check=True)
    with ZipFile(target) as archive:
        names = archive.namelist()
    assert "hierspark/py.typed" in names
    assert all(name.startswith("hierspark/") and "__pycache__" not in name for name in names)

    imported = subprocess.check_output(
        [sys.executable, "-S", "-c", "import hierspark.errors; print(hierspark.errors.__file__)"],
        cwd=tmp_path,
        env={"PYTHONPATH": str(target)},
        text=True,
    )
    assert imported.startswith(str(target))
