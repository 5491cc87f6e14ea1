"""Small files that stand for publishers' files which a plain reading gets wrong."""

import json
import warnings

import pytest
from test_formats import edges, paths, read

from hierspark import HiersparkWarning, InputError
from hierspark.taxonomy.matching import LabelMatcher

pytestmark = pytest.mark.filterwarnings("error::hierspark.HiersparkWarning")


def matched(taxonomy, *labels):
    return taxonomy.ids[LabelMatcher(taxonomy).match(labels).nodes].tolist()


def names(taxonomy):
    return dict(zip(taxonomy.ids, taxonomy.names, strict=True))


def test_a_list_of_iris_with_names_is_flat():
    with pytest.warns(HiersparkWarning, match="flat"):
        taxonomy = read("<http://k.org/a>\tOaks\t58.1\n<http://k.org/b>\tElms > 5 m\n")
    assert list(taxonomy.names) == ["ALL", "Oaks", "Elms > 5 m"]
    assert matched(taxonomy, "<http://k.org/b>", "58.1") == ["http://k.org/b", "http://k.org/a"]


@pytest.mark.parametrize("separator", "\t;|")
def test_commas_in_a_header_are_no_separator(separator):
    text = "~Own ID~Parent ID~Name (top, next, last)\n~1~~Trees\n~2~1~Oak, elm, ash\n~3~1~Yew\n"
    assert paths(read(text.replace("~", separator))) == "Trees/Oak, elm, ash Trees/Yew"


def test_names_of_records_that_are_identifiers_make_a_dag():
    def record(name, *children):
        return {"LabelName": f"/m/{name}", "Subcategory": list(children)}

    taxonomy = read(json.dumps(record("0", record("a", record("x")), record("b", record("x")))))
    assert edges(taxonomy) == {"/m/0>/m/a", "/m/0>/m/b", "/m/a>/m/x", "/m/b>/m/x"}


@pytest.mark.parametrize("top", ["", "TOTAL"])
def test_a_node_that_is_its_own_parent_is_named_unless_all_top_nodes_are(top):
    with pytest.warns(HiersparkWarning) as caught:
        read(f"id,parent\n1,{top}\n2,1\n3,3\n4,3\n")
    assert any("own parent, which was read as having none: '3'" in str(w.message) for w in caught)
    assert edges(read("id,parent\n1,1\n2,1\n3,3\n")) == {"ALL>1", "ALL>3", "1>2"}


@pytest.mark.parametrize("format_name", [None, "codes"])
def test_codes_in_single_quotes_nest(format_name):
    rows = {"140000": "Ore", "141000": "Sand", "141100": "Grit", "142000": "Salt"}
    text = "code;check;title\n" + "".join(f"'{code}';1;'{name}'\n" for code, name in rows.items())
    taxonomy = read(text, format=format_name)
    assert (names(taxonomy), paths(taxonomy)) == (rows, "Ore/Salt Ore/Sand Ore/Sand/Grit")


def test_codes_that_do_not_nest_give_a_warning():
    with pytest.warns(HiersparkWarning, match="No code in 'code' nests"):
        read("code,title\nx17,Ore\ny20,Sand\n", format="codes")


@pytest.mark.parametrize("name_col", [None, "Name (en)"])
def test_levels_of_codes_take_names_from_their_own_column(name_col):
    taxonomy = read(
        "URI,Level1/Code,Level2/Code,Name (en)\nu:1,k:1,,trees\nu:2,,k:2,oak\nu:3,,k:3,elm\n",
        name_col=name_col,
    )
    assert names(taxonomy) == {"u:1": "trees", "u:2": "oak", "u:3": "elm"}
    assert matched(taxonomy, "k:2") == ["u:2"]


def test_the_column_of_names_names_the_lowest_level_of_each_row():
    text = "id,l1,l2,name\n1,A,,Trees\n2,A,B,Oak\n"
    assert (paths(read(text)), paths(read(text, name_col="name"))) == ("A/B", "Trees/Oak")


def test_a_column_of_ids_that_are_not_those_of_nodes_is_refused():
    with pytest.raises(InputError, match="one id for each node"):
        read("row,l1,l2\n1,A,B\n2,A,B\n3,A,C\n", id_col="row")


@pytest.mark.parametrize(
    "text",
    [
        "T Code\tTier\tT Category\nT1\tTier 1\tTrees\nT1-1\tTier 2\tOak\nT1-2\tTier 2\tElm\n",
        "Tree Number\tDesc Ui\tTerm\nB01\tD01\tTrees\nB01.1\tD02\tOak\nB01.2\tD03\tElm\n",
        "id,parent,description,label\n1,,Tall,Trees\n2,1,Hard,Oak\n3,1,Rare,Elm\n",
    ],
)
def test_names_come_from_the_right_column(text):
    warnings.filterwarnings("ignore", "The row .* was read as a header")
    assert paths(read(text)) == "Trees/Elm Trees/Oak"


@pytest.mark.parametrize(
    "text",
    [
        "Arm;A01\nHand;A01.1\nSkin;A01.2\nSkin;A01.1.5\nSkin;A01.1.6\n",  # titles that recur
        "Source:,Us\nICD10code,Name(en)\nA01,Arm,\nA01.1,Hand,\nA01.1.5,Skin,\n",
        "Arm\n  Hand\n    Skin\n  Where does it hurt?\n",
        "id,parent,name(long)\n1,,Arm\n2,1,Hand\n3,2,Skin\n",
    ],
)
def test_odd_names_and_headers_do_not_hide_the_format(text):
    assert "Arm/Hand/Skin" in paths(read(text)).split()


def test_a_backslash_keeps_a_separator_in_a_name():
    taxonomy = read("Media\nMedia/Radio\\/TV\nMedia/Books\n")
    assert list(taxonomy.names) == ["Media", "Books", "Radio/TV"]
    assert matched(taxonomy, "Media/Radio\\/TV") == ["Media > Radio/TV"]
