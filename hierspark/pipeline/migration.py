"""The job `migrate`: carry a model or marginals to a new version of their taxonomy.

Local files need no Spark, so pyspark is imported only where it is used.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from typing import Any

import pyarrow as pa

from hierspark.databricks import is_databricks
from hierspark.errors import HiersparkWarning, InputError
from hierspark.io.location import TABLE, Location
from hierspark.io.record import without_secrets, write_record
from hierspark.io.staging import staged
from hierspark.labels.interior import Relabelling
from hierspark.labels.migration import migrate_marginals
from hierspark.model.classifier import Model
from hierspark.model.locations import locate_folder
from hierspark.model.migration import migrate_model
from hierspark.model.store import read_model, record_entries, write_model
from hierspark.options.jobs import MigrateJob
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.pipeline.outcome import Outcome
from hierspark.report.migration import Account, account_of_marginals, account_of_model
from hierspark.storage.nodes import NODES, Nodes
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.label_map import read_label_map
from hierspark.taxonomy.node_map import NodeMap
from hierspark.taxonomy.readers.files import is_local
from hierspark.taxonomy.readers.reading import fetch_table, needs_spark, read


@dataclass(frozen=True)
class Migration:
    """A migrated model or table of marginals, and the `account` of how it came about."""

    result: Model | Nodes
    account: Account
    old_fingerprint: str

    @staticmethod
    def of(
        source: Model | Nodes,
        taxonomy: Taxonomy,
        label_map: str | pa.Table | None,
        options: TaxonomyOptions | None = None,
    ) -> Migration:
        """Carry `source` to `taxonomy`. `label_map` is a table, or the file that holds one."""
        counts = source.scorer.marginals if isinstance(source, Model) else source.given
        step = _node_map(counts.taxonomy, taxonomy, label_map, options)
        is_kept = (step.target >= 0) & (counts.direct_count > 0)
        is_kept[list(step.orphans)] = False
        if counts.rows and not is_kept.any():
            raise InputError(
                "The new taxonomy has none of the old labels. Check --taxonomy, or translate the "
                "ids with --label-map."
            )
        if isinstance(source, Nodes):
            nodes = _migrate_nodes(source, step)
            return Migration(nodes, account_of_marginals(source, nodes, step), step.old.fingerprint)
        model = migrate_model(source, step)
        account = account_of_model(source, model, step)
        summary = model.summary | {"migration": asdict(account)}
        return Migration(replace(model, summary=summary), account, step.old.fingerprint)

    def write(self, folder: Location, options: Mapping[str, Any]) -> None:
        """Fill a folder as `train` or `marginals` does. A model keeps its options of training."""
        if isinstance(self.result, Model):
            write_model(self.result, folder)
            entries = record_entries(self.result)
        else:
            (folder / NODES).write_table(self.result.table())
            entries = {"options": without_secrets(options), **self.result.facts()}
        migration = {
            "options": without_secrets(options),
            "from_taxonomy_fingerprint": self.old_fingerprint,
            **asdict(self.account),
        }
        write_record(folder, MigrateJob.name, entries | {"migration": migration})


def migrate(job: MigrateJob) -> Outcome:
    """Run the job. Its output appears whole or not at all."""
    stored = job.model or job.marginals
    assert stored
    sources = [stored, *filter(None, (job.taxonomy, job.names, job.label_map))]
    with _session_if_needed(job, sources):
        taxonomy, target = read(job.taxonomy, job).told(), locate_folder(job.output)
        with staged(target, job.overwrite, locations_of(sources)) as staging:
            folder = locate_folder(stored)
            source = read_model(folder) if job.model else Nodes.read(folder)
            migration = Migration.of(source, taxonomy, job.label_map, job)
            migration.write(staging.folder, job.values())
    return Outcome(f"{migration.account}\nOutput: {target}")


def locations_of(sources: Iterable[str]) -> list[Location]:
    """Locate the files and folders that the output must not replace."""
    skipped = (TABLE, "http:", "https:")
    return [locate_folder(source) for source in sources if not source.startswith(skipped)]


def _node_map(
    old: Taxonomy, new: Taxonomy, label_map: str | pa.Table | None, options: TaxonomyOptions | None
) -> NodeMap:
    if label_map is None:
        return NodeMap.between(old, new, {})
    name, content = "--label-map", label_map
    if isinstance(label_map, str):
        name, content = f"--label-map {label_map}", fetch_table(label_map, options)
    new_ids = read_label_map(content, name, new)
    step = NodeMap.between(old, new, new_ids)
    if new_ids and step.orphans and not any(label in old for label in new_ids):
        warnings.warn(
            f"{name} lists no id of the old taxonomy. Check that its columns are old,new.",
            HiersparkWarning,
            stacklevel=2,
        )
    return step


def _migrate_nodes(nodes: Nodes, step: NodeMap) -> Nodes:
    """Carry the counts, their smoothing, and whether interior labels get leaves."""
    counts = migrate_marginals(nodes.given, step)
    needs_leaf = (counts.direct_count > 0) & nodes.relabelling.is_added.any()
    return Nodes(counts, Relabelling.to_leaves(step.new, needs_leaf), nodes.smoothing)


def _session_if_needed(job: MigrateJob, sources: list[str]) -> AbstractContextManager[object]:
    """Open a session if a cluster was named, or a path may be one that only Spark reaches."""
    is_remote = any(map(needs_spark, sources)) or not is_local(job.output) or is_databricks()
    if not (job.master or job.remote or (is_remote and find_spec("pyspark"))):
        return nullcontext()
    from hierspark.spark.runtime.session import spark_session

    return spark_session(f"hierspark {job.name}", job.master, job.remote)
