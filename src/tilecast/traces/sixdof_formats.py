"""The formats of traces with positions. docs/sixdof.md describes each."""

import csv
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from tilecast.arrays import Floats
from tilecast.errors import InputError
from tilecast.traces.axes import FROM_OPENXR, FROM_UNITY, angles_from
from tilecast.traces.head import HeadTrace, from_samples
from tilecast.traces.table import Table

QUESTSET_MARK, EYENAVGS_MARK, CWI_MARK = "HeadOrientationW", "GazeQW", "HMDPX"
SCENE_SETTINGS = "scene_setting.csv"
CWI_FRAME_RATE, CWI_LOOP_FRAMES = 30, 150
CWI_MOST_SKIPPED = 3


def read_questset(table: Table) -> HeadTrace:
    def places_m(device: str) -> Floats:
        return table.titled(*(f"{device}Pos{axis}" for axis in "XYZ")) @ FROM_OPENXR.T

    has_hands = table.has("LeftTouchPosX")
    hands_m = np.stack([places_m("LeftTouch"), places_m("RightTouch")], 1) if has_hands else None
    path = table.path.absolute()
    # The full set has a folder for each user, and names each file after the user and the game.
    viewer = path.parent.name if path.stem.startswith(path.parent.name) else path.stem
    return from_samples(
        _rising(table, table.titled("time")[:, 0]),
        angles_from(FROM_OPENXR, _turns(table, "HeadOrientation")),
        "questset",
        positions_m=places_m("Head"),
        controllers_m=hands_m,
        viewer=f"questset-{viewer}",
        video="questset",
    )


def read_eyenavgs(table: Table) -> HeadTrace:
    """The head is between the eyes. A scene's own world is tilted and scaled, which is undone."""
    viewer, _, scene = table.path.stem.partition("_")
    level, scale = _scene_setting(table.path, scene)
    eyes = table.titled("ViewIndex")[:, 0]
    table.refuse(eyes != np.arange(len(eyes)) % 2, "the rows are not left and right eye in turn")
    clock = "timestep" if table.has("timestep") else "Timestamp"
    times_s = _rising(table, table.titled(clock)[:, 0] / 1e3)
    left, right = slice(0, len(eyes) // 2 * 2, 2), slice(1, None, 2)
    places = table.titled(*(f"Position{axis}" for axis in "XYZ"))
    return from_samples(
        times_s[left],
        angles_from(FROM_OPENXR, level * _turns(table, "Quaternion")[left]),
        "eyenavgs",
        positions_m=level.apply(places[left] + places[right]) @ FROM_OPENXR.T / (2 * scale),
        viewer=f"eyenavgs-{viewer}",
        video=f"eyenavgs-{scene}",
    )


def _scene_setting(trace: Path, scene: str) -> tuple[Rotation, float]:
    places = (folder / SCENE_SETTINGS for folder in trace.absolute().parents[:3])
    if (path := next(filter(Path.is_file, places), None)) is None:
        raise InputError(
            f"{trace} needs EyeNavGS's {SCENE_SETTINGS} above it, for its up and scale"
        )
    try:
        rows = csv.reader(path.read_text("utf-8-sig", "replace").splitlines())
        _, xyzw, scale = next(row[:3] for row in rows if row[:1] == [scene])
        if not 0 < float(scale) < np.inf:
            raise ValueError
        return Rotation.from_quat([float(v) for v in xyzw.replace(",", " ").split()]), float(scale)
    except (StopIteration, ValueError, csv.Error):
        raise InputError(f'{path} has no quaternion and scale for the scene "{scene}"') from None


def read_cwi(table: Table) -> list[HeadTrace]:
    """It has no clock. The point cloud's frame is one, though it loops, and skips under load."""
    frames, counts = table.titled("FrameNumber", "ViewFrame").T
    places_m = table.titled(*(f"HMDP{axis}" for axis in "XYZ")) @ FROM_UNITY.T
    turns = Rotation.from_euler("YXZ", table.titled("HMDRY", "HMDRX", "HMDRZ"), degrees=True)
    angles_rad = angles_from(FROM_UNITY, turns)
    viewers, clouds = (table.texts(table.index(title)) for title in ("Participant", "Dataset"))
    steps = np.diff(frames, prepend=frames[0]) % CWI_LOOP_FRAMES
    # Where the figure starts again from mid-loop, the viewer has moved, for an unknown time.
    has_restarted = (np.diff(frames) < 0) & (steps[1:] > CWI_MOST_SKIPPED)
    is_first = np.append(True, (np.diff(counts) <= 0) | has_restarted)
    table.refuse(is_first & np.append(is_first[1:], True), "a viewing has only one row")
    return [
        from_samples(
            (steps[rows].cumsum() - steps[rows[0]]) / CWI_FRAME_RATE,
            angles_rad[rows],
            "cwi",
            positions_m=places_m[rows],
            viewer=f"cwi-{viewers[rows[0]].partition('_')[0]}",
            video=f"cwi-{clouds[rows[0]]}",
        )
        for rows in np.split(np.arange(len(frames)), np.flatnonzero(is_first)[1:])
    ]


def _turns(table: Table, prefix: str) -> Rotation:
    xyzw = table.titled(*(prefix + part for part in "XYZW"))
    table.refuse(abs(np.linalg.norm(xyzw, axis=1) - 1) > 0.05, "this is not a unit quaternion")
    return Rotation.from_quat(xyzw)


def _rising(table: Table, times_s: Floats) -> Floats:
    table.check_times(times_s)
    if len(np.unique(times_s)) < 4:
        raise InputError(f"{table.path} has too few rows")
    return times_s
