"""Reading the current categories of an RDF file, and reporting what was left out."""

from collections.abc import Iterator

from hierspark.errors import InputError, format_values
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.iris import local_name
from hierspark.taxonomy.ordering import ADDED_ROOT
from hierspark.taxonomy.readers.obsolete import Links, follow, resolve_obsolete
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.rdf import terms
from hierspark.taxonomy.readers.rdf.hierarchy import (
    Hierarchy,
    break_cycles,
    current_parents,
    find_classes,
    find_concepts,
    instances,
)
from hierspark.taxonomy.readers.rdf.naming import add_aliases, add_texts
from hierspark.taxonomy.readers.rdf.statements import Statements, parse_statements
from hierspark.taxonomy.readers.rdf.syntax import rdf_syntax

_KINDS = {"skos": "SKOS concepts", "owl": "OWL or RDFS classes"}
# A file's other hierarchy is worth a warning from this fraction of the size of the one read.
# Smaller ones only describe the vocabulary itself.
_NOTABLE_FRACTION = 0.25
_NO_PARENT = (None,)
_MAX_CYCLES_SHOWN = 3
_MAX_CYCLE_LENGTH_SHOWN = 12


def read_rdf(text: str, source: str, options: TaxonomyOptions) -> ParsedEdges:
    """Read the SKOS concepts or the named classes of an RDF file, with their IRIs as ids.

    Parameters
    ----------
    text : str
        The file, in a syntax that `rdf_syntax` recognises. Any other text is tried as Turtle.
    source : str
        Its name, for messages.
    options : TaxonomyOptions
        The language, `part_of`, and the formats `skos` and `owl` are used.
    """
    syntax = rdf_syntax(text, source) or "Turtle"
    statements = parse_statements(text, syntax, source)
    kind, hierarchy, cautions = _choose_hierarchy(statements, source, options)
    replaced_by, consider = _replacements(statements, hierarchy.nodes)
    deprecated = _deprecated(statements, hierarchy.nodes, replaced_by)
    current = hierarchy.nodes - deprecated
    successors, reasons = resolve_obsolete(deprecated, current, replaced_by, consider)
    parents = current_parents(hierarchy, current, successors)
    cycles = list(break_cycles(parents, statements.links["top_of"]))

    edges = (
        (node, parent) for node in sorted(current) for parent in [*parents[node]] or _NO_PARENT
    )
    parsed = ParsedEdges.from_pairs(edges, f"{_KINDS[kind]} in {syntax}")
    parsed.cautions += [*cautions, *_link_cautions(hierarchy, parents, cycles)]
    names = add_texts(parsed, statements, current, source, options.taxonomy_language)
    add_aliases(parsed, statements, names, successors, reasons)
    if sum(not above for above in parents.values()) > 1 and ADDED_ROOT in parsed.aliases:
        parsed.cautions.append(
            f"The label {ADDED_ROOT!r} means the root that was added above the top nodes, so give "
            f"{parsed.aliases.pop(ADDED_ROOT)} by its IRI."
        )
    if deprecated:
        parsed.read_as += f"; {len(deprecated):,} deprecated one(s) are left out"
    return parsed


def _choose_hierarchy(
    statements: Statements, source: str, options: TaxonomyOptions
) -> tuple[str, Hierarchy, list[str]]:
    """Return the kind of hierarchy to read, that hierarchy, and cautions about the choice."""
    hierarchies = {
        "skos": find_concepts(statements),
        "owl": find_classes(statements, options.part_of),
    }
    kind, other = sorted(hierarchies, key=lambda kind: -hierarchies[kind].size)
    cautions = []
    if options.taxonomy_format in hierarchies:
        kind = str(options.taxonomy_format)
    elif hierarchies[other].size > _NOTABLE_FRACTION * hierarchies[kind].size:
        cautions.append(
            f"The file's {_KINDS[kind]} were read. For its {len(hierarchies[other].nodes):,} "
            f"{_KINDS[other]} instead, set --taxonomy-format {other}."
        )
    hierarchy = hierarchies[kind]
    if statements.remote_contexts:
        # What follows a question mark, or comes before an at sign, may be a secret.
        address = statements.remote_contexts[0].partition("?")[0].rpartition("@")[2]
        problem = f"the JSON-LD context {address[:200]}, and hierspark fetches nothing"
        remedy = 'put the contents of that context in its place under "@context"'
        if not hierarchy.nodes & hierarchy.parents.keys():
            raise InputError(f"{source} needs {problem}. Use the Turtle edition, or {remedy}.")
        cautions.append(
            f"The file refers to {problem}, so keys such as broader and prefLabel were taken to "
            f"mean what they do in SKOS. If they do not, {remedy}."
        )
    if not hierarchy.nodes:
        wanted = _KINDS[kind] if options.taxonomy_format in hierarchies else "concepts or classes"
        raise InputError(
            f"{source} is RDF, but has no {wanted}: a taxonomy needs skos:broader, skos:narrower "
            "or rdfs:subClassOf. Imports are not fetched, so pass the file that has those links."
        )
    if options.part_of and kind == "skos":
        raise InputError(f"{source} holds SKOS concepts, which have no part_of. Drop --part-of.")
    return kind, hierarchy, cautions


def _replacements(statements: Statements, nodes: set[str]) -> tuple[Links, Links]:
    """Return the IRIs that replace each resource, and those that are only suggested for it."""
    links = statements.links
    # OWL that was converted from OBO may give them as ids, such as GO:0008150.
    iri_of = {obo_id: node for node in nodes if (obo_id := terms.obo_id(node))}

    def as_iris(targets: Links) -> Links:
        return {node: [iri_of.get(new, new) for new in news] for node, news in targets.items()}

    return as_iris(links["replaces"] | links["replaced_by"]), as_iris(links["consider"])


def _deprecated(statements: Statements, nodes: set[str], replaced_by: Links) -> set[str]:
    """Return the nodes that are marked as deprecated, and whatever a node has replaced."""
    links = statements.links
    marks = {
        "deprecated": lambda value: value.lower() in ("true", "1"),
        "status": lambda value: local_name(value).lower() in ("deprecated", "retired"),
        "superclass": terms.DEPRECATED.__contains__,
    }
    marked = instances(statements, terms.DEPRECATED)
    for role, is_mark in marks.items():
        marked.update(node for node, values in links[role].items() if any(map(is_mark, values)))
    replaced = {old for old, new in replaced_by.items() if follow(new, replaced_by, nodes) - {old}}
    # A node stays if it is marked "false", or if another only claims to replace it, maybe in part.
    staying = (links["deprecated"].keys() | (nodes - links["replaced_by"].keys())) - marked
    return (marked & nodes) | (replaced - staying)


def _link_cautions(
    hierarchy: Hierarchy, parents: dict[str, set[str]], cycles: list[list[str]]
) -> Iterator[str]:
    """Describe the links that were left out, and the lack of any."""
    if undeclared := sorted(hierarchy.undeclared & parents.keys()):
        yield (
            f"{len(undeclared):,} node(s) are linked to, but the file gives them no type and no "
            f"name: {format_values(undeclared)}. They are kept, as top nodes if they have no "
            "parent. Imports are not fetched, so add their statements to the file."
        )
    if own_parents := [node for node in parents if node in hierarchy.parents.get(node, ())]:
        yield (
            f"{len(own_parents):,} node(s) are their own parent, and those links were left out: "
            f"{format_values(sorted(own_parents))}."
        )
    if cycles:
        shown = (
            " -> ".join(map(repr, cycle[:_MAX_CYCLE_LENGTH_SHOWN]))
            for cycle in cycles[:_MAX_CYCLES_SHOWN]
        )
        yield (
            f"The file has {len(cycles):,} cycle(s), and the first link of each was left out "
            f"(child -> parent): {'; '.join(shown)}. To choose another, remove it from the file."
        )
    if len(parents) > 1 and not any(parents.values()):
        yield (
            "No node has a parent, so the taxonomy is flat. If the links are in another file, "
            "merge the two."
        )
