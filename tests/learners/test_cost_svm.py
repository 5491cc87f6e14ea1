import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from support.corpora import SHOP, marginals_of

from hierspark import Taxonomy
from hierspark.compute.reduction import merge_all
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.scorer import EVERYTHING, Search
from hierspark.learners.cost_svm.calibration import CostSvmCalibrator
from hierspark.learners.cost_svm.scorer import CostSvmScorer
from hierspark.learners.cost_svm.sharded import Shard, solve_sharded
from hierspark.learners.cost_svm.solver import INTERCEPT, CostSvm, prune
from hierspark.loss.edge_weights import EdgeWeights
from hierspark.loss.exact_costs import ExactCosts

TREE = Taxonomy.from_edges([(node, parent or None) for node, parent, *_ in SHOP])
LABELS = np.array(sorted(TREE.index(node) for node, *_, frequency in SHOP if frequency))
FEATURES, C = 30, 0.7
both_regularisers = pytest.mark.parametrize("regulariser", ["tree", "plain"])


def sample(rows=40, own_costs=False):
    """Weighted rows with frequent and rare features."""
    random = np.random.default_rng(0)
    labels = np.concatenate([LABELS, random.choice(LABELS, rows - len(LABELS))])
    x = random.normal(size=(len(TREE), FEATURES))[labels] + random.normal(size=(rows, FEATURES))
    x *= random.random(x.shape) < 1 / np.arange(1, FEATURES + 1)
    costs = random.uniform(-1, 4, (rows, len(TREE))) * (random.random((rows, len(TREE))) < 0.8)
    return TrainingBatch.of(
        sparse.csr_matrix(x, dtype=np.float32),
        labels,
        random.choice([0, 0.5, 1, 3], rows),
        sparse.csr_matrix(costs, dtype=np.float32) if own_costs else None,
    )


def problem_of(batch, regulariser):
    return CostSvm(marginals_of(TREE, batch.labels), regulariser, C)


def solved(problem, batches, dense_bytes=1e6, seed=0):
    solution = problem.solve(problem.block(batches), dense_bytes, seed)
    assert solution.converged
    return np.vstack(list(solution.weights))


def solved_in_shards(problem, batches, seed=0):
    shards = [Shard.of(problem.block([batch])) for batch in batches]

    def run_round(advance):
        shards[:] = map(advance, shards)
        return merge_all(shard.totals() for shard in shards)

    solution = solve_sharded(problem.tree, FEATURES, len(shards), run_round, seed)
    assert solution.converged
    return np.vstack(list(solution.weights))


def hinges(batch, regulariser):
    """Eq. 4 written out with a vector for every node: each hinge's Δ, margin and bound."""
    exact = EdgeWeights.of(marginals_of(TREE, batch.labels), leave_one_out=True)
    costs = ExactCosts(exact, "calibrated").dense(batch.labels)
    costs = costs if batch.costs is None else batch.costs.toarray()
    paths = np.eye(len(TREE))
    if regulariser == "tree":
        paths = TREE.closure(np.arange(len(TREE))).toarray().astype(float)
    x = np.c_[batch.features.toarray(), np.full(len(batch), INTERCEPT)]
    terms = [
        (np.kron(x[i], paths[y] - paths[u]), costs[i, u] - costs[i, y], C * batch.weights[i])
        for i, y in enumerate(batch.labels)
        for u in LABELS[y != LABELS]
    ]
    return [np.array(column, float) for column in zip(*terms, strict=True)]


def optimum(batch, regulariser):
    """By SciPy on the dual, so a lower bound on the objective."""
    delta, margin, bound = hinges(batch, regulariser)
    gram = delta @ delta.T / 2
    return -optimize.minimize(
        lambda alpha: (alpha @ gram @ alpha / 2 - alpha @ margin, gram @ alpha - margin),
        0 * bound,
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(0 * bound, bound),
    ).fun


def objective(batch, problem, weights):
    tree, by_node = problem.tree, np.zeros((FEATURES + 1, len(TREE)))
    for vertex in range(1, len(tree)):
        chain = TREE.ancestors(tree.node[vertex])[-tree.length[vertex] :]
        by_node[:, chain] = weights[:, [vertex]] / len(chain)
    delta, margin, bound = hinges(batch, problem.regulariser)
    return (by_node**2).sum() + bound @ np.maximum(margin - delta @ by_node.ravel(), 0)


@both_regularisers
@pytest.mark.parametrize("own_costs", [False, True])
def test_one_task_and_shards_reach_the_optimum_of_an_independent_solver(regulariser, own_costs):
    batch = sample(own_costs=own_costs)
    problem, best = problem_of(batch, regulariser), optimum(batch, regulariser)
    for weights in (
        solved(problem, [batch]),
        solved(problem, [batch], dense_bytes=0),
        solved_in_shards(problem, [batch.take(np.arange(k, 40, 3)) for k in range(3)]),
    ):
        assert best <= objective(batch, problem, weights) <= 1.01 * best


@pytest.mark.parametrize("own_costs", [False, True])
def test_the_order_and_batches_of_rows_do_not_matter(own_costs):
    batch = sample(own_costs=own_costs)
    problem, order = problem_of(batch, "tree"), np.random.default_rng(1).permutation(40)
    batches = [batch.take(part) for part in np.array_split(order, 3)]
    assert_array_equal(solved(problem, batches), solved(problem, [batch]))


@pytest.mark.parametrize("solve", [solved, solved_in_shards])
@pytest.mark.parametrize("seed", [-1, -(2**63), 2**63 - 1])
def test_a_seed_of_any_sign_acts_as_its_unsigned_64_bits(solve, seed):
    batch = sample()
    problem = problem_of(batch, "tree")
    weights = solve(problem, [batch], seed=seed)
    assert_array_equal(weights, solve(problem, [batch], seed=seed % 2**64))
    assert (weights != solve(problem, [batch], seed=0)).any()


def test_pruning_keeps_the_largest_weights_that_fit():
    weights = np.random.default_rng(0).normal(size=(40, 5)).astype(np.float32)
    parts = np.array_split(weights, 4)
    assert_array_equal(prune(parts, 0.5, 200).toarray(), weights * (abs(weights) > 0.5))
    kept = prune(parts, 0.5, 50)
    assert 25 < kept.nnz <= 50
    assert_array_equal(kept.toarray(), weights * (abs(weights) >= abs(kept.data).min()))


@both_regularisers
def test_scores_are_a_softmax_summed_over_subtrees_and_survive_storing(regulariser):
    batch = sample()
    problem, x = problem_of(batch, regulariser), batch.features
    weights, tree = solved(problem, [batch]), problem.tree
    parts = sparse.csr_matrix(weights[:-1]), INTERCEPT * weights[-1], CostSvmCalibrator.at(2)
    scorer = CostSvmScorer(problem.marginals, regulariser, *parts)
    odds = np.exp((x @ parts[0] + parts[1]).A @ tree.paths.T / 2)
    full = scorer.scores(x, EVERYTHING).toarray()
    assert_allclose(full, odds / odds.sum(axis=1)[:, None] @ TREE.closure(LABELS), atol=1e-5)
    assert (full <= full[:, TREE.parent]).all()

    beam = scorer.scores(x, Search(floor=0.4)).toarray()
    assert (beam > 0).sum() < (full > 0).sum()
    assert_array_equal(beam[full[:, TREE.parent] > 0.4], full[full[:, TREE.parent] > 0.4])
    assert (beam <= beam[:, TREE.parent]).all()
    assert scorer.scores(x[:0], Search()).shape == (0, len(TREE))

    shoes, hats, gloves, pans = (TREE.index(node) for node in ("010", "011", "022", "030"))
    favour = scorer.node_weights(np.array([shoes, hats, gloves, pans])).toarray()
    by_label = dict(zip(LABELS, tree.paths @ weights[:-1].T, strict=True))
    assert_allclose(favour[0] - favour[1], (by_label[shoes] - by_label[hats]) / 2, atol=1e-5)
    assert not favour[2:].any()  # one has no rows, and the other no sibling

    scorer, _ = scorer.calibrated(batch)
    restored = CostSvmScorer.restore(problem.marginals, FEATURES, *scorer.stored())
    assert_array_equal(*(copy.scores(x, EVERYTHING).toarray() for copy in (scorer, restored)))


def test_calibration_recovers_the_scale_and_offset_that_drew_the_labels():
    random, size = np.random.default_rng(0), 150
    flat = Taxonomy.from_edges([(f"{k:03}", None) for k in range(size)])
    marginals = marginals_of(flat, np.repeat(np.arange(size) + 1, random.integers(1, 60, size)))
    margins = random.normal(size=(4000, size)).astype(np.float32)
    scale, offset = CostSvmCalibrator((2, 0.3, 0, 0), (0.5, 0, 0)).terms(marginals)
    labels = 1 + (margins * scale + offset + random.gumbel(size=margins.shape)).argmax(axis=1)
    held = TrainingBatch.of(sparse.csr_matrix((4000, 1), dtype=np.float32), labels)
    fitted = CostSvmCalibrator.at(1).fitted(marginals, np.array_split(margins, 3), held)
    assert_allclose([*fitted.scale_coef[:2], fitted.offset_coef[0]], [2, 0.3, 0.5], atol=0.12)
