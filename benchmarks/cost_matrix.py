"""The whole cost-matrix job against just writing its matrix, and how it grows with the rows."""

import argparse
import multiprocessing
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.fs
from harness import (
    full_tree,
    job,
    medians,
    memory_peaks,
    print_table,
    seconds,
    workspace,
    write_parts,
    write_taxonomy,
    zipf,
)

from hierspark import load_costs
from hierspark.io.parquet import pyarrow_writer
from hierspark.spark.costs.matrix import _ENTRIES_IN_A_BATCH
from hierspark.spark.runtime.arrow import dense_lists

ROWS, TAXONOMY = 500_000, full_tree(10, 10, 10)
_half: list[pa.Table] = []  # in each writing process, its half of the matrix


def load_half(output: Path) -> None:
    costs = load_costs(output).costs
    _half.append(pa.table({"costs": dense_lists(costs[: len(costs) // 2].copy())}))


def write_half(filesystem: pyarrow.fs.FileSystem, file: str) -> None:
    """pyarrow at its fastest, with the job's codec, encodings and row groups."""
    with (
        filesystem.open_output_stream(file) as sink,
        pyarrow_writer(sink, _half[0].schema) as writer,
    ):
        for batch in _half[0].to_batches(_ENTRIES_IN_A_BATCH // len(TAXONOMY)):
            writer.write_batch(batch)


def labelled_rows(folder: Path, rows: int) -> dict[str, Path]:
    labels = partial(np.random.default_rng(0).choice, TAXONOMY.ids, p=zipf(TAXONOMY))
    return {
        "taxonomy": write_taxonomy(TAXONOMY, folder / "taxonomy.csv"),
        "input": write_parts(
            folder / f"rows-{rows}", rows, lambda ids: {"label": labels(len(ids))}
        ),
    }


def against_writing(
    folder: Path,
    flags: dict,
    variants: dict[str, dict],
    store: tuple[str, pyarrow.fs.FileSystem, str] | None = None,
    clear: Callable[[], None] | None = None,
) -> dict[str, float]:
    """The seconds of the reference, and of the job with each variant's own flags.

    The reference writes the first variant's matrix. `store` has the scheme, file system and folder
    to write to, if not a local folder, and `clear` empties it.
    """
    scheme, filesystem, out = store or ("", pyarrow.fs.LocalFileSystem(), str(folder / "out"))
    clear = clear or partial(empty, folder / "out")
    job("cost-matrix", **flags, **next(iter(variants.values())), output=folder / "matrix")
    clear()
    with multiprocessing.get_context("spawn").Pool(2, load_half, [folder / "matrix"]) as pool:
        write = partial(pool.map, partial(write_half, filesystem), [f"{out}/a", f"{out}/b"], 1)
        works = {"two pyarrow processes, from memory": write}
        for name, own in variants.items():
            works[name] = partial(job, "cost-matrix", **flags, **own, output=f"{scheme}{out}/costs")
        return medians(works, between=clear)


def empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def variants(folder: Path, everything: bool) -> None:
    flags, out = labelled_rows(folder, ROWS), folder / "out"
    chosen = {"job, 8 permutations": {}, "job, closed form": {"estimator": "exact"}}
    if everything:
        chosen["job, 8 permutations, through Spark"] = {"writer": "spark"}
    times = against_writing(folder, flags, chosen)
    if everything:
        once = partial(job, "cost-matrix", **flags, permutations=1, output=out / "costs")
        times["job, 1 permutation, NumPy scan"] = without_numba(once, partial(empty, out), folder)
    reference = next(iter(times.values()))
    print_table(
        ["500,000 rows by 1,111 nodes", "seconds", "ratio"],
        [[name, t, t / reference] for name, t in times.items()],
    )


def with_penalties(folder: Path) -> None:
    """Each layout and estimator with penalties on a quarter of the nodes, against without."""
    flags, rows = labelled_rows(folder, ROWS), []
    lines = (f"{node},10,2,5,1\n" for node in TAXONOMY.ids[1::4])
    (folder / "penalties.csv").write_text(
        "node,missed,wrong,missed_cost,wrong_cost\n" + "".join(lines)
    )
    for own in ({}, {"estimator": "exact"}, {"layout": "path"}):
        plain = partial(job, "cost-matrix", **flags, **own, output=folder / "out" / "costs")
        works = {"plain": plain, "priced": partial(plain, penalties=folder / "penalties.csv")}
        times = medians(works, between=partial(empty, folder / "out"))
        rows.append([own or "defaults", *times.values(), times["priced"] / times["plain"]])
    print_table(["500,000 rows by 1,111 nodes", "without, s", "with penalties, s", "ratio"], rows)


def without_numba(work: Callable[[], None], between: Callable[[], None], folder: Path) -> float:
    """Time `work` on new workers for which importing numba fails."""
    from pyspark import SparkContext

    (folder / "numba.py").write_text("raise ImportError")
    environment = SparkContext.getOrCreate().environment
    environment["PYTHONPATH"] = str(folder)
    try:
        return medians({"": work}, between=between)[""]
    finally:
        del environment["PYTHONPATH"]


def growth(folder: Path) -> None:
    folder.mkdir()
    results: list[list] = []
    job("cost-matrix", **labelled_rows(folder, 200_000), output=folder / "warm-up")
    for rows in (ROWS, 10 * ROWS):
        work = partial(job, "cost-matrix", **labelled_rows(folder, rows), output=folder / "out")
        with memory_peaks() as peaks:
            time = seconds(work)
        shutil.rmtree(folder / "out")
        ratio = time / results[0][1] if results else 1.0
        results.append([f"{rows:,}", time, ratio, round(peaks.worker), round(peaks.driver)])
    print_table(["rows, 8 permutations", "seconds", "ratio", "worker MB", "driver MB"], results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the direct, compiled job")
    parser.add_argument("--penalties", action="store_true", help="only the cost of penalties")
    flags = parser.parse_args()
    everything = not flags.quick
    with workspace() as (_, folder):
        if flags.penalties:
            with_penalties(folder)
            return
        if everything:
            growth(folder / "growth")  # first, while the only Python children are Spark's workers
        variants(folder, everything)


if __name__ == "__main__":
    main()
