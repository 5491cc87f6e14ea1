"""Five jobs on generated documents: memory, growth with rows, balance, and a second executor."""

import argparse
import json
import os
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import psutil
from documents import write_documents
from harness import full_tree, job, memory_peaks, print_table, seconds, write_taxonomy

import hierspark
from hierspark.spark.session import local_builder

FAN_OUTS = 12, 10, 20, 20
WARM_UP_ROWS = 5_000
FIXED = {"text_col": "text", "char_ngrams": "none", "c": 0.7, "temperature": 0.25}


@dataclass
class Measured:
    """One job. `balance` is, over its stages, the busiest executor's time over the mean."""

    start: float
    seconds: float
    driver_mb: float
    worker_mb: float
    spark_jobs: int = 0
    shuffle_mb: float = 0
    balance: float = 0


def jobs(folder: Path, rows: int) -> dict[str, dict]:
    given = {"taxonomy": folder / "taxonomy.csv", "input": folder / f"rows-{rows}"}
    return {
        "marginals": given,
        "cost-matrix": given | {"layout": "path"},
        "train": given | FIXED,
        "predict": {"model": folder / "train", "input": folder / f"test-{rows}"},
        "evaluate": given | {"input": folder / "predict/predictions"},
    }


def measure(folder: Path, executors: int, sizes: list[int]) -> dict[tuple[int, str], Measured]:
    """On separate executor processes, with as many of the machine's cores as executors."""
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:executors])
    os.environ["PYTHONPATH"] = str(Path(hierspark.__file__).parents[1])
    events, found = Path(tempfile.mkdtemp(dir=folder)), {}
    builder = local_builder(f"local-cluster[{executors},1,3072]")
    for key, value in {
        "executor.memory": "3g",
        "driver.memory": "4g",
        "eventLog.enabled": "true",
        "eventLog.dir": events.as_uri(),
        "eventLog.compress": "false",
        "eventLog.rolling.enabled": "false",
    }.items():
        builder = builder.config(f"spark.{key}", value)
    with builder.getOrCreate():
        for rows in (WARM_UP_ROWS, *sizes):
            for name, flags in jobs(folder, rows).items():
                start = time.time()
                with memory_peaks() as peaks:
                    taken = seconds(
                        partial(job, name, **flags, output=folder / name, overwrite=True)
                    )
                found[rows, name] = Measured(start, taken, peaks.driver, peaks.worker)
                print(f"{executors} executor(s), {rows:,} rows, {name}: {taken:.1f} s", flush=True)
    log = [json.loads(line) for line in next(events.glob("app-*")).read_text().splitlines()]
    for each in found.values():
        add_from_log(each, log, executors)
    return found


def add_from_log(job: Measured, log: list[dict], executors: int) -> None:
    def is_within(milliseconds: int) -> bool:
        return job.start <= milliseconds / 1000 <= job.start + job.seconds

    busy: dict[int, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for event in log:
        if event["Event"] == "SparkListenerJobStart":
            job.spark_jobs += is_within(event["Submission Time"])
        elif event["Event"] == "SparkListenerTaskEnd" and is_within(
            (task := event["Task Info"])["Launch Time"]
        ):
            busy[event["Stage ID"]][task["Executor ID"]] += (
                task["Finish Time"] - task["Launch Time"]
            )
            written = event["Task Metrics"]["Shuffle Write Metrics"]["Shuffle Bytes Written"]
            job.shuffle_mb += written / 1e6
    longest, total = (sum(f(times.values()) for times in busy.values()) for f in (max, sum))
    job.balance = longest * executors / total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    rows, taxonomy = parser.parse_args().rows, full_tree(*FAN_OUTS)
    with tempfile.TemporaryDirectory(prefix="hierspark-benchmark-") as name:
        folder, runs = Path(name), {}
        write_taxonomy(taxonomy, folder / "taxonomy.csv")
        for size in (WARM_UP_ROWS, rows // 10, rows):
            write_documents(taxonomy, size, folder / f"rows-{size}")
            write_documents(taxonomy, size, folder / f"test-{size}", seed=1)
        for executors, sizes in ((2, [rows // 10, rows]), (1, [rows])):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                runs[executors] = process.submit(measure, folder, executors, sizes).result()
        summary = json.loads((folder / "train/run.json").read_text())["summary"]
    print(f"\n{rows:,} rows, {len(taxonomy):,} nodes; the model: {summary}\n")

    def line(name: str) -> list[object]:
        full, tenth, alone = runs[2][rows, name], runs[2][rows // 10, name], runs[1][rows, name]
        ratios = full.seconds / tenth.seconds, alone.seconds / full.seconds, full.balance
        sizes = max(full.worker_mb, tenth.worker_mb), full.driver_mb, full.shuffle_mb
        return [name, full.seconds, *ratios, *map(round, sizes), full.spark_jobs]

    header = ["job", "seconds", "10 × rows", "second executor", "balance"]
    header += ["worker MB", "driver MB", "shuffle MB", "Spark jobs"]
    print_table(header, map(line, jobs(folder, rows)))


if __name__ == "__main__":
    main()
