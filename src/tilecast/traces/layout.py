"""Finding the header and the rows in text, as scripts, people and spreadsheets write it."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

from tilecast.errors import InputError
from tilecast.traces.refusals import NotATraceError, UnknownFormatError
from tilecast.traces.titles import TIME_NAMES, name_and_unit

TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?")
_COMMENT = re.compile(r"[ \t]*#(?!N/A|[A-Z/0]+[!?])")  # not a spreadsheet's #DIV/0!
# A comma may be a decimal mark, so it separates only where nothing else does.
_SEPARATORS = "\t;|,"


class Row(NamedTuple):
    line: int
    cells: list[str]


class Layout(NamedTuple):
    header: list[str]  # empty if there is none
    rows: list[Row]
    remarks: dict[int, str]  # comments and titles, by line


def find_layout(path: Path, text: str) -> Layout:
    lines = text.replace("−", "-").split("\n")
    comments = {n: line for n, line in enumerate(lines, 1) if "#" in line and _COMMENT.match(line)}
    written = _split(path, ["" if n in comments else line for n, line in enumerate(lines, 1)])
    header, rows = _header_and_rows(path, written)
    if header and not rows:
        raise NotATraceError(f"{path} has a header but no rows")
    if not rows:
        raise UnknownFormatError.of(path, "it has no columns of numbers")
    titles = {row.line: lines[row.line - 1] for row in written[: len(written) - len(rows)]}
    remarks = dict(sorted((comments | titles).items()))

    # A header may stand in a comment, or have other separators than its rows.
    found = {line: cells for line, remark in remarks.items() if (cells := _as_header(remark))}
    above = [line for line in found if line < rows[0].line and (not header or line == header.line)]
    is_sound = header and _is_header(header.cells) and len(header.cells) == len(rows[0].cells)
    if above and not is_sound:
        header = Row(above[-1], found[above[-1]])
    cells = header.cells if header else []
    for line in found:
        if line > rows[0].line and found[line] != cells:
            raise InputError(f"{path}, line {line}: a new header begins. Split the file here.")
    return Layout(cells, rows, remarks)


def _header_and_rows(path: Path, rows: list[Row]) -> tuple[Row | None, list[Row]]:
    for index, row in enumerate(rows):
        if len(row.cells) > 1 and NUMBER.fullmatch(row.cells[0]):
            above = rows[index - 1].cells if index else []
            if len(above) != len(row.cells):
                return None, rows[index:]
            if NUMBER.fullmatch(above[-1]):  # no header, but a row with a bad first value
                return None, rows[index - 1 :]
            if index > 1 and _is_over_units(rows[index - 2].cells, above):
                cause = "this row has no numbers. Remove it, and put the units in the header."
                raise InputError(f"{path}, line {rows[index - 1].line}: {cause}")
            return rows[index - 1], rows[index:]
        if len(row.cells) > 1 and _has_time(row.cells):
            below = rows[index + 1 :]
            first = below[0].cells if below else []
            if not below or (any(map(NUMBER.fullmatch, first)) and len(first) <= len(row.cells)):
                return row, below
    # Rows may begin with a name, under a header that is found later.
    is_data = [2 * sum(map(bool, map(NUMBER.fullmatch, r.cells))) > len(r.cells) > 2 for r in rows]
    return None, rows[is_data.index(True) :] if 2 * sum(is_data) > len(rows) else []


def _as_header(line: str) -> list[str]:
    """Its titles, or none if it is no header."""
    bare = line.lstrip("#%/ ").rstrip(_SEPARATORS + " ")
    for separator in (*map(re.escape, _SEPARATORS), r"\s+(?![\s(\[])"):
        cells = [cell.strip(' \t"') for cell in re.split(separator, bare)]
        if _is_header(cells):
            return cells
    return []


def _is_header(cells: list[str]) -> bool:
    """Whether it has a time with its unit, or David 2018's Idx."""
    titles = [name_and_unit(cell) for cell in cells]
    is_timed = any(name in TIME_NAMES and unit in TIME_UNITS for name, unit in titles)
    return len(titles) > 1 and (is_timed or ("idx", "") in titles)


def _has_time(titles: list[str]) -> bool:
    return any(name_and_unit(title)[0] in TIME_NAMES for title in titles)


def _is_over_units(titles: list[str], below: list[str]) -> bool:
    return len(titles) == len(below) and _has_time(titles) and below[0].strip("[]()") in TIME_UNITS


def _split(path: Path, lines: list[str]) -> list[Row]:
    sample = [line for line in lines if line.strip()][-50:]
    marks = (mark for mark in _SEPARATORS if 2 * sum(mark in line for line in sample) > len(sample))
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
        place = f"{path}, line {reader.line_num}"
        raise UnknownFormatError.of(place, "this is not a row of a table") from None
    return rows
