"""How a video's frames are divided into segments."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tilecast.arrays import Floats

INSTANT_S = 1e-9  # times that differ by rounding alone are the same


@dataclass(frozen=True, slots=True)
class Timeline:
    """Counted in whole frames, so that 29.97 fps does not drift. The last segment may be short."""

    frame_rate: Fraction
    segment_frames: int
    frames: int

    @property
    def segments(self) -> int:
        return -(-self.frames // self.segment_frames)

    @property
    def duration_s(self) -> float:
        return self.seconds(self.frames)

    @property
    def segment_s(self) -> float:
        return self.seconds(self.segment_frames)

    @property
    def frame_ticks(self) -> int:
        """The length of a frame in the time unit of the MPD and the MP4 files."""
        return 1000 if self.frame_rate.denominator == 1 else self.frame_rate.denominator

    @property
    def timescale(self) -> int:
        return int(self.frame_rate * self.frame_ticks)

    def seconds(self, frames: int) -> float:
        return frames * self.frame_rate.denominator / self.frame_rate.numerator

    def frames_of(self, segment: int) -> range:
        first = segment * self.segment_frames
        return range(first, min(first + self.segment_frames, self.frames))

    def start_s(self, segment: int) -> float:
        return self.seconds(segment * self.segment_frames)

    def length_s(self, segment: int) -> float:
        return self.seconds(len(self.frames_of(segment)))

    def frame_times_s(self, segment: int) -> Floats:
        return np.array(self.frames_of(segment)) / float(self.frame_rate)
