"""The RDF properties and classes that the reader knows, grouped by what they mean to it."""

PREFIXES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "dct": "http://purl.org/dc/terms/",
    "dcterms": "http://purl.org/dc/terms/",
    "euvoc": "http://publications.europa.eu/ontology/euvoc#",
    "gvp": "http://vocab.getty.edu/ontology#",
    "isothes": "http://purl.org/iso25964/skos-thes#",
    "madsrdf": "http://www.loc.gov/mads/rdf/v1#",
    "obo": "http://purl.obolibrary.org/obo/",
    "oboInOwl": "http://www.geneontology.org/formats/oboInOwl#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "schema": "http://schema.org/",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "skosext": "http://purl.org/finnonto/schema/skosext#",
    "skosxl": "http://www.w3.org/2008/05/skos-xl#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}


def iris(names: str) -> list[str]:
    """Expand prefixed names that are separated by spaces, such as `skos:broader owl:Class`."""
    parts = (name.partition(":") for name in names.split())
    return [PREFIXES[prefix] + local_name for prefix, _, local_name in parts]


def _by_property(roles: dict[str, str]) -> dict[str, str]:
    return {iri: role for role, names in roles.items() for iri in iris(names)}


# The role of each property that links a subject to a resource or a code.
LINKS = _by_property(
    {
        "broader": """skos:broader isothes:broaderGeneric isothes:broaderPartitive
            isothes:broaderInstantial gvp:broader madsrdf:hasBroaderAuthority""",
        "ancestor": "skos:broaderTransitive",
        "top_of": "skos:topConceptOf",
        "scheme": "skos:inScheme",
        "superclass": "rdfs:subClassOf",
        "on_property": "owl:onProperty",
        "some_values": "owl:someValuesFrom",
        "deprecated": "owl:deprecated",
        "status": "euvoc:status",
        "replaced_by": "dct:isReplacedBy obo:IAO_0100001 oboInOwl:replacedBy madsrdf:useInstead",
        "consider": "oboInOwl:consider",
        "notation": "skos:notation oboInOwl:id oboInOwl:hasAlternativeId",
    }
)
# Those that are stored from the object to the subject.
INVERSE_LINKS = _by_property(
    {
        "instance": "rdf:type",
        "broader": """skos:narrower isothes:narrowerGeneric isothes:narrowerPartitive
            isothes:narrowerInstantial gvp:narrower madsrdf:hasNarrowerAuthority""",
        "ancestor": "skos:narrowerTransitive",
        "top_of": "skos:hasTopConcept",
        "collection": "skos:member",
        "replaces": "dct:replaces",
    }
)
# Those whose object is a text, or a resource that has the text as its "form".
TEXTS = _by_property(
    {
        "preferred": "skos:prefLabel skosxl:prefLabel madsrdf:authoritativeLabel",
        "label": "rdfs:label",
        "title": "dct:title dc:title schema:name",
        "synonym": """skos:altLabel skos:hiddenLabel skosxl:altLabel skosxl:hiddenLabel
            oboInOwl:hasExactSynonym oboInOwl:hasNarrowSynonym oboInOwl:hasBroadSynonym
            oboInOwl:hasRelatedSynonym oboInOwl:hasSynonym obo:IAO_0000118""",
        "definition": "skos:definition skos:scopeNote obo:IAO_0000115 oboInOwl:hasDefinition",
        "comment": "rdfs:comment dct:description dc:description schema:description",
        "form": "skosxl:literalForm rdf:value",
    }
)
NAME_ROLES = ("preferred", "label", "title")  # the best first

CONCEPTS = iris("skos:Concept")
CLASSES = iris("owl:Class rdfs:Class owl:DeprecatedClass")
GROUPINGS = iris(
    """skos:ConceptScheme skos:Collection skos:OrderedCollection isothes:ConceptGroup
    isothes:ThesaurusArray"""
)
DEPRECATED = iris(
    """owl:DeprecatedClass oboInOwl:ObsoleteClass skosext:DeprecatedConcept
    madsrdf:DeprecatedAuthority gvp:ObsoleteSubject"""
)
PART_OF = iris("obo:BFO_0000050")
# The namespaces of the languages themselves, whose terms, such as owl:Thing, are no categories.
BUILT_IN = tuple(iris("owl: rdf: rdfs: xsd: skos: skosxl: oboInOwl:"))
