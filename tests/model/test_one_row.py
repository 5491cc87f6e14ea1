"""One row takes shortcuts, and a server calls from many threads. Neither may change a result."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse
from support.corpora import shop_rows
from support.servers import ROOT

from hierspark import load_model
from hierspark.compute.csr import contains, from_arrays
from hierspark.features.text_terms import CHUNK_BYTES
from hierspark.learners.reranking.reranker import Reranker

NAMES = ["reranked", "one-vs-rest", "cost-svm", "label-sets", "split"]
TEXTS = [*shop_rows(4, seed=1).text, "", None, "Ｍenword0 東京 é"]


def fresh(name):
    """A model that has not yet built any of its tables."""
    folder = "one-vs-rest" if name == "reranked" else name
    model = load_model(ROOT / "tests/fixtures/format-1/models" / folder)
    if name != "reranked":
        return model
    shape, random = (len(model.taxonomy), model.featuriser.size), np.random.default_rng(0)
    vectors = sparse.random(*shape, 0.2, "csr", np.float32, random_state=0)
    return replace(
        model, reranker=Reranker(model.marginals, (vectors,), random.random((2, 10)), 0.1)
    )


@pytest.mark.parametrize("name", NAMES)
def test_a_row_alone_gets_what_it_gets_in_a_batch(name):
    model, texts = fresh(name), [*TEXTS, "homeword1 " * (CHUNK_BYTES // 10 + 1)]
    wider = {"threshold": 0.2} if model.predicts_sets else {"top_k": 3, "decode": "most-likely"}
    for decoding, wrap in (
        ({}, lambda text: [text]),
        (wider | {"scores": True}, lambda text: {"text": text}),
    ):
        alone = pd.concat([model.predict(wrap(t), **decoding) for t in texts], ignore_index=True)
        assert_frame_equal(alone, model.predict(texts, **decoding), check_exact=True)


@pytest.mark.parametrize("name", NAMES)
def test_threads_share_a_model_from_its_first_call(name):
    # More ways of decoding than a model keeps predictors for.
    calls = [([TEXTS[k % len(TEXTS)]] * (1 + k % 2), k / 12) for k in range(12)]
    serial, shared, start = fresh(name), fresh(name), Barrier(4)
    expected = [serial.predict(rows, threshold=threshold) for rows, threshold in calls]

    def call_all(first):
        start.wait()
        order = np.roll(np.arange(len(calls)), first)
        return {k: shared.predict(calls[k][0], threshold=calls[k][1]) for k in order}

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(start.parties) as pool:
            results = list(pool.map(call_all, range(start.parties)))
    finally:
        sys.setswitchinterval(interval)
    for result in results:
        assert_frame_equal(
            pd.concat([result[k] for k in range(len(calls))]), pd.concat(expected), check_exact=True
        )


@pytest.mark.portable  # for the oldest SciPy
def test_a_matrix_of_one_row_is_like_any_other():
    offsets = np.array([0, 2])
    ordered = from_arrays(np.array([True, False]), np.array([1, 3]), offsets, 5)
    assert ordered.has_sorted_indices
    unordered = from_arrays(np.float32([1, 2]), np.array([4, 0]), offsets, 5)
    assert not unordered.has_sorted_indices
    unordered.check_format()
    assert (ordered + unordered).toarray().tolist() == [[2, 1, 0, 0, 1]]
    assert contains(ordered, np.zeros(3, int), np.array([3, 1, 0])).tolist() == [False, True, False]
