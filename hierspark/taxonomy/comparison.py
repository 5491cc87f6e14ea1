"""Telling two taxonomies apart."""

from collections import defaultdict
from dataclasses import dataclass

from hierspark.errors import InputError, format_values
from hierspark.taxonomy.graph import Taxonomy


@dataclass(frozen=True)
class Changes:
    """From one version to the next, by id.

    Where ids are paths, a move changes them: a removed and an added node are taken for the same
    if no other of either kind has their name. `new_ids` pairs those.
    """

    added: list[str]
    removed: list[str]
    renamed: list[str]
    moved: list[str]
    new_ids: dict[str, str]

    @staticmethod
    def between(old: Taxonomy, new: Taxonomy) -> "Changes":
        """In the order of the nodes."""
        before, after = parents_by_id(old), parents_by_id(new)
        removed = [node for node in before if node not in after]
        added = [node for node in after if node not in before]
        gone, come = _by_name(old, removed), _by_name(new, added)
        new_ids = {
            nodes[0]: come[name][0]
            for name, nodes in gone.items()
            if len(nodes) == len(come.get(name, ())) == 1
        }
        kept, paired = [node for node in after if node in before], set(new_ids.values())
        return Changes(
            added=[node for node in added if node not in paired],
            removed=[node for node in removed if node not in new_ids],
            renamed=[node for node in kept if name_of(old, node) != name_of(new, node)],
            moved=[node for node in kept if before[node] != after[node]],
            new_ids=new_ids,
        )


def require_same(given: Taxonomy, stored: Taxonomy, what: str) -> None:
    """Refuse `what`, made with the taxonomy `stored`, unless that is the `given` one."""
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
        f"not {given.fingerprint}): {differences}. Pass that taxonomy, or build it again."
    )


def parents_by_id(taxonomy: Taxonomy) -> dict[str, set[str]]:
    """Each node's parents."""
    parents: dict[str, set[str]] = {node: set() for node in taxonomy.ids}
    for child, parent in zip(*(taxonomy.ids[at] for at in taxonomy.edges.nonzero()), strict=True):
        parents[child].add(parent)
    return parents


def name_of(taxonomy: Taxonomy, node_id: str) -> str:
    """The name of the node with this id."""
    return str(taxonomy.names[taxonomy.index(node_id)])


def _by_name(taxonomy: Taxonomy, ids: list[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for node in ids:
        found[name_of(taxonomy, node)].append(node)
    return found
