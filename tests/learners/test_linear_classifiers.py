import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from hierspark.learners.base.linear_classifiers import LinearClassifiers
from hierspark.linear.pruning import Pruning


def test_an_executors_copy_scores_alike_and_can_give_its_weights_back():
    weights = sparse.random(9, 300, 0.2, "csr", np.float32, random_state=0)
    rows = sparse.random(4, 300, 0.3, "csr", np.float32, random_state=1)
    original = LinearClassifiers(np.array([0, 4, 4, 5, 9]), weights.copy(), np.zeros(9, np.float32))
    for copy in (original, pickle.loads(pickle.dumps(original, pickle.HIGHEST_PROTOCOL))):
        margins = copy.margins(rows)(np.repeat(np.arange(4), 4), np.tile(np.arange(4), 4))
        assert_allclose(margins.reshape(4, 9), (rows @ weights.T).toarray(), rtol=1e-5)
        assert (copy.weights != weights).nnz == 0


def test_pruning_meets_its_budget_and_spares_what_fits():
    rows, features = np.array([10, 1000, 100_000]), np.array([400, 400, 400])
    weights = np.random.default_rng(0).normal(size=(400, 1))
    ids = np.arange(400)
    assert Pruning.within(1200, 0, rows, features).kept(weights, ids, 10).all()
    pruning = Pruning.within(700, 0, rows, features)
    kept = [pruning.kept(weights, ids, n_rows)[0] for n_rows in rows]
    assert sum(mask.sum() for mask in kept) == pytest.approx(699, abs=1)
    assert kept[2].all()
    assert abs(weights[kept[1]]).min() > abs(weights[~kept[1]]).max()

    # Features that are not needed go afterwards, and so leave no room for smaller weights.
    even = replace(pruning, needed=np.arange(800) % 2 == 0).kept(weights, ids + 1, 1000)[0]
    assert (even == kept[1] & (ids % 2 == 1)).all()
