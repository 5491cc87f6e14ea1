"""Small taxonomies and corpora, made up for the tests."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from hierspark import Taxonomy
from hierspark.labels.marginals import Marginals

MUSIC_EDGES = [
    ("music", None),
    ("sport", None),
    ("jazz", "music"),
    ("classical", "music"),
    ("vivaldi", "classical"),
    ("other", "classical"),
]
MUSIC = Taxonomy.from_edges(MUSIC_EDGES)
MUSIC_LABELS = ["jazz"] * 2 + ["other"] * 3 + ["vivaldi"] + ["sport"] * 2


def indices(taxonomy, ids):
    return np.array([taxonomy.index(node) for node in ids], np.int32)


def marginals_of(taxonomy, labels):
    return Marginals.from_counts(taxonomy, np.bincount(labels, minlength=len(taxonomy)))


@st.composite
def taxonomies(draw, most_nodes=9, most_parents=1):
    """A random tree or DAG, whose ids do not follow its shape."""
    names = draw(st.permutations([f"n{k}" for k in range(draw(st.integers(2, most_nodes)))]))
    edges = [
        (child, parent)
        for at, child in enumerate(names[1:], 1)
        for parent in draw(st.lists(st.sampled_from(names[:at]), min_size=1, max_size=most_parents))
    ]
    return Taxonomy.from_edges(edges)


@st.composite
def samples(draw, most_rows=12, **shape):
    """A taxonomy, and labels anywhere in it."""
    taxonomy = draw(taxonomies(**shape))
    labels = draw(st.lists(st.integers(0, len(taxonomy) - 1), min_size=1, max_size=most_rows))
    return taxonomy, np.array(labels, np.int32)


# Uneven depth, a chain, an interior label, a leaf without rows, and one name used twice.
SHOP = [
    ("men", "", "Men", 0),
    ("010", "men", "Shoes", 5),
    ("011", "men", "Hats", 2),
    ("women", "", "Women", 1),
    ("020", "women", "Shoes", 6),
    ("021", "women", "Bags, <b>big</b>", 3),
    ("022", "women", "Gloves", 0),
    ("home", "", "Home", 0),
    ("kitchen", "home", "Kitchen", 0),
    ("030", "kitchen", "Pans", 3),
    ("NA", "", "Gift cards", 1),
]


@dataclass(frozen=True)
class Corpus:
    taxonomy: Path
    train: Path
    test: Path

    @property
    def flags(self):
        return {"taxonomy": self.taxonomy, "input": self.train}


def shop_rows(rows, seed):
    """Texts that hold a word for most nodes on the label's path, among noise."""
    random = np.random.default_rng(seed)
    parent = {node: above for node, above, _, _ in SHOP}
    shares = np.array([share for *_, share in SHOP])
    labels = random.choice(list(parent), rows, p=shares / shares.sum()).tolist()
    texts = []
    for node in labels:
        words = [f"noise{k}" for k in random.integers(0, 40, 3)]
        while node:
            words += [f"{node}word{random.integers(3)}"] * (random.random() < 0.9)
            node = parent[node]
        texts.append(" ".join(words))
    return pd.DataFrame({"id": np.arange(rows) + seed * rows, "text": texts, "label": labels})


def write_shop(folder):
    corpus = Corpus(folder / "taxonomy.csv", folder / "train.parquet", folder / "test.parquet")
    edges = pd.DataFrame([row[:3] for row in SHOP], columns=["child", "parent", "name"])
    edges.to_csv(corpus.taxonomy, index=False)
    shop_rows(600, seed=0).to_parquet(corpus.train)
    shop_rows(200, seed=5).to_parquet(corpus.test)
    return corpus
