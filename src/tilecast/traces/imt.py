"""The raw format of IMT Atlantique's head traces (Corbillon et al., 2017)."""

import configparser
import math
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from tilecast.arrays import Floats
from tilecast.errors import InputError
from tilecast.sphere.orientation import to_angles
from tilecast.traces.head import HeadTrace, from_samples
from tilecast.traces.table import Table

_FRAME_RATES = (25, 30, 60)
# IMT's world has x at the picture's centre, y to its left and z up. Its head looks along -x.
_FROM_IMT_WORLD = Rotation.from_euler("x", math.pi)
_TO_IMT_HEAD = Rotation.from_euler("y", math.pi)


def read_imt(table: Table) -> HeadTrace:
    """Rows of `t frameId w x y z`. Playback may lag the clock, so media time is from frameId."""
    table.check_remarks()
    clock_s, frame_ids = table.times_s(), table.column(1, "frame number")
    table.refuse(np.diff(frame_ids, prepend=frame_ids[0]) < 0, "the frame number goes backwards")
    table.check_jumps(frame_ids / max(_FRAME_RATES))
    wxyz = table.columns(range(2, 6), "quaternion")
    # Until the tracker has started, x and y are 0.
    is_tracked = np.logical_or.accumulate(wxyz[:, 1:3].any(axis=1))
    is_unit = np.abs(np.linalg.norm(wxyz, axis=1) - 1) < 0.05
    table.refuse(is_tracked & ~is_unit, "the last four values are not a unit quaternion")
    if len(np.unique(frame_ids[is_tracked])) < 2:
        raise InputError(f"{table.path} has fewer than two frames with a tracked head")

    frames, first_rows = np.unique(frame_ids, return_index=True)
    shown_s = clock_s[first_rows]
    frame_rate = _frame_rate(table.path, frames, shown_s)
    # Rows that share a frame keep their spacing within it.
    ends_s = max(shown_s[-1] + 1 / frame_rate, clock_s[-1] + 1e-3)
    positions = np.interp(clock_s, [*shown_s, ends_s], [*frames, frames[-1] + 1])
    turns = Rotation.from_quat(wxyz[is_tracked], scalar_first=True)
    angles_rad = to_angles(_FROM_IMT_WORLD * turns * _TO_IMT_HEAD)
    path = table.path.absolute()
    return from_samples(
        positions[is_tracked] / frame_rate,
        angles_rad,
        "imt",
        offset_s=_offset_s(path),
        viewer=next((part for part in path.parts[::-1] if part.startswith("uid")), path.stem),
        video=path.stem.removesuffix("_0"),
    )


def _frame_rate(path: Path, frames: Floats, shown_s: Floats) -> int:
    """No file states it. The player fell behind at times, so its fastest spells tell."""
    marks_s = np.linspace(shown_s[0], shown_s[-1], max(2, round(np.ptp(shown_s) / 2)))
    rates = np.diff(np.interp(marks_s, shown_s, frames)) / np.maximum(np.diff(marks_s), 1e-9)
    fastest = float(np.percentile(rates, 90))
    for rate in _FRAME_RATES:
        if 0.8 < fastest / rate < 1.06:
            return rate
    raise InputError(
        f"{path} advances {fastest:.1f} frames a second, and IMT's videos 25, 30 or 60. "
        "Give it as a CSV in media time."
    )


def _offset_s(path: Path) -> float | None:
    """`Video/Video_0.txt` has its settings in `Video.ini`, beside it or beside its folder."""
    name, folder = path.stem.removesuffix("_0") + ".ini", path.parent
    ini = next(
        (place / name for place in (folder, folder.parent) if (place / name).is_file()), None
    )
    if ini is None:
        return None
    settings = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=";#")
    try:
        settings.read_string(ini.read_text("utf-8-sig", "replace"))
        offset_s = settings.getfloat("Video1", "startOffsetInSecond")
    except (configparser.Error, ValueError):
        offset_s = math.nan
    if not math.isfinite(offset_s):
        raise InputError(f"{ini} has no number for startOffsetInSecond under [Video1]")
    return offset_s
