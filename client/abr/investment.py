"""What a shared key frame is worth to `expected`, over all the segments that it may serve."""

import math
import os
from functools import lru_cache

import numpy as np

from tilecast.arrays import Bools, Floats, Ints
from tilecast.jit import compiled
from tilecast.solvers.deadlines import pack
from tilecast.sphere.tiling import Tiling
from tilecast.sphere.viewport import Viewport

P = np.array(
    [
        float(os.environ.get(k, v))
        for k, v in dict(TAU=10, LINK=0.8, INVIEW=0.75, ONLY=0, LONG=30, FAR=0.0, PEN=1.0).items()
    ]
)


@lru_cache(maxsize=16)
def usual_shares(tiling: Tiling, view: Viewport) -> Floats:
    """Each tile's usual share of the viewport while it is in view."""
    half_width, half_height = np.radians([view.width_deg, view.height_deg]) / 2
    viewport = 4 * math.asin(math.sin(half_width) * math.sin(half_height))
    return P[2] * np.minimum(tiling.by_tile(tiling.pieces.solid_angles()), viewport / 6) / viewport


@compiled()
def appraise_keys(
    size_bytes: Ints,
    mse: Floats,
    levels: Ints,
    missing_bytes: Ints,
    still_mse: Floats,
    until_s: Floats,
    at_hand: Bools,
    seen: Floats,
    usual: Floats,
    weights: Floats,
    starts_s: Floats,
    edges_s: Floats,
    shares: Floats,
    bytes_per_s: float,
    p: Floats,
) -> tuple[Floats, Floats]:
    segments, tiles, qualities = size_bytes.shape
    own_s = np.empty(size_bytes.shape)
    for segment in range(segments):
        for tile in range(tiles):
            for quality in range(qualities):
                own = (
                    size_bytes[segment, tile, quality]
                    - missing_bytes[segment, tile, levels[quality]]
                )
                own_s[segment, tile, quality] = own / bytes_per_s
    row = min(1, segments - 1)
    length_s = starts_s[row + 1] - starts_s[row]
    removed = np.empty((1, tiles, qualities))
    for tile in range(tiles):
        for quality in range(qualities):
            removed[0, tile, quality] = seen[row, tile] * (
                mse[row, tile, -1] - mse[row, tile, quality]
            )
    price = pack(
        removed, own_s[row : row + 1], np.array([p[1] * length_s]), np.zeros((1, tiles), np.bool_)
    )[2]

    gain, cost_s = np.zeros(missing_bytes.shape), np.ones(missing_bytes.shape)
    for tile in range(tiles):
        first = 0
        while first < segments:
            stop = first + 1
            while stop < segments and until_s[stop, tile] == until_s[first, tile]:
                stop += 1
            due, begin = min(max(first, 1), stop - 1), first
            while begin < stop and at_hand[begin, tile]:
                begin += 1
            from_s, to_s = max(starts_s[begin], 0.0), until_s[first, tile]
            uses = long_uses = 0.0
            for slot in range(len(shares)):
                a, b = max(edges_s[slot], from_s), min(edges_s[slot + 1], to_s)
                if a < b:
                    chance = min(1.0, shares[slot, tile] / usual[tile]) + 1e-3
                    if slot == len(shares) - 1:
                        chance += p[5] * usual[tile] * 10
                    uses += chance * p[0] * (math.exp(-a / p[0]) - math.exp(-b / p[0]))
                    long_uses += chance * p[4] * (math.exp(-a / p[4]) - math.exp(-b / p[4]))
            best, most = -1, -np.inf
            for level in range(missing_bytes.shape[2]):
                if not missing_bytes[due, tile, level]:
                    continue
                saved = 0.0
                for segment in range(due, stop):
                    without = weights[tile] * mse[segment, tile, -1]
                    with_it = weights[tile] * still_mse[segment, tile, level]
                    for quality in range(qualities):
                        total = (
                            weights[tile] * mse[segment, tile, quality]
                            + price * own_s[segment, tile, quality] / length_s
                        )
                        if levels[quality] == level:
                            with_it = min(with_it, total)
                        elif not missing_bytes[segment, tile, levels[quality]]:
                            without = min(without, total)
                    saved += max(without - with_it, 0.0) / (stop - due)
                gain[due, tile, level] = uses * saved
                cost_s[due, tile, level] = missing_bytes[due, tile, level] / bytes_per_s
                net = long_uses * saved - price * cost_s[due, tile, level]
                if net > most:
                    best, most = level, net
            if p[3]:
                for level in range(missing_bytes.shape[2]):
                    if level > best or (level < best and p[3] > 1):
                        gain[due, tile, level] = 0
            first = stop
    return gain, cost_s
