"""What a page's sphere shows over time. `sphere.js` draws it."""

from typing import NotRequired, TypedDict


class Tiles(TypedDict):
    """How the tiles look, from one time step until the next change."""

    step: int
    labels: list[str]
    shades: list[float | None]  # from 0, the worst, to 1; None is the fallback


class Track(TypedDict):
    name: str
    changes: list[Tiles]


class Outline(TypedDict):
    name: str
    poses_deg: list[list[float]]  # yaw, pitch and roll at each step


class Picture(TypedDict):
    step: int
    url: str


class Scene(TypedDict):
    regions: tuple[tuple[int, int, int, int], ...]  # each tile's x, y, width and height
    step_s: float
    captions: list[str]  # one for each step
    legend: str
    tracks: list[Track]
    fov_deg: NotRequired[tuple[float, float]]
    outlines: NotRequired[list[Outline]]
    pictures: NotRequired[list[Picture]]
