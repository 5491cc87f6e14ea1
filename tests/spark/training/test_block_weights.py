import numpy as np
import pandas as pd
import pytest

import hierspark
from hierspark import Taxonomy

TAXONOMY = Taxonomy.from_edges([(n, n[:-1] or None) for n in ("1", "2", "11", "12", "21", "22")])


def rows(n_rows, seed):
    """The text tells the top level, the price tells the leaf, and the vector is noise."""
    random = np.random.default_rng(seed)
    top, leaf = random.integers(1, 3, (2, n_rows))
    texts = [f"top{t} noise{k}" for t, k in zip(top, random.integers(0, 99, n_rows), strict=True)]
    return pd.DataFrame(
        {
            "text": texts,
            "price": leaf + random.normal(0, 0.2, n_rows),
            "noise": random.normal(size=(n_rows, 60)).tolist(),
            "label": (10 * top + leaf).astype(str),
        }
    )


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({}, marks=pytest.mark.portable, id="one-vs-rest"),
        pytest.param({"learner": "cost-svm"}, marks=pytest.mark.slow, id="cost-svm"),
        pytest.param({"learner": "split"}, marks=pytest.mark.slow, id="split"),
        pytest.param({"label_separator": ";"}, id="label sets"),
    ],
)
def test_useful_blocks_are_combined_and_noise_gets_no_say(spark, options):
    train, test = rows(500, 0), rows(300, 1)
    if "label_separator" in options:
        train.loc[0, "label"] = "11;21"
    model = hierspark.train(
        spark.createDataFrame(train),
        TAXONOMY,
        text_col="text",
        features_col=["price", "noise"],
        char_ngrams="none",
        c=1,
        **options,
    )
    weights = {block["block"]: block["weight"] for block in model.summary["blocks"]}
    assert weights["noise"] == 0
    assert min(weights["text"], weights["price"]) > 0.15
    predicted = [",".join(np.ravel(nodes)) for nodes in model.predict(test).prediction]
    assert (predicted == test.label).mean() > 0.95
