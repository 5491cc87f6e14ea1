import pyarrow as pa
import pytest

from hierspark import InputError, read_history
from hierspark.storage.history import append_to_folder, latest_attempts, new_attempt
from hierspark.storage.location import ArrowLocation

FACTS = dict.fromkeys(["estimator", "marginals_fingerprint", "taxonomy_fingerprint"], "x")


def attempt(run_id, value):
    metrics = pa.table({"classifier": ["a", "b"], "metric": ["accuracy"] * 2, "value": [value] * 2})
    return new_attempt(metrics, run_id=run_id, passed=True, **FACTS)


def test_readers_see_the_latest_complete_attempt_of_each_run(tmp_path):
    attempts = [attempt("z", 1), attempt("y", 2), attempt("z", 3)]
    for each in (*attempts, attempt("y", 4)[:1], attempt("x", 5)[:1]):
        append_to_folder(ArrowLocation.of(tmp_path), each)
    (tmp_path / "_half-written.parquet").write_bytes(b"PAR")
    history = read_history(tmp_path)
    assert history[["run_id", "value"]].to_numpy().tolist() == [["z", 3]] * 2 + [["y", 2]] * 2
    assert len(latest_attempts(pa.concat_tables(attempts * 2), "doubled")) == 4
    assert latest_attempts(attempts[0][:1], "incomplete").empty


def test_what_is_no_history_is_refused(tmp_path):
    with pytest.raises(InputError, match="no history"):
        read_history(tmp_path)
    ArrowLocation.of(tmp_path).write_table(pa.table({"value": [1]}))
    with pytest.raises(InputError, match="not a history"):
        read_history(tmp_path)
    with pytest.raises(InputError, match="is a file"):
        read_history(tmp_path / "part-00000.parquet")
