"""What a table's headers say its columns hold."""

import re
from collections.abc import Sequence

from hierspark.taxonomy.readers.delimited import header_key

# Exact headers, in order of preference. Others are recognised by one of their words.
IDS = ("child", "childid", "node", "nodeid", "id", "code")
PARENTS = ("parent", "parentid", "parentcode")
NAMES = ("name", "title", "description")
SUPERCATEGORY = "supercategory"  # a parent's name, as in COCO

_PARENT_WORDS = {
    "parent",
    "parents",
    "pid",
    "broader",
    "superclass",
    "hypernym",
    "father",
    "isa",
    SUPERCATEGORY,
}
_ABOUT_PARENTS = re.compile(r"^(is|has|n|num) parent|parents? count")
_ID_WORDS = {"id", "code", "key", "child", "node", "uid", "gid", "uri"}
_NAME_WORDS = {"name", "title", "label", "description", "desc", "term"}
_CHILDREN = {"children", "childids", "childrenids", "narrower", "subcategories", "subclasses"}
_COUNTER_WORDS = {"level", "depth", "tier", "seq", "order", "sort", "rank", "position", "count"}
_LEVEL = re.compile(r"(?:^|\s)(?:level|tier|lvl|l|cat|category|class|depth) (\d{1,4})(?:\s|$)")
_RANKS = (
    "domain", "kingdom", "phylum", "department", "division", "segment", "sector", "category",
    "subcategory", "subsubcategory", "class", "subclass", "order", "family", "genus", "species",
    "commodity", "brick", "aisle", "shelf", "supercategory", "maincategory", "parentcategory",
)  # fmt: skip


def words(header: str) -> list[str]:
    """``parentID2`` has the words parent, id and 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header[:200])
    return re.findall(r"[^\W\d_]+|[0-9]+", spaced.casefold())


def parents(header: Sequence[str]) -> list[int]:
    """The columns that may hold parents, the likeliest first."""
    found = _ranked(header, PARENTS, _PARENT_WORDS)
    found = [at for at in found if not _ABOUT_PARENTS.search(" ".join(words(header[at])))]
    return sorted(found, key=lambda at: bool(_NAME_WORDS & set(words(header[at]))))


def ids(header: Sequence[str]) -> list[int]:
    """The columns that may hold ids, the likeliest first."""
    others = {*parents(header), *children(header)}
    found = _ranked(header, IDS, _ID_WORDS) + codes(header)
    return [at for at in dict.fromkeys(found) if at not in others]


def codes(header: Sequence[str]) -> list[int]:
    """The columns called ``code``, ``NAICS Code`` or ``hscode``."""
    return [at for at, cell in enumerate(header) if re.search("codes?$", header_key(cell))]


def names(header: Sequence[str], is_exact: bool = False) -> list[int]:
    """The columns that may hold names, the likeliest first."""
    found = _ranked(header, NAMES, set() if is_exact else _NAME_WORDS)
    return [at for at in found if at not in parents(header)]


def are_child_and_parent(header: Sequence[str], *columns: int) -> bool:
    """Whether two columns have just these headers, which leave nothing to infer."""
    return bool(header) and [header_key(header[at]) for at in columns] == ["child", "parent"]


def children(header: Sequence[str]) -> list[int]:
    """The columns that hold lists of children."""
    return [at for at, cell in enumerate(header) if header_key(cell) in _CHILDREN]


def paths(header: Sequence[str]) -> list[int]:
    """The columns that may hold whole paths."""
    return _ranked(header, ("path",), {"path", "breadcrumb", "breadcrumbs", "hierarchy", "lineage"})


def levels(header: Sequence[str]) -> list[list[int]]:
    """The columns of each level from the top: names, or names and codes. Empty if under two."""
    found: dict[int, list[int]] = {}
    for at, cell in enumerate(header):
        if number := _LEVEL.search(" ".join(words(cell))):
            found.setdefault(int(number[1]), []).append(at)
    if len(found) < 2:
        found, ranks = {}, list(map(rank, header))
        for at, each in enumerate(ranks):
            if each:
                found.setdefault(ranks.index(each), []).append(at)
    return [found[level] for level in sorted(found)] if len(found) > 1 else []


def rank(header: str) -> str:
    """``family`` for ``Family``, ``FamilyCode`` or ``Family Title``; empty for no such word."""
    key = re.sub("(id|code|name|title|description)$", "", header_key(header[:200]))
    return key if key in _RANKS else ""


def is_counter(header: str) -> bool:
    """Whether a column numbers rows or levels, so that its values only look like ids."""
    return bool(_COUNTER_WORDS & set(words(header))) and not _ID_WORDS & set(words(header))


def _ranked(header: Sequence[str], exact: Sequence[str], any_word: set[str]) -> list[int]:
    keys = list(map(header_key, header))
    found = [keys.index(key) for key in exact if key in keys]
    found += [at for at, cell in enumerate(header) if any_word & {*words(cell), keys[at]}]
    return list(dict.fromkeys(found))
