"""The formats of head data sets with a sample in each row, apart from IMT's.

docs/traces.md describes each.
"""

import math
import re

import numpy as np
from scipy.spatial.transform import Rotation

from tilecast.arrays import Floats
from tilecast.errors import InputError
from tilecast.sphere.orientation import looking_along, to_rotation, wrap
from tilecast.traces.axes import FROM_UNITY, angles_from
from tilecast.traces.head import HeadTrace, from_samples
from tilecast.traces.refusals import NotATraceError
from tilecast.traces.table import Table

_ANGLE_UNITS = {"deg": math.pi / 180, "rad": 1.0}
DAVID_TITLES = ("idx", "longitude", "latitude")
JIN_NAME = re.compile(r"simple_\d+Hz_user(\d+)")


def read_angles_rad(table: Table) -> Floats:
    yaw, pitch = (table.quantity([name], _ANGLE_UNITS) for name in ("yaw", "pitch"))
    roll = table.quantity(["roll"], _ANGLE_UNITS) if table.find(["roll"]) else np.zeros_like(yaw)
    table.refuse(np.abs(pitch) > math.pi / 2 + 1e-3, "the pitch is beyond 90° up or down")
    return np.column_stack([wrap(yaw), pitch, wrap(roll)])


def read_wu(table: Table) -> HeadTrace:
    """PlaybackTime repeats and steps back, so it only sets the origin of the rows' own clock."""
    playback_s = table.titled("PlaybackTime")[:, 0]
    xyzw = table.titled(*(f"UnitQuaternion.{part}" for part in "xyzw"))
    table.refuse(abs(np.linalg.norm(xyzw, axis=1) - 1) > 0.05, "this is not a unit quaternion")
    written = table.texts(table.index("Timestamp"))
    try:
        stamps = np.array(written, "datetime64[ms]")
    except ValueError:
        raise InputError(f"{table.path}: a Timestamp is not like 2016-11-17 05:05:02.857") from None
    clock_s = (stamps - stamps[0]) / np.timedelta64(1, "s")
    table.refuse(np.isnan(clock_s), "the Timestamp is missing")
    table.check_jumps(clock_s)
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
    table.check_remarks()
    vectors = table.columns(range(5, 8), "view vector")
    table.refuse(abs(np.linalg.norm(vectors, axis=1) - 1) > 0.05, "this is not a unit view vector")
    angles_rad = np.pad(looking_along(vectors @ FROM_UNITY.T), ((0, 0), (0, 1)))
    viewer, _, video = table.path.stem.rpartition("_")
    labels = {"viewer": f"nasrabadi-{viewer}", "video": f"nasrabadi-{video}"}
    return from_samples(table.times_s(), angles_rad, "nasrabadi", **labels)


def read_david(table: Table) -> list[HeadTrace]:
    """All the observers of one video, as places in the picture, with no roll."""
    _refuse_eye_fixations(table)
    index, across, down = (table.column(table.matching(name)[0], name) for name in DAVID_TITLES)
    start_ms = table.column(next(iter(table.matching(".*timestamp")), 3), "start timestamp")
    table.refuse((abs(across - 0.5) > 0.5) | (abs(down - 0.5) > 0.5), "a place is outside 0 to 1")
    is_first = np.append(True, index[1:] == 0)
    table.refuse(~is_first & (np.diff(start_ms, prepend=0) <= 0), "the time does not rise")
    table.refuse(is_first & np.append(is_first[1:], True), "an observer has only one row")
    table.check_jumps(start_ms / 1e3)
    angles_rad = np.column_stack([(across - 0.5) * 2, 0.5 - down, np.zeros_like(down)]) * np.pi
    video = "david-" + table.path.stem.removesuffix("_fixations")
    observers = np.split(np.arange(len(index)), np.flatnonzero(is_first)[1:])
    return [
        HeadTrace(start_ms[rows] / 1e3, angles_rad[rows], "david", None, f"david-{number}", video)
        for number, rows in enumerate(observers, 1)
    ]


def _refuse_eye_fixations(table: Table) -> None:
    """They have the same columns. A head's rows all last equally long, and fixations do not."""
    durations = table.titled("duration") if table.has("duration") else np.ones(1)
    is_uneven = np.mean(durations == np.median(durations)) < 0.75
    if is_uneven or "HE" in table.path.absolute().parts[-4:-1]:
        raise NotATraceError(
            f"{table.path} holds David 2018's eye fixations, and not heads. Use the files in "
            "H/Scanpaths."
        )


def read_jin(table: Table) -> HeadTrace:
    """NetLLM's copy of Jin2022. Viewers watched nine videos of 60 s on one clock."""
    table.check_remarks("deg")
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
