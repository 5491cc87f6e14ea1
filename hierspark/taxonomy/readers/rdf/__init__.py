"""The reader of SKOS thesauri and of OWL or RDFS ontologies, in any syntax of RDF."""

from hierspark.taxonomy.readers.rdf.categories import read_rdf
from hierspark.taxonomy.readers.rdf.statements import rdf_syntax

__all__ = ["rdf_syntax", "read_rdf"]
