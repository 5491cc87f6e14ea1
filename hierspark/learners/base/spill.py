"""Keeping a task's training rows on its local disk, when they do not fit in its memory.

The rows are divided at random into blocks. The linear solver maps one block into memory at a time,
together with its own state for those rows.
"""

from __future__ import annotations

import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import sparse

from hierspark.errors import HiersparkError
from hierspark.learners.base.batch import TrainingBatch
from hierspark.linear.dual import Block

_CSR_ARRAYS = ("data", "indices", "indptr")


@dataclass(frozen=True)
class SpilledRows:
    """One block of rows, as files in `folder` that are mapped into memory only while in use."""

    folder: Path
    n_features: int

    def without_features(self) -> TrainingBatch:
        """Read the labels, weights and costs, as a batch with no feature columns."""
        return pickle.loads((self.folder / "labels").read_bytes())

    def start(self, signed_costs: np.ndarray) -> None:
        """Reset the solver's state, for new problems with a column of `signed_costs` each."""
        np.save(self.folder / "state", Block.initial_state(signed_costs))

    def open(self) -> Block:
        """Map the features and the solver's state into memory. Changes are written to the files."""
        data, indices, indptr, state = (
            np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="r+"))
            for name in (*_CSR_ARRAYS, "state")
        )
        shape = len(indptr) - 1, self.n_features
        return Block(sparse.csr_matrix((data, indices, indptr), shape), state)


@contextmanager
def spilled(batches: Iterable[TrainingBatch], blocks: int) -> Iterator[list[SpilledRows]]:
    """Write rows to a temporary folder, which is deleted when the context ends.

    Parameters
    ----------
    batches : iterable of TrainingBatch
        The rows. A row's block depends on its content, so their order has no effect.
    blocks : int
        The number of blocks to divide them into.

    Yields
    ------
    list of SpilledRows
        The blocks that received any rows.
    """
    local_dir = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0] or None
    try:
        with tempfile.TemporaryDirectory(prefix="hierspark-", dir=local_dir) as folder:
            for batch in batches:
                block_of_row = batch.keys % blocks
                for block in np.unique(block_of_row):
                    with Path(folder, f"{block}.batches").open("ab") as file:
                        rows = batch.take(np.flatnonzero(block_of_row == block))
                        pickle.dump(rows, file, pickle.HIGHEST_PROTOCOL)
            yield [_write_block(path) for path in sorted(Path(folder).glob("*.batches"))]
    except OSError as error:
        raise HiersparkError(
            f"A training task cannot keep its rows on disk ({error.strerror}). Lower --task-disk."
        ) from error


def _write_block(path: Path) -> SpilledRows:
    """Replace a file of pickled batches by a folder that holds their rows, sorted, as arrays."""
    batches = []
    with path.open("rb") as file:
        while file.peek():
            batches.append(pickle.load(file))
    path.unlink()
    folder = path.with_suffix("")
    folder.mkdir()
    batch = TrainingBatch.concatenate(batches)
    batch = batch.take(batch.canonical_order())
    for name in _CSR_ARRAYS:
        np.save(folder / name, getattr(batch.features, name))
    without_features = replace(batch, features=sparse.csr_matrix((len(batch), 0)))
    (folder / "labels").write_bytes(pickle.dumps(without_features))
    return SpilledRows(folder, batch.features.shape[1])
