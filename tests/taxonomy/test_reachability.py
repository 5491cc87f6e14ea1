"""Reaching nodes level by level, against SciPy's shortest paths."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from hierspark import Taxonomy
from hierspark.compute.reachability import reachable


@pytest.mark.parametrize("seed", range(10))
def test_it_reaches_ancestors_and_descendants(seed):
    random = np.random.default_rng(seed)
    n_nodes, window = random.integers(2, 300), [2, 300][seed % 2]  # deep, and shallow
    taxonomy = Taxonomy.from_edges(
        (str(node), str(parent))
        for node in range(1, n_nodes)
        for parent in {random.integers(max(node - window, 0), node), random.integers(node)}
    )
    sets = random.random((seed * 3, n_nodes)) < 1.5 / n_nodes
    for edges, level in (taxonomy.edges, taxonomy.depth), (taxonomy.child_edges, -taxonomy.depth):
        is_reached = np.isfinite(shortest_path(edges, unweighted=True))
        result = reachable(sparse.csr_matrix(sets), edges, level)
        assert (result.dtype, result.has_canonical_format) == (bool, True)
        np.testing.assert_array_equal(result.toarray(), sets @ is_reached)


def test_rows_times_nodes_may_exceed_32_bits():
    size = 70_000
    edges = sparse.csr_matrix(([True], ([size - 1], [0])), (size, size))
    result = reachable(sparse.identity(size, bool, "csr"), edges, np.arange(size) // (size - 1))
    assert (result.nnz, result[size - 1].indices.tolist()) == (size + 1, [0, size - 1])
