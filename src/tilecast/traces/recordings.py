"""Telling apart the recordings that share one table, such as those of several viewers."""

from collections import defaultdict
from unicodedata import normalize

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.errors import InputError
from tilecast.traces.table import Table

_ID = "(_?(id|name|no|nr|num|number|index))?"
VIEWER = f"(user|viewer|subject|participant|observer|person|client){_ID}|[up]?id|name"
VIDEO = f"(video|clip|content|stimulus){_ID}"
_OTHER = f"(session|trial|run|trace|recording|link|flow|interface){_ID}"


def labels(table: Table, titles: str = f"{VIEWER}|{VIDEO}|{_OTHER}") -> list[int]:
    """The columns that say whose row it is. One that never repeats only numbers the rows."""
    return [n for n in table.matching(titles) if len(set(table.texts(n))) < len(table.rows)]


def recordings(table: Table, times_s: Floats, values: list[int]) -> list[Ints]:
    """The rows of each, in the order of their first rows. `values` are the measured columns."""
    columns = labels(table)
    found = _grouped(table, columns)
    for index in columns if len(found) > 1 else ():
        is_blank = np.array(table.texts(index)) == ""
        if not is_blank.all():
            table.refuse(is_blank, f"the {table.header[index]} is missing")
    for rows in found:
        part = table.only(rows)
        if len(rows) == 1 < len(found):
            label = ", ".join(part.texts(index)[0][:40] for index in columns)
            raise table.error(part.rows[0], f'no other row is of "{label}". Correct or remove it.')
        _refuse_unknown_label(part, times_s[rows], values)
        part.check_times(times_s[rows])
    return found


def _refuse_unknown_label(table: Table, times_s: Floats, values: list[int]) -> None:
    """Where times repeat throughout, another column may be what tells the recordings apart."""
    if len(np.unique(times_s)) > 0.75 * len(times_s):
        return
    for index in sorted(set(range(table.width)) - set(values)):
        groups = _grouped(table, [index])
        if all(len(rows) > 1 and (np.diff(times_s[rows]) > 0).all() for rows in groups):
            raise InputError(
                f'{table.path}: the column "{table.header[index]}" seems to tell {len(groups)} '
                "recordings apart. Name it viewer if it tells viewers apart, or give each "
                "recording its own file. If it does not, remove it."
            )


def _grouped(table: Table, columns: list[int]) -> list[Ints]:
    groups = defaultdict(list)
    for row, *key in zip(range(len(table.rows)), *map(table.texts, columns), strict=True):
        groups[tuple(normalize("NFC", cell) for cell in key)].append(row)
    return [np.array(rows) for rows in groups.values()]
