"""Sending each group of rows to a partition of its own.

``repartition(n, key)`` hashes the key, so n groups would collide and leave a third of the
partitions idle. Keys chosen for their hashes avoid that. Only the balance depends on it.
"""

import numpy as np

_SPARK_HASH_SEED = 42
_CANDIDATES_PER_PARTITION = 32


def partition_keys(n_partitions: int) -> np.ndarray:
    """Find, for each partition, an int32 key that Spark's hash partitioning sends there."""
    candidates = np.arange(_CANDIDATES_PER_PARTITION * n_partitions, dtype=np.int32)
    if n_partitions == 1:  # any key will do, so small jobs are spared a slow import
        return candidates[-1:]
    from sklearn.utils import murmurhash3_32

    keys = -1 - np.arange(n_partitions, dtype=np.int32)  # distinct, should a partition get none
    keys[murmurhash3_32(candidates, seed=_SPARK_HASH_SEED) % n_partitions] = candidates
    return keys
