"""The time of one fit at fixed settings, against peers on the same rows and word features."""

import argparse
import threading
import time
from functools import partial
from pathlib import Path

from corpora import WORDS, Corpus
from harness import job, medians, print_table, seconds, workspace
from peers import hiclass, tf_idf
from py4j.protocol import Py4JError
from pyspark.ml.classification import LogisticRegression, OneVsRest
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession

FIXED = {"c": 1, "temperature": 0.25}


def train(corpus: Corpus, out: Path, **flags: object) -> float:
    """The whole job, from raw text in Parquet to the stored model."""
    given = {"taxonomy": corpus.folder / "taxonomy.csv", "input": corpus.folder / "train.parquet"}
    work = partial(
        job, "train", **given, text_col="text", **WORDS, output=out, overwrite=True, **flags
    )
    return medians({"": work})[""]


def in_memory(peer: object, corpus: Corpus) -> float:
    """Only the fit, on features that are ready."""
    features, _ = tf_idf(corpus.train.text, corpus.test.text)
    return seconds(partial(peer, features, corpus.train.label, corpus.taxonomy))


def mllib(spark: SparkSession, corpus: Corpus, limit: float) -> float:
    """Only the fit, on cached vectors. It is stopped at `limit` seconds, a lower bound then."""
    features = tf_idf(corpus.train.text, corpus.test.text)[0].sorted_indices()
    vectors = [Vectors.sparse(row.shape[1], row.indices, row.data) for row in features]
    labels = corpus.train.label.factorize()[0].astype(float).tolist()
    rows = spark.createDataFrame(
        list(zip(labels, vectors, strict=True)), ["label", "features"]
    ).cache()
    rows.count()
    deadline = time.monotonic() + limit

    def fit_until_stopped() -> None:
        try:
            OneVsRest(classifier=LogisticRegression()).fit(rows)
        except Py4JError:
            if time.monotonic() < deadline:  # afterwards, Spark stops under it
                raise

    fit = threading.Thread(target=fit_until_stopped, daemon=True)
    fit.start()
    return seconds(lambda: fit.join(limit))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=["hiclass", "mllib"])
    parser.add_argument("--mllib-limit", type=float, default=3600, help="in seconds; it runs last")
    arguments = parser.parse_args()
    with workspace() as (spark, folder):
        naics, products = map(Corpus.read, ("naics2022", "mwpd_products"))
        out = folder / "model"
        races = {
            "hiclass": (
                "one-vs-rest on naics2022",
                "HiClass",
                lambda: (train(naics, out, **FIXED), in_memory(hiclass, naics)),
            ),
            "mllib": (
                "one-vs-rest on mwpd_products",
                "MLlib OneVsRest",
                lambda: (
                    train(products, out, **FIXED),
                    mllib(spark, products, arguments.mllib_limit),
                ),
            ),
        }
        chosen = (races[name] for name in sorted(arguments.only, key="mllib".__eq__))
        timed = ((work, reference, *race()) for work, reference, race in chosen)
        rows = (
            [work, ours, reference, theirs, f"{ours / theirs:.3g}"]
            for work, reference, ours, theirs in timed
        )
        print_table(["work", "seconds", "reference", "seconds", "ratio"], rows)


if __name__ == "__main__":
    main()
