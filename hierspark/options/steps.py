"""The options for reading rows, counting labels and building costs.

The jobs and the Python functions share these classes. Those of training, prediction and evaluation
extend them.
"""

import os
import re
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from hierspark.errors import InputError
from hierspark.options.base import Options, option

CostKind = Literal["calibrated", "augmented", "figure2"]
_DEFAULT_PERMUTATIONS = 8
BAD_WEIGHT = (
    "--weight-col holds a null, NaN, infinite or negative weight. Fill it, or filter with --where."
)


@dataclass(frozen=True, kw_only=True)
class PenaltyOptions(Options):
    """What the business pays for each mistake."""

    penalties: Any = option(
        None,
        "A table of node and any of missed, wrong, missed_cost and wrong_cost, which price "
        "mistakes. A model keeps those that it was trained with, unless this is none.",
        "FILE",
        table=True,
    )

    @property
    def has_penalties(self) -> bool:
        """Whether a table was given."""
        return self.penalties is not None and self.penalties_source != "none"

    @property
    def penalties_source(self) -> str | None:
        """The path or name that was given, or None for a DataFrame."""
        return self.penalties if isinstance(self.penalties, str) else None


@dataclass(frozen=True, kw_only=True)
class RowOptions(Options):
    """Which rows are read, and where their ids and labels are."""

    # Whether the rows have columns of predictions, which `label_map` may then name.
    has_classifiers: ClassVar[bool] = False

    where: str | None = option(None, "Use only the rows that meet this SQL condition.", "SQL")
    id_col: str = option(
        "id", "The column that identifies a row, where rows are written or joined.", "NAME"
    )
    label_col: str = option("label", "The column of true labels: one, or an array.", "NAME")
    label_separator: str | None = option(
        None, "Split labels and predictions into sets at this text.", "TEXT"
    )
    level_cols: tuple[str, ...] = option(
        (), "In place of one column of labels, a column for each level from the top.", "A,B,C"
    )
    label_map: tuple[str, ...] = option(
        (), "An old,new table of retired or merged ids, for one column or all.", "[COLUMN=]FILE"
    )
    keep_col: tuple[str, ...] = option(
        (), "A column to copy to costs/ or predictions/, if the job writes them.", "NAME"
    )
    on_invalid: Literal["error", "skip"] = option(
        "error", "For a null or unknown true label: stop, or set the row aside in rejected/."
    )
    seed: int = option(
        0, "The seed of everything random.", "N", minimum=-(2**63), maximum=2**63 - 1
    )
    scratch: str | None = option(
        None, "A folder for working data that every executor can reach.", "DIR"
    )

    @property
    def label_maps(self) -> dict[str, str]:
        """The file of `--label-map` for each column. The key `""` is for all other columns."""
        files = {}
        for text in self.label_map:
            # A path may hold "=" too, as in maps/year=2024/ids.csv.
            names_column = re.match(r"[^/\\]+=", text) and not os.path.exists(text)
            column, file = text.split("=", 1) if names_column else ("", text)
            if file:
                files[column] = file
        if len(files) < len(self.label_map):
            raise InputError("Each --label-map must be FILE or COLUMN=FILE, once for a column.")
        return files

    @property
    def textual_cols(self) -> tuple[str, ...]:
        """The columns, besides the labels, whose names help to find the header of a CSV file."""
        return self.id_col, "prediction"

    @property
    def sources(self) -> list[str]:
        """The folders and tables that are read or appended to, which no output may replace."""
        stored = self.stored_outputs.values()
        return [os.fspath(output) for output in stored if isinstance(output, str | os.PathLike)]

    @property
    def small_files(self) -> list[str]:
        """The files that the driver reads, which are looked for on its own disk first."""
        files = list(self.label_maps.values())
        if isinstance(self, PenaltyOptions) and self.has_penalties and self.penalties_source:
            files.append(self.penalties_source)
        return files

    def check(self) -> None:
        super().check()
        _ = self.label_maps  # parsing checks it
        if self.level_cols and self.label_separator is not None:
            raise InputError("--level-cols give a row one label, so drop --label-separator.")
        if self.label_separator == "":
            raise InputError(
                "--label-separator is empty. Give the text between labels, such as ';'."
            )


@dataclass(frozen=True, kw_only=True)
class MarginalsOptions(RowOptions):
    """How the labels are counted to give the marginals, which weigh the edges."""

    interior_labels: Literal["node", "leaf"] | None = option(
        None,
        "Whether a row with an interior label stays there, or moves to a leaf added below "
        "(default: node, or as in --marginals).",
    )
    smoothing: float | None = option(
        None,
        "A pseudo-count added to every leaf (default: 0, or as in --marginals).",
        "X",
        minimum=0,
    )


@dataclass(frozen=True, kw_only=True)
class LossOptions(MarginalsOptions):
    """Which marginals define the loss, and how many scans estimate it."""

    marginals: Any = option(
        None,
        "Weigh edges by the counts in another job's output, not by the input's own.",
        "DIR|self",
        stored=True,
    )
    permutations: int | None = option(
        None, f"Scans to average (default: {_DEFAULT_PERMUTATIONS}).", "N", minimum=1
    )

    @property
    def has_reference(self) -> bool:
        """Whether the marginals come from another job's output or table, and not from the input."""
        return self.marginals not in (None, "self")

    @property
    def rounds(self) -> int:
        """The number of scans to average: `permutations`, or its default."""
        return self.permutations or _DEFAULT_PERMUTATIONS


@dataclass(frozen=True, kw_only=True)
class CostOptions(PenaltyOptions, LossOptions):
    """What the cost matrix holds."""

    estimator: Literal["scan", "exact"] | None = option(
        None,
        "First-hit scans, or their mean in closed form. The default is scan, but exact with "
        "--marginals, --smoothing, --layout label, label sets or a DAG.",
    )
    cost_kind: CostKind = option(
        "calibrated", "The loss, the paper's augmented loss, or its Figure 2 as printed."
    )
    layout: Literal["dense", "path", "label"] = option(
        "dense", "Every node for each row; the row's path and its children; or a row per label."
    )

    def check(self) -> None:
        super().check()
        reason = self.closed_form_reason()
        if reason and (self.estimator == "scan" or self.permutations):
            asked = "--estimator scan" if self.estimator == "scan" else "--permutations"
            raise InputError(f"{reason} uses the closed form, so drop {asked} or {reason}.")
        if self.layout == "label" and self.keep_col:
            raise InputError("--layout label has no row for each input row, so drop --keep-col.")

    def closed_form_reason(self) -> str | None:
        """Return the flag that rules out scans, so that costs need the closed form, or None."""
        reasons = {
            "--estimator exact": self.estimator == "exact",
            "--marginals": self.has_reference,
            "--smoothing": bool(self.smoothing),
            "--layout label": self.layout == "label",
        }
        return next((name for name, applies in reasons.items() if applies), None)


@dataclass(frozen=True, kw_only=True)
class FeatureOptions(RowOptions):
    """Which columns hold the features."""

    text_col: tuple[str, ...] = option(
        (), "A column of raw text; each gets its own vocabulary.", "NAME"
    )
    features_col: tuple[str, ...] = option(
        (), "A column of numbers, booleans, categories, Spark vectors or arrays.", "NAME"
    )

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The columns of `text_col`, and then those of `features_col`."""
        return self.text_col + self.features_col

    @property
    def textual_cols(self) -> tuple[str, ...]:
        return *super().textual_cols, *self.text_col
