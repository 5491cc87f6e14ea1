"""Local paths that are not what they seem."""

import os
from types import SimpleNamespace

import pyarrow.fs

from hierspark.storage.location import ArrowLocation
from hierspark.storage.staging import staged
from hierspark.taxonomy.files import read_file


def test_a_file_uri_keeps_every_character(tmp_path):
    uri = f"file://{tmp_path}/run #2?"
    ArrowLocation.of(uri).write(b"x")
    assert (tmp_path / "run #2?").read_bytes() == read_file(uri) == b"x"


def test_a_mount_point_is_filled_and_never_replaced(tmp_path, monkeypatch):
    volume = tmp_path.resolve() / "volume"
    volume.mkdir()
    inode = volume.stat().st_ino
    monkeypatch.setattr(os.path, "ismount", lambda path: path == str(volume))
    with staged(ArrowLocation.of(volume), overwrite=False) as staging:
        (staging.folder / "a.txt").write(b"")
    assert (volume.stat().st_ino, os.listdir(volume)) == (inode, ["a.txt"])


def test_spark_gets_the_same_uri_where_arrow_spells_the_path_otherwise(tmp_path, monkeypatch):
    found = pyarrow.fs.LocalFileSystem(), f"{tmp_path}/container/runs/1"
    monkeypatch.setattr(pyarrow.fs, "FileSystem", SimpleNamespace(from_uri=lambda uri: found))
    file = ArrowLocation.of("abfss://container@account/runs/1") / "a.txt"
    file.write(b"x")
    assert file.uri == "abfss://container@account/runs/1/a.txt"
    assert (file.parent.names(), os.listdir(found[1])) == (["a.txt"], ["a.txt"])
