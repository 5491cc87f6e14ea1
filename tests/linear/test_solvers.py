import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import normalize

from hierspark.compute.reduction import merge_all
from hierspark.learners.base.batch import TrainingBatch
from hierspark.learners.base.spill import spilled
from hierspark.linear.batchwise import fit_from_sums
from hierspark.linear.dual import LinearSolver
from hierspark.linear.naive_bayes import NaiveBayes
from hierspark.linear.primal import Primal


def objective(parameters, rows, signed_costs, loss):
    margins = np.sign(signed_costs) * (rows @ parameters[:-1] + parameters[-1])
    losses = np.logaddexp(0, -margins) if loss == "logistic" else np.maximum(1 - margins, 0) ** 2
    return parameters @ parameters / 2 + np.abs(signed_costs) @ losses


@pytest.mark.parametrize("loss", ["logistic", "svm"])
@pytest.mark.parametrize("c", [0.1, 10])
def test_every_problem_reaches_the_optimum_of_an_independent_solver(loss, c):
    random = np.random.default_rng(0)
    rows = sparse.random(120, 15, 0.2, "csr", np.float32, random_state=0)
    signs = np.sign(rows @ random.normal(size=(15, 19)) + random.normal(-0.3, 0.3, (120, 19)))
    signed_costs = c * signs * random.choice([0, 0.5, 2], signs.shape)
    fit = LinearSolver(15, Primal(loss, 1), tolerance=1e-3).fit(rows, signed_costs)
    assert fit.converged.all()
    for problem in (0, 15, 18):  # more problems than lanes
        data = rows, signed_costs[:, problem], loss
        ours = np.append(fit.weights[problem].toarray(), fit.bias[problem]).astype(float)
        best = optimize.minimize(objective, np.zeros(16), data, method="BFGS").fun
        assert objective(ours, *data) == pytest.approx(best, rel=3e-3)


def test_dense_rows_with_little_regularisation_converge_too():
    random = np.random.default_rng(0)
    rows = sparse.csr_matrix(random.normal(size=(200, 5)), dtype=np.float32)
    signed_costs = np.sign(rows @ np.ones((5, 1)) + random.normal(size=(200, 1))) * 1e3
    fit = LinearSolver(5, Primal("svm", 1)).fit(rows, signed_costs)
    data = rows, signed_costs[:, 0], "svm"
    best = optimize.minimize(objective, np.zeros(6), data, method="BFGS").fun
    assert fit.converged.all()
    assert objective(np.append(fit.weights.toarray(), fit.bias), *data) == pytest.approx(
        best, rel=0.01
    )


@pytest.mark.parametrize(("loss", "c"), [("logistic", 30), ("svm", 1)])
def test_data_parallel_sums_reach_the_single_task_objective(loss, c):
    random = np.random.default_rng(1)
    rows = normalize(sparse.random(2000, 400, 0.02, "csr", np.float32, random_state=1))
    scores = rows @ random.normal(size=(400, 3)) + random.normal(0, 0.5, (2000, 3))
    signed_costs = np.sign(scores - [0, 1, 2], dtype=np.float32)
    solver = LinearSolver(400, Primal(loss, c))

    def total(part):
        return merge_all(list(part(rows[k::4], signed_costs[k::4])) for k in range(4))

    fits = fit_from_sums(solver, total, seed=0), solver.fit(rows, signed_costs)
    assert fits[0].converged.all()
    for k in range(3):
        parallel, single = (
            objective(
                np.append(fit.weights[k].toarray(), fit.bias[k]), rows, c * signed_costs[:, k], loss
            )
            for fit in fits
        )
        assert parallel == pytest.approx(single, rel=0.01)


@pytest.mark.parametrize(("density", "c"), [(0.1, 1), (1, 100)])
def test_rows_on_disk_reach_the_same_objective_in_whatever_order_they_come(density, c):
    rows = sparse.random(900, 30, density, "csr", np.float32, random_state=1)
    noisy = rows @ np.linspace(-1, 1, 30) + np.random.default_rng(1).normal(0, 0.5, 900)
    signs, solver = np.sign(noisy)[:, None], LinearSolver(30, Primal("svm", c), 1e-3)
    batch = TrainingBatch.of(rows, np.sign(noisy).astype(int))

    def from_disk(order):
        with spilled(map(batch.take, np.array_split(order, 3)), blocks=5) as blocks:
            for block in blocks:
                block.start(block.without_features().labels[:, None])
            return solver.fit_blocks([block.open for block in blocks], 1, seed=0)

    fits = from_disk(np.arange(900)), from_disk(np.argsort(noisy)), solver.fit(rows, signs)
    first, second, in_memory = (np.append(fit.weights.toarray(), fit.bias) for fit in fits)
    assert (first == second).all()
    data = rows, c * signs[:, 0], "svm"
    assert objective(first, *data) == pytest.approx(objective(in_memory, *data), rel=0.01)


@pytest.mark.parametrize("seed", [-1, -(2**63), 2**63 - 1])
def test_a_seed_of_any_sign_acts_as_its_unsigned_64_bits(seed):
    rows = sparse.random(80, 10, 0.3, "csr", np.float32, random_state=0)
    signs = np.random.default_rng(0).choice(np.float32([-1, 1]), (80, 1))
    solver = LinearSolver(10, Primal("svm", 1))

    def in_memory(seed):
        return solver.fit(rows, signs, seed)

    def from_sums(seed):
        return fit_from_sums(solver, lambda statistic: statistic(rows, signs), seed)

    for fit in (in_memory, from_sums):
        weights = fit(seed).weights.toarray()
        assert (weights == fit(seed % 2**64).weights.toarray()).all()
        assert (weights != fit(0).weights.toarray()).any()


def test_naive_bayes_gives_scikit_learns_log_odds():
    rows = sparse.random(60, 8, 0.5, "csr", np.float32, random_state=0)
    signed_costs = np.random.default_rng(0).choice([-1.0, -2.0, 3.0], (60, 1))
    fit = NaiveBayes(alpha=0.5).fit(rows, signed_costs)
    theirs = MultinomialNB(alpha=0.5).fit(rows, signed_costs[:, 0] > 0, np.abs(signed_costs[:, 0]))
    margins = (rows @ fit.weights.T).toarray() + fit.bias
    assert margins == pytest.approx(np.diff(theirs.predict_log_proba(rows)), abs=1e-3)
