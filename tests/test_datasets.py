"""The demo's corpus is a well-formed and fair task."""

import re
import sys

import pandas as pd
import pytest

from hierspark.datasets import write_corpus
from hierspark.errors import InputError

# simple-icd-10-cm reads its data through functions that Python 3.11 and 3.12 deprecate.
pytestmark = pytest.mark.filterwarnings("ignore:(read|open)_text is deprecated")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("icd10") / "corpus")


@pytest.fixture(scope="module")
def nodes(corpus):
    return pd.read_csv(corpus.taxonomy, dtype=str, keep_default_na=False).set_index("child")


@pytest.fixture(scope="module")
def rows(corpus):
    sides = {"train": pd.read_parquet(corpus.train), "test": pd.read_parquet(corpus.test)}
    return pd.concat(sides, names=["side"]).reset_index("side")


def test_the_taxonomy_is_chapters_blocks_and_categories(nodes, rows):
    chapters = nodes[nodes.parent == ""]
    blocks = nodes[nodes.parent.isin(chapters.index)]
    categories = nodes[nodes.parent.isin(blocks.index)]
    assert nodes.index.is_unique
    assert len(chapters) == 22
    assert 2_100 < len(nodes) == len(chapters) + len(blocks) + len(categories) < 2_300
    assert set(categories.parent) == set(blocks.index)
    assert set(categories.index) == set(rows.label)


def test_a_block_of_one_category_is_a_node_of_its_own(nodes):
    assert nodes.loc["B99"].tolist() == ["B99-B99", "Other and unspecified infectious diseases"]
    assert nodes.loc["B99-B99"].tolist() == ["chapter-01", "Other infectious diseases"]


def test_rows_are_descriptions_and_inclusion_terms(corpus, rows):
    assert list(rows.columns) == ["side", "id", "text", "label"]
    assert rows.id.is_unique
    assert 55_000 < len(rows) == corpus.train_rows + corpus.test_rows < 65_000
    assert {"Cholera", "Classical cholera"} <= set(rows.text[rows.label == "A00"])
    assert not rows.text.str.contains(", initial encounter").any()


def test_no_text_gives_its_label_away(rows):
    assert not any(label in text for text, label in zip(rows.text, rows.label, strict=True))
    assert not rows.text.str.contains(r"\b[A-Z]\d\d\.[\d-]").any()


def test_wording_that_only_looks_like_a_code_is_kept(rows):
    assert "Vitamin B12 deficiency anemia" in set(rows.text)
    assert rows.text.str.contains("(CAR-T)", regex=False).any()


def test_a_fifth_is_held_out_and_shares_no_set_of_words(corpus, rows):
    words = rows.text.map(lambda text: frozenset(re.findall(r"\w+", text.lower())))
    assert set(words[rows.side == "train"]).isdisjoint(words[rows.side == "test"])
    assert (rows.side == "test").sum() == corpus.test_rows
    assert corpus.test_rows / len(rows) == pytest.approx(0.2, abs=0.01)


def test_the_split_is_repeatable(corpus, tmp_path):
    assert write_corpus(tmp_path).test.read_bytes() == corpus.test.read_bytes()


def test_a_missing_package_names_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "simple_icd_10_cm", None)
    with pytest.raises(InputError, match=re.escape('pip install ".[demo]"')):
        write_corpus(tmp_path / "corpus")
    assert not (tmp_path / "corpus").exists()
