"""What is written keeps the keys and columns of format 1, on which users' programs rely."""

import json
from pathlib import Path

import pyarrow.parquet as pq

from hierspark.io.location import ArrowLocation
from hierspark.io.record import write_record
from hierspark.io.switch import Switch
from hierspark.io.workspace import new_workspace
from hierspark.storage.history import no_attempts
from hierspark.storage.nodes import Nodes

STORED = Path(__file__).parents[1] / "fixtures/format-1"


def test_the_nodes_table_has_the_stored_columns():
    output = STORED / "costs/dense"
    assert (
        Nodes.read(ArrowLocation.of(output)).table().schema
        == pq.read_table(output / "nodes").schema
    )


def test_the_history_has_the_stored_columns():
    assert no_attempts().schema == pq.read_table(STORED / "history").schema


def test_the_keys_of_the_record_and_its_manifest(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"123456789")
    write_record(ArrowLocation.of(tmp_path), "test", {"own": 1})
    record = json.loads((tmp_path / "run.json").read_text())
    del record["finished"], record["versions"]
    assert record == {
        "format": "hierspark",
        "format_version": 2,
        "job": "test",
        "own": 1,
        "files": ["a.txt"],
        "manifest": {"a.txt": {"bytes": 9, "rows": None, "crc32": 0xCBF43926}},
    }


def test_the_keys_of_the_marker_of_a_switch(tmp_path):
    target = ArrowLocation.of(tmp_path / "out")
    for path in ("table/old", "table/both", "old-table/part"):
        (target / path).write(b"")
    with new_workspace(target) as workspace:
        for path in ("table/new", "table/both"):
            (workspace.output / path).write(b"")
        write_record(workspace.output, "test", {})
        Switch.commit(target, workspace)
    assert json.loads((target / "publishing.json").read()) == {
        "workspace": workspace.folder.name,
        "stale": ["old-table", "table/old"],
        "moved": ["table/new"],
        "copied": ["table/both"],
    }
