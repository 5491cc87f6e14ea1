"""NCBI's taxonomy dump, as files, a folder or an archive."""

import shutil

import pytest
from test_formats import edges

from hierspark import InputError, Taxonomy

pytestmark = pytest.mark.filterwarnings("error::hierspark.HiersparkWarning")

FILES = {
    "citations.dmp": [(5, "A paper", 0)],
    "merged.dmp": [(12, 31), (13, 99)],
    "names.dmp": [
        (1, "all", "", "synonym"),
        (1, "root", "", "scientific name"),
        (20, '"Green" plants', "", "scientific name"),
        (31, "Quercus L., 1753", "", "authority"),
        (31, "oaks", "", "genbank common name"),
        (31, "Quercus", "Quercus <plant>", "scientific name"),
    ],
    "nodes.dmp": [(1, 1, "no rank", "", 8), (20, 1, "kingdom", "", 9), (31, 20, "genus", "", 9)],
}


@pytest.fixture
def dump(tmp_path):
    folder = tmp_path / "taxdump"
    folder.mkdir()
    for name, rows in FILES.items():
        (folder / name).write_text("".join("\t|\t".join(map(str, row)) + "\t|\n" for row in rows))
    return folder


@pytest.mark.parametrize("form", ["files", "folder", "gztar", "zip"])
def test_the_dump_is_read_with_its_names(dump, form):
    if form == "files":
        taxonomy = Taxonomy.read(dump / "nodes.dmp", names=dump / "names.dmp")
    else:
        source = dump if form == "folder" else shutil.make_archive(str(dump), form, dump)
        taxonomy = Taxonomy.read(source)
        assert taxonomy.aliases == {"12": "31"}
    assert edges(taxonomy) == {"1>20", "20>31"}
    assert taxonomy.path("31") == 'root > "Green" plants > Quercus'
    assert taxonomy.synonyms == {"1": ("all",), "31": ("oaks",)}


@pytest.mark.parametrize("name", ["names.dmp", "merged.dmp", "citations.dmp"])
def test_the_other_files_are_no_taxonomy(dump, name):
    with pytest.raises(InputError, match=r"not a taxonomy.*nodes\.dmp"):
        Taxonomy.read(dump / name)


def test_a_file_that_was_cut_short_is_refused(dump):
    with pytest.raises(InputError, match="cut short"):
        Taxonomy.read((dump / "nodes.dmp").read_bytes()[:-12])
