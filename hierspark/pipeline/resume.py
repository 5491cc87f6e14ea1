"""Taking over the steps of an earlier ``run`` whose inputs and options have not changed."""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from pyspark.sql import DataFrame, SparkSession

from hierspark.errors import InputError
from hierspark.io.location import Location
from hierspark.io.record import RECORD, amend_record, find_record, versions
from hierspark.io.stored_output import StoredOutput
from hierspark.options.base import specs
from hierspark.options.jobs import Job, OutputOptions
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.pipeline.outcome import Outcome
from hierspark.pipeline.output import Output
from hierspark.report.progress import log
from hierspark.spark.io.digest import digest
from hierspark.spark.io.locations import locate
from hierspark.spark.io.stored_tables import check_files
from hierspark.taxonomy import Taxonomy

# These act through the rows or the taxonomy, if at all.
_WITHOUT_EFFECT = {
    *specs(OutputOptions),
    *specs(TaxonomyOptions),
    "scratch",
    "taxonomy",
    "input",
    "label_map",
}


@dataclass
class Resumption:
    """Knows each step by a key: a hash of everything that decides its result."""

    out: Output
    taxonomy: Taxonomy
    reuses: bool
    _keys: dict[str, str] = field(default_factory=dict)  # by the step's folder
    _digests: dict[tuple[int, str | None], str] = field(default_factory=dict)

    def once(
        self, step: Job, rows: DataFrame, compute: Callable[[DataFrame, Output], Outcome]
    ) -> Outcome:
        """The step's output for `rows`: an earlier run's if that has the same key, else new."""
        out, key = self.out.step(step), self._key(step, rows)
        self._keys[step.output] = key
        earlier = (folder / step.name for folder in out.staging.earlier if self.reuses)
        if notes := _take_over(out.cluster.spark, key, earlier, out.folder):
            log.info("  Skipped: its inputs and options are unchanged")
            for table in notes["tables"]:
                out.announce(table)
            return Outcome(notes["summary"])
        out.clear()
        outcome = compute(rows, out)
        notes = {"key": key, "tables": out.tables, "summary": outcome.summary}
        amend_record(out.folder, resume=notes)
        self.out.staging.finished.append(step.name)
        return outcome

    def _key(self, step: Job, rows: DataFrame) -> str:
        options = {k: v for k, v in step.values().items() if k not in _WITHOUT_EFFECT}
        for name, folder in step.stored_outputs.items():
            options[name] = self._keys.get(folder) or self._stamp(folder)
        nodes = self.taxonomy.fingerprint, self.taxonomy.names.tolist(), self.taxonomy.aliases
        facts = step.name, options, nodes, self._digest(rows, step.where), versions()
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()

    def _stamp(self, folder: str) -> object:
        output = StoredOutput.find(locate(self.out.cluster.spark, folder))
        return output and output.record

    def _digest(self, rows: DataFrame, where: str | None) -> str:
        if (known := (id(rows), where)) not in self._digests:
            with self.out.cluster.stage("Fingerprinting the rows"):
                self._digests[known] = digest(rows, where)
        return self._digests[known]


def _take_over(
    spark: SparkSession, key: str, earlier: Iterable[Location], folder: Location
) -> dict | None:
    """Copy into `folder` the first of these that is whole and has `key`; returns its notes."""
    for source in earlier:
        with suppress(OSError, InputError):  # it may be damaged, or another run may be removing it
            record = find_record(source) or {}
            if "manifest" not in record or record.get("resume", {}).get("key") != key:
                continue
            folder.delete()
            for file in [*record["files"], RECORD]:
                (source / file).copy(folder / file)
            check_files(spark, StoredOutput(folder, record))
            if find_record(folder) == record:
                return dict(record["resume"])
    return None
