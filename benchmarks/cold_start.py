"""Small jobs from a cold start against a bare PySpark script, and the time to compile the kernels.

Every command is a new process, with a local Spark of its own.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from corpora import Corpus
from harness import PLAIN_ENVIRONMENT, arguments, medians, print_table

import hierspark
from hierspark.spark.runtime.session import local_settings

# It gets the jobs' own settings, since Spark's defaults would start a web server and 200 tasks.
BARE = """
import json, sys
from pyspark.sql import SparkSession

settings, source, target = sys.argv[1:]
spark = SparkSession.builder.config(map=json.loads(settings)).getOrCreate()
rows = spark.read.parquet(source)
rows.groupBy("label").count().collect()
rows.mapInArrow(lambda batches: batches, rows.schema).write.parquet(target, mode="overwrite")
spark.stop()
"""


def run(*words: object, **variables: str) -> None:
    command = [sys.executable, *map(str, words)]
    subprocess.run(command, env=PLAIN_ENVIRONMENT | variables, capture_output=True, check=True)


def small_jobs(corpus: Corpus, folder: Path, repeats: int) -> None:
    """On the test part, with every fifth row predicted as the label of another."""
    rows, source, out = corpus.test.copy(), folder / "rows.parquet", folder / "out"
    rows["prediction"] = rows.label.mask(rows.index % 5 == 0, rows.label.to_numpy()[::-1])
    rows.to_parquet(source, index=False)
    flags = {"taxonomy": corpus.flags["taxonomy"], "input": source, "overwrite": True}
    settings = json.dumps(local_settings())
    local = {name: os.environ[name] for name in ("PYSPARK_PYTHON", "SPARK_LOCAL_IP")}
    works = {"the bare script": partial(run, "-c", BARE, settings, source, out, **local)}
    for name in ("cost-matrix", "evaluate"):
        works[name] = partial(
            run, "-m", "hierspark", *arguments(name, flags | {"output": folder / name})
        )
    times = pd.Series(medians(works, repeats))
    print_table(
        [f"{len(rows):,} rows, {len(corpus.taxonomy):,} nodes", "seconds", "ratio"],
        ([name, time, time / times.iloc[0]] for name, time in times.items()),
    )


def compiling(corpus: Corpus, folder: Path, repeats: int) -> None:
    """Default training with numba's cache kept, and with an empty one each time."""
    flags = corpus.flags | {"output": folder / "model", "overwrite": True}
    train = partial(run, "-m", "hierspark", *arguments("train", flags))
    works = {
        "kernels on disk": partial(train, NUMBA_CACHE_DIR=str(folder / "kept")),
        "no cache": lambda: train(NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder)),
    }
    times = pd.Series(medians(works, repeats))
    print_table(
        ["train", "seconds", "added"],
        ([name, time, time - times.iloc[0]] for name, time in times.items()),
    )


def main() -> None:
    parts = {part.__name__: part for part in (small_jobs, compiling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--corpus", default="naics2022")
    parser.add_argument("--repeats", type=int, default=3, help="after one warm-up")
    flags = parser.parse_args()
    compileall.compile_dir(Path(hierspark.__file__).parent, quiet=1)  # as pip does for a wheel
    with tempfile.TemporaryDirectory(prefix="hierspark-benchmark-") as folder:
        for name in flags.only:
            parts[name](Corpus.read(flags.corpus), Path(folder), flags.repeats)


if __name__ == "__main__":
    main()
