"""The same statements give the same taxonomy in every syntax, and faulty files are refused."""

import bz2
import gzip
import json
from contextlib import suppress

import pyoxigraph
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyoxigraph import RdfFormat
from support.rdf import EX, FOOD, FOOD_EDGES, NAMESPACES, PREFIXES, edges, meaning, rdf_xml

from hierspark import HiersparkWarning, InputError, Taxonomy
from hierspark.taxonomy.readers.rdf import rdf_syntax

pytestmark = pytest.mark.filterwarnings("error::hierspark.HiersparkWarning")

SYNTAXES = ["ttl", "nt", "nq", "trig", "rdf", "jsonld"]
SKOS = NAMESPACES["skos"]


def food_in(suffix):
    quads = pyoxigraph.parse(PREFIXES + FOOD, RdfFormat.TURTLE)
    if suffix in ("nq", "trig"):
        quads = (pyoxigraph.Quad(*quad.triple, pyoxigraph.NamedNode(EX)) for quad in quads)
    return pyoxigraph.serialize(quads, format=RdfFormat.from_extension(suffix), prefixes=NAMESPACES)


@pytest.mark.parametrize("suffix", SYNTAXES)
@pytest.mark.parametrize(
    "save",
    [
        bytes,
        gzip.compress,
        bz2.compress,
        lambda data: data.decode().encode("utf-16"),
        lambda data: ("\r\n" + data.decode().replace("\n", "\r\n")).encode("utf-8-sig"),
    ],
    ids=["plain", "gzip", "bzip2", "utf-16", "windows"],
)
def test_every_syntax_gives_the_same_taxonomy(suffix, save):
    taxonomy = Taxonomy.read(save(food_in(suffix)))
    assert taxonomy.ids.tolist() == [EX + name for name in ("food", "bread", "fruit", "pear")]
    assert edges(taxonomy) == FOOD_EDGES
    assert taxonomy.path(EX + "pear") == "Food > Fruit > Pear"
    assert dict(taxonomy.synonyms) == {EX + "pear": ("Nashi",)}
    assert dict(taxonomy.descriptions) == {EX + "pear": ("Sweet & <juicy>",)}


@pytest.mark.parametrize("suffix", SYNTAXES)
def test_a_file_that_is_cut_short_is_refused(suffix):
    data = food_in(suffix)
    with pytest.raises(InputError, match=r"is not valid .* cut short"):
        Taxonomy.read(data[: data.index(b"Nashi") + 2])


def test_xml_that_is_cut_between_elements_is_refused():
    with pytest.raises(InputError, match="is not valid RDF/XML"):
        Taxonomy.read(food_in("rdf").replace(b"</rdf:RDF>", b""))


@pytest.mark.usefixtures("recwarn")  # which allows warnings
@pytest.mark.parametrize("suffix", ["ttl", "rdf", "jsonld"])
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused(suffix, data):
    content = bytearray(food_in(suffix))
    pieces = st.sampled_from([b"", b"<", b">", b'"', b"&", b"[", b"{", b"null", b"\\ud800", b"#"])
    for _ in range(data.draw(st.integers(1, 3))):
        position = data.draw(st.integers(0, len(content)))
        content[position : position + data.draw(st.sampled_from([0, 1, 9]))] = data.draw(pieces)
    with suppress(InputError):
        taxonomy = Taxonomy.read(bytes(content), format="skos")
        assert set(taxonomy.aliases.values()) <= set(taxonomy.ids)


def test_xml_may_have_cdata_comments_and_markup_in_its_texts():
    taxonomy = Taxonomy.read(
        rdf_xml(f"""
        <skos:Concept rdf:about="{EX}a?x=1&amp;id=7" xml:lang="en">
          <skos:prefLabel>Salt <![CDATA[& <pepper>]]><!-- sic --> mills</skos:prefLabel>
          <skos:definition rdf:parseType="Literal"><p>To <b>grind</b></p>it</skos:definition>
          <skos:scopeNote rdf:parseType="Literal"/>
          <skos:narrower><skos:Concept rdf:about="{EX}b" skos:prefLabel="B"/></skos:narrower>
        </skos:Concept>""")
    )
    assert taxonomy.path(EX + "b") == "Salt & <pepper> mills > B"
    assert dict(taxonomy.descriptions) == {EX + "a?x=1&id=7": ("To grind it",)}
    assert meaning(taxonomy, "7") == "a?x=1&id=7"


def test_relative_iris_do_not_depend_on_the_path(tmp_path):
    data = rdf_xml(
        '<skos:Concept rdf:ID="1"/>'
        '<skos:Concept rdf:ID="b"><skos:broader rdf:resource="#1"/></skos:Concept>'
    )
    (tmp_path / "t.rdf").write_bytes(data)
    assert edges(Taxonomy.read(tmp_path / "t.rdf")) == {"#1>#b"}
    based = data.replace(b"<rdf:RDF", f'<rdf:RDF xml:base="{EX}"'.encode())
    assert edges(Taxonomy.read(based)) == {"#1>#b"}
    assert Taxonomy.read(based).ids[0] == EX + "#1"


def test_json_ld_may_leave_out_the_usual_prefixes():
    graph = [
        {"@id": "ex:food", "@type": "rdfs:Class", "rdfs:label": "Food"},
        {"@id": "ex:fruit", "@type": "rdfs:Class", "rdfs:subClassOf": {"@id": "ex:food"}},
        {"@id": "ex:pear", "rdfs:label": "Pear", "rdfs:subClassOf": "ex:fruit"},
        {"@id": "ex:weight", "@type": "rdf:Property", "rdfs:label": "weight"},
    ]
    taxonomy = Taxonomy.read(json.dumps({"@context": {"ex": EX}, "@graph": graph}).encode())
    assert edges(taxonomy) == {"food>fruit", "fruit>pear"}
    assert taxonomy.path(EX + "pear") == "Food > fruit > Pear"
    lines = "\n".join(json.dumps({"@context": {"ex": EX}, **record}) for record in graph)
    assert Taxonomy.read(lines.encode()) == taxonomy


def news_codes(**header):
    def concept(code, name, **links):
        names = {"en-GB": name, "de": name.upper()}
        record = {"uri": EX + code, "qcode": f"k:{code}", "type": [SKOS + "Concept"]}
        return {**record, "prefLabel": names, "definition": {"en-GB": f"On {name}"}, **links}

    concepts = [
        concept("01", "food", narrower=["k:02", "k:04"]),
        concept("02", "fruit", broader=[EX + "01"], narrower=[EX + "03"]),
        concept("03", "pear", broader=["k:02"]),
        concept("04", "bread"),
    ]
    scheme = {"uri": EX, "type": SKOS + "ConceptScheme", "hasTopConcept": [EX + "01"]}
    return json.dumps({**header, **scheme, "conceptSet": concepts}).encode()


def test_json_with_the_keys_of_skos_needs_no_context():
    taxonomy = Taxonomy.read(news_codes())
    assert edges(taxonomy) == {"01>02", "02>03", "01>04"}
    assert taxonomy.path("k:03") == "food > fruit > pear"
    assert taxonomy.descriptions[EX + "03"] == ("On pear",)
    assert Taxonomy.read(news_codes(), language="de").path("03") == "FOOD > FRUIT > PEAR"
    with pytest.warns(HiersparkWarning, match="fetches nothing"):
        assert Taxonomy.read(news_codes(**{"@context": "context.jsonld"})) == taxonomy


@pytest.mark.parametrize(
    "text",
    [
        f"<{EX}a>\tApples\n<{EX}b>\tBread\n",
        f"child,parent\n{EX}a,{EX}b\n",
        "Base <10>\n  Digits\n",
        '{"prefix": {"broader": ["narrower"]}}',
        '[{"@id": "a", "parent": null}, {"@id": "b", "parent": "a"}]',
        f'<html><body>See <a href="{NAMESPACES["rdf"]}">RDF</a></body></html>',
    ],
)
def test_other_files_are_not_taken_for_rdf(text):
    assert rdf_syntax(text, "taxonomy.txt") is None


def test_a_failed_download_is_refused(tmp_path):
    (tmp_path / "t.ttl").write_text("404: Not Found\n")
    with pytest.raises(InputError, match="is not valid Turtle"):
        Taxonomy.read(tmp_path / "t.ttl")


@pytest.mark.parametrize(
    "text",
    [
        f'<?xml version="1.0"?>\n<Ontology xmlns="{NAMESPACES["owl"]}"></Ontology>',
        f"Prefix(:=<{EX}>)\nOntology(<{EX}>\nSubClassOf(:a :b))",
        f"Prefix: : <{EX}>\nClass: a\n  SubClassOf: b",
    ],
)
def test_owl_that_is_not_rdf_is_refused_with_a_remedy(text):
    with pytest.raises(InputError, match="Save it as RDF/XML or Turtle"):
        Taxonomy.read(text.encode())


def test_a_long_graph_in_json_ld_keeps_its_context_and_its_blank_nodes():
    graph = [{"@id": f"ex:{n}", "above": f"ex:{n // 10}"} for n in range(1, 6_000)]
    graph[0]["skosxl:prefLabel"] = {"@id": "_:name"}
    graph.append({"@id": "_:name", "skosxl:literalForm": "One"})
    context = {"ex": EX, "above": {"@id": SKOS + "broader", "@type": "@id"}}
    with pytest.warns(HiersparkWarning, match="no type and no name"):
        taxonomy = Taxonomy.read(json.dumps({"@graph": graph, "@context": context}).encode())
    assert (len(taxonomy), taxonomy.path("5999"), taxonomy.path("1")) == (
        6_000,
        "0 > 5 > 59 > 599 > 5999",
        "0 > One",
    )
