"""The headset: how many decoders it has, how long they take, and their memory."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilecast.client.headset.pool import held_frames
from tilecast.dash.manifest import Ladder, Manifest, Representation
from tilecast.dash.timeline import Timeline
from tilecast.predictors.prediction import touched
from tilecast.sphere.viewport import Viewport

UNLIMITED = sys.maxsize
BYTES_PER_PIXEL = 1.5  # 8 bits, 4:2:0

MARGIN_DEG = 30  # a turning head needs the tiles within this of its view
_USUAL_POSES_RAD = np.radians([[yaw, 0, 0] for yaw in range(0, 360, 50)])

# FFmpeg's HEVC decoder on one core of a server. benchmarks/decoders.py measures these.
SWITCH_S = 6e-6
FRAME_S = 1.2e-5
PIXEL_S = 1.3e-9
BYTE_S = 1.9e-7


@dataclass(frozen=True, slots=True)
class Headset:
    decoders: int
    memory_bytes: float  # for decoded pictures
    slowdown: float  # against the measured costs
    speed: float | None = None  # if given, every stream decodes at this many times real time

    @property
    def switch_s(self) -> float:
        return 0.0 if self.speed else self.slowdown * SWITCH_S

    def decode_s(self, timeline: Timeline, frames: Any, pixels: Any, size_bytes: Any) -> Any:
        """One decoder's time for a segment, with the switch. The values may be arrays."""
        if self.speed:
            return frames / float(timeline.frame_rate) / self.speed + 0 * size_bytes
        costs_s = SWITCH_S + frames * (FRAME_S + PIXEL_S * pixels) + BYTE_S * size_bytes
        return self.slowdown * costs_s

    def usual_decode_s(self, timeline: Timeline, stream: Representation) -> float:
        """The same, from what the manifest declares."""
        size_bytes = stream.bandwidth_bps * timeline.segment_s / 8
        return self.decode_s(timeline, timeline.segment_frames, stream.pixels, size_bytes)

    def held_bytes(self, stream: Representation, frames: int) -> float:
        """The memory that one segment's pictures take at once."""
        picture_bytes = BYTES_PER_PIXEL * stream.pixels
        return picture_bytes * held_frames(float(self.memory_bytes), picture_bytes, frames)

    def capacity(
        self, timeline: Timeline, ladders: tuple[Ladder, ...], fallback: Representation | None
    ) -> "Capacity":
        usual = [ladder[len(ladder) // 2] for ladder in ladders]
        tile_s = sum(self.usual_decode_s(timeline, each) for each in usual) / len(usual)
        frames, time_s = timeline.segment_frames, self.decoders * timeline.segment_s
        tile_bytes = sum(self.held_bytes(each[0], frames) for each in ladders) / len(ladders)
        memory_bytes = self.memory_bytes
        if fallback:
            time_s -= self.usual_decode_s(timeline, fallback)
            memory_bytes -= self.held_bytes(fallback, frames)
        by_time = min(max(0, int(time_s / tile_s)), UNLIMITED)
        lateness = 1 / max(1 - tile_s / timeline.segment_s, 0.01)
        return Capacity(by_time, max(0, int(memory_bytes / tile_bytes)), lateness)

    def needs_whole_picture(self, manifest: Manifest, view: Viewport) -> bool:
        """Whether it can decode the whole picture in real time, but not the tiles around a view."""
        timeline = manifest.timeline
        tiles = self.capacity(timeline, manifest.tiles, manifest.spare).tiles
        if tiles >= len(manifest.tiles) or not manifest.whole:
            return False
        needed = touched(_USUAL_POSES_RAD, manifest.tiling, view.widened(MARGIN_DEG)).sum(axis=1)
        # Two decoders can work on the playing segment and on the next.
        return tiles < needed.mean() and (
            self.usual_decode_s(timeline, manifest.whole[-1])
            < min(self.decoders, 2) * timeline.segment_s
        )


@dataclass(frozen=True, slots=True)
class Capacity:
    """How many tiles of usual size a headset can take for each segment, beside the fallback."""

    by_time: int
    by_memory: int
    lateness: float  # a tile that starts to decode t into its segment shows from t times this

    @property
    def tiles(self) -> int:
        return min(self.by_time, self.by_memory)
