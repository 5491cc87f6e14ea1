"""Which resources of an RDF file are categories, where they stand, and what they are called."""

import random

import pytest
from support.rdf import EX, FOOD, FOOD_EDGES, edges, meaning, turtle

from hierspark import HiersparkWarning, InputError

pytestmark = pytest.mark.filterwarnings("error::hierspark.HiersparkWarning")

CELL = """
obo:X_1 a owl:Class ; rdfs:label "cell" ; rdfs:subClassOf owl:Thing .
obo:X_2 a owl:Class ; rdfs:label "organelle" ; oio:hasAlternativeId "X:8" ;
    obo:IAO_0000115 "A part of a cell." ; rdfs:comment "Ask the editor." ;
    oio:hasExactSynonym "little organ" ;
    rdfs:subClassOf
    [ a owl:Restriction ; owl:onProperty obo:BFO_0000050 ; owl:someValuesFrom obo:X_1 ] .
obo:X_3 a owl:Class ; rdfs:label "nucleus" ; rdfs:subClassOf obo:X_2 ,
    [ a owl:Restriction ; owl:onProperty obo:BFO_0000051 ; owl:someValuesFrom obo:X_1 ] ,
    [ a owl:Class ; owl:unionOf ( obo:X_1 obo:X_2 ) ] .
obo:X_4 a owl:Class ; owl:deprecated true ; obo:IAO_0100001 "X:3" .
obo:X_5 a owl:Class ; rdfs:subClassOf oio:ObsoleteClass ; oio:consider "X:2" .
obo:BFO_0000050 a owl:ObjectProperty ; rdfs:label "part of" .
obo:old a owl:ObjectProperty ; owl:deprecated true .
[ a owl:Class ; owl:intersectionOf ( obo:X_1 obo:X_3 ) ; rdfs:subClassOf obo:X_2 ] .
[ a owl:Axiom ; owl:annotatedSource obo:X_3 ; rdfs:label "a note" ] .
:sample a owl:NamedIndividual, obo:X_1 ; rdfs:label "sample" .
"""


def test_only_named_classes_are_categories():
    taxonomy = turtle(CELL)
    assert edges(taxonomy) == {"ALL>obo:X_1", "ALL>obo:X_2", "obo:X_2>obo:X_3"}
    assert edges(turtle(CELL, part_of=True)) == {"obo:X_1>obo:X_2", "obo:X_2>obo:X_3"}
    assert list(taxonomy.synonyms.values()) == [("little organ",)]
    assert list(taxonomy.descriptions.values()) == [("A part of a cell.",)]
    assert [meaning(taxonomy, label) for label in ("X:2", "X_2", "X:8", "X:4", "X:5")] == [
        *["obo:X_2"] * 3,
        "obo:X_3",
        "obsolete; consider obo:X_2",
    ]


def test_schemes_collections_and_the_vocabulary_itself_are_not_categories():
    groupings = """
    :Domain a owl:Class ; rdfs:subClassOf skos:ConceptScheme .
    :domain a :Domain ; skos:prefLabel "Domain"@en ; skos:narrower :food .
    :food skos:broader :scheme .
    :level1 skos:prefLabel "Level 1"@en ; skos:inScheme :scheme ; skos:member :fruit, :bread .
    :list a skos:OrderedCollection ; skos:prefLabel "List"@en ; skos:memberList ( :pear ) .
    """
    assert edges(turtle(FOOD + groupings)) == FOOD_EDGES


def test_a_collection_between_concepts_is_stepped_over():
    rye = """:bread skos:narrower :by_grain . :by_grain a skos:Collection ; skos:member :rye .
    :rye a skos:Concept ."""
    assert edges(turtle(FOOD + rye)) == FOOD_EDGES | {"bread>rye"}


@pytest.mark.parametrize(
    "statements",
    [
        ":b skos:broader :a . :c skos:broader :b .",
        ":a skos:narrower :b . :b skos:narrower :c .",
        ":b skos:broaderTransitive :a . :c skos:broaderTransitive :a, :b, :c .",
        ":b skos:broader :a . :c skos:broader :b ; skos:broaderTransitive :a, :b .",
        ":b other:broader :a . :c <https://www.w3.org/2004/02/skos/core#broader> :b .",
        ":b skos:broader :a ; skos:related :x . :c skos:broader :b ; skos:broadMatch other:y .",
        ":a rdfs:subClassOf rdfs:Resource . :b rdfs:subClassOf :a . :c rdfs:subClassOf :b .",
    ],
)
def test_ways_to_state_a_hierarchy(statements):
    assert edges(turtle(statements)) == {"a>b", "b>c"}


def test_the_larger_of_two_hierarchies_is_read_unless_the_format_is_set():
    both = FOOD + ":Y rdfs:subClassOf :X ."
    with pytest.warns(HiersparkWarning, match="2 OWL or RDFS classes instead"):
        assert edges(turtle(both)) == FOOD_EDGES
    assert edges(turtle(both, format="owl")) == {"X>Y"}
    with pytest.raises(InputError, match="has no SKOS concepts"):
        turtle(CELL, format="skos")
    with pytest.raises(InputError, match="no part_of"):
        turtle(FOOD, part_of=True)


def test_a_parent_outside_the_file_becomes_a_top_node():
    with pytest.warns(HiersparkWarning, match="1 node.* no type and no name: '.*other#goods'"):
        taxonomy = turtle(FOOD + ":food skos:broader other:goods .")
    assert edges(taxonomy) == FOOD_EDGES | {"other:goods>food"}


def test_concepts_without_links_give_a_warning():
    with pytest.warns(HiersparkWarning, match="flat"):
        assert edges(turtle(":a a skos:Concept . :b a skos:Concept .")) == {"ALL>a", "ALL>b"}


@pytest.mark.parametrize(
    ("link", "warning"),
    [
        (":food skos:broader :pear .", "1 cycle.*food' -> .*pear' -> .*fruit' -> .*food'"),
        (":pear skos:narrower :fruit .", "1 cycle.*fruit' -> .*pear' -> .*fruit'"),
        (":pear skos:broader :pear .", "their own parent.*pear"),
    ],
)
def test_the_link_that_closes_a_cycle_is_left_out(link, warning):
    with pytest.warns(HiersparkWarning, match=warning):
        assert edges(turtle(FOOD + link)) == FOOD_EDGES


@pytest.mark.usefixtures("recwarn")  # which allows warnings
@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_statements_does_not_matter(seed):
    draw = random.Random(seed)
    objects = {"skos:broader": ":c{}", "skos:prefLabel": '"{}"@en', "skos:altLabel": '"{}"'}
    statements = [
        f":c{draw.randrange(12)} {predicate} {value.format(draw.randrange(12))} ."
        for predicate, value in list(objects.items()) * 20
    ]
    first, second = (turtle("\n".join(draw.sample(statements, 60))) for _ in range(2))
    assert first == second
    assert (first.names.tolist(), first.synonyms) == (second.names.tolist(), second.synonyms)


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        (":old a skos:Concept ; owl:deprecated true ; dct:isReplacedBy :pear .", "pear"),
        (":old dct:isReplacedBy :older . :older dct:isReplacedBy :pear .", "pear"),
        (":pear dct:replaces :old .", "pear"),
        (":old a skos:Concept ; owl:deprecated true . :pear dct:replaces :old .", "pear"),
        (":old dct:isReplacedBy :pear, :bread .", "obsolete; consider bread, pear"),
        (":old dct:isReplacedBy :pear, other:x .", "obsolete; consider pear"),
        (":old skos:broader :food ; owl:deprecated 1 .", "obsolete, with no replacement"),
        (
            ":old a skos:Concept ; owl:deprecated true ; dct:isReplacedBy other:x .",
            "obsolete; replaced by other:x, not in the taxonomy",
        ),
        (
            ":old a skos:Concept ; owl:deprecated true ; dct:isReplacedBy :older ."
            ":older a skos:Concept ; owl:deprecated true ; dct:isReplacedBy :old .",
            "obsolete, with no replacement",
        ),
        (
            ":old a skos:Concept ; <http://publications.europa.eu/ontology/euvoc#status> "
            "<http://example.org/status/DEPRECATED> .",
            "obsolete, with no replacement",
        ),
    ],
)
def test_a_deprecated_concept_leads_to_its_replacement(statements, expected):
    taxonomy = turtle(FOOD + statements)
    assert edges(taxonomy) == FOOD_EDGES
    assert {meaning(taxonomy, label) for label in (EX + "old", f"<{EX}old>", "old")} == {expected}


@pytest.mark.parametrize(
    "statements",
    [":pear dct:replaces :bread .", ":bread owl:deprecated false ; dct:isReplacedBy :pear ."],
)
def test_a_concept_that_is_still_in_use_stays(statements):
    assert edges(turtle(FOOD + statements)) == FOOD_EDGES


def test_the_children_of_a_deprecated_concept_keep_a_place():
    old = (
        ":old owl:deprecated true ; skos:broader :food . :rye a skos:Concept ; skos:broader :old ."
    )
    assert edges(turtle(FOOD + old)) == FOOD_EDGES | {"food>rye"}
    assert edges(turtle(FOOD + old + ":old dct:isReplacedBy :bread .")) == FOOD_EDGES | {
        "bread>rye"
    }
    assert edges(turtle(FOOD + old + ":old dct:isReplacedBy :rye .")) == FOOD_EDGES | {"food>rye"}


def test_texts_follow_the_language():
    taxonomy = turtle(FOOD, language="de")
    assert taxonomy.path(EX + "pear") == "Essen > Obst > Birne"
    assert taxonomy.synonyms[EX + "pear"] == ("Tafelbirne",)
    assert taxonomy.descriptions[EX + "pear"] == ("Süß",)
    assert taxonomy == turtle(FOOD)
    with pytest.raises(InputError, match=r"no names in the language 'fr'.* one of de, en"):
        turtle(FOOD, language="fr")


@pytest.mark.parametrize(
    ("labels", "language", "name"),
    [
        ('"Lift"@en-GB, "Aufzug"@de', None, "Lift"),
        ('"Lift"@en-GB, "Elevator"@en-US', "en_US", "Elevator"),
        ('"Lift"@en, "Aufzug"@de', "DE-at", "Aufzug"),
        ('"Aufzug"@de', None, "Aufzug"),
        ('"Lift"', "en", "Lift"),
        ('"""  Goods\n lift"""@en, ""@en', None, "Goods lift"),
    ],
)
def test_the_nearest_language_names_a_node(labels, language, name):
    assert turtle(f":a a skos:Concept ; skos:prefLabel {labels} .", language=language).names == [
        name
    ]


def test_a_node_without_the_language_is_named_in_another():
    rye = ':rye skos:broader :bread ; skos:prefLabel "Seigle"@fr, "Rye"@en .'
    with pytest.warns(HiersparkWarning, match="1 node.* no name in the language 'de'"):
        assert turtle(FOOD + rye, language="de").path("rye") == "Essen > Brot > Rye"


def test_labels_and_notes_may_be_resources():
    taxonomy = turtle("""
    :a a skos:Concept ; xl:prefLabel :a_en, :a_de ; xl:altLabel [ xl:literalForm "Corn"@en ] ;
        skos:definition [ rdf:value "A cereal."@en ] .
    :a_en a xl:Label ; xl:literalForm "Maize"@en ; skos:inScheme :scheme ; skos:notation "5" .
    :a_de a xl:Label ; xl:literalForm "Mais"@de ; owl:deprecated true .
    """)
    assert (taxonomy.ids.tolist(), taxonomy.names.tolist()) == ([EX + "a"], ["Maize"])
    assert [*taxonomy.synonyms.values(), *taxonomy.descriptions.values()] == [
        ("Corn",),
        ("A cereal.",),
    ]
