"""Comparing two taxonomies: for `--diff`, and to refuse an output made with another taxonomy."""

from collections import defaultdict
from dataclasses import dataclass

from hierspark.errors import InputError, format_values
from hierspark.taxonomy.graph import Taxonomy


@dataclass(frozen=True)
class Changes:
    """The differences between two versions of a taxonomy. Each list holds ids in node order.

    Attributes
    ----------
    added, removed : list of str
        The nodes that only the new version has, and those that only the old one has.
    renamed, moved : list of str
        The nodes of both versions whose name changed, and those whose parents changed.
    new_ids : dict of str to str
        The new id of each node whose id changed, as it does in a move where ids are paths. A
        removed and an added node count as one if no other removed or added node has their name.
        They are then not listed in `added` or `removed`.
    """

    added: list[str]
    removed: list[str]
    renamed: list[str]
    moved: list[str]
    new_ids: dict[str, str]

    @staticmethod
    def between(old: Taxonomy, new: Taxonomy) -> "Changes":
        """Compare two versions of a taxonomy."""
        old_parents, new_parents = parents_by_id(old), parents_by_id(new)
        removed = [node for node in old_parents if node not in new_parents]
        added = [node for node in new_parents if node not in old_parents]
        removed_by_name, added_by_name = _by_name(old, removed), _by_name(new, added)
        new_ids = {
            nodes[0]: added_by_name[name][0]
            for name, nodes in removed_by_name.items()
            if len(nodes) == len(added_by_name.get(name, ())) == 1
        }
        kept = [node for node in new_parents if node in old_parents]
        paired = set(new_ids.values())
        return Changes(
            added=[node for node in added if node not in paired],
            removed=[node for node in removed if node not in new_ids],
            renamed=[node for node in kept if name_of(old, node) != name_of(new, node)],
            moved=[node for node in kept if old_parents[node] != new_parents[node]],
            new_ids=new_ids,
        )


def require_same(given: Taxonomy, stored: Taxonomy, what: str) -> None:
    """Raise an `InputError` that lists the differences, if two taxonomies are not equal.

    Parameters
    ----------
    given : Taxonomy
        The taxonomy that the user passed.
    stored : Taxonomy
        The taxonomy with which a stored output was made.
    what : str
        That output, as the start of the message: "The model".
    """
    if given == stored:
        return
    changes = Changes.between(stored, given)
    differences = "; ".join(
        f"{len(nodes):,} node(s) {change}: {format_values(sorted(nodes))}"
        for change, nodes in {
            "only in the given taxonomy": [*changes.added, *changes.new_ids.values()],
            "only in the stored one": [*changes.removed, *changes.new_ids],
            "with other parents": changes.moved,
        }.items()
        if nodes
    )
    raise InputError(
        f"{what} came from another taxonomy (fingerprint {stored.fingerprint}, "
        f"not {given.fingerprint}): {differences}. Pass that taxonomy, or build it again. "
        "A model or marginals can also be carried over, with migrate."
    )


def parents_by_id(taxonomy: Taxonomy) -> dict[str, set[str]]:
    """Map the id of each node to the ids of its parents."""
    parents: dict[str, set[str]] = {node: set() for node in taxonomy.ids}
    child_indices, parent_indices = taxonomy.edges.nonzero()
    for child, parent in zip(
        taxonomy.ids[child_indices], taxonomy.ids[parent_indices], strict=True
    ):
        parents[child].add(parent)
    return parents


def name_of(taxonomy: Taxonomy, node_id: str) -> str:
    """Return the name of the node with this id."""
    return str(taxonomy.names[taxonomy.index(node_id)])


def _by_name(taxonomy: Taxonomy, ids: list[str]) -> dict[str, list[str]]:
    """Group ids by the names of their nodes."""
    ids_by_name = defaultdict(list)
    for node in ids:
        ids_by_name[name_of(taxonomy, node)].append(node)
    return ids_by_name
