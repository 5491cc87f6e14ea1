import numpy as np
import pytest
from scipy import optimize, sparse

from hierspark.core.linear import LinearSolver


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
    fit = LinearSolver(15, loss, tolerance=1e-3, most_passes=2000).fit(rows, signed_costs)
    assert fit.converged.all()
    for problem in (0, 15, 18):  # more problems than lanes
        data = rows, signed_costs[:, problem], loss
        ours = np.append(fit.weights[problem].toarray(), fit.bias[problem]).astype(float)
        best = optimize.minimize(objective, np.zeros(16), data, method="BFGS").fun
        assert objective(ours, *data) == pytest.approx(best, rel=3e-3)


def test_it_says_when_it_did_not_converge():
    rows = sparse.random(50, 5, 0.9, "csr", np.float32, random_state=0)
    signed_costs = np.random.default_rng(0).choice([-1e4, 1e4], (50, 1))
    assert not LinearSolver(5, most_passes=2).fit(rows, signed_costs).converged.any()
