"""Choosing among the languages in which a source names its nodes."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from hierspark.errors import InputError

_DEFAULT = "en"


class Languages:
    """An order of preference among the language tags of a source's names.

    First comes the tag that was asked for, then its other regions (`en` and `en-GB` stand in for
    each other), text with no tag, English, and the rest by how many names they have.

    Parameters
    ----------
    tags : iterable of str
        The tag of each name in the source, or "" for a name without one.
    requested : str or None
        The value of `--taxonomy-language`. None means English, or else the commonest language.
    source : str
        The source's name, for messages.

    Attributes
    ----------
    chosen : str
        The tag of the preferred language, in lower case, or "" if no name has a tag.

    Raises
    ------
    InputError
        If no name is in the requested language. Untagged names may pass for English.
    """

    def __init__(self, tags: Iterable[str], requested: str | None, source: str) -> None:
        self._counts = Counter(map(_normalise, tags))
        tagged = sorted(filter(None, self._counts), key=lambda tag: (-self._counts[tag], tag))
        self.chosen = _normalise(requested or _DEFAULT)
        if any(map(self.is_chosen, tagged)):
            return
        if requested and not (self.is_chosen(_DEFAULT) and "" in self._counts):
            remedy = f"Set it to one of {', '.join(sorted(tagged))}." if tagged else "Drop it."
            raise InputError(
                f"{source} has no names in the language {requested!r} of --taxonomy-language. "
                f"{remedy}"
            )
        self.chosen = max(["", *tagged], key=self._counts.__getitem__)

    def is_chosen(self, tag: str) -> bool:
        """Return whether a tag is of the preferred language, in any region."""
        return language_of(tag) == language_of(self.chosen)

    def rank(self, tag: str) -> tuple[bool, bool, bool, bool, int, str]:
        """Return a sort key that is lowest for the preferred tag."""
        tag = _normalise(tag)
        is_foreign = language_of(tag) != _DEFAULT
        count = self._counts[tag]
        return tag != self.chosen, not self.is_chosen(tag), tag != "", is_foreign, -count, tag


@cache
def language_of(tag: str) -> str:
    """Return the language of a tag without its region or script: `en` for `en-GB`."""
    return _normalise(tag).partition("-")[0]


@cache
def _normalise(tag: str) -> str:
    return tag.strip().lower().replace("_", "-")
