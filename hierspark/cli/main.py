"""The entry point of ``hierspark JOB`` and of ``spark-submit jobs/JOB.py``."""

import logging
import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hierspark.cli.config import configure
from hierspark.cli.parser import parse
from hierspark.databricks import is_databricks
from hierspark.errors import HiersparkError, HiersparkWarning, InputError
from hierspark.options.jobs import DemoJob, Job, SessionOptions, TaxonomyJob
from hierspark.pipeline.outcome import Outcome
from hierspark.redaction import find_secrets, redact
from hierspark.report.progress import log

DONE, FAILED, BAD_INPUT, GATE_FAILED = 0, 1, 2, 3

_URL_VARIABLES = ("SPARK_REMOTE", "MLFLOW_TRACKING_URI")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a job and exit with its code. Success returns: Databricks takes an exit as failure."""
    secrets: set[str] = set()
    try:
        code = _run(list(sys.argv[1:] if arguments is None else arguments), secrets)
    except Exception:
        print(redact(traceback.format_exc(), secrets), end="", file=sys.stderr)
        code = FAILED
    if code != DONE and is_databricks():
        what = "A quality gate failed" if code == GATE_FAILED else "The job failed"
        raise HiersparkError(f"{what} (exit code {code}); the cause is printed above.")
    if code != DONE:
        sys.exit(code)


def run_command(arguments: list[str]) -> int:
    """Run ``hierspark ARGUMENTS``, and return the exit code."""
    return _run(arguments, set())


def _run(arguments: list[str], secrets: set[str]) -> int:
    """As `run_command`. The secrets that the job is given are added to `secrets`, and hidden."""
    urls = [os.environ.get(name, "") for name in _URL_VARIABLES]
    secrets |= find_secrets(" ".join([*arguments, *urls]))
    try:
        with _messages_on_stderr(secrets), _redacted_logs(secrets):
            job = configure(*parse(arguments))
            secrets |= find_secrets(repr(job))
            outcome = _execute(job)
    except (HiersparkError, OSError) as error:
        print(redact(f"error: {error}", secrets), file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    print(redact(outcome.summary, secrets), flush=True)
    if outcome.failures:
        lines = ["error: The output is published, but not all was recorded.", *outcome.failures]
        print(redact("\n  ".join(lines), secrets), file=sys.stderr)
    if not outcome.passed:
        return GATE_FAILED
    return FAILED if outcome.failures else DONE


def _execute(job: SessionOptions) -> Outcome:
    if isinstance(job, TaxonomyJob):
        from hierspark.pipeline.inspection import inspect

        return inspect(job)

    import hierspark.spark.runtime.session  # noqa: F401  (first, since it explains a missing pyspark)
    from hierspark.pipeline.demo import demo
    from hierspark.pipeline.launch import launch
    from hierspark.spark.runtime.session import without_query_logs

    assert isinstance(job, Job | DemoJob)
    with without_query_logs():
        return demo(job) if isinstance(job, DemoJob) else launch(job)


@contextmanager
def _redacted_logs(secrets: set[str]) -> Iterator[None]:
    """Hide secrets in the records of every logger, the libraries' too."""
    make_record = logging.getLogRecordFactory()

    def make_redacted(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make_record(*arguments, **keywords)
        try:
            message = record.getMessage()
        except Exception:  # a library's bad format must not end the job
            message = f"{record.msg} {record.args}"
        if record.exc_info:
            message += "\n" + "".join(traceback.format_exception(*record.exc_info)).rstrip()
        if (hidden := redact(message, secrets)) != message:
            record.msg, record.args, record.exc_info = hidden, (), None
        return record

    logging.setLogRecordFactory(make_redacted)
    try:
        yield
    finally:
        logging.setLogRecordFactory(make_record)


@contextmanager
def _messages_on_stderr(secrets: set[str]) -> Iterator[None]:
    """Show progress, and hierspark's warnings as plain lines."""
    handler, level, show = logging.StreamHandler(sys.stderr), log.level, warnings.showwarning
    said: set[str] = set()

    def show_plainly(message: Any, category: type[Warning], *place: Any) -> None:
        if not issubclass(category, HiersparkWarning):
            hidden = redact(str(message), secrets)
            show(message if hidden == str(message) else hidden, category, *place)
        elif str(message) not in said:  # each step of a run meets the same rows
            said.add(str(message))
            log.warning("warning: %s", message)

    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_plainly  # type: ignore[assignment]
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
