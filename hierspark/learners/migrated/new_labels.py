"""Recognising the labels that were added after training, by their names and descriptions.

The model's vocabulary may lack their words, so they get a small one of their own, which leaves the
trained scorer's features as they were. Each text of a label is compared with each text column of a
row, once by words and once by character n-grams, and the best match counts. Its log odds rise with

- the cosine of the two;
- the share of the label's text that the row contains, the more for terms that training never saw;
- the trained scorer's probability of the label's parent, or its doubt about the row;

and fall if the row is more like a *rival*: a similar text of a label that the scorer knows.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from hierspark.compute.csr import from_lists, to_lists
from hierspark.features.text import Analyzer, TextFeaturiser
from hierspark.learners.base.node_rows import NodeRows

RIVAL = -1  # in place of a node
# A migration has no rows to fit these to. They favour leaving a row with the label that it had.
_BIAS, _COSINE, _COVERAGE, _UNSEEN, _SUPPORT, _BEHIND_RIVAL = -12.0, 16.0, 10.0, 4.0, 0.7, 40.0
_MIN_LOG_ODDS = -6.0  # below this a label gets nothing, so that most rows keep their exact scores
_CHAR_NGRAM = 4
_TYPICAL_IDF = 0.7  # of a row's other terms, as a fraction of the highest
_RIVALS_PER_TEXT = 3
_MAX_PAIRS = 2**21  # of a row and a text, that are compared at once
_SENTENCE_END = re.compile(r"(?<=\w{3})[.;!?]\s+|\n+")
_KINDS = ("word", "char")


@dataclass(frozen=True)
class NewLabels:
    """The texts of new labels and of their rivals. Each is listed once for each kind of term.

    Attributes
    ----------
    texts : NodeRows
        The texts in the order of their nodes, so with the rivals first.
    vectors : csr_matrix of shape (n_texts, n_terms)
        Their TF-IDF weights, at unit length.
    unseen : ndarray of shape (n_terms,)
        Whether each term is absent from the vocabulary of training.
    """

    texts: NodeRows
    vectors: sparse.csr_matrix
    unseen: np.ndarray

    @staticmethod
    def fit(
        new: NodeRows, known: NodeRows, trained: TextFeaturiser
    ) -> tuple[NewLabels, TextFeaturiser]:
        """Index the `new` texts, with rivals from the `known` ones, and build their featuriser."""
        sentences = {
            (node, variant.strip())
            for node, text in zip(new.nodes.tolist(), new.texts, strict=True)
            for sentence in _SENTENCE_END.split(text)
            for variant in (sentence, _singular(sentence))
        }
        nodes, texts = zip(*sorted(pair for pair in sentences if pair[1]), strict=True)
        rivals = _most_similar(known.texts, np.array(texts, object), trained)
        nodes, texts = np.array([*[RIVAL] * len(rivals), *nodes]), np.array([*rivals, *texts], "O")

        featuriser, unseen = _featuriser_of(texts, trained)
        twice = np.repeat(np.arange(len(texts)), len(_KINDS))
        vectors = _transform(featuriser, texts)[twice]
        is_char = featuriser.vocabulary["kind"].to_numpy() == "char"
        wants_char = np.repeat(np.arange(len(twice)) % len(_KINDS) == 1, np.diff(vectors.indptr))
        vectors.data *= np.float32(len(_KINDS) ** 0.5) * (is_char[vectors.indices] == wants_char)
        vectors.eliminate_zeros()
        return NewLabels(NodeRows(nodes, texts).take(twice), vectors, unseen), featuriser

    @cached_property
    def nodes(self) -> np.ndarray:
        """The new labels, in ascending order."""
        return np.unique(self.texts.nodes[self.texts.nodes != RIVAL])

    @property
    def batch_rows(self) -> int:
        """The maximum number of rows to pass to `odds` at once, which bounds its memory."""
        return max(1, _MAX_PAIRS // len(self.texts))

    def odds(self, features: sparse.csr_matrix, support: np.ndarray) -> sparse.csr_matrix:
        """Compute the odds that each row has each new label.

        Parameters
        ----------
        features : csr_matrix of shape (n_rows, n_text_columns * n_terms)
            The output of the featuriser that `fit` returned, for each text column in turn.
        support : ndarray of shape (n_rows, n_labels)
            How plausible the trained scorer finds each of `nodes`, from just above 0 to about 1.

        Returns
        -------
        csr_matrix of shape (n_rows, n_labels)
        """
        starts, n_terms = np.searchsorted(self.texts.nodes, self.nodes), len(self.unseen)
        best = np.full(support.shape, -np.inf)
        for start in range(0, features.shape[1], n_terms):
            column = features[:, start : start + n_terms]
            cosine = (column @ self._by_weight).toarray()
            rival = cosine[:, : starts[0]].max(axis=1, keepdims=True, initial=0)
            evidence = (column.sign() @ self._by_presence).toarray() + _COSINE * cosine
            evidence -= _BEHIND_RIVAL * np.maximum(rival - cosine, 0)
            best = np.maximum(best, np.maximum.reduceat(evidence, starts, axis=1))
        log_odds = _BIAS + best + _SUPPORT * np.log(support)
        return sparse.csr_matrix(np.exp(log_odds) * (log_odds > _MIN_LOG_ODDS))

    def node_weights(self, nodes: np.ndarray) -> sparse.csr_matrix:
        """Say how much each term favours each of `nodes`: shape (len(nodes), n_terms)."""
        is_own = nodes[:, None] == self.texts.nodes
        return sparse.csr_matrix(np.float32(_COSINE) * is_own) @ self.vectors

    def table(self) -> pa.Table:
        """Return the stored form, without `unseen`."""
        features, values = to_lists(self.vectors)
        texts = {"index": self.texts.nodes, "text": pa.array(self.texts.texts, pa.string())}
        return pa.table({**texts, "features": features, "values": values})

    @staticmethod
    def from_tables(texts: pa.Table, terms: pa.Table) -> NewLabels:
        """Invert `table`, given a table with the column `unseen`."""
        rows = NodeRows(np.array(texts["index"]), np.array(texts["text"].to_pylist(), object))
        vectors = from_lists(texts["features"], texts["values"], terms.num_rows)
        return NewLabels(rows, vectors, np.array(terms["unseen"]))

    @cached_property
    def _by_weight(self) -> sparse.csr_matrix:
        """What turns a row into its cosines. Each kind of term has an equal part of its length."""
        return (self.vectors.T * np.float32(len(_KINDS) ** 0.5)).tocsr()

    @cached_property
    def _by_presence(self) -> sparse.csr_matrix:
        """What the mere presence of each term adds to the log odds of each text."""
        return sparse.diags(_COVERAGE + _UNSEEN * self.unseen) @ self.vectors.power(2).T.tocsr()


def _singular(text: str) -> str:
    """Take the regular English plurals off. Names tend to have them, and rows do not."""
    text = re.sub(r"(?i)(?<=\w{3})ies\b", "y", text)
    return re.sub(r"(?i)(?:(?<=ss|sh|ch|\wx)es|(?<=\w\w[^\Wsui])s)\b", "", text)


def _featuriser_of(texts: np.ndarray, trained: TextFeaturiser) -> tuple[TextFeaturiser, np.ndarray]:
    """Make a feature of each term of `texts`, with the idf of training. Mark those it lacks."""
    size = min(_CHAR_NGRAM, (trained.analyzer.char_ngrams or (_CHAR_NGRAM,))[-1])
    analyzer = Analyzer((1, 1), (size, size))
    terms = TextFeaturiser.fit([pa.array(texts, pa.string())], analyzer).vocabulary
    terms = terms.drop_columns("idf").append_column("position", pa.array(range(terms.num_rows)))
    seen = trained.vocabulary.join(terms.drop_columns("field"), ["kind", "term"], join_type="inner")
    highest = float(trained.vocabulary["idf"].to_numpy().max(initial=1))
    idf, unseen = np.full(terms.num_rows, highest, np.float32), np.ones(terms.num_rows, bool)
    np.minimum.at(idf, seen["position"].to_numpy(), seen["idf"].to_numpy())
    unseen[seen["position"].to_numpy()] = False
    vocabulary = terms.append_column("idf", pa.array(idf))
    return TextFeaturiser(vocabulary, analyzer, unknown_idf=_TYPICAL_IDF * highest), unseen


def _most_similar(known: np.ndarray, new: np.ndarray, trained: TextFeaturiser) -> list[str]:
    """Choose for each of the `new` texts the few `known` ones that are most like it."""
    if not len(known):
        return []
    featuriser, _ = _featuriser_of(new, trained)
    by_term, vectors = _transform(featuriser, known).T.tocsr(), _transform(featuriser, new)
    chosen, step = set(), max(1, _MAX_PAIRS // len(known))
    for start in range(0, len(new), step):
        cosine = (vectors[start : start + step] @ by_term).toarray()
        nearest = np.argsort(-cosine, axis=1, kind="stable")[:, :_RIVALS_PER_TEXT]
        chosen |= set(known[nearest[np.take_along_axis(cosine, nearest, axis=1) > 0]])
    return sorted(chosen)


def _transform(featuriser: TextFeaturiser, texts: np.ndarray) -> sparse.csr_matrix:
    return featuriser.transform([pa.array(texts, pa.string())])
