"""Recognising binary files by their first bytes, and taking out their text or table."""

import io
import re
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq

from hierspark.errors import InputError
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.taxonomy.limits import MAX_BYTES, MAX_EDGES, require_within
from hierspark.taxonomy.readers import ncbi
from hierspark.taxonomy.readers.encoding import decode
from hierspark.taxonomy.readers.files import ZIP, reporting_damage, unpacked, unpacking
from hierspark.taxonomy.readers.tables.grid import Grid
from hierspark.taxonomy.readers.tables.workbook import Workbook
from hierspark.taxonomy.readers.text import Text

PARQUET = b"PAR1"
_MAX_MEMBERS = 1_000
# Files that are mistaken for a taxonomy, by how they start, each with the remedy.
_OTHER_FILES = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel file. Save it as .xlsx or CSV",
    rb"%PDF-": "a PDF document. Use the publisher's CSV, Excel, JSON or RDF edition",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file itself with `git lfs pull`",
}


def open_content(
    content: bytes | pa.Table | ncbi.Dump, source: str, options: TaxonomyOptions
) -> Text | Grid | Workbook | ncbi.Dump:
    """Decompress and decode the bytes of a file, or convert a table."""
    if isinstance(content, bytes):
        content = _unarchived(content, source)
    if isinstance(content, pa.Table):
        return Grid.from_arrow(source, content)
    if isinstance(content, ncbi.Dump):
        return content
    if content.startswith(ZIP):
        return Workbook(source, content)
    if content.startswith(PARQUET) and b"\0" in content:
        return Grid.from_arrow(source, read_parquet(content, source))
    if ncbi.is_dump_file(content):
        return ncbi.Dump.of_file(source, content)
    for start, description in _OTHER_FILES.items():
        if re.match(start, content):
            raise InputError(f"{source} is {description}.")
    text = decode(content, source, options.encoding_of(content))
    if "\0" in text:
        raise InputError(f"{source} is not text, a workbook or Parquet. Save it as UTF-8 CSV.")
    if not text.strip():
        raise InputError(f"{source} is empty, so it has no nodes. Check the path.")
    return Text(source, text)


def read_parquet(data: bytes, source: str) -> pa.Table:
    """Read a Parquet file, after checking in its footer that it is within the size limits."""
    with reporting_damage(source, pa.ArrowException, ValueError):
        file = pq.ParquetFile(pa.BufferReader(data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        require_within(file.metadata.num_rows, MAX_EDGES, "rows")
        require_within(sum(group.total_byte_size for group in groups), MAX_BYTES, "bytes")
        table = file.read()
        table.validate(full=True)
        return table


def _unarchived(data: bytes, source: str) -> bytes | ncbi.Dump:
    """Decompress a file. Of a zip or tar archive, return the only file or NCBI's files."""
    with unpacking(data, source) as stream:
        is_tar = stream.read(262)[257:] == b"ustar"
    files: dict[str, bytes] = {}
    names = []

    def add(path: str, size: int, read: Callable[[], bytes]) -> None:
        name = PurePosixPath(path).name
        if not (path.startswith("__MACOSX") or name.startswith("._")):
            names.append(name)
            require_within(len(names), _MAX_MEMBERS, "files")
            require_within(size, MAX_BYTES, "bytes")
            if name in ncbi.FILES or len(names) == 1:
                files[name] = read()

    if is_tar:
        with reporting_damage(source, tarfile.TarError), unpacking(data, source) as stream:
            for member in filter(tarfile.TarInfo.isfile, tar := tarfile.TarFile(fileobj=stream)):
                add(member.name, member.size, (tar.extractfile(member) or io.BytesIO()).read)
    elif (data := unpacked(data, source)).startswith(ZIP):
        with reporting_damage(source, Exception), zipfile.ZipFile(io.BytesIO(data)) as archive:
            if "xl/workbook.xml" in archive.namelist():
                return data
            for entry in (entry for entry in archive.filelist if not entry.is_dir()):
                add(entry.filename, entry.file_size, archive.open(entry).read)
    else:
        return data
    if names.count(ncbi.NODES) == 1:
        return ncbi.Dump(source, files)
    if len(names) != 1:
        raise InputError(f"{source} holds {len(names)} files. Unzip it, and pass one of them.")
    return files[names[0]]
