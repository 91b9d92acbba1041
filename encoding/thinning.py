"""Leaves out the frames that are not worth their bytes. A player shows the frame before for longer.

Even a frame in which nothing changes costs some 25 bytes of headers. In a still tile, those are
most of the segment.
"""

import numpy as np

from tilecast.arrays import Pixels
from tilecast.dash import mp4
from tilecast.dash.mp4 import Coded
from tilecast.dash.recipe import Codec, Recipe
from tilecast.jit import compiled

ENTRY_BYTES = 8  # what a frame adds to the MP4's table


def thinned(
    coded: Coded, source: Pixels, decoded: Pixels, qp: int, recipe: Recipe, segment: int
) -> Coded:
    """`decoded` is changed to what will be shown. Shapes: [frames, height, width], as coded."""
    samples = mp4.samples_of(coded.media)
    in_order = sorted(samples, key=lambda each: each.shown_at)
    # The squared error that an encoder trades for one bit at this QP.
    price, left_out = 2 ** ((qp - 12) / 3), set()
    for frame, sample in list(enumerate(in_order))[1:-1]:
        if _is_disposable(sample.data, recipe.codec):
            added = _added_error(source[frame], decoded[frame], decoded[frame - 1])
            if added < price * 8 * (len(sample.data) + ENTRY_BYTES):
                decoded[frame] = decoded[frame - 1]
                left_out.add(sample.shown_at)
    ends_at = recipe.timeline.frames_of(segment).stop * recipe.timeline.frame_ticks
    kept = [each for each in samples if each.shown_at not in left_out]
    return coded._replace(media=mp4.fragment(kept, ends_at, segment + 1, is_sync=not coded.key))


def _is_disposable(sample: bytes, codec: Codec) -> bool:
    """Whether no other frame refers to it. The NAL unit's header follows its 4-byte length."""
    match codec:
        case "hevc":
            return sample[4] >> 1 == 0  # TRAIL_N
        case "h264":
            return sample[4] == 1  # a slice whose nal_ref_idc is 0
    return False


@compiled()
def _added_error(source: Pixels, own: Pixels, other: Pixels) -> int:
    """How much more squared error the other picture has."""
    total = 0
    for y in range(len(source)):
        for x in range(source.shape[1]):
            wanted = np.int32(source[y, x])
            ours, theirs = wanted - np.int32(own[y, x]), wanted - np.int32(other[y, x])
            total += int(theirs * theirs - ours * ours)
    return total
