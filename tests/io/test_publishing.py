"""An overwrite that is killed at any step, or that races another, leaves one whole output."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.drivers import contents

from hierspark import HiersparkError, InputError
from hierspark.io.location import ArrowLocation
from hierspark.io.record import write_record
from hierspark.io.staging import staged
from hierspark.io.stored_output import StoredOutput
from hierspark.io.switch import Switch


class Killed(BaseException):
    """The process is gone: nothing that it tries from here on has any effect."""


@pytest.fixture(params=["local", "hdfs", "object store", "mount point"])
def target(request, tmp_path, monkeypatch):
    """An output's folder, on a stand-in for each kind of file system."""
    folder = tmp_path.resolve() / "runs/out"
    if request.param != "local":
        monkeypatch.setattr(ArrowLocation, "exchange", lambda *_: False)
    if request.param == "object store":

        def rename(source, target):
            source.copy(target)
            source.delete()

        def copy(source, target):
            Path(target.path).parent.mkdir(parents=True, exist_ok=True)
            upload = tmp_path / f"upload-{threading.get_ident()}"
            shutil.copy(source.path, upload).replace(target.path)

        monkeypatch.setattr(ArrowLocation, "renames_atomically", False)
        monkeypatch.setattr(ArrowLocation, "rename", rename)
        monkeypatch.setattr(ArrowLocation, "copy", copy)
    if request.param == "mount point":
        monkeypatch.setattr(os.path, "ismount", lambda path: path == str(folder))
    return ArrowLocation.of(folder)


def fill(folder, version):
    """Like a ``run``: files that keep their names, files that do not, and a table of its own."""
    for step in (folder / "step", folder):
        (step / "nodes").write_table(pa.table({"version": [version]}))
        (step / f"only-{version}").write_table(pa.table({"version": [version]}))
        for part in range(2):
            sink = pa.BufferOutputStream()
            pq.write_table(pa.table({"version": [version]}), sink)
            (step / f"rows/part-{part}-{version}.parquet").write(sink.getvalue())
        (step / "model.json").write(version.encode())
        write_record(step, "test", {"version": version})


def publish(target, version, overwrite=True):
    with staged(target, overwrite) as staging:
        fill(staging.folder, version)


def version_read(target):
    """The one version that hierspark's readers find in all of the output, or None."""
    versions = set()
    for folder in (target, target / "step"):
        if not (output := StoredOutput.find(folder)):
            versions.add(None)
            continue
        versions |= {output.record["version"], output.read("model.json").decode()}
        versions |= set(output.read_table("nodes")["version"].to_pylist())
        files = output.files("rows").values()
        assert len(files) == 2
        versions |= {pq.read_table(file.path)["version"][0].as_py() for file in files}
    (version,) = versions
    return version


def assert_tidy(target, version):
    """Other readers see the same, and no run has left anything behind."""
    assert version_read(target) == version
    assert set(contents(Path(target.path))) == {
        *StoredOutput.find(target).record["files"],
        "run.json",
    }
    assert os.listdir(target.parent.path) == ["out"]
    assert not (target / "only-old").exists() or version == "old"


def killed_at(step, work):
    """Whether `work` was killed, just before its change number `step` to the file system."""
    steps = count()

    def killable(name, change):
        def attempt(location, *arguments):
            if (number := next(steps)) < step:
                return change(location, *arguments)
            if number == step and name == "write":
                change(location, arguments[0][: len(arguments[0]) // 2])
            raise Killed

        return attempt

    with pytest.MonkeyPatch.context() as patch:
        for name in ("write", "delete", "rename", "copy", "exchange"):
            patch.setattr(ArrowLocation, name, killable(name, getattr(ArrowLocation, name)))
        try:
            work()
        except Killed:
            return True
    return False


@pytest.mark.parametrize("old", ["old", None])
@pytest.mark.slow
def test_a_kill_at_any_step_leaves_the_old_output_or_the_new(target, old):
    seen = []
    for step in count():
        shutil.rmtree(target.parent.path, ignore_errors=True)
        if old:
            publish(target, old)
        before = contents(Path(target.path))
        if not killed_at(step, lambda: publish(target, "new")):
            break
        seen.append(version_read(target))
        if seen[-1] == old:
            assert contents(Path(target.path)).items() >= before.items()
        if seen[-1]:  # even a job that is refused finishes the switch
            with pytest.raises(InputError, match="Add --overwrite"):
                publish(target, "refused", overwrite=False)
            assert set(pq.read_table(f"{target}/rows")["version"].to_pylist()) == {seen[-1]}
        publish(target, "next", overwrite=bool(seen[-1]))
        assert_tidy(target, "next")
    assert_tidy(target, "new")
    commit = seen.index("new")
    assert commit > 10
    assert seen == [old] * commit + ["new"] * (len(seen) - commit)


def test_a_kill_while_finishing_a_killed_switch_changes_nothing(target):
    for first in count():
        shutil.rmtree(target.parent.path, ignore_errors=True)
        publish(target, "old")
        assert killed_at(first, lambda: publish(target, "new"))
        if version_read(target) == "new":
            break

    def refused():
        with pytest.raises(InputError, match="already exists"):
            publish(target, "next", overwrite=False)

    for step in count():
        if not killed_at(step, refused):
            break
        assert version_read(target) == "new"
    assert set(pq.read_table(f"{target}/rows")["version"].to_pylist()) == {"new"}


def test_a_failure_leaves_the_old_output_untouched(target):
    publish(target, "old")
    before = contents(Path(target.parent.path))

    def fail():
        with staged(target, overwrite=True) as staging:
            fill(staging.folder, "new")
            raise InputError("A typo in --input.")

    with pytest.raises(InputError, match="typo"):
        fail()
    assert contents(Path(target.parent.path)) == before


@pytest.mark.parametrize("overwrite", [False, True])
def test_jobs_that_publish_at_once_never_mix(target, overwrite):
    def race(version, barrier):
        try:
            with staged(target, overwrite) as staging:
                fill(staging.folder, version)
                barrier.wait(timeout=30)
        except HiersparkError:
            return None
        return version

    for _ in range(5):
        shutil.rmtree(target.parent.path, ignore_errors=True)
        with ThreadPoolExecutor(2) as threads:
            winners = set(threads.map(race, "ab", [threading.Barrier(2)] * 2)) - {None}
        assert version_read(target) in winners
        assert overwrite or len(winners) == 1
        assert_tidy(target, version_read(target))


def test_an_overtaken_run_goes_on_where_a_lock_shows_it_alive_and_stops_elsewhere(target):
    def overtaken():
        with staged(target, overwrite=True) as slow:
            fill(slow.folder, "slow")
            publish(target, "quick")

    if (target / "file").renames_atomically:
        overtaken()
        assert_tidy(target, "slow")
    else:
        with pytest.raises(HiersparkError, match="a job that began later"):
            overtaken()
        assert_tidy(target, "quick")


@pytest.mark.parametrize("exists", [False, True])
def test_what_committers_leave_behind_blocks_nothing(target, exists):
    if exists:
        publish(target, "old")
    for folder in ("rows/_temporary/0", ".spark-staging-1", "rejected/day=1"):
        Path(target.path, folder).mkdir(parents=True)
    for file in ("rows/_SUCCESS", "rows_$folder$"):
        Path(target.path, file).touch()
    publish(target, "new", overwrite=exists)
    assert_tidy(target, "new")


def test_a_users_file_deep_in_the_output_is_never_deleted(target):
    publish(target, "old")
    (target / "notes/2026/mine.txt").write(b"")
    with pytest.raises(InputError, match="holds 'notes'"):
        publish(target, "new")


@pytest.mark.parametrize("file", ["publishing.json", "_temporary/mine", ".draft.tmp"])
def test_a_users_file_is_not_taken_for_bookkeeping(target, file):
    (target / file).write(b'{"mine": 1}')
    with pytest.raises(InputError, match="not a finished output"):
        publish(target, "new")


def test_a_job_that_stalls_in_a_switch_does_not_harm_a_later_output(target, monkeypatch):
    monkeypatch.setattr(ArrowLocation, "exchange", lambda *_: False)
    publish(target, "old")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Switch, "finish", Mock(side_effect=Killed))
        with pytest.raises(Killed):
            publish(target, "new")
    stalled = Switch.find(target)
    publish(target, "old")
    stalled.finish()
    assert_tidy(target, "old")


def test_what_a_killed_job_of_the_first_release_left_on_a_store_can_be_overwritten(target):
    for file in ("_hierspark_unfinished", "costs/part-00000.parquet"):
        (target / file).write(b"half")
    publish(target, "new")
    assert_tidy(target, "new")


def test_an_input_is_found_in_the_output_under_any_name_but_not_in_a_copy(target, tmp_path):
    publish(target, "old")
    shutil.copytree(target.path, tmp_path / "copy")
    (tmp_path / "mount").symlink_to(target.path)
    alias = ArrowLocation("other:", f"{tmp_path}/mount/step/rows", target.filesystem)
    with pytest.raises(InputError, match="lies in --output"), staged(target, True, [alias]):
        pass
    assert_tidy(target, "old")
    with staged(target, True, [ArrowLocation.of(tmp_path / "copy/step/rows")]) as staging:
        fill(staging.folder, "new")
    assert_tidy(target, "new")
