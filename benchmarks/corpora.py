"""The real corpora, and training and scoring hierspark on one of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from harness import data_folder, job

from hierspark import Model, Taxonomy, load_model
from hierspark.metrics import all_metrics

CORPORA = ("naics2022", "mwpd_products", "wordnet_tree")
WORDS = {"word_ngrams": 1, "char_ngrams": "none"}
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_SCORES_AT_ONCE = 2**23


@dataclass(frozen=True)
class Corpus:
    folder: Path
    taxonomy: Taxonomy
    train: pd.DataFrame
    test: pd.DataFrame
    label_col: str  # in the files

    @staticmethod
    def read(name: str) -> "Corpus":
        folder = data_folder() / name
        parts = [pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test")]
        label_col = "label" if "label" in parts[0] else "labels"
        taxonomy = Taxonomy.read(folder / "taxonomy.csv", **_names(folder))
        train, test = (part.rename(columns={label_col: "label"}) for part in parts)
        return Corpus(folder, taxonomy, train, test, label_col)

    @property
    def flags(self) -> dict[str, object]:
        """Those of a default `train` job, with `--names` where the corpus has a file of them."""
        files = {"taxonomy": self.folder / "taxonomy.csv", "input": self.folder / "train.parquet"}
        return files | _names(self.folder) | {"text_col": "text", "label_col": self.label_col}

    @property
    def name_rows(self) -> pd.DataFrame:
        """A row for each leaf that has a name, with that name as its text."""
        ids, names = self.taxonomy.ids, self.taxonomy.names
        return pd.DataFrame({"text": names, "label": ids})[self.taxonomy.is_leaf & (names != ids)]

    def fit(self, folder: Path, rows: pd.DataFrame | None = None, **flags: object) -> Model:
        """Run the `train` job on the training part, or on `rows` instead."""
        if rows is not None:
            flags |= {"input": folder / "rows.parquet", "label_col": "label"}
            rows.to_parquet(flags["input"], index=False, row_group_size=2000)
        job("train", **self.flags | flags, output=folder / "model", overwrite=True)
        return load_model(folder / "model")

    def score(self, predictions: object) -> pd.Series:
        return all_metrics(
            self.test.label, predictions, self.taxonomy, marginals=self.train.label
        ).value


def predict_once(model: Model, rows: pd.DataFrame) -> pd.DataFrame:
    """Each row's `safest` and most `likely` node, and the loss `expected` of the safest.

    That loss needs no labels. It is the sum over nodes of the edge weight times 1 − P(v) on the
    predicted path, and times P(v) off it. One pass gives all three, since embedding is slow.
    """
    taxonomy, step = model.taxonomy, _SCORES_AT_ONCE // len(model.taxonomy)
    parts = []
    for start in range(0, len(rows), step):
        predicted = model.predict(rows[start : start + step], scores=True, top_k=1)
        paths = taxonomy.closure([taxonomy.index(node) for node in predicted.prediction])
        mistaken = np.abs(paths.toarray() - np.stack(predicted.scores))
        columns = {
            "safest": predicted.prediction,
            "likely": [labels[0]["node"] for labels in predicted.top_k],
            "expected": mistaken @ model.marginals.edge_weight,
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts)


def _names(folder: Path) -> dict[str, Path]:
    return {"names": folder / "names.csv"} if (folder / "names.csv").exists() else {}
