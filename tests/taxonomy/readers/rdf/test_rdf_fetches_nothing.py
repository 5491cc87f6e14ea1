"""Reading RDF opens no other file and no connection, and entities cannot exhaust memory."""

import json
import socket

import pytest
from support.rdf import EX, FOOD, FOOD_EDGES, NAMESPACES, edges, rdf_xml, turtle

from hierspark import HiersparkWarning, InputError, Taxonomy

CLASSES = """
<owl:Class rdf:about="&ex;a"><rdfs:label>&name;</rdfs:label></owl:Class>
<owl:Class rdf:about="&ex;b"><rdfs:subClassOf rdf:resource="&ex;a"/></owl:Class>
"""
ENTITIES = f'<!ENTITY ex "{EX}"><!ENTITY name "A">'


@pytest.fixture(params=["http", "file"])
def elsewhere(request, tmp_path):
    """The address of a local server or file. The test fails if anything connects to the server."""
    (tmp_path / "other").write_text(ENTITIES)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        yield (
            f"http://127.0.0.1:{port}/x"
            if request.param == "http"
            else f"{tmp_path.as_uri()}/other"
        )
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_imports_are_not_followed(elsewhere):
    assert (
        edges(turtle(f"<{EX}> a owl:Ontology ; owl:imports <{elsewhere}> . {FOOD}")) == FOOD_EDGES
    )
    with pytest.raises(InputError, match="Imports are not fetched"):
        turtle(f"<{EX}> a owl:Ontology ; owl:imports <{elsewhere}> .")


@pytest.mark.parametrize(
    "doctype",
    [
        '<!DOCTYPE r [<!ENTITY ex "x:"><!ENTITY name SYSTEM "{}">]>',
        '<!DOCTYPE r [<!ENTITY name "A"><!ENTITY ex SYSTEM "{}">]>',
        '<!DOCTYPE r [<!ENTITY % outer SYSTEM "{}"> %outer;]>',
        '<!DOCTYPE r SYSTEM "{}" [<!ENTITY name "A">]>',
    ],
    ids=["in a text", "in an attribute", "parameter", "DTD"],
)
def test_an_entity_from_elsewhere_is_refused(elsewhere, doctype):
    with pytest.raises(InputError, match=r"XML entity .* fetches nothing"):
        Taxonomy.read(rdf_xml(CLASSES, doctype.format(elsewhere)))


def test_an_external_dtd_that_is_not_needed_is_ignored(elsewhere):
    data = rdf_xml(CLASSES, f'<!DOCTYPE r SYSTEM "{elsewhere}" [{ENTITIES}]>')
    assert edges(Taxonomy.read(data)) == {"a>b"}


@pytest.mark.parametrize("place", ["alone", "list", "import", "scoped"])
def test_a_remote_context_is_assumed_to_be_that_of_skos(elsewhere, place):
    context = {
        "alone": elsewhere,
        "list": [{"ex": EX}, elsewhere],
        "import": {"@version": 1.1, "@import": elsewhere},
        "scoped": {"concepts": {"@id": EX + "concepts", "@context": elsewhere}},
    }[place]
    concepts = [{"id": EX + "a", "prefLabel": "A"}, {"id": EX + "b", "prefLabel": "B"}]
    concepts[1]["broader"] = EX + "a"
    with pytest.warns(HiersparkWarning, match="hierspark fetches nothing"):
        taxonomy = Taxonomy.read(json.dumps({"@context": context, "concepts": concepts}).encode())
    assert taxonomy.path(EX + "b") == "A > B"


def test_a_remote_context_with_other_keys_is_refused_without_its_secret(elsewhere, tmp_path):
    document = {"@context": f"{elsewhere}?key=s3cret", "@id": EX + "b", "above": EX + "a"}
    (tmp_path / "t.jsonld").write_text(json.dumps(document))
    with pytest.raises(InputError, match="needs the JSON-LD context") as refusal:
        Taxonomy.read(tmp_path / "t.jsonld")
    assert "s3cret" not in str(refusal.value)


def test_internal_entities_are_expanded():
    doctype = f"""<!DOCTYPE rdf:RDF [
        <!-- One entity may use another, even a later one. -->
        <!ENTITY ex '&site;k/' >
        <!ENTITY site "http://example.org/">
        <!ENTITY name "Caf&#233; &amp; bar">
        <!ENTITY owl "{NAMESPACES["owl"]}">
    ]>"""
    data = rdf_xml(CLASSES, doctype).replace(f'owl="{NAMESPACES["owl"]}"'.encode(), b'owl="&owl;"')
    taxonomy = Taxonomy.read(data)
    assert taxonomy.ids.tolist() == [EX + "a", EX + "b"]
    assert taxonomy.names.tolist() == ["Café & bar", "b"]


@pytest.mark.parametrize("entity", ["ex", "name"], ids=["in an attribute", "in a text"])
@pytest.mark.parametrize(("levels", "uses"), [(12, 10), (1, 20_000)], ids=["deep", "wide"])
def test_runaway_entities_are_refused(entity, levels, uses):
    nested = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * uses}">' for n in range(levels))
    declarations = f'<!ENTITY e0 "{"x" * 50_000}">{nested}<!ENTITY {entity} "&e{levels};">'
    with pytest.raises(InputError, match="entities that expand"):
        Taxonomy.read(rdf_xml(CLASSES, f"<!DOCTYPE r [{declarations}{ENTITIES}]>"))
