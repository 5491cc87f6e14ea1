"""The featuriser of ordinary tables, with no Spark."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hierspark.errors import InputError
from hierspark.features.arrays import table_columns
from hierspark.features.table import TableColumn, TableFeaturiser, feature_sums

COLUMNS = (
    TableColumn("time", "number"),
    TableColumn("new", "number"),
    TableColumn("constant", "number"),
    TableColumn("shop", "category", 3, ("7", "rare", "")),
    TableColumn("terms", "vector", 3, allow_missing=False),
)
ROWS = pd.DataFrame(
    {
        "time": [1.7e9, 1.7e9 + 2e4, None, 1.7e9 + 4e4],
        "new": [True, True, False, None],
        "constant": [0.1] * 4,
        "shop": ["7", " 7", "rare", None],
        "terms": [[6, 0, 0], [0, 8, 0], [0, 0, 0], [0, 0, 0]],
    }
)


def fitted(scale):
    sums = feature_sums(COLUMNS, table_columns(ROWS, COLUMNS))
    return TableFeaturiser.from_sums(COLUMNS, sums, len(ROWS), scale)


def features(rows, scale=False):
    return fitted(scale).transform(table_columns(rows, COLUMNS)).toarray()


def test_only_dense_numbers_are_standardised():
    matrix = features(ROWS, scale=True)
    assert np.square(matrix).sum(axis=1).mean() == pytest.approx(1)
    expected = [
        [-(2**0.5), 1, 0, 1, 0, 0, 1.2, 0, 0],
        [0, 1, 0, 1, 0, 0, 0, 1.6, 0],
        [0, 0, 0, 0, 1, 0, 0, 0, 0],
        [2**0.5, 2 / 3, 0, 0, 0, 1, 0, 0, 0],
    ]
    np.testing.assert_allclose(matrix / matrix[0, 1], expected, atol=1e-5)


def test_other_types_gaps_and_unseen_categories():
    rows = [("n/a", " TRUE", "+2.5", 7.0, [1, 2, 3]), ("5", "", np.nan, "unseen", [0, 0, 0])]
    expected = [[1.7e9 + 2e4, 1, 2.5, 1, 0, 0, 1, 2, 3], [5, 2 / 3, 0.1, 0, 0, 0, 0, 0, 0]]
    np.testing.assert_allclose(features(rows), expected, rtol=1e-6)
    assert features(ROWS.assign(shop=[7, 7, 8, np.nan]))[:, 3].tolist() == [1, 1, 0, 0]
    assert features(ROWS.assign(shop=None))[:, 5].all()
    assert features(ROWS[:0]).shape == (0, 9)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS.assign(time="1,5"), "'time' held numbers in training.*1,5"),
        (ROWS.assign(time=np.inf), "'time' holds an infinite"),
        (ROWS.assign(terms=[[np.nan, 0, 0]] * 4), "--fill-missing"),
        (ROWS.drop(columns="shop"), "one column for each of 'shop'"),
    ],
)
def test_bad_rows_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        features(rows)


def test_a_column_of_another_kind_is_refused():
    with pytest.raises(InputError, match="'time' was a number in training"):
        COLUMNS[0].read(pa.array([[1.0]]))
