import numpy as np
import pytest

from hierspark.evaluation.audit import difference_estimate, inclusion_probabilities, priorities


def audit(random, losses, expected, spreads, budget):
    sizes = spreads + 0.25 * spreads.mean()
    priority = priorities(sizes, random.integers(-(2**63), 2**63 - 1, len(losses)))
    order = np.argsort(-priority)
    rows, threshold = order[:budget], priority[order[budget]] if budget < len(losses) else 0
    inclusion = inclusion_probabilities(sizes[rows], threshold)
    residuals = (losses - expected)[rows]
    return difference_estimate(expected.sum(), len(losses), residuals, spreads[rows], inclusion)


@pytest.mark.parametrize("model", ["calibrated", "overconfident", "unrelated"])
def test_the_estimate_is_unbiased_and_its_interval_covers(model):
    random = np.random.default_rng(0)
    p_wrong = random.beta(0.4, 1.5, 3000)
    losses = (random.random(3000) < p_wrong) * random.exponential(6, 3000)
    believed = {"overconfident": p_wrong**3, "unrelated": random.permutation(p_wrong)}
    p = believed.get(model, p_wrong)
    spreads = 6 * np.sqrt(p * (2 - p))
    value, low, high = np.transpose(
        [audit(random, losses, 6 * p, spreads, 200) for _ in range(1000)]
    )
    assert value.mean() == pytest.approx(losses.mean(), abs=3 * value.std() / 1000**0.5)
    assert np.mean((low <= losses.mean()) & (losses.mean() <= high)) >= 0.93


def test_a_sample_of_every_row_is_exact():
    losses = np.array([0.0, 1, 5])
    assert audit(np.random.default_rng(0), losses, np.ones(3), np.ones(3), 9) == (2, 2, 2)
