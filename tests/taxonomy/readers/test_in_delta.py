"""A taxonomy in a Delta table on the local disk, read without Spark."""

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from hierspark import Taxonomy
from hierspark.errors import InputError


def test_only_the_current_version_is_read(tmp_path):
    for children in (["old", "older"], ["a", "b"]):
        edges = pa.table({"child": children, "parent": ["root", "root"]})
        write_deltalake(tmp_path, edges, mode="overwrite")
    assert sorted(Taxonomy.read(tmp_path).ids) == ["a", "b", "root"]
    with pytest.raises(InputError, match="has files of the Delta table"):
        Taxonomy.read(next(tmp_path.glob("*.parquet")))
