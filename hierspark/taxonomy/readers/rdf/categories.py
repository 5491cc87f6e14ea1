"""The reader of SKOS thesauri and of OWL or RDFS ontologies, in any syntax of RDF.

`statements` turns the text into statements, and `hierarchy` finds the categories among them.
This module leaves out those that are deprecated, and gives the rest their names and aliases.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from hierspark.errors import InputError, format_values
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.readers.languages import Languages, language_of
from hierspark.taxonomy.readers.obsolete import Links, resolve_obsolete
from hierspark.taxonomy.readers.parsed_edges import ParsedEdges
from hierspark.taxonomy.readers.rdf import terms
from hierspark.taxonomy.readers.rdf.hierarchy import (
    Hierarchy,
    break_cycles,
    current_parents,
    find_classes,
    find_concepts,
    instances,
    local_name,
)
from hierspark.taxonomy.readers.rdf.statements import Statements, parse_statements, rdf_syntax

_KINDS = {"skos": "SKOS concepts", "owl": "OWL or RDFS classes"}
# A file's other hierarchy is worth a warning from this fraction of the size of the one read.
# Smaller ones only describe the vocabulary itself.
_NOTABLE_FRACTION = 0.25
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

    nodes = sorted(current)
    edges = ((node, parent) for node in nodes for parent in parents[node] or [None])  # type: ignore[list-item]
    parsed = ParsedEdges.from_pairs(edges, f"{_KINDS[kind]} in {syntax}")
    parsed.cautions += [*cautions, *_link_cautions(hierarchy, parents, cycles)]
    names = _add_texts(parsed, statements, nodes, source, options.taxonomy_language)
    _add_aliases(parsed, statements, names, successors, reasons)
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

    def as_iris(targets: Links) -> Links:
        return {node: list(map(_expand_obo_id, values)) for node, values in targets.items()}

    # A concept may replace part of another, which then stays in use.
    formerly = {old: new for old, new in links["replaces"].items() if old not in nodes}
    marked = {old: new for old, new in links["replaces"].items() if old in links["deprecated"]}
    return as_iris(formerly | marked | links["replaced_by"]), as_iris(links["consider"])


def _deprecated(statements: Statements, nodes: set[str], replaced_by: Links) -> set[str]:
    """Return the resources that are marked as deprecated, or replaced by one of `nodes`."""
    links = statements.links
    marks = {
        "deprecated": lambda value: value.lower() in ("true", "1"),
        "status": lambda value: local_name(value).lower() in ("deprecated", "retired"),
        "superclass": terms.DEPRECATED.__contains__,
    }
    marked = instances(statements, terms.DEPRECATED)
    for role, is_mark in marks.items():
        marked.update(node for node, values in links[role].items() if any(map(is_mark, values)))
    replaced = {old for old, new in replaced_by.items() if (nodes & {*new}) - {old}}
    return marked | (replaced - links["deprecated"].keys())  # which may say "false"


def _link_cautions(
    hierarchy: Hierarchy, parents: dict[str, set[str]], cycles: list[list[str]]
) -> Iterator[str]:
    """Describe the links that were left out, and the lack of any."""
    if hierarchy.outside:
        yield (
            f"{len(hierarchy.outside):,} parent(s) belong to other vocabularies and are not "
            f"described in the file, so links to them were left out: "
            f"{format_values(sorted(hierarchy.outside))}. Add their statements to keep them."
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


def _add_texts(
    parsed: ParsedEdges, statements: Statements, nodes: list[str], source: str, language: str | None
) -> dict[str, str]:
    """Add the names, synonyms and descriptions of `nodes` in one language. Return the names."""
    texts = statements.texts

    def texts_of(node: str, role: str) -> Iterator[tuple[str, str]]:
        for tag, value in texts[role].get(node, ()):
            # A SKOS-XL label, or a note with a source, is a resource that holds the text.
            for form_tag, text in texts["form"].get(value, ()) if tag is None else [(tag, value)]:
                if form_tag is not None and text.strip():
                    yield form_tag, " ".join(text.split())

    tags = (tag for node in nodes for role in terms.NAME_ROLES for tag, _ in texts_of(node, role))
    languages = Languages(tags, language, source)
    rank = cache(languages.rank)
    names, untranslated = {}, []
    synonyms: list[tuple[str, str]] = []
    descriptions: list[tuple[str, str]] = []
    for node in nodes:
        candidates = [
            (rank(tag), position, text, tag)
            for position, role in enumerate(terms.NAME_ROLES)
            for tag, text in texts_of(node, role)
        ]
        *_, name, name_tag = min(candidates, default=(local_name(node), ""))
        names[node] = name
        if name_tag and not languages.is_chosen(name_tag):
            untranslated.append(node)
        wanted = {"", language_of(name_tag), language_of(languages.chosen or "en")}
        kept = {
            role: sorted({text for tag, text in texts_of(node, role) if language_of(tag) in wanted})
            for role in ("synonym", "definition", "comment")
        }
        other_names = sorted(text for *_, text, tag in candidates if language_of(tag) in wanted)
        synonyms += ((node, text) for text in kept["synonym"] + other_names if text != name)
        descriptions += ((node, text) for text in kept["definition"] or kept["comment"])
    if languages.chosen:
        parsed.read_as += f", with names in {languages.chosen}"
    if untranslated:
        parsed.cautions.append(
            f"{len(untranslated):,} node(s) have no name in the language {languages.chosen!r}, "
            f"and are named in another: {format_values(untranslated)}. "
            "--taxonomy-language sets the language."
        )
    parsed.add_names(names, names.values())
    parsed.add_synonyms((node for node, _ in synonyms), (text for _, text in synonyms))
    parsed.add_descriptions((node for node, _ in descriptions), (text for _, text in descriptions))
    return names


def _add_aliases(
    parsed: ParsedEdges,
    statements: Statements,
    names: dict[str, str],
    successors: dict[str, str],
    reasons: dict[str, str],
) -> None:
    """Let labels use deprecated IRIs, and the notations and local names that only one node has.

    Parameters
    ----------
    names : dict of str to str
        The name of each current node.
    successors, reasons : dict of str to str
        What `resolve_obsolete` returned for the deprecated nodes.
    """
    name_owners = defaultdict(set)
    for node, name in names.items():
        name_owners[name].add(node)

    def owners_of_short_ids(nodes: list[str]) -> dict[str, set[str]]:
        owners = defaultdict(set)
        for node in nodes:
            owner = successors.get(node, node)
            short_ids = [*statements.links["notation"].get(node, ())]
            local = local_name(node)
            if name_owners.get(local, {owner}) == {owner}:  # else it would hide another's name
                short_ids.append(local)
            if node.startswith(terms.PREFIXES["obo"]):
                short_ids.append(local.replace("_", ":", 1))
            for short_id in filter(None, short_ids):
                owners[short_id].add(owner)
        return owners

    parsed.aliases |= successors
    parsed.unusable_ids |= reasons
    # A notation that has passed from a deprecated node to a current one means the current one.
    owners = owners_of_short_ids([*successors, *reasons]) | owners_of_short_ids(list(names))
    for short_id in sorted(owners.keys() - names.keys()):
        owner, *others = sorted(owners[short_id])
        if others:
            parsed.unusable_ids[short_id] = f"ambiguous between {format_values([owner, *others])}"
        elif owner in reasons:
            parsed.unusable_ids[short_id] = reasons[owner]
        else:
            parsed.aliases[short_id] = owner


def _expand_obo_id(value: str) -> str:
    """Return the IRI of an OBO id such as `GO:0008150`, and any other value as it is."""
    prefix, _, number = value.partition(":")
    return f"{terms.PREFIXES['obo']}{prefix}_{number}" if number.isalnum() else value
