"""Other systems, each as a function from training rows to a function that predicts labels.

All use two threads where they can. `tuned` gives one its best chance on a corpus.
"""

import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import ENCODER, Corpus
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from hierspark import Taxonomy
from hierspark.labels.marginals import Marginals

Features = sparse.csr_matrix | np.ndarray
Predictor = Callable[[Features], object]
Featuriser = Callable[[pd.Series, pd.Series], list[Features]]

_ENCODER_TOKENS = 128
_C_STEP, _MAX_STEPS = 3.0, 5
_EMBEDDINGS: dict[str, np.ndarray] = {}  # each text is encoded once, however many fits follow


def tf_idf(train: pd.Series, test: pd.Series, rich: bool = False) -> list[sparse.csr_matrix]:
    """Of words, or if `rich` of word 1-2-grams and character 3-5-grams."""
    kinds = (
        [{"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (3, 5)}] if rich else [{}]
    )
    vectorisers = [TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **kind) for kind in kinds]
    seen = [each.fit_transform(train) for each in vectorisers]
    unseen = [each.transform(test) for each in vectorisers]
    return [normalize(sparse.hstack(blocks, "csr")) for blocks in (seen, unseen)]


def embeddings(train: pd.Series, test: pd.Series) -> list[np.ndarray]:
    """Those of the encoder that hierspark gets, at unit length."""
    if texts := sorted({*train, *test} - _EMBEDDINGS.keys()):
        vectors = _encoder().encode(texts, normalize_embeddings=True)
        _EMBEDDINGS.update(zip(texts, vectors, strict=True))
    return [np.stack([_EMBEDDINGS[text] for text in part]) for part in (train, test)]


@cache
def _encoder() -> object:
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer(ENCODER, device="cpu")
    encoder.max_seq_length = _ENCODER_TOKENS
    return encoder


def flat_svm(features: Features, labels: pd.Series, _: Taxonomy, c: float = 1) -> Predictor:
    return LinearSVC(C=c).fit(features, labels).predict


def logistic(features: Features, labels: pd.Series, _: Taxonomy, c: float) -> Predictor:
    """Multinomial, over the labels."""
    return LogisticRegression(C=c, max_iter=300).fit(features, labels).predict


def least_risk(features: Features, labels: pd.Series, taxonomy: Taxonomy, c: float) -> Predictor:
    """The same, answering with the node of least expected loss."""
    nodes = np.array([taxonomy.index(label) for label in labels])
    model = LogisticRegression(C=c, max_iter=300).fit(features, nodes)
    counts = np.bincount(nodes, minlength=len(taxonomy))
    edge_weight = Marginals.from_counts(taxonomy, counts).edge_weight
    paths = taxonomy.closure(np.arange(len(taxonomy)))

    def choose(rows: Features) -> np.ndarray:
        p_subtree = model.predict_proba(rows) @ paths[model.classes_]
        return taxonomy.ids[((edge_weight * (1 - 2 * p_subtree)) @ paths.T).argmin(axis=1)]

    return lambda rows: np.concatenate(
        [choose(rows[start : start + 1000]) for start in range(0, rows.shape[0], 1000)]
    )


def napkin(features: Features, labels: pd.Series, _: Taxonomy, c: float = 10) -> Predictor:
    """A probabilistic label tree of its own making."""
    from napkinxc.models import PLT

    codes, ids = pd.factorize(labels)
    folder = tempfile.TemporaryDirectory()
    model = PLT(folder.name, liblinear_c=c, threads=2, seed=0)
    model.fit(features, codes[:, None].tolist())
    return lambda rows, _=folder: np.asarray(ids)[[top[0] for top in model.predict(rows, top_k=1)]]


def pecos(features: Features, labels: pd.Series, _: Taxonomy, c: float) -> Predictor:
    """XR-Linear, on a tree of label clusters of its own making."""
    from pecos.xmc import Indexer, LabelEmbeddingFactory
    from pecos.xmc.xlinear.model import XLinearModel

    codes, ids = pd.factorize(labels)
    one_hot = sparse.identity(len(ids), np.float32, "csr")[codes]
    features = features.sorted_indices()
    clusters = Indexer.gen(LabelEmbeddingFactory.create(one_hot, features, method="pifa"))
    # It keeps smaller weights than by default, which trades its size for accuracy.
    model = XLinearModel.train(features, one_hot, clusters, Cp=c, Cn=c, threshold=0.01, threads=2)

    def predict(rows: Features) -> np.ndarray:
        return np.asarray(ids)[model.predict(rows.sorted_indices(), only_topk=1).indices]

    return predict


def omikuji(features: Features, labels: pd.Series, _: Taxonomy, c: float) -> Predictor:
    """Parabel: three trees of label clusters. It trains only from a file."""
    from omikuji import Model

    codes, ids = pd.factorize(labels)
    settings = Model.default_hyper_param()
    settings.linear_c, settings.linear_weight_threshold = c, 0.01  # as for PECOS
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.txt"
        with path.open("wb") as file:
            file.write(b"%d %d %d\n" % (*features.shape, len(ids)))
            dump_svmlight_file(features, codes, file)
        model = Model.train_on_data(str(path), settings, n_threads=2)

    def best(row: sparse.csr_matrix) -> str:
        return ids[model.predict(list(zip(row.indices, row.data, strict=True)), top_k=1)[0][0]]

    return lambda rows: [best(row) for row in rows.sorted_indices()]


def hiclass(features: Features, labels: pd.Series, taxonomy: Taxonomy, c: float = 30) -> Predictor:
    """A logistic classifier for each parent."""
    from hiclass import LocalClassifierPerParentNode

    def path(label: str) -> list[str]:
        ids = taxonomy.ids[taxonomy.ancestors(taxonomy.index(label))[1:]].tolist()
        return ids + [""] * (taxonomy.depth.max() - len(ids))

    paths = {label: path(label) for label in set(labels)}
    model = LocalClassifierPerParentNode(LogisticRegression(C=c), n_jobs=2)
    model.fit(features, np.array([paths[label] for label in labels]))
    return lambda rows: [[node for node in row if node][-1] for row in model.predict(rows)]


@dataclass(frozen=True)
class Peer:
    """A system, the `module` that it needs, the first C to try, and its features."""

    fit: Callable[..., Predictor]
    module: str
    first_c: float
    featurise: Featuriser = tf_idf

    @property
    def is_installed(self) -> bool:
        return find_spec(self.module) is not None


@dataclass(frozen=True)
class Tuned:
    """A peer's `predictions` for the test part, and the settings that held-out rows chose."""

    predictions: object
    c: float
    uses_names: bool


def tuned(peer: Peer, corpus: Corpus) -> Tuned:
    """Choose C, and whether the leaves' names are extra rows, by the risk on held-out rows.

    C moves by factors of 3 for as long as the risk falls. The final fit is to all training rows.
    """
    # A fifth is held out. Rows with the same words stay on one side, so that none is given away.
    words = (" ".join(sorted(set(text.lower().split()))) for text in corpus.train.text)
    is_held_out = np.array([zlib.crc32(key.encode()) % 5 == 0 for key in words])
    trial = replace(corpus, train=corpus.train[~is_held_out], test=corpus.train[is_held_out])

    def predictor(part: Corpus, uses_names: bool) -> Callable[[float], object]:
        rows = pd.concat([part.train, part.name_rows]) if uses_names else part.train
        seen, unseen = peer.featurise(rows.text, part.test.text)
        return lambda c: peer.fit(seen, rows.label, part.taxonomy, c)(unseen)

    predict = predictor(trial, uses_names=False)
    risk = cache(lambda step: trial.score(predict(peer.first_c * _C_STEP**step)).calibrated_risk)
    step, direction = 0, 1 if risk(1) < risk(0) else -1
    while abs(step) < _MAX_STEPS and risk(step + direction) < risk(step):
        step += direction
    c, uses_names = peer.first_c * _C_STEP**step, False
    if len(corpus.name_rows):
        uses_names = trial.score(predictor(trial, uses_names=True)(c)).calibrated_risk < risk(step)
    return Tuned(predictor(corpus, uses_names)(c), c, bool(uses_names))


_ON_TERMS = {
    "napkinXC": Peer(napkin, "napkinxc", 10),
    "PECOS": Peer(pecos, "pecos", 1),
    "omikuji": Peer(omikuji, "omikuji", 1),
    "flat LinearSVC": Peer(flat_svm, "sklearn", 1),
    "HiClass": Peer(hiclass, "hiclass", 30),
}
PEERS = {
    **{f"{name}, words": peer for name, peer in _ON_TERMS.items()},
    **{
        f"{name}, default n-grams": replace(peer, featurise=partial(tf_idf, rich=True))
        for name, peer in _ON_TERMS.items()
    },
    "logistic, embeddings": Peer(logistic, "sentence_transformers", 30, embeddings),
    "logistic with least risk, embeddings": Peer(
        least_risk, "sentence_transformers", 30, embeddings
    ),
}
