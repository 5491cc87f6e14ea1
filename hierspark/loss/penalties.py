"""Penalties: the two prices that a business sets on each edge.

A node is *missed* if the truth holds it and the prediction does not, and *wrong* in the opposite
case. With w_v the weight of the edge above v,

    missing v costs           A_v = missed_v × w_v + missed_cost_v
    claiming v wrongly costs  B_v = wrong_v × w_v + wrong_cost_v

The *business loss* of a prediction is the sum of those prices. It is linear in w, so an unbiased
estimate of the weights gives an unbiased estimate of it.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from hierspark.labels.interior import Relabelling
from hierspark.taxonomy import Taxonomy

PENALTIES = "penalties"  # the table's folder in an output
COLUMNS = ("missed", "wrong", "missed_cost", "wrong_cost")
MISSED, WRONG = 0, 1  # the two sides of an edge, as positions in `factors` and `sums`


@dataclass(frozen=True, eq=False)
class Penalties:
    """The penalties of some nodes, and the prices that follow for all.

    Attributes
    ----------
    taxonomy : Taxonomy
    nodes : ndarray of shape (n_listed,)
        The indices of the nodes that the user listed, in ascending order.
    values : ndarray of shape (4, n_listed)
        Their values under `COLUMNS`, with NaN where none was given.
    """

    taxonomy: Taxonomy
    nodes: np.ndarray
    values: np.ndarray

    @cached_property
    def factors(self) -> np.ndarray:
        """The factors `missed` and `wrong` of every node, of shape (2, n_nodes).

        A node without its own takes the largest among its parents, and the root takes 1.
        """
        taxonomy = self.taxonomy
        factors = np.full((2, len(taxonomy)), np.nan)
        factors[:, self.nodes] = self.values[:2]
        factors[:, 0] = np.nan_to_num(factors[:, 0], nan=1.0)
        for level in taxonomy.levels[1:]:
            parents = taxonomy.edges[level]
            inherited = np.maximum.reduceat(factors[:, parents.indices], parents.indptr[:-1], 1)
            factors[:, level] = np.where(np.isnan(factors[:, level]), inherited, factors[:, level])
        return factors

    @cached_property
    def sums(self) -> np.ndarray:
        """`missed_cost` and `wrong_cost` for every node, of shape (2, n_nodes)."""
        sums = np.zeros((2, len(self.taxonomy)))
        sums[:, self.nodes] = np.nan_to_num(self.values[2:])
        sums[:, 0] = 0  # the root has no edge
        return sums

    def price(
        self, side: int | np.ndarray, weight: np.ndarray, nodes: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Price edges of the given `weight` above `nodes`, on the `side` `MISSED` or `WRONG`."""
        return self.factors[side, nodes] * weight + self.sums[side, nodes]

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the taxonomy and the prices, however the file spelled and ordered them."""
        terms = np.vstack([self.factors, self.sums])[:, 1:].astype("<f8") + 0.0  # −0 becomes 0
        return hashlib.sha256(self.taxonomy.fingerprint.encode() + terms.tobytes()).hexdigest()[:32]

    def facts(self) -> dict[str, str]:
        """Return what `run.json` says about the penalties."""
        return {"penalties_fingerprint": self.fingerprint}

    def relabelled(self, relabelling: Relabelling) -> Penalties:
        """Move the penalties to a taxonomy with added leaves, which inherit their factors."""
        nodes = relabelling.node[self.nodes]
        order = np.argsort(nodes)
        return Penalties(relabelling.taxonomy, nodes[order], self.values[:, order])

    def table(self) -> pa.Table:
        """Return the stored form, which is also a valid penalties file."""
        columns = [pa.array(values, from_pandas=True) for values in self.values]
        ids = pa.array(self.taxonomy.ids[self.nodes], pa.string())
        return pa.table([ids, *columns], ["node", *COLUMNS])

    @staticmethod
    def from_table(table: pa.Table, taxonomy: Taxonomy) -> Penalties:
        """Invert `table`."""
        nodes = np.array([taxonomy.index(node) for node in table["node"].to_pylist()], int)
        return Penalties(taxonomy, nodes, np.array([table[name].to_numpy() for name in COLUMNS]))
