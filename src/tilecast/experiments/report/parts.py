"""What a report is made of."""

import re
from base64 import b64encode
from dataclasses import dataclass, field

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
class Table:
    name: str
    caption: str
    header: list[str]
    rows: list[list[str]]

    def latex(self) -> str:
        def line(cells: list[str]) -> str:
            return " & ".join(map(_escaped, cells)) + r" \\"

        return "\n".join(
            [
                f"% {_escaped(self.caption)} It needs the booktabs package.",
                rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
                *(r"\toprule", line(self.header), r"\midrule"),
                *map(line, self.rows),
                *(r"\bottomrule", r"\end{tabular}", ""),
            ]
        )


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
