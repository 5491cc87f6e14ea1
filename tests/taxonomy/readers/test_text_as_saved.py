import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierspark import InputError, Taxonomy
from hierspark.taxonomy.readers.delimited import rows_after
from hierspark.taxonomy.readers.tables.grid import Grid

PLAIN = 'child,parent,name\n01,,"Café, bar"\n011,01,NA\nNA,,None\n'


@pytest.mark.parametrize(
    "data",
    [
        PLAIN.encode(),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.replace("\n", "\r\n").encode("cp1252"),
        "Our taxonomy\n\n Name ;PARENT;Child\nCafé, bar;;01\n;;\nNA;01;011\nNone;;NA".encode(),
    ],
)
def test_ids_are_text_however_the_file_was_saved(tmp_path, data):
    (tmp_path / "t.csv").write_bytes(data)
    taxonomy = Taxonomy.read(tmp_path / "t.csv")
    assert taxonomy.ids.tolist() == ["ALL", "01", "011", "NA"]
    assert taxonomy.names.tolist() == ["ALL", "Café, bar", "NA", "None"]


def test_names_from_a_second_file(tmp_path):
    (tmp_path / "t.csv").write_text("child,parent\na,\nb,a\n")
    (tmp_path / "n.csv").write_text("node,name\nb,Bee\n")
    assert Taxonomy.read(tmp_path / "t.csv", names=tmp_path / "n.csv").path(1) == "a > Bee"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("child,parent\n,a\n", "line 2: the child is empty"),
        ("child,parent\na,\nb,a,c\n", "line 3: 3 cells under 2 headers"),
        ('child,parent\n"a,\nb,a\n', "double quotes"),
        ("child,parent\n", "no nodes"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        Taxonomy.read(tmp_path / "t.csv")


def test_a_markdown_fence_is_no_node(tmp_path):
    (tmp_path / "t.csv").write_text("```csv\nchild,parent\na,\nb,a\n```\n")
    assert Taxonomy.read(tmp_path / "t.csv").ids.tolist() == ["a", "b"]


CELLS = st.sampled_from(
    ["", " ", "a", " é ", '"a,b"', '""', '"a""b"', ' "a"', '"a"b', '"a\nb"', "'=1"]
)


@given(
    st.lists(st.lists(CELLS, min_size=2, max_size=2) | st.lists(CELLS, max_size=3), max_size=4),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_arrow_and_python_parse_alike(rows, line_end):
    text = line_end.join(["title", "x,y", *map(",".join, rows)])

    def outcome(parse):
        try:
            grid = parse()
        except InputError as error:
            return str(error)
        return grid.cells.to_pylist(), grid.lines.tolist()

    assert outcome(lambda: Grid.from_text("t", "xy", text, 2, ",")) == outcome(
        lambda: Grid.from_rows("t", "xy", rows_after(text, 2, ",", "t"))
    )
