"""Choosing and describing the features that `Model.top_features` and `Model.explain` list."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
import pandas as pd
from scipy import sparse

from hierspark.errors import InputError
from hierspark.features.blocks import CombinedFeaturiser, FeatureBlock, Featuriser, feature_blocks


def largest_weights(
    featuriser: Featuriser, columns: Sequence[str], weights: sparse.csr_matrix, count: int
) -> pd.DataFrame:
    """Describe the `count` largest positive entries of one row of weights, outside an embedding."""
    _check_count(count)
    is_named = ~_in_embedding(weights.indices, _combined_blocks(featuriser, columns))
    features, values = _ranked(weights.indices[is_named], weights.data[is_named])
    return featuriser.describe(features[:count], columns).assign(weight=values[:count])


def largest_contributions(
    featuriser: Featuriser, columns: Sequence[str], contributions: sparse.csr_matrix, count: int
) -> pd.DataFrame:
    """Describe `count` positive entries of one row of contributions, largest first.

    The entries of an embedding count as one. The largest of each block is chosen before any other,
    so that the many terms of a text do not hide the one feature of a column.
    """
    _check_count(count)
    blocks = _combined_blocks(featuriser, columns)
    features, values = contributions.indices, contributions.data
    if (is_entry := _in_embedding(features, blocks)).any():
        values = np.append(values[~is_entry], values[is_entry].sum())
        features = np.append(features[~is_entry], features[is_entry].min())
    features, values = _ranked(features, values)
    owners = np.searchsorted([block.features.stop for block in blocks], features, side="right")
    is_runner_up = np.ones(len(features), bool)
    is_runner_up[np.unique(owners, return_index=True)[1]] = False
    chosen = np.sort(np.argsort(is_runner_up, kind="stable")[:count])
    return featuriser.describe(features[chosen], columns).assign(contribution=values[chosen])


def _check_count(count: int) -> None:
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"`count` must be a whole number of at least 1, not {count!r}.")


def _combined_blocks(featuriser: Featuriser, columns: Sequence[str]) -> list[FeatureBlock]:
    """Return the blocks of a combined featuriser. The features of any other are ranked as one."""
    return feature_blocks(featuriser, columns) if isinstance(featuriser, CombinedFeaturiser) else []


def _in_embedding(features: np.ndarray, blocks: Sequence[FeatureBlock]) -> np.ndarray:
    """Return whether each feature is an entry of the embedding, which is the last block."""
    if blocks and blocks[-1].kind == "embedding":
        return features >= blocks[-1].features.start
    return np.zeros(len(features), bool)


def _ranked(features: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the features with positive values, and those values, largest first."""
    order = np.lexsort((features, -values))[: (values > 0).sum()]
    return features[order], values[order].astype(float)
