"""Memory against the size of a text, and time against the depth of a DAG.

    python benchmarks/limits.py [--only text depth]

Each size of text runs in a process of its own, which does a worker's part of training and of
prediction. The jobs on DAGs run in one warm Spark.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from harness import job, print_table, seconds, workspace

from hierspark.features.frequent_terms import most_frequent
from hierspark.features.text import Analyzer, TextFeaturiser, count_terms
from hierspark.features.text_limits import MAX_TEXT_BYTES, bounded_slices

ANALYZER = Analyzer((1, 2), (3, 5))
BATCHES = [(1, 10**6), (1, 8 * 10**6), (1, MAX_TEXT_BYTES), (640, 10**5)]  # cells, bytes of each
DEPTHS = (250, 500, 1000)
DAG_ROWS = 2_000


def prose(n_cells: int, cell_bytes: int) -> pa.Array:
    """Cells of words that follow Zipf's law, built without large temporary arrays."""
    random = np.random.default_rng(0)
    letters = random.integers(ord("a"), ord("z") + 1, (200_000, 10), np.uint8)
    words = pa.array(letters[i, : 3 + i % 8].tobytes() + b" " for i in range(len(letters)))
    data, size = np.empty(n_cells * cell_bytes, np.uint8), 0
    while size < len(data):
        chosen = pc.take(words, random.zipf(1.1, 10**5) % len(words))
        piece = np.frombuffer(chosen.buffers()[2], np.uint8)[: len(data) - size]
        data[size : size + len(piece)] = piece
        size += len(piece)
    offsets = np.arange(n_cells + 1, dtype=np.int32) * cell_bytes
    return pa.StringArray.from_buffers(n_cells, pa.py_buffer(offsets), pa.py_buffer(data))


def featurise(n_cells: int, cell_bytes: int) -> tuple[float, float]:
    """Count terms and make features. Returns the process's peak MB, and CPU seconds for each MB."""
    texts = prose(n_cells, cell_bytes)
    counts = most_frequent(count_terms([[prose(1, 10**6)]], ANALYZER))
    featuriser = TextFeaturiser.from_counts(counts, 1, ANALYZER)
    featuriser.transform([prose(2, 10**6)])  # compiles
    start = time.process_time()
    for _ in count_terms([[texts]], ANALYZER):
        pass
    for columns in bounded_slices([texts], len(texts)):
        featuriser.transform(columns)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3  # in kB on Linux
    return peak, (time.process_time() - start) * 1e6 / (n_cells * cell_bytes)


def text_sizes() -> None:
    """A worker's peak memory for batches of several shapes."""
    results = []
    for batch in BATCHES:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            results.append(process.submit(featurise, *batch).result())
    least = results[0][0]
    print_table(
        ["batch", "peak MB", "× the first", "peak ÷ 1 GB", "CPU seconds for each MB"],
        (
            [f"{cells} × {size / 1e6:g} MB", round(peak), peak / least, peak / 1000, cpu]
            for (cells, size), (peak, cpu) in zip(BATCHES, results, strict=True)
        ),
    )


def write_ladder(depth: int, folder: Path) -> dict[str, Path]:
    """A DAG with two nodes on each level, each a child of both above it, and rows on all levels."""
    folder.mkdir()
    edges = [f"{side}0,root" for side in "ab"] + [
        f"{side}{level},{above}{level - 1}"
        for level in range(1, depth)
        for side in "ab"
        for above in "ab"
    ]
    files = {"taxonomy": folder / "taxonomy.csv", "input": folder / "rows.parquet"}
    files["taxonomy"].write_text("\n".join(["child,parent", *edges]))
    random = np.random.default_rng(0)
    labels, predictions = (
        [f"{'ab'[node % 2]}{node // 2}" for node in random.integers(2 * depth, size=DAG_ROWS)]
        for _ in range(2)
    )
    rows = {"id": range(DAG_ROWS), "label": labels, "prediction": predictions, "text": labels}
    pq.write_table(pa.table(rows), files["input"])
    return files


def depths() -> None:
    """The time of whole jobs on the same number of rows, as the DAG gets deeper."""
    jobs = {"marginals": {}, "cost-matrix": {"layout": "path"}, "evaluate": {}}
    with workspace() as (_, folder):

        def times(depth: int) -> list[float]:
            files = write_ladder(depth, folder / str(depth))
            output = folder / str(depth)
            return [
                seconds(lambda: job(name, **files, **flags, output=output / name))  # noqa: B023
                for name, flags in jobs.items()
            ]

        times(10)  # warms Spark and the workers
        by_job = zip(jobs, zip(*map(times, DEPTHS), strict=True), strict=True)
        growth = f"growth, for {DEPTHS[-1] // DEPTHS[0]} × the depth"
        print_table(
            ["job", *(f"seconds at {depth:,}" for depth in DEPTHS), growth],
            ([name, *taken, taken[-1] / taken[0]] for name, taken in by_job),
        )


if __name__ == "__main__":
    parts = {"text": text_sizes, "depth": depths}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    for part in parser.parse_args().only:
        parts[part]()
