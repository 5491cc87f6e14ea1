"""Sending each group of rows to a partition of its own.

``repartition(n, key)`` hashes the key, so n groups would collide and leave a third of the
partitions idle. Keys chosen for their hashes avoid that. Only the balance depends on it.
"""

import numpy as np


def partition_keys(partitions: int) -> np.ndarray:
    """For each partition, an int32 that Spark's hash partitioning sends there."""
    candidates = np.arange(32 * partitions, dtype=np.int32)
    keys = -1 - np.arange(partitions, dtype=np.int32)  # distinct, should a partition get none
    keys[_murmur3(candidates) % partitions] = candidates
    return keys


def _murmur3(keys: np.ndarray) -> np.ndarray:
    """Spark's ``hash`` of an int: 32-bit MurmurHash3 with seed 42."""
    u32 = np.uint32
    h = keys.view(u32) * u32(0xCC9E2D51)
    h = ((h << u32(15) | h >> u32(17)) * u32(0x1B873593)) ^ u32(42)
    h = ((h << u32(13) | h >> u32(19)) * u32(5) + u32(0xE6546B64)) ^ u32(4)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        h = (h ^ h >> u32(shift)) * u32(factor)
    return h.view(np.int32)
