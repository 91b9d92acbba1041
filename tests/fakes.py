"""Stand-ins that let one part of the player be tested with no video and no link."""

from fractions import Fraction
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np

from tilecast.client.player.requests import Requests
from tilecast.dash.manifest import Representation
from tilecast.dash.timeline import Timeline

TILE_BYTES = np.array([[4000, 2000, 1000], [8000, 3000, 1500]])  # two tiles, three qualities
FALLBACK_BYTES = 500
NOTHING = 3  # the quality of a tile that is not there


def stream(name):
    return Representation(name, None, (16, 16), 0, f"{name}.mp4", f"{name}-$Number%05d$.m4s")


def segment_index(segments=6, has_fallback=False, base=None):
    """Segments of 1 s, all of the same sizes. `base` is a file that every tile needs."""
    manifest = SimpleNamespace(
        timeline=Timeline(Fraction(10), 10, 10 * segments),
        whole=(stream("whole-best"), stream("whole-worst")),
        **dict.fromkeys(["fallback", "spare"], stream("fallback")),
    )
    size_bytes = np.tile(TILE_BYTES, (segments, 1, 1))
    return SimpleNamespace(
        manifest=manifest,
        ladders=[[stream(f"tile{tile}-q{q}") for q in range(3)] for tile in range(2)],
        size_bytes=size_bytes,
        mse=np.tile([1.0, 4, 16, 64], (segments, 2, 1)),
        fallback_bytes=np.full(segments, FALLBACK_BYTES) if has_fallback else None,
        ladder_bps=8.0 * size_bytes.sum(axis=1),
        documents={},
        keys=None,
        dependencies=lambda media: [(base, 100)] if base else [],
    )


def requests_of(index):
    """Their link has a clock that the test sets, and carries nothing by itself."""
    link = SimpleNamespace(now_s=0.0, rtt_s=0.04, received_bytes=lambda each: each.received_bytes)
    connections = Mock(link=link, abandon=lambda each: setattr(each, "is_abandoned", True))
    return Requests(index, connections), link


def sent(requests, segment, tile, quality):
    requests.send(request := requests.for_region(segment, tile, quality))
    return request
