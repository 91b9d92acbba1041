"""The index of shared key frames: which one each segment needs, and what each costs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.dash.manifest import KeyFrame, Ladder, Manifest, Representation
from tilecast.dash.sidecars import KeyRates

NO_KEY = -1  # in place of a number. Each array by key frame has one more entry, for this.


@dataclass(frozen=True, slots=True)
class KeyIndex:
    """A region has one key frame of each *level* for a segment, or none. The finest level is 0."""

    frames: list[KeyFrame]
    size_bytes: Ints  # [key frames + 1], with headers; 0 where the table was not fetched
    numbers: dict[str, Ints]  # by the id of a key stream. Shape: [segments]
    by_level: Ints  # [segments, regions, levels]
    levels: Ints  # [QPs]: the level that each quality needs
    still_mse: Floats  # [segments, regions, levels]: of the key frame shown alone
    ends_s: Floats  # [segments, regions]: the media time up to which those key frames serve

    @classmethod
    def of(
        cls, manifest: Manifest, ladders: tuple[Ladder, ...], rates: KeyRates | None, header: int
    ) -> Self:
        timeline, frames = manifest.timeline, manifest.key_frames
        numbers = {key.id: np.full(timeline.segments, NO_KEY) for key in manifest.keys}
        for number, (key, span) in enumerate(frames):
            numbers[key.id][span] = number
        keyed = next((ladder for ladder in ladders if ladder[0].key), ladders[0])
        key_qps = [each.key.qp if each.key else 0 for each in keyed]
        _, firsts, levels = np.unique(key_qps, return_index=True, return_inverse=True)
        by_level = np.full((timeline.segments, len(ladders), len(firsts)), NO_KEY)
        for region, ladder in enumerate(ladders):
            for level, quality in enumerate(firsts):
                if key := ladder[quality].key:
                    by_level[:, region, level] = numbers[key.id]
        size_bytes = rates.size_bytes + header if rates else np.zeros(len(frames), int)
        still_mse = np.full(by_level.shape, np.inf)
        if rates and keyed[0].key:
            still_mse = np.where(by_level == NO_KEY, np.inf, rates.still_mse)
        stops = np.array([*(each.span.stop for each in frames), 0])
        ends_s = np.minimum(stops[by_level[..., 0]] * timeline.segment_s, timeline.duration_s)
        return cls(frames, np.append(size_bytes, 0), numbers, by_level, levels, still_mse, ends_s)

    def number(self, stream: Representation, segment: int) -> int:
        """The key frame that a stream's segment needs."""
        return self.numbers[stream.key.id].item(segment) if stream.key else NO_KEY

    def best_share_bytes(self, segment: int, played: range) -> float:
        """The best quality's key frames, each divided among the played segments that it serves."""
        total = 0.0
        for number in set(self.by_level[segment, :, self.levels[0]].tolist()) - {NO_KEY}:
            span = self.frames[number].span
            served = min(span.stop, played.stop) - max(span.start, played.start)
            total += self.size_bytes.item(number) / served
        return total
