"""All that differs between classic Spark and Spark Connect: the context, broadcasts and caching."""

from __future__ import annotations

import pickle
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pyspark import cloudpickle
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hierspark.errors import HiersparkError, HiersparkWarning, InputError
from hierspark.io.location import Location
from hierspark.report.progress import size, stage
from hierspark.spark.runtime.broadcast import Broadcast, Pickled, load
from hierspark.spark.runtime.columns import escape_glob
from hierspark.spark.runtime.failures import is_lost_checkpoint
from hierspark.spark.runtime.monitor import named_jobs, tagged_operations

T = TypeVar("T")

_MAX_CLOSURE_BYTES = 16 << 20  # Connect refuses large messages
_ATTEMPTS = 3
_ASSUMED_CORES = 8  # Connect does not tell
_DURABLE = "Set --scratch to a folder that all executors share, and no work is lost with them."


def context(spark: SparkSession) -> Any:
    """The SparkContext, or None on Spark Connect."""
    return None if ".connect." in type(spark).__module__ else spark.sparkContext


@dataclass
class Cluster:
    """A session, with the working data kept on it; `close` frees that.

    The Python functions return lazy DataFrames that still need their working data, so they do not
    close: it lasts as long as the session.
    """

    spark: SparkSession
    scratch: Location | None = None
    _cleanup: ExitStack = field(default_factory=ExitStack)

    def close(self) -> None:
        """Free cached rows, broadcasts and scratch files."""
        self._cleanup.close()

    def briefly(self) -> closing[Cluster]:
        """The same cluster, for working data that is freed at the end of a ``with`` block."""
        return closing(Cluster(self.spark, self.scratch))

    @property
    def is_local(self) -> bool:
        """Whether the tasks run on the driver's machine."""
        return bool((classic := context(self.spark)) and classic.master.startswith("local"))

    @property
    def cores(self) -> int:
        """How many tasks can run at once, as far as can be told."""
        classic = context(self.spark)
        return max(classic.defaultParallelism, 2) if classic else _ASSUMED_CORES

    @contextmanager
    def stage(self, description: str) -> Iterator[None]:
        """Name some work, in the log and in Spark's UI, and show its progress."""
        classic, name = context(self.spark), f"hierspark: {description}"
        naming = named_jobs(classic, name) if classic else tagged_operations(self.spark, name)
        with naming as tasks, stage(description, tasks):
            yield

    def broadcast(self, value: T) -> Broadcast[T]:
        """Broadcast `value`; on Connect, send it with the task or through the scratch folder."""
        data = cloudpickle.dumps(value)
        key = uuid.uuid4().hex
        if classic := context(self.spark):
            broadcast = classic.broadcast(Pickled(data))
            self._cleanup.callback(broadcast.destroy)
            return Broadcast(key, len(data), lambda: broadcast.value)
        if len(data) <= _MAX_CLOSURE_BYTES:
            return Broadcast(key, len(data), lambda: pickle.loads(data))
        if self.scratch is None:
            raise InputError(
                f"{size(len(data))} must reach the executors, which is too much for Spark Connect "
                "to send. Set --scratch to a folder that they can all read."
            )
        file = self._new_scratch()
        file.write(data)
        uri = file.uri
        return Broadcast(key, len(data), lambda: load(uri))

    def persist(self, frame: DataFrame) -> DataFrame:
        """`frame`, read only once: cached, or where there is no cache, saved to scratch."""
        # Spark finds cached rows by their plan. A unique column stops a later read of the same
        # files from getting these, by then perhaps stale.
        token = f"pin_{uuid.uuid4().hex}"
        try:
            cached = frame.withColumn(token, F.lit(True)).persist()
        except (PySparkException, NotImplementedError):
            return self._save_to_scratch(frame)
        self._cleanup.callback(cached.unpersist)
        return cached.drop(token)

    def hold(self, frame: DataFrame) -> DataFrame:
        """`frame`, read only once where that needs no cache, for a result that outlives the call.

        Classic Spark keeps the rows in a shuffle's files, which it frees with the last DataFrame
        that uses them. Connect can only save them to scratch, and otherwise reads them again.
        """
        if not context(self.spark):
            return frame if self.scratch is None else self._save_to_scratch(frame)
        shuffled = frame.repartition(F.xxhash64(frame.columns[0]))._jdf
        held = self.spark._jsparkSession.createDataFrame(shuffled.rdd(), shuffled.schema())
        return DataFrame(held, self.spark)

    def checkpoint(self, frame: DataFrame) -> DataFrame:
        """`frame`, computed now and cut from its lineage, as each round of a long loop must be."""
        if self.scratch is not None:
            return self._save_to_scratch(frame)
        try:
            kept = frame.localCheckpoint()
        except (AnalysisException, NotImplementedError) as error:
            raise InputError(
                "This Spark cannot keep working data between rounds of training. "
                "Set --scratch to a folder that all executors share."
            ) from error
        if context(self.spark):  # Connect frees it with the DataFrame
            self._cleanup.callback(kept._jdf.logicalPlan().rdd().unpersist, False)
        return kept

    def restarting(self, loop: Callable[[], T]) -> T:
        """The result of `loop`, begun again if an executor is lost with one of its checkpoints."""
        for attempt in range(_ATTEMPTS):
            if attempt:
                warnings.warn(
                    f"An executor was lost with working data, so training starts again. {_DURABLE}",
                    HiersparkWarning,
                    stacklevel=2,
                )
            try:
                return loop()
            except Exception as error:
                if not is_lost_checkpoint(error):
                    raise
                lost = error
        raise HiersparkError(
            f"Executors were lost with working data {_ATTEMPTS} times. {_DURABLE}"
        ) from lost

    def _save_to_scratch(self, frame: DataFrame) -> DataFrame:
        if self.scratch is None:
            warnings.warn(
                "This Spark cannot cache, so the input is read more than once and must not change "
                "meanwhile. Set --scratch to a shared folder to read it only once.",
                HiersparkWarning,
                stacklevel=2,
            )
            return frame
        folder = self._new_scratch()
        frame.write.parquet(folder.uri)
        return self.spark.read.schema(frame.schema).parquet(escape_glob(folder.uri))

    def _new_scratch(self) -> Location:
        assert self.scratch is not None
        location = self.scratch / f"hierspark-{uuid.uuid4().hex}"
        self._cleanup.callback(location.delete)
        return location
