"""Reading another tool's MPD: tiles placed by SRD, addressed by templates, timelines or lists."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from urllib.parse import urljoin, urlsplit

from tilecast.dash.manifest import MAX_CHOICES, MAX_SEGMENTS, MAX_TILES, Manifest, Representation
from tilecast.dash.mpd import PREFIXES, SRD, Element, grid_of, parse_xml
from tilecast.dash.timeline import Timeline
from tilecast.errors import InputError
from tilecast.sphere.grid import Region

USUAL_FRAME_RATE = 30
_IDENTIFIER = re.compile(r"\$(?:(RepresentationID|Number|Time|Bandwidth)(?:%0(\d{1,2})d)?)?\$")
_DURATION = re.compile(r"P(?:0Y)?(?:0M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?")


class UnplayableError(ValueError):
    """Valid DASH, perhaps, that this client can't play."""


@dataclass(frozen=True, slots=True)
class _Segments:
    """All are of one length but the last."""

    count: int
    length_s: Fraction
    total_s: Fraction
    first_number: int = 1
    first_tick: int = 0
    ticks: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class _Stream(Representation):
    name: str  # the manifest's own id, which stays out of the logs
    needs: tuple[str, ...]
    base_url: str
    listed: tuple[str, ...]
    segments: _Segments
    frame_rate: Fraction

    def segment_path(self, segment: int) -> str:
        return self.url(self.listed[segment] if self.listed else self.filled(self.media, segment))

    def filled(self, template: str, segment: int) -> str:
        values = {
            "RepresentationID": self.name,
            "Number": self.segments.first_number + segment,
            "Time": self.segments.first_tick + segment * self.segments.ticks,
            "Bandwidth": self.bandwidth_bps,
        }
        return _IDENTIFIER.sub(
            lambda found: str(values.get(found[1], "$")).zfill(int(found[2] or 0)), template
        )

    def url(self, reference: str) -> str:
        url = urljoin(self.base_url, reference.strip())
        if urlsplit(url).scheme not in ("http", "https"):
            raise UnplayableError("it points to something that is not on HTTP")
        return url


def read_foreign(data: bytes, origin: object, url: str) -> Manifest:
    """Each stream's `qp` is its rank, from 0 for the best. Its paths are whole URLs."""
    root = parse_xml(data, origin)
    try:
        return _manifest(root, url)
    except UnplayableError as error:
        raise InputError(f"{origin} can't be played: {error}") from None
    except (ValueError, LookupError, ArithmeticError) as error:
        raise InputError(f"{origin} is not a valid MPD: {error!r}"[:300]) from None


def _manifest(root: Element, url: str) -> Manifest:
    periods = root.findall("d:Period", PREFIXES)
    if root.get("type", "static") != "static":
        raise UnplayableError("it is live")
    if len(periods) != 1:
        raise UnplayableError(f"it has {len(periods)} periods, not one")
    if root.find(".//d:ContentProtection", PREFIXES) is not None:
        raise UnplayableError("it is encrypted")
    placed = list(_placed_sets(periods[0]))
    if not placed:
        raise UnplayableError("it has no tiles placed by SRD")
    if len(placed) > MAX_TILES + 2:
        raise UnplayableError(f"it passes the limit of {MAX_TILES} tiles")
    if len({source for _, source, _, _ in placed}) > 1:
        raise UnplayableError("its tiles are of several sources")
    ladders = [(region, _ladder(each, region, url)) for each, _, region, _ in placed]
    areas = [region for region, _ in ladders if region.width and region.height]
    extent = max(r.columns.stop for r in areas), max(r.rows.stop for r in areas)
    picture = Region(0, 0, *next((total for *_, total in placed if total), extent))
    whole = next((ladder for region, ladder in ladders if region == picture), ())
    tiles = [ladder for region, ladder in ladders if region in areas and region != picture] or [
        whole
    ]
    tiles.sort(key=lambda ladder: (ladder[0].region.y, ladder[0].region.x))
    grid = grid_of([ladder[0].region for ladder in tiles])
    if grid is None or grid.picture != picture:
        raise UnplayableError("its tiles overlap, or do not fill a grid")

    needed = {name for ladder in tiles for each in ladder for name in each.needs}
    bases = [each for _, ladder in ladders for each in ladder if each.name in needed]
    if len(bases) != len(needed) or any(each.region in areas for each in bases):
        raise UnplayableError("its streams are layered on one another")
    timeline = _timeline([each for ladder in (*tiles, whole, bases) for each in ladder])
    qualities = max(map(len, tiles))
    if timeline.segments * len(tiles) * qualities > MAX_CHOICES:
        raise UnplayableError(f"it passes the limit of {MAX_CHOICES:,} tile segments")
    return Manifest(
        timeline,
        grid,
        tuple(_named(f"t{tile}", ladder, qualities) for tile, ladder in enumerate(tiles)),
        _named("whole", whole, len(whole)),
        replace(whole[-1], id="fallback") if whole and len(tiles) > 1 else None,
        tuple(bases),
    )


def _placed_sets(period: Element) -> Iterator[tuple[Element, int, Region, tuple[int, ...]]]:
    """Each set with an SRD: its source, its region, and the picture's size if it states that."""
    for each in period.iterfind("d:AdaptationSet", PREFIXES):
        for kind in ("Essential", "Supplemental"):
            for found in each.iterfind(f"d:{kind}Property[@schemeIdUri='{SRD}']", PREFIXES):
                source, x, y, width, height, *rest = map(int, found.get("value", "").split(","))
                if min(x, y, width, height) < 0:
                    raise ValueError("an SRD is negative")
                yield each, source, Region(x, y, width, height), tuple(rest[:2])


def _ladder(adaptation_set: Element, region: Region, url: str) -> tuple[_Stream, ...]:
    elements = adaptation_set.findall("d:Representation", PREFIXES)
    if not 1 <= len(elements) <= 64:
        raise UnplayableError(f"a tile has {len(elements)} qualities, not 1 to 64")
    streams = (_stream(each, region, url) for each in elements)
    return tuple(sorted(streams, key=lambda each: -each.bandwidth_bps))


def _named(name: str, ladder: Sequence[_Stream], qualities: int) -> tuple[Representation, ...]:
    """A tile with fewer qualities than the others repeats its last."""
    ranks = (min(rank, len(ladder) - 1) for rank in range(qualities))
    return tuple(replace(ladder[rank], id=f"{name}-r{rank}", qp=rank) for rank in ranks)


def _stream(element: Element, region: Region, url: str) -> _Stream:
    levels = [element, *element.iterancestors()]  # a lower one overrides a higher
    for level in reversed(levels):
        url = urljoin(url, level.findtext("d:BaseURL", "", PREFIXES).strip())
    addressing = [
        found
        for level in levels
        for kind in ("Template", "List")
        for found in level.findall(f"d:Segment{kind}", PREFIXES)
    ]
    if not addressing:
        raise UnplayableError("a stream is a single file (SegmentBase), and not in segments")
    urls = _children(addressing, "SegmentURL")
    initializations = _children(addressing, "Initialization")
    if any(
        "mediaRange" in each.attrib or "range" in each.attrib for each in (*urls, *initializations)
    ):
        raise UnplayableError("its segments are byte ranges")
    stream = _Stream(
        id="",
        region=region,
        size=(int(_inherited(levels, "width", "0")), int(_inherited(levels, "height", "0"))),
        qp=0,
        initialization="",
        media="" if urls else _inherited(addressing, "media"),
        codecs=_inherited(levels, "codecs", ""),
        bandwidth_bps=int(_inherited(levels[:1], "bandwidth")),
        name=_inherited(levels[:1], "id"),
        needs=tuple(element.get("dependencyId", "").split()),
        base_url=url,
        listed=tuple(_inherited([each], "media") for each in urls),
        segments=_segments(addressing, levels, len(urls)),
        frame_rate=_fraction(_inherited(levels, "frameRate", str(USUAL_FRAME_RATE))),
    )
    if (
        not 0 < stream.bandwidth_bps < 1e12
        or len(stream.listed or range(MAX_SEGMENTS)) < stream.segments.count
    ):
        raise ValueError("a stream's bandwidth or list of segments is wrong")
    for segment in range(len(urls) or 1):
        stream.segment_path(segment)  # for its scheme to be checked
    template = _inherited(addressing, "initialization", "")
    reference = _inherited(initializations, "sourceURL", stream.filled(template, 0))
    return replace(stream, initialization=stream.url(reference) if reference else "")


def _inherited(levels: Sequence[Element], name: str, default: str | None = None) -> str:
    found = next((each.get(name) for each in levels if name in each.attrib), default)
    if found is None:
        raise ValueError(f"@{name} is missing")
    return found


def _children(levels: Sequence[Element], path: str) -> list[Element]:
    return next(filter(None, (each.findall(f"d:{path}", PREFIXES) for each in levels)), [])


def _segments(addressing: Sequence[Element], levels: Sequence[Element], listed: int) -> _Segments:
    scale, first_tick = int(_inherited(addressing, "timescale", "1")), 0
    stated = _inherited(levels[2:], "duration", _inherited(levels, "mediaPresentationDuration", ""))
    period_ticks = _seconds(stated) * scale if stated else None
    if entries := _children(addressing, "SegmentTimeline/d:S"):
        ticks, first_tick = int(_inherited(entries[:1], "d")), int(entries[0].get("t", 0))
        total: Fraction | int = 0
        for entry in entries:
            length, repeats = int(_inherited([entry], "d")), int(entry.get("r", 0))
            is_even = total % ticks == 0 and (length == ticks or (length < ticks and not repeats))
            if not is_even or int(entry.get("t", first_tick + int(total))) != first_tick + total:
                raise UnplayableError("its segments differ in length, or have gaps")
            total = (period_ticks or 0) if repeats < 0 else total + length * (repeats + 1)
    else:
        ticks = int(_inherited(addressing, "duration"))
        total = min(period_ticks or math.inf, listed * ticks or math.inf)  # type: ignore[assignment]
    if not (ticks > 0 and 0 < total < math.inf):
        raise ValueError("a duration is missing")
    if (count := math.ceil(total / ticks)) > MAX_SEGMENTS:
        raise UnplayableError(f"it passes the limit of {MAX_SEGMENTS:,} segments")
    first_number = int(_inherited(addressing, "startNumber", "1"))
    return _Segments(
        count, Fraction(ticks, scale), Fraction(total) / scale, first_number, first_tick, ticks
    )


def _fraction(text: str) -> Fraction:
    if not re.fullmatch(r"\d{1,12}([./]\d{1,12})?", text):
        raise ValueError(f"{text[:30]} is not a number")
    return Fraction(text)


def _seconds(duration: str) -> Fraction:
    if not (parts := _DURATION.fullmatch(duration)):
        raise ValueError(f"{duration[:30]} is not a duration")
    units_s = (86400, 3600, 60, 1)
    return sum(
        (_fraction(n) * s for n, s in zip(parts.groups("0"), units_s, strict=True)), Fraction()
    )


def _timeline(streams: Sequence[_Stream]) -> Timeline:
    """The frame rate is bent a little, if need be, for a segment to hold whole frames."""
    length_s = streams[0].segments.length_s
    if any(each.segments.length_s != length_s for each in streams):
        raise UnplayableError("its streams' segments are not aligned")
    if not 0.05 <= length_s <= 30:
        raise UnplayableError(f"its segments last {float(length_s):g} s, not 0.05 to 30 s")
    segment_frames = max(1, round(length_s * min(streams[0].frame_rate, Fraction(240))))
    frame_rate = segment_frames / length_s
    total_s = min(each.segments.total_s for each in streams)
    return Timeline(frame_rate, segment_frames, max(1, math.floor(total_s * frame_rate + 1e-3)))
