"""The reader of SKOS thesauri and of OWL or RDFS ontologies, in any syntax of RDF.

| module       | job                                                              |
|--------------|------------------------------------------------------------------|
| `syntax`     | recognises Turtle, N-Triples, RDF/XML and JSON-LD                |
| `plain_xml`  | rewrites XML without entities, so that it needs no other file    |
| `json_ld`    | rewrites JSON-LD without remote contexts, for the same reason    |
| `statements` | parses the text, and keeps the statements that `terms` knows     |
| `hierarchy`  | finds the categories and their parents                           |
| `naming`     | finds their names, synonyms, definitions and aliases             |
| `categories` | directs the others, and leaves out the deprecated categories     |
"""

from hierspark.taxonomy.readers.rdf.categories import read_rdf
from hierspark.taxonomy.readers.rdf.syntax import rdf_syntax

__all__ = ["rdf_syntax", "read_rdf"]
