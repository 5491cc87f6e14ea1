"""Long texts take bounded memory, and give the features that they would give in one piece."""

import tracemalloc
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierspark import InputError
from hierspark.features import text, text_limits, text_terms
from hierspark.features.frequent_terms import most_frequent
from hierspark.features.text import Analyzer, TextFeaturiser, count_terms
from hierspark.features.text_limits import MAX_TEXT_BYTES, bounded_slices, cut_between_words

DEFAULT = Analyzer((1, 2), (3, 5))
ranges = st.tuples(st.integers(1, 4), st.integers(1, 4)).map(sorted)
cells = st.text("aab  <=\u0338\u0301\n.Σ東京。、，\u3000ｶﾞ\u1112\u1161😀ﷺ", max_size=60)


def random_text(size, alphabet=b"abcdefghijklmnopqrstuvwxyz     "):
    return np.random.default_rng(0).choice(np.frombuffer(alphabet, np.uint8), size).tobytes()


@given(st.lists(st.tuples(cells, cells), min_size=1), ranges, ranges, st.integers(1, 30))
def test_pieces_give_the_same_bits_as_the_whole(rows, words, chars, chunk_bytes):
    columns = [pa.array(column) for column in zip(*rows, strict=True)]
    whole = TextFeaturiser.fit(columns, Analyzer(words, chars))
    counter = TextFeaturiser(whole.vocabulary[::2], whole.analyzer, counts=True)
    expected = whole.transform(columns), counter.transform(columns)
    with patch.object(text_terms, "CHUNK_BYTES", chunk_bytes):
        assert TextFeaturiser.fit(columns, whole.analyzer).vocabulary.equals(whole.vocabulary)
        for featuriser, matrix in zip((whole, counter), expected, strict=True):
            streamed = featuriser.transform(columns)
            for part in ("data", "indices", "indptr"):
                assert getattr(streamed, part).tolist() == getattr(matrix, part).tolist()


@pytest.mark.parametrize("data", ["é𠮷東a".encode() * 9, b"\x80" * 90])
def test_an_unbroken_run_is_cut_between_characters(monkeypatch, data):
    monkeypatch.setattr(text_limits, "MAX_UNBROKEN_BYTES", 7)
    pieces = [piece[0].as_buffer() for piece in cut_between_words(pa.py_buffer(data), 2)]
    assert max(map(len, pieces)) <= 10
    decoded = "".join(piece.to_pybytes().decode(errors="replace") for piece in pieces)
    assert decoded == data.decode(errors="replace")


@pytest.mark.parametrize("alphabet", [b"ab ", b"acgt"])
def test_memory_does_not_grow_with_a_text(monkeypatch, alphabet):
    monkeypatch.setattr(text_limits, "MAX_UNBROKEN_BYTES", 1 << 18)
    analyzer = Analyzer((1, 1), (3, 5))
    featuriser = TextFeaturiser.fit([pa.array([random_text(2000, alphabet)], "string")], analyzer)

    def peak(size):
        columns = [pa.array([random_text(size, alphabet)], "string")]
        tracemalloc.start()
        try:
            assert list(count_terms([columns], analyzer))
            assert featuriser.transform(columns).nnz
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1 << 18)  # compiles
    assert peak(2 << 20) < 1.3 * peak(1 << 19)


def test_a_text_of_endless_new_terms_is_cut_at_the_same_place_after_any_rows(monkeypatch):
    monkeypatch.setattr(text_terms, "CHUNK_BYTES", 100)
    monkeypatch.setattr(text, "MAX_BYTES_OF_ONE_TEXT", 10_000)
    noise = random_text(20_000).decode()

    def counts(*texts):
        titles = pa.array(["title"] * len(texts))
        return most_frequent(count_terms([[pa.array(texts), titles]], DEFAULT))

    alone, twice = counts(noise), counts(noise, noise)
    assert 250 < len(alone) < 600
    assert "title" in alone["term"].to_pylist()
    assert twice["term"].equals(alone["term"])
    assert set(twice["rows"].to_pylist()) == {2}


def test_a_word_that_is_too_long_is_no_term():
    longest = "x" * text_limits.MAX_TERM_BYTES
    columns = [pa.array([f"a {longest}y b", f"{longest} b"])]
    counts = most_frequent(count_terms([columns], Analyzer((1, 2)))).to_pydict()
    assert dict(zip(counts["term"], counts["rows"], strict=True)) == {"a": 1, "b": 2, longest: 1}


def test_a_text_over_the_limit_is_refused():
    featuriser = TextFeaturiser.fit([pa.array(["word"])], DEFAULT)
    with pytest.raises(InputError, match="more than 64 MB, which is the limit"):
        featuriser.transform([pa.array(["word", "x" * (MAX_TEXT_BYTES + 1)])])


def test_batches_are_bounded_by_rows_and_by_bytes(monkeypatch):
    monkeypatch.setattr(text_limits, "BATCH_BYTES", 10)
    texts = pa.array([None, "", "a", "b", "x" * 30, "four", "six...", "y"])
    slices = list(bounded_slices([pa.array(range(8)), texts], max_rows=3))
    assert [ids.to_pylist() for ids, _ in slices] == [[0, 1, 2], [3], [4], [5, 6], [7]]
