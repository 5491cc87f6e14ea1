"""Descriptions, synonyms and translations, from columns, from fields and from `--names`."""

import json

import pytest
from test_formats import read, workbook

from hierspark import HiersparkWarning, InputError

pytestmark = pytest.mark.filterwarnings("error::hierspark.HiersparkWarning")

OAK = {"id": "11", "name": "Oak", "description": "Has acorns.", "synonyms": ["Quercus", "Oaks"]}


@pytest.mark.parametrize(
    "text",
    [
        "id,parent,name,description,synonyms\n1,,Trees,,\n11,1,Oak,Has acorns.,Quercus|Oaks\n",
        'id,parent,altLabels,prefLabel,scopeNote\n1,,,Trees,\n11,1,"Quercus\nOaks",Oak,Has acorns.',
        'Code,Description,Definition,Aliases\n1,Trees,,\n11,Oak,Has acorns.,"Quercus, Oaks"\n',
        "id,L1,L2,Description,Keywords\n1,Trees,,,\n11,Trees,Oak,Has acorns.,Quercus; Oaks\n",
        "id,path,description,synonyms\n1,Trees,,\n11,Trees > Oak,Has acorns.,Quercus|Oaks\n",
        "Level 1,Level 2,Title,Notes,Synonyms\n1,,Trees,,\n,11,Oak,Has acorns.,Quercus|Oaks\n",
        json.dumps({"id": "1", "name": "Trees", "children": [OAK]}),
        json.dumps([{"id": "1", "name": "Trees", "parent": None}, OAK | {"parent": "1"}]),
        json.dumps({"nodes": [{"id": "1"}, OAK], "edges": [{"parent": "1", "child": "11"}]}),
    ],
)
def test_descriptions_and_synonyms_are_kept(text):
    taxonomy = read(text)
    assert taxonomy.names[taxonomy.index("11")] == "Oak"
    assert taxonomy.descriptions == {"11": ("Has acorns.",)}
    assert taxonomy.synonyms == {"11": ("Quercus", "Oaks")}


def test_each_level_has_its_own_definitions():
    taxonomy = read(
        "Family Code,Family Title,Family Definition,Class Code,Class Title,Class Definition\n"
        "1,Trees,Tall.,7,Oak,Has acorns.\n1,Trees,Tall.,8,Elm,\n"
    )
    assert taxonomy.descriptions == {"1": ("Tall.",), "7": ("Has acorns.",)}


def test_other_nodes_texts_and_labelled_rows_texts_are_left_out():
    text = "id,parent,name,parent description,excludes note\n1,,Trees,,Shrubs\n2,1,Oak,Tall,\n"
    assert read(text).descriptions == {}
    assert read("a,b,description\nMen,Hats,A red cap\n", level_cols="a,b").descriptions == {}
    assert read("a_id,b_id,name\n7,8,A red cap\n", level_cols="a_id,b_id").path(1) == "7 > 8"


@pytest.mark.parametrize(
    ("taxonomy", "table", "name"),
    [
        ("child,parent\nb,a\n", "node,name,description\nb,Oak,Has acorns.\n", "Oak"),
        ("child,parent\nb,a\n", "node,definition\nb,Has acorns.\n", "b"),
        ("child,parent,name\nb,a,Oak\n", "node,description\nb,Has acorns.\n", "Oak"),
        ("a\n  b\n", "id;Title;Description\na > b;Oak;Has acorns.\n", "Oak"),
    ],
)
def test_the_names_file_may_describe_the_nodes(tmp_path, taxonomy, table, name):
    (tmp_path / "n.csv").write_text(table)
    result = read(taxonomy, names=tmp_path / "n.csv")
    assert (result.names[1], list(result.descriptions.values())) == (name, [("Has acorns.",)])


def test_descriptions_are_the_names_of_nodes_that_have_none(tmp_path):
    (tmp_path / "n.xlsx").write_bytes(workbook(one=[["code", "description"], ["b", "Oak"]]))
    assert read("child,parent\nb,a\n", names=tmp_path / "n.xlsx").path("b") == "a > Oak"


def test_a_names_file_of_other_ids_gives_a_warning(tmp_path):
    (tmp_path / "n.csv").write_text("node,name\nx,Oak\n")
    with pytest.warns(HiersparkWarning, match="had no effect"):
        read("child,parent\nb,a\n", names=tmp_path / "n.csv")


TREES = {"id": "1", "prefLabel": {"de": "Bäume", "en-GB": "Trees"}}
EICHE = {"id": "11", "prefLabel": {"en-GB": "Oak"}, "definition": {"de": "Hart", "en-GB": "Hard"}}


@pytest.mark.parametrize(
    "text",
    [
        "id,parent,name_de,name_en,note_de,note_en\n1,,Bäume,Trees,,\n11,1,,Oak,Hart,Hard\n",
        "CODE;DE;EN;Definition (de);Definition (en)\n1;Bäume;Trees;;\n11;;Oak;Hart;Hard\n",
        json.dumps({"conceptSet": [TREES, EICHE | {"broader": ["1"]}]}),
        json.dumps(TREES | {"children": [EICHE]}),
    ],
)
def test_the_language_chooses_among_columns_and_fields(text):
    english, german = read(text), read(text, language="de")
    assert (english.path("11"), english.descriptions) == ("Trees > Oak", {"11": ("Hard",)})
    assert (german.path("11"), german.descriptions) == ("Bäume > Oak", {"11": ("Hart",)})
    with pytest.raises(InputError, match="one of de, en"):
        read(text, language="fi")


def test_the_language_chooses_among_the_columns_of_the_names_file(tmp_path):
    (tmp_path / "n.csv").write_text("node,name_en,name_de\na,Trees,Bäume\n", "utf-8")
    assert read("a\n  b\n", names=tmp_path / "n.csv", language="de").names[0] == "Bäume"


def test_the_encoding_applies_to_the_taxonomy_and_its_names(tmp_path):
    (tmp_path / "n.csv").write_text("node,name\nčaj,Černý\n", "cp1250")
    data = "child,parent\nčaj,nápoje\n".encode("cp1250")
    taxonomy = read(data, names=tmp_path / "n.csv", encoding="cp1250")
    assert taxonomy.path("čaj") == "nápoje > Černý"
