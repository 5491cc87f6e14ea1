"""Guessing what the columns of a table hold from their headers.

Most functions take the header row, or the keys of a JSON record, and return the positions of the
columns that may have one role.
"""

import re
from collections.abc import Sequence

from hierspark.taxonomy.readers.delimited import header_key

# Exact headers, in order of preference. Others are recognised by one of their words.
IDS = ("child", "childid", "node", "nodeid", "id", "code")
PARENTS = ("parent", "parentid", "parentcode")
NAMES = ("name", "title", "description")
_LABELS = ("preflabel", "preferredlabel", "preferredterm", "label", "term")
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
# Headers such as `is_parent`, which mention parents but do not hold them.
_ABOUT_PARENTS = re.compile(r"^(is|has|n|num) parent|parents? count")
_ID_WORDS = {"id", "code", "key", "child", "node", "uid", "gid", "uri"}
_NAME_WORDS = {"name", "title", "label", "term", "preflabel"}
_DESCRIPTION_WORDS = {"description", "desc"}  # which are names, if the table has no others
# Words for what a node is, whose column has the names if no header says "name".
_SUBJECT_WORDS = {"category", "class", "topic", "subject", "heading", "concept", "caption", "text"}
_DEFINITION = re.compile(
    r"\b(definitions?|descriptions|def|gloss|notes?|comments?|explanation|includes|inclusions?)\b"
)
_SYNONYMS = re.compile(
    r"\b(synonyms?|alias(es)?|keywords|aka|also known as"
    r"|(alt|alternat(e|ive)|hidden|other) ?(label|name|term|title)s?)\b"
)
_NOT_ITS_OWN = re.compile(r"\b(parents?|broader|exclu\w+|ids?|ui|count)\b")
_LANGUAGE = re.compile(r"(?:^| )(?!id$)([a-z]{2})(?: ([a-z]{2}|han[st]))?$")
_PATH_WORDS = {"path", "breadcrumb", "breadcrumbs", "hierarchy", "lineage"}
_CHILDREN = {"children", "childids", "childrenids", "narrower", "subcategories", "subclasses"}
_COUNTER_WORDS = {"level", "depth", "tier", "seq", "order", "sort", "rank", "position", "count"}
_LEVEL = re.compile(r"(?:^|\s)(?:level|tier|lvl|l|cat|category|class|depth) (\d{1,4})(?:\s|$)")
# Words that name a level, in no particular order.
_RANKS = (
    "domain", "kingdom", "phylum", "department", "division", "segment", "sector", "category",
    "subcategory", "subsubcategory", "class", "subclass", "order", "family", "genus", "species",
    "commodity", "brick", "aisle", "shelf", "supercategory", "maincategory", "parentcategory",
)  # fmt: skip


def words(header: str) -> list[str]:
    """Split a header into lower-case words: `parentID2` gives parent, id and 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header[:200])
    return re.findall(r"[^\W\d_]+|[0-9]+", spaced.casefold())


def parents(header: Sequence[str]) -> list[int]:
    """Find the columns that may hold parents, the most likely first."""
    columns = _find_columns(header, PARENTS, _PARENT_WORDS)
    columns = [column for column in columns if column not in _search(header, _ABOUT_PARENTS)]
    name_words = _NAME_WORDS | _DESCRIPTION_WORDS
    return sorted(columns, key=lambda column: bool(name_words & set(words(header[column]))))


def ids(header: Sequence[str]) -> list[int]:
    """Find the columns that may hold ids, the most likely first."""
    others = {*parents(header), *children(header)}
    columns = _find_columns(header, IDS, _ID_WORDS) + codes(header)
    return [column for column in dict.fromkeys(columns) if column not in others]


def codes(header: Sequence[str]) -> list[int]:
    """Find the columns with headers such as `code`, `NAICS Code` or `hscode`."""
    return [column for column, cell in enumerate(header) if re.search("codes?$", header_key(cell))]


def names(header: Sequence[str], is_exact: bool = False) -> list[int]:
    """Find the columns that may hold names, the most likely first.

    With `is_exact`, only the headers in `NAMES` count.
    """
    stems = [split_language(cell)[0] for cell in header]
    keys = list(map(header_key, stems))
    exact = NAMES if is_exact else (*NAMES[:2], *_LABELS, NAMES[2])
    columns = [column for key in exact for column in range(len(keys)) if keys[column] == key]
    for role_words in () if is_exact else (_NAME_WORDS, _DESCRIPTION_WORDS):
        columns += _find_columns(stems, (), role_words)
    others = {*parents(header), *synonyms(header)}
    return [column for column in dict.fromkeys(columns) if column not in others]


def subjects(header: Sequence[str]) -> list[int]:
    """Find the columns that may hold names without saying so, such as `Category` or `EN`."""
    bare = [column for column, cell in enumerate(header) if cell and not split_language(cell)[0]]
    others = {*parents(header), *ids(header)}
    return [c for c in _find_columns(header, (), _SUBJECT_WORDS) + bare if c not in others]


def descriptions(header: Sequence[str]) -> list[int]:
    """Find the columns that hold descriptions, definitions or notes."""
    columns = _find_columns(header, (), _DESCRIPTION_WORDS) + _search(header, _DEFINITION)
    return sorted(set(columns).difference(_search(header, _NOT_ITS_OWN)))


def synonyms(header: Sequence[str]) -> list[int]:
    """Find the columns that hold other names."""
    return sorted(set(_search(header, _SYNONYMS)).difference(_search(header, _NOT_ITS_OWN)))


def split_language(header: str) -> tuple[str, str]:
    """Split a header into its other words and its language: `Name (en-GB)` gives name and en-gb."""
    text = " ".join(words(header))
    tag = _LANGUAGE.search(text)
    return (text[: tag.start()], "-".join(filter(None, tag.groups()))) if tag else (text, "")


def are_child_and_parent(header: Sequence[str], *columns: int) -> bool:
    """Return whether the given columns are headed exactly `child` and `parent`."""
    keys = [header_key(header[column]) for column in columns] if header else []
    return keys == ["child", "parent"]


def children(header: Sequence[str]) -> list[int]:
    """Find the columns that hold lists of children."""
    return [column for column, cell in enumerate(header) if header_key(cell) in _CHILDREN]


def paths(header: Sequence[str]) -> list[int]:
    """Find the columns that may hold whole paths."""
    return _find_columns(header, ("path",), _PATH_WORDS)


def levels(header: Sequence[str]) -> list[list[int]]:
    """Group the columns by level, or return an empty list if there are fewer than two levels.

    Numbered headers (`Tier 1`) are sorted by number, and ranks (`Family`) keep the table's order.
    A level has several columns if, for example, it has both a code and a name.
    """
    columns: dict[int, list[int]] = {}
    for column, cell in enumerate(header):
        if number := _LEVEL.search(" ".join(words(cell))):
            columns.setdefault(int(number[1]), []).append(column)
    if len(columns) < 2:
        columns = {}
        ranks = list(map(rank, header))
        for column, name in enumerate(ranks):
            if name:
                columns.setdefault(ranks.index(name), []).append(column)
    return [columns[level] for level in sorted(columns)] if len(columns) > 1 else []


def rank(header: str) -> str:
    """Return the level that a header names, or "": `Family Title` gives `family`."""
    key = re.sub("(id|code|name|title|description)$", "", header_key(header[:200]))
    return key if key in _RANKS else ""


def level_of(header: str) -> str:
    """Return the level that a header is about, or "": `Class Definition` gives `class`."""
    text = " ".join(words(header))
    number = _LEVEL.search(text)
    return number[1] if number else rank(_SYNONYMS.split(_DEFINITION.split(text)[0])[0])


def is_counter(header: str) -> bool:
    """Return whether a column numbers rows or levels, so that its values only look like ids."""
    return bool(_COUNTER_WORDS & set(words(header))) and not _ID_WORDS & set(words(header))


def _search(header: Sequence[str], pattern: re.Pattern[str]) -> list[int]:
    """Find the columns whose words, joined by spaces, have a match of `pattern`."""
    return [column for column, cell in enumerate(header) if pattern.search(" ".join(words(cell)))]


def _find_columns(header: Sequence[str], exact: Sequence[str], role_words: set[str]) -> list[int]:
    """Find the columns with one of the `exact` headers, and then those with one of `role_words`."""
    keys = list(map(header_key, header))
    columns = [keys.index(key) for key in exact if key in keys]
    columns += [
        column for column, cell in enumerate(header) if role_words & {*words(cell), keys[column]}
    ]
    return list(dict.fromkeys(columns))
