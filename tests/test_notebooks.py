"""The notebooks run from top to bottom, and show what their text says."""

import json
import tempfile
from io import BytesIO
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from hierspark import InputError, load_icd10

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"

# simple-icd-10-cm reads its data through functions that Python 3.11 and 3.12 deprecate.
pytestmark = pytest.mark.filterwarnings("ignore:(read|open)_text is deprecated")


@pytest.fixture
def execute(spark, monkeypatch, tmp_path):
    """Run a notebook's cells on the shared session, and return its variables."""
    pictures = []

    def draw():
        plt.savefig(picture := BytesIO())
        plt.close()
        pictures.append(picture)

    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", draw)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def run(name):
        cells = json.loads((NOTEBOOKS / f"{name}.ipynb").read_text())["cells"]
        code = [cell for cell in cells if cell["cell_type"] == "code"]
        variables = {"spark": spark}
        for cell in code:
            exec(compile("".join(cell["source"]), f"{name}, {cell['id']}", "exec"), variables)
        stored = [out for cell in code for out in cell["outputs"]]
        assert len(pictures) == sum("image/png" in out.get("data", {}) for out in stored) > 0
        assert variables["spark"] is spark
        return variables

    with plt.rc_context():
        yield run


@pytest.mark.slow
def test_loss_and_cost_matrix(execute):
    seen = execute("1-loss-and-cost-matrix")
    (usual, careful), trade = seen["outcomes"].to_dict("records"), seen["trade"]
    assert careful["missed"] < usual["missed"]
    assert careful["business risk"] < usual["business risk"]
    assert careful["calibrated risk"] == pytest.approx(usual["calibrated risk"], rel=0.05)
    assert trade["missed"].is_monotonic_decreasing


@pytest.mark.slow
def test_train_and_tune(execute):
    outcomes = execute("2-train-and-tune")["outcomes"]
    assert outcomes.too_general_rate.is_monotonic_increasing
    assert outcomes.wrong_information.is_monotonic_decreasing
    assert outcomes.accuracy[0.5] > 0.6


@pytest.mark.slow
def test_nights_without_labels(execute):
    seen = execute("3-nights-without-labels")
    assert [result.passed for result in seen["results"].values()] == [True, False]
    audit = seen["estimates"].loc["Tuesday, audit"]
    assert audit.low < audit["true"] < audit.high
    assert seen["risks"]["after"] < seen["risks"]["before"]


@pytest.mark.parametrize("chapters", [[], [23], "10", 10])
def test_their_data_refuses_unknown_chapters(chapters):
    with pytest.raises(InputError, match="from 1 to 22"):
        load_icd10(chapters)
