"""Each format of taxonomy file is read with the expected edges."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from itertools import pairwise

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from hierspark import HiersparkWarning, InputError, Taxonomy
from hierspark.taxonomy import limits
from hierspark.taxonomy.matching import LabelMatcher
from hierspark.taxonomy.readers import files

pytestmark = pytest.mark.filterwarnings("ignore::hierspark.HiersparkWarning")

SHOP = "Men/Hats Men/Shoes Women/Shoes Women/Shoes/Heels"
TREE = "r/a r/a/x r/a/y r/b"


def read(text, **options):
    return Taxonomy.read(text.encode() if isinstance(text, str) else text, **options)


def paths(taxonomy):
    """Return the sorted paths of all nodes below the top, as one string."""
    all_paths = (taxonomy.path(node).replace(" > ", "/") for node in range(len(taxonomy)))
    return " ".join(sorted(path for path in all_paths if "/" in path))


def edges(taxonomy):
    child, parent = taxonomy.edges.nonzero()
    return {f"{p}>{c}" for p, c in zip(taxonomy.ids[parent], taxonomy.ids[child], strict=True)}


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "Parent Node\tChild Node\nr\ta\nr\tb\na\tx\na\ty\n",
        "Export of 2026\n\nlevel;catCode;parentCode\n0;r;r\n1;a;r\n1;b;r\n2;x;a\n2;y;a\n",
        "Kategorie,Oberkategorie\nr,\na,r\nb,r\nx,a\ny,a\n",
        "source,target\nr,a\nr,b\na,x\na,y\n",
        "id,name,parent\n1,r,\n2,a,r\n3,b,r\n4,x,a\n5,y,a\n",
        "r a\nr b\na x\na y\n",
        "# child, then parent\na,r\nb,r\nx,a\ny,a\n",
        "10,,r\n20,10,a\n30,10,b\n40,20,x\n50,20,y\n",
        "parent: None child: r\nparent: r child: a\nparent: r  child: b\nparent: a child: x\n"
        "parent: a child: y child-description: y\n",
        "r\ta\tb\na\tx\ty\nx\n",
        "r/a/x\nr/a/y\nr/b\n",
        '{"r": ["a", "b"], "a": ["x", "y"]}',
        "r:\na: r\nb: r\nx: a\ny: a\n",
        '[["r", "a"], ["r", "b"], ["a", "x"], ["a", "y"]]',
        '{"id": "a", "parent": "r"}\n{"id": "b", "parent": "r"}\n{"id": "x", "parent": "a"}\n'
        '{"id": "y", "parent": "a"}\n',
        '{"v": "3", "nodes": {"r": {"parent": null}, "a": {"parent": "r"}, "b": {"parent": "r"},'
        ' "x": {"parent": "a"}, "y": {"parent": "a"}}}',
        "@relation t\n@attribute class hierarchical root/r,r/a,r/b,a/x,a/y\n@data\n",
    ],
)
def test_edges_however_they_are_written(text):
    assert paths(read(text)).replace("root/r ", "").replace("root/", "") == TREE


@pytest.mark.parametrize(
    "text",
    [
        "# v1\nMen > Hats\nMen > Shoes\nWomen > Shoes > Heels\n",
        "Category\nMen>Hats\nMen>Shoes\nWomen>Shoes>Heels\n",
        "1 - Men\n2 - Men > Hats\n3 - Men > Shoes\n5 - Women > Shoes > Heels\n",
        "g://s/1   : Men > Hats\ng://s/2   : Men > Shoes\ng://s/3-1 : Women > Shoes > Heels\n",
        "id,path\n7,Men|Hats\n8,Men|Shoes\n9,Women|Shoes|Heels\n",
        "Tier 2,Tier 1,Tier 3\nHats,Men,\nShoes,Men\nShoes,Women,Heels\n",
        "L1,L2,L3\nMen,,\n,Hats,\n,Shoes,\nWomen,,\n,Shoes,\n,,Heels\n",
        "department;category;subcategory\nMen;;Hats\nMen;Shoes;\nWomen;Shoes;Heels\n",
        '{"Men": {"Hats": {}, "Shoes": null}, "Women": {"Shoes": ["Heels"]}}',
        "Men: [Hats, Shoes]\nWomen:\n  - Shoes:\n      - Heels\n",
        '[{"name": "Men", "children": [{"name": "Hats"}, "Shoes"]},'
        ' {"name": "Women", "children": [{"name": "Shoes", "children": ["Heels"]}]}]',
        '["Men > Hats", "Men > Shoes", "Women > Shoes > Heels"]',
    ],
)
def test_one_name_under_two_parents_is_two_nodes(text):
    taxonomy = read(text)
    assert (paths(taxonomy), taxonomy.is_tree) == (SHOP, True)


def test_ids_of_paths_are_kept_and_missing_ancestors_get_their_path():
    taxonomy = read("007 - A > B - C > D\n8 - A\n")
    assert edges(taxonomy) == {"8>A > B - C", "A > B - C>007"}


def test_a_separator_in_a_name_stays_text():
    taxonomy = read('{"a > b": {"c": {}}, "a": {"b": {}}}')
    assert sorted(taxonomy.names[1:]) == ["a", "a > b", "b", "c"]
    assert edges(read("Root\tA/B\tC D\nC D\tE F\n")) == {"Root>A/B", "Root>C D", "C D>E F"}


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ("11 111 31-33 311 3111 325", "11>111 31-33>311 311>3111 31-33>325"),
        ("1 1.1 1.10 1.1.2 2", "1>1.1 1>1.10 1.1>1.1.2"),
        ("01 01.1 01.11 02", "01>01.1 01.1>01.11"),
        ("A00-B99 A00-A09 A00 A00.1 B20", "A00-B99>A00-A09 A00-A09>A00 A00>A00.1 A00-B99>B20"),
        ("100000 101000 101100 101110", "100000>101000 100000>101100 101100>101110"),
    ],
)
def test_codes_nest_by_prefix(codes, expected):
    rows = "".join(
        f"{position},{code},Title {position}\n,,\n"
        for position, code in enumerate(codes.split(), 1)
    )
    all_edges = edges(read(f"Seq. No.,Our Code,Our Title\n{rows}"))
    assert {edge for edge in all_edges if not edge.startswith("ALL")} == set(expected.split())


@pytest.mark.parametrize(
    "text",
    [
        '[{"id": "r", "child_ids": ["a", "b"]}, {"id": "a", "child_ids": ["x"]},'
        ' {"id": "b", "child_ids": ["x"]}, {"id": "x", "child_ids": []}]',
        "id: r\nchildren:\n- {id: a, children: [&x {id: x}]}\n- {id: b, children: [*x]}\n",
        "id,parents\nr,\na,r\nb,r\nx,a|b\n",
    ],
)
def test_several_parents(text):
    assert edges(read(text)) == {"r>a", "r>b", "a>x", "b>x"}


OBO = """format-version: 1.2
[Term]
id: T:1
name: cell
[Term]
id: T:2
alt_id: T:9
name: organelle
relationship: part_of T:1 ! cell

[Term]
id: T:3
is_a: T:2 {source="x"} ! organelle

[Term]
id: T:4
is_obsolete: true
replaced_by: T:3

[Typedef]
id: part_of
"""


def test_obo():
    assert edges(read(OBO)) == {"ALL>T:1", "ALL>T:2", "T:2>T:3"}
    taxonomy = read(OBO, part_of=True)
    assert edges(taxonomy) == {"T:1>T:2", "T:2>T:3"}
    nodes = LabelMatcher(taxonomy).match(["T:9", "T:4", "organelle"]).nodes
    assert taxonomy.ids[nodes].tolist() == ["T:2", "T:3", "T:2"]


def test_a_workbook_keeps_numbers_as_they_show():
    rows = [["Our codes"], [], ["Code", "Title"], [11, "Farms"], [111.0, "Crops"], ["112", "Stock"]]
    data = workbook(notes=[["Read me"]], codes=rows)
    assert paths(read(data)) == "Farms/Crops Farms/Stock"
    with pytest.raises(InputError, match="Set `sheet`"):
        read(workbook(old=rows, new=rows))
    assert len(read(workbook(old=rows, new=rows[:-1]), sheet="new")) == 2


def test_tables_folders_and_compressed_files(tmp_path):
    frame = pd.DataFrame({"id": [1, 2, 3], "parent": [None, 1.0, 2.0], "name": ["a", 7, "c"]})
    text, zipped = b"child,parent\n2,1\n3,2\n", io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("t.csv", text)
    (tmp_path / "t").mkdir()
    for position in range(3):
        frame.iloc[[position], :2].to_parquet(tmp_path / f"t/part-{position}.parquet", index=False)
    nodes = pa.table({"node": ["1", "2", "3"], "parents": [[], ["1"], ["2"]]})
    packed = [module.compress(text) for module in (gzip, bz2, lzma)] + [zipped.getvalue()]
    for source in (frame, nodes, tmp_path / "t", *packed):
        assert edges(Taxonomy.read(source)) == {"1>2", "2>3"}


def test_a_guess_gives_a_warning_and_an_ambiguity_an_error():
    with pytest.warns(HiersparkWarning, match="column 1 was taken"):
        read("r a\nr b\na x\n")
    with pytest.raises(InputError, match="parent-child or child-parent"):
        read("a b\nb c\n")
    assert edges(read("a b\nb c\n", format="child-parent")) == {"b>a", "c>b"}
    assert edges(read("x,y,z\na,b,c\nb,c,d\n", id_col="x", parent_col="Y")) == {"b>a", "c>b"}
    with pytest.raises(InputError, match="Set `format`"):
        read("id,name\n" + "".join(f"{n},thing {chr(96 + n)}\n" for n in range(1, 25)))


def test_all_problems_come_at_once():
    with pytest.raises(InputError) as error:
        read("child,parent,name\nr,,R\n,r,\na,b,\nb,a,\nc,d,\nd,c,\ne,r,E,x\nf,typo,F\nf,typo,G\n")
    signs = (
        "line 3",
        "'a' -> 'b'",
        "'c' -> 'd'",
        "line 8: 4 cells",
        "'typo'",
        "more than one name",
    )
    assert [sign for sign in signs if sign not in str(error.value)] == []


@pytest.mark.parametrize("kind", ["edges", "path", "json", "records", "yaml"])
def test_a_thousand_levels(kind):
    names = [f"n{level}" for level in range(1001)]
    text = {
        "edges": "child,parent\n" + "".join(f"{b},{a}\n" for a, b in pairwise(names)),
        "path": " > ".join(names),
        "json": "".join(f'{{"{name}":' for name in names) + "{}" + "}" * 1001,
        "records": "".join(f'{{"id":"{name}","children":[' for name in names) + "]}" * 1001,
        "yaml": "".join(f"{' ' * level}{name}:\n" for level, name in enumerate(names)),
    }[kind]
    assert read(text).depth.max() == 1000


def test_past_the_limits_a_file_is_refused(monkeypatch):
    laughs = "a0: &a0 [x, y]\n" + "".join(
        f"a{n}: &a{n} {{p: *a{n - 1}, q: *a{n - 1}}}\n" for n in range(1, 60)
    )
    for text in (laughs, "[" * 100_000, "a: " + "[" * 100_000, " > ".join("a" * 20_000)):
        with pytest.raises(InputError, match="hierspark's limit"):
            read(text)
    monkeypatch.setattr(files, "MAX_BYTES", 10**6)
    with pytest.raises(InputError, match="1,000,000 bytes"):
        read(gzip.compress(bytes(10**7)))
    assert limits.MAX_NODES >= 3_000_000


def test_a_dag_with_countless_paths_is_read_and_matched():
    ladder = [
        [f"{side}{n}", f"{other}{n + 1}"] for n in range(200) for side in "ab" for other in "ab"
    ]
    taxonomy = read(json.dumps([{"parent": parent, "id": child} for parent, child in ladder]))
    path = " > ".join(f"{'ab'[n % 2]}{n}" for n in range(201))
    assert taxonomy.ids[LabelMatcher(taxonomy).match([path]).nodes].tolist() == ["a200"]
