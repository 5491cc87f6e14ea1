"""Whatever a file holds, a reader gives its result or hierspark's own error."""

import gzip
import io
import time
import typing
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_formats import OBO, workbook

from hierspark import InputError, Taxonomy
from hierspark.io.csv_layout import find_layout
from hierspark.io.csv_rows import read_part, survey_part
from hierspark.io.libsvm_rows import is_libsvm, read_libsvm
from hierspark.io.read_options import ReadOptions
from hierspark.io.text_parts import TextPart
from hierspark.options.taxonomy import Format
from hierspark.taxonomy.export import to_csv
from hierspark.taxonomy.label_map import read_label_map

pytestmark = pytest.mark.filterwarnings("ignore::hierspark.HiersparkWarning")

EDGES = b"child,parent,name\nr,,R\na,r,A\nb,r,B\nx,a,X\n"
SAMPLES = {
    "edges": EDGES,
    "bare": b"0 1\n0 2\n1 3\n1 4\n",
    "keyed": b"parent: None child: r\nparent: r child: a child-description: A\n",
    "children": b"r\ta\tb\tc\na\tx\n",
    "paths": b"# v\n1 - A\n2 - A > B\n3 - A > B > C\n",
    "levels": b"id,Level 1,Level 2 code,Level 2 name\n1,A,,\n2,A,7,B\n,,8,C\n",
    "codes": b"Code\tTitle\n11\tA\n111\tB\n31-33\tC\n311\tD\n1.1.\tE\n",
    "nested": b'{"A": {"B": ["C", {"D": null}]}, "E": 1}',
    "records": b'[{"id": 1, "name": "A", "children": [{"id": 2, "children": ["x"]}]}]',
    "linked": b'[{"id": "r", "child_ids": ["a"]}, {"id": "a", "child_ids": []}]',
    "yaml": b"A: &a\n  B: [C, D]\nE:\n  <<: *a\n  F: ~\n",
    "graph": b'{"nodes": [{"id": 1}, {"id": 2}, 3], "links": [[1, 2], {"source": 1, "target": 3}]}',
    "obo graphs": b'{"graphs": [{"nodes": [{"id": "k:a", "lbl": "A", "meta": {"synonyms": []}}], '
    b'"edges": [{"sub": "k:a", "pred": "is_a", "obj": "k:r"}]}]}',
    "ncbi": b"1\t|\t1\t|\tno rank\t|\n2\t|\t1\t|\tgenus\t|\n",
    "obo": OBO.encode(),
    "arff": b"@relation t\n@attribute class hierarchical a,a/b\n@data\n",
    "gzip": gzip.compress(EDGES, mtime=0),
    "xlsx": workbook(one=[["child", "parent"], ["a", "r"]]),
    "parquet": pd.read_csv(io.BytesIO(EDGES)).to_parquet(),
}
PIECES = st.binary(max_size=3) | st.sampled_from(
    [bytes([byte]) for byte in b",;\t\n\r\"'[]{}:>-#*&|/ 01"]
    + [b"null", b"parent", b"children", b"\\ud800", b" > ", b"[]", b"{}", b"\xff\xfe"]
)


@st.composite
def damaged(draw, sample):
    data = bytearray(sample)
    for _ in range(draw(st.integers(0, 5))):
        position = draw(st.integers(0, len(data)))
        data[position : position + draw(st.sampled_from([0, 1, 1, 4, 40]))] = draw(PIECES)
    return bytes(data)


def check(data, **options):
    with suppress(InputError):
        taxonomy = Taxonomy.read(data, **options)
        assert (taxonomy.parent[1:] < range(1, len(taxonomy))).all()
        return taxonomy


@pytest.mark.parametrize("kind", SAMPLES)
@given(data=st.data(), format_name=st.none() | st.none() | st.sampled_from(typing.get_args(Format)))
def test_a_damaged_taxonomy(kind, data, format_name):
    if taxonomy := check(data.draw(damaged(SAMPLES[kind])), format=format_name):
        again = Taxonomy.read(to_csv(taxonomy))
        assert again.fingerprint == taxonomy.fingerprint


@settings(max_examples=300)
@given(st.lists(PIECES, max_size=20).map(b"".join))
def test_noise(data):
    check(data)


@pytest.mark.parametrize(
    "data",
    [
        b"parent: a child: b\nparent:" + b" " * 300_000 + b"x",
        b"code,name\n"
        + b"".join(b"1%s%d0,x\n" % (b"0" * 3990, position) for position in range(100, 200)),
    ],
    ids=["spaces", "zeros"],
)
def test_long_runs_are_not_searched_again_and_again(data):
    start = time.process_time()
    check(data)
    assert time.process_time() - start < 5


def test_an_id_may_hold_the_mark_that_joins_lists():
    assert list(check(b"child,parent\na\x1fb,\nc,a\x1fb\n").ids) == ["a\x1fb", "c"]


def test_rows_that_only_look_like_something_else():
    assert not is_libsvm("text\nmeet at 10:30\nleave at 11:45\n")
    with pytest.raises(InputError, match="line ends"):
        find_layout("a," * 200_000, "f", ReadOptions())


@given(damaged(b'title\nid;text;label\n1;"a\nb";x\n2;1,5;y\n'))
def test_damaged_rows(data):
    with suppress(InputError):
        part, options = TextPart.whole(data, "f"), ReadOptions(("id", "label"), ("label",))
        names = survey_part(part, options)[0].columns
        assert all(len(batch) == len(names) for batch in read_part(part, names, options))


@given(damaged(b"1, 2 3:0.5 7:1e2 # c\n+1 qid:3 1:1\n 4:1\nold,new\n"))
def test_damaged_libsvm_lines_and_label_maps(data):
    text = data.decode(errors="replace")
    with suppress(InputError):
        chosen, labels, features = read_libsvm(pa.array(text.split("\n")[:3]))
        assert len(chosen) == len(labels) == features.shape[0]
    with suppress(InputError):
        assert None not in read_label_map(text, "f", Taxonomy.read(EDGES))
