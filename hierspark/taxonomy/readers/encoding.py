"""Turning the bytes of a text file into text, for taxonomies and rows alike."""

from bs4.dammit import UnicodeDammit

from hierspark.errors import InputError

_DETECTED = ("utf-8", "windows-1252")  # tried in this order, after a byte order mark
_REMEDY = "Correct it, or save the file as UTF-8. For rows, --encoding can name another encoding."


def decode(data: bytes, source: str, encoding: str | None = None, first_line: int = 1) -> str:
    """Decode a file, or some whole lines of it, without its byte order mark or DOS end mark.

    Parameters
    ----------
    data : bytes
    source : str
        The file's name, for messages.
    encoding : str, optional
        By default it is that of the byte order mark, else UTF-8 if valid, else Windows-1252.
        Statistical detectors are not used: they take short Western files for Eastern ones.
    first_line : int
        The number of the line on which `data` starts, for messages.

    Raises
    ------
    InputError
        With the line of the first byte that does not fit the encoding.
    """
    try:
        text = data.decode(encoding) if encoding else _decode_unnamed(data)
    except UnicodeDecodeError as error:
        line = first_line + error.object[: error.start].count(b"\n")
        raise InputError(
            f"{source}, line {line}: the byte 0x{error.object[error.start]:02x} is not "
            f"{encoding or error.encoding}. {_REMEDY}"
        ) from error
    return text.removeprefix("\ufeff").rstrip("\x1a")


def _decode_unnamed(data: bytes) -> str:
    """Decode with the library, and raise UTF-8's own error where its result would be garbled."""
    if not data:
        return ""
    result = UnicodeDammit(data, user_encodings=list(_DETECTED))
    marked = result.detector.sniffed_encoding
    is_sound = result.original_encoding == (marked or "utf-8") or (
        result.original_encoding == "windows-1252" and not marked and not _is_mostly_utf8(data)
    )
    if is_sound and not result.contains_replacement_characters:
        return result.unicode_markup or ""
    return data.decode(marked or "utf-8")  # raises, with the position of the bad byte


def _is_mostly_utf8(data: bytes) -> bool:
    """Return whether there are as many valid characters beyond ASCII as there are invalid bytes."""
    valid = data.decode("utf-8", "ignore")
    n_characters = len(valid) - len(valid.encode("ascii", "ignore"))
    return n_characters >= len(data) - len(valid.encode())
