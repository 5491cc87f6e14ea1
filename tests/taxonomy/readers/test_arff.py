"""Clus ARFF, with no Spark."""

import gzip

import numpy as np
import pytest

from hierspark import Taxonomy
from hierspark.errors import InputError
from hierspark.io.arff_rows import feature_names, read_rows
from hierspark.taxonomy.readers.arff import Arff

HEADER = """% Birds
@relation 'of prey'

@attribute "wing span" REAL  % in cm
@attribute beak{ long, 'it\\'s, 5 %', '?' }
@attribute ring key
@attribute class hierarchical 01/02/03, 01,02
@data
"""
NAN = float("nan")


def rows_of(text):
    (batch,) = read_rows(Arff.parse(text.encode(), "f.arff"), "f")
    return [column.to_pylist() for column in batch]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_dense_rows(newline):
    text = HEADER + "1.5, 'it\\'s, 5 %' ,r1,01/02 @ 02\n% none\n?,?,?,?\n-2e1,'?',\"a,b\",02 % ok"
    ids, features, labels, ring_keys = rows_of(text.replace("\n", newline))
    assert ids == ["f:1", "f:2", "f:3"]
    np.testing.assert_equal(features, [[1.5, 0, 1, 0], [NAN] * 4, [-20, 0, 0, 1]])
    assert labels == [["01/02", "02"], None, ["02"]]
    assert ring_keys == ["r1", None, "a,b"]
    names = feature_names(Arff.parse(text.encode(), "f").attributes)
    assert names == ["wing span", "beak=long", "beak=it's, 5 %", "beak=?"]


@pytest.mark.parametrize("first", [0, 1])
def test_sparse_rows_count_from_zero_or_one(first):
    rows = f"{{{first} 4, {first + 3} 02}}\n{{{first + 1} 'it\\'s, 5 %',{first + 3} 01@02}}"
    _, features, labels, _ = rows_of(HEADER + rows)
    assert features == [[4, 1, 0, 0], [0, 0, 1, 0]]
    assert labels == [["02"], ["01", "02"]]


def test_paths_give_a_tree_and_edges_a_dag(tmp_path):
    tree, dag = tmp_path / "tree.ARFF.gz", tmp_path / "dag.arff"
    tree.write_bytes(gzip.compress(HEADER.encode("utf-16")))
    assert Taxonomy.read(tree).ids.tolist() == ["ALL", "01", "01/02", "01/02/03", "02"]
    dag.write_text("@ATTRIBUTE class hierarchical a/c,root/a,root/b,b/c\n@DATA\nc@root/b")
    assert Taxonomy.read(dag) == Taxonomy.from_edges(
        [("a", "root"), ("b", "root"), ("c", "a"), ("c", "b")]
    )
    assert rows_of(dag.read_text())[2] == [["c", "b"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,long,r,02\n1,5,long,r,02", "line 10: 5 value.* for 4 attributes"),
        (HEADER + "1,long,r,02\n\ntall,long,r,02", "line 11: 'wing span' is 'tall'"),
        (HEADER + "inf,long,r,02", "not a finite number"),
        (HEADER + "1,bent,r,02", "line 9: 'beak' is 'bent', not one of 'long'"),
        (HEADER + "1,'long,r,02", "line 9: a quote is not closed"),
        (HEADER + "{0 1, 0 2}", "line 9: '0 2' is not 'index value'"),
        (HEADER + "{0 1, 3 02", "line 9: a sparse row must end"),
        (HEADER.replace("REAL", "colour"), "line 4: 'wing span' has the unknown type"),
        (HEADER.replace("'?'", "long"), "line 5: 'beak' lists the value 'long' 2 times"),
        (HEADER.replace("01,02", "01//2"), "line 7: the class '01//2'"),
        (HEADER.replace("@data", "1,long,r,02"), "line 8: expected '@ATTRIBUTE"),
        (HEADER.replace("@data", ""), "no @DATA"),
        (HEADER.replace("hierarchical", "string"), "0 attributes of the type hierarchical"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(text, message):
    with pytest.raises(InputError, match=f"f.arff.*{message}"):
        rows_of(text)


def test_a_cut_gzip_file_is_refused():
    with pytest.raises(InputError, match="damaged file"):
        Arff.parse(gzip.compress(HEADER.encode())[:-20], "f")
