"""`hierspark.migrate`, which needs Spark only for a DataFrame or a path that only Spark reaches."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from hierspark.errors import InputError
from hierspark.io.staging import staged
from hierspark.io.stored_output import StoredOutput
from hierspark.model.classifier import Model
from hierspark.model.locations import locate_folder
from hierspark.model.store import model_from_output
from hierspark.options.naming import python_names
from hierspark.pipeline.migration import Migration, locations_of
from hierspark.storage.nodes import NODES, Nodes
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.spelling import spell


@python_names()
def migrate(
    source: Any,
    taxonomy: Taxonomy,
    *,
    label_map: str | os.PathLike[str] | Mapping[Any, Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Any:
    """Carry a model or marginals to a new version of their taxonomy, without the rows.

    Nodes may be added, removed, renamed, moved and merged. Labels that did not change keep their
    probabilities, and a model of text recognises an added leaf by its names and descriptions. It
    prints what it carried exactly, what it approximated, and when to retrain.

    Parameters
    ----------
    source : Model, HierarchicalClassifierModel, DataFrame, str or path
        A model, the result of `label_marginals`, or the folder of either.
    taxonomy : Taxonomy
        The new version.
    label_map : str, path or dict, optional
        The new id of each retired or merged id, or a file with the columns `old` and `new`. With
        None for a new id, the label is dropped. The rows of a removed node that is not listed go
        to its nearest ancestor that is left.
    output : str or path, optional
        A folder in which to write the result, as the job does.
    overwrite : bool, default False
        Replace an earlier output of hierspark.

    Returns
    -------
    Model or DataFrame
        A `Model`, whose `summary["migration"]` has what was printed. For marginals, the `nodes`
        table: a Spark DataFrame if `source` is one, and otherwise a pandas DataFrame.

    Examples
    --------
    >>> from hierspark import Taxonomy, migrate, train
    >>> old = Taxonomy.from_edges([("music", None), ("sport", None)])
    >>> df = spark.createDataFrame([("jazz", "music"), ("goal", "sport")], ["text", "label"])
    >>> model = train(df, old, text_col="text")
    >>> new = Taxonomy.from_edges([("music", None), ("games", None), ("cooking", None)])
    >>> model = migrate(model, new, label_map={"sport": "games"})  # doctest: +ELLIPSIS
    Changes:
      1 added: cooking
      1 with a new id: sport -> games
    ...
    >>> model.predict(["what a goal", "slow cooking"]).prediction.tolist()
    ['games', 'cooking']
    """
    if not isinstance(taxonomy, Taxonomy):
        raise InputError(f"--taxonomy must be a Taxonomy, not {taxonomy!r}. Use Taxonomy.read.")
    if not isinstance(overwrite, bool):
        raise InputError(f"--overwrite must be true or false, not {overwrite!r}.")
    migration = Migration.of(_opened(source), taxonomy, _as_table_or_file(label_map))
    if output is not None:
        paths = {
            name: os.fspath(value)
            for name, value in {"source": source, "label_map": label_map}.items()
            if isinstance(value, str | os.PathLike)
        }
        with staged(locate_folder(output), overwrite, locations_of(paths.values())) as staging:
            migration.write(staging.folder, paths)
    print(migration.account)
    if isinstance(migration.result, Model):
        return migration.result
    if not hasattr(type(source), "mapInArrow"):
        return migration.result.table().to_pandas()
    from hierspark.spark.runtime import arrow

    return arrow.to_frame(source.sparkSession, migration.result.table())


def _opened(source: Any) -> Model | Nodes:
    """Return the model or the marginals that `source` is or names."""
    if isinstance(source, str | os.PathLike):
        stored = StoredOutput.open(locate_folder(source), needs=NODES)
        if stored.paths("weights"):
            return model_from_output(stored)
        return Nodes.from_table(stored.read_table(NODES))
    if isinstance(source, pd.DataFrame):
        return Nodes.from_table(pa.Table.from_pandas(source))
    if hasattr(type(source), "mapInArrow"):
        from hierspark.spark.labels.marginals import read_nodes

        return read_nodes(source.sparkSession, source)
    if isinstance(model := getattr(source, "local", source), Model):
        return model
    raise InputError(
        f"`source` must be a model, marginals or the folder of either, not {type(source).__name__}."
    )


def _as_table_or_file(label_map: Any) -> str | pa.Table | None:
    if isinstance(label_map, Mapping):
        columns = {"old": list(label_map), "new": list(label_map.values())}
        return pa.table(
            {
                name: pa.array([spell(label) or None for label in labels], pa.string())
                for name, labels in columns.items()
            }
        )
    if not isinstance(label_map, str | os.PathLike | None):
        raise InputError(f"--label-map must be a file or a dict, not {type(label_map).__name__}.")
    return None if label_map is None else os.fspath(label_map)
