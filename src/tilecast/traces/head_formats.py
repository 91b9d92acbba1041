"""The formats of head traces, apart from IMT's. docs/traces.md describes each."""

import math
import re

import numpy as np
from scipy.spatial.transform import Rotation

from tilecast.arrays import Floats
from tilecast.errors import InputError
from tilecast.sphere.orientation import looking_along, to_rotation, wrap
from tilecast.traces.axes import FROM_UNITY, FROM_UPRIGHT, angles_from
from tilecast.traces.head import HeadTrace, from_samples
from tilecast.traces.table import Table

_ANGLE_UNITS = {"deg": math.pi / 180, "rad": 1.0}
_RADIAN_RANGES = (6.3, 1.6, 6.3)  # the most that yaw, pitch and roll reach, in radians
_LENGTH_UNITS = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
_WAYS = ("forward", "right", "up")
_HANDS = ("lefthand", "righthand")
_AXIS = re.compile("(head_?)?(pos_?|position_?)?[xyz](_[a-z]+)?")
JIN_NAME = re.compile(r"simple_\d+Hz_user(\d+)")


def read_csv(table: Table) -> HeadTrace:
    path = table.path.absolute()
    has_hands = bool(table.find(_HANDS))
    hands_m = [_places_m(table, hand) for hand in _HANDS if has_hands]
    _refuse_unread_places(table)
    times_s, angles_rad = table.times_s(), read_angles_rad(table)
    return from_samples(
        times_s,
        angles_rad,
        "csv",
        notes=_doubts(angles_rad),
        viewer=path.stem,
        video=path.parent.name,
        positions_m=_places_m(table, "") if table.find(["forward", "up"]) or has_hands else None,
        controllers_m=np.stack(hands_m, axis=1) if has_hands else None,
    )


def _doubts(angles_rad: Floats) -> tuple[str, ...]:
    """Radians under a title in degrees are valid numbers, so they can only be pointed out."""
    largest_deg = np.degrees(np.abs(angles_rad).max(axis=0))
    if not np.ptp(angles_rad, axis=0).any() or (largest_deg > _RADIAN_RANGES).any():
        return ()
    return (
        f"The head never turns more than {largest_deg.max():.1f}° from the centre. If the "
        "trace's angles are radians, name its columns yaw_rad and pitch_rad.",
    )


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


def read_angles_rad(table: Table) -> Floats:
    yaw, pitch = (table.quantity([name], _ANGLE_UNITS) for name in ("yaw", "pitch"))
    roll = table.quantity(["roll"], _ANGLE_UNITS) if table.find(["roll"]) else np.zeros_like(yaw)
    table.refuse(np.abs(pitch) > math.pi / 2 + 1e-3, "the pitch is beyond 90° up or down")
    return np.column_stack([wrap(yaw), pitch, wrap(roll)])


def read_wu(table: Table) -> HeadTrace:
    """PlaybackTime repeats and steps back, so it only sets the origin of the rows' own clock."""
    playback_s, xyzw = table.column(1, "playback time"), table.columns(range(2, 6), "quaternion")
    table.refuse(abs(np.linalg.norm(xyzw, axis=1) - 1) > 0.05, "this is not a unit quaternion")
    try:
        stamps = np.array([row.cells[0] for row in table.rows], "datetime64[ms]")
    except ValueError:
        raise InputError(f"{table.path}: a Timestamp is not like 2016-11-17 05:05:02.857") from None
    clock_s = (stamps - stamps[0]) / np.timedelta64(1, "s")
    # The first rows may still carry the time of the video before.
    restarts = np.flatnonzero(np.diff(playback_s[:500]) < -0.2)
    kept = slice(restarts[-1] + 1 if len(restarts) else 0, None)
    from scipy.ndimage import median_filter  # slow to load, and no other format needs it

    lag_s = median_filter((playback_s - clock_s)[kept], size=901, mode="reflect")
    times_s = np.maximum.accumulate(clock_s[kept] + lag_s)
    if not times_s[-1] > times_s[0] or np.median(abs(times_s - playback_s[kept])) > 0.1:
        raise InputError(f"{table.path}: its Timestamps don't keep pace with its PlaybackTime")
    user = table.path.absolute().parent
    return from_samples(
        times_s,
        angles_from(FROM_UNITY, Rotation.from_quat(xyzw[kept])),
        "wu",
        viewer=f"wu-{user.parent.name}-{user.name}",
        video=f"wu-{user.parent.name}-{table.path.stem}",
    )


def read_nasrabadi(table: Table) -> HeadTrace:
    """From the view vector alone, as the authors do. The quaternion's roll is not a head's."""
    vectors = table.columns(range(5, 8), "view vector")
    table.refuse(abs(np.linalg.norm(vectors, axis=1) - 1) > 0.05, "this is not a unit view vector")
    angles_rad = np.pad(looking_along(vectors @ FROM_UNITY.T), ((0, 0), (0, 1)))
    viewer, _, video = table.path.stem.rpartition("_")
    labels = {"viewer": f"nasrabadi-{viewer}", "video": f"nasrabadi-{video}"}
    return from_samples(table.times_s(), angles_rad, "nasrabadi", **labels)


def read_david(table: Table) -> list[HeadTrace]:
    """All the observers of one video, as places in the picture, with no roll."""
    index, across, down, start_ms = table.columns(range(4), "value").T
    table.refuse((abs(across - 0.5) > 0.5) | (abs(down - 0.5) > 0.5), "a place is outside 0 to 1")
    is_first = np.append(True, index[1:] == 0)
    table.refuse(~is_first & (np.diff(start_ms, prepend=0) <= 0), "the time does not rise")
    table.refuse(is_first & np.append(is_first[1:], True), "an observer has only one row")
    angles_rad = np.column_stack([(across - 0.5) * 2, 0.5 - down, np.zeros_like(down)]) * np.pi
    video = "david-" + table.path.stem.removesuffix("_fixations")
    observers = np.split(np.arange(len(index)), np.flatnonzero(is_first)[1:])
    return [
        HeadTrace(start_ms[rows] / 1e3, angles_rad[rows], "david", None, f"david-{number}", video)
        for number, rows in enumerate(observers, 1)
    ]


def read_jin(table: Table) -> HeadTrace:
    """NetLLM's copy of Jin2022. Viewers watched nine videos of 60 s on one clock."""
    times_s, folder = table.times_s(), table.path.absolute().parent.parent.name
    number = re.fullmatch(r"video(\d+)", folder)
    start_s = 60 * ((int(number[1]) - 1) % 9 if number else (times_s[0] + 1) // 60)
    turns = Rotation.from_euler("ZXY", table.columns(range(1, 4), "angle"), degrees=True)
    labels = {"viewer": "jin-" + table.path.stem.rpartition("user")[2], "video": f"jin-{folder}"}
    return from_samples(times_s - start_s, angles_from(FROM_UNITY, turns), "jin", **labels)


def to_jin_deg(angles_rad: Floats) -> Floats:
    """Back to the three angles of Jin2022's files, in which NetLLM measures its error."""
    turns = FROM_UNITY.T @ to_rotation(angles_rad).as_matrix() @ FROM_UNITY
    return Rotation.from_matrix(turns).as_euler("ZXY", degrees=True, suppress_warnings=True)
