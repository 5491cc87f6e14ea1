"""The options of each computation, shared by the jobs and the Python functions."""

import os
import re
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from hierspark.errors import InputError
from hierspark.options.base import Options, option

CostKind = Literal["calibrated", "augmented", "figure2"]
_PERMUTATIONS = 8
BAD_WEIGHT = (
    "--weight-col holds a null, NaN, infinite or negative weight. Fill it, or filter with --where."
)


@dataclass(frozen=True, kw_only=True)
class RowOptions(Options):
    """How rows are read."""

    has_classifiers: ClassVar[bool] = False  # whose columns a label map may name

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
        """The file for each column, where "" stands for all that have none of their own."""
        pairs = [
            text.split("=", 1)
            if re.match(r"[^/\\]+=", text) and not os.path.exists(text)
            else ["", text]
            for text in self.label_map
        ]
        if len(maps := {name: file for name, file in pairs if file}) < len(pairs):
            raise InputError("Each --label-map must be FILE or COLUMN=FILE, once for a column.")
        return maps

    @property
    def textual_cols(self) -> tuple[str, ...]:
        """The columns besides the labels' that stay text, even where they look like numbers."""
        return self.id_col, "prediction"

    @property
    def sources(self) -> list[str]:
        """The folders and tables that are read or appended to, which no output may replace."""
        stored = self.stored_outputs.values()
        return [os.fspath(each) for each in stored if isinstance(each, str | os.PathLike)]

    @property
    def small_files(self) -> list[str]:
        """Like `sources`, but looked for on this machine first."""
        return list(self.label_maps.values())

    def check(self) -> None:
        super().check()
        _ = self.label_maps
        if self.level_cols and self.label_separator is not None:
            raise InputError("--level-cols give a row one label, so drop --label-separator.")
        if self.label_separator == "":
            raise InputError(
                "--label-separator is empty. Give the text between labels, such as ';'."
            )


@dataclass(frozen=True, kw_only=True)
class MarginalsOptions(RowOptions):
    """How labels become edge weights."""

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
    """Whose labels weigh the edges, and how often a scan of them is repeated."""

    marginals: Any = option(
        None,
        "Weigh edges by the counts in another job's output, not by the input's own.",
        "DIR|self",
        stored=True,
    )
    permutations: int | None = option(
        None, f"Scans to average (default: {_PERMUTATIONS}).", "N", minimum=1
    )

    @property
    def has_reference(self) -> bool:
        """Whether the counts come from another table."""
        return self.marginals not in (None, "self")

    @property
    def rounds(self) -> int:
        """The number of permutations that a scan averages."""
        return self.permutations or _PERMUTATIONS


@dataclass(frozen=True, kw_only=True)
class CostOptions(LossOptions):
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
        if (reason := self.closed_form_reason()) and (
            self.estimator == "scan" or self.permutations
        ):
            asked = "--estimator scan" if self.estimator == "scan" else "--permutations"
            raise InputError(f"{reason} uses the closed form, so drop {asked} or {reason}.")
        if self.layout == "label" and self.keep_col:
            raise InputError("--layout label has no row for each input row, so drop --keep-col.")

    def closed_form_reason(self) -> str | None:
        """The option that rules out scanning, if any."""
        reasons = {
            "--estimator exact": self.estimator == "exact",
            "--marginals": self.has_reference,
            "--smoothing": bool(self.smoothing),
            "--layout label": self.layout == "label",
        }
        return next((name for name, applies in reasons.items() if applies), None)


@dataclass(frozen=True, kw_only=True)
class FeatureOptions(RowOptions):
    """Where the features are."""

    text_col: tuple[str, ...] = option(
        (), "A column of raw text; each gets its own vocabulary.", "NAME"
    )
    features_col: tuple[str, ...] = option(
        (), "A column of numbers, booleans, categories, Spark vectors or arrays.", "NAME"
    )

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The columns that were named, of either kind."""
        return self.text_col or self.features_col

    @property
    def textual_cols(self) -> tuple[str, ...]:
        return *super().textual_cols, *self.text_col

    def check(self) -> None:
        super().check()
        if self.text_col and self.features_col:
            raise InputError("Give --text-col or --features-col, not both.")
