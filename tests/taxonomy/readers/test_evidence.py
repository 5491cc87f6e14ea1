"""What is no taxonomy is refused, while ordinary outlines, paths and pairs are read."""

import inspect
import json
import textwrap

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from test_formats import edges, paths, read

from hierspark import InputError
from hierspark.taxonomy import graph, ordering
from hierspark.taxonomy.readers import detection

pytestmark = pytest.mark.filterwarnings("ignore::hierspark.HiersparkWarning")


def lines_of(*parts, min_size=4):
    """Make lists of lines, each from a template whose fields are drawn from `parts`."""
    templates, *fields = parts
    line = st.builds(str.format, st.sampled_from(templates), *fields)
    return st.lists(line, min_size=min_size, max_size=25)


WORD = st.sampled_from(
    ["parent", "code", "name", "id", "level", "path", "river", "stone", "garden", "paper", "and/or"]
)
NAME = st.sampled_from(["parent", "child", "node", "name", "path", "item", "total", "level"])
NUMBER = st.integers(10, 28)
INDENT = st.sampled_from(["", "", "  ", "    ", "\t"])
SENTENCES = [
    "The {} is near the {}, and we left it there.",
    "If you need a {} you should ask for the {} first.",
    "Chaque {} reste dans son {} pendant toute la saison.",
    "Ein {} steht, wie immer, neben dem {} am Fenster.",
    "Open Settings > {} > {} and then save your work.",
]
MARKUP = [
    "{0}<{1}>",
    "{0}</{1}>",
    '{0}<{1} id="{2}">{2}</{1}>',
    "{0}- [{1}](docs/{2}.md)",
    "{0}* `{1}` or **{2}**",
    "{0}\\section{{{1}}}",
]
CODE = [
    "{0}def {1}(self, {2}, id):",
    "{0}{1} = {2}.next",
    "{0}return {1} > {2}",
    "{0}if ({1} > {2}) {{",
    "{0}}}",
    "{0}{1}->{2}();",
    "{0}import {1}",
    "{0}cat ${1} > /tmp/{2}",
]
LOGS = [
    "2026-01-{0} 10:{0}:07,120 INFO {1} -> {2}",
    "26/01/{0} 09:15:{0} WARN {1}: no {2}",
    'host - - [{0}/Jan/2026:10:00:{0} +0000] "GET /{1}/{2} HTTP/1.1" 200',
    "ERROR: {1} > {2}",
    "\tat org.{1}.{2}(Main.java:{0})",
    "2026-01-{0}T10:00:00Z\t{1}\t{2}",
]


@given(lines_of(SENTENCES, WORD, WORD), st.integers(40, 200), INDENT, INDENT)
def test_prose_is_refused(sentences, width, first_indent, indent):
    paragraphs = (" ".join(sentences[start : start + 3]) for start in range(0, len(sentences), 3))
    indents = {"initial_indent": first_indent, "subsequent_indent": indent}
    with pytest.raises(InputError):
        read("\n\n".join(textwrap.fill(paragraph, width, **indents) for paragraph in paragraphs))


@pytest.mark.parametrize(
    "lines",
    [
        lines_of(MARKUP, INDENT, NAME, NAME),
        lines_of(CODE, INDENT, NAME, NAME),
        lines_of(LOGS, NUMBER, NAME, NAME),
    ],
    ids=["markup", "code", "logs"],
)
@given(data=st.data())
def test_markup_code_and_logs_are_refused(lines, data):
    with pytest.raises(InputError):
        read("\n".join(data.draw(lines)))


@given(st.sampled_from([graph, ordering, detection, textwrap]), st.integers(0, 120))
def test_any_part_of_a_real_program_is_refused(module, start):
    lines = [line for line in inspect.getsource(module).splitlines() if "#" not in line]
    with pytest.raises(InputError):
        read("\n".join(lines[start : start + 40]))


@pytest.mark.parametrize(
    ("text", "looks"),
    [
        ("<!DOCTYPE html>\n<html>\n<body>\n<h1>Not found</h1>\n</body>\n</html>\n", "a web page"),
        ('<?xml version="1.0"?>\n<Error><Code>NoSuchKey</Code></Error>\n', "XML but not RDF"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n", "Git LFS"),
        ("%PDF-1.7\n1 0 obj\n", "a PDF document"),
        ("404: Not Found", "a server's answer"),
        ('{"message": "Not Found", "status": 404}', "a server's answer"),
        ("server:\n  port: 80\n  debug: true\nlogging:\n  level: info\n", "settings"),
        ("debug: true\nverbose: true\ncolour: true\nquiet: false\n", "settings"),
        ('It rained, and we stayed in.\n"Later", she said, "it will clear".\n', "prose"),
        ("import os\n\ndef main():\n    print(os.name)\n    return 0\n", "source code"),
        ("10:00:01 start > load\n10:00:02 start > save\n", "a log"),
        ("text,label\nThe parcel was late.,post\nMy card was refused.,pay\nIt is still not here.,"
         "post\nI was charged two times.,pay\n", "prose"),
        ("colour,size\nred,5\nblue,7\n", "a table that starts 'colour', 'size'"),
        ("index,value\nseed,x\n" + "".join(f"{n},x{n}\n" for n in range(200)), "a table"),
    ],
)  # fmt: skip
def test_a_refusal_says_what_the_file_looks_like(text, looks):
    with pytest.raises(InputError, match=looks):
        read(text)


@pytest.mark.parametrize("format_name", ["paths", "outline", "codes", "json", "children"])
def test_a_failed_download_is_refused_whatever_the_format(format_name):
    with pytest.raises(InputError, match="a web page"):
        read("<html>\n<body>Bad gateway</body>\n</html>", format=format_name)


CATEGORY = st.sampled_from(
    [
        "Parent Guides", "Area Codes", "Arts & Crafts", "Food, Drink & Tobacco", "Men's Hats",
        "Oilseed (except Soybean) Farming", "C++", "Tools n.e.c.", "Größe 42", "食品", "dog_toys",
        "Bags, Cases, etc.", "Horses; live", "3D Printers", "What's New?",
    ]
)  # fmt: skip


@st.composite
def trees(draw):
    """Draw the paths of a tree's nodes, parents first, with distinct names."""
    names = draw(st.lists(CATEGORY, min_size=6, unique=True))
    all_paths = [(names[0],), *((names[0], name) for name in names[1:4])]
    for name in names[4:]:
        all_paths.append((*draw(st.sampled_from(all_paths[:4])), name))
    return sorted(all_paths)


def nest(tree, above=()):
    return {path[-1]: nest(tree, path) for path in tree if path[:-1] == above}


WRITERS = {
    "arrows": lambda tree: "\n".join(map(" > ".join, tree)),
    "bare arrows": lambda tree: "\n".join(map(">".join, tree)),
    "slashes": lambda tree: "\n".join(map("/".join, tree)),
    "ids and paths": lambda tree: "\n".join(f"{n} - {' > '.join(p)}" for n, p in enumerate(tree)),
    "outline": lambda tree: "\n".join("  " * (len(path) - 1) + path[-1] for path in tree),
    "bullets": lambda tree: "\n".join("\t" * (len(path) - 1) + f"- {path[-1]}" for path in tree),
    "pairs": lambda tree: "\n".join("\t".join(path[-2:]) for path in tree[1:]),
    "json": lambda tree: json.dumps(nest(tree)),
    "yaml": lambda tree: yaml.safe_dump(nest(tree), allow_unicode=True),
}


@pytest.mark.parametrize("kind", WRITERS)
@given(tree=trees())
def test_ordinary_names_are_read_in_every_permissive_format(kind, tree):
    expected = " ".join(sorted("/".join(path) for path in tree[1:]))
    assert paths(read(WRITERS[kind](tree))) == expected


@pytest.mark.parametrize(
    ("text", "format_name", "nodes"),
    [
        ("Help\n  My order is late.\n  I want to send it back.\n", "outline", 3),
        ('{"Music": {"Jazz": "Bebop", "Rock": "Punk"}}', "json", 5),
        ('{"oak": "tree", "cod": "fish"}', "child-parent", 5),
        ("id,name,colour\n1,Oak,red\n2,Elm,red\n", "paths", 3),
    ],
)
def test_the_format_overrules_a_lack_of_evidence(text, format_name, nodes):
    with pytest.raises(InputError, match=format_name):
        read(text)
    assert len(read(text, format=format_name)) == nodes


def test_a_row_of_data_is_no_header_for_having_a_word_of_one():
    text = "A1,Books\nA11,Parent guides\nA12,Area codes\nA2,Toys\nA21,Balls\n"
    assert edges(read(text)) == {"ALL>A1", "ALL>A2", "A1>A11", "A1>A12", "A2>A21"}
