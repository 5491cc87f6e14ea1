"""The RDF properties and classes that the reader knows, grouped by what they mean to it."""

from hierspark.taxonomy.iris import local_name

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
    "xkos": "http://rdf-vocabulary.ddialliance.org/xkos#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}


def iris(names: str) -> list[str]:
    """Expand prefixed names that are separated by spaces, such as `skos:broader owl:Class`."""
    parts = (name.partition(":") for name in names.split())
    return [PREFIXES[prefix] + name for prefix, _, name in parts]


def obo_id(iri: str) -> str:
    """Return the id, such as `GO:0008150`, of an IRI of the OBO Foundry, and "" for any other."""
    return local_name(iri).replace("_", ":", 1) if iri.startswith(PREFIXES["obo"]) else ""


def known_property(iri: str) -> str:
    """Return the IRI under which a property is listed here, or "" if it is not."""
    iri = iri.replace("https://", "http://", 1)
    if iri in LINKS or iri in INVERSE_LINKS or iri in TEXTS:
        return iri
    return _IN_ANY_NAMESPACE.get(local_name(iri), "")


def _by_property(roles: dict[str, str]) -> dict[str, str]:
    return {iri: role for role, names in roles.items() for iri in iris(names)}


# The role of each property that links a subject to a resource or a code.
LINKS = _by_property(
    {
        "broader": """skos:broader isothes:broaderGeneric isothes:broaderPartitive
            isothes:broaderInstantial madsrdf:hasBroaderAuthority""",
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
            isothes:narrowerInstantial madsrdf:hasNarrowerAuthority""",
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
        "definition": """skos:definition skos:scopeNote obo:IAO_0000115 oboInOwl:hasDefinition
            euvoc:xlDefinition euvoc:xlScopeNote xkos:inclusionNote xkos:coreContentNote
            xkos:additionalContentNote""",
        "comment": "rdfs:comment dct:description dc:description schema:description",
        "form": "skosxl:literalForm rdf:value xkos:plainText",
    }
)
# Some publishers define these again in a namespace of their own.
_IN_ANY_NAMESPACE = {
    local_name(iri): iri
    for iri in iris(
        """skos:broader skos:narrower skos:prefLabel skos:altLabel skos:definition owl:deprecated
        dct:isReplacedBy"""
    )
}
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
PART_OF = ("BFO_0000050", "part_of")  # local names
# The namespaces of the languages themselves, whose terms, such as owl:Thing, are no categories.
BUILT_IN = tuple(iris("owl: rdf: rdfs: xsd: skos: skosxl: oboInOwl:"))
