"""The keywords of `Taxonomy.read`, and how its messages name them."""

import inspect
import logging
from dataclasses import fields
from typing import get_args

import pytest

from hierspark import HiersparkWarning, InputError, Taxonomy
from hierspark.options.taxonomy import Format, TaxonomyOptions
from hierspark.taxonomy import readers

TABLE = b"x,y,z\na,b,c\nb,c,d\n"


def test_the_keywords_and_their_defaults_are_those_of_the_options():
    _, *keywords = inspect.signature(Taxonomy.read).parameters.values()
    assert {keyword.name: keyword.default for keyword in keywords} == {
        field.name.removeprefix("taxonomy_"): field.default for field in fields(TaxonomyOptions)
    }
    assert {keyword.kind for keyword in keywords} == {inspect.Parameter.KEYWORD_ONLY}


@pytest.mark.parametrize("field", fields(TaxonomyOptions), ids=lambda field: field.name)
def test_an_option_is_taken_with_or_without_its_prefix(field):
    keyword = field.name.removeprefix("taxonomy_")
    for name in (field.name, keyword):
        with pytest.raises(InputError, match=f"^`{keyword}` must be"):
            Taxonomy.read(TABLE, **{name: 1.5})


def test_both_forms_may_be_mixed():
    taxonomy = Taxonomy.read(source=TABLE, taxonomy_id_col="x", parent_col=2)
    assert taxonomy.ids.tolist() == ["c", "b", "a"]


def test_messages_name_the_keywords(caplog):
    with pytest.raises(InputError, match=r"no column 'w'\. Set `id_col` to one of 'x'"):
        Taxonomy.read(TABLE, id_col="w")
    with pytest.warns(HiersparkWarning, match="set `id_col` and `parent_col`") as caught:
        Taxonomy.read(b"r a\nr b\na x\n")
    assert caught[0].filename == __file__
    with caplog.at_level(logging.INFO, "hierspark"):
        Taxonomy.read(b"[Term]\nid: a\n")
    assert "`part_of` adds part_of" in caplog.text


@pytest.mark.parametrize("name", get_args(Format))
def test_every_format_is_documented(name):
    assert f'"{name}"' in Taxonomy.read.__doc__
    rows = [line for line in readers.__doc__.splitlines() if line.startswith("|")]
    assert any(name in row.split("|")[1].replace(",", " ").split() for row in rows)


@pytest.mark.parametrize(
    ("saved_as", "flag", "expected"),
    [
        ("cp1250", "cp1250", "cp1250"),
        ("utf-8", "cp1250", None),
        ("utf-8", "utf-16-le", None),
        ("utf-16", "cp1250", None),
        ("utf-16-le", "utf-16-le", "utf-16-le"),
        ("iso2022_jp_2", "iso2022_jp_2", "iso2022_jp_2"),
    ],
)
def test_the_encoding_does_not_apply_to_a_file_that_is_plainly_unicode(saved_as, flag, expected):
    data = "id,parent\nčaj,nápoje\n".encode(saved_as)
    assert TaxonomyOptions(encoding=flag).encoding_of(data) == expected
