"""Migrated counts are those of the relabelled rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from hierspark import Taxonomy
from hierspark.labels.label_sets import LabelSets
from hierspark.labels.marginals import Marginals
from hierspark.labels.migration import migrate_marginals
from hierspark.taxonomy.node_map import NodeMap


def random_version(rng, n_parents):
    nodes = [0, *np.flatnonzero(rng.random(30) < 0.85) + 1]
    return Taxonomy.from_edges(
        (node, parent)
        for at, node in enumerate(nodes[1:], 1)
        for parent in set(rng.choice(nodes[:at], n_parents))
    )


def counted(taxonomy, members):
    return Marginals.from_sets(LabelSets.of(taxonomy, members), np.ones(members.shape[0], int))


@pytest.mark.parametrize("n_parents", [(1, 1), (1, 2), (2, 1), (2, 2)])
@pytest.mark.parametrize("seed", range(3))
def test_counts_equal_a_recount(seed, n_parents):
    rng = np.random.default_rng(seed)
    old, new = (random_version(rng, n) for n in n_parents)
    step = NodeMap.between(old, new, {old.ids[-1]: new.ids[1]})
    labels = rng.integers(len(old), size=200)
    before, recount = counted(old, labels), counted(new, step.target[labels])
    assert migrate_marginals(before, step).fingerprint == recount.fingerprint
    assert_array_equal(before.count @ step.by_subtree, recount.count)

    sets = LabelSets.of(old, sparse.csr_matrix(rng.random((200, len(old))) < 0.2))
    members = sets.distinct[sets.code]
    before, recount = counted(old, members), counted(new, members @ step.by_label)
    after, is_intact = migrate_marginals(before, step), step.by_subtree.getnnz(axis=0) == 1
    assert_array_equal(after.count[is_intact], recount.count[is_intact])
    assert after.rows == 200
    assert (after.edge_weight >= 0).all()
    unchanged = migrate_marginals(before, NodeMap.between(old, old, {}))
    assert unchanged.fingerprint == before.fingerprint


def test_paths_are_followed_below_a_renamed_node():
    old = Taxonomy.read(b"Men > Shoes\nWomen > Shoes\nWomen > Hats\nHome > Pans\n")
    new = Taxonomy.read(b"Gents > Shoes\nLadies > Shoes\nGents > Hats\nHome > Pots\n")
    step = NodeMap.between(old, new, {"Men": "Gents", "Women": "Ladies"})
    target = dict(zip(old.ids, new.ids[step.target], strict=True))
    assert target["Women > Shoes"] == "Ladies > Shoes"
    assert target["Women > Hats"] == "Gents > Hats"
    assert target["Home > Pans"] == "Home"
    assert new.ids[step.is_moved].tolist() == ["Gents > Hats"]
