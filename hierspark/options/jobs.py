"""The options of each command-line job: those of its computation, and where it reads and writes.

A job's docstring is its summary in `--help`, and its `name` is the word that starts it.
"""

import re
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, Literal

from hierspark.errors import InputError
from hierspark.options.base import Options, flag, option
from hierspark.options.evaluation import EvaluateOptions
from hierspark.options.prediction import DecodeOptions, PredictOptions, is_mlflow_uri
from hierspark.options.steps import CostOptions, MarginalsOptions, RowOptions
from hierspark.options.taxonomy import TaxonomyOptions
from hierspark.options.training import LoggedTrainOptions, TrainOptions
from hierspark.options.unlabelled import MonitorOptions, SampleOptions

_NOT_TEXT = re.compile(r"^table:|\.(parquet|xls[xm])/?$", re.IGNORECASE)
_INPUT = (
    "Rows: a Parquet, CSV, .xlsx, JSON Lines, fastText, LIBSVM or ARFF file, folder or glob, or "
    "table:NAME."
)


@dataclass(frozen=True, kw_only=True)
class SessionOptions(Options):
    """Options that say where a job runs."""

    name: ClassVar[str]

    master: str | None = option(None, "The Spark master.", "URL")
    remote: str | None = option(None, "A Spark Connect server.", "URL")

    def check(self) -> None:
        super().check()
        if self.master and self.remote:
            raise InputError("Give --master or --remote, not both.")


@dataclass(frozen=True, kw_only=True)
class OutputOptions(SessionOptions):
    """Options that say where a job writes."""

    output: str = option(None, "The folder to write.", "DIR", required=True)
    overwrite: bool = option(False, "Replace an earlier output of hierspark.")
    output_tables: str | None = option(
        None, "Also save each table in the catalog, as PREFIX and the table's name.", "PREFIX"
    )
    writer: Literal["direct", "spark"] | None = option(
        None,
        "Who stores the files of large tables: the Python tasks, or Spark with its own connector. "
        "The default is direct wherever that works.",
    )


@dataclass(frozen=True, kw_only=True)
class InputOptions(RowOptions, TaxonomyOptions):
    """Options that say where the rows and the taxonomy are, and how text files are written."""

    taxonomy: str | None = option(
        None,
        "The taxonomy: a file of any common kind, or table:NAME (default: that of --model, "
        "--marginals or --costs-from, else the paths in the labels).",
        "FILE",
    )
    input: tuple[str, ...] = option((), _INPUT, "SOURCE", required=True)
    no_header: bool = option(
        False, "The CSV files or workbooks have no header: name their columns 1, 2, ..."
    )
    quoting: Literal["double", "backslash", "none"] | None = option(
        None,
        "How the CSV files write a quote inside a field: doubled, as Excel and pandas do; after a "
        "backslash, as Spark does; or as ordinary text, as in plain TSV (default: detected).",
    )
    sheet: tuple[str, ...] = option(
        (), "A sheet of rows in each workbook (default: the one with the job's columns).", "NAME"
    )

    @property
    def text_flags(self) -> set[str]:
        """The names of the given options that only some files of rows can make use of."""
        names = ("no_header", "encoding", "quoting", "sheet")
        given = {name for name in names if getattr(self, name)}
        has_other_text = any(not _NOT_TEXT.search(file) for file in self.small_files)
        return given - {"encoding"} if has_other_text else given

    @property
    def tables(self) -> list[tuple[str, ...]]:
        """The sources of each table of rows that the job starts from."""
        return [self.input]

    @property
    def sources(self) -> list[str]:
        return [*chain(*self.tables), *super().sources]

    @property
    def small_files(self) -> list[str]:
        return [*filter(None, (self.taxonomy, self.names)), *super().small_files]

    def check(self) -> None:
        super().check()
        if self.text_flags and not self.input:
            raise InputError(f"{flag(min(self.text_flags))} is about --input. Give that too.")


@dataclass(frozen=True, kw_only=True)
class Job(OutputOptions, InputOptions):
    """The base of the jobs that read rows and write an output folder.

    Attributes
    ----------
    resumes : bool
        Whether the job takes over the finished steps of an earlier run.
    has_row_table : bool
        Whether its output has a table with a row for each input row.
    """

    resumes: ClassVar[bool] = False
    has_row_table: ClassVar[bool] = False

    @property
    def writes_rows(self) -> bool:
        """Whether executors may write to the output."""
        return self.has_row_table or self.on_invalid == "skip"

    @property
    def uses_scratch(self) -> bool:
        """Whether executors may keep working data in files, even where Spark can cache."""
        return isinstance(self, TrainOptions) and self.learner == "cost-svm"

    def check(self) -> None:
        super().check()
        about_rows = ["path_separator", "encoding", *(["taxonomy_null"] if self.level_cols else [])]
        for name, value in self.values(TaxonomyOptions).items():
            if value and self.taxonomy is None and name not in about_rows:
                raise InputError(f"{flag(name)} is about the file of --taxonomy. Give that too.")


@dataclass(frozen=True, kw_only=True)
class TaxonomyJob(SessionOptions, InputOptions):
    """Describe a taxonomy, audit it against data, compare it with another, or export it."""

    name = "taxonomy"

    input: tuple[str, ...] = option((), f"For an audit. {_INPUT}", "SOURCE")
    diff: str | None = option(None, "An earlier version, to list what has changed since.", "FILE")
    export: str | None = option(None, "Write it as child, parent and name.", "FILE.csv")
    overwrite: bool = option(False, "Replace the file of --export.")
    depth: int = option(2, "The levels of the tree to show.", "N", minimum=0)
    show: int = option(8, "The children of a node, or findings of a kind, to show.", "N", minimum=1)

    def check(self) -> None:
        super().check()
        if not (self.taxonomy or self.input):
            raise InputError("Give a taxonomy FILE, or an --input whose labels imply one.")
        if self.export and "://" in self.export:
            raise InputError("--export writes to this machine's disk. Give a local path.")
        if self.keep_col:
            raise InputError("taxonomy writes no rows, so drop --keep-col.")


@dataclass(frozen=True, kw_only=True)
class MarginalsJob(MarginalsOptions, Job):
    """Count the labels, and weigh each edge by its information."""

    name = "marginals"


@dataclass(frozen=True, kw_only=True)
class CostMatrixJob(CostOptions, Job):
    """Build the cost of predicting each node for each row."""

    name = "cost-matrix"
    has_row_table = True


@dataclass(frozen=True, kw_only=True)
class TrainJob(LoggedTrainOptions, Job):
    """Train a hierarchical classifier."""

    name = "train"

    input: tuple[str, ...] = option(
        (), f"{_INPUT} Without it, the model learns from the taxonomy's names alone.", "SOURCE"
    )

    def check(self) -> None:
        super().check()
        if not (self.input or self.taxonomy):
            raise InputError("Give --input, or a --taxonomy with names to learn from.")


@dataclass(frozen=True, kw_only=True)
class ModelJob(PredictOptions, Job):
    """The base of the jobs that apply a trained model, or decode the scores of any other."""

    model: str | None = option(
        None,
        "The output of train, a saved MLlib Model, or MLflow's models:/NAME/VERSION.",
        "DIR",
        stored=True,
    )
    allow_pickle: bool = option(
        False, "Load a model from MLflow even if it holds a pickle, which can run any code."
    )

    @property
    def stored_outputs(self) -> dict[str, Any]:
        outputs = super().stored_outputs
        return {name: value for name, value in outputs.items() if not is_mlflow_uri(value)}

    def check(self) -> None:
        super().check()
        if bool(self.model) == bool(self.scores_col):
            raise InputError(
                "--model is required, or else --scores-col to decode another model's scores. "
                "Give exactly one of them."
            )
        model_only = ["features_col", "embed", *["text_col"] * (self.name == "predict")]
        unused = ("scores_kind", "marginals", "label_sets") if self.model else model_only
        for name in unused:
            if getattr(self, name):
                source = "--model" if self.model else "--scores-col"
                raise InputError(f"{flag(name)} has no meaning with {source}. Drop it.")
        if self.scores_col:
            self.check_scores()
            if not (self.taxonomy or self.marginals):
                raise InputError(
                    "--scores-col needs --taxonomy or --marginals, which orders the scores."
                )


@dataclass(frozen=True, kw_only=True)
class PredictJob(ModelJob):
    """Classify rows with a trained model, or from the scores of any other."""

    name = "predict"
    has_row_table = True


@dataclass(frozen=True, kw_only=True)
class MonitorJob(MonitorOptions, ModelJob):
    """Estimate a model's risk and accuracy on rows without labels, and show what has changed."""

    name = "monitor"


@dataclass(frozen=True, kw_only=True)
class SampleJob(SampleOptions, ModelJob):
    """Choose rows for people to label, and write a workbook for them to fill in."""

    name = "sample"
    has_row_table = True


@dataclass(frozen=True, kw_only=True)
class EvaluateJob(EvaluateOptions, Job):
    """Score, compare, gate and explain classifiers' predictions."""

    name = "evaluate"


@dataclass(frozen=True, kw_only=True)
class CrossValidateJob(EvaluateOptions, DecodeOptions, TrainOptions, Job):
    """Evaluate a way of training, by predicting each fold with a model of the others."""

    name = "cross-validate"
    has_row_table = True

    folds: int = option(5, "The number of folds.", "K", minimum=2, maximum=1000)
    prediction_col: tuple[str, ...] = option(
        (), "A column of another classifier's predictions, to compare with.", "NAME"
    )
    text_col: tuple[str, ...] = option(
        (), "A column of raw text, to learn from and to show with the report's examples.", "NAME"
    )
    weight_col: str | None = option(None, "Weigh rows, in training and in the means.", "NAME")

    def check(self) -> None:
        super().check()
        if "prediction" in self.joined:
            raise InputError("The model's own name is 'prediction'. Give --predictions another.")
        if self.sample:
            raise InputError(f"{self.name} reads labelled rows, and no --sample. Drop it.")


@dataclass(frozen=True, kw_only=True)
class CheckLabelsJob(CrossValidateJob):
    """Rank the rows whose label is probably wrong, judging each by a model of the others."""

    name = "check-labels"


# The jobs that `run` runs, in order.
STEPS: tuple[type[Job], ...] = (MarginalsJob, CostMatrixJob, TrainJob, PredictJob, EvaluateJob)


@dataclass(frozen=True, kw_only=True)
class RunJob(Job):
    """Run every step: marginals, cost-matrix, train, predict and evaluate."""

    name = "run"
    has_classifiers = has_row_table = resumes = True

    test_input: tuple[str, ...] = option((), "The rows to predict and evaluate.", "SOURCE")
    test_fraction: float | None = option(
        None,
        "Or hold out this fraction of --input, by a hash of the id.",
        "X",
        minimum=0,
        maximum=1,
    )
    fresh: bool = option(False, "Compute every step, even one that an earlier run has finished.")
    steps: Any = option(None, "Each step's own options, by the step's name.")

    @property
    def tables(self) -> list[tuple[str, ...]]:
        return [self.input, self.test_input] if self.test_input else [self.input]

    def check(self) -> None:
        super().check()
        if bool(self.test_input) == (self.test_fraction is not None):
            raise InputError("Give exactly one of --test-input and --test-fraction.")
        if self.test_fraction in (0, 1):
            raise InputError("--test-fraction must lie between 0 and 1, such as 0.2.")


@dataclass(frozen=True, kw_only=True)
class MigrateJob(SessionOptions, TaxonomyOptions):
    """Carry a model or marginals to a new version of their taxonomy, without the rows."""

    name = "migrate"

    model: str | None = option(None, "The model to carry.", "DIR", stored=True)
    marginals: str | None = option(None, "Or the marginals to carry.", "DIR", stored=True)
    taxonomy: str = option(
        None, "The new taxonomy: a file of any common kind, or table:NAME.", "FILE", required=True
    )
    label_map: str | None = option(None, "An old,new table of retired or merged ids.", "FILE")
    output: str = option(None, "The folder to write.", "DIR", required=True)
    overwrite: bool = option(False, "Replace an earlier output of hierspark.")

    def check(self) -> None:
        super().check()
        if bool(self.model) == bool(self.marginals):
            raise InputError("Give exactly one of --model and --marginals.")


@dataclass(frozen=True, kw_only=True)
class DemoJob(OutputOptions):
    """Run every step on ICD-10-CM: from a diagnosis's wording to its category."""

    name = "demo"

    output: str | None = option(  # type: ignore[assignment]
        None, "The folder to write (default: demo-output, replaced each time).", "DIR"
    )
    seed: int = option(0, "The seed of everything random.", "N")


_ALL: tuple[type[SessionOptions], ...] = (
    TaxonomyJob, *STEPS, CrossValidateJob, RunJob, MonitorJob, SampleJob, CheckLabelsJob,
    MigrateJob, DemoJob,
)  # fmt: skip
JOBS = {job.name: job for job in _ALL}
