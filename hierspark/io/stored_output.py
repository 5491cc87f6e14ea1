"""Reading a published output: exactly the files that its ``run.json`` lists."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hierspark.errors import InputError
from hierspark.io.location import Location
from hierspark.io.manifest import FileEntry, crc32
from hierspark.io.record import FORMAT_VERSION, RECORD, find_record
from hierspark.io.switch import MARKER, Switch


@dataclass(frozen=True)
class StoredOutput:
    """The output in `folder`, and its `record`.

    During a `Switch` it is the new output, some of whose files are still in `staged`.
    """

    folder: Location
    record: dict[str, Any]
    staged: Location | None = None

    @staticmethod
    def find(folder: Location) -> StoredOutput | None:
        """The output in `folder`, which may be a step of a ``run``, or None if there is none."""
        staged = None
        if folder.shows(MARKER) and (switch := Switch.find(folder)):
            staged = switch.staged
        elif folder.parent.shows(MARKER) and (switch := Switch.find(folder.parent)):
            staged = switch.staged / folder.name
        record = find_record(staged or folder)
        return StoredOutput(folder, record, staged) if record else None

    @staticmethod
    def open(folder: Location, needs: str) -> StoredOutput:
        """The output in `folder`, which must hold the table `needs`."""
        output = StoredOutput.find(folder)
        if output is None:
            problem = f"has no {RECORD} from hierspark" if folder.exists() else "does not exist"
            raise InputError(f"{folder} {problem}. Pass the --output of a job that finished.")
        record = output.record
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format {record['format_version']}, and this hierspark reads up to "
                f"{FORMAT_VERSION}. Upgrade hierspark."
            )
        if not output.paths(needs):
            steps = [path.partition("/")[0] for path in record["files"] if f"/{needs}/" in path]
            remedy = f"Pass {folder / steps[0]}." if steps else "Pass the output of a job that has."
            raise InputError(
                f"{folder} was written by {record['job']} and has no {needs}/. {remedy}"
            )
        return output

    def paths(self, table: str) -> list[str]:
        """The files of a table, relative to the output."""
        return [path for path in self.record["files"] if path.rpartition("/")[0] == table]

    def entry(self, path: str) -> FileEntry | None:
        """A file's size and checksum. The outputs of hierspark 0.2 have none."""
        return self.record.get("manifest", {}).get(path)

    def files(self, table: str) -> dict[str, Location]:
        """Where each file of a table is, by its path. Their sizes are checked."""
        present: dict[str, tuple[Location, int | None]] = {}
        for folder in filter(None, (self.staged, self.folder)):  # the way that files move
            for name, size in ((folder / table).sizes() or {}).items():
                present.setdefault(f"{table}/{name}", (folder / table / name, size))
        for path in self.paths(table):
            if path not in present:
                raise self._lost(path)
            if (entry := self.entry(path)) and entry["bytes"] != present[path][1]:
                raise self.damaged(path, f"{present[path][1]:,} bytes, not {entry['bytes']:,}")
        return {path: present[path][0] for path in self.paths(table)}

    def read(self, path: str) -> bytes:
        """The contents of a file, checked against its checksum."""
        for folder in filter(None, (self.staged, self.folder)):
            try:
                data = (folder / path).read()
            except OSError:
                if (folder / path).exists():
                    raise
            else:
                self.require_checksum(path, crc32(data))
                return data
        raise self._lost(path)

    def read_table(self, table: str, columns: list[str] | None = None) -> pa.Table:
        """The Parquet files of a table, in memory."""
        parts = []
        for path in self.paths(table):
            data = self.read(path)
            try:
                parts.append(pq.ParquetFile(pa.BufferReader(data)).read(columns))
            except (pa.ArrowException, OSError) as error:
                raise self.damaged(path, error) from error
        if not parts:
            raise InputError(f"{self.folder / table} holds no table. Run its job again.")
        return pa.concat_tables(parts)

    def require_checksum(self, path: str, checksum: int) -> None:
        """Refuse a file whose checksum is not the listed one."""
        if (entry := self.entry(path)) and entry["crc32"] != checksum:
            raise self.damaged(path, f"its checksum is not the one in {RECORD}")

    def damaged(self, path: str, cause: object) -> InputError:
        """The error for a file that is not as it was written."""
        return InputError(
            f"{self.folder / path} is damaged ({cause}). Copy it again, or run its job again."
        )

    def _lost(self, path: str) -> InputError:
        file = self.folder / path
        return InputError(f"{file.parent} has lost the file {file.name}. Run its job again.")
