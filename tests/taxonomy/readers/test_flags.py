"""For every format, each flag changes the result or is refused."""

import json
from dataclasses import fields, replace
from typing import get_args

import pytest
from test_formats import OBO, read, workbook

from hierspark import InputError
from hierspark.options.taxonomy import Format, TaxonomyOptions
from hierspark.taxonomy.readers import detection

pytestmark = pytest.mark.filterwarnings("ignore::hierspark.HiersparkWarning")

SKOS = "http://www.w3.org/2004/02/skos/core#"
# Each sample, with the values of --taxonomy-format that describe it. All have the parent `r`.
SAMPLES = [
    ("1\t|\t1\t|\tno rank\t|\n2\t|\t1\t|\tgenus\t|\n", "edges"),
    (f"<http://k/a> <{SKOS}broader> <http://k/r> .\n", "skos"),
    (OBO, "obo"),
    ("@relation t\n@attribute class hierarchical r,r/a\n@data\n", "arff"),
    ("parent: r child: a\n", "edges"),
    ("<http://k/a>\tOaks\n<http://k/b>\tElms\n", ""),
    ("r > a\nr > b\n", "paths"),
    ("r\n  a\n  b\n", "outline"),
    ('{"graphs": [{"nodes": [{"id": "k:a"}, {"id": "k:r"}], "edges": [{"sub": "k:a", "pred": '
     '"is_a", "obj": "k:r"}]}]}', "json yaml edges"),
    (json.dumps({"nodes": list("rab"), "links": [["r", "a"], ["r", "b"]]}),
     "json yaml edges parent-child"),
    ('{"id": "r", "children": [{"id": "a"}]}', "json yaml"),
    ('{"r": ["a", "b"], "a": ["x"]}', "json yaml edges parent-child children"),
    ("r:\n  a: []\n  b: []\n", "yaml"),
    ('[{"id": "r", "children": ["a"]}, {"id": "a", "children": []}]', "json yaml edges children"),
    ("id,parent\na,r\nb,r\n", "edges child-parent"),
    (workbook(one=[["id", "parent"], ["a", "r"]]), "edges child-parent"),
    ("r\ta\tb\na\tx\n", "children"),
    ("1,Cooks,\n,17,Bakers\n,18,Chefs\n", "levels"),
    ("L1,L2\nr,a\nr,b\n", "levels"),
    ("id,path\n1,r > a\n2,r > b\n", "paths"),
    ("r,,\nr,a,\nr,a,x\n", "levels"),
    ("code,title\n1,A\n11,B\n", "codes"),
    ("r a\nr b\na x\n", "edges parent-child children"),
    ("A1 Trees\nA11 Oaks\n", "codes"),
    ("id,name\n1,r/a\n2,r/b\n", "paths"),
]  # fmt: skip
# Values that no sample has, or that must change it.
VALUES = {
    "id_col": "absent",
    "parent_col": "absent",
    "name_col": "absent",
    "path_col": "absent",
    "level_cols": "absent,missing",
    "null": "r",
    "sheet": "absent",
    "language": "de",
    "path_separator": "a",
    "part_of": True,
}
each_sample = pytest.mark.parametrize(("data", "formats"), SAMPLES, ids=range(len(SAMPLES)))


def outcome(data, **options):
    try:
        taxonomy = read(data, **options)
    except InputError:
        return None
    return taxonomy.fingerprint, list(taxonomy.names)


def test_the_matrix_has_every_flag_and_every_format(monkeypatch):
    flags = {field.name.removeprefix("taxonomy_") for field in fields(TaxonomyOptions)}
    assert flags - VALUES.keys() == {"format", "names", "encoding"}  # which all formats use
    unread = set(range(len(detection.FORMATS)))

    def noting(position, entry):
        return replace(entry, read=lambda *args: unread.discard(position) or entry.read(*args))

    formats = [noting(*numbered) for numbered in enumerate(detection.FORMATS)]
    monkeypatch.setattr(detection, "FORMATS", formats)
    assert all(outcome(data) for data, _ in SAMPLES)
    outcome("<html>"), outcome("a: []", format="yaml"), outcome("a b", format="parent-child")
    assert unread == set()


@each_sample
def test_a_flag_is_used_or_refused(data, formats):
    plain = outcome(data)
    ignored = {name for name, value in VALUES.items() if outcome(data, **{name: value}) == plain}
    assert ignored == ({"part_of"} if "graphs" in str(data) else set())  # it has no such edges


@each_sample
def test_a_format_is_used_or_refused(data, formats):
    plain = outcome(data)
    agreeing = {name for name in get_args(Format) if outcome(data, format=name) == plain}
    assert agreeing == set(formats.split())


@each_sample
def test_names_apply_to_every_format(data, formats, tmp_path):
    (tmp_path / "n.csv").write_text(f"node,name\n{read(data).ids[-1]},Last\n")
    assert read(data, names=tmp_path / "n.csv").names[-1] == "Last"


def test_a_refusal_names_the_flag_and_the_format():
    with pytest.raises(InputError, match=r"read as an indented outline.*`null` does not apply"):
        read("r\n  a\n", null="0")
