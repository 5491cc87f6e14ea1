"""The text featuriser, against a literal oracle and scikit-learn."""

import math
import pickle
import subprocess
import sys
import unicodedata
from collections import Counter
from itertools import groupby
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from hierspark.errors import InputError
from hierspark.features import frequent_terms, text, text_terms
from hierspark.features.frequent_terms import most_frequent, split_by_bucket, terms_per_bucket
from hierspark.features.text import COUNTS_SCHEMA, Analyzer, TextFeaturiser, count_terms

BOTH = Analyzer((1, 2), (2, 4))
UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
ALPHABET = "aabB1  \n\0_-.éÉe\u0301ßЖжİΣकि्한\u1112\u1161東京𠮷のカーｶﾞกี่ກកမ။ﬁ①´😀\ufe0f𐐀ﷺ"

quick = settings(derandomize=True, deadline=None, max_examples=100, database=None)
ranges = st.tuples(st.integers(1, 5), st.integers(1, 5)).map(sorted)
analyzers = st.one_of(
    st.builds(Analyzer, ranges, st.none() | ranges), st.builds(Analyzer, st.none(), ranges)
)
values = st.none() | st.text(ALPHABET, max_size=20) | st.text("ab ", max_size=20)
tables = st.lists(st.tuples(values, values), max_size=8)


def oracle_words(value):
    characters = []  # [class, a character with its marks]
    for raw in unicodedata.normalize("NFKC", value or ""):
        character = raw.lower()[0]
        category = unicodedata.category(character)[0]
        if category == "M" and characters:
            characters[-1][1] += character
        elif category in "LN":
            unspaced = unicodedata.name(character).startswith(UNSPACED)
            characters.append(["unspaced" if unspaced else "letter", character])
        else:
            characters.append(["gap", character])
    for kind, group in groupby(characters, key=lambda pair: pair[0]):
        run = [character for _, character in group]
        if kind == "letter":
            yield "".join(run)
        elif kind == "unspaced":
            for i, character in enumerate(run):
                yield from [run[i - 1] + character, character] if i else [character]


def oracle_terms(value, analyzer):
    words = list(oracle_words(value))
    terms = {"word": Counter(), "char": Counter()}
    if analyzer.word_ngrams:
        low, high = analyzer.word_ngrams
        for n in range(low, high + 1):
            terms["word"].update(" ".join(words[i : i + n]) for i in range(len(words) - n + 1))
    if analyzer.char_ngrams:
        low, high = analyzer.char_ngrams
        for word in (f" {word} " for word in words):
            grams = [
                word[i : i + n] for n in range(low, high + 1) for i in range(len(word) - n + 1)
            ]
            terms["char"].update(grams or [word])
    return terms


def oracle_counts(rows, analyzer):
    return Counter(
        (field, kind, term)
        for row in rows
        for field, value in enumerate(row)
        for kind, terms in oracle_terms(value, analyzer).items()
        for term in terms
    )


def oracle_matrix(train, test, analyzer):
    counts = oracle_counts(train, analyzer)
    index = {key: i for i, key in enumerate(sorted(counts))}
    matrix = np.zeros((len(test), len(index)))
    for vector, row in zip(matrix, test, strict=True):
        for field, value in enumerate(row):
            for kind, terms in oracle_terms(value, analyzer).items():
                group = np.zeros(len(index))
                for term, tf in terms.items():
                    if (key := (field, kind, term)) in index:
                        idf = 1 + math.log((1 + len(train)) / (1 + counts[key]))
                        group[index[key]] = (1 + math.log(tf)) * idf
                vector += group / (np.linalg.norm(group) or 1)
        vector /= np.linalg.norm(vector) or 1
    return matrix


def columns_of(rows):
    """Two columns, of either string type, sliced out of longer arrays."""
    return [
        pa.array(["béfore", *(row[field] for row in rows), "after"], kind)[1:-1]
        for field, kind in enumerate([pa.string(), pa.large_string()])
    ]


def total(batches):
    counts = Counter()
    for batch in batches:
        assert batch.schema == COUNTS_SCHEMA
        batch.validate(full=True)
        for row in batch.to_pylist():
            counts[row["field"], row["kind"], row["term"]] += row["rows"]
    return counts


def corpus(rows):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdéЖ7"), random.integers(1, 9))) for _ in range(3000)]
    return [" ".join(words[i % 3000] for i in random.zipf(1.2, row % 30)) for row in range(rows)]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("A 4K-TV, snake_case!", "a 4k tv snake case"),
        ("CAFE\u0301 café", "café"),
        ("ﬁne ＡＢ１ ｶﾞ", "fine ab1 ガ"),
        ("Привет, МИР", "привет мир"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("한국어 \u1112\u1161\u11ab", "한국어 한"),
        ("مرحبا، عالم", "مرحبا عالم"),
        ("東京都。usb線", "東 東京 京 京都 都 usb 線"),
        ("コーヒ", "コ コー ー ーヒ ヒ"),
        ("ที่ดี", "ที่ ที่ดี ดี"),
        ("love ❤\ufe0f it😀too", "love it too"),
    ],
)
def test_words(value, words):
    vocabulary = TextFeaturiser.fit([pa.array([value])], Analyzer()).vocabulary
    assert vocabulary["term"].to_pylist() == sorted(words.split())


@quick
@given(tables, analyzers, st.integers(0, 8), st.sampled_from([0, 1 << 20]), st.integers(1, 200))
def test_counts_match_the_oracle(rows, analyzer, cut, flush_bytes, chunk_bytes):
    batches = [columns_of(rows[:cut]), columns_of(rows[cut:])]
    with (
        patch.object(text, "FLUSH_BYTES", flush_bytes),
        patch.object(text_terms, "CHUNK_BYTES", chunk_bytes),
    ):
        assert total(count_terms(batches, analyzer)) == oracle_counts(rows, analyzer)


@quick
@given(tables, tables, analyzers)
def test_features_match_the_oracle(train, unseen, analyzer):
    matrix = TextFeaturiser.fit(columns_of(train), analyzer).transform(columns_of(train + unseen))
    expected = oracle_matrix(train, train + unseen, analyzer)
    assert (matrix.dtype, matrix.indices.dtype) == (np.float32, np.int32)
    assert matrix.nnz == np.count_nonzero(expected)
    np.testing.assert_allclose(matrix.toarray(), expected, rtol=1e-5)


@quick
@given(tables, analyzers, st.integers(1, 200))
def test_a_row_does_not_depend_on_its_batch(rows, analyzer, chunk_bytes):
    featuriser = TextFeaturiser.fit(columns_of(rows), analyzer)
    with patch.object(text_terms, "CHUNK_BYTES", chunk_bytes):
        matrix = featuriser.transform(columns_of(rows))
    for i, row in enumerate(rows):
        alone = featuriser.transform(columns_of([row]))
        span = slice(*matrix.indptr[i : i + 2])
        assert alone.indices.tolist() == matrix.indices[span].tolist()
        assert alone.data.tolist() == matrix.data[span].tolist()


@pytest.mark.parametrize("ngrams", [(1, 1), (1, 3), (2, 2), (4, 6)])
@pytest.mark.parametrize("kind", ["word", "char_wb"])
def test_features_match_scikit_learn(kind, ngrams):
    documents = corpus(3000)
    pattern = {"token_pattern": r"\w+"} if kind == "word" else {}
    theirs = TfidfVectorizer(analyzer=kind, ngram_range=ngrams, sublinear_tf=True, **pattern)
    theirs.fit(documents[:2500])
    analyzer = Analyzer(ngrams) if kind == "word" else Analyzer(None, ngrams)
    ours = TextFeaturiser.fit([pa.array(documents[:2500])], analyzer)
    assert ours.vocabulary["term"].to_pylist() == theirs.get_feature_names_out().tolist()
    assert abs(ours.transform([pa.array(documents)]) - theirs.transform(documents)).max() < 1e-6


def test_counts_accumulate_until_a_flush(monkeypatch):
    column = pa.array(corpus(500))
    batches = [[column[start : start + 50]] for start in range(0, 500, 50)]
    whole = list(count_terms(batches, BOTH))
    assert sum(map(len, whole)) == len(total(whole))

    monkeypatch.setattr(text, "FLUSH_BYTES", 100_000)
    flushed = list(count_terms(batches, BOTH))
    assert sum(map(len, flushed)) > len(total(flushed))
    counts = pa.concat_tables(flushed)
    shuffled = counts.take(np.random.default_rng(0).permutation(len(counts)))
    expected = TextFeaturiser.fit([column], BOTH).vocabulary
    assert TextFeaturiser.from_counts(most_frequent([shuffled]), 500, BOTH).vocabulary.equals(
        expected
    )


def test_buckets_find_the_most_frequent_terms_however_the_rows_are_split(monkeypatch):
    column = pa.array(corpus(500))
    (whole,) = count_terms([[column]], BOTH)
    expected = most_frequent([whole], 100)
    assert expected["rows"].to_pylist() == sorted(whole["rows"].to_pylist(), reverse=True)[:100]

    monkeypatch.setattr(frequent_terms, "_MAX_UNMERGED", 50)
    parts = [next(count_terms([[column[at : at + 100]]], BOTH)) for at in range(0, 500, 100)]
    dealt = [pair for part in parts for pair in split_by_bucket(part, 7)]
    tops = [
        most_frequent([t for b, t in dealt if b == k], terms_per_bucket(100, 7)) for k in range(7)
    ]
    assert most_frequent(tops, 100).equals(expected)


def test_a_feature_is_its_position_in_the_vocabulary():
    vocabulary = {"field": [0, 0], "kind": ["word"] * 2, "term": ["z", "a"], "idf": [3.0, 4.0]}
    matrix = TextFeaturiser(pa.table(vocabulary), Analyzer()).transform([pa.array(["a b z"])])
    np.testing.assert_allclose(matrix.toarray(), [[0.6, 0.8]], rtol=1e-6)


def test_it_survives_parquet_and_pickles_without_its_tables(tmp_path):
    columns = [pa.array(corpus(100))]
    featuriser = TextFeaturiser.fit(columns, BOTH)
    unused = pickle.dumps(featuriser)
    expected = featuriser.transform(columns)
    assert len(pickle.dumps(featuriser)) == len(unused)
    pq.write_table(featuriser.vocabulary, tmp_path / "terms.parquet", row_group_size=500)
    stored = TextFeaturiser(pq.read_table(tmp_path / "terms.parquet"), BOTH)
    for copy in (pickle.loads(unused), stored):
        assert (copy.transform(columns) != expected).nnz == 0


@pytest.mark.parametrize(
    "column", [pa.nulls(2), pa.array(["", None]), pa.chunked_array([["?"], [None]], pa.string())]
)
def test_no_text_gives_no_features(column):
    empty = TextFeaturiser.fit([column], BOTH)
    assert empty.transform([pa.array(["word"])]).shape == (1, 0)
    matrix = TextFeaturiser.fit([pa.array(["word"])], Analyzer()).transform([column])
    assert (matrix.shape, matrix.nnz) == ((2, 1), 0)


def test_invalid_utf8_separates_words():
    column = pa.array([b"ab\xffcd\xe6", b"\x9d\xb1ef", b"\xf0"]).view(pa.string())
    assert total(count_terms([[column]], Analyzer())) == {
        (0, "word", term): 1 for term in ("ab", "cd", "ef")
    }


@pytest.mark.parametrize("ngrams", [None, (0, 1), (2, 1), (1,), (1.0, 2.0), 2, "12"])
def test_bad_ngrams_are_refused(ngrams):
    with pytest.raises(InputError, match="word_ngrams"):
        Analyzer(ngrams)


@pytest.mark.parametrize(
    ("columns", "message"),
    [([["a"]], "needs 2"), ([["a"], [1]], "not int64"), ([["a"], ["a", "b"]], "one length")],
)
def test_bad_columns_are_refused(columns, message):
    featuriser = TextFeaturiser.fit(columns_of([("a", "b")]), BOTH)
    with pytest.raises(InputError, match=message):
        featuriser.transform([pa.array(column) for column in columns])


def test_counts_cannot_exceed_the_rows():
    counts = pa.table({"field": [0], "kind": ["word"], "term": ["a"], "rows": [3]})
    with pytest.raises(InputError, match="only 2"):
        TextFeaturiser.from_counts(counts, 2, Analyzer())


def test_importing_needs_no_numba():
    code = "import sys, hierspark.features.text; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_counts_are_raw_and_survive_pickling():
    columns = [pa.array(["b a b b", None, "a c"]), pa.array(["a a", "a", ""])]
    fitted = TextFeaturiser.fit(columns, Analyzer((1, 1), None))
    counter = pickle.loads(pickle.dumps(TextFeaturiser(fitted.vocabulary, fitted.analyzer, True)))
    assert counter.transform(columns).toarray().tolist() == [
        [1, 3, 0, 2],
        [0, 0, 0, 1],
        [1, 0, 1, 0],
    ]


def test_unknown_terms_can_take_the_room_that_rare_ones_took_in_training():
    texts = pa.array(["green tea", "black tea", "oolong tea"])
    plain = TextFeaturiser.fit([texts], Analyzer((1, 1), None))
    (tea,) = plain.transform([pa.array(["tea"])]).indices
    seen, unseen = pa.array(["green tea"]), pa.array(["white tea"])
    assert plain.transform([unseen])[0, tea] == 1
    aware = plain.with_unknown_terms()
    assert aware.transform([unseen])[0, tea] == pytest.approx(plain.transform([seen])[0, tea])
