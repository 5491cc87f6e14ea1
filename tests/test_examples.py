"""The examples in the docstrings run, and print what they show."""

import doctest
import re
import tempfile
from importlib import import_module

import pytest
from support.servers import ROOT

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def find_examples():
    for file in sorted((ROOT / "hierspark").rglob("*.py")):
        if ">>> " in file.read_text(encoding="utf-8"):
            name = ".".join(file.relative_to(ROOT).with_suffix("").parts)
            module = import_module(name.removesuffix(".__init__"))
            yield from (test for test in doctest.DocTestFinder().find(module) if test.examples)


@pytest.mark.parametrize("docstring", list(find_examples()), ids=lambda test: test.name)
def test_an_example_prints_what_it_shows(docstring, request, tmp_path, monkeypatch):
    if docstring.name.startswith("hierspark.mlflow"):
        monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        pytest.importorskip("mlflow")  # an extra, which the environment of Spark 3.5 lacks
    # An example sees none of its module's names, so it must import what it uses.
    docstring.globs = {"__name__": "__main__"}
    if any(re.search(r"\bspark\b", example.source) for example in docstring.examples):
        docstring.globs["spark"] = request.getfixturevalue("spark")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    report = []
    outcome = doctest.DocTestRunner(optionflags=FLAGS).run(docstring, out=report.append)
    assert outcome.failed == 0, "".join(report)
