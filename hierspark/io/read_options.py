"""What a job tells the readers of CSV files and workbooks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """What a job knows about its files of rows.

    Attributes
    ----------
    known_cols : tuple of str
        Names that the header may hold. They tell it from a title above it.
    id_col : str
    label_cols : tuple of str
        The column of labels, or those of their levels.
    can_reject : bool
        Whether a row with too many or too few fields is marked for rejection, in `label_cols`. If
        not, or if the file has none of those columns, such a row is an error.
    no_header : bool
    quoting : {"double", "backslash", "none"}, optional
        By default it is detected.
    sheets : tuple of str
        The sheets to read from each workbook. By default it is the one that has the columns.
    """

    known_cols: tuple[str, ...] = ()
    id_col: str = "id"
    label_cols: tuple[str, ...] = ("label",)
    can_reject: bool = False
    no_header: bool = False
    quoting: str | None = None
    sheets: tuple[str, ...] = ()
