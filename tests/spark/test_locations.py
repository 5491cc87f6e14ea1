"""Outputs on a Hadoop file system that is not the local one, with and without atomic renames."""

import pytest

from hierspark import HiersparkError, HiersparkWarning
from hierspark.spark.locations import HadoopLocation, locate
from hierspark.storage.location import ArrowLocation
from hierspark.storage.record import find_record, write_record
from hierspark.storage.staging import staged


def write(target, content, fails=False):
    with staged(target, overwrite=True) as staging:
        (staging.folder / "table/part.txt").write(content)
        if fails:
            raise KeyboardInterrupt
        write_record(staging.folder, "test", {})


def test_through_the_jvm_a_failed_overwrite_keeps_the_old_output(spark, tmp_path):
    settings = spark.sparkContext._jsc.hadoopConfiguration()
    settings.set("fs.viewfs.mounttable.tests.link./data", tmp_path.as_uri())
    target = locate(spark, "viewfs://tests/data/out")
    assert isinstance(target, HadoopLocation)
    write(target, b"first")
    write(target, b"second")
    with pytest.raises(KeyboardInterrupt):
        write(target, b"third", fails=True)
    assert (target / "table/part.txt").read() == b"second"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_without_renames_overwriting_warns_and_a_killed_run_can_be_retried(tmp_path, monkeypatch):
    monkeypatch.setattr(ArrowLocation, "renames_atomically", False)
    target = ArrowLocation.of(tmp_path / "out")
    killed = staged(target, overwrite=False)
    (killed.__enter__().folder / "table/half.txt").write(b"")
    with pytest.warns(HiersparkWarning, match="without atomic renames"):
        write(target, b"whole")
    assert find_record(target)["files"] == ["table/part.txt"]


def test_without_renames_two_overlapping_runs_leave_no_finished_output(tmp_path, monkeypatch):
    monkeypatch.setattr(ArrowLocation, "renames_atomically", False)
    target = ArrowLocation.of(tmp_path / "out")
    slow = staged(target, overwrite=False)
    folder = slow.__enter__().folder
    with pytest.warns(HiersparkWarning):
        write(target, b"quick")
    (folder / "table/late.txt").write(b"slow")
    with pytest.raises(HiersparkError, match="at the same time"):
        slow.__exit__(None, None, None)
    assert find_record(target) is None


def test_a_dead_run_is_swept_and_a_live_one_is_not(tmp_path):
    target = ArrowLocation.of(tmp_path / "out")
    dead = tmp_path / "_out.0123456789ab.tmp"
    dead.mkdir()
    for name in ("_lock", "_started", "junk"):
        (dead / name).touch()
    with staged(target, overwrite=True) as live:
        (live.folder / "table/part.txt").write(b"live")
        write(target, b"quick")
        write_record(live.folder, "test", {})
    assert (target / "table/part.txt").read() == b"live"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
