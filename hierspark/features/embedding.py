"""Features from a sentence encoder's embedding of the text columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from hierspark.features.encoder import Encoder

_MAX_SAMPLE_TEXTS = 1_000
_MIN_LENGTH = 1e-3  # a shorter difference from the centre is rounding, and is not magnified


@dataclass(frozen=True)
class EmbeddingFeaturiser:
    """A featuriser that embeds a row's text, subtracts `centre`, and scales to unit length.

    Without centring, the direction that all texts share would act as a second bias. A row without
    text has no features.

    Attributes
    ----------
    encoder : Encoder
        Gives embeddings of unit length.
    centre : ndarray of shape (size,)
        The mean embedding in training, as float32.
    """

    encoder: Encoder
    centre: np.ndarray

    @staticmethod
    def fit(encoder: Encoder, texts: pa.Array) -> EmbeddingFeaturiser:
        """Centre on the mean embedding of texts in memory, or of an even sample of them."""
        sample = texts.take(np.arange(0, len(texts), 1 + len(texts) // _MAX_SAMPLE_TEXTS))
        embeddings = encoder.encode([sample])
        n_with_text = max(int(embeddings.any(axis=1).sum()), 1)
        return EmbeddingFeaturiser(encoder, embeddings.sum(axis=0) / n_with_text)

    @property
    def size(self) -> int:
        """The number of features."""
        return self.encoder.size

    def transform(self, columns: Sequence[pa.Array]) -> sparse.csr_matrix:
        """Convert a string array for each text column to a float32 matrix of `size` columns."""
        return self._centred(self.encoder.encode(columns))

    def transform_embedded(self, embeddings: pa.Array) -> sparse.csr_matrix:
        """Return what `transform` would, given the encoder's output as a list for each row."""
        return self._centred(embeddings.flatten().to_numpy().reshape(-1, self.size))

    def describe(self, features: np.ndarray, column_names: Sequence[str]) -> pd.DataFrame:
        """Call every `feature` "embedding", and give the text columns together as its `column`."""
        rows = [("embedding", ", ".join(column_names))] * len(features)
        return pd.DataFrame(rows, columns=["feature", "column"])

    def _centred(self, embeddings: np.ndarray) -> sparse.csr_matrix:
        centred = (embeddings - self.centre) * embeddings.any(axis=1, keepdims=True)
        centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), _MIN_LENGTH)
        return sparse.csr_matrix(centred, dtype=np.float32)
