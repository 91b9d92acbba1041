"""Encodes a segment that depends on a shared key frame.

The encoder is given the key picture, and then the segment's frames. At a constant QP its first
packet has the same bytes whichever frames follow. So that packet is stored once, and the others are
stored as the segment.
"""

import math
from collections.abc import Sequence
from itertools import chain
from statistics import fmean

from av.video.frame import PictureType

from tilecast.dash import mp4
from tilecast.dash.manifest import Representation
from tilecast.dash.mp4 import Coded
from tilecast.dash.recipe import Codec, Recipe
from tilecast.encoding.codec import encode
from tilecast.encoding.keys import KeyPicture
from tilecast.encoding.pictures import Pictures
from tilecast.encoding.probe import Colour

# In QP steps, which were tuned on training data.
KEY_FINER = 11  # a key frame that lasts long is this much finer than its segments
SHARED_WITHIN = 5  # qualities this close share a key frame, so a player can switch between them
FIRST_FINER = 3  # the first P frame brings the key picture up to date for the whole segment
LONG_SPAN_S = 48
COARSER_PER_HALVING = 1.5  # of a span that is shorter than that
MOST_COARSER = 6

# A picture that has a shared key frame is mostly still, and suits long runs of cheap B frames.
LONG_RUNS = {"bframes": 7}
CHEAP_B_FRAMES = {"pbratio": 1.7}
MOVING_RUN = 4  # frames, as x265's presets have it where they don't adapt to motion
ADAPTIVE_PRESETS = ("medium", "slow", "slower")


def key_qps(qps: Sequence[int], codec: Codec) -> tuple[int, ...]:
    """The QP of each quality's key frames. `qps` are in order, from the best."""
    if codec == "av1":  # SVT-AV1 derives the key frame's quantiser from the stream's
        return tuple(qps)
    found: list[int] = []
    while rest := qps[len(found) :]:
        # At QP 0, x265 gives every frame that QP, so no other quality can share its key frame.
        group = [qp for qp in rest if qp <= rest[0] + SHARED_WITHIN] if rest[0] else [0]
        found += [max(math.ceil(fmean(group)) - KEY_FINER, min(rest[0], 1))] * len(group)
    return tuple(found)


def encode_dependent(
    pictures: Pictures,
    key: KeyPicture,
    stream: Representation,
    recipe: Recipe,
    colour: Colour,
    segment: int,
) -> Coded:
    assert stream.key
    timeline, ticks = recipe.timeline, recipe.timeline.frame_ticks
    halvings = math.log2(LONG_SPAN_S / (len(key.span) * timeline.segment_s))
    key_qp = stream.key.qp + round(min(COARSER_PER_HALVING * max(halvings, 0), MOST_COARSER))
    parameters = _parameters(recipe, stream.qp, key_qp)
    coded = encode(chain(key.picture, pictures), stream, recipe, colour, segment, parameters)
    first, *rest = mp4.samples_of(coded.media)
    starts_at = timeline.frames_of(key.span[0]).start * ticks
    key_ends_at, ends_at = (timeline.frames_of(s).stop * ticks for s in (key.span[-1], segment))
    key_frame, frames = first.moved(starts_at - first.decoded_at), [s.moved(-ticks) for s in rest]
    return Coded(
        coded.initialization,
        mp4.fragment([key_frame], key_ends_at, key.span.start + 1, is_sync=True),
        mp4.fragment(frames, ends_at, segment + 1, is_sync=False),
    )


def encode_independent(
    pictures: Pictures, stream: Representation, recipe: Recipe, colour: Colour, segment: int
) -> Coded:
    """A segment of the same stream that shares no key frame, because too much in it moves.

    The parameter sets state the longest run of B frames, so that setting must stay the same.
    """
    frames = list(pictures)
    if _has_fixed_runs(recipe):
        for frame in frames[MOVING_RUN::MOVING_RUN]:
            frame.pict_type = PictureType.P
    return encode(frames, stream, recipe, colour, segment, _long_runs(recipe))


def _has_fixed_runs(recipe: Recipe) -> bool:
    return recipe.codec == "hevc" and recipe.preset not in ADAPTIVE_PRESETS


def _long_runs(recipe: Recipe) -> dict[str, object]:
    if recipe.codec == "av1":
        return {}
    # The look-ahead must be longer than a run, and that of `ultrafast` is not.
    return {**LONG_RUNS, **({"rc-lookahead": 10} if _has_fixed_runs(recipe) else {})}


def _parameters(recipe: Recipe, qp: int, key_qp: int) -> dict[str, object]:
    if recipe.codec == "av1":
        return {"enable-tf": 0}  # the temporal filter would blend later frames into the key frame
    parameters = {**_long_runs(recipe), **CHEAP_B_FRAMES, "ipratio": 2 ** ((qp - key_qp) / 6)}
    if recipe.codec == "hevc":  # x265 counts a zone's frames from 1, in the order of decoding
        parameters["zones"] = f"2,2,q={max(qp - FIRST_FINER, 0)}"
    return parameters
