"""Limits on the size of a taxonomy, so that a huge file is refused before it exhausts memory."""

from hierspark.errors import InputError

MAX_NODES = 5_000_000
MAX_EDGES = 20_000_000
MAX_DEPTH = 10_000
MAX_NESTING = 2_500  # of JSON and YAML, where a level of records nests twice
MAX_BYTES = 1_000_000_000  # of a file once decompressed, and of all the paths that serve as ids


def require_within(count: int, limit: int, what: str) -> None:
    """Raise `InputError` if `count` exceeds `limit`. `what` is the unit, such as "nodes"."""
    if count > limit:
        raise InputError(
            f"The taxonomy has more than {limit:,} {what}, which is hierspark's limit. "
            "Check that this is the right file, or keep only the part that your labels use."
        )
