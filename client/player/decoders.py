"""The pool of decoders, and the queue of segments that wait for one.

A decoder takes one stream's segment from the queue and decodes it from its first frame, as fast as
it can. The pictures are kept in memory until they are shown. Earlier segments go first. Within a
segment the fallback goes first, and then the tiles in the order of their arrival. Only the segment
that is playing and the next one are decoded.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tilecast.arrays import Floats
from tilecast.client.headset import pool
from tilecast.client.headset.costs import BYTES_PER_PIXEL, Headset
from tilecast.client.player.index import Media, SegmentIndex


class Decoding(NamedTuple):
    """What it took to decode one segment. The peaks are of the time while that went on."""

    work_s: float
    peak_decoders: int
    peak_picture_bytes: float


class Decoders:
    """Arrivals are only noted. The pool catches up with the clock when it is asked something."""

    def __init__(self, headset: Headset, index: SegmentIndex, first: int) -> None:
        self._headset, self._regions = headset, len(index.ladders)
        self._timeline = timeline = index.manifest.timeline
        fallback_bytes = 0.0
        if index.fallback_bytes is not None:
            fallback_bytes = headset.held_bytes(index.manifest.fallback, timeline.segment_frames)
        memory = float(headset.memory_bytes), fallback_bytes
        self._pool = pool.Pool(
            headset.decoders, *memory, headset.switch_s, timeline.seconds(1), first
        )
        self._frames = [len(timeline.frames_of(each)) for each in range(timeline.segments)]
        self._segments = np.zeros(timeline.segments, pool.SEGMENT)
        self._segments["frames"] = self._frames
        self._segments[["start_s", "end_s", "fallback_ready_s"]] = math.inf
        self._jobs = np.zeros(0, pool.JOB)
        self._arrived: list[tuple[Any, ...]] = []
        self._clock_s = 0.0
        self.next_s = math.inf  # when the next job begins, as the last `advance` found

    def add(self, media: Media, number: int, size_bytes: int, now_s: float) -> None:
        """`number` is what `shown` will call it."""
        segment, region, quality, stream = media
        pixels, region = stream.pixels, pool.FALLBACK if region is None else region
        work_s = self._headset.decode_s(self._timeline, self._frames[segment], pixels, size_bytes)
        self._arrived.append(
            (segment, region, quality, number, 0, now_s, work_s, BYTES_PER_PIXEL * pixels, 0, 0, 0)
        )

    def advance(self, now_s: float, up_to: int = 1 << 30) -> None:
        """Begin all that the decoders would have begun by a time, of the segments up to one."""
        if self._arrived:
            jobs, self._jobs = self._jobs, np.empty(len(self._jobs) + len(self._arrived), pool.JOB)
            self._jobs[: len(jobs)], self._jobs[len(jobs) :] = jobs, self._arrived
            self._arrived.clear()
        self._clock_s, self.next_s = pool.run(
            self._jobs, self._segments, self._pool, self._clock_s, now_s, up_to
        )

    def ready_s(self, segment: int) -> float:
        """The earliest time at which a segment can start with no hole. Infinite if not known."""
        state, jobs = self._segments[segment], self._jobs
        tiles_s, fallback_s = float(state["tiles_ready_s"]), float(state["fallback_ready_s"])
        ready_s = min(fallback_s, tiles_s if state["regions"] == self._regions else math.inf)
        if segment != self._pool.first_segment:
            return ready_s
        # The first segment waits for all of its tiles.
        is_waiting = ((jobs["segment"] == segment) & (jobs["state"] == pool.WAITING)).any()
        return math.inf if is_waiting else max(ready_s, tiles_s)

    def plays(self, segment: int, start_s: float, end_s: float) -> None:
        state = self._segments[segment]
        state["start_s"], state["end_s"] = start_s, end_s

    def backlog_s(self, first: int, stop: int, now_s: float) -> Floats:
        """The work that the decoders have left, up to and with each of these segments."""
        self.advance(now_s)
        return pool.backlog_s(self._jobs, first, stop, now_s)

    def shown(self, segment: int) -> list[list[int]]:
        """Each shown stream's number, and its first frame. A later one covers an earlier one."""
        self.advance(math.inf, up_to=segment)
        frame_s = self._pool.frame_s
        return pool.shown(self._jobs, self._segments, segment, self._regions, frame_s).tolist()

    def decoding(self, segment: int) -> Decoding:
        state = self._segments[segment]
        return Decoding(
            float(state["work_s"]), int(state["peak_decoders"]), float(state["peak_bytes"])
        )

    def forget(self, segment: int) -> None:
        """The segment has played."""
        self._jobs = self._jobs[: pool.drop_played(self._jobs, segment)]
