"""Features of several kinds side by side, and the blocks into which any featuriser's features fall.

A *part* is a featuriser with the input columns that it reads. A *block* is a range of features
that a learner weighs as a whole. The text part has a block for each of its columns, and every
other part is one block.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from hierspark.features.embedding import EmbeddingFeaturiser
from hierspark.features.encoder import Encoder
from hierspark.features.table import TableFeaturiser
from hierspark.features.text import TextFeaturiser
from hierspark.features.vectors import VectorFeaturiser

BlockKind = Literal["text", "table", "vector", "embedding"]
PartFeaturiser = TextFeaturiser | TableFeaturiser | VectorFeaturiser | EmbeddingFeaturiser


@dataclass(frozen=True)
class FeatureBlock:
    """The features that come from one source.

    Attributes
    ----------
    name : str
        The name of its column, the names of a table's columns, or "embedding".
    kind : {"text", "table", "vector", "embedding"}
        What the source is.
    features : range
        The indices of its features. A text column without any term has none.
    """

    name: str
    kind: BlockKind
    features: range


@dataclass(frozen=True)
class Part:
    """A featuriser, and the positions among a model's columns of those that it reads."""

    featuriser: PartFeaturiser
    inputs: tuple[int, ...]

    @property
    def kind(self) -> BlockKind:
        """What the part reads. A table of one column of vectors counts as a vector."""
        if isinstance(self.featuriser, TableFeaturiser):
            kinds = [column.kind for column in self.featuriser.columns]
            return "vector" if kinds == ["vector"] else "table"
        if isinstance(self.featuriser, EmbeddingFeaturiser):
            return "embedding"
        return "text" if isinstance(self.featuriser, TextFeaturiser) else "vector"

    def select(self, columns: Sequence) -> list:
        """Pick this part's items from a sequence that has one for each of the model's columns."""
        return [columns[position] for position in self.inputs]


@dataclass(frozen=True)
class CombinedFeaturiser:
    """A featuriser that puts the features of its parts side by side, without weighing them.

    Attributes
    ----------
    parts : tuple of Part
        The text, then any table of numbers and categories, each column of vectors, and any
        embedding. The text columns are the first of the model's columns. Before the embedding, a
        migrated model has a further part for each text column, with the terms of its new labels.
    """

    parts: tuple[Part, ...]

    @property
    def size(self) -> int:
        """The number of features."""
        return sum(part.featuriser.size for part in self.parts)

    def transform(self, columns: Sequence[pa.Array]) -> sparse.csr_matrix:
        """Convert an array for each input column to a float32 matrix of shape (n_rows, size).

        One more array may follow, with the encoder's output for each row, which is then not run.
        """
        is_embedded = len(columns) > 1 + max(max(part.inputs) for part in self.parts)
        matrices = [
            part.featuriser.transform_embedded(columns[-1])
            if is_embedded and isinstance(part.featuriser, EmbeddingFeaturiser)
            else part.featuriser.transform(part.select(columns))
            for part in self.parts
        ]
        return sparse.hstack(matrices, format="csr")

    def describe(self, features: np.ndarray, column_names: Sequence[str]) -> pd.DataFrame:
        """Return the name of each `feature`, its `kind` and its `column` in `column_names`.

        The kind of a term is "word" or "char", and that of any other feature is its block's.
        """
        described = np.empty((len(features), 3), object)
        for part, span in zip(self.parts, _spans(self.parts), strict=True):
            is_own = (features >= span.start) & (features < span.stop)
            names = part.select(column_names)
            table = part.featuriser.describe(features[is_own] - span.start, names)
            if "column" not in table:  # a vector's features have only their positions
                entries = [f"{names[0]}[{position}]" for position in table["feature"]]
                table = table.assign(feature=entries, column=names[0])
            table = table.assign(kind=table.get("kind", part.kind))
            described[is_own] = table[["feature", "kind", "column"]].to_numpy()
        return pd.DataFrame(described, columns=["feature", "kind", "column"])


Featuriser = PartFeaturiser | CombinedFeaturiser


def parts_of(featuriser: Featuriser, n_columns: int) -> tuple[Part, ...]:
    """Return the parts of any featuriser. One that is not combined reads all `n_columns`."""
    if isinstance(featuriser, CombinedFeaturiser):
        return featuriser.parts
    return (Part(featuriser, tuple(range(n_columns))),)


def encoder_of(featuriser: Featuriser) -> Encoder | None:
    """Return the sentence encoder of a featuriser, if it has one."""
    last = parts_of(featuriser, 0)[-1].featuriser
    return last.encoder if isinstance(last, EmbeddingFeaturiser) else None


def with_encoder(featuriser: Featuriser, encoder: Encoder) -> CombinedFeaturiser:
    """Give a featuriser that has an encoder the same one in another place."""
    *others, last = parts_of(featuriser, 0)
    assert isinstance(last.featuriser, EmbeddingFeaturiser)
    return CombinedFeaturiser(
        (*others, Part(replace(last.featuriser, encoder=encoder), last.inputs))
    )


def column_kinds(featuriser: Featuriser, n_columns: int) -> list[str]:
    """Return what each input column holds: "text", "number", "category" or "vector"."""
    kinds: dict[int, str] = {}
    for part in parts_of(featuriser, n_columns):
        if isinstance(part.featuriser, TableFeaturiser):
            kinds |= zip(part.inputs, (col.kind for col in part.featuriser.columns), strict=True)
        elif part.kind != "embedding":
            kinds |= dict.fromkeys(part.inputs, part.kind)
    return [kinds[position] for position in range(n_columns)]


def feature_blocks(featuriser: Featuriser, columns: Sequence[str]) -> list[FeatureBlock]:
    """Divide the features into blocks, in order. `columns` names the model's input columns."""
    parts, blocks = parts_of(featuriser, len(columns)), []
    for part, span in zip(parts, _spans(parts), strict=True):
        names = part.select(columns)
        if isinstance(part.featuriser, TextFeaturiser):
            fields = part.featuriser.vocabulary["field"].to_numpy()
            bounds = np.searchsorted(fields, np.arange(len(names) + 1)).tolist()
            blocks += [
                FeatureBlock(name, "text", span[start:stop])
                for name, start, stop in zip(names, bounds, bounds[1:], strict=False)
            ]
        else:
            name = "embedding" if part.kind == "embedding" else ", ".join(names)
            blocks.append(FeatureBlock(name, part.kind, span))
    return blocks


def featurise_texts(featuriser: Featuriser, texts: pa.Array) -> sparse.csr_matrix:
    """Featurise free texts in memory, as if each stood in every text column of a row.

    An encoder sees the text once. The features of tables and vectors are zero.
    """
    n_fields = featuriser.n_fields if isinstance(featuriser, TextFeaturiser) else 0
    matrices = []
    for part in parts_of(featuriser, max(n_fields, 1)):
        if n_copies := {"text": len(part.inputs), "embedding": 1}.get(part.kind):
            matrices.append(part.featuriser.transform([texts] * n_copies))
        else:
            matrices.append(sparse.csr_matrix((len(texts), part.featuriser.size), dtype=np.float32))
    return sparse.hstack(matrices, format="csr")


def _spans(parts: Sequence[Part]) -> list[range]:
    """Return the indices of each part's features."""
    bounds = np.cumsum([0, *(part.featuriser.size for part in parts)]).tolist()
    return list(map(range, bounds, bounds[1:]))
