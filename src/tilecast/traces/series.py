"""Head traces with a series in each row, as E3PO and 360VidStr write them."""

from contextlib import suppress

import numpy as np

from tilecast.arrays import Floats
from tilecast.errors import InputError
from tilecast.sphere.orientation import wrap
from tilecast.traces.head import HeadTrace
from tilecast.traces.layout import Row
from tilecast.traces.table import Table

_YEAR_2001_S = 1e9  # in Unix time
_WIDEST_TABLE = 8  # of the formats that have a sample in each row
_UNSTATED_AXES = (
    "360VidStr does not say which way its angles point. Yaw 0 is taken as the centre of the "
    "picture, with yaw growing to the right and pitch growing upwards."
)


def is_series(table: Table) -> bool:
    """Whether the first row is a clock. A short row may rise by chance, but not evenly."""
    with suppress(InputError):
        steps = np.diff(table.across(table.rows[0], "time"))
        if len(steps) > 3 and len(table.rows) > 1:
            is_even = np.allclose(steps, steps[0], rtol=0.01)
            return bool(np.mean(steps > 0) > 0.9 and (table.width > _WIDEST_TABLE or is_even))
    return False


def read_series(table: Table) -> list[HeadTrace]:
    """A row of times, then for each viewer a row of pitch and a row of yaw, in radians."""
    clock, *rows = table.rows
    times = table.across(clock, "time")
    if len(rows) % 2:
        raise table.error(rows[-1], "this row of pitch has no row of yaw below it")
    if (is_stuck := np.diff(times) <= 0).any():
        raise table.error(clock, f"time number {is_stuck.argmax() + 2} does not rise")
    is_e3po = times[0] > 1e3 * _YEAR_2001_S or np.median(np.diff(times)) > 1
    table.check_remarks("rad", *["ms"] * bool(is_e3po))
    times_s = (times - times[0] if is_e3po or times[0] > _YEAR_2001_S else times) / (
        1e3 if is_e3po else 1
    )
    table.only(np.zeros(len(times), int)).check_jumps(times_s)
    format = "e3po" if is_e3po else "360vidstr"
    video = f"{format}-{table.path.stem}"
    heads = []
    for number, (pitches, yaws) in enumerate(zip(rows[::2], rows[1::2], strict=True), 1):
        angles_rad = _angles_rad(table, pitches, yaws)
        if is_e3po:  # its renderer looks at the centre at yaw 0, and down at a positive pitch
            angles_rad[:, 1] *= -1
        heads.append(
            HeadTrace(
                times_s[: len(angles_rad)],
                angles_rad,
                format,
                viewer=f"{video}-{number}",  # nothing says who is the same in another file
                video=video,
                notes=() if is_e3po else (_UNSTATED_AXES,),
            )
        )
    return heads


def _angles_rad(table: Table, pitches: Row, yaws: Row) -> Floats:
    pitch, yaw = table.across(pitches, "pitch"), table.across(yaws, "yaw")
    if len(yaw) != len(pitch) or len(yaw) < 2:
        cause = f"there are {len(yaw)} yaws for {len(pitch)} pitches. Give two or more of each."
        raise table.error(yaws, cause)
    for row, angles, most_rad in ((pitches, pitch, np.pi / 2), (yaws, yaw, 2 * np.pi)):
        if (largest := np.abs(angles).max()) > most_rad + 1e-3:
            cause = f"{largest:g} is too large. Give a row of pitch, then one of yaw, in radians."
            raise table.error(row, cause)
    return np.column_stack([wrap(yaw), pitch, np.zeros_like(yaw)])
