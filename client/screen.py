"""Which of the streams that arrived reach the screen, and from which frame."""

import math
from collections.abc import Iterable

from tilecast.client.buffer import Fetch
from tilecast.client.playback import INSTANT_S
from tilecast.client.session import Session

Showing = tuple[Fetch, int]
"""A stream, and the frame of the segment from which it shows."""


def showings(
    ended: Iterable[Fetch], segment: int, start_s: float, session: Session
) -> list[Showing]:
    """In order: a later one covers an earlier one. Each holds a decoder.

    A stream decodes from its first frame, so one that comes late must first catch up.
    """
    fallback: list[Showing] = []
    on_time: dict[int, Fetch] = {}
    late: list[Fetch] = []
    for fetch in ended:
        if fetch.stream is None or fetch.is_abandoned:
            continue
        if fetch.region is None:
            fallback.append((fetch, 0))
        elif fetch.ended_s > start_s + INSTANT_S:
            late.append(fetch)
        elif fetch.region not in on_time or fetch.quality < on_time[fetch.region].quality:
            on_time[fetch.region] = fetch
    if len(on_time) > session.tile_decoders:
        step = session.step_at(session.timeline.start_s(segment))
        shares, mse = session.foresight.segment_shares(step, segment), session.menu.mse[segment]
        gains = {t: shares[t] * (mse[t, -1] - mse[t, f.quality]) for t, f in on_time.items()}
        best = sorted(gains, key=gains.__getitem__, reverse=True)[: session.tile_decoders]
        on_time = {tile: on_time[tile] for tile in best}

    shown = [(on_time[region], 0) for region in sorted(on_time)]
    if len(on_time) == len(session.menu.ladders):
        fallback = []
    best_of: dict[int | None, int] = {region: each.quality for region, each in on_time.items()}
    frame_rate, frames = float(session.timeline.frame_rate), session.timeline.frames_of(segment)
    for fetch in late:
        from_frame = math.ceil((fetch.ended_s - start_s) * session.lateness * frame_rate)
        is_better = fetch.quality < best_of.get(fetch.region, math.inf)
        if is_better and from_frame < len(frames) and len(shown) < session.tile_decoders:
            best_of[fetch.region] = fetch.quality
            shown.append((fetch, from_frame))
    return fallback + shown
