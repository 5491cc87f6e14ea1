"""Translating the settings of S3A, Spark's S3 connector, into an Arrow file system.

With one, Python tasks can write to S3 directly. The translation is made only where Arrow would act
exactly as Spark does; otherwise Spark does the writing.
"""

import re
from typing import Any

import pyarrow.fs

from hierspark.taxonomy.readers.files import S3_TIMEOUT_SECONDS

_CONNECTOR = "org.apache.hadoop.fs.s3a.S3AFileSystem"
_PREFIX = "fs.s3a."
# The settings that are either translated or safe to ignore. Arrow would ignore any other too, such
# as encryption, an ACL, a role or a proxy, so one of those rules out the translation.
_SUPPORTED_SETTING = re.compile(
    r"(access|secret)\.key|session\.token|aws\.credentials\.provider|endpoint(\.region)?"
    r"|path\.style\.access|impl(\.disable\.cache)?|(attempts|block|bucket|buffer|change|committer"
    r"|connection|directory|downgrade|executor|experimental|fast|list|max|multiobjectdelete"
    r"|multipart|paging|readahead|retry|socket|threads|vectored)\..*"
)
_KEY_PROVIDER = re.compile(r"[\w.]*\.(Simple|Temporary)AWSCredentialsProvider\b")


def to_arrow_filesystem(hadoop_filesystem: Any) -> "pyarrow.fs.S3FileSystem | None":
    """Create the Arrow equivalent of a Hadoop `FileSystem`, or return None if there is none."""
    if hadoop_filesystem.getClass().getName() != _CONNECTOR:
        return None
    options = arrow_options(_custom_settings(hadoop_filesystem.getConf()))
    if options is None or "S3FileSystem" not in vars(pyarrow.fs):  # not every build has it
        return None
    return pyarrow.fs.S3FileSystem(**options, request_timeout=S3_TIMEOUT_SECONDS)


def _custom_settings(conf: Any) -> dict[str, str]:
    """Return the `fs.s3a.` settings that are not Hadoop's defaults, without that prefix."""
    names = conf.getPropsWithPrefix(_PREFIX).keySet().toString().strip("[]").split(", ")
    return {
        name: conf.getTrimmed(_PREFIX + name)
        for name in names
        if list(conf.getPropertySources(_PREFIX + name) or []) != ["core-default.xml"]
    }


def arrow_options(settings: dict[str, str]) -> dict[str, Any] | None:
    """Translate S3A settings into the arguments of `pyarrow.fs.S3FileSystem`.

    Parameters
    ----------
    settings : dict of str to str
        The settings that differ from Hadoop's defaults, named without the prefix `fs.s3a.`.

    Returns
    -------
    dict or None
        None if a setting is unsupported, or unless they give both keys and an endpoint or region.
        Arrow must never fall back on credentials or an endpoint of its own.
    """
    settings = {name: value for name, value in settings.items() if value}
    provider = settings.get("aws.credentials.provider")
    if not (
        all(map(_SUPPORTED_SETTING.fullmatch, settings))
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
