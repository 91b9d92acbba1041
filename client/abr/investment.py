"""What a shared key frame is worth to `expected`, over all the segments that it may serve."""

import math
from functools import lru_cache

import numpy as np

from tilecast.arrays import Bools, Floats, Ints
from tilecast.client.player.outlook import Outlook
from tilecast.jit import compiled
from tilecast.sphere.tiling import Tiling
from tilecast.sphere.viewport import Viewport

PAYBACK_S = 10.0  # a use this far ahead counts 1/e as much, since the key frame could come later
LEAST_CHANCE = 1e-3  # of being in view, so that an idle link fetches every key frame
LARGEST_SHARE = 1 / 6  # of the viewport; a larger tile is seldom in view by more
PART_IN_VIEW = 0.75  # of a tile that is seen at all


def appraise_keys(
    outlook: Outlook, own_bytes: Ints, at_hand: Bools, sharpness: float, price: float
) -> tuple[Floats, Floats]:
    """Each key frame's gain, and its time on the link. Shapes: [segments, tiles, levels].

    `own_bytes` are the sizes without key frames. `price` is the distortion that a byte is worth.
    """
    assert outlook.keys
    usual = _usual_shares(outlook.grid, outlook.view)
    gain = _key_gains(
        *(own_bytes, outlook.mse, *outlook.keys, at_hand, usual),
        *(outlook.starts_s, outlook.edges_s, outlook.shares, sharpness, price),
    )
    return gain, outlook.keys.missing_bytes * (8 / outlook.rate_bps)


@lru_cache(maxsize=16)
def _usual_shares(tiling: Tiling, view: Viewport) -> Floats:
    """Each tile's usual share of the viewport, while it is in view."""
    half_width, half_height = np.radians([view.width_deg, view.height_deg]) / 2
    viewport = 4 * math.asin(math.sin(half_width) * math.sin(half_height))
    shares = tiling.by_tile(tiling.pieces.solid_angles()) / viewport
    return PART_IN_VIEW * np.minimum(shares, LARGEST_SHARE)


@compiled()
def _key_gains(
    own_bytes: Ints,
    mse: Floats,
    levels: Ints,
    missing_bytes: Ints,
    still_mse: Floats,
    until_s: Floats,
    at_hand: Bools,
    usual: Floats,
    starts_s: Floats,
    edges_s: Floats,
    shares: Floats,
    sharpness: float,
    price: float,
) -> Floats:
    """The distortion that each key frame would remove, counting the bytes that it saves later.

    It is the seconds for which the tile will be in view, times what the key frame saves in each.
    The gain stands in the first segment that has yet to start and could use the key frame.
    """
    segments, tiles = at_hand.shape
    gain = np.zeros(missing_bytes.shape)
    discounts = np.exp(-np.maximum(edges_s, 0.0) / PAYBACK_S)
    for tile in range(tiles):
        first, weight = 0, usual[tile] ** sharpness
        while first < segments:
            stop = unserved = first
            while stop < segments and until_s[stop, tile] == until_s[first, tile]:
                unserved += unserved == stop and at_hand[stop, tile]
                stop += 1
            due, first = min(max(first, 1), stop - 1), stop
            if not missing_bytes[due, tile].any():
                continue
            times_s = max(starts_s[unserved], 0.0), until_s[due, tile]
            viewed_s = _viewed_s(shares[:, tile], usual[tile], discounts, times_s)
            for segment in range(due, stop):
                price_s = price / (starts_s[segment + 1] - starts_s[segment])
                costs = weight * mse[segment, tile, :-1] + price_s * own_bytes[segment, tile]
                without = weight * mse[segment, tile, -1]
                for quality, level in enumerate(levels):
                    if not missing_bytes[segment, tile, level]:
                        without = min(without, costs[quality])
                for level in range(missing_bytes.shape[2]):
                    least = weight * still_mse[segment, tile, level]
                    for quality in range(len(levels)):
                        if levels[quality] == level:
                            least = min(least, costs[quality])
                    if missing_bytes[segment, tile, level] and least < without:
                        gain[due, tile, level] += viewed_s * (without - least) / (stop - due)
    return gain


@compiled()
def _viewed_s(
    shares: Floats, usual: float, discounts: Floats, times_s: tuple[float, float]
) -> float:
    """The discounted time for which a tile will be in view, between two times."""
    most, least, total = math.exp(-times_s[0] / PAYBACK_S), math.exp(-times_s[1] / PAYBACK_S), 0.0
    for slot, share in enumerate(shares):
        within = min(discounts[slot], most) - max(discounts[slot + 1], least)
        total += max(within, 0.0) * (min(share / usual, 1.0) + LEAST_CHANCE)
    return PAYBACK_S * total
