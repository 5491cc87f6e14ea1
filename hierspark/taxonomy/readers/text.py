"""`Text`, a decoded file, and the signs by which a text shows that it is no taxonomy."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hierspark.taxonomy.readers.delimited import FENCE

SAMPLE_SIZE = 10_000  # the number of lines or rows that detection looks at
LOG, MARKUP, CODE, SETTINGS, PROSE = "a log", "markup", "source code", "a list of settings", "prose"
_SAMPLE_CHARACTERS = 2**22
_MAX_LINES_JUDGED = 400
_MAX_ODD_FRACTION = 0.15  # real names have some of the signs too, but few of them do
# What the lines of other kinds of text have, and the names of categories lack.
_SIGNS = {
    LOG: r"\b\d\d?:\d\d:\d\d|T\d\d:\d\d|^\W*(?:DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b[]:\s]"
    r"|^\W*(?:\d{4}[-/][01]\d[-/][0-3]\d\s|\d+\.\d{6}\])|^at [\w.$]+\(|^File \".*, line \d"
    r"|^/\S+: |^\S+\[\d+\]: ",
    MARKUP: r"</\w|<\w[\w:.-]*(?:\s[^<>]*=[^<>]*)?/?>|<[!?]|\]\(|`|\*\*\w|\\[a-z]+\{|^\.\. "
    r"|^:\w+:|^[=~^*_-]{4,}$|^\.(?:[A-Z]{1,2}|[a-z]{2,3})(?: |$)|^\.\\|^>+ ",
    CODE: r"[{(\[;,\\]$|^[})\]]|^/[/*]|\*/|[=!<>:+]=|&&|\|\||\w\(\)|\$[{(A-Za-z_]|^@\w"
    r"|\b[a-z_]+\((?!\w\w?\)).*\):?$"
    r"|^[\w.$\[\]\"' -]{0,40}[\w\]\"'] ?= ?[^\s=]|\w=[\"'\w/]|\{.*[:\"]"
    r"|^(?:import|def|elif|return|package|using|func|echo|export|sudo) \S|^from \S+ c?import "
    r"|^(?:else|try|end|fi|done|esac|pass|then|do):?$|^(?:if|for|while|class|with) .*:$"
    r"|^(?i:end(?: \w+){0,2}$|subroutine |implicit |cdef )|^::|^[%!] |\s\"[^\"]*\"$|\w\*[\w(]"
    r"|^(?:SELECT|FROM|WHERE|CREATE|INSERT|RUN|COPY|ENV)\b(?:$| .*[a-z*])",
    SETTINGS: r"^(?:- )?[A-Za-z_.-]+: +\S+$|^\[[\w. :-]+\]$|\w://|\w@\w+\.\w"
    r"|[a-z\"]{2}:? {4,}\S|\w:[^:\s]+:[^:\s]+:",
    PROSE: r"^(?![^.!?]{0,60}\?$)(?=(?:\S+\s+){3}).*(?:[^\W\d_]{3}(?<!etc)[.!?](?:$|\s+[A-ZÀ-ÞА-Я])"
    r"|\s(?:is|are|was|be|you|we|this|that|it|will|can|should)\s)|.{12}[。！？]|\([^)]*$",
}
_PATTERNS = {kind: re.compile(signs) for kind, signs in _SIGNS.items()}


@dataclass(frozen=True)
class Text:
    """The text of a file, and the name `source` by which messages call it."""

    source: str
    text: str

    @property
    def suffix(self) -> str:
        """The file's suffix in lower case, without that of any compression."""
        return re.sub(r"\.(gz|bz2|xz|zip)$", "", self.source.lower()).rpartition(".")[2]

    @cached_property
    def lines(self) -> list[tuple[int, str]]:
        """The numbers and stripped texts of the lines that are not blank or `#` comments."""
        return [(number, line.lstrip()) for number, line in indented_lines(self.text)]

    @cached_property
    def sample(self) -> list[tuple[int, str]]:
        """The first of those lines, with their indentation. Detection looks only at these."""
        lines = indented_lines(self.text[:_SAMPLE_CHARACTERS], SAMPLE_SIZE)
        return lines[:-1] if len(lines) > 1 and len(self.text) > _SAMPLE_CHARACTERS else lines

    @cached_property
    def head(self) -> list[str]:
        """The first 200 of those lines, stripped."""
        return [line.lstrip() for _, line in self.sample[:200]]


def indented_lines(text: str, max_lines: int | None = None) -> list[tuple[int, str]]:
    """Return the lines with their numbers and indentation, but no blank lines or comments."""
    lines = re.split(r"\r\n?|\n", text, maxsplit=max_lines or 0)[:max_lines]
    return [
        (number, line)
        for number, line in enumerate(map(str.rstrip, lines), 1)
        if line and not line.lstrip().startswith(("#", FENCE))
    ]


def other_kind(lines: Sequence[str], allows_prose: bool = False) -> str | None:
    """Return what some lines look like, such as "a log", or None if they may well be names.

    With `allows_prose`, sentences pass for names.
    """
    judged = [line[:1000] for line in lines[:: len(lines) // _MAX_LINES_JUDGED + 1]]
    kinds = [kind for kind in _PATTERNS if kind != PROSE or not allows_prose]
    signs = [[kind for kind in kinds if _PATTERNS[kind].search(line)] for line in judged]
    if sum(map(bool, signs)) <= max(_MAX_ODD_FRACTION * len(judged), len(judged) >= 5):
        return None
    return Counter(kind for kinds in signs for kind in kinds).most_common(1)[0][0]
