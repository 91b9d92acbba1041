"""A segment as it was on screen, decoded from what a run received."""

from collections.abc import Sequence

import numpy as np

from tilecast.arrays import Floats
from tilecast.client.metrics.run_folder import Shown
from tilecast.dash.recipe import Recipe
from tilecast.encoding.codec import decode
from tilecast.encoding.pictures import Pictures
from tilecast.sphere.viewport import Viewport


def stitched(shown: Sequence[Shown], recipe: Recipe, frames: int) -> Pictures:
    """The segment's first `frames`. What no stream covers is left blank."""
    screen = Pictures.blank(frames, *recipe.size)
    for each in (each for each in shown if each.from_frame < frames):
        region = each.stream.region
        pictures = decode(each.coded, recipe.timeline, region.width, region.height)
        for number, picture in zip(range(frames), pictures, strict=False):
            if number >= each.from_frame:
                screen.paste(number, region, picture)
    return screen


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
