"""Hiding the secrets in URLs: passwords, tokens, keys and signatures.

Messages, logs and stored options pass through `redact`, since a path or a Spark Connect address
may carry credentials.
"""

import re
from collections.abc import Iterable

HIDDEN = "***"

# A secret is also hidden outside its URL, unless it is so short that it would match ordinary words.
_MIN_LONE_SECRET_LENGTH = 6
# The names of URL parameters whose values are secret.
_SECRET_NAME = (
    r"[\w.-]{0,60}?(?:token|secret|password|passwd|signature|credentials?|authorization"
    r"|(?:access|account|api|private|secret|subscription)[_.-]?key(?:[_.-]?id)?)"
    r"|sig|sas|pwd|key|auth|jwt"
)
_VALUE = r"""(?P<secret>[^\s&;'"<>]*[^\s&;'"<>.,:)\]])"""
# In each pattern, the group `secret` is the part to hide.
_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # s3://key:secret@bucket. The secret may hold slashes, and these URLs have no port.
        r"\bs3[an]?://?(?P<secret>[^\s/:@]*:[^\s@]+)@",
        # user:password@host, but not host:port/path@version
        r"""://[^\s/:@\['"]*:(?!\d*[/;?#,'"])(?P<secret>[^\s@]+(?:@[^\s/@?;,'"]*)*)@""",
        # https://token@host. In other schemes this is no secret, as in abfss://container@account.
        r"""\bhttps?://(?P<secret>[^\s/:@?#'"]+):?@""",
        # ?token=secret, &sig=secret or ;password=secret
        rf"(?:[?&;]|%3F)(?:{_SECRET_NAME})=+{_VALUE}",
        # 'token=secret', which is how Spark Connect quotes a parameter that it refuses
        rf"""['"]token={_VALUE}""",
    )
]


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Replace the secrets in a text with `***`.

    Parameters
    ----------
    text : str
        Any text. The secrets in its URLs are hidden.
    known : iterable of str
        Secrets to hide wherever they appear, even outside a URL. `find_secrets` gives them.
    """
    for pattern in _PATTERNS:
        text = pattern.sub(_hide, text)
    for secret in sorted(known, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text


def find_secrets(text: str) -> set[str]:
    """Find the secrets in the URLs of a text, since a library may quote one without its URL."""
    secrets = (match["secret"] for pattern in _PATTERNS for match in pattern.finditer(text))
    parts = (part for secret in secrets for part in secret.split(":", 1))
    return {part for part in parts if len(part) >= _MIN_LONE_SECRET_LENGTH}


def _hide(match: re.Match[str]) -> str:
    """Return the matched text with its secret replaced."""
    start, end = match.span("secret")
    return match.string[match.start() : start] + HIDDEN + match.string[end : match.end()]
