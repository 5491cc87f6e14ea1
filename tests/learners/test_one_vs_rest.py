import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support.corpora import MUSIC, MUSIC_LABELS, indices, marginals_of, samples

from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.packing import pack
from hierspark.learners.tree.problems import OneVsRest
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.loss.exact_costs import ExactCosts


def batch_of(labels, **more):
    return TrainingBatch.of(sparse.csr_matrix((len(labels), 1), dtype=np.float32), labels, **more)


@given(samples(most_rows=60, most_nodes=30), st.integers(1, 5), st.integers(1, 60))
def test_a_plan_trains_each_contested_branch_once_and_within_budget(sample, cores, max_rows):
    taxonomy, labels = sample
    problems = OneVsRest(marginals_of(taxonomy, labels))
    plan = pack(problems, cores, max_rows)
    planned = [
        branch for task in [*plan.tasks, plan.oversized] for chunk in task for branch in chunk
    ]
    assert sorted(planned) == np.flatnonzero(problems.branches.is_trained).tolist()
    assert ((taxonomy.closure(labels) @ plan.tasks_of_group).getnnz(axis=0) <= max_rows).all()


@given(samples(most_rows=60))
def test_built_in_edge_costs_are_those_of_the_exact_matrix(sample):
    taxonomy, labels = sample
    problems = OneVsRest(marginals_of(taxonomy, labels))
    matrix = ExactCosts(EdgeWeights.of(problems.marginals, leave_one_out=True), "augmented")
    for task in pack(problems, 1, 100).tasks:
        for chunk in task:
            group_labels = labels[
                np.isin(labels, taxonomy.subtree(problems.branches.parent[chunk.start]))
            ]
            built_in = problems.signed_costs(batch_of(group_labels), chunk)
            stored = problems.signed_costs(
                batch_of(group_labels, costs=matrix.path(group_labels)), chunk
            )
            assert_allclose(built_in, stored, atol=1e-5)
            assert ((built_in > 0).sum(axis=1) == 1).all()


def test_the_users_own_costs_give_the_signs_and_row_weights_scale_them():
    problems = OneVsRest(marginals_of(MUSIC, indices(MUSIC, MUSIC_LABELS)), user_costs=True)
    costs = sparse.csr_matrix(np.float32([[1, 1.25, 0, 0, 0, 0, 0.5]]))  # sport beats its truth
    row = batch_of(indices(MUSIC, ["jazz"]), costs=costs, weights=np.array([2]))
    assert_array_equal(problems.signed_costs(row, range(2)), [[-0.5, 1]])
