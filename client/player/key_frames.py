"""The shared key frames that the player has asked for, and what they let it show."""

import math
from typing import NamedTuple

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.client.player.index import Media, SegmentIndex
from tilecast.client.player.key_index import NO_KEY
from tilecast.client.player.outlook import KeyOutlook
from tilecast.dash.timeline import INSTANT_S


class Stills(NamedTuple):
    """Key frames that show in place of missing tiles. A later one covers an earlier one."""

    numbers: Ints
    regions: Ints
    levels: Ints
    from_frames: Ints


class KeyFrames:
    """A key frame is kept once it has arrived, since it is far smaller than a decoded picture."""

    def __init__(self, index: SegmentIndex) -> None:
        assert index.keys
        self._index, self._keys = index, index.keys
        count = len(index.keys.size_bytes)
        self.is_asked = np.arange(count) == count - 1
        self.is_held = self.is_asked.copy()
        self.lost: set[int] = set()
        self._missing_bytes = index.keys.size_bytes.copy()
        self._shows_s = np.full(count, math.inf)  # from when it can be on screen
        self._is_promised = np.zeros(count, bool)  # asked for, and not lost

    def number(self, media: Media) -> int:
        return self._keys.number(media.stream, media.segment)

    def of_entry(self, segment: int, region: int, quality: int) -> int:
        """The key frame that a plan's entry needs, or asks for alone."""
        levels = self._keys.levels
        level = levels.item(quality) if quality < len(levels) else quality - len(levels) - 1
        return self._keys.by_level.item(segment, region, level)

    def missing_bytes(self, segment: int, region: int, quality: int) -> int:
        return self._missing_bytes.item(self.of_entry(segment, region, quality))

    def ask(self, number: int) -> None:
        self.is_asked[number] = self._is_promised[number] = True
        self._missing_bytes[number] = 0

    def add(self, number: int, shows_s: float) -> None:
        self.is_held[number], self._shows_s[number] = True, shows_s

    def lose(self, number: int) -> None:
        self.lost.add(number)
        self._is_promised[number] = False

    def usable(self, segment: int, region: int, quality: int) -> int:
        """The nearest quality whose key frame is not lost, a worse one first. Or else this one."""
        needed = self._keys.by_level[segment, region, self._keys.levels].tolist()
        nearest = *range(quality, len(needed)), *reversed(range(quality))
        return next((each for each in nearest if needed[each] not in self.lost), quality)

    def tables(self, first: int, stop: int) -> tuple[Ints, Floats]:
        """The index's sizes and distortions as they stand now.

        A size includes a key frame that is yet to be asked for. A missing tile's distortion is that
        of the fallback or of a still, whichever is less.
        """
        index, keys = self._index, self._keys
        numbers, mse = keys.by_level[first:stop], index.mse[first:stop].copy()
        missing_bytes = self._missing_bytes[numbers]
        size_bytes = index.size_bytes[first:stop] + missing_bytes.take(keys.levels, axis=2)
        if index.fallback_bytes is not None:
            is_promised = self._is_promised[numbers]
            stills = keys.still_mse[first:stop].min(axis=2, where=is_promised, initial=math.inf)
            np.minimum(mse[..., -1], stills, out=mse[..., -1])
        size_bytes.flags.writeable = mse.flags.writeable = False
        return size_bytes, mse

    def outlook(self, first: int, stop: int, position_s: float) -> KeyOutlook:
        keys, rows = self._keys, slice(first, stop)
        missing_bytes = self._missing_bytes[keys.by_level[rows]]
        until_s = keys.ends_s[rows] - position_s
        return KeyOutlook(keys.levels.copy(), missing_bytes, keys.still_mse[rows].copy(), until_s)

    def stills(self, segment: int, start_s: float, regions: Ints) -> Stills:
        """For these regions, the key frames that came in time and are better than the fallback."""
        keys, timeline = self._keys, self._index.manifest.timeline
        numbers, mse = keys.by_level[segment, regions], keys.still_mse[segment, regions]
        late_s = np.maximum(self._shows_s[numbers] - start_s - INSTANT_S, 0)
        from_frames = np.ceil(late_s * float(timeline.frame_rate))
        fallback_mse = self._index.mse[segment, regions, -1:]
        least_mse = mse.min(axis=1, where=from_frames == 0, initial=math.inf, keepdims=True)
        is_shown = (from_frames < len(timeline.frames_of(segment))) & (numbers != NO_KEY)
        rows, levels = np.nonzero(is_shown & (mse < fallback_mse) & (mse <= least_mse))
        order = np.argsort(-mse[rows, levels], kind="stable")
        place = rows[order], levels[order]
        return Stills(numbers[place], regions[place[0]], place[1], from_frames[place].astype(int))
