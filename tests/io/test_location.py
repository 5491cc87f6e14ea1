"""Locations with unusual characters, mount points, and several forms of one URI."""

import os
from types import SimpleNamespace

import pyarrow.fs
import pytest

from hierspark.io.location import ArrowLocation
from hierspark.io.record import write_record
from hierspark.io.staging import staged
from hierspark.taxonomy.readers.files import read_file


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
        write_record(staging.folder, "test", {})
        assert os.listdir(tmp_path) == ["volume"]  # the folder above may be another disk
    assert (volume.stat().st_ino, sorted(os.listdir(volume))) == (inode, ["a.txt", "run.json"])


def test_spark_gets_the_same_uri_where_arrow_has_another_form_of_the_path(tmp_path, monkeypatch):
    resolved = pyarrow.fs.LocalFileSystem(), f"{tmp_path}/container"
    monkeypatch.setattr(pyarrow.fs, "FileSystem", SimpleNamespace(from_uri=lambda uri: resolved))
    file = ArrowLocation.of("abfss://container@account/runs/1") / "a.txt"
    file.write(b"x")
    assert file.uri == "abfss://container@account/runs/1/a.txt"
    assert (file.parent.names(), os.listdir(f"{resolved[1]}/runs/1")) == (["a.txt"], ["a.txt"])


@pytest.mark.parametrize(
    ("uri", "asked", "path"),
    [
        ("s3a://bucket/t=10%3A30/a b?.csv", "s3://bucket/", "bucket/t=10%3A30/a b?.csv"),
        ("s3://bucket/a#1/", "s3://bucket/", "bucket/a#1"),
        ("s3://bucket/a?region=eu-west-1", "s3://bucket/?region=eu-west-1", "bucket/a"),
    ],
)
def test_a_key_is_taken_literally(uri, asked, path, monkeypatch):
    filesystems = {asked: (pyarrow.fs.LocalFileSystem(), "bucket")}
    monkeypatch.setattr(pyarrow.fs, "FileSystem", SimpleNamespace(from_uri=filesystems.get))
    location = ArrowLocation.of(uri)
    assert (location.path, location.uri) == (path, uri.partition("bucket")[0] + path)


@pytest.mark.parametrize(
    ("folder", "inside"),
    [
        ("s3a://b/run", "s3://b/run/costs"),
        ("abfss://c@a.dfs.core.windows.net/run", "wasbs://c@a.blob.core.windows.net/run/*"),
        ("/dbfs/run", "dbfs:/run/costs"),
        ("/Volumes/c/s/v/run", "dbfs:/Volumes/c/s/v/run"),
    ],
)
def test_a_folder_contains_a_path_with_an_equivalent_scheme(folder, inside):
    def at(uri):
        return ArrowLocation("", uri, pyarrow.fs.LocalFileSystem())

    assert at(folder).contains(at(inside))
    assert not at(f"{folder}2").contains(at(inside))
