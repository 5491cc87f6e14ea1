"""The short forms of IRIs, which are the ids of a taxonomy in RDF."""

import re
from collections.abc import Mapping

_IRI_START = re.compile(r"[a-z][\w+.-]*://|urn:|#")  # the last starts a relative IRI


def local_name(iri: str) -> str:
    """Return the last part of an IRI: `pear` for `http://example.org/food#pear`."""
    iri = iri.rstrip("/#")
    return iri[max(map(iri.rfind, "/#=" if "/" in iri else "#:")) + 1 :]


def has_short_iris(aliases: Mapping[str, str]) -> bool:
    """Return whether a taxonomy's aliases stand for IRIs, as notations and local names do."""
    return any(map(_IRI_START.match, aliases.values()))
