"""A segment as it was on screen, decoded from what a run received."""

import struct
from collections.abc import Iterator, Sequence

import av
import numpy as np

from tilecast.arrays import Floats
from tilecast.client.metrics.run_folder import Shown
from tilecast.dash.recipe import Recipe
from tilecast.encoding.codec import decode
from tilecast.encoding.pictures import Pictures
from tilecast.errors import InputError
from tilecast.sphere.viewport import Viewport


def stitched(shown: Sequence[Shown], recipe: Recipe, frames: int) -> Pictures:
    """The segment's first `frames`. What no stream covers is left blank."""
    screen = Pictures.blank(frames, *recipe.size)
    for each in (each for each in shown if each.from_frame < frames):
        for number, picture in zip(range(frames), decoded(each, recipe), strict=False):
            if number >= each.from_frame:
                screen.paste(number, each.stream.region, picture)
    return screen


def decoded(shown: Shown, recipe: Recipe) -> Iterator[av.VideoFrame]:
    """A session checks only the size of each file, so damage first shows here."""
    region = shown.stream.region
    try:
        yield from decode(shown.coded, recipe.timeline, region.width, region.height)
    except (ValueError, LookupError, struct.error, av.FFmpegError):
        raise InputError(
            f"the run's stream {shown.stream.id} can't be decoded, since a file of its package "
            "was damaged. Prepare the package with --overwrite, and play it again."
        ) from None


def visible(
    shown: Sequence[Shown], recipe: Recipe, angles_rad: Floats, view: Viewport
) -> list[Shown]:
    """Those that need decoding. The margin is for the pixels that interpolation reads."""
    tiling = recipe.tiling
    wider = view.widened(1 + 3 * max(360 / recipe.size[0], 180 / recipe.size[1]))
    seen = tiling.by_tile(wider.coverage(angles_rad, tiling.pieces).sum(axis=0))
    needed = []
    for each in reversed(shown):
        place = tiling.within(each.stream.region)
        if np.any(seen[place]):
            needed.append(each)
        if each.from_frame == 0:
            seen[place] = 0  # it hides all that lies under it
    return needed[::-1]
