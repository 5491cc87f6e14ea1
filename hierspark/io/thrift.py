"""Thrift's compact protocol, as far as Parquet's headers and footers use it.

The protocol names each value's kind, so a struct is read, changed and written without its schema.
"""

from io import BytesIO
from typing import Any

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _STRUCT = *range(1, 10), 12
_FIXED_SIZES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}  # these stay bytes
_MAX_IN_A_NIBBLE = 15


class Struct(dict[int, Any]):
    """Values by field number. A field that was read keeps its kind; a new number is an i32."""

    def __init__(self, fields: dict[int, Any] | None = None) -> None:
        super().__init__(fields or {})
        self.kinds: dict[int, int] = {}


class Items(list[Any]):
    """A list of values of one `kind`."""

    kind: int


def decode(data: bytes) -> Struct:
    """The struct at the start of `data`."""
    struct: Struct = _read(BytesIO(data), _STRUCT)
    return struct


def encode(struct: Struct) -> bytes:
    """The inverse of `decode`."""
    return _written(struct, _STRUCT)


def varint(number: int) -> bytes:
    """Seven bits to a byte, the lowest first."""
    septets = bytearray()
    while number > 0x7F:
        septets.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*septets, number])


def _read_varint(stream: BytesIO) -> int:
    number = shift = 0
    while (byte := stream.read(1)[0]) > 0x7F:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
    return number | byte << shift


def _read(stream: BytesIO, kind: int) -> Any:
    if kind in _FIXED_SIZES:
        return stream.read(_FIXED_SIZES[kind])
    if kind in (_I16, _I32, _I64):
        zigzag = _read_varint(stream)
        return zigzag >> 1 ^ -(zigzag & 1)
    if kind == _BINARY:
        return stream.read(_read_varint(stream))
    if kind == _LIST:
        items = Items()
        size, items.kind = divmod(stream.read(1)[0], 16)
        size = size if size < _MAX_IN_A_NIBBLE else _read_varint(stream)
        items += (_read(stream, items.kind) for _ in range(size))
        return items
    if kind != _STRUCT:
        raise NotImplementedError(f"Parquet does not use Thrift's kind {kind}.")
    struct, number = Struct(), 0
    while head := stream.read(1)[0]:
        step, kind = divmod(head, 16)
        number = number + step if step else _read(stream, _I16)
        struct[number] = None if kind in (_TRUE, _FALSE) else _read(stream, kind)
        struct.kinds[number] = kind
    return struct


def _written(value: Any, kind: int) -> bytes:
    if kind in _FIXED_SIZES:
        return value or b""  # a struct's boolean is all in its kind
    if kind in (_I16, _I32, _I64):
        return varint(value << 1 ^ value >> 63)
    if kind == _BINARY:
        return varint(len(value)) + bytes(value)
    if kind == _LIST:
        size = min(len(value), _MAX_IN_A_NIBBLE)
        head = bytes([size << 4 | value.kind]) + varint(len(value)) * (size == _MAX_IN_A_NIBBLE)
        return head + b"".join(_written(item, value.kind) for item in value)
    parts, before = [], 0
    for number, field in sorted(value.items()):
        kind = value.kinds.get(number, _STRUCT if isinstance(field, Struct) else _I32)
        if number - before <= _MAX_IN_A_NIBBLE:
            parts.append(bytes([number - before << 4 | kind]))
        else:
            parts.append(bytes([kind]) + _written(number, _I16))
        parts.append(_written(field, kind))
        before = number
    return b"".join([*parts, b"\0"])
