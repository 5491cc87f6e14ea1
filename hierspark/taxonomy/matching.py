"""Finding the node that a user's label means."""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hierspark.errors import format_values
from hierspark.taxonomy.graph import Taxonomy
from hierspark.taxonomy.paths import ESCAPED_SEPARATOR, PATH_SEPARATOR, SEPARATORS
from hierspark.taxonomy.spelling import MALFORMED, fold

NO_NODE = -1
_WHOLE_NUMBER = re.compile(r"0*([0-9]+?)(?:\.0+)?")
_MAX_NAMES_SEARCHED = 200_000
_MAX_CUTS_IN_A_NAME = 8
_PLAIN_CUT = re.compile(re.escape(PATH_SEPARATOR))
_ANY_CUT = re.compile(rf" ?(?:{'|'.join(map(re.escape, SEPARATORS))}) ?")


@dataclass(frozen=True)
class Matches:
    """For each label its node or `NO_NODE`, and whether the spelling had to be corrected."""

    nodes: np.ndarray
    corrected: np.ndarray


class LabelMatcher:
    """Matches a label as an id, else as a path or a name, else loosely; never ambiguously.

    Loosely means apart from letter case, outer spaces, Unicode form, leading zeros and ``.0``.
    """

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        self._exact, self._loose = _Lookup(taxonomy, str), _Lookup(taxonomy, _loosen)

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
        if label.startswith(MALFORMED):
            return f"in a broken row: {label.removeprefix(MALFORMED)}"
        if candidates := self._candidates(label)[0]:
            return f"ambiguous between {format_values(map(self.taxonomy.path, candidates))}"
        return "not in the taxonomy"

    def nearest(self, label: str) -> list[str]:
        """The ids and names that look most like `label`."""
        known = {
            *self.taxonomy.ids[:_MAX_NAMES_SEARCHED],
            *self.taxonomy.names[:_MAX_NAMES_SEARCHED],
        }
        return difflib.get_close_matches(label[:200], known, n=2)

    def _candidates(self, label: str | None) -> tuple[list[int], bool]:
        if label is None or not label.strip():
            return [], False
        if (node_id := self.taxonomy.aliases.get(label, label)) in self.taxonomy:
            return [self.taxonomy.index(node_id)], False
        if found := next(filter(None, self._exact.readings(label)), None):
            return found, False
        if found := self._loose.by_id.get(_loosen(label)):
            return found, True
        return next(filter(None, self._loose.readings(label)), []), True


@dataclass(frozen=True)
class _Lookup:
    """Nodes by the `key` of their ids, names and paths.

    A path is followed down the edges, and never listed, since a DAG may have countless.
    """

    taxonomy: Taxonomy
    key: Callable[[str], str]

    def readings(self, label: str) -> Iterator[list[int]]:
        """The nodes that `label` may mean, by each way of reading it, the surest first."""
        root = 0 if self.taxonomy.root_added else NO_NODE
        yield self._follow(label, _PLAIN_CUT, root, self._steps_by_name)
        yield self._by_name.get(self.key(label), [])
        if _ANY_CUT.search(label):
            for steps in (self._steps_by_name, self._steps_by_id):
                for start in (NO_NODE, 0):  # with the root, and without
                    yield self._follow(label, _ANY_CUT, start, steps)

    @cached_property
    def by_id(self) -> dict[str, list[int]]:
        return _index(enumerate(map(self.key, self.taxonomy.ids)))

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        return _index(enumerate(map(self.key, self.taxonomy.names)))

    @cached_property
    def _steps_by_name(self) -> dict[tuple[int, str], list[int]]:
        return self._steps(self.taxonomy.names)

    @cached_property
    def _steps_by_id(self) -> dict[tuple[int, str], list[int]]:
        return self._steps(self.taxonomy.ids)

    def _steps(self, texts: np.ndarray) -> dict[tuple[int, str], list[int]]:
        children, parents = (each.tolist() for each in self.taxonomy.edges.nonzero())
        edges = zip([0, *children], [NO_NODE, *parents], strict=True)
        return _index((child, (parent, self.key(texts[child]))) for child, parent in edges)

    def _follow(self, label: str, cut: re.Pattern[str], start: int, steps: dict) -> list[int]:
        """A name may itself hold separators, so each step may pass over a few."""
        cuts = [(0, 0), *(found.span() for found in cut.finditer(label)), (len(label),) * 2]
        reached: list[set[int]] = [{start}]
        for last, (end, _) in enumerate(cuts[1:]):
            reached.append(set())
            for first in range(max(last - _MAX_CUTS_IN_A_NAME, 0), last + 1):
                text = label[cuts[first][1] : end].replace(ESCAPED_SEPARATOR, PATH_SEPARATOR)
                for node in reached[first]:
                    is_outer_cut = not text and (end == 0 or end == len(label))  # as in /a/b/
                    reached[-1].update(
                        [node] if is_outer_cut else steps.get((node, self.key(text)), ())
                    )
        return sorted(reached[-1] - {start})


def _loosen(label: str) -> str:
    label = fold(label)
    number = _WHOLE_NUMBER.fullmatch(label)
    return number[1] if number else label


def _index(keyed_nodes: Iterable[tuple[int, object]]) -> dict:
    nodes = defaultdict(list)
    for node, key in keyed_nodes:
        nodes[key].append(node)
    return dict(nodes)
