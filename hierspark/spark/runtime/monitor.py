"""Naming Spark's jobs in its UI, and counting their tasks for a progress bar.

Each context manager yields a function that returns how many tasks of the running stages are done,
and how many there are.
"""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from py4j.protocol import Py4JError

from hierspark.report.progress import Tasks


@contextmanager
def named_jobs(context: Any, name: str) -> Iterator[Tasks]:
    """On classic Spark, give the jobs of a ``with`` block the description `name`."""
    tag = f"hierspark-{uuid.uuid4().hex}"

    def count_tasks() -> tuple[int, int]:
        try:
            stages = _active_stages(context, tag)
        except Py4JError:  # a platform may forbid these calls
            return 0, 0
        n_done = sum(stage.numCompletedTasks for stage in stages)
        return n_done, sum(stage.numTasks for stage in stages)

    with ExitStack() as stack:
        stack.callback(context.setJobDescription, context.getLocalProperty("spark.job.description"))
        context.setJobDescription(name)
        context.addJobTag(tag)
        stack.callback(context.removeJobTag, tag)
        yield count_tasks


@contextmanager
def tagged_operations(spark: Any, name: str) -> Iterator[Tasks]:
    """On Spark Connect, which has no descriptions, tag the operations of a block with `name`."""
    tag = name.replace(",", "")  # Spark allows no commas in a tag
    n_done = n_tasks = 0

    def on_progress(stages: Any, **_: Any) -> None:
        nonlocal n_done, n_tasks
        active = [stage for stage in stages or () if not stage.done]
        n_done = sum(stage.num_completed_tasks for stage in active)
        n_tasks = sum(stage.num_tasks for stage in active)

    with ExitStack() as stack:
        with suppress(AttributeError, NotImplementedError):  # not every client has these
            spark.addTag(tag)
            stack.callback(lambda: tag in spark.getTags() and spark.removeTag(tag))
            spark.registerProgressHandler(on_progress)
            stack.callback(spark.removeProgressHandler, on_progress)
        yield lambda: (n_done, n_tasks)


def _active_stages(context: Any, tag: str) -> list[Any]:
    """List the ``SparkStageInfo`` of each running stage of the jobs that have `tag`."""
    tracker = context.statusTracker()
    tagged_jobs = context._jsc.sc().statusTracker().getJobIdsForTag(tag)
    stage_ids: set[int] = set()
    for job_id in set(tracker.getActiveJobsIds()).intersection(tagged_jobs):
        if job := tracker.getJobInfo(job_id):
            stage_ids.update(job.stageIds)
    stages = map(tracker.getStageInfo, stage_ids.intersection(tracker.getActiveStageIds()))
    return [stage for stage in stages if stage]
