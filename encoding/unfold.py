"""The FFmpeg filters that turn a source's picture into the package's ERP picture."""

from typing import Any

from tilecast.dash.recipe import AHEAD, WHOLE_SPHERE, Recipe

Stream = Any  # of ffmpeg-python, which has no types

_LEFT_EYE = {
    "tb": ("iw", "ih/2", 0, 0),
    "bt": ("iw", "ih/2", 0, "ih/2"),
    "sbs": ("iw/2", "ih", 0, 0),
    "rl": ("iw/2", "ih", "iw/2", 0),
}
_V360_NAMES = {"erp": "e", "eac": "eac", "cubemap": "c3x2"}


def unfolded(stream: Stream, recipe: Recipe) -> Stream:
    """Only the recipe sets the filters, so `score` sees the same pictures as `prepare` did.

    FFmpeg has already applied the track's rotation.
    """
    width, height = recipe.size
    if recipe.stereo in _LEFT_EYE:
        stream = stream.filter("crop", *_LEFT_EYE[recipe.stereo])
    if recipe.eye_is_turned:
        stream = stream.filter("transpose", "clock")
    if recipe.bounds != WHOLE_SPHERE:
        stream = _placed(stream, recipe)
    if recipe.projection != "erp" or recipe.front_deg != AHEAD:
        yaw, pitch, roll = ((angle + 180) % 360 - 180 for angle in recipe.front_deg)
        stream = stream.filter(
            "v360",
            input=_V360_NAMES[recipe.projection],
            output="e",
            w=width,
            h=height,
            yaw=yaw,
            pitch=pitch,
            roll=roll,
            fin_pad=round(2 * recipe.padding_px),  # it counts both edges
        )
    return _scaled(stream, width, height)


def _scaled(stream: Stream, width: int, height: int) -> Stream:
    return stream.filter("scale", width, height, flags="bicubic", out_range="limited")


def _placed(stream: Stream, recipe: Recipe) -> Stream:
    """Place a picture of part of the sphere in the whole picture, with black around it."""
    (width, height), (left, top, right, bottom) = recipe.size, recipe.bounds
    (x, part_width), (y, part_height) = _span(left, right, width), _span(top, bottom, height)
    return _scaled(stream, part_width, part_height).filter("pad", width, height, x, y)


def _span(before: float, after: float, pixels: int) -> tuple[int, int]:
    """The start and length of what lies between two margins. Both are even, for the chroma."""
    start = min(2 * round(before * pixels / 2), pixels - 2)
    return start, max(2, 2 * round((1 - after) * pixels / 2) - start)
