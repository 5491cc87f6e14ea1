"""OBO files: which links are parents, where former ids lead, and the texts of terms."""

import pytest
from support.rdf import edges, meaning

from hierspark import InputError, Taxonomy

TERMS = r"""format-version: 1.2

[Term]
id: X:1
name: top

[Term]
id: X:2
name: two
alt_id: X:20
def: "The \"second\" term,\nof two." [PMID:1, url:http\://example.org] {source="x"}
synonym: "pair" EXACT []
synonym: "couple {of}" RELATED layperson [X:1] ! a comment
exact_synonym: "duo" []
is_a: X:1 {source="q"} ! top
"""


def read(*stanzas, **options):
    text = TERMS + "".join("\n[Term]\n" + stanza.replace("; ", "\n") for stanza in stanzas)
    return Taxonomy.read(text.encode(), **options)


def test_synonyms_and_definitions_are_kept():
    taxonomy = read('id: X:3; is_obsolete: true; def: "Gone." []')
    assert dict(taxonomy.synonyms) == {"X:2": ("pair", "couple {of}", "duo")}
    assert dict(taxonomy.descriptions) == {"X:2": ('The "second" term, of two.',)}


@pytest.mark.parametrize("relation", ["part_of", "BFO:0000050", "OBO_REL:part_of"])
def test_part_of_has_several_ids(relation):
    term = f"id: X:3; is_a: X:1; relationship: {relation} X:2 ! two; relationship: has_part X:1"
    assert edges(read(term)) == {"X:1>X:2", "X:1>X:3"}
    assert edges(read(term, part_of=True)) == {"X:1>X:2", "X:1>X:3", "X:2>X:3"}


@pytest.mark.parametrize("link", ["is_a: X:2", "relationship: part_of X:2"])
@pytest.mark.parametrize(
    "qualifiers",
    [
        'gci_relation="part_of", gci_filler="T:1"',
        'note="so!", gci_filler="T:1", gci_relation="R:1"',
    ],
)
def test_a_link_that_holds_only_in_some_context_is_no_parent(link, qualifiers):
    taxonomy = read(f"id: X:3; is_a: X:1; {link} {{{qualifiers}}} ! two", part_of=True)
    assert edges(taxonomy) == {"X:1>X:2", "X:1>X:3"}


@pytest.mark.parametrize(
    ("third", "fourth", "expected"),
    [
        ("replaced_by: X:2 ! two", "", "X:2"),
        ("replaced_by: X:20", "", "X:2"),
        ("replaced_by: X:4", "replaced_by: X:2", "X:2"),
        ("replaced_by: X:4; replaced_by: X:2", "replaced_by: X:2", "X:2"),
        ("consider: X:2", "", "obsolete; consider X:2"),
        ("consider: X:4", "replaced_by: X:2", "obsolete; consider X:2"),
        ("replaced_by: X:4", "consider: X:2", "obsolete; consider X:2"),
        ("replaced_by: X:2; replaced_by: X:1", "", "obsolete; consider X:1, X:2"),
        ("replaced_by: X:2; replaced_by: Y:1", "", "obsolete; consider X:2"),
        ("replaced_by: Y:1", "", "obsolete; replaced by Y:1, not in the taxonomy"),
        ("replaced_by: X:4", "replaced_by: X:3", "obsolete, with no replacement"),
        ("", "", "obsolete, with no replacement"),
    ],
)
def test_an_obsolete_term_leads_to_its_replacement(third, fourth, expected):
    taxonomy = read(
        f"id: X:3; alt_id: X:30; is_obsolete: true; {third}",
        f"id: X:4; is_obsolete: true; {fourth}",
    )
    assert edges(taxonomy) == {"X:1>X:2"}
    assert meaning(taxonomy, "X:3") == expected
    assert meaning(taxonomy, "X:30").startswith(expected.partition(",")[0])


def test_a_merged_term_leads_to_the_term_that_has_its_id():
    assert meaning(read("id: X:20; is_obsolete: true"), "X:20") == "X:2"


def test_a_method_says_that_an_id_is_obsolete():
    with pytest.raises(InputError, match=r"^'X:3' is obsolete; consider X:2\. Pass"):
        read("id: X:3; is_obsolete: true; consider: X:2").index("X:3")
