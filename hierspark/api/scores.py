"""The Python function that decodes someone else's scores."""

from typing import Any

from hierspark.errors import InputError
from hierspark.features.arrays import vector_column
from hierspark.io.location import ArrowLocation
from hierspark.model.external_scores import predictor_from_scores
from hierspark.options.prediction import ScoresOptions
from hierspark.storage.nodes import Nodes
from hierspark.taxonomy import Taxonomy
from hierspark.taxonomy.comparison import require_same


def decode_scores(rows: Any, taxonomy: Taxonomy, **options: Any) -> Any:
    """Predictions from any model's probabilities, one for each node in index order.

    A Spark DataFrame gains the columns of ``predict`` lazily, from `scores_col` (``"scores"``). A
    NumPy array or SciPy matrix gives a pandas DataFrame, with no Spark. `scores_kind`,
    ``"subtree"`` or ``"label"``, is required; the other options are `marginals` and the decoding
    flags of ``predict``.
    """
    chosen = ScoresOptions.of(options)
    if not isinstance(taxonomy, Taxonomy):
        raise InputError(
            f"Expected a Taxonomy, not {type(taxonomy).__name__}. Use Taxonomy.read()."
        )
    if hasattr(type(rows), "mapInArrow"):
        from hierspark.spark.prediction.predictor import Predictor
        from hierspark.spark.runtime.cluster import Cluster

        return Predictor.of_scores(rows, taxonomy, chosen).appended(Cluster(rows.sparkSession), {})
    chosen.check_scores()
    if chosen.scores_col or hasattr(chosen.marginals, "sparkSession"):
        raise InputError(
            "Without a Spark DataFrame, pass the scores themselves and no scores_col, and any "
            "marginals as a folder."
        )
    marginals = None
    if chosen.marginals is not None:
        marginals = Nodes.read(ArrowLocation.of(chosen.marginals)).given
        require_same(taxonomy, marginals.taxonomy, f"--marginals {chosen.marginals}")
    return predictor_from_scores(taxonomy, marginals, chosen).to_pandas([vector_column(rows)])
