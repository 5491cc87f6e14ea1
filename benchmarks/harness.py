"""What the benchmarks share: a warm Spark, timing, memory sampling and generated labels."""

import argparse
import os
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from io import StringIO
from itertools import chain
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from hierspark import Taxonomy
from hierspark.cli.main import run_command
from hierspark.spark.runtime.session import local_builder

PLAIN_ENVIRONMENT = dict(os.environ)  # before Spark adds to it
# The cluster and the S3 server of the tests: `support.hosts` and `support.object_store`.
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))


@contextmanager
def workspace(master: str = "local[2]") -> Iterator[tuple[SparkSession, Path]]:
    """A local Spark and a temporary folder."""
    spark = local_builder(master).getOrCreate()
    try:
        with tempfile.TemporaryDirectory(prefix="hierspark-benchmark-") as folder:
            yield spark, Path(folder)
    finally:
        spark.stop()


def data_folder() -> Path:
    """The real corpora."""
    if not os.environ.get("HIERSPARK_DATA"):
        sys.exit("Skipped: set HIERSPARK_DATA to the folder of real corpora.")
    return Path(os.environ["HIERSPARK_DATA"]).resolve()


def arguments(name: str, flags: dict[str, object]) -> list[str]:
    """A job's command line."""
    words = [name]
    for flag, values in flags.items():
        for value in values if isinstance(values, list) else [values]:
            words += ["--" + flag.replace("_", "-")] + [str(value)] * (value is not True)
    return words


def job(name: str, **flags: object) -> None:
    """Run a whole job, as the command line would, in this process's Spark."""
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as messages:
        code = run_command(arguments(name, flags))
    if code:
        sys.exit(messages.getvalue())


def add_selection(parser: argparse.ArgumentParser) -> None:
    """The flags that `selected` reads."""
    parser.add_argument(
        "--only",
        nargs="+",
        default=[""],
        help="systems whose names hold one of these; a whole name selects that system alone",
    )
    parser.add_argument("--skip", nargs="+", default=[], help="and none of these")
    parser.add_argument("--list", action="store_true", help="name the systems, and run nothing")


def selected(names: Iterable[str], flags: argparse.Namespace) -> list[str]:
    """The systems that `--only` and `--skip` leave. With `--list`, print them and exit."""
    names = list(names)

    def matches(name: str, patterns: list[str]) -> bool:
        return any(text == name if text in names else text in name for text in patterns)

    chosen = [name for name in names if matches(name, flags.only) and not matches(name, flags.skip)]
    if not chosen:
        sys.exit("No system is selected. They are:\n" + "\n".join(names))
    if flags.list:
        print("\n".join(chosen))
        sys.exit()
    return chosen


def seconds(work: Callable[[], object]) -> float:
    """The wall-clock time of `work`."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(
    works: dict[str, Callable[[], object]], repeats: int = 3, between: Callable[[], object] = int
) -> dict[str, float]:
    """Each work's median time after one warm-up. They take turns, so drift touches all alike."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(1 + repeats):
        for name, work in works.items():
            times[name].append(seconds(work))
            between()
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}


@dataclass
class Peaks:
    """The most resident memory, in MB, of this process and of any one Python worker."""

    driver: float = 0
    worker: float = 0


@contextmanager
def sampling(sample: Callable[[], None], interval: float) -> Iterator[None]:
    """Call `sample` every `interval` seconds while the block runs, and once at its end."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(interval):
            sample()

    sampler = threading.Thread(target=repeat)
    sampler.start()
    try:
        yield
    finally:
        done.set()
        sampler.join()
    sample()


@contextmanager
def memory_peaks() -> Iterator[Peaks]:
    """Sample memory while the block runs."""
    peaks, driver = Peaks(), psutil.Process()

    def sample() -> None:
        peaks.driver = max(peaks.driver, driver.memory_info().rss / 1e6)
        for child in driver.children(recursive=True):
            with suppress(psutil.Error):
                if child.name().startswith("python"):
                    peaks.worker = max(peaks.worker, child.memory_info().rss / 1e6)

    with sampling(sample, interval=0.1):
        yield peaks


def full_tree(*fan_outs: int) -> Taxonomy:
    """A tree in which each node of level k has ``fan_outs[k]`` children."""
    edges, level = [], ["n"]
    for fan_out in fan_outs:
        added = [(f"{parent}.{k}", parent) for parent in level for k in range(fan_out)]
        edges, level = edges + added, [child for child, _ in added]
    return Taxonomy.from_edges(edges)


def zipf(taxonomy: Taxonomy) -> np.ndarray:
    """A distribution over the nodes: p(leaf) ∝ 1/rank, with ranks in shuffled order."""
    leaves, p = np.flatnonzero(taxonomy.is_leaf), np.zeros(len(taxonomy))
    p[np.random.default_rng(0).permutation(leaves)] = 1 / np.arange(1, len(leaves) + 1)
    return p / p.sum()


def write_taxonomy(taxonomy: Taxonomy, file: Path) -> Path:
    """As a child,parent CSV file."""
    pairs = zip(taxonomy.ids[1:], taxonomy.ids[taxonomy.parent[1:]], strict=True)
    file.write_text("child,parent\n" + "".join(f"{child},{parent}\n" for child, parent in pairs))
    return file


def write_parts(
    folder: Path, rows: int, make: Callable[[np.ndarray], dict], part_rows: int = 250_000
) -> Path:
    """A table with an id and the columns that `make` gives for each range of ids."""
    folder.mkdir()
    for start in range(0, rows, part_rows):
        ids = np.arange(start, min(start + part_rows, rows))
        pq.write_table(pa.table({"id": ids, **make(ids)}), folder / f"{start}.parquet")
    return folder


def print_table(header: list[str], rows: Iterable[list[object]], digits: int = 2) -> None:
    """As Markdown, ready for the docs."""
    for row in chain([header, ["---"] * len(header)], rows):
        cells = (f"{cell:,.{digits}f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
    print(flush=True)
