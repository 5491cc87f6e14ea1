"""Paths as Spark reaches them: through the JVM, on a volume, and on S3."""

import pytest

from hierspark.io.record import write_record
from hierspark.io.staging import staged
from hierspark.spark.io.locations import HadoopLocation, locate
from hierspark.spark.io.s3 import arrow_options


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


def test_files_pass_through_the_jvm_whole(spark, tmp_path):
    settings = spark.sparkContext._jsc.hadoopConfiguration()
    settings.set("fs.viewfs.mounttable.whole.link./data", tmp_path.as_uri())
    folder = locate(spark, "viewfs://whole/data/a b%3A?")
    for data in (b"", bytes(range(256)) * 10_000):
        (folder / "file").write(data)
        assert (folder / "file").read() == (tmp_path / "a b%3A?/file").read_bytes() == data
        assert folder.sizes() == {"file": len(data)}


def test_a_volume_has_one_uri_on_databricks(spark, monkeypatch):
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "16.4")
    for source in ("/Volumes/main/shop/files/out", "dbfs:/Volumes/main/shop/files/out"):
        volume = locate(spark, source)
        assert (volume.uri, volume.is_local) == ("/Volumes/main/shop/files/out", True)
        assert (volume.renames_atomically, volume.is_root) == (False, False)
        assert volume.parent.is_root


KEYS = {"access.key": "id", "secret.key": "secret"}
PLACE = {"endpoint": "http://127.0.0.1:9000"}


def test_arrow_gets_sparks_keys_and_endpoint():
    options = arrow_options(KEYS | PLACE | {"threads.max": "8", "session.token": "token"})
    assert options == {
        "access_key": "id",
        "secret_key": "secret",
        "session_token": "token",
        "region": "us-east-1",
        "endpoint_override": "127.0.0.1:9000",
        "scheme": "http",
    }
    assert arrow_options(KEYS | {"endpoint": "s3.example"})["scheme"] == "https"


@pytest.mark.parametrize(
    "settings",
    [
        KEYS,
        PLACE,
        KEYS | PLACE | {"encryption.algorithm": "SSE-KMS"},
        KEYS | PLACE | {"acl.default": "BucketOwnerFullControl"},
        KEYS | PLACE | {"aws.credentials.provider": "a.b.AssumedRoleCredentialProvider"},
    ],
)
def test_arrow_is_not_used_where_it_would_act_otherwise_than_spark(settings):
    assert arrow_options(settings) is None
