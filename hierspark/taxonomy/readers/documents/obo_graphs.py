"""The reader of OBO Graphs, the JSON edition of ontologies such as the Gene Ontology.

It is a spelling of OWL. So it is rewritten as JSON-LD, and gives what the OWL edition does.
"""

import json
from typing import Any

from hierspark.errors import InputError
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.documents.records import Document, Record
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.rdf import read_rdf

_IS_A = ("is_a", "rdfs:subClassOf", "http://www.w3.org/2000/01/rdf-schema#subClassOf")
_PART_OF = ("part_of", "BFO:0000050", "http://purl.obolibrary.org/obo/BFO_0000050")


def find_graphs(document: Document, options: TaxonomyOptions) -> list[Record] | None:
    """Return the document's graphs, if their edges have the keys `sub`, `pred` and `obj`."""
    root = document.root
    graphs = root.get("graphs", [root]) if isinstance(root, dict) else None
    if not isinstance(graphs, list) or not all(isinstance(graph, dict) for graph in graphs):
        return None
    lists = (graph["edges"] for graph in graphs if isinstance(graph.get("edges"), list))
    edges = (edge for edges in lists for edge in edges[:1] if isinstance(edge, dict))
    return graphs if any({"sub", "pred", "obj"} <= edge.keys() for edge in edges) else None


def read_graphs(document: Document, options: TaxonomyOptions, graphs: list[Record]) -> ParsedEdges:
    """Read the classes of all graphs, linked by `is_a`, and by `part_of` if that is set."""
    try:
        resources = [
            _describe_class(node)
            for graph in graphs
            for node in graph.get("nodes") or ()
            if node.get("type", "CLASS") == "CLASS"
        ]
        resources += [
            {"@id": edge["sub"], "rdfs:subClassOf": _superclass(edge)}
            for graph in graphs
            for edge in graph.get("edges") or ()
            if edge["pred"] in (*_IS_A, *_PART_OF)
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{document.source} is not valid OBO Graphs JSON: a node or an edge lacks a field or "
            f"has one of another type ({error}). Export it again."
        ) from error
    as_owl = TaxonomyOptions(taxonomy_format="owl", part_of=options.part_of)
    parsed = read_rdf(json.dumps({"@graph": resources}), document.source, as_owl)
    parsed.read_as = parsed.read_as.replace("JSON-LD", "OBO Graphs JSON")
    return parsed


def _describe_class(node: Record) -> Record:
    """Rewrite a node as a JSON-LD resource."""
    meta = node.get("meta") or {}
    resource: dict[str, Any] = {
        "@id": node["id"],
        "@type": "owl:Class",
        "rdfs:label": node.get("lbl"),
        "owl:deprecated": meta.get("deprecated"),
        "skos:definition": (meta.get("definition") or {}).get("val"),
        "rdfs:comment": meta.get("comments"),
        "skos:altLabel": [synonym.get("val") for synonym in meta.get("synonyms") or ()],
    }
    for entry in meta.get("basicPropertyValues") or ():  # such as replacements and former ids
        if entry["pred"].startswith("http"):
            resource.setdefault(entry["pred"], []).append(entry.get("val"))
    return resource


def _superclass(edge: Record) -> Record:
    """Return the class that an edge leads to: its object, or all that is part of it."""
    target = {"@id": edge["obj"]}
    if edge["pred"] in _IS_A:
        return target
    return {"owl:onProperty": {"@id": _PART_OF[-1]}, "owl:someValuesFrom": target}
