"""Caching and broadcasting working data, in whichever way classic Spark or Connect allows."""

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
from hierspark.spark.runtime.arrow import task_errors
from hierspark.spark.runtime.broadcast import Broadcast, Pickled, load_pickle
from hierspark.spark.runtime.columns import escape_glob
from hierspark.spark.runtime.failures import is_lost_checkpoint
from hierspark.spark.runtime.monitor import named_jobs, tagged_operations

T = TypeVar("T")

_MAX_CLOSURE_BYTES = 16 << 20  # Connect refuses large messages
_MAX_ATTEMPTS = 3
_ASSUMED_CORES = 8  # Connect does not tell
_SCRATCH_REMEDY = (
    "Set --scratch to a folder that all executors share, and no work is lost with them."
)


def context(spark: SparkSession) -> Any:
    """Return the SparkContext, or None on Spark Connect."""
    return None if ".connect." in type(spark).__module__ else spark.sparkContext


@dataclass
class Cluster:
    """A SparkSession, and the working data that is stored on it until `close` is called.

    A function that returns a lazy DataFrame does not close its cluster, because the DataFrame still
    needs the working data. That then lasts as long as the session.

    Attributes
    ----------
    spark : SparkSession
        A classic or Connect session.
    scratch : Location or None
        A folder that all executors can reach, for data that cannot be cached or broadcast.
    """

    spark: SparkSession
    scratch: Location | None = None
    _cleanup: ExitStack = field(default_factory=ExitStack)

    def close(self) -> None:
        """Free cached rows, broadcasts and scratch files."""
        self._cleanup.close()

    def briefly(self) -> closing[Cluster]:
        """Open a cluster on the same session, whose working data is freed after a ``with``."""
        return closing(Cluster(self.spark, self.scratch))

    @property
    def is_local(self) -> bool:
        """Whether the tasks run on the driver's machine."""
        classic = context(self.spark)
        return classic is not None and classic.master.startswith("local")

    @property
    def cores(self) -> int:
        """The number of tasks that can run at once. On Connect, it is a guess."""
        classic = context(self.spark)
        return max(classic.defaultParallelism, 2) if classic else _ASSUMED_CORES

    @contextmanager
    def stage(self, description: str) -> Iterator[None]:
        """Name the work of a ``with`` block in the log and Spark's UI, and show its progress."""
        classic, name = context(self.spark), f"hierspark: {description}"
        naming = named_jobs(classic, name) if classic else tagged_operations(self.spark, name)
        with naming as count_tasks, stage(description, count_tasks):
            yield

    def configure(self, key: str, value: str) -> None:
        """Change a setting of the session until `close` is called."""
        previous = self.spark.conf.get(key)
        assert previous is not None
        self.spark.conf.set(key, value)
        self._cleanup.callback(self.spark.conf.set, key, previous)

    def broadcast(self, value: T) -> Broadcast[T]:
        """Make `value` available to tasks.

        Connect has no broadcasts, so there a small value travels with the task, and a large one
        through the scratch folder.
        """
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
        return Broadcast(key, len(data), lambda: load_pickle(uri))

    def persist(self, df: DataFrame) -> DataFrame:
        """Cache a DataFrame until `close` is called.

        Where Spark cannot cache, save it to the scratch folder, or warn if there is none.
        """
        # Spark finds cached rows by their plan. A unique column stops a later read of the same
        # files from getting these, by then perhaps stale.
        marker = f"cached_{uuid.uuid4().hex}"
        try:
            cached = df.withColumn(marker, F.lit(True)).persist()
        except (PySparkException, NotImplementedError):
            return self._save_to_scratch(df)
        self._cleanup.callback(cached.unpersist)
        return cached.drop(marker)

    def hold(self, df: DataFrame) -> DataFrame:
        """Store a DataFrame's rows without a cache, for a result that is used after the call.

        Classic Spark keeps the rows in a shuffle's files, which it frees with the last DataFrame
        that uses them. Connect can only save them to scratch, and otherwise reads them again.
        """
        if not context(self.spark):
            return df if self.scratch is None else self._save_to_scratch(df)
        shuffled = df.repartition(F.xxhash64(df.columns[0]))._jdf
        held = self.spark._jsparkSession.createDataFrame(shuffled.rdd(), shuffled.schema())
        return DataFrame(held, self.spark)

    def checkpoint(self, df: DataFrame) -> DataFrame:
        """Compute a DataFrame now and drop its lineage, which would grow in a long loop."""
        if self.scratch is not None:
            return self._save_to_scratch(df)
        try:
            checkpointed = df.localCheckpoint()
        except (AnalysisException, NotImplementedError) as error:
            raise InputError(
                "This Spark cannot keep working data between rounds of training. "
                "Set --scratch to a folder that all executors share."
            ) from error
        if context(self.spark):  # Connect frees it with the DataFrame
            self._cleanup.callback(checkpointed._jdf.logicalPlan().rdd().unpersist, False)
        return checkpointed

    def restarting(self, loop: Callable[[], T]) -> T:
        """Call `loop`, and start it again if an executor is lost with one of its checkpoints."""
        for attempt in range(_MAX_ATTEMPTS):
            if attempt:
                warnings.warn(
                    "An executor was lost with working data, so training starts again. "
                    + _SCRATCH_REMEDY,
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
            f"Executors were lost with working data {_MAX_ATTEMPTS} times. {_SCRATCH_REMEDY}"
        ) from lost

    def _save_to_scratch(self, df: DataFrame) -> DataFrame:
        if self.scratch is None:
            warnings.warn(
                "This Spark cannot cache, so the input is read more than once and must not change "
                "meanwhile. Set --scratch to a shared folder to read it only once.",
                HiersparkWarning,
                stacklevel=2,
            )
            return df
        folder = self._new_scratch()
        with task_errors():
            df.write.parquet(folder.uri)
        return self.spark.read.schema(df.schema).parquet(escape_glob(folder.uri))

    def _new_scratch(self) -> Location:
        """Name a new file or folder in scratch, which `close` deletes."""
        assert self.scratch is not None
        location = self.scratch / f"hierspark-{uuid.uuid4().hex}"
        self._cleanup.callback(location.delete)
        return location
