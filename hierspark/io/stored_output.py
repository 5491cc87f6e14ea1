"""Reading a published output folder.

Only the files that the folder's `run.json` lists are read, and each is checked against the size
or checksum stored there. A *table* is a subfolder of Parquet files, such as `costs`.
"""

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
    """The complete output of a job, or of one step of the `run` job.

    The methods take paths relative to `folder`, and raise `InputError` for a lost or damaged file.

    Attributes
    ----------
    folder : Location
        Where the output was published.
    record : dict
        The contents of its `run.json`.
    staged : Location or None
        While a job is still moving this output into `folder`, the folder that holds the files
        that are not yet moved. Otherwise None.
    """

    folder: Location
    record: dict[str, Any]
    staged: Location | None = None

    @staticmethod
    def find(folder: Location) -> StoredOutput | None:
        """Return the output in a folder, or None if there is none."""
        staged = None
        if folder.has_file(MARKER) and (switch := Switch.find(folder)):
            staged = switch.workspace.output
        elif folder.parent.has_file(MARKER) and (switch := Switch.find(folder.parent)):
            staged = switch.workspace.output / folder.name  # the folder is a step of that output
        record = find_record(staged or folder)
        return StoredOutput(folder, record, staged) if record else None

    @staticmethod
    def open(folder: Location, needs: str) -> StoredOutput:
        """Open the output in a folder that the user named.

        Parameters
        ----------
        folder : Location
            The output folder.
        needs : str
            The name of a table that the output must have.

        Raises
        ------
        InputError
            If there is no output, or it has a later format, or it lacks the table.
        """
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
        """List the paths of a table's files. The table `""` is the output folder itself."""
        return [path for path in self.record["files"] if path.rpartition("/")[0] == table]

    def entry(self, path: str) -> FileEntry | None:
        """Return a file's size and checksum, or None for an output of hierspark 0.2."""
        return self.record.get("manifest", {}).get(path)

    def files(self, table: str) -> dict[str, Location]:
        """Map the path of each file of a table to its current location, and check its size."""
        present: dict[str, tuple[Location, int | None]] = {}
        for folder in self._search_order():
            for name, size in ((folder / table).sizes() or {}).items():
                present.setdefault(f"{table}/{name}", (folder / table / name, size))
        files = {}
        for path in self.paths(table):
            if path not in present:
                raise self._lost_error(path)
            files[path], size = present[path]
            if (entry := self.entry(path)) and entry["bytes"] != size:
                raise self._damaged_error(path, f"{size:,} bytes, not {entry['bytes']:,}")
        return files

    def read(self, path: str) -> bytes:
        """Read a file, and check its checksum."""
        for folder in self._search_order():
            try:
                data = (folder / path).read()
            except OSError:
                if (folder / path).exists():
                    raise
            else:
                self.require_checksum(path, crc32(data))
                return data
        raise self._lost_error(path)

    def read_table(self, table: str, columns: list[str] | None = None) -> pa.Table:
        """Read a table into memory: all its columns, or only the given ones."""
        parts = []
        for path in self.paths(table):
            data = self.read(path)
            try:
                parts.append(pq.ParquetFile(pa.BufferReader(data)).read(columns))
            except (pa.ArrowException, OSError) as error:
                raise self._damaged_error(path, error) from error
        if not parts:
            raise InputError(f"{self.folder / table} holds no table. Run its job again.")
        return pa.concat_tables(parts)

    def require_checksum(self, path: str, checksum: int) -> None:
        """Raise `InputError` if a file's computed CRC-32 differs from the stored one."""
        if (entry := self.entry(path)) and entry["crc32"] != checksum:
            raise self._damaged_error(path, f"its checksum is not the one in {RECORD}")

    def _search_order(self) -> list[Location]:
        """List the folders in the direction that files move, so that a moving file is found."""
        return [self.staged, self.folder] if self.staged else [self.folder]

    def _damaged_error(self, path: str, cause: object) -> InputError:
        return InputError(
            f"{self.folder / path} is damaged ({cause}). Copy it again, or run its job again."
        )

    def _lost_error(self, path: str) -> InputError:
        file = self.folder / path
        return InputError(f"{file.parent} has lost the file {file.name}. Run its job again.")
