import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from support.corpora import marginals_of, samples

from hierspark.core.branches import Branches
from hierspark.core.costs import ExactCosts
from hierspark.core.examples import Examples
from hierspark.core.loss import EdgeWeights
from hierspark.core.one_vs_rest import OneVsRest
from hierspark.core.packing import pack


@given(samples(most_rows=60, most_nodes=30), st.integers(1, 5), st.integers(1, 60))
def test_a_plan_trains_each_contested_branch_once_and_within_budget(sample, cores, most_rows):
    taxonomy, labels = sample
    marginals = marginals_of(taxonomy, labels)
    branches = Branches.of(marginals)
    plan = pack(marginals, branches, cores, most_rows)
    planned = [branch for task in plan.tasks for group in task for branch in group]
    assert planned == np.flatnonzero(branches.is_trained).tolist()
    loads = (taxonomy.closure(labels) @ plan.tasks_of_parent).getnnz(axis=0)
    for task, load in zip(plan.tasks, loads, strict=True):
        assert load <= max(most_rows, marginals.count[branches.parent[task[0].start]])


@given(samples(most_rows=60))
def test_built_in_edge_costs_are_those_of_the_exact_matrix(sample):
    taxonomy, labels = sample
    marginals = marginals_of(taxonomy, labels)
    branches = Branches.of(marginals)
    matrix = ExactCosts(EdgeWeights.of(marginals, leave_one_out=True), "augmented")
    learner = OneVsRest(marginals, branches, c=1.0, seed=0)
    for task in pack(marginals, branches, 1, 100).tasks:
        for group in task:
            family = labels[np.isin(labels, taxonomy.subtree(branches.parent[group.start]))]
            features = sparse.csr_matrix((len(family), 1))
            built_in = learner.signed_costs(Examples(features, family), group)
            stored = learner.signed_costs(Examples(features, family, matrix.path(family)), group)
            assert_allclose(built_in, stored, atol=1e-5)
            assert ((built_in > 0).sum(axis=1) == 1).all()
