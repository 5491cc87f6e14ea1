"""Finding the categories and their parents among the statements of an RDF file."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from hierspark.taxonomy.iris import local_name
from hierspark.taxonomy.readers.obsolete import Links, follow
from hierspark.taxonomy.readers.rdf import terms
from hierspark.taxonomy.readers.rdf.statements import BLANK, Statements


@dataclass(frozen=True)
class Hierarchy:
    """The SKOS concepts or the OWL classes of a file, deprecated ones included.

    Attributes
    ----------
    nodes : set of str
        The IRIs of the categories.
    parents : dict of str to list of str
        The links as stated. Either end may be something other than a category.
    undeclared : set of str
        The nodes at the ends of links that have no type and no name, as in other vocabularies.
    """

    nodes: set[str]
    parents: Links
    undeclared: set[str]

    @property
    def size(self) -> int:
        """The number of nodes, with those that have parents counted twice."""
        return len(self.nodes) + len(self.nodes & self.parents.keys())


def find_concepts(statements: Statements) -> Hierarchy:
    """Find the SKOS concepts, whether they are given that type or only linked like concepts."""
    links = statements.links
    typed = instances(statements, terms.CONCEPTS)
    groupings = instances(statements, terms.GROUPINGS)
    for role in ("scheme", "top_of", "collection"):
        groupings |= _objects(links[role]) - typed
    parents = dict(links["broader"])
    for node, ancestors in links["ancestor"].items():
        if node not in parents:  # only the nearest of its ancestors are parents
            others = set(ancestors) - {node}
            parents[node] = list(
                others.difference(
                    *({*links["ancestor"].get(other, ())} - {other} for other in others),
                    *(links["broader"].get(other, ()) for other in others),
                )
            )
    # Some thesauri put a collection, such as "milk by source", between a concept and its children.
    for node, collections in links["collection"].items():
        if node not in parents and (between := [name for name in collections if name in parents]):
            parents[node] = between
    named_in_scheme = links["scheme"].keys() & statements.texts["preferred"].keys()
    declared = typed | links["top_of"].keys() | (named_in_scheme - _objects(links["instance"]))
    return _hierarchy(statements, declared, parents, groupings)


def find_classes(statements: Statements, part_of: bool) -> Hierarchy:
    """Find the named classes, under their superclasses and, if `part_of`, under their wholes."""
    links = statements.links
    parents = dict(links["superclass"])
    if part_of:  # a restriction is a blank node, so its subclasses get the parents that it has
        for restriction, wholes in links["some_values"].items():
            properties = links["on_property"].get(restriction, ())
            if any(local_name(iri) in terms.PART_OF for iri in properties):
                parents[restriction] = wholes
    typed = set(chain(*(links["instance"].get(kind, ()) for kind in terms.CLASSES)))
    return _hierarchy(statements, typed, parents, set())


def instances(statements: Statements, classes: Iterable[str]) -> set[str]:
    """Return the resources whose type is one of `classes`, or a subclass that the file declares."""
    subclasses = defaultdict(list)
    for subclass, superclasses in statements.links["superclass"].items():
        for superclass in superclasses:
            subclasses[superclass].append(subclass)
    kinds, pending = set(classes), list(classes)
    while pending:
        unseen = set(subclasses[pending.pop()]) - kinds
        kinds |= unseen
        pending += unseen
    return set(chain(*(statements.links["instance"].get(kind, ()) for kind in kinds)))


def current_parents(
    hierarchy: Hierarchy, current: set[str], successors: dict[str, str]
) -> dict[str, set[str]]:
    """Return the parents of each current node, which never include the node itself.

    A deprecated parent gives way to its successor. Any other parent that is not a current node
    gives way to its own parents.
    """
    parents = {}
    for node in current:
        above = set(hierarchy.parents.get(node, ()))
        if not above <= current:
            above = {old if successors.get(old, node) == node else successors[old] for old in above}
            above = follow(above, hierarchy.parents, current)
        parents[node] = above - {node}
    return parents


def break_cycles(parents: dict[str, set[str]], tops: Iterable[str]) -> Iterator[list[str]]:
    """Remove from `parents` the link that closes each cycle, on a walk down from the top.

    Parameters
    ----------
    parents : dict of str to set of str
    tops : collection of str
        The nodes at which to enter a cycle that has nothing above it.

    Yields
    ------
    list of str
        A cycle, from child to parent, whose first link has been removed.
    """
    children = defaultdict(list)
    for node in sorted(parents):  # sorted, so that the order of the file does not matter
        for parent in parents[node]:
            children[parent].append(node)
    roots = sorted(node for node in parents if not parents[node])
    path = {"": chain(roots, sorted(parents.keys() & tops), sorted(children))}
    visited = set()
    while path:
        parent = next(reversed(path))
        child = next(path[parent], None)
        if child is None:
            path.popitem()
        elif child in path:
            parents[child].remove(parent)
            upwards = list(reversed(path))
            yield [child, *upwards[: upwards.index(child) + 1]]
        elif child not in visited:
            visited.add(child)
            path[child] = chain(children.get(child, ()))


def _hierarchy(
    statements: Statements, declared: set[str], parents: Links, groupings: set[str]
) -> Hierarchy:
    """Take as categories those that are `declared` and the ends of links, but no `groupings`."""
    excluded = (BLANK, *terms.BUILT_IN)
    candidates = (declared | parents.keys() | _objects(parents)) - groupings
    nodes = {node for node in candidates if node and not node.startswith(excluded)}
    names = (statements.texts[role] for role in terms.NAME_ROLES)
    undeclared = (nodes - declared).difference(*names, *statements.links["instance"].values())
    # A file of links alone declares nothing, and is complete as it is.
    return Hierarchy(nodes, parents, undeclared if undeclared != nodes else set())


def _objects(links: Links) -> set[str]:
    return set(chain.from_iterable(links.values()))
