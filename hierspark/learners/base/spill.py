"""A task's rows on its own disk, for a family that is too large for its memory."""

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


@dataclass(frozen=True)
class SpilledRows:
    """A random share of the rows, in files that are mapped into memory only while in use."""

    folder: Path
    features: int

    def without_features(self) -> TrainingBatch:
        """The labels, weights and costs."""
        return pickle.loads((self.folder / "labels").read_bytes())

    def start(self, signed_costs: np.ndarray) -> None:
        """Set out to solve the problems with these costs."""
        np.save(self.folder / "state", Block.initial_state(signed_costs))

    def open(self) -> Block:
        """The rows and the solver's state, which it changes in place."""
        *parts, state = (
            np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="r+"))
            for name in (*_PARTS, "state")
        )
        return Block(sparse.csr_matrix(tuple(parts), (len(parts[-1]) - 1, self.features)), state)


_PARTS = ("data", "indices", "indptr")


@contextmanager
def spilled(batches: Iterable[TrainingBatch], blocks: int) -> Iterator[list[SpilledRows]]:
    """The rows dealt by their contents, so that the order in which they came has no effect."""
    home = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0] or None
    try:
        with tempfile.TemporaryDirectory(prefix="hierspark-", dir=home) as folder:
            for examples in batches:
                block = examples.keys % blocks
                for number in np.unique(block):
                    with Path(folder, f"{number}.dealt").open("ab") as file:
                        pickle.dump(examples.take(np.flatnonzero(block == number)), file, -1)
            yield [_settled(file) for file in sorted(Path(folder).glob("*.dealt"))]
    except OSError as error:
        raise HiersparkError(
            f"A training task cannot keep its rows on disk ({error.strerror}). Lower --task-disk."
        ) from error


def _settled(dealt: Path) -> SpilledRows:
    parts, folder = [], dealt.with_suffix("")
    with dealt.open("rb") as file:
        while file.peek():
            parts.append(pickle.load(file))
    dealt.unlink()
    folder.mkdir()
    examples = TrainingBatch.concatenate(parts)
    examples = examples.take(examples.canonical_order())
    for name in _PARTS:
        np.save(folder / name, getattr(examples.features, name))
    bare = replace(examples, features=sparse.csr_matrix((len(examples), 0)))
    (folder / "labels").write_bytes(pickle.dumps(bare))
    return SpilledRows(folder, examples.features.shape[1])
