"""When another tool's segments begin, and how they are numbered (ISO/IEC 23009-1, 5.3.9).

A list of *levels* holds an element and then its ancestors. An earlier one overrides a later one.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import zip_longest
from typing import Any, NamedTuple

from tilecast.dash.manifest import MAX_SEGMENTS
from tilecast.dash.mpd import PREFIXES, Element

# How far a segment's edge may be from even spacing, in segments. Packagers round to ticks,
# milliseconds or frames.
JITTER = Fraction(1, 10)
_DURATION = re.compile(r"P(?:0+Y)?(?:0+M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?")


class UnplayableError(ValueError):
    """The manifest may be valid DASH, but this client can't play it."""


class _Run(NamedTuple):
    """Consecutive segments of the same length."""

    segment: int  # the first one's place among those within the period
    number: int
    tick: int
    ticks: int
    segments: int


@dataclass(frozen=True, slots=True)
class Segments:
    """The segments in the period. All have about the same length, but the last may be short."""

    count: int
    length_s: Fraction  # the mean, without the last
    total_s: Fraction
    skipped: int  # how many segments end before the period begins
    runs: tuple[_Run, ...]

    def number_and_tick(self, segment: int) -> tuple[int, int]:
        run = self.runs[bisect_right(self.runs, segment, key=lambda each: each.segment) - 1]
        return run.number + segment - run.segment, run.tick + (segment - run.segment) * run.ticks


def segments_of(addressing: Sequence[Element], period: Element, listed: int) -> Segments:
    scale = int(inherited(addressing, "timescale", "1"))
    offset = int(inherited(addressing, "presentationTimeOffset", "0"))
    number = int(inherited(addressing, "startNumber", "1"))
    last_number = float(inherited(addressing, "endNumber", "inf"))
    period_ticks = _length_s(period) * scale
    entries: list[Any] = [each.attrib for each in children(addressing, "SegmentTimeline/d:S")] or [
        {"t": offset, "d": inherited(addressing, "duration"), "r": -1}
    ]
    if (tick := int(entries[0].get("t", 0))) >= offset + period_ticks:
        offset = tick  # a recording of a live stream often leaves its offset out
    end = offset + period_ticks

    runs, skipped, count = [], 0, 0
    for entry, following in zip_longest(entries, entries[1:]):
        tick, ticks = int(entry.get("t", tick)), int(entry["d"])
        number, stated = int(entry.get("n", number)), int(entry.get("r", 0)) + 1
        if ticks <= 0:
            raise ValueError("a segment has no length")
        if stated <= 0 and following is not None:
            stated = math.ceil(Fraction(int(following["t"]) - tick, ticks) - JITTER)
        still_listed = listed - skipped - count if listed else math.inf
        limit = min((end - tick) / ticks, last_number - number + 1, still_listed)
        if (limit := min(stated, limit) if stated > 0 else limit) == math.inf:
            raise ValueError("a duration is missing")
        stop = math.ceil(limit)
        first = max(0, min(stop, (offset - tick) // ticks))
        if first < stop:
            runs.append(_Run(count, number + first, tick + first * ticks, ticks, stop - first))
            count += stop - first
        skipped, number, tick = skipped + first, number + stated, tick + stated * ticks
    if not runs:
        raise ValueError("no segment lies within the period")
    if count > MAX_SEGMENTS:
        raise UnplayableError(f"it passes the limit of {MAX_SEGMENTS:,} segments")
    total = Fraction(min(end, runs[-1].tick + runs[-1].segments * runs[-1].ticks) - runs[0].tick)
    return Segments(count, _even_ticks(runs, count) / scale, total / scale, skipped, tuple(runs))


def _even_ticks(runs: Sequence[_Run], count: int) -> Fraction:
    """The one length, in ticks, that these slightly uneven segments are played with."""
    origin, last = runs[0].tick, runs[-1]
    last_start = last.tick + (last.segments - 1) * last.ticks - origin
    even = Fraction(last_start, count - 1) if count > 1 else Fraction(last.ticks)
    for run in runs:
        early_at_start = run.segment * even - (run.tick - origin)
        early_at_end = early_at_start + run.segments * (even - run.ticks)
        if run is last and run.segments == 1:
            early_at_end = min(early_at_end, Fraction(0))
        if max(abs(early_at_start), abs(early_at_end)) > JITTER * even:
            raise UnplayableError(
                f"its segments differ in length, or have gaps, by over {float(JITTER):.0%}"
            )
    return even


def _length_s(period: Element) -> Fraction | float:
    if stated := period.get("duration"):
        return _seconds(stated)
    whole = inherited(list(period.iterancestors()), "mediaPresentationDuration", "")
    return _seconds(whole) - _seconds(period.get("start", "P")) if whole else math.inf


def _seconds(duration: str) -> Fraction:
    if not (parts := _DURATION.fullmatch(duration.strip())):
        raise ValueError(f"{duration[:30]} is not a duration")
    units_s = (86400, 3600, 60, 1)
    return sum(
        (fraction(n) * s for n, s in zip(parts.groups("0"), units_s, strict=True)), Fraction()
    )


def fraction(text: str) -> Fraction:
    if not re.fullmatch(r"\d{1,12}([./]\d{1,30})?", text):
        raise ValueError(f"{text[:30]} is not a number")
    return Fraction(text)


def inherited(levels: Sequence[Element], name: str, default: str | None = None) -> str:
    found = next((each.get(name) for each in levels if name in each.attrib), default)
    if found is None:
        raise ValueError(f"@{name} is missing")
    return found


def children(levels: Sequence[Element], path: str) -> list[Element]:
    return next(filter(None, (each.findall(f"d:{path}", PREFIXES) for each in levels)), [])
