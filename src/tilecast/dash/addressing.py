"""When another tool's segments begin, and how they are numbered (ISO/IEC 23009-1, 5.3.9).

A list of *levels* runs from the lowest element up, and a lower one overrides a higher.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import zip_longest

from tilecast.dash.manifest import MAX_SEGMENTS
from tilecast.dash.mpd import PREFIXES, Element

_DURATION = re.compile(r"P(?:0+Y)?(?:0+M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?")


class UnplayableError(ValueError):
    """Valid DASH, perhaps, that this client can't play."""


@dataclass(frozen=True, slots=True)
class Segments:
    """Those within the period. All are of one length but the last."""

    count: int
    length_s: Fraction
    total_s: Fraction
    skipped: int  # that end before the period begins
    first_number: int
    first_tick: int
    ticks: int


def segments_of(addressing: Sequence[Element], period: Element, listed: int) -> Segments:
    scale = int(inherited(addressing, "timescale", "1"))
    first_tick = offset = int(inherited(addressing, "presentationTimeOffset", "0"))
    first_number = int(inherited(addressing, "startNumber", "1"))
    period_ticks = _length_s(period) * scale
    if entries := children(addressing, "SegmentTimeline/d:S"):
        ticks, first_tick = int(inherited(entries[:1], "d")), int(entries[0].get("t", 0))
        first_number = int(entries[0].get("n", first_number))
        if first_tick >= offset + period_ticks:
            offset = first_tick  # a recording of a live stream often leaves its offset out
        end = _timeline_end(entries, ticks, first_tick, offset + period_ticks)
    else:
        ticks = int(inherited(addressing, "duration"))
        end = offset + period_ticks
    if last_number := inherited(addressing, "endNumber", ""):
        end = min(end, first_tick + (int(last_number) - first_number + 1) * ticks)
    if listed:
        end = min(end, first_tick + listed * ticks)
    skipped = max(0, offset - first_tick) // ticks
    first_tick += skipped * ticks
    if not (ticks > 0 and first_tick < end < math.inf):
        raise ValueError("a duration is missing")
    total = Fraction(end - first_tick)
    if (count := math.ceil(total / ticks)) > MAX_SEGMENTS:
        raise UnplayableError(f"it passes the limit of {MAX_SEGMENTS:,} segments")
    length_s, first_number = Fraction(ticks, scale), first_number + skipped
    return Segments(count, length_s, total / scale, skipped, first_number, first_tick, ticks)


def _timeline_end(
    entries: Sequence[Element], ticks: int, first_tick: int, period_end: Fraction | float
) -> Fraction | float:
    end: Fraction | float = first_tick
    for entry, following in zip_longest(entries, entries[1:]):
        length, repeats = int(inherited([entry], "d")), int(entry.get("r", 0))
        is_even = length == ticks or (length < ticks and not repeats)
        if not is_even or (end - first_tick) % ticks or int(entry.get("t", end)) != end:
            raise UnplayableError("its segments differ in length, or have gaps")
        if repeats >= 0:
            end += length * (repeats + 1)
        else:
            end = period_end if following is None else int(inherited([following], "t"))
    return min(end, period_end)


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
