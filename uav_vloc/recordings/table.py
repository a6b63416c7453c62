"""CSV files of numbers: read as people and spreadsheets save them, written plainly."""

import csv
import difflib
import io
import logging
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from uav_vloc.errors import InputError
from uav_vloc.files import replacing

Row = dict[str, float]  # an unknown value is absent

MAX_BYTES = 64 * 2**20
_HEADER_WITHIN_LINES = 50
_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_SPREADSHEET_ERROR = re.compile(r"#+|#[^\s\da-z][^\sa-z]*")  # ###, #N/A, #DIV/0!, #WERT!
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_log = logging.getLogger(__name__)


def read_table(path: Path, columns: Mapping[str, Sequence[str]]) -> list[Row]:
    """The rows that hold anything. `columns` maps each name to words that people use in its place.

    A column that looks meant as one of them is an error, and any other is ignored with a warning.
    """
    lines = io.StringIO(read_text(path)).readlines()
    try:
        start, separator = _find_header(lines, columns)
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
        names = [_plain(cell) for cell in next(reader)]
        ignored = _ignored_names(names, columns)
        numbered = ((start + reader.line_num, cells) for cells in reader)
        rows = list(_parse(numbered, names, columns))
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    if not rows:
        raise InputError(f"{path}: has no rows below its header")
    if ignored:
        _log.warning("%s: ignoring the columns %s", path, ", ".join(ignored))
    return rows


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: is larger than the limit of {MAX_BYTES >> 20} MB")
        return path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


@contextmanager
def writing_table(
    path: Path, columns: Sequence[str]
) -> Iterator[Callable[[Mapping[str, object]], object]]:
    """Yields a function that writes a row; None and absent values become empty cells."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        yield writer.writerow


def _plain(name: str) -> str:
    """Turns " Yaw (deg)" into "yaw_deg"."""
    return "_".join(re.findall(r"[^\W_]+", name.lower().replace("°", " deg")))


def _find_header(lines: list[str], columns: Mapping[str, Sequence[str]]) -> tuple[int, str]:
    """The line and separator that give the most known names."""
    known = {
        (index, separator): sum(_plain(cell) in columns for cell in line.split(separator))
        for index, line in enumerate(lines[:_HEADER_WITHIN_LINES])
        for separator in ",;\t|"
    }
    if not any(known.values()):
        raise InputError(f"should be a UTF-8 CSV file with a header naming {', '.join(columns)}")
    return max(known, key=known.__getitem__)


def _ignored_names(names: list[str], columns: Mapping[str, Sequence[str]]) -> list[str]:
    for name in columns:
        if names.count(name) > 1:
            raise InputError(f"has two columns named {name}")
    # Columns that share their words stand in for each other, as the kinds of height do.
    given = [columns[name] for name in names if name in columns]
    absent = [name for name, words in columns.items() if words and words not in given]
    ignored = [name for name in names if name and name not in columns]
    for name in ignored:
        meant = [known for known in absent if set(name.split("_")) & set(columns[known])]
        meant = meant or difflib.get_close_matches(name, absent, n=1, cutoff=0.8)
        if meant:
            raise InputError(
                f"unknown column {name!r}: name it {' or '.join(meant)}, with values in that "
                "unit, or remove it"
            )
    return ignored


def _parse(
    numbered: Iterable[tuple[int, list[str]]],
    names: list[str],
    columns: Mapping[str, Sequence[str]],
) -> Iterator[Row]:
    width = max(index for index, name in enumerate(names) if name) + 1
    decimal_marks: set[str] = set()
    doubt, commas_are_decimal = "", False
    for line, cells in numbered:
        cells = [cell.strip() for cell in cells]
        if not any(cells) or _is_comment(cells, width):
            continue
        if len(cells) < width or any(cells[width:]):
            raise InputError(f"line {line} has {len(cells)} cells, but the header names {width}")
        row = {}
        for name, cell in zip(names, cells, strict=False):
            if name not in columns or cell.lower() in _NO_VALUE:
                continue
            try:
                value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
            except ValueError:
                raise InputError(f"line {line}: {name} is {cell!r}, not a plain number") from None
            decimal_marks.update(mark for mark in ".," if mark in cell)
            if len(decimal_marks) > 1:  # one of them may separate thousands
                raise InputError(
                    f"line {line}: {name} is {cell!r}, but other numbers have another decimal "
                    "mark; use one, and no thousands separator"
                )
            if _THOUSANDS.fullmatch(cell):
                doubt = doubt or f"line {line}: {name} is {cell!r}"
            elif "," in cell:
                commas_are_decimal = True
            if math.isfinite(value):
                row[name] = value
        yield row
    if doubt and not commas_are_decimal:
        raise InputError(f"{doubt}: the comma may separate thousands; remove it, or write a point")


def _is_comment(cells: list[str], width: int) -> bool:
    failed_formula = len(cells) >= width and _SPREADSHEET_ERROR.fullmatch(cells[0])
    return cells[0].startswith("#") and not failed_formula
