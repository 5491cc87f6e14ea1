"""Small taxonomies in RDF, and what the tests ask of them."""

from hierspark import Taxonomy
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher

EX = "http://example.org/k/"
NAMESPACES = {
    "": EX,
    "other": "http://example.com/other#",
    "dct": "http://purl.org/dc/terms/",
    "obo": "http://purl.obolibrary.org/obo/",
    "oio": "http://www.geneontology.org/formats/oboInOwl#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "xl": "http://www.w3.org/2008/05/skos-xl#",
}
PREFIXES = "".join(f"@prefix {prefix}: <{iri}> .\n" for prefix, iri in NAMESPACES.items())
FOOD = """
:scheme a skos:ConceptScheme ; skos:prefLabel "Foods"@en ; skos:hasTopConcept :food .
:food a skos:Concept ; skos:prefLabel "Food"@en, "Essen"@de ; skos:narrower :bread .
:fruit a skos:Concept ; skos:prefLabel "Fruit"@en, "Obst"@de ; skos:broader :food .
:pear a skos:Concept ; skos:prefLabel "Pear"@en, "Birne"@de ; skos:broader :fruit ;
    skos:notation "01.10" ; skos:altLabel "Nashi"@en, "Tafelbirne"@de ;
    skos:definition "Sweet & <juicy>"@en, "Süß"@de .
:bread a skos:Concept ; skos:prefLabel "Bread"@en, "Brot"@de ; skos:notation "007" .
"""
FOOD_EDGES = {"food>bread", "food>fruit", "fruit>pear"}


def turtle(statements, **options):
    return Taxonomy.read((PREFIXES + statements).encode(), **options)


def rdf_xml(elements, doctype=""):
    xmlns = " ".join(f'xmlns:{prefix}="{iri}"' for prefix, iri in NAMESPACES.items() if prefix)
    return f'<?xml version="1.0"?>\n{doctype}\n<rdf:RDF {xmlns}>{elements}</rdf:RDF>'.encode()


def short(node):
    for prefix, iri in NAMESPACES.items():
        node = node.replace(iri, prefix and f"{prefix}:")
    return node


def edges(taxonomy):
    """The edges as `parent>child`, with prefixes in place of namespaces."""
    pairs = zip(*taxonomy.edges.nonzero(), strict=True)
    return {short(f"{taxonomy.ids[parent]}>{taxonomy.ids[child]}") for child, parent in pairs}


def meaning(taxonomy, label):
    """The node of a label, or else the reason why it has none."""
    matcher = LabelMatcher(taxonomy)
    node = matcher.match([label]).nodes[0]
    return short(matcher.reason(label) if node == NO_NODE else taxonomy.ids[node])
