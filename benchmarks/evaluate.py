"""How the evaluate job's driver grows with the rows."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from harness import (
    full_tree,
    job,
    memory_peaks,
    print_table,
    workspace,
    write_parts,
    write_taxonomy,
    zipf,
)
from simulated import classify

TAXONOMY = full_tree(10, 10, 19)


def scored_rows(folder: Path, rows: int) -> Path:
    random, p = np.random.default_rng(0), zipf(TAXONOMY)

    def make(ids: np.ndarray) -> dict:
        labels = random.choice(len(p), len(ids), p=p)
        answers = classify(TAXONOMY, p, labels, random)
        return {"label": TAXONOMY.ids[labels], "prediction": TAXONOMY.ids[answers]}

    return write_parts(folder / f"rows-{rows}", rows, make, part_rows=1_000_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000_000)
    rows = parser.parse_args().rows
    with workspace() as (spark, folder):
        taxonomy = write_taxonomy(TAXONOMY, folder / "taxonomy.csv")
        inputs = {count: scored_rows(folder, count) for count in (rows // 10, rows)}
        evaluate = partial(
            job, "evaluate", taxonomy=taxonomy, output=folder / "out", overwrite=True
        )

        def counts(source: Path):
            return spark.read.parquet(str(source)).groupBy("label", "prediction").count()

        memory = []
        for count, source in inputs.items():
            with memory_peaks() as peaks:
                evaluate(input=source)
            memory.append([f"{count:,}", f"{counts(source).count():,}", round(peaks.driver)])
        print_table(["rows", "distinct pairs", "Python driver, MB"], memory)


if __name__ == "__main__":
    main()
