"""The census of a table's labels: each distinct spelling is matched to its node once."""

import warnings
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierspark.core.marginals import Marginals
from hierspark.errors import HiersparkWarning, InputError, examples
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.matching import NO_NODE, LabelMatcher


@dataclass(frozen=True)
class LabelCodes:
    """The node of each spelling that occurs."""

    spellings: pa.Array
    nodes: np.ndarray

    def encode(self, labels: pa.Array) -> np.ndarray:
        """The node index of each label."""
        positions = pc.index_in(labels, value_set=self.spellings)
        if positions.null_count:
            raise InputError(
                "The input changed while it was being read. Save it as a table first, or wait "
                "until it is complete."
            )
        return self.nodes[positions.to_numpy()]


@dataclass(frozen=True)
class Census:
    """A table's labels: their codes and marginals, and the spellings that match no node."""

    codes: LabelCodes
    marginals: Marginals
    unmatched: pa.Table
    rejected_rows: int

    @property
    def rows(self) -> dict[str, int]:
        """The rows read, used and rejected."""
        used = int(self.marginals.rows)
        return {"read": used + self.rejected_rows, "used": used, "rejected": self.rejected_rows}


def take_census(
    spellings: pa.Array, rows: np.ndarray, taxonomy: Taxonomy, on_invalid: str
) -> Census:
    """From the distinct spellings and the number of rows with each."""
    if not rows.sum():
        raise InputError("The input has no rows. Check --input and --where.")
    order = np.lexsort((pc.rank(spellings).to_numpy(), -rows))  # messages cite the commonest
    spellings, rows = spellings.take(order), rows[order]
    matcher = LabelMatcher(taxonomy)
    matches = matcher.match(spellings.to_pylist())
    known = matches.nodes != NO_NODE
    stray = spellings.filter(pa.array(~known)).to_pylist()
    rejected_rows = int(rows[~known].sum())

    if stray:
        problem = _describe(matcher, stray, rows[~known])
        if not known.any():
            raise InputError(f"{problem}\nThat is every row. Check --label-col and --taxonomy.")
        if on_invalid == "error":
            raise InputError(
                f"{problem}\nCorrect them, or pass --on-invalid skip to set those rows aside."
            )
        warnings.warn(f"{problem}\nThey were skipped.", HiersparkWarning, stacklevel=2)
    if matches.corrected.any():
        warnings.warn(
            f"{rows[matches.corrected].sum():,} row(s) have a label that matches a node only apart "
            "from case, spaces, Unicode form or leading zeros, and were given that node: "
            f"{examples(spellings.filter(pa.array(matches.corrected)).to_pylist())}.",
            HiersparkWarning,
            stacklevel=2,
        )

    direct_count = np.zeros(len(taxonomy), np.int64)
    np.add.at(direct_count, matches.nodes[known], rows[known])
    reasons = [f"the label is {matcher.reason(spelling)}" for spelling in stray]
    return Census(
        LabelCodes(spellings.filter(pa.array(known)), matches.nodes[known]),
        Marginals.from_counts(taxonomy, direct_count),
        pa.table({"label": pa.array(stray, pa.string()), "reason": pa.array(reasons, pa.string())}),
        rejected_rows,
    )


def _describe(matcher: LabelMatcher, stray: list[str | None], rows: np.ndarray) -> str:
    lines = [f"{rows.sum():,} row(s) have a label that is not a node of the taxonomy:"]
    for label, count in zip(stray[:5], rows, strict=False):
        shown = "null" if label is None else repr(label[:80])
        nearest = matcher.nearest(label) if label else []
        hint = f"; nearest: {examples(nearest)}" if nearest else ""
        lines.append(f"  {shown} in {count:,} row(s): {matcher.reason(label)}{hint}")
    if len(stray) > 5:
        lines.append(f"  and {len(stray) - 5:,} more labels")
    return "\n".join(lines)
