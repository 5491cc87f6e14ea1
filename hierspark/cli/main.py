"""The entry point of `hierspark JOB` and of `spark-submit jobs/JOB.py`."""

import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import nullcontext

from hierspark.cli.config import configure
from hierspark.cli.messages import messages_on_stderr, redacted_logs
from hierspark.cli.parser import parse
from hierspark.databricks import is_databricks
from hierspark.errors import HiersparkError, InputError
from hierspark.options.jobs import DemoJob, Job, MigrateJob, SessionOptions, TaxonomyJob
from hierspark.pipeline.outcome import Outcome, describe_failures
from hierspark.redaction import find_secrets, redact

DONE, FAILED, BAD_INPUT, GATE_FAILED = 0, 1, 2, 3  # the exit codes

# Their values may hold secrets.
_URL_VARIABLES = ("SPARK_REMOTE", "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the job that the arguments name, and exit with its code unless it succeeds.

    Databricks takes any `SystemExit` as a failure and hides its code. So success returns normally,
    and a failure on Databricks raises `HiersparkError`.
    """
    secrets: set[str] = set()
    try:
        code = _run(list(sys.argv[1:] if arguments is None else arguments), secrets)
    except Exception:
        print(redact(traceback.format_exc(), secrets), end="", file=sys.stderr)
        code = FAILED
    if code == DONE:
        return
    if is_databricks():
        problem = "A quality gate failed" if code == GATE_FAILED else "The job failed"
        raise HiersparkError(f"{problem} (exit code {code}); the cause is printed above.")
    sys.exit(code)


def run_command(arguments: list[str]) -> int:
    """Run `hierspark ARGUMENTS` and return the exit code. An unexpected error is raised."""
    return _run(arguments, set())


def _run(arguments: list[str], secrets: set[str]) -> int:
    """Run a job, print its outcome, and return the exit code.

    The secrets in the job's URLs are added to `secrets`, so that the caller can hide them too.
    """
    urls = [os.environ.get(name, "") for name in _URL_VARIABLES]
    secrets |= find_secrets(" ".join([*arguments, *urls]))
    try:
        with messages_on_stderr(secrets), redacted_logs(secrets):
            job = configure(*parse(arguments))
            secrets |= find_secrets(repr(job))  # a config file may have added some
            outcome = _execute(job)
    except (HiersparkError, OSError) as error:
        print(redact(f"error: {error}", secrets), file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    print(redact(outcome.summary, secrets), flush=True)
    if outcome.failures:
        print(redact(f"error: {describe_failures(outcome.failures)}", secrets), file=sys.stderr)
    if not outcome.passed:
        return GATE_FAILED
    return FAILED if outcome.failures else DONE


def _execute(job: SessionOptions) -> Outcome:
    """Run a job. Its modules are imported only now, so that some jobs need no pyspark."""
    if isinstance(job, TaxonomyJob):
        from hierspark.pipeline.inspection import inspect_taxonomy

        return inspect_taxonomy(job)
    if isinstance(job, MigrateJob):
        from hierspark.pipeline.migration import migrate

        return migrate(job)

    # This import comes first, because it explains a missing pyspark.
    from hierspark.spark.runtime.session import java_starting, without_query_logs

    assert isinstance(job, Job | DemoJob)
    # The other imports take about as long as the JVM does to start.
    is_imported = "hierspark.pipeline.launch" in sys.modules
    starting = nullcontext() if is_imported else java_starting(job.master, job.remote)
    with starting, without_query_logs():
        from hierspark.pipeline.demo import demo
        from hierspark.pipeline.launch import launch

        return demo(job) if isinstance(job, DemoJob) else launch(job)
