"""What databases, APIs and statistical offices write, where a literal reading would be wrong."""

import json

import pytest
from test_formats import SHOP, edges, paths, read, workbook

from hierspark import HiersparkWarning, InputError

pytestmark = pytest.mark.filterwarnings("error::hierspark.HiersparkWarning")

LINKED = [{"id": "a", "parent": None}, {"id": "b", "parent": "a"}]


@pytest.mark.parametrize("mark", ["0", "-1", "NULL", "None", "NA", r"\N"])
def test_a_mark_for_no_parent_is_a_node_until_the_user_says_otherwise(mark):
    text = f"id,parent_id\n1,{mark}\n2,1\n"
    with pytest.warns(HiersparkWarning, match="set `null`"):
        assert edges(read(text)) == {f"{mark}>1", "1>2"}
    assert edges(read(text, null=mark)) == {"1>2"}
    assert edges(read(f"{text}{mark},\n")) == {f"{mark}>1", "1>2"}


def test_zero_is_the_root_of_a_list_of_edges():
    assert edges(read("child,parent\n1,0\n2,1\n")) == {"0>1", "1>2"}


def test_a_mark_for_an_empty_level():
    text = "L1,L2,L3\nMen,Hats,NULL\nMen,Shoes,NULL\nWomen,Shoes,Heels\n"
    with pytest.warns(HiersparkWarning, match="`null`='NULL'"):
        read(text)
    assert paths(read(text, null="NULL")) == SHOP


@pytest.mark.parametrize(
    "text", ["Pet Supplies\nArt Supplies\nBaby Toys\n", "Home Garden\nGarden Tools\nPet Food\n"]
)
def test_names_of_two_words_are_no_edges_by_default(text):
    with pytest.raises(InputError, match="paths for a flat list"):
        read(text)
    assert sorted(read(text, format="paths").ids[1:]) == sorted(text.splitlines())
    assert len(edges(read(text, format="child-parent"))) >= 3


@pytest.mark.parametrize("layout", ["{1:7} {2}", "{0:05} {1:7} 1 {2:30.8} {2}"])
def test_codes_at_fixed_widths(layout):
    titles = {}
    for number in range(10, 20):
        titles |= {f"K{number}": f"Ear {number % 8}", f"K{number}0": f"Ear {number}, left"}
        titles |= {f"K{number}01XA": f"Ear {number}, left, first visit"}
    rows = (layout.format(position, *row) for position, row in enumerate(titles.items(), 1))
    taxonomy = read("\n".join(rows))
    assert dict(zip(taxonomy.ids[1:], taxonomy.names[1:], strict=True)) == titles
    assert taxonomy.ids[taxonomy.ancestors(taxonomy.index("K1201XA"))[1:]].tolist() == [
        "K12",
        "K120",
        "K1201XA",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Jobs of 2026\nMajor,Minor,Unit,\n1,,,Cooks\n,17,,Bakers\n,,40,Pastry\n,18,,Chefs\n",
        "Level 1,Level 2,Level 3,Title\n1,,,Cooks\n,17,,Bakers\n,,40,Pastry\n,18,,Chefs\n",
        "1,Cooks,,\n,17,Bakers,\n,,40,Pastry\n,18,Chefs,\n",
    ],
)
def test_codes_indented_by_columns(text):
    for source in (text, workbook(jobs=[line.split(",") for line in text.splitlines()])):
        taxonomy = read(source)
        assert edges(taxonomy) == {"1>17", "17>40", "1>18"}
        assert taxonomy.names.tolist() == ["Cooks", "Bakers", "Pastry", "Chefs"]


def test_categories_with_supercategories_among_other_lists():
    named = [("tree", "tree"), ("oar", "boat"), ("sail", "boat")]
    categories = [
        {"supercategory": above, "id": position, "name": name}
        for position, (name, above) in enumerate(named, 1)
    ]
    taxonomy = read(json.dumps({"images": [{"id": 1, "name": "x.jpg"}], "categories": categories}))
    assert edges(taxonomy) == {"ALL>1", "ALL>boat", "boat>2", "boat>3"}


@pytest.mark.parametrize(
    "document",
    [
        {"meta": {"page": 1}, "results": LINKED},
        {"name": "Our taxonomy", "groups": [{"name": "Ours", "items": LINKED}]},
        [record | {"fields": [{"id": "colour"}]} for record in LINKED],
        {"id": ["a", "b"], "parent": [None, "a"]},
        {"id": {"0": "a", "1": "b"}, "parent": {"0": None, "1": "a"}},
        {"id": "a", "synonyms": [{"id": "x"}], "items": [{"id": "b", "children": "no"}]},
        {"id": "a", "Part": [{"id": "x"}], "Subcategory": [{"id": "b"}]},
        {"value": "a", "label": "A", "children": [{"value": "b", "label": "B"}]},
    ],
)
def test_only_the_nodes_of_a_document_are_nodes(document):
    assert edges(read(json.dumps(document))) == {"a>b"}


@pytest.mark.parametrize(
    "text",
    [
        "Men: {children: [Hats, Shoes]}\nWomen: {children: {Shoes: {children: [Heels]}}}\n",
        "Men: {children: {Hats: , Shoes: }}\nWomen: {children: {Shoes: [Heels]}}\n",
        "name: shop\ncategories: {Men: [Hats, Shoes], Women: {Shoes: [Heels]}}\n",
        "Men: [Hats, Shoes]\nWomen: {<<: [{Shoes: [Heels]}]}\n",
        '{"0": "Men > Hats", "1": "Men > Shoes", "2": "Women > Shoes > Heels"}',
        "Men\n├── Hats\n└── Shoes\nWomen\n└── Shoes\n    └── Heels\n",
    ],
)
def test_a_name_may_recur(text):
    taxonomy = read(text)
    assert (paths(taxonomy), taxonomy.is_tree) == (SHOP, True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Men: [Hats]\nWomen: Heels\n", "Men/Hats Women/Heels"),
        ("id,name,is_parent,parent_item\n1,A,1,\n2,B,1,1\n3,C,0,2\n", "A/B A/B/C"),
        ("A1 Sore ear\nA12 Left\nA13 Right or both\n", "Sore ear/Left Sore ear/Right or both"),
        ("kind,parent,state\nA,,live\nB,A,live\n", "A/B"),
        ("id,name,path\n1,A,1\n2,B,1/2\n3,C,1/2/3\n", "A/B A/B/C"),
        ('[{"id": 1, "parent": NaN}, {"id": 2, "parent": 1.0}]', "1/2"),
        ("[Term]\nid: a\n[Term]\nid: b\nis_a: a\n[Term]\nid: b\nname: x\\, y\n", "a/x, y"),
    ],
)
def test_nothing_is_lost(text, expected):
    assert paths(read(text)) == expected


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("| id | parent |\n|---|---|\n| a | |\n| b | a |\n", "a rule or a footer"),
        ("id,parent\n1.0,7\n2.0,1\n", "ids end in .0"),
        ("1,Cooks,\n,17,Bakers\n,18,Chefs\n,19,\n", "left out: 'line 4'"),
        ("- {id: a, parts: [{id: b}]}\n- {id: c, kinds: [{id: d}]}\n", "all read as children"),
    ],
)
def test_a_doubtful_export_gives_a_warning(text, warning):
    with pytest.warns(HiersparkWarning, match=warning):
        read(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"graphs": [{"id": "g", "nodes": [{"id": "a"}], "edges": [{"sub": "a"}]}]}', "ends"),
        ('{"Men": [{"name": "Hats"}], "Women": [{"name": "Hats"}]}', "records with the keys"),
        ('{"id": "a", "parts": [{"id": "b"}], "kinds": [{"id": "c"}]}', "several lists"),
        (json.dumps({"places": LINKED, "topics": LINKED}), "Keep one"),
        ("[[]]", "could not be read"),
        ("id,name,lft,rgt\n1,A,1,6\n2,B,2,3\n3,C,4,5\n", "could not be read"),
    ],
)
def test_what_cannot_be_known_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
