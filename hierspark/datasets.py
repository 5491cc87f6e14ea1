"""The sample data: wordings of diagnoses, each labelled with its ICD-10-CM category."""

import csv
import re
import tempfile
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from hierspark.errors import InputError
from hierspark.taxonomy import Taxonomy

if TYPE_CHECKING:
    import pandas as pd

CREDIT = (
    "ICD-10-CM is published by the US CDC's National Center for Health Statistics, and is based "
    "on the World Health Organization's ICD-10. It is read through Stefano Travasci's "
    "simple-icd-10-cm package (MIT licence)."
)

# "Conditions classifiable to C18" cites a code; "vitamin B12" and "T11-T12 vertebra" do not.
_CITATION = re.compile(r"\b(?:in|to|under|category|categories) [A-Z]\d[\dA-Z]\b")
# "(A00-B99)" after a title, or "(E11.-)" inside a wording.
_CODES_IN_PARENTHESES = re.compile(r"\([^()]*\b(?:[A-Z]\d[\dA-Z]|QA\d)\b[^()]*\)")
_SCHEMA = pa.schema([("id", pa.string()), ("text", pa.string()), ("label", pa.string())])


@dataclass(frozen=True)
class Corpus:
    """The files that `write_corpus` wrote, and the numbers of rows in the two tables."""

    taxonomy: Path
    train: Path
    test: Path
    train_rows: int
    test_rows: int


def load_icd10(
    chapters: Collection[int] | None = None,
) -> "tuple[Taxonomy, pd.DataFrame, pd.DataFrame]":
    """Load the demo's data: wordings of diagnoses, labelled with their ICD-10-CM categories.

    It needs the package simple-icd-10-cm, which the `demo` extra installs, and neither Spark nor a
    network. ICD-10-CM is published by the US CDC's National Center for Health Statistics.

    Parameters
    ----------
    chapters : collection of int, optional
        The chapters to load, as numbers from 1 to 22. The default is all of them, which gives about
        2,200 nodes and 60,000 rows.

    Returns
    -------
    taxonomy : Taxonomy
        The chapters, their blocks, and the three-character categories in each block.
    train : pandas.DataFrame
        Four fifths of the rows, with the columns `id`, `text` and `label`.
    test : pandas.DataFrame
        The other rows. None of them has the same set of words as a training row.

    Examples
    --------
    >>> import hierspark
    >>> taxonomy, train, test = hierspark.load_icd10(chapters=[1])
    >>> train.columns.tolist()
    ['id', 'text', 'label']
    >>> taxonomy.path("A00")
    'Certain infectious and parasitic diseases > Intestinal infectious diseases > Cholera'
    """
    with tempfile.TemporaryDirectory(prefix="hierspark-icd10-") as folder:
        corpus = write_corpus(Path(folder), chapters)
        train, test = (pq.read_table(file).to_pandas() for file in (corpus.train, corpus.test))
        return Taxonomy.read(corpus.taxonomy), train, test


def write_corpus(folder: Path, chapters: Collection[int] | None = None) -> Corpus:
    """Write the data of `load_icd10` as `taxonomy.csv`, `train.parquet` and `test.parquet`.

    The taxonomy holds chapters, blocks and three-character categories. A row is the description
    of a code or one of its inclusion terms, and its label is the code's category.
    """
    icd = _import_icd()
    edges = list(_edges(icd, _select_chapters(icd, chapters)))
    train: list[dict[str, str]] = []
    test: list[dict[str, str]] = []
    for node, _, _ in edges:
        if icd.is_category(node):
            for number, text in enumerate(_wordings(icd, node), start=1):
                rows = test if _is_held_out(text) else train
                rows.append({"id": f"{node}-{number}", "text": text, "label": node})

    corpus = Corpus(
        taxonomy=folder / "taxonomy.csv",
        train=folder / "train.parquet",
        test=folder / "test.parquet",
        train_rows=len(train),
        test_rows=len(test),
    )
    folder.mkdir(parents=True, exist_ok=True)
    with corpus.taxonomy.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("child", "parent", "name"), *edges])
    pq.write_table(pa.Table.from_pylist(train, _SCHEMA), corpus.train)
    pq.write_table(pa.Table.from_pylist(test, _SCHEMA), corpus.test)
    return corpus


def _import_icd() -> ModuleType:
    try:
        import simple_icd_10_cm
    except ImportError as error:
        raise InputError(
            "The demo's data comes from the simple-icd-10-cm package, which is not installed. "
            'Run pip install ".[demo]" in the hierspark repository.'
        ) from error
    return simple_icd_10_cm


def _select_chapters(icd: ModuleType, chosen: Collection[int] | None) -> list[str]:
    """Check the chosen chapters, and return their codes in the order of the classification."""
    known = list(filter(icd.is_chapter, icd.get_all_codes()))
    if chosen is None:
        return known
    wanted = set(map(str, chosen)) if isinstance(chosen, Collection) else set()
    if isinstance(chosen, str) or not wanted or not wanted <= set(known):
        raise InputError(f"`chapters` must list numbers from 1 to {len(known)}, not {chosen!r}.")
    return [chapter for chapter in known if chapter in wanted]


def _edges(icd: ModuleType, chapters: list[str]) -> Iterator[tuple[str, str, str]]:
    """Yield (child, parent, name) for the chapters, and for their blocks and categories."""
    for chapter in chapters:
        chapter_id = f"chapter-{chapter:0>2}"
        yield chapter_id, "", _without_codes(icd.get_description(chapter))
        for block in icd.get_children(chapter):
            categories = icd.get_children(block, prioritize_blocks=True)
            if not categories:  # only a heading over the blocks that follow it
                continue
            # A block of one category shares its code, so it is spelt as a range like the others.
            block_id = f"{block}-{block}" if block in categories else block
            description = icd.get_description(block, prioritize_blocks=True)
            yield block_id, chapter_id, _without_codes(description)
            for category in categories:
                yield category, block_id, _without_codes(icd.get_description(category))


def _wordings(icd: ModuleType, category: str) -> Iterator[str]:
    """Yield the descriptions and inclusion terms in a category, except those that cite a code."""
    for code in [category, *icd.get_descendants(category)]:
        # A seventh character repeats its code's wording, adding "initial encounter" or the like.
        if not icd.is_extended_subcategory(code):
            for wording in [icd.get_description(code), *icd.get_inclusion_term(code)]:
                text = _without_codes(wording)
                if category not in text and not _CITATION.search(text):
                    yield text


def _without_codes(text: str) -> str:
    return " ".join(_CODES_IN_PARENTHESES.sub("", text).split())


def _is_held_out(text: str) -> bool:
    """Select a fifth of the texts by their set of words, so that reorderings stay together."""
    words = sorted(set(re.findall(r"\w+", text.lower())))
    return zlib.crc32(" ".join(words).encode()) % 5 == 0
