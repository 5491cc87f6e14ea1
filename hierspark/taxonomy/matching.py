"""Finding the node that a user's label means."""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hierspark.errors import examples
from hierspark.taxonomy.graph import Taxonomy
from hierspark.taxonomy.spelling import fold

NO_NODE = -1
_WHOLE_NUMBER = re.compile(r"0*([0-9]+?)(?:\.0+)?")
_MOST_NAMES_SEARCHED = 200_000


@dataclass(frozen=True)
class Matches:
    """For each label its node or `NO_NODE`, and whether the spelling had to be corrected."""

    nodes: np.ndarray
    corrected: np.ndarray


class LabelMatcher:
    """Matches a label as an id, else as a full path or a name, else loosely; never ambiguously.

    Loosely means apart from letter case, outer spaces, Unicode form, leading zeros and ``.0``.
    """

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy

    def match(self, labels: Sequence[str | None]) -> Matches:
        """Match distinct labels."""
        nodes = np.full(len(labels), NO_NODE, np.int32)
        corrected = np.zeros(len(labels), bool)
        for position, label in enumerate(labels):
            candidates, loose = self._candidates(label)
            if len(candidates) == 1:
                nodes[position], corrected[position] = candidates[0], loose
        return Matches(nodes, corrected)

    def reason(self, label: str | None) -> str:
        """Why `label` matches no node."""
        if label is None or not label.strip():
            return "null or empty"
        if candidates := self._candidates(label)[0]:
            return f"ambiguous between {examples(map(self.taxonomy.path, candidates))}"
        return "not in the taxonomy"

    def nearest(self, label: str) -> list[str]:
        """The ids and names that look most like `label`."""
        known = {
            *self.taxonomy.ids[:_MOST_NAMES_SEARCHED],
            *self.taxonomy.names[:_MOST_NAMES_SEARCHED],
        }
        return difflib.get_close_matches(label[:200], known, n=2)

    def _candidates(self, label: str | None) -> tuple[list[int], bool]:
        if label is None or not label.strip():
            return [], False
        if label in self.taxonomy:
            return [self.taxonomy.index(label)], False
        if label in self._by_name:
            return self._by_name[label], False
        return self._by_loose_name.get(_loosen(label), []), True

    @cached_property
    def _paths(self) -> list[str]:
        return [self.taxonomy.path(node) for node in range(len(self.taxonomy))]

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        return _index(str, self._paths, self.taxonomy.names)

    @cached_property
    def _by_loose_name(self) -> dict[str, list[int]]:
        return _index(_loosen, self.taxonomy.ids, self._paths, self.taxonomy.names)


def _loosen(label: str) -> str:
    label = fold(label)
    number = _WHOLE_NUMBER.fullmatch(label)
    return number[1] if number else label


def _index(key: Callable[[str], str], *spellings: Iterable[str]) -> dict[str, list[int]]:
    """The nodes for each key. An earlier kind of spelling hides a later one."""
    merged: dict[str, list[int]] = {}
    for kind in reversed(spellings):
        nodes = defaultdict(list)
        for node, text in enumerate(kind):
            nodes[key(text)].append(node)
        merged.update(nodes)
    return merged
