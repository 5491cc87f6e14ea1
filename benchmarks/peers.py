"""Other systems, each as a function from training rows to a function that predicts labels."""

import tempfile
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from hierspark import Taxonomy

Predictor = Callable[[sparse.csr_matrix], object]


def tf_idf(train: pd.Series, test: pd.Series, rich: bool = False) -> list[sparse.csr_matrix]:
    """Of words, or if `rich` of word 1-2-grams and character 3-5-grams."""
    kinds = (
        [{"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (3, 5)}] if rich else [{}]
    )
    vectorisers = [TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **kind) for kind in kinds]
    seen = [each.fit_transform(train) for each in vectorisers]
    unseen = [each.transform(test) for each in vectorisers]
    return [normalize(sparse.hstack(blocks, "csr")) for blocks in (seen, unseen)]


def flat_svm(features: sparse.csr_matrix, labels: pd.Series, _: Taxonomy) -> Predictor:
    return LinearSVC(C=1).fit(features, labels).predict


def napkin(features: sparse.csr_matrix, labels: pd.Series, _: Taxonomy) -> Predictor:
    """A probabilistic label tree of its own making, on two threads."""
    from napkinxc.models import PLT

    codes, ids = pd.factorize(labels)
    folder = tempfile.TemporaryDirectory()
    model = PLT(folder.name, threads=2, seed=0)
    model.fit(features, codes[:, None].tolist())
    return lambda rows, _=folder: np.asarray(ids)[[top[0] for top in model.predict(rows, top_k=1)]]


def hiclass(features: sparse.csr_matrix, labels: pd.Series, taxonomy: Taxonomy) -> Predictor:
    """A logistic classifier for each parent, on two jobs."""
    from hiclass import LocalClassifierPerParentNode

    def path(label: str) -> list[str]:
        ids = taxonomy.ids[taxonomy.ancestors(taxonomy.index(label))[1:]].tolist()
        return ids + [""] * (taxonomy.depth.max() - len(ids))

    paths = {label: path(label) for label in set(labels)}
    model = LocalClassifierPerParentNode(LogisticRegression(C=30), n_jobs=2)
    model.fit(features, np.array([paths[label] for label in labels]))
    return lambda rows: [[node for node in row if node][-1] for row in model.predict(rows)]


PEERS = {"napkinXC": napkin, "flat LinearSVC": flat_svm, "HiClass": hiclass}
