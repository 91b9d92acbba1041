"""The parts of a report: sections, figures and tables."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from tilecast.pages.scene import Scene

_LATEX = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's end, these two would be read as part of it
    "*": "{*}",
    "−": "$-$",
}


@dataclass(frozen=True, slots=True)
class Cell:
    """A table's cell, with lines of small print under its text."""

    text: str
    details: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "; ".join([self.text, *self.details])


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    caption: str
    header: list[str]
    rows: Sequence[Sequence[str | Cell]]
    notes: Sequence[str] = ()

    @property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(c) if isinstance(c, str) else c for c in row] for row in self.rows]

    def latex(self) -> str:
        return "\n".join(
            [
                f"% {_escaped(self.caption)} It needs the booktabs package.",
                *(f"% {_escaped(note)}" for note in self.notes),
                rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
                *(r"\toprule", _latex_line(self.header), r"\midrule"),
                *(line for row in self.cells for line in _latex_lines(row)),
                *(r"\bottomrule", r"\end{tabular}", ""),
            ]
        )


def _latex_lines(row: list[Cell]) -> Iterator[str]:
    yield _latex_line(cell.text for cell in row)
    for details in zip_longest(*(cell.details for cell in row), fillvalue=""):
        yield _latex_line(details, r"\scriptsize ")


def _latex_line(texts: Iterable[str], style: str = "") -> str:
    return " & ".join(text and style + _escaped(text) for text in texts) + r" \\"


def _escaped(text: str) -> str:
    return re.sub(r"\s+", " ", text).translate(str.maketrans(_LATEX))


@dataclass(frozen=True, slots=True)
class Figure:
    name: str
    caption: str
    png: bytes
    pdf: bytes

    @property
    def url(self) -> str:
        return data_url("image/png", self.png)


def data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{b64encode(data).decode()}"


@dataclass(slots=True)
class Section:
    title: str
    notices: list[str] = field(default_factory=list)
    scene: Scene | None = None
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
