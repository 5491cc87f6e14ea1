"""Running the steps of a `run`, and reusing those that an earlier run has finished.

Each step has a *key*: a hash of its options, its rows, the taxonomy, the outputs that it reads and
the versions of the libraries. The step's `run.json` stores it under `resume`, with the step's
`tables` and `summary`. A later run that computes the same key copies the step's files.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import DataFrame

from hierspark.errors import InputError
from hierspark.features.encoder import Encoder
from hierspark.io.location import Location
from hierspark.io.record import RECORD, amend_record, find_record, versions
from hierspark.io.stored_output import StoredOutput
from hierspark.loss.penalties_file import read_penalties
from hierspark.options.base import specs
from hierspark.options.jobs import Job, OutputOptions, TrainJob
from hierspark.options.steps import PenaltyOptions
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.pipeline.output import Output
from hierspark.pipeline.steps import STEP_FUNCTIONS
from hierspark.report.progress import log
from hierspark.spark.io.digest import digest
from hierspark.spark.io.locations import locate
from hierspark.spark.io.stored_tables import check_files
from hierspark.spark.runtime import columns
from hierspark.taxonomy import Taxonomy

# These options affect a result only through the rows or the taxonomy, if at all.
_NOT_IN_KEY = {
    *specs(OutputOptions),
    *specs(TaxonomyOptions),
    "scratch",
    "taxonomy",
    "input",
    "label_map",
    "no_header",
    "quoting",
    "sheet",
}


@dataclass
class StepRunner:
    """Runs the steps of one `run`, which must be given to it in their order.

    Attributes
    ----------
    out : Output
        The output of the whole run.
    taxonomy : Taxonomy
    may_reuse : bool
        False under `--fresh`. The keys are still stored, for later runs.
    """

    out: Output
    taxonomy: Taxonomy
    may_reuse: bool
    _keys_by_folder: dict[str, str] = field(default_factory=dict)
    _digests: dict[tuple[int, str | None], str] = field(default_factory=dict)

    def run_or_reuse(self, step: Job, rows: DataFrame) -> str:
        """Fill the step's folder, from an earlier run if possible, and return its summary."""
        step_out = self.out.for_step(step)
        key = self._keys_by_folder[step.output] = self._compute_key(step, rows)
        if self.may_reuse and (stored := self._copy_earlier(step.name, key, step_out.folder)):
            log.info("  Skipped: its inputs and options are unchanged")
            for table in stored["tables"]:
                step_out.register_table(table)
            return str(stored["summary"])

        step_out.clear()  # a copy may have failed halfway
        rows = columns.where(rows, step.where)
        summary = STEP_FUNCTIONS[step.name](step, rows, self.taxonomy, step_out).summary
        resume = {"key": key, "tables": step_out.tables, "summary": summary}
        amend_record(step_out.folder, resume=resume)
        self.out.staging.finished.append(step.name)
        return summary

    def _compute_key(self, step: Job, rows: DataFrame) -> str:
        options = {name: value for name, value in step.values().items() if name not in _NOT_IN_KEY}
        for name, folder in step.stored_outputs.items():
            # An earlier step is identified by its key, and any other output by its run.json.
            options[name] = self._keys_by_folder.get(folder) or self._read_record(folder)
        if isinstance(step, TrainJob) and step.embed:  # one name may come to mean other files
            options["embed"] = str(Encoder.fetch(step.embed))
        if isinstance(step, PenaltyOptions) and (penalties := read_penalties(step, self.taxonomy)):
            options["penalties"] = penalties.table().to_pylist()
        taxonomy = self.taxonomy.fingerprint, self.taxonomy.names.tolist(), self.taxonomy.aliases
        if isinstance(step, TrainJob):
            options["node_texts"] = dict(self.taxonomy.descriptions), dict(self.taxonomy.synonyms)
        parts = step.name, options, taxonomy, self._digest(rows, step.where), versions()
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    def _read_record(self, folder: str) -> dict[str, Any] | None:
        output = StoredOutput.find(locate(self.out.cluster.spark, folder))
        return output.record if output else None

    def _digest(self, rows: DataFrame, where: str | None) -> str:
        """Hash the rows that meet `where`. That takes a pass, so steps share the result."""
        selection = id(rows), where
        if selection not in self._digests:
            with self.out.cluster.stage("Fingerprinting the rows"):
                self._digests[selection] = digest(rows, where)
        return self._digests[selection]

    def _copy_earlier(self, step_name: str, key: str, folder: Location) -> dict[str, Any] | None:
        """Copy into `folder` the first earlier output of the step that is intact and has `key`.

        Returns the `resume` entry of its `run.json`, or None if there is no such output.
        """
        for earlier_run in self.out.staging.earlier:
            source = earlier_run / step_name
            # The source may be damaged, or another run may be removing it.
            with suppress(OSError, InputError):
                record = find_record(source) or {}
                if "manifest" not in record or record.get("resume", {}).get("key") != key:
                    continue
                folder.delete()
                for file in [*record["files"], RECORD]:
                    (source / file).copy(folder / file)
                check_files(self.out.cluster.spark, StoredOutput(folder, record))
                if find_record(folder) == record:  # else it was replaced during the copy
                    return dict(record["resume"])
        return None
