import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from support.servers import environment

from hierspark import InputError, Taxonomy
from hierspark.features.text import Analyzer, TextFeaturiser
from hierspark.features.vectors import VectorFeaturiser
from hierspark.io.location import ArrowLocation
from hierspark.io.record import write_record
from hierspark.labels.marginals import Marginals
from hierspark.learners.base.branches import Branches
from hierspark.learners.base.linear_classifiers import LinearClassifiers
from hierspark.learners.tree.calibration import TreeCalibrator
from hierspark.learners.tree.scorer import TreeScorer
from hierspark.model.classifier import Model
from hierspark.model.decoding import RULES
from hierspark.model.store import write_model


def model_of(columns, featuriser, taxonomy, counts, weights):
    marginals = Marginals.from_counts(taxonomy, counts)
    branches = Branches.of(marginals)
    matrix = sparse.csr_matrix(weights(len(branches)), dtype=np.float32)
    bank = LinearClassifiers(branches.offsets, matrix, np.zeros(len(branches), np.float32))
    return Model(columns, featuriser, TreeScorer(marginals, bank, TreeCalibrator.at(1)), {})


@pytest.fixture(scope="module")
def of_text():
    featuriser = TextFeaturiser.fit(
        [pa.array(["jazz"]), pa.array(["goal"])], Analyzer((1, 1), None)
    )
    taxonomy = Taxonomy.from_edges([("music", None), ("sport", None)])
    return model_of(("title", "body"), featuriser, taxonomy, np.array([0, 1, 1]), np.eye)


@pytest.fixture(scope="module")
def of_vectors():
    """So wide and unsure that many answers lie beyond the first search."""
    random = np.random.default_rng(0)
    taxonomy = Taxonomy.from_edges((f"n{k}", f"n{(k - 1) // 6}") for k in range(1, 3000))
    counts = random.integers(0, 3, 3000) * (taxonomy.depth > 2)
    return model_of(
        ("x",), VectorFeaturiser(5), taxonomy, counts, lambda n: random.normal(0, 0.3, (n, 5))
    )


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("leaves_only", [False, True])
def test_scores_change_no_prediction_and_agree_with_it(of_vectors, rule, leaves_only):
    rows, how = np.random.default_rng(1).normal(size=(40, 5)), {"leaves_only": leaves_only}
    plain = of_vectors.predict(sparse.coo_matrix(rows), decode=rule, top_k=3, **how)
    full = of_vectors.predict(rows, decode=rule, top_k=3, scores=True, **how)
    assert plain.prediction.tolist() == full.prediction.tolist()
    taxonomy, scores = of_vectors.taxonomy, np.stack(full.scores)
    nodes = [taxonomy.index(node) for node in plain.prediction]
    assert_allclose(plain.confidence, scores[range(40), nodes], rtol=1e-4)
    assert of_vectors.marginals.count[nodes].all()
    assert not leaves_only or taxonomy.is_leaf[nodes].all()
    for top, own in zip(plain.top_k, scores - scores @ taxonomy.edges, strict=True):
        expected = [own[taxonomy.index(label["node"])] for label in top]
        assert_allclose([label["probability"] for label in top], expected, atol=1e-6)


def test_text_in_any_container_and_its_features(of_text):
    rows = [("Jazz!", None), ("", "goal")]
    assert of_text.predict(rows).prediction.tolist() == ["music", "sport"]
    frame = pd.DataFrame(rows, index=[7, 3], columns=["title", "body"])[["body", "title"]]
    assert of_text.predict(frame).prediction.to_dict() == {7: "music", 3: "sport"}
    assert list(of_text.predict([])) == ["prediction", "path", "confidence"]
    assert of_text.top_features("sport").to_numpy().tolist() == [["goal", "word", "body", 1]]
    assert of_text.explain(rows[0]).to_numpy().tolist() == [["music", "jazz", "word", "title", 1]]
    assert of_text.explain(("", "")).empty


def test_bad_rows_are_refused(of_text, of_vectors):
    for rows in (
        "jazz",
        ["jazz", "goal"],
        [(1, 2)],
        [("a", "b"), ("c",)],
        pd.DataFrame([["a", "b"]]),
    ):
        with pytest.raises(InputError, match="tuples of 2 strings"):
            of_text.predict(rows)
    for rows in (["jazz"], np.ones(5), [[1], [1, 2]], None):
        with pytest.raises(InputError, match="rows of numbers"):
            of_vectors.predict(rows)
    with pytest.raises(InputError, match="size 4"):
        of_vectors.predict(np.ones((1, 4)))
    with pytest.raises(InputError, match="trained without any"):
        of_text.predict([], correctness=0.9)


def test_a_stored_model_predicts_without_pyspark(of_text, tmp_path):
    write_model(of_text, ArrowLocation.of(tmp_path))
    write_record(ArrowLocation.of(tmp_path), "train", {})
    code = (
        "import sys, hierspark; hierspark.decode_scores; model = hierspark.load_model(sys.argv[1]);"
        "print(model.predict([('', 'goal')]).prediction[0], 'pyspark' in sys.modules)"
    )
    found = subprocess.check_output([sys.executable, "-c", code, tmp_path], env=environment())
    assert found.split() == [b"sport", b"False"]
