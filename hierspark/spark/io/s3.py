"""Giving Arrow the S3 settings of Spark's own connector, so that tasks can write there directly."""

import re
from typing import Any

import pyarrow.fs

from hierspark.taxonomy.readers.files import S3_TIMEOUT_SECONDS

_CONNECTOR = "org.apache.hadoop.fs.s3a.S3AFileSystem"
_PREFIX = "fs.s3a."
# Any other setting, such as encryption, an ACL, a role or a proxy, is one that Arrow would ignore.
_UNDERSTOOD = re.compile(
    r"(access|secret)\.key|session\.token|aws\.credentials\.provider|endpoint(\.region)?"
    r"|path\.style\.access|impl(\.disable\.cache)?|(attempts|block|bucket|buffer|change|committer"
    r"|connection|directory|downgrade|executor|experimental|fast|list|max|multiobjectdelete"
    r"|multipart|paging|readahead|retry|socket|threads|vectored)\..*"
)
_KEY_PROVIDER = re.compile(r"[\w.]*\.(Simple|Temporary)AWSCredentialsProvider\b")


def arrow_filesystem(hadoop_filesystem: Any) -> "pyarrow.fs.S3FileSystem | None":
    """Arrow's equivalent of one of Hadoop's file systems, if it has one."""
    if hadoop_filesystem.getClass().getName() != _CONNECTOR:
        return None
    options = arrow_options(_given_settings(hadoop_filesystem.getConf()))
    if options is None or "S3FileSystem" not in vars(pyarrow.fs):  # not every build has it
        return None
    return pyarrow.fs.S3FileSystem(**options, request_timeout=S3_TIMEOUT_SECONDS)


def _given_settings(conf: Any) -> dict[str, str]:
    """The ``fs.s3a.`` settings that are not Hadoop's defaults."""
    names = conf.getPropsWithPrefix(_PREFIX).keySet().toString().strip("[]").split(", ")
    return {
        name: conf.getTrimmed(_PREFIX + name)
        for name in names
        if list(conf.getPropertySources(_PREFIX + name) or []) != ["core-default.xml"]
    }


def arrow_options(settings: dict[str, str]) -> dict[str, Any] | None:
    """The arguments of an ``S3FileSystem`` that acts as Spark does with these `settings`.

    None unless they name the keys and the place, since Arrow must never fall back on its own.
    """
    settings = {name: value for name, value in settings.items() if value}
    provider = settings.get("aws.credentials.provider")
    if not (
        all(map(_UNDERSTOOD.fullmatch, settings))
        and {"access.key", "secret.key"} <= settings.keys()
        and {"endpoint", "endpoint.region"} & settings.keys()
        and (provider is None or _KEY_PROVIDER.match(provider))
    ):
        return None
    scheme, _, host = settings.get("endpoint", "").rpartition("://")
    is_secure = settings.get("connection.ssl.enabled", "true").lower() == "true"
    return {
        "access_key": settings["access.key"],
        "secret_key": settings["secret.key"],
        "session_token": settings.get("session.token"),
        "region": settings.get("endpoint.region", "us-east-1"),
        "endpoint_override": host or None,
        "scheme": scheme or ("https" if is_secure else "http"),
    }
