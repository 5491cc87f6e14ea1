"""The secrets of URLs reach no message."""

import logging
import warnings

import pytest

from hierspark import HiersparkWarning, InputError
from hierspark.cli import main as command_line
from hierspark.pipeline.outcome import Outcome
from hierspark.redaction import redact

SECRET = "hunter2xyz"
REMOTE = f"sc://127.0.0.1:1/;token={SECRET};use_ssl=true"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sc://h:443/;token=a/b+c==;user_id=me@b.org", "sc://h:443/;token=***;user_id=me@b.org"),
        ("not sc://h/;TOKEN=abc.", "not sc://h/;TOKEN=***."),
        ("Parameter 'token=abc==' is bad", "Parameter 'token=***' is bad"),
        ("s3a://KEY:12/c+d@bucket/a", "s3a://***@bucket/a"),
        ("/home/s3a:/KEY:cd@bucket/a", "/home/s3a:/***@bucket/a"),
        ("postgresql://me:p@ss@h:5432/db", "postgresql://me:***@h:5432/db"),
        ("http://me:1234@h/a", "http://me:***@h/a"),
        ("redis://:pw@h", "redis://:***@h"),
        ("https://ghp_abc@h/a", "https://***@h/a"),
        ("abfss://c@a.net/x?sv=1&sig=a%2Fb&sp=r", "abfss://c@a.net/x?sv=1&sig=***&sp=r"),
        (
            "https://h/a?X-Amz-Credential=k&X-Amz-Security-Token=t&X-Amz-Signature=s",
            "https://h/a?X-Amz-Credential=***&X-Amz-Security-Token=***&X-Amz-Signature=***",
        ),
        ("['h?access_token=a', 'h?api_key=b']", "['h?access_token=***', 'h?api_key=***']"),
        ("jdbc:sqlserver://h;password=pw;a=b", "jdbc:sqlserver://h;password=***;a=b"),
    ],
)
def test_secrets_are_hidden(text, expected):
    assert redact(text) == redact(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "abfss://container@account.dfs.core.windows.net/a",
        "hdfs://host:8020/users/me@shop.org/a",
        "http://[::1]:80/a@b",
        "s3://bucket/10:30/table@v1",
        "sc://host:15002/;user_id=me@shop.org",
        "/data/token=the/key=1/part.parquet",
        "https://host/a?design=plain&monkey=1",
    ],
)
def test_other_text_is_kept(text):
    assert redact(text) == text


def test_errors_and_warnings_hide_a_secret_even_where_it_is_quoted_alone():
    error = InputError(f"Cannot reach s3a://key:{SECRET}@b (bad port {SECRET!r}).")
    assert str(error) == "Cannot reach s3a://***@b (bad port '***')."
    with pytest.warns(HiersparkWarning, match=r"token=\*\*\*;use_ssl"):
        warnings.warn(REMOTE, HiersparkWarning, stacklevel=1)


@pytest.mark.parametrize("ending", [None, OSError, RuntimeError])
@pytest.mark.filterwarnings("always")
def test_the_command_line_prints_no_secret(ending, monkeypatch, capsys, caplog, tmp_path):
    def execute(job):
        logging.getLogger("library").error("to %s", job.remote, exc_info=ValueError(SECRET))
        warnings.warn(f"bad token {SECRET}", stacklevel=1)
        if ending:
            raise ending(f"refused {SECRET}") from ValueError(job.remote)
        return Outcome(f"Output: {job.remote}", failures=(f"refused {SECRET}",))

    monkeypatch.setattr(command_line, "_execute", execute)
    (tmp_path / "job.yaml").write_text(f"remote: {REMOTE}")
    factory = logging.getLogRecordFactory()
    with warnings.catch_warnings(record=True) as caught, pytest.raises(SystemExit, match="1"):
        command_line.main(["taxonomy", "tree.csv", "--config", str(tmp_path / "job.yaml")])
    out, err = capsys.readouterr()
    assert SECRET not in out + err + caplog.text
    assert [str(warning.message) for warning in caught] == ["bad token ***"]
    assert "refused ***" in err
    assert ("Traceback" in err) == (ending is RuntimeError)
    assert logging.getLogRecordFactory() is factory


def test_usage_errors_print_no_secret(capsys, tmp_path):
    (tmp_path / "job.yaml").write_text(f"remote: {REMOTE}: x")
    for flags in (["--remot", REMOTE], ["--config", str(tmp_path / "job.yaml")]):
        assert command_line.run_command(["marginals", *flags]) == 2
        assert SECRET[-4:] not in capsys.readouterr().err
