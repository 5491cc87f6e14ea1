"""Matching the labels in a user's data to the nodes of a taxonomy.

A label is tried as an id or alias, then as a path (`Music > Jazz`) or a name. If that fails, the
same are tried *loosely*: ignoring letter case, outer spaces, Unicode form, and a number's leading
zeros and trailing `.0`. Last come a label in brackets (`<pear>`) and a decimal code that has lost
its zeros (`6.1` for `06.10`). A label that could mean several nodes matches none.
"""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hierspark.errors import format_values
from hierspark.taxonomy.iris import has_short_iris, local_name
from hierspark.taxonomy.paths import ESCAPED_SEPARATOR, PATH_SEPARATOR, SEPARATORS
from hierspark.taxonomy.spelling import MALFORMED, NULL_WORDS, fold, plain_decimal

if TYPE_CHECKING:
    from hierspark.taxonomy.graph import Taxonomy

NO_NODE = -1  # the index of a label that matches no node
_WHOLE_NUMBER = re.compile(r"0*([0-9]+?)(?:\.0+)?")
_ENCLOSED = re.compile(r"<([^<>]+)>|\[([^\[\]]+)\]|\{([^{}]+)\}")
_MAX_NAMES_SEARCHED = 200_000
_MAX_SEPARATORS_IN_NAME = 8
_STANDARD_SEPARATOR = re.compile(re.escape(PATH_SEPARATOR))
_ESCAPED_MARK = re.compile(r"\\([/|])")  # within a name, as in `Media/Films\/Series`
_ANY_SEPARATOR = re.compile(rf" ?(?:{'|'.join(map(re.escape, SEPARATORS))}) ?")


@dataclass(frozen=True)
class Matches:
    """The result of matching labels to nodes.

    Attributes
    ----------
    nodes : ndarray of int32, shape (n_labels,)
        The index of each label's node, or `NO_NODE`.
    corrected : ndarray of bool, shape (n_labels,)
        Whether the label matched only loosely.
    """

    nodes: np.ndarray
    corrected: np.ndarray


class LabelMatcher:
    """A matcher of labels to the nodes of one taxonomy. Its tables are built on first use."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        self._exact = _Lookup(taxonomy, str)
        self._loose = _Lookup(taxonomy, loosen)

    def match(self, labels: Sequence[str | None]) -> Matches:
        """Find the node of each label. This loops in Python, so pass distinct labels."""
        nodes = np.full(len(labels), NO_NODE, np.int32)
        corrected = np.zeros(len(labels), bool)
        for position, label in enumerate(labels):
            candidates, is_loose, _ = self._candidates(label)
            if len(candidates) == 1:
                nodes[position], corrected[position] = candidates[0], is_loose
        return Matches(nodes, corrected)

    def reason(self, label: str | None) -> str:
        """Explain why a label matches no node, in words that can follow "the label is"."""
        if label is None or not label.strip():
            return "null or empty"
        if label.startswith(MALFORMED):
            return f"in a broken row: {label.removeprefix(MALFORMED)}"
        candidates = self._candidates(label)
        if candidates.nodes:
            return f"ambiguous between {format_values(map(self.taxonomy.path, candidates.nodes))}"
        return candidates.unusable_reason or "not in the taxonomy"

    def nearest(self, label: str) -> list[str]:
        """Suggest up to two ids or names that resemble a label, unless the taxonomy knows it."""
        if self._candidates(label).unusable_reason:
            return []
        taxonomy = self.taxonomy
        ids: Iterable[str] = taxonomy.ids
        if has_short_iris(taxonomy.aliases):  # the whole IRIs of a vocabulary are all alike
            label, ids = local_name(label.strip("<> ")), taxonomy.aliases
            if label in taxonomy.aliases:
                return [taxonomy.aliases[label]]  # which the label names under another prefix
        known = {*islice(ids, _MAX_NAMES_SEARCHED), *taxonomy.names[:_MAX_NAMES_SEARCHED]}
        return difflib.get_close_matches(label[:200], known, n=2)

    def _candidates(self, label: str | None) -> _Candidates:
        """Return the nodes that a label may mean, by the first interpretation that knows it."""
        if label is None or not label.strip():
            return _Candidates([])
        if nodes := self._by_id(label) or self._exact.by_path_or_name(label):
            return _Candidates(nodes)
        if reason := self.taxonomy.unusable_ids.get(label):
            return _Candidates([], unusable_reason=reason)
        enclosed = _ENCLOSED.fullmatch(label.strip())
        inside = enclosed[enclosed.lastindex or 0] if enclosed else ""
        if ":" in inside and (nodes := self._by_id(inside)):  # <IRI> needs no loose tables
            return _Candidates(nodes)
        loose, key = self._loose, loosen(label)
        if key not in loose.by_id and (reason := loose.unusable_reasons.get(key)):
            return _Candidates([], unusable_reason=reason)
        if nodes := loose.by_id.get(key) or loose.by_alias.get(key) or loose.by_path_or_name(label):
            return _Candidates(nodes, is_loose=True)
        if inside and key not in NULL_WORDS:  # pandas writes a missing value as <NA>
            return self._candidates(inside)
        return _Candidates(self._by_decimal.get(label, []), is_loose=True)

    def _by_id(self, label: str) -> list[int]:
        """Return the node that has exactly this id or alias, if there is one."""
        node_id = self.taxonomy.aliases.get(label, label)
        return [self.taxonomy.index(node_id)] if node_id in self.taxonomy else []

    @cached_property
    def _by_decimal(self) -> dict[str, list[int]]:
        """The nodes with a decimal id or alias, by what is left of it without its outer zeros."""
        codes = chain(enumerate(self.taxonomy.ids), _aliases_by_index(self.taxonomy))
        decimals = {(node, decimal) for node, code in codes if (decimal := plain_decimal(code))}
        return _group_by_key(sorted(decimals))


class _Candidates(NamedTuple):
    """The nodes that a label may mean or, for one of `Taxonomy.unusable_ids`, why there is none."""

    nodes: list[int]
    is_loose: bool = False
    unusable_reason: str | None = None


@dataclass(frozen=True)
class _Lookup:
    """Tables that find nodes by id, name or path, after `key` has normalised the text.

    A path is followed down the edges. Paths are never listed, since a DAG may have exponentially
    many.
    """

    taxonomy: Taxonomy
    key: Callable[[str], str]

    def by_path_or_name(self, label: str) -> list[int]:
        """Return the nodes that a label may mean, by the first interpretation that finds any.

        The order is a path of names joined by `" > "`, a name, and then a path of names or of ids
        with any separator.
        """
        root = 0 if self.taxonomy.root_added else NO_NODE
        if nodes := self._follow(label, _STANDARD_SEPARATOR, root, self._steps_by_name):
            return nodes
        if nodes := self._by_name.get(self.key(label), []):
            return nodes
        if _ANY_SEPARATOR.search(label):
            for steps in (self._steps_by_name, self._steps_by_id):
                for start in (NO_NODE, 0):  # a path that includes the root, and one that does not
                    if nodes := self._follow(label, _ANY_SEPARATOR, start, steps):
                        return nodes
        return []

    @cached_property
    def by_id(self) -> dict[str, list[int]]:
        return _group_by_key(enumerate(map(self.key, self.taxonomy.ids)))

    @cached_property
    def by_alias(self) -> dict[str, list[int]]:
        keys = {(node, self.key(alias)) for node, alias in _aliases_by_index(self.taxonomy)}
        return _group_by_key(sorted(keys))

    @cached_property
    def unusable_reasons(self) -> dict[str, str]:
        return {self.key(label): reason for label, reason in self.taxonomy.unusable_ids.items()}

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        return _group_by_key(enumerate(map(self.key, self.taxonomy.names)))

    @cached_property
    def _steps_by_name(self) -> dict[tuple[int, str], list[int]]:
        return self._steps(self.taxonomy.names)

    @cached_property
    def _steps_by_id(self) -> dict[tuple[int, str], list[int]]:
        return self._steps(self.taxonomy.ids)

    def _steps(self, texts: np.ndarray) -> dict[tuple[int, str], list[int]]:
        """Map (parent, normalised text) to children. The parent of the root is `NO_NODE`."""
        children, parents = self.taxonomy.edges.nonzero()
        edges = zip([0, *children.tolist()], [NO_NODE, *parents.tolist()], strict=True)
        return _group_by_key((child, (parent, self.key(texts[child]))) for child, parent in edges)

    def _follow(self, label: str, separator: re.Pattern[str], start: int, steps: dict) -> list[int]:
        """Return the nodes reached by following `label` as a path down from `start`.

        A name may itself contain the separator, so each step may cover several parts of the label.
        """
        spans = [(0, 0), *(match.span() for match in separator.finditer(label)), (len(label),) * 2]
        reached: list[set[int]] = [{start}]  # the nodes that the label leads to, up to each span
        for last, (end, _) in enumerate(spans[1:]):
            reached.append(set())
            for first in range(max(last - _MAX_SEPARATORS_IN_NAME, 0), last + 1):
                text = label[spans[first][1] : end].replace(ESCAPED_SEPARATOR, PATH_SEPARATOR)
                text = _ESCAPED_MARK.sub(r"\1", text)
                for node in reached[first]:
                    is_outer_separator = not text and (end == 0 or end == len(label))  # as in /a/b/
                    reached[-1].update(
                        [node] if is_outer_separator else steps.get((node, self.key(text)), ())
                    )
        return sorted(reached[-1] - {start})


def _aliases_by_index(taxonomy: Taxonomy) -> Iterator[tuple[int, str]]:
    """Yield each alias after the index of its node."""
    return ((taxonomy.index(node), alias) for alias, node in taxonomy.aliases.items())


def loosen(label: str) -> str:
    """Normalise a label for loose matching."""
    label = fold(label)
    number = _WHOLE_NUMBER.fullmatch(label)
    return number[1] if number else label


def _group_by_key(keyed_nodes: Iterable[tuple[int, object]]) -> dict:
    nodes = defaultdict(list)
    for node, key in keyed_nodes:
        nodes[key].append(node)
    return dict(nodes)
