"""`hierspark.train`."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Literal

from pyspark.sql import DataFrame

from hierspark.api.arguments import PathLike, prepare, record_or_warn
from hierspark.features.encoder import Encoder
from hierspark.model.classifier import Model
from hierspark.model.training_record import TrainingRecord
from hierspark.options.naming import python_names
from hierspark.options.training import LoggedTrainOptions
from hierspark.pipeline.tracking import check_model_logging, log_training
from hierspark.spark.training.train import train as fit_model
from hierspark.taxonomy import Taxonomy


@python_names(input="df")
def train(
    df: DataFrame,
    taxonomy: Taxonomy | None,
    *,
    text_col: str | Sequence[str] = (),
    features_col: str | Sequence[str] = (),
    label_col: str = "label",
    label_separator: str | None = None,
    level_cols: str | Sequence[str] = (),
    label_map: str | Sequence[str] = (),
    where: str | None = None,
    on_invalid: Literal["error", "skip"] = "error",
    weight_col: str | None = None,
    learner: Literal["one-vs-rest", "cost-svm", "binarized", "split"] = "one-vs-rest",
    base: Any = None,
    base_param: str | Sequence[str] = (),
    regulariser: Literal["tree", "plain"] | None = None,
    max_combination: int | None = None,
    c: float | None = None,
    temperature: float | None = None,
    penalties: Any = None,
    costs_col: str | None = None,
    costs_from: PathLike | None = None,
    id_col: str = "id",
    word_ngrams: str | None = None,
    char_ngrams: str | None = None,
    term_weights: Literal["tf-idf", "counts"] | None = None,
    max_features: int | None = None,
    embed: PathLike | None = None,
    node_text: Literal["auto", "none"] = "auto",
    max_weights: int | None = None,
    max_categories: int | None = None,
    fill_missing: bool = False,
    task_memory: float = 600.0,
    task_disk: float | None = None,
    seed: int = 0,
    scratch: PathLike | None = None,
    mlflow_experiment: str | None = None,
    register_as: str | None = None,
) -> Model:
    """Train a hierarchical classifier.

    Give `text_col`, `features_col` or both. Everything else has a default, and `c` and the
    calibration are fitted on held-out rows.

    Parameters
    ----------
    df : DataFrame
        The features and the true labels.
    taxonomy : Taxonomy or None
        The taxonomy of the labels. With None, it is that of `costs_from`, or else the one that the
        labels imply, as paths or as `level_cols`.
    text_col : str or list of str, optional
        The columns of raw text. Each gets its own vocabulary.
    features_col : str or list of str, optional
        The columns of numbers, booleans, categories, Spark vectors or arrays.
    label_col : str, default="label"
        The column of true labels: one label, or an array of labels, in each row.
    label_separator : str, optional
        The text at which a string is split into a set of labels.
    level_cols : str or list of str, optional
        A column for each level of the label from the top, in place of `label_col`.
    label_map : str or list of str, optional
        Files with the columns `old` and `new`, which replace retired or merged ids. `"COLUMN=FILE"`
        applies a file to one column.
    where : str, optional
        A SQL condition. Only the rows that meet it are used.
    on_invalid : {"error", "skip"}, default="error"
        Whether a null or unknown true label raises an error, or its row is left out with a warning.
    weight_col : str, optional
        A column of row weights. Only their ratios count.
    learner : {"one-vs-rest", "cost-svm", "binarized", "split"}, default="one-vs-rest"
        The learner. The last two are those of Wu, Zhang and Honavar for label sets.
    base : str or estimator, optional
        The classifier at each node: `"svm"` (the default), `"logistic"`, `"naive-bayes"`, or a
        scikit-learn classifier or its import path.
    base_param : str or list of str, optional
        Parameters of a scikit-learn `base`, as `"KEY=VALUE"`.
    regulariser : {"tree", "plain"}, optional
        For `cost-svm`: pull each node's weights towards its parent's (the default), or towards
        zero.
    max_combination : int, optional
        For `split`: the most siblings in one class. The default is any number.
    c : float, optional
        The weight of the loss against the regulariser. By default it is tuned on held-out rows.
    temperature : float, optional
        A number to divide the scores by before the softmax, in place of a fitted calibration.
    penalties : str, path or DataFrame, optional
        A table of `node` and any of `missed`, `wrong`, `missed_cost` and `wrong_cost`. Training
        tunes on the business loss, and the model decodes by it. The default is that of
        `costs_from`.
    costs_col : str, optional
        A column of your own costs: an array for each row, with the nodes in index order. The model
        decodes by their mean for each label.
    costs_from : path, optional
        The output folder of the `cost-matrix` job, to train on in place of exact costs.
    id_col : str, default="id"
        The column that joins the rows to the costs of `costs_from`.
    word_ngrams : str, optional
        The sizes of word n-grams, or `"none"`. The default is `"1-2"`.
    char_ngrams : str, optional
        The sizes of character n-grams, or `"none"`. The default is `"3-5"`.
    term_weights : {"tf-idf", "counts"}, optional
        TF-IDF rows of unit length (the default), or raw counts.
    max_features : int, optional
        The number of most frequent terms to keep. The default is 1,048,576.
    embed : str or path, optional
        A sentence encoder, by hub id or folder, whose embedding of the text joins the features.
        It needs the extra `embed`.
    node_text : {"auto", "none"}, default="auto"
        Whether to learn from the nodes' names, synonyms and descriptions too, where the taxonomy
        has them.
    max_weights : int, optional
        About how many of the largest weights to keep. The default is 25 million.
    max_categories : int, optional
        The number of most frequent categories to keep in each column. The default is 10,000.
    fill_missing : bool, default=False
        Whether a null or NaN entry of a vector or array becomes the training mean.
    task_memory : float, default=600.0
        The megabytes of data that a training task may hold.
    task_disk : float, optional
        The megabytes of local disk that a training task may use. The default is 8,000, or 0 on
        Databricks serverless.
    seed : int, default=0
        The seed of everything random.
    scratch : path, optional
        A folder for working data that every executor can reach. Only needed where Spark cannot
        cache, as on Databricks serverless.
    mlflow_experiment : str, optional
        An MLflow experiment to log the model to, in a new run. It is checked before the training.
        If it fails afterwards, there is a warning and the model is returned.
    register_as : str, optional
        Also register the logged model, as the next version of this name.

    Returns
    -------
    Model
        The classifier. Apply it to a Spark DataFrame with `hierspark.predict`, or to local data
        with its own `predict`, and store it with `save`.

    Examples
    --------
    >>> import hierspark
    >>> taxonomy = hierspark.Taxonomy.from_edges(
    ...     [("food", None), ("toys", None), ("tea", "food"), ("jam", "food")]
    ... )
    >>> rows = [("green tea", "tea"), ("plum jam", "jam"), ("toy train", "toys")] * 20
    >>> df = spark.createDataFrame(rows, ["text", "label"])
    >>> model = hierspark.train(df, taxonomy, text_col="text")
    >>> model.predict(["a pot of green tea"]).prediction.tolist()
    ['tea']
    """
    options = LoggedTrainOptions.of_arguments(locals())
    check_model_logging(options)
    if options.embed:
        Encoder.fetch(options.embed)  # refuse it before any work
    cluster, rows, taxonomy = prepare(df, taxonomy, options)
    with closing(cluster):
        model, label_counts = fit_model(cluster, rows, taxonomy, options)
    model = replace(model, training=TrainingRecord.of(options, label_counts.rows))
    if options.mlflow_experiment:
        record_or_warn([lambda: log_training(options, model)])
    return model
