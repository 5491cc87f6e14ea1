"""Naming Spark's jobs in its UI, and counting their tasks."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from py4j.protocol import Py4JError

from hierspark.report.progress import Tasks


@contextmanager
def named_jobs(context: Any, name: str) -> Iterator[Tasks]:
    """On classic Spark, where the name is the jobs' description."""
    tag = f"hierspark-{uuid.uuid4().hex}"

    def tasks() -> tuple[int, int]:
        tracker, stages = context.statusTracker(), set[int]()
        try:
            running = set(tracker.getActiveJobsIds())
            for job in running.intersection(context._jsc.sc().statusTracker().getJobIdsForTag(tag)):
                stages.update(info.stageIds if (info := tracker.getJobInfo(job)) else ())
            active = stages.intersection(tracker.getActiveStageIds())
            infos = list(filter(None, map(tracker.getStageInfo, active)))
        except Py4JError:  # a platform may forbid these calls
            return 0, 0
        return sum(each.numCompletedTasks for each in infos), sum(each.numTasks for each in infos)

    with ExitStack() as stack:
        stack.callback(context.setJobDescription, context.getLocalProperty("spark.job.description"))
        context.setJobDescription(name)
        context.addJobTag(tag)
        stack.callback(context.removeJobTag, tag)
        yield tasks


@contextmanager
def tagged_operations(spark: Any, name: str) -> Iterator[Tasks]:
    """On Spark Connect, where a client can only tag its operations."""
    latest, tag = [0, 0], name.replace(",", "")

    def note(stages: Any, **_: Any) -> None:
        active = [stage for stage in stages or () if not stage.done]
        latest[:] = sum(s.num_completed_tasks for s in active), sum(s.num_tasks for s in active)

    with ExitStack() as stack:
        with suppress(AttributeError, NotImplementedError):  # not every client has these
            spark.addTag(tag)
            stack.callback(lambda: tag in spark.getTags() and spark.removeTag(tag))
            spark.registerProgressHandler(note)
            stack.callback(spark.removeProgressHandler, note)
        yield lambda: (latest[0], latest[1])
