"""What a stream's initialisation segment tells a player: its level, and whether it is a sphere.

The encoder's own initialisation segments are kept unchanged, under their own names. A resumed
`prepare` checks new segments against them, and a cache may keep them for ever.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from tilecast.dash import mp4
from tilecast.dash.levels import AT_FITTING_LEVEL
from tilecast.dash.manifest import Manifest, Representation


def signalled_path(manifest: Manifest, stream: Representation) -> str:
    """A tile and a whole picture of the same size get different files, as only one is a sphere."""
    kind = "whole" if stream.region == manifest.tiling.picture else "tile"
    return stream.initialization.replace("init-", f"init-{kind}-")


def signalled(
    manifest: Manifest, read: Callable[[str], bytes]
) -> tuple[Manifest, dict[str, bytes]]:
    """The manifest for players, and its new initialisation files. Bandwidths must be known."""
    sharing = defaultdict(list)
    for each in manifest:
        sharing[signalled_path(manifest, each)].append(each)
    files, codecs = {}, {}
    for path, streams in sharing.items():
        fastest = max(streams, key=lambda each: each.bandwidth_bps)
        encoded = read(fastest.initialization)
        kind, record = mp4.configuration(encoded)
        record, codecs[path] = AT_FITTING_LEVEL[kind](record, fastest.bandwidth_bps)
        boxes = b""
        if fastest.region == manifest.tiling.picture:
            boxes = mp4.spherical_boxes() + mp4.pixel_aspect_box(*fastest.sar.as_integer_ratio())
        files[path] = mp4.with_configuration(encoded, record, boxes)

    def for_players(stream: Representation) -> Representation:
        path = signalled_path(manifest, stream)
        return replace(stream, initialization=path, codecs=codecs[path])

    return manifest.with_each(for_players), files
