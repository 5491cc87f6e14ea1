"""The entry point of ``hierspark JOB`` and of ``spark-submit jobs/JOB.py``."""

import logging
import sys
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
from hierspark.report.progress import log

DONE, FAILED, BAD_INPUT, GATE_FAILED = 0, 1, 2, 3


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a job and exit with its code. Success returns: Databricks takes an exit as failure."""
    code = run_command(list(sys.argv[1:] if arguments is None else arguments))
    if code != DONE and is_databricks():
        what = "A quality gate failed" if code == GATE_FAILED else "The job failed"
        raise HiersparkError(f"{what} (exit code {code}); the cause is printed above.")
    if code != DONE:
        sys.exit(code)


def run_command(arguments: list[str]) -> int:
    """Run ``hierspark ARGUMENTS``, and return the exit code."""
    try:
        with _messages_on_stderr():
            outcome = _execute(configure(*parse(arguments)))
    except (HiersparkError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    print(outcome.summary, flush=True)
    return DONE if outcome.passed else GATE_FAILED


def _execute(job: SessionOptions) -> Outcome:
    if isinstance(job, TaxonomyJob):
        from hierspark.pipeline.inspection import inspect

        return inspect(job)

    import hierspark.spark.session  # noqa: F401  (first, since it explains a missing pyspark)
    from hierspark.pipeline.demo import demo
    from hierspark.pipeline.launch import launch
    from hierspark.spark.session import without_query_logs

    assert isinstance(job, Job | DemoJob)
    with without_query_logs():
        return demo(job) if isinstance(job, DemoJob) else launch(job)


@contextmanager
def _messages_on_stderr() -> Iterator[None]:
    """Show progress, and hierspark's warnings as plain lines."""
    handler, level, show = logging.StreamHandler(sys.stderr), log.level, warnings.showwarning
    said: set[str] = set()

    def show_plainly(message: Any, category: type[Warning], *place: Any) -> None:
        if not issubclass(category, HiersparkWarning):
            show(message, category, *place)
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
