"""Tables of numbers in text, as scripts, people and spreadsheets write them."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from tilecast.arrays import Bools, Floats
from tilecast.errors import InputError

TIME_UNITS = {"s": 1.0, "ms": 1e-3}
TIME_NAMES = ("time", "timestamp", "t")
_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?")
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_COMMENT = re.compile(r"(?m)^[ \t]*#(?!N/A|[A-Z/0]+[!?]).*")  # not a spreadsheet's #DIV/0!
_COMMENTED_HEADER = re.compile(r"(?im)^ *# *(?=(time|t)_m?s\b|idx *[,;\t])")  # as NumPy writes one


class NotATraceError(InputError):
    """The file is something else, as opposed to a trace with a fault in it."""


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]  # empty if there is none
    rows: list[Row]

    @classmethod
    def parse(cls, path: Path, text: str) -> Self:
        """Blank rows, `#` comments and titles above the table are passed over."""
        rows = _split(path, text)
        for index, row in enumerate(rows):
            if len(row.cells) > 1 and _NUMBER.fullmatch(row.cells[0]):
                above = rows[index - 1].cells if index else []
                if len(above) != len(row.cells):
                    table = cls(path, [], rows[index:])
                elif _NUMBER.fullmatch(above[-1]):  # no header, but a row with a bad first value
                    table = cls(path, [], rows[index - 1 :])
                elif index > 1 and _is_over_units(rows[index - 2].cells, above):
                    cause = "this row has no numbers. Remove it, and put the units in the header."
                    raise InputError(f"{path}, line {rows[index - 1].line}: {cause}")
                else:
                    table = cls(path, above, rows[index:])
                break
            if len(row.cells) > 1 and _has_time(row.cells):
                table = cls(path, row.cells, rows[index + 1 :])
                if not table.rows or any(map(_NUMBER.fullmatch, table.rows[0].cells)):
                    break
        else:
            raise NotATraceError(f"{path} is not a trace: it has no columns of numbers")
        if not table.rows:
            raise NotATraceError(f"{path} has a header but no rows")
        return table

    @property
    def width(self) -> int:
        return len(self.header or self.rows[0].cells)

    def check_width(self) -> None:
        widest = max(self.rows, key=lambda row: len(row.cells))
        if len(widest.cells) > self.width:
            raise self.error(widest, f"there are {len(widest.cells)} values, not {self.width}")

    def error(self, row: Row, cause: str) -> InputError:
        return InputError(f"{self.path}, line {row.line}: {cause}")

    def refuse(self, is_wrong: Bools, cause: str) -> None:
        if is_wrong.any():
            raise self.error(self.rows[int(is_wrong.argmax())], cause)

    def column(self, index: int, meaning: str) -> Floats:
        if not self._has_decimal_commas:
            with suppress(ValueError, IndexError):  # the slow way says what is wrong, and where
                numbers = np.array([float(row.cells[index]) for row in self.rows])
                if np.isfinite(numbers).all():
                    return numbers
        return np.array([self._number(row, index, meaning) for row in self.rows])

    def texts(self, index: int) -> list[str]:
        return ["".join(row.cells[index : index + 1]) for row in self.rows]

    def columns(self, indices: Iterable[int], meaning: str) -> Floats:
        return np.column_stack([self.column(index, meaning) for index in indices])

    def index(self, title: str) -> int:
        if not self.has(title):
            raise InputError(f"{self.path}: the column {title} is missing")
        return [each.lower() for each in self.header].index(title.lower())

    def has(self, title: str) -> bool:
        return title.lower() in map(str.lower, self.header)

    def titled(self, *titles: str) -> Floats:
        return np.column_stack([self.column(self.index(title), title) for title in titles])

    def find(self, names: Sequence[str]) -> list[int]:
        return [index for index, title in enumerate(self.header) if _words(title)[0] in names]

    def quantity(self, names: Sequence[str], units: Mapping[str, float]) -> Floats:
        """The column titled with one of `names` and one of `units`, converted by its factor."""
        found = self.find(names)
        factors = {index: units.get(_words(self.header[index])[1]) for index in found}
        usable = {index: factor for index, factor in factors.items() if factor is not None}
        if len(usable) > 1:
            raise InputError(f"{self.path} has more than one {names[0]} column")
        if not usable:
            cause = (
                f'"{self.header[found[0]]}" has no known unit'
                if found
                else f"{names[0]} is missing"
            )
            titles = ", ".join(f"{names[0]}_{unit}" for unit in units)
            raise InputError(f"{self.path}: the column {cause}. Name it one of {titles}.")
        ((index, factor),) = usable.items()
        return self.column(index, names[0]) * factor

    def times_s(self) -> Floats:
        """The titled time column, or else the first, in seconds."""
        times = self.quantity(TIME_NAMES, TIME_UNITS) if self.header else self.column(0, "time")
        self.refuse(np.diff(times, prepend=times[0]) < 0, "the time goes backwards")
        if times[-1] == times[0]:
            raise InputError(f"{self.path} needs rows at two different times, at least")
        return times

    def _number(self, row: Row, index: int, meaning: str) -> float:
        written = row.cells[index] if index < len(row.cells) else ""
        if not written:
            raise self.error(row, f"the {meaning} is missing")
        plain = written
        if _MAY_BE_THOUSANDS.fullmatch(written) and not self._has_decimal_commas:
            cause = f'the comma in "{written}" may mark thousands or decimals. Write it without.'
            raise self.error(row, cause)
        if "," in written:
            plain = written.replace(",", ".")
        elif "." in written and self._has_decimal_commas:
            raise self.error(row, f'"{written}" has a point, but other numbers a decimal comma')
        try:
            number = float(plain)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self.error(row, f'the {meaning} is "{written[:40]}", not a number')
        return number

    @cached_property
    def _has_decimal_commas(self) -> bool:
        cells = (cell for row in self.rows if "," in "".join(row.cells) for cell in row.cells)
        numbers = (cell for cell in cells if "," in cell and _NUMBER.fullmatch(cell))
        return not all(map(_MAY_BE_THOUSANDS.fullmatch, numbers))


def _has_time(titles: list[str]) -> bool:
    return any(_words(title)[0] in TIME_NAMES for title in titles)


def _is_over_units(titles: list[str], below: list[str]) -> bool:
    return len(titles) == len(below) and _has_time(titles) and below[0].strip("[]()") in TIME_UNITS


def _words(title: str) -> tuple[str, str]:
    """A title's name and unit: "Rate (Mbit/s)" and "rate_mbps" both give ("rate", "mbps")."""
    spelled = re.sub(r"B(ps|/s)", "bytes", title).lower().replace("°", " deg")
    spelled = re.sub(r"b(it)?/s", "bps", spelled)
    name, *unit = re.findall(r"[^\W_]+", spelled) or [""]
    return name, "_".join(unit)


def _split(path: Path, text: str) -> list[Row]:
    text = _COMMENT.sub("", _COMMENTED_HEADER.sub("", text)) if "#" in text else text
    lines = text.replace("−", "-").split("\n")
    sample = [line for line in lines if line.strip()][-50:]
    # A comma may be a decimal mark, so it separates only where nothing else does.
    marks = (mark for mark in "\t;|," if 2 * sum(mark in line for line in sample) > len(sample))
    reader = csv.reader(lines, delimiter=next(marks, " "), skipinitialspace=True)
    rows = []
    try:
        for written in reader:
            cells = [cell.strip() for cell in written]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(Row(reader.line_num, cells))
    except csv.Error:
        raise NotATraceError(
            f"{path}, line {reader.line_num}: this is not a row of a table"
        ) from None
    return rows
