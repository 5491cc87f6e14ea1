"""Reading a large edge table, against pyarrow's parsing of it."""

import argparse
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter

import numpy as np
import pyarrow as pa
import pyarrow.csv

from hierspark import Taxonomy


def write_edges(nodes: int, file: Path) -> None:
    """A random tree with named nodes, in shuffled rows."""
    random = np.random.default_rng(0)
    child = random.permutation(nodes)
    parent = (child * random.random(nodes) / 4).astype(int)
    ids = np.char.add("node-", random.permutation(nodes).astype(str))
    columns = {
        "child": ids[child],
        "parent": pa.array(ids[parent], mask=child == 0),
        "name": np.char.add("Category, number ", child.astype(str)),
    }
    pyarrow.csv.write_csv(pa.table(columns), file)


def measure(file: Path) -> str:
    start = perf_counter()
    taxonomy = Taxonomy.read(file)
    ours, peak = perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    start = perf_counter()
    pyarrow.csv.read_csv(file)
    theirs = perf_counter() - start
    return (
        f"{taxonomy}: {ours:.1f} s and {peak:.0f} MB at the peak; pyarrow parses in {theirs:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "edges.csv")
        for work, arguments in (
            (write_edges, (parser.parse_args().nodes, file)),
            (measure, (file,)),
        ):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # for a peak of its own
                result = fresh.submit(work, *arguments).result()
    print(result)


if __name__ == "__main__":
    main()
