"""The history keeps the latest complete attempt of each run, and names a bad file."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hierspark import InputError, read_history
from hierspark.io.location import ArrowLocation
from hierspark.storage.history import append_to_folder, latest_attempts, new_attempt

DETAILS = dict.fromkeys(["estimator", "marginals_fingerprint", "taxonomy_fingerprint"], "x")


def attempt(run_id, value):
    metrics = pa.table({"classifier": ["a", "b"], "metric": ["accuracy"] * 2, "value": [value] * 2})
    return new_attempt(metrics, run_id=run_id, passed=True, **DETAILS)


def test_readers_see_the_latest_complete_attempt_of_each_run(tmp_path):
    attempts = [attempt("z", 1), attempt("y", 2), attempt("z", 3)]
    for rows in (*attempts, attempt("y", 4)[:1], attempt("x", 5)[:1]):
        append_to_folder(ArrowLocation.of(tmp_path), rows)
    (tmp_path / "_half-written.parquet").write_bytes(b"PAR")
    history = read_history(tmp_path)
    assert history[["run_id", "value"]].to_numpy().tolist() == [["z", 3]] * 2 + [["y", 2]] * 2
    assert len(latest_attempts(pa.concat_tables(attempts * 2), "doubled")) == 4
    assert latest_attempts(attempts[0][:1], "incomplete").empty


def test_runs_with_and_without_penalties_have_the_same_stored_columns(tmp_path):
    metrics = pa.table(
        {"classifier": ["a"] * 2, "metric": ["business_risk", "accuracy"], "value": [1, 2]}
    )
    priced = new_attempt(metrics, run_id="b", passed=True, penalties_fingerprint="p", **DETAILS)
    assert priced.schema == attempt("a", 1).schema
    assert priced["marginals_fingerprint"].to_pylist() == ["x+p", "x"]
    append_to_folder(ArrowLocation.of(tmp_path), attempt("a", 1))
    assert "penalties_fingerprint" not in read_history(tmp_path)
    for rows in (priced, attempt("c", 3)):
        append_to_folder(ArrowLocation.of(tmp_path), rows)
    runs = read_history(tmp_path).sort_values("run_id")
    assert runs.penalties_fingerprint.fillna("").tolist() == ["", "", "p", "p", "", ""]
    assert set(runs.marginals_fingerprint) == {"x"}


def test_what_is_no_history_is_refused(tmp_path):
    with pytest.raises(InputError, match="no history"):
        read_history(tmp_path)
    ArrowLocation.of(tmp_path).write_table(pa.table({"value": [1]}))
    with pytest.raises(InputError, match="not a history"):
        read_history(tmp_path)
    with pytest.raises(InputError, match="is a file"):
        read_history(tmp_path / "part-00000.parquet")


@pytest.mark.parametrize("kind", ["truncated", "empty", "text", "folder", "foreign", "retyped"])
def test_a_bad_file_is_named_with_the_remedy(tmp_path, kind):
    append_to_folder(ArrowLocation.of(tmp_path), attempt("z", 1))
    (good,), bad = tmp_path.iterdir(), tmp_path / "bad.parquet"
    {
        "truncated": lambda: bad.write_bytes(good.read_bytes()[:-20]),
        "empty": bad.touch,
        "text": lambda: bad.write_text("notes on the runs"),
        "folder": bad.mkdir,
        "foreign": lambda: pq.write_table(pa.table({"value": [1]}), bad),
        "retyped": lambda: pq.write_table(attempt("y", "high"), bad),
    }[kind]()
    with pytest.raises(InputError, match=rf"(?i)^{bad} .*move it out of"):
        read_history(tmp_path)


@pytest.mark.parametrize("renames", [True, False])
def test_a_failed_append_blocks_no_later_run(tmp_path, monkeypatch, renames):
    def fill_the_disk(file, data):
        write(file, data[:10])
        raise OSError("No space left on device")

    folder, write = ArrowLocation.of(tmp_path), ArrowLocation.write
    monkeypatch.setattr(ArrowLocation, "renames_atomically", renames)
    with monkeypatch.context() as patch:
        patch.setattr(ArrowLocation, "write", fill_the_disk)
        with pytest.raises(OSError, match="No space"):
            append_to_folder(folder, attempt("y", 1))
    assert not folder.names()
    (tmp_path / ("_killed.parquet" if renames else "killed.parquet")).touch()
    append_to_folder(folder, attempt("z", 1))
    assert set(read_history(tmp_path).run_id) == {"z"}
