"""A trained classifier: from columns of features to predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hierspark.core import decoding
from hierspark.core.marginals import Marginals
from hierspark.model.scorer import EVERYTHING, Scorer, Search
from hierspark.model.text import TextFeaturiser
from hierspark.model.vectors import VectorFeaturiser
from hierspark.options.prediction import DecodeOptions
from hierspark.taxonomy import Taxonomy

Featuriser = TextFeaturiser | VectorFeaturiser


@dataclass(frozen=True)
class Model:
    """The featuriser of `columns`, the scorer, and a `summary` of its training."""

    columns: tuple[str, ...]
    featuriser: Featuriser
    scorer: Scorer
    summary: dict[str, Any]

    @property
    def marginals(self) -> Marginals:
        """Of the training rows."""
        return self.scorer.marginals

    @property
    def taxonomy(self) -> Taxonomy:
        """The taxonomy that the model predicts in."""
        return self.marginals.taxonomy

    def predict_columns(
        self, columns: Sequence[pa.Array], options: DecodeOptions
    ) -> dict[str, pa.Array]:
        """The prediction, path and confidence of each row, and what else `options` ask for."""
        most_likely = options.decode == "most-likely"
        search = EVERYTHING if options.scores else Search()
        scores = self.scorer.scores(self.featuriser.transform(columns), search)
        if most_likely:
            nodes = decoding.most_likely(scores, self.taxonomy, self.marginals.direct_count > 0)
        else:
            nodes = decoding.least_risk(scores)

        distinct, inverse = np.unique(nodes, return_inverse=True)
        predicted = {
            "prediction": pa.array(self.taxonomy.ids[distinct], pa.string()).take(inverse),
            "path": pa.array(map(self.taxonomy.path, distinct), pa.string()).take(inverse),
            "confidence": pa.array(scores[np.arange(len(nodes)), nodes].A1, pa.float64()),
        }
        if options.scores:
            offsets = np.arange(len(nodes) + 1, dtype=np.int32) * len(self.taxonomy)
            predicted["scores"] = pa.ListArray.from_arrays(offsets, scores.toarray().ravel())
        return predicted
