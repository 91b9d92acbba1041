"""Tilecast's own CSV of head poses. docs/traces.md describes it."""

import re
from dataclasses import replace

import numpy as np

from tilecast.arrays import Floats
from tilecast.errors import InputError
from tilecast.sphere.orientation import great_circle_rad
from tilecast.traces.axes import FROM_UPRIGHT
from tilecast.traces.head import HeadTrace, from_samples
from tilecast.traces.head_formats import read_angles_rad
from tilecast.traces.recordings import VIDEO, VIEWER, labels, recordings
from tilecast.traces.table import TIME_UNITS, Table
from tilecast.traces.titles import TIME_NAMES

_ANGLES = ("yaw", "pitch", "roll")
_LENGTH_UNITS = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
_WAYS = ("forward", "right", "up")
_HANDS = ("lefthand", "righthand")
_AXIS = re.compile("(head_?)?(pos_?|position_?)?[xyz](_[a-z]+)?")
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_RADIAN_RANGES = (6.3, 1.6, 6.3)  # the most that yaw, pitch and roll reach, in radians
_FASTEST_DEG_PER_S = 400  # people turn this fast for a moment, and never for most of a trace


def read_csv(table: Table) -> list[HeadTrace]:
    table, path = _tracked_rows(table), table.path.absolute()
    has_hands = bool(table.find(_HANDS))
    hands_m = np.stack([_places_m(table, hand) for hand in _HANDS], 1) if has_hands else None
    _refuse_unread_places(table)
    times_s = table.quantity(TIME_NAMES, TIME_UNITS)
    found = recordings(table, times_s, table.find([*_ANGLES, *_WAYS, *_HANDS]))
    angles_rad = read_angles_rad(table)
    places_m = _places_m(table, "") if table.find(["forward", "up"]) or has_hands else None
    heads = []
    for rows in found:
        head = from_samples(
            times_s[rows],
            angles_rad[rows],
            "csv",
            viewer=path.stem,
            video=path.parent.name,
            positions_m=None if places_m is None else places_m[rows],
            controllers_m=None if hands_m is None else hands_m[rows],
        )
        heads.append(replace(head, notes=_doubts(table, head, len(rows))))
    return heads if len(heads) == 1 else _named(table, heads, [rows[0] for rows in found])


def _named(table: Table, heads: list[HeadTrace], first_rows: list[int]) -> list[HeadTrace]:
    """By their columns. A file of several viewers is of one video, unless a column says more."""
    firsts = table.only(np.array(first_rows))
    viewers, videos = ([firsts.texts(n) for n in labels(table, kind)] for kind in (VIEWER, VIDEO))
    file_video = f"{heads[0].video}/{heads[0].viewer}" if viewers else heads[0].video
    return [
        replace(
            head,
            viewer="-".join(column[n] for column in viewers) or head.viewer,
            video="-".join(column[n] for column in videos) or file_video,
        )
        for n, head in enumerate(heads)
    ]


def _tracked_rows(table: Table) -> Table:
    """Without the rows that the file itself marks as not tracked."""
    for index in table.matching("(is_?)?(tracked|valid)"):
        flags = [_FLAGS.get(cell.lower().removesuffix(".0")) for cell in table.texts(index)]
        title = table.header[index]
        table.refuse(np.array([flag is None for flag in flags]), f"write {title} as 1 or 0")
        if not any(flags):
            raise InputError(f"{table.path} has no row in which {title} is 1")
        table = table.only(np.flatnonzero(np.array(flags)))
    return table


def _doubts(table: Table, head: HeadTrace, rows: int) -> tuple[str, ...]:
    """Numbers under the wrong unit are still valid, so they can only be pointed out."""
    notes = []
    angles_rad = head.angles_rad
    largest_deg = np.degrees(np.abs(angles_rad).max(axis=0))
    is_in_degrees = any(table.unit(index) == "deg" for index in table.find(["yaw"]))
    is_moving = head.duration_s >= 1 and np.ptp(angles_rad, axis=0).any()
    if is_in_degrees and is_moving and (largest_deg <= _RADIAN_RANGES).all():
        notes.append(
            f"The head never turns more than {largest_deg.max():.1f}° from the centre. If the "
            "trace's angles are radians, name its columns yaw_rad and pitch_rad."
        )
    turns_deg = np.degrees(great_circle_rad(angles_rad[1:], angles_rad[:-1]))
    if (speed := np.median(turns_deg / np.diff(head.times_s))) > _FASTEST_DEG_PER_S:
        notes.append(
            f"The head mostly turns at {speed:,.0f}° a second, which is faster than people do. "
            "Check the units in the trace's header, and that its rows are of one viewer."
        )
    if (repeats := rows - len(head.times_s)) > rows / 4:
        notes.append(
            f"{repeats} of the trace's {rows} rows are not used, because the next row has the "
            "same time. Write the times with more digits, or add a viewer column."
        )
    return tuple(notes)


def _refuse_unread_places(table: Table) -> None:
    """Other columns are passed over, but these would leave a 6DoF trace quietly without places."""
    titles = {each: "_".join(re.findall("[a-z]+", each.lower())) for each in table.header}
    axes = [each for each, plain in titles.items() if _AXIS.fullmatch(plain)]
    if len(axes) >= 3 and not table.find(_WAYS):
        raise InputError(
            f"{table.path}: {axes[0]}, {axes[1]} and {axes[2]} don't say which way they point. "
            "Name the position's columns forward_m, right_m and up_m, or remove them."
        )
    for title, plain in titles.items():
        if (found := re.fullmatch("(.+)_forward_[cm]?m", plain)) and found[1] not in _HANDS:
            raise InputError(
                f"{table.path}: name the column {title} forward_m, {_HANDS[0]}_forward_m or "
                f"{_HANDS[1]}_forward_m, and likewise for right and up."
            )


def _places_m(table: Table, owner: str) -> Floats:
    """From columns like `up_m`, or like `lefthand_up_m`."""

    def column(way: str) -> Floats:
        if not owner:
            return table.quantity([way], _LENGTH_UNITS)
        return table.quantity([owner], {f"{way}_{unit}": m for unit, m in _LENGTH_UNITS.items()})

    return np.column_stack([column(way) for way in _WAYS]) @ FROM_UPRIGHT
