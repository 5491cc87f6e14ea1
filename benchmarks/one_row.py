"""The time of one row through `Model.predict`, against a flat scikit-learn pipeline.

The pipeline has the model's n-grams, and a linear SVM that predicts only the top level. The two
take turns on the same test rows, one row in each call. Without --model, a model is trained first.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import CORPORA, Corpus
from harness import print_table, workspace
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.svm import LinearSVC

from hierspark import Model, load_model


def top_level_pipeline(model: Model, rows: pd.DataFrame) -> Pipeline:
    """Fit scikit-learn's usual text classifier, with the n-grams of `model`."""
    analyzer, taxonomy = model.featuriser.analyzer, model.taxonomy
    vectorisers = [
        TfidfVectorizer(analyzer=kind, ngram_range=sizes, sublinear_tf=True)
        for kind, sizes in (("word", analyzer.word_ngrams), ("char_wb", analyzer.char_ngrams))
        if sizes
    ]
    top = np.array([taxonomy.index(label) for label in rows.label])
    while (is_deep := taxonomy.depth[top] > 1).any():
        top[is_deep] = taxonomy.parent[top[is_deep]]
    return make_pipeline(make_union(*vectorisers), LinearSVC()).fit(rows.text, top)


def median_times(
    systems: dict[str, Callable[[list[str]], object]], texts: list[str], clock: Callable[[], float]
) -> dict[str, float]:
    """Each system's median seconds for one text, after a warm-up."""
    times: dict[str, list[float]] = {name: [] for name in systems}
    for text in [texts[0], *texts]:
        for name, predict in systems.items():
            start = clock()
            predict([text])
            times[name].append(clock() - start)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", choices=CORPORA, default=CORPORA[0])
    parser.add_argument("--model", type=Path, metavar="DIR", help="a text model of that corpus")
    parser.add_argument("--rows", type=int, default=1000, help="the test rows to predict")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    arguments = parser.parse_args()

    corpus = Corpus.read(arguments.corpus)
    if arguments.model:
        model = load_model(arguments.model)
    else:
        with workspace() as (_, folder):
            model = corpus.fit(folder)
    texts = corpus.test.text.sample(min(arguments.rows, len(corpus.test)), random_state=0).tolist()
    pipeline = top_level_pipeline(model, corpus.train)
    systems = {"hierspark": model.predict, "scikit-learn, top level": pipeline.predict}
    taken = median_times(
        systems, texts, time.process_time if arguments.cpu_time else time.perf_counter
    )

    alone = pd.concat([model.predict([text]) for text in texts], ignore_index=True)
    pd.testing.assert_frame_equal(alone, model.predict(texts), check_exact=True)
    reference = taken["scikit-learn, top level"]
    print_table(
        [arguments.corpus, "ms for one row", "as a multiple of scikit-learn"],
        ([name, 1000 * seconds, seconds / reference] for name, seconds in taken.items()),
    )


if __name__ == "__main__":
    main()
