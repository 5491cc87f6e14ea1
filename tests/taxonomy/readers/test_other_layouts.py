"""Small files in the layouts of other publishers and of shops' exports."""

import pytest
from test_formats import SHOP, edges, paths, read

from hierspark import HiersparkWarning, InputError


@pytest.mark.filterwarnings("error::hierspark.HiersparkWarning")
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Segment,Segment Title,Family,Family Title\n10,A,1010,B\n10,A,1020,C\n",
            "10>1010 10>1020",
        ),
        ("ClassCode,ClassTitle,BrickCode,BrickTitle\n70,A,15,B\n70,A,16,C\n", "70>15 70>16"),
        (
            "CODE;EN\n10000000-1;A\n10100000-2;B\n10110000-5;C\n11000000-3;D\n",
            "10000000-1>10100000-2 10100000-2>10110000-5",
        ),
        (
            "OCC_CODE,OCC_TITLE\n11-0000,A\n11-1000,B\n11-1010,C\n11-1011,D\n",
            "11-0000>11-1000 11-1000>11-1010 11-1010>11-1011",
        ),
        ("Code,Title\nA,a\n01,b\n01.1,c\nB,d\n05,e\n", "A>01 01>01.1 B>05"),
        ("Body;A01\nArm, left;A01.1\nHand;A01.1.5\n", "A01>A01.1 A01.1>A01.1.5"),
        ("1,Pets,,\n32,Pets,Fish,\n2,Pets,Toys,\n3,Pets,Toys,Balls\n", "1>32 1>2 2>3"),
        ('[{"id": 1, "parent": null}, {"id": 2, "parent": {"id": 1, "name": "A"}}]', "1>2"),
        ('[{"id": 1, "parents": []}, {"id": 2, "parents": [{"id": 1}]}]', "1>2"),
        ("child,parent,name\n1,Toys,Toys\n2,Toys,Balls\n", "Toys>1 Toys>2"),
        ("id,child,parent\n1,a,1\n2,b,1\n3,c,2\n", "1>a 1>b 2>c"),
    ],
)
def test_ids_and_their_parents(text, expected):
    assert {edge for edge in edges(read(text)) if "ALL" not in edge} == set(expected.split())


@pytest.mark.parametrize(
    "text",
    [
        "Men\n  Hats\n  Shoes\nWomen\n  Shoes\n    Heels\n",
        "Men\n\tHats\n\tShoes\nWomen\n\tShoes\n\t\tHeels\n",
        "- Men\n  - Hats\n  - Shoes\n- Women\n  - Shoes\n    - Heels\n",
        "Men,,\nMen,Hats,\nMen,Shoes,\nWomen,,\nWomen,Shoes,\nWomen,Shoes,Heels\n",
        "Parent Category,Category,Sub Category\nMen,Hats,\nMen,Shoes,\nWomen,Shoes,Heels\n",
    ],
)
def test_outlines_and_levels(text):
    assert paths(read(text)) == SHOP


def test_child_and_parent_take_names_from_no_other_column_by_default():
    text = "child,parent,label\nr,,x\na,r,y\n"
    assert (list(read(text).names), list(read(text, name_col="label").names)) == (
        ["r", "a"],
        ["x", "y"],
    )


def test_levels_from_the_bottom_up():
    taxonomy = read("subcategory,category\nBoots,Shoes\nHeels,Shoes\nCaps,Hats\n")
    assert paths(taxonomy) == "Hats/Caps Shoes/Boots Shoes/Heels"


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("department,rack,category\nA,b,c\nA,d,e\n", "without 'rack'"),
        ("id,name\n1,cat\n12,bird\n15,fish\n130,pig\n", '`format="codes"`'),
        ("id,parent\n1,\n2,1.0\n", "end in .0"),
    ],
)
def test_a_doubtful_reading_gives_a_warning(text, warning):
    with pytest.warns(HiersparkWarning) as caught:
        read(text)
    assert any(warning in str(record.message) for record in caught)


@pytest.mark.parametrize(
    ("text", "format_name", "nodes"),
    [("cat\ndog\nbird\n", "paths", 4), ("1 2 4\n1 2 5\n1 3 6\n7 8 9\n", "levels", 10)],
)
def test_the_format_that_an_error_names_works(text, format_name, nodes):
    with pytest.raises(InputError, match=f"{format_name} for"):
        read(text)
    assert len(read(text, format=format_name)) == nodes
