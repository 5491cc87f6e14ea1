from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from support import oracles
from support.corpora import taxonomies

from hierspark.labels.label_sets import LabelSets
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.linear_classifiers import LinearClassifiers
from hierspark.learners.base.scorer import EVERYTHING, Search
from hierspark.learners.base.sklearn_classifiers import SklearnBase, SklearnClassifiers
from hierspark.learners.multilabel.problems import SiblingGroups
from hierspark.learners.split.calibration import SplitCalibrator
from hierspark.learners.split.problems import Splits, combinations
from hierspark.learners.split.scorer import SplitScorer
from hierspark.linear.naive_bayes import NaiveBayes
from hierspark.model.set_decoding import SetDecoder


@st.composite
def split_samples(draw):
    """The splits of label sets on a tree or DAG, the closed sets, and the cap on a class's size."""
    taxonomy = draw(taxonomies(most_parents=draw(st.integers(1, 3))))
    members = st.lists(st.integers(0, len(taxonomy) - 1), min_size=1, max_size=5)
    rows, max_size = (
        draw(st.lists(members, min_size=1, max_size=10)),
        draw(st.sampled_from([1, 2, 99])),
    )
    given = sparse.csr_matrix([np.isin(range(len(taxonomy)), row) for row in rows])
    marginals = Marginals.from_sets(LabelSets.of(taxonomy, given), np.ones(len(rows), int))
    closed = taxonomy.close(given)
    split, nodes = combinations(SiblingGroups.of(marginals), closed)
    seen = Counter(zip(split.tolist(), map(tuple, nodes.to_pylist()), strict=True))
    candidates = Splits.candidates(
        marginals, [(s, [*n]) for s, n in seen if 1 < len(n) <= max_size]
    )
    return candidates.with_counts(candidates.fractions(closed).sum(axis=0).A1), closed, max_size


def classes_of(splits):
    """For nodes split, its parents and the nodes of nodes class by number."""
    for split, parents in enumerate(splits.groups.parents):
        at = np.flatnonzero(splits.split == split)
        yield set(parents.indices), {k: set(splits.members[k].indices) for k in at}


@given(split_samples())
def test_a_row_falls_to_the_largest_classes_within_its_combination(sample):
    splits, closed, max_size = sample
    fractions, taxonomy = splits.fractions(closed).toarray(), splits.marginals.taxonomy
    for parents, classes in classes_of(splits):
        siblings = {v for v in range(len(taxonomy)) if set(taxonomy.parents(v)) == parents}
        assert max(map(len, classes.values())) <= max_size
        for held, fraction in zip((set(row.indices) for row in closed), fractions, strict=True):
            within = [nodes for nodes in classes.values() if parents | nodes <= held]
            largest = [nodes for nodes in within if not any(nodes < other for other in within)]
            assert set().union(*largest) == held & siblings
            assert max_size < 99 or len(largest) == (parents <= held)
            for k, nodes in classes.items():
                assert fraction[k] == (1 / len(largest) if nodes in largest else 0)


@given(split_samples(), st.integers(0, 99))
def test_scores_sum_classes_and_no_prediction_lacks_an_ancestor(sample, seed):
    splits, random = sample[0], np.random.default_rng(seed)
    taxonomy, size = splits.marginals.taxonomy, len(splits.split)
    weights, rows = (random.normal(size=(n, 4)).astype(np.float32) for n in (size, 5))
    classifiers = LinearClassifiers(
        splits.offsets, sparse.csr_matrix(weights), np.zeros(size, np.float32)
    )
    scorer = SplitScorer(splits.marginals, classifiers, SplitCalibrator.at(1), splits)
    scores = scorer.scores(sparse.csr_matrix(rows), EVERYTHING)
    descents = scorer.scores(sparse.csr_matrix(rows), Search(top_down=True))
    chosen = SetDecoder(splits.marginals, 0, top_down=True).closed(descents)
    likely = SetDecoder(splits.marginals).closed(scores)
    for row, margins in enumerate(rows @ weights.T):
        p, reached = np.eye(len(taxonomy))[0], {0}
        for parents, classes in classes_of(splits):
            probabilities = special.softmax(margins[list(classes)])
            for nodes, probability in zip(classes.values(), probabilities, strict=True):
                p[list(nodes)] += probability * p[list(parents)].min()
            if parents <= reached:
                reached |= classes[max(classes, key=margins.__getitem__)]
        assert_allclose(scores[row].toarray()[0], p, atol=1e-5)
        assert set(chosen[row].indices) == reached == oracles.closed(taxonomy, *reached)
        assert set(likely[row].indices) == oracles.closed(taxonomy, *likely[row].indices)


def counts_and_classes(classes):
    random = np.random.default_rng(0)
    labels = np.arange(60) % classes
    rows = random.poisson(1 + 3 * np.eye(6)[labels]).astype(np.float32)
    return sparse.csr_matrix(rows), labels, np.where(np.eye(4)[labels], 1.0, -1.0)


def test_multiclass_naive_bayes_is_scikit_learns():
    rows, labels, signed = counts_and_classes(4)
    fit = NaiveBayes(1, multiclass=True).fit(rows, signed)
    probabilities = special.softmax((rows @ fit.weights.T).toarray() + fit.bias, axis=1)
    assert_allclose(probabilities, MultinomialNB().fit(rows, labels).predict_proba(rows), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "estimator", [DecisionTreeClassifier(max_depth=3, random_state=0), LinearSVC(dual=False)]
)
def test_a_scikit_learn_base_is_one_multiclass_fit(estimator, classes):
    rows, labels, signed = counts_and_classes(classes)
    fits = {range(4): SklearnBase(estimator, multiclass=True).fit(rows, signed, 0)}
    margins = SklearnClassifiers.of(np.array([0, 4]), fits).margins(rows)(
        np.arange(60), np.zeros(60, int)
    )
    expected = estimator.fit(rows.toarray(), labels).predict(rows.toarray())
    assert margins.reshape(60, 4).argmax(axis=1).tolist() == expected.tolist()
