"""The part of a text file that one task reads, as chunks of whole lines."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from hierspark.taxonomy.readers.encoding import decode
from hierspark.taxonomy.readers.files import unpacking

HEAD_BYTES = 2**20
CHUNK_BYTES = 2**23


@dataclass
class TextPart:
    """Consecutive lines of a file, or all of them.

    Attributes
    ----------
    source : str
        The file's name.
    raw_chunks : callable
        Gives the bytes, in chunks of whole lines. It can be called again only for a whole file.
    encoding : str or None
        The value of `--encoding`.
    offset : int or None
        The byte at which Spark cut the file, or None for a whole file.
    first_line : int
        The number of the first line, counted from 1.
    n_lines : int
        The number of lines that `chunks` has given.
    """

    source: str
    raw_chunks: Callable[[], Iterable[bytes]]
    encoding: str | None = None
    offset: int | None = None
    first_line: int = 1
    n_lines: int = 0

    @staticmethod
    def whole(data: bytes, source: str, encoding: str | None = None) -> "TextPart":
        """Wrap the bytes of a file, which may be compressed."""
        return TextPart(source, partial(_chunks_of_file, data, source, encoding), encoding)

    def chunks(self) -> Iterator[bytes]:
        """Yield the text as UTF-8, in chunks that each end with a line feed."""
        self.n_lines = 0
        for raw in self.raw_chunks():
            line = self.first_line + self.n_lines
            if line == 1 and not self.offset:
                chunk = decode(raw, self.source, self.encoding).encode()
            elif not self.encoding and raw.endswith(b"\n") and _is_utf8(raw):
                chunk = raw  # decoding and encoding it again would take longer than parsing it
            else:  # with the line feed before it, its start cannot pass for a byte order mark
                chunk = decode(b"\n" + raw, self.source, self.encoding, line - 1).encode()[1:]
            yield chunk if chunk.endswith(b"\n") else chunk + b"\n"
            self.n_lines += chunk.count(b"\n")


def join_lines(lines: pa.Array) -> bytes:
    """Join an array of lines, ending each with a line feed."""
    as_list = pa.ListArray.from_arrays([0, len(lines)], lines)
    return b"".join([pc.binary_join(as_list, pa.scalar("\n", lines.type))[0].as_buffer(), b"\n"])


def head_of(data: bytes, source: str, encoding: str | None = None, is_whole: bool = True) -> bytes:
    """Decompress the first `HEAD_BYTES` of a file, without a last line that may be cut short."""
    buffer = io.BytesIO()
    with unpacking(data, source) as stream, suppress(EOFError):
        while buffer.tell() < HEAD_BYTES and (piece := stream.read1(2**16)):  # type: ignore[attr-defined]
            buffer.write(piece)
    head = buffer.getvalue()
    if is_whole and len(head) < HEAD_BYTES:
        return head
    if is_utf16(head, encoding):
        end = max(head.rfind(b"\n\0"), head.rfind(b"\0\n")) + 2
        return head[: (end if end > 1 else len(head)) // 2 * 2]
    # A line that fills the head is cut after an ASCII character.
    return head[: head.rfind(b"\n") + 1] or head.rstrip(bytes(range(128, 256)))


def is_utf16(head: bytes, encoding: str | None) -> bool:
    """Return whether a line feed takes several bytes, so that bytes cannot be cut into lines."""
    if encoding:
        return b"\0" in "\n".encode(encoding)
    return head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _is_utf8(data: bytes) -> bool:
    with suppress(pa.ArrowInvalid):
        return bool(pa.array([data], pa.large_binary()).cast(pa.large_string()))
    return False


def _chunks_of_file(data: bytes, source: str, encoding: str | None) -> Iterator[bytes]:
    with unpacking(data, source) as stream:
        while chunk := stream.read(CHUNK_BYTES):
            yield chunk + (stream.read() if is_utf16(chunk, encoding) else stream.readline())
