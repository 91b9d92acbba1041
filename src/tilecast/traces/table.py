"""Reading a table's columns as numbers. What could be read in two ways is refused by line."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from tilecast.arrays import Bools, Floats, Ints
from tilecast.errors import InputError
from tilecast.traces.layout import NUMBER, Row, find_layout
from tilecast.traces.layout import TIME_UNITS as TIME_UNITS
from tilecast.traces.titles import TIME_NAMES, name_and_unit, plain, units_in

LONGEST_S = 7 * 24 * 3600
_LONGEST_JUMP_S = 3600
_LARGEST = 1e20  # above Unix time in nanoseconds, and safe to multiply
_COMMA_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_POINT_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+")
_SMALL_UNITS = ("bps", "kbps", "byteps", "kbyteps", "kibyteps", "ms", "us", "ns", "mm")


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]  # empty if there is none
    rows: list[Row]
    remarks: dict[int, str]  # comments and titles, by line

    @classmethod
    def parse(cls, path: Path, text: str) -> Self:
        return cls(path, *find_layout(path, text))

    @property
    def width(self) -> int:
        return len(self.header or self.rows[0].cells)

    def only(self, rows: Ints) -> Self:
        return replace(self, rows=[self.rows[row] for row in rows])

    def check_width(self) -> None:
        widest = max(self.rows, key=lambda row: len(row.cells))
        if len(widest.cells) > self.width:
            raise self.error(widest, f"there are {len(widest.cells)} values, not {self.width}")

    def check_remarks(self, *units: str) -> None:
        """A format with no header has fixed units, so a comment must not name others."""
        for line, remark in self.remarks.items():
            if units_in(remark) - set(units):
                raise InputError(
                    f'{self.path}, line {line}: "{remark.strip()[:60]}" names a unit, but is not '
                    "a header. Replace it with one that titles each column, like time_s,rate_kbps."
                )

    def check_times(self, times_s: Floats) -> None:
        self.refuse(np.diff(times_s, prepend=times_s[0]) < 0, "the time goes backwards")
        if times_s[-1] == times_s[0]:
            raise self.error(self.rows[-1], "a trace needs rows at two different times, at least")
        self.check_jumps(times_s)

    def check_jumps(self, times_s: Floats) -> None:
        """One time from another clock would make the trace's last value hold for years."""
        steps_s = np.diff(times_s, prepend=times_s[0])
        usual_s = np.median(steps_s[steps_s > 0]) if steps_s.max() > 0 else 0
        is_stray = (steps_s > max(_LONGEST_JUMP_S, 100 * usual_s)) | (steps_s > LONGEST_S)
        jump = f"the time jumps by {steps_s[is_stray.argmax()]:,.0f} s from the row before"
        self.refuse(is_stray, f"{jump}. Correct or remove the stray row, or split the file here.")
        self.refuse(
            times_s - times_s[0] > LONGEST_S, "a week has passed. Is the time's unit right?"
        )

    def error(self, row: Row, cause: str) -> InputError:
        return InputError(f"{self.path}, line {row.line}: {cause}")

    def refuse(self, is_wrong: Bools, cause: str) -> None:
        if is_wrong.any():
            raise self.error(self.rows[int(is_wrong.argmax())], cause)

    def column(self, index: int, meaning: str) -> Floats:
        self._check_points(index)
        if not self._has_decimal_commas:
            with suppress(ValueError, IndexError):  # the slow way says what is wrong, and where
                numbers = np.array([float(row.cells[index]) for row in self.rows])
                if (np.abs(numbers) < _LARGEST).all():
                    return numbers
        return np.array([self._number(row, index, meaning) for row in self.rows])

    def across(self, row: Row, meaning: str) -> Floats:
        return np.array([self._number(row, index, meaning) for index in range(len(row.cells))])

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
        return [n for n, title in enumerate(self.header) if name_and_unit(title)[0] in names]

    def matching(self, pattern: str) -> list[int]:
        return [n for n, title in enumerate(self.header) if re.fullmatch(pattern, plain(title))]

    def unit(self, index: int) -> str:
        return name_and_unit(self.header[index])[1] if index < len(self.header) else ""

    def quantity(self, names: Sequence[str], units: Mapping[str, float]) -> Floats:
        """The column titled with one of `names` and one of `units`, converted by its factor."""
        found = self.find(names)
        usable = [index for index in found if self.unit(index) in units]
        if len(usable) > 1:
            raise InputError(f"{self.path} has more than one {names[0]} column. Keep only one.")
        if not usable:
            cause = (
                f'"{self.header[found[0]]}" has no known unit'
                if found
                else f"{names[0]} is missing"
            )
            titles = ", ".join(f"{names[0]}_{unit}" for unit in list(units)[:4])
            raise InputError(f"{self.path}: the column {cause}. Name it one of {titles}.")
        return self.column(usable[0], names[0]) * units[self.unit(usable[0])]

    def times_s(self) -> Floats:
        """The titled time column, or else the first, in seconds."""
        times = self.quantity(TIME_NAMES, TIME_UNITS) if self.header else self.column(0, "time")
        self.check_times(times)
        return times

    def _check_points(self, index: int) -> None:
        """4.500 is likely to be 4500 in a small unit, or beside a number like 800."""
        if self._has_decimal_points:
            return
        cells = self.texts(index)
        if self.unit(index) in _SMALL_UNITS or any(re.fullmatch(r"\d{3}", c) for c in cells):
            for row, cell in zip(self.rows, cells, strict=True):
                if _POINT_THOUSANDS.fullmatch(cell):
                    whole, decimal = cell.replace(".", ""), cell + "0"
                    raise self.error(
                        row,
                        f'"{cell}" is ambiguous: its point may mark thousands or decimals. '
                        f"Write the column's numbers like {whole} or like {decimal}.",
                    )

    def _number(self, row: Row, index: int, meaning: str) -> float:
        written = row.cells[index] if index < len(row.cells) else ""
        if not written:
            raise self.error(row, f"the {meaning} is missing")
        if _COMMA_THOUSANDS.fullmatch(written) and not self._has_decimal_commas:
            cause = f'the comma in "{written}" may mark thousands or decimals. Write it without.'
            raise self.error(row, cause)
        if "." in written and "," not in written and self._has_decimal_commas:
            raise self.error(row, f'"{written}" has a point, but other numbers a decimal comma')
        try:
            number = float(written.replace(",", "."))
        except ValueError:
            number = math.nan
        if not abs(number) < _LARGEST:
            fault = "which is too large" if math.isfinite(number) else "not a number"
            raise self.error(row, f'the {meaning} is "{written[:40]}", {fault}')
        return number

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return not all(map(_COMMA_THOUSANDS.fullmatch, self._numbers_with(",")))

    @cached_property
    def _has_decimal_points(self) -> bool:
        return not all(map(_POINT_THOUSANDS.fullmatch, self._numbers_with(".")))

    def _numbers_with(self, mark: str) -> Iterable[str]:
        cells = (cell for row in self.rows if mark in "".join(row.cells) for cell in row.cells)
        return (cell for cell in cells if mark in cell and NUMBER.fullmatch(cell))
