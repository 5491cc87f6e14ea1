"""Thrift's compact protocol, as far as Parquet's page headers and footers use it.

The protocol stores the *kind* (the type code) of each value, so a struct can be decoded, changed
and encoded again without its schema. Each field starts with a byte whose high four bits are the
step from the previous field number, and whose low four bits are the kind. A list starts likewise
with its size and the kind of its items. A step or size too large for four bits follows that byte.
"""

from io import BytesIO
from typing import Any

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST = range(1, 10)
_STRUCT = 12
_FIXED_SIZES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}  # such values are kept as raw bytes
_MAX_NIBBLE = 15  # the largest number that fits in four bits


class Struct(dict[int, Any]):
    """A Thrift struct, which maps field numbers to values.

    Attributes
    ----------
    kinds : dict of int to int
        The kind of each decoded field. Any other field is encoded as a struct if its value is a
        `Struct`, and otherwise as a 32-bit integer.
    """

    def __init__(self, fields: dict[int, Any] | None = None) -> None:
        super().__init__(fields or {})
        self.kinds: dict[int, int] = {}


class _List(list[Any]):
    """A Thrift list, whose items are all of one `kind`."""

    kind: int


def decode(data: bytes) -> Struct:
    """Decode the struct at the start of `data`."""
    return _read_struct(BytesIO(data))


def encode(struct: Struct) -> bytes:
    """Encode a struct. This is the inverse of `decode`."""
    parts = []
    previous = 0
    for number, value in sorted(struct.items()):
        kind = struct.kinds.get(number, _STRUCT if isinstance(value, Struct) else _I32)
        if number - previous <= _MAX_NIBBLE:
            parts.append(bytes([(number - previous) << 4 | kind]))
        else:
            parts.append(bytes([kind]) + _encode_value(number, _I16))
        parts.append(_encode_value(value, kind))
        previous = number
    return b"".join([*parts, b"\0"])


def varint(number: int) -> bytes:
    """Encode a non-negative integer with seven bits in each byte, the lowest first."""
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)  # the top bit says that another byte follows
        number >>= 7
    return bytes([*encoded, number])


def _encode_value(value: Any, kind: int) -> bytes:
    if kind in _FIXED_SIZES:
        return value or b""  # None for a boolean field, whose kind is its value
    if kind in (_I16, _I32, _I64):
        return varint((value << 1) ^ (value >> 63))  # zigzag: 0, −1, 1, −2 become 0, 1, 2, 3
    if kind == _BINARY:
        return varint(len(value)) + bytes(value)
    if kind == _LIST:
        header = bytes([min(len(value), _MAX_NIBBLE) << 4 | value.kind])
        if len(value) >= _MAX_NIBBLE:
            header += varint(len(value))
        return header + b"".join(_encode_value(item, value.kind) for item in value)
    return encode(value)


def _read_struct(stream: BytesIO) -> Struct:
    struct = Struct()
    number = 0
    while header := stream.read(1)[0]:  # a zero byte ends the struct
        step, kind = divmod(header, 16)
        number = number + step if step else _read_value(stream, _I16)
        struct[number] = None if kind in (_TRUE, _FALSE) else _read_value(stream, kind)
        struct.kinds[number] = kind
    return struct


def _read_value(stream: BytesIO, kind: int) -> Any:
    if kind in _FIXED_SIZES:
        return stream.read(_FIXED_SIZES[kind])
    if kind in (_I16, _I32, _I64):
        zigzag = _read_varint(stream)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == _BINARY:
        return stream.read(_read_varint(stream))
    if kind == _LIST:
        items = _List()
        size, items.kind = divmod(stream.read(1)[0], 16)
        if size == _MAX_NIBBLE:
            size = _read_varint(stream)
        items.extend(_read_value(stream, items.kind) for _ in range(size))
        return items
    if kind == _STRUCT:
        return _read_struct(stream)
    raise NotImplementedError(f"Parquet does not use Thrift's kind {kind}.")


def _read_varint(stream: BytesIO) -> int:
    number = shift = 0
    while (byte := stream.read(1)[0]) > 0x7F:
        number |= (byte & 0x7F) << shift
        shift += 7
    return number | byte << shift
