"""The `taxonomy` job describes, audits, compares and exports a taxonomy."""

import subprocess
import sys

import numpy as np
import pytest

from hierspark import Taxonomy
from hierspark.cli.main import run_command
from hierspark.labels.audit import Audit
from hierspark.labels.marginals import Marginals
from hierspark.report.taxonomy import audit
from hierspark.taxonomy.label_map import read_label_map

# Nodes and depth, with any added root; counted apart from hierspark, by a script for each file.
PUBLISHED = {
    "audioset_ontology.json": (633, 6),
    "bgc_hiearchy.json": (153, 4),
    "clef_cat_hier.txt": (97, 3),
    "google_taxonomy-with-ids.en-US.txt": (5596, 7),
    "goslim_generic.obo": (142, 3),
    "harmonized-system.csv": (6940, 3),
    "iab_Content_Taxonomy_3.1.tsv": (705, 4),
    "naics_2-6_digit_2022_Codes.xlsx": (2126, 5),
    "naics_2-digit_2012_Codes.txt": (2210, 5),
    "rcv1.taxonomy": (104, 4),
    "rcv1.topics.hier.orig": (104, 4),
    "shopify_categories.txt": (10596, 8),
}


@pytest.fixture
def taxonomy_job(capsys):
    def run(*arguments, expect=0):
        assert run_command(["taxonomy", *map(str, arguments)]) == expect
        return "".join(capsys.readouterr())

    return run


@pytest.mark.filterwarnings("ignore::hierspark.HiersparkWarning")
@pytest.mark.parametrize("name", PUBLISHED)
def test_a_publishers_file_needs_no_flags_and_survives_export(taxonomy_job, data, tmp_path, name):
    taxonomy = Taxonomy.read(data / "taxonomies" / name)
    assert (len(taxonomy), taxonomy.depth.max()) == PUBLISHED[name]
    said = taxonomy_job(data / "taxonomies" / name, "--export", tmp_path / "t.csv")
    again = Taxonomy.read(tmp_path / "t.csv")
    assert again.fingerprint == taxonomy.fingerprint in said
    assert (again.names == taxonomy.names).all()


def test_an_export_holds_no_formula_and_replaces_nothing_unasked(taxonomy_job, tmp_path):
    source, export = tmp_path / "t.json", tmp_path / "t.csv"
    source.write_text('{"=1+1": {"\'@a": {}, "-5": {}, "x,\\"y\\"\\n<b>": {}}}')
    taxonomy_job(source, "--export", export)
    assert "\n'=1+1,,'=1+1" in export.read_text()
    assert Taxonomy.read(export).ids.tolist() == Taxonomy.read(source).ids.tolist()
    assert "--overwrite" in taxonomy_job(source, "--export", export, expect=2)
    assert "an input" in taxonomy_job(export, "--export", export, "--overwrite", expect=2)


def test_a_diff_and_the_tree_need_no_spark(tmp_path):
    (tmp_path / "old.csv").write_text("id,parent,name\nr,,R\na,r,A\nb,r,B\nc,a,C\nd,a,D\ne,a,E\n")
    (tmp_path / "new.csv").write_text("id,parent,name\nr,,R\na,r,A\nb,r,Bee\nc,b,C\nf,a,F\n5,a,E\n")
    script = "import sys, hierspark.cli.main as m; m.main(); assert 'pyspark' not in sys.modules"
    command = [
        sys.executable,
        "-c",
        script,
        "taxonomy",
        tmp_path / "new.csv",
        "--diff",
        tmp_path / "old.csv",
    ]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "└─ b  Bee\n   └─ c  C" in said
    assert said.partition("Added")[2].split("\n") == [
        *(": 1", "  f  F, under a", "Removed: 1", "  d  D, from a", "Renamed: 1", "  b: B -> Bee"),
        *("Moved: 1", "  c: from a to b", "Same name, new id: 1", "  e -> 5", ""),
    ]


def test_the_audit_finds_weak_lopsided_empty_and_rare_nodes():
    taxonomy = Taxonomy.read(b"weak/a/1\nweak/b\nlop/c\nlop/d\neven/e\neven/f\nnone/g\nnone/h\n")
    rows = {
        "weak > a > 1": 999,
        "weak > b": 1,
        "lop > c": 920,
        "lop > d": 80,
        "even > e": 5000,
        "even > f": 5000,
    }
    marginals = Marginals.from_counts(
        taxonomy, np.array([rows.get(node, 0) for node in taxonomy.ids])
    )
    assert Audit.of(marginals).information[taxonomy.index("even")] == pytest.approx(
        np.log(2), abs=1e-3
    )
    sections = [part.split("\n")[2:] for part in audit(marginals, 8).split("\n\n")]
    assert [[line.split()[0] for line in part] for part in sections] == [
        ["weak"],
        ["lop"],
        ["none"],
        ["b"],
    ]


def test_a_label_map_follows_retired_ids_but_not_current_ones():
    taxonomy = Taxonomy.from_edges([("b", None), ("c", None)])
    text = "New ID;Old ID\nb;a\nc;b\nz;y\nc;z\n;gone\n"
    assert read_label_map(text, "f", taxonomy) == {
        "a": "b",
        "b": "c",
        "y": "c",
        "z": "c",
        "gone": None,
    }
    for bad, cause in (("a,b\na,c\n", "more than one"), ("old,new\na,typo\n", "'typo'")):
        with pytest.raises(ValueError, match=cause):
            read_label_map(bad, "f", taxonomy)
