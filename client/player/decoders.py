"""The decoders: which of the streams that arrived reach the screen, and from which frame."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tilecast.arrays import Bools, Floats, Ints
from tilecast.client.player.index import Media, SegmentIndex
from tilecast.client.player.playback import INSTANT_S
from tilecast.client.player.requests import Request


class Shown(NamedTuple):
    request: Request
    media: Media
    from_frame: int  # within the segment


def decodable(merit: Floats, decoders: Ints | int) -> Bools:
    """The tiles that get a decoder: those with the most merit. Shapes: [..., tiles] twice."""
    return (-merit).argsort(kind="stable").argsort() < decoders


@dataclass(frozen=True, slots=True)
class Decoders:
    """Each stream that is shown holds one decoder for the whole segment."""

    for_tiles: int  # those that the fallback leaves
    speed: float  # times real time

    @property
    def lateness(self) -> float:
        """A stream decodes from its first frame. One that is t late shows from t times this."""
        return self.speed / (self.speed - 1)

    def shown(
        self,
        ended: Iterable[Request],
        index: SegmentIndex,
        segment: int,
        start_s: float,
        shares: Callable[[], Floats],
    ) -> list[Shown]:
        """In order: a later one covers an earlier one."""
        fallback: list[Shown] = []
        on_time: dict[int, Shown] = {}
        late: list[tuple[Request, Media]] = []
        for request in ended:
            if (media := request.media) is None or request.is_abandoned:
                continue
            if media.region is None:
                fallback.append(Shown(request, media, 0))
            elif request.ended_s > start_s + INSTANT_S:
                late.append((request, media))
            elif media.region not in on_time or media.quality < on_time[media.region].media.quality:
                on_time[media.region] = Shown(request, media, 0)
        shown = [on_time[region] for region in sorted(on_time)]
        if len(shown) > self.for_tiles:
            mse, (tiles, qualities) = index.mse[segment], np.array([s.media[1:3] for s in shown]).T
            merit = shares()[tiles] * (mse[tiles, -1] - mse[tiles, qualities])
            shown = [shown[each] for each in np.flatnonzero(decodable(merit, self.for_tiles))]
        if len(shown) == len(index.ladders):
            fallback = []
        timeline = index.manifest.timeline
        best = {each.media.region: each.media.quality for each in shown} if late else {}
        for request, media in late:
            frame = math.ceil(
                (request.ended_s - start_s) * self.lateness * float(timeline.frame_rate)
            )
            is_gain = media.quality < best.get(media.region, math.inf)
            if is_gain and frame < len(timeline.frames_of(segment)) and len(shown) < self.for_tiles:
                best[media.region] = media.quality
                shown.append(Shown(request, media, frame))
        return fallback + shown
