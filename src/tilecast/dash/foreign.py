"""Reading another tool's MPD: tiles placed by SRD, addressed by templates, timelines or lists."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from operator import mul
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from tilecast.dash.addressing import (
    Segments,
    UnplayableError,
    children,
    fraction,
    inherited,
    segments_of,
)
from tilecast.dash.manifest import MAX_CHOICES, MAX_TILES, Manifest, Representation
from tilecast.dash.mpd import PREFIXES, SRD, Element, grid_of, parse_xml
from tilecast.dash.timeline import Timeline
from tilecast.errors import InputError
from tilecast.sphere.grid import Grid, Region

USUAL_FRAME_RATE = 30
_IDENTIFIER = re.compile(r"\$(?:(RepresentationID|Number|Time|Bandwidth)(?:%0(\d{1,2})d)?)?\$")
# What has any other EssentialProperty, such as a stream for fast forward, must be passed over.
_UNDERSTOOD = (SRD, "urn:mpeg:mpegB:cicp:", "urn:mpeg:mpegI:omaf:")


class _Placed(NamedTuple):
    adaptation_set: Element
    source: int
    region: Region
    total: tuple[int, ...]  # the picture's size in the region's units, if it is stated
    spatial_set: tuple[int, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class _Stream(Representation):
    name: str  # the manifest's own id, which stays out of the logs
    needs: tuple[str, ...]
    base_url: str
    listed: tuple[str, ...]
    segments: Segments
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
    if len({each.source for each in placed}) > 1:
        raise UnplayableError("its tiles are of several sources")
    placed, picture = _in_one_unit(placed)
    ladders = [(each.region, _ladder(each.adaptation_set, each.region, url)) for each in placed]
    whole = next((ladder for region, ladder in ladders if region == picture), ())
    grid, tiling = _tiling(placed, picture)
    tiles = [ladders[index][1] for index in tiling]

    needed = {name for ladder in tiles for each in ladder for name in each.needs}
    bases = [each for _, ladder in ladders for each in ladder if each.name in needed]
    if len(bases) != len(needed) or any(each.region.width * each.region.height for each in bases):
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


def _placed_sets(period: Element) -> Iterator[_Placed]:
    for each in filter(_is_understood, period.iterfind("d:AdaptationSet", PREFIXES)):
        for kind in ("Essential", "Supplemental"):
            for found in each.iterfind(f"d:{kind}Property[@schemeIdUri='{SRD}']", PREFIXES):
                source, x, y, width, height, *rest = map(int, found.get("value", "").split(","))
                if min(x, y, width, height, *rest) < 0:
                    raise ValueError("an SRD is negative")
                total = tuple(rest[:2]) if all(rest[:2]) else ()
                yield _Placed(each, source, Region(x, y, width, height), total, tuple(rest[2:]))


def _is_understood(element: Element) -> bool:
    essentials = element.iterfind("d:EssentialProperty", PREFIXES)
    return all(each.get("schemeIdUri", "").startswith(_UNDERSTOOD) for each in essentials)


def _in_one_unit(placed: list[_Placed]) -> tuple[list[_Placed], Region]:
    """And the picture. Each SRD may count in units of its own."""
    extent = max(p.region.columns.stop for p in placed), max(p.region.rows.stop for p in placed)
    totals = [each.total for each in placed if each.total] or [extent]
    width, height = (math.lcm(*sides) for sides in zip(*totals, strict=True))
    if max(width, height) >= 2**31:
        raise ValueError("an SRD is too large")

    def scaled(each: _Placed) -> _Placed:
        across, down = each.total or totals[0]
        factors = [width // across, height // down] * 2
        return each._replace(region=Region(*map(mul, each.region, factors)))

    return list(map(scaled, placed)), Region(0, 0, width, height)


def _tiling(placed: list[_Placed], picture: Region) -> tuple[Grid, list[int]]:
    """The grid, and which set each tile is. Of several spatial sets, the finest grid is played."""
    areas = [n for n, each in enumerate(placed) if each.region.width and each.region.height]
    parts = [n for n in areas if placed[n].region != picture] or areas[:1]
    parts.sort(key=lambda n: (placed[n].region.y, placed[n].region.x))
    by_set = defaultdict(list)
    for n in parts:
        by_set[placed[n].spatial_set].append(n)
    for tiling in (parts, *sorted(by_set.values(), key=len, reverse=True)):
        grid = grid_of([placed[n].region for n in tiling])
        if grid and grid.picture == picture:
            return grid, tiling
    raise UnplayableError("its tiles overlap, or do not fill a grid")


def _ladder(adaptation_set: Element, region: Region, url: str) -> tuple[_Stream, ...]:
    elements = list(filter(_is_understood, adaptation_set.findall("d:Representation", PREFIXES)))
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
    urls = children(addressing, "SegmentURL")
    initializations = children(addressing, "Initialization")
    if any(
        "mediaRange" in each.attrib or "range" in each.attrib for each in (*urls, *initializations)
    ):
        raise UnplayableError("its segments are byte ranges")
    segments = segments_of(addressing, levels[2], len(urls))
    stream = _Stream(
        id="",
        region=region,
        size=(int(inherited(levels, "width", "0")), int(inherited(levels, "height", "0"))),
        qp=0,
        initialization="",
        media="" if urls else inherited(addressing, "media"),
        codecs=inherited(levels, "codecs", ""),
        bandwidth_bps=int(inherited(levels[:1], "bandwidth")),
        name=inherited(levels[:1], "id"),
        needs=tuple(element.get("dependencyId", "").split()),
        base_url=url,
        listed=tuple(inherited([each], "media") for each in urls[segments.skipped :]),
        segments=segments,
        frame_rate=fraction(inherited(levels, "frameRate", str(USUAL_FRAME_RATE))),
    )
    if not 0 < stream.bandwidth_bps < 1e12:
        raise ValueError("a stream's bandwidth is wrong")
    for segment in range(len(stream.listed) or 1):
        stream.segment_path(segment)  # for its scheme to be checked
    template = inherited(addressing, "initialization", "")
    reference = inherited(initializations, "sourceURL", stream.filled(template, 0))
    return replace(stream, initialization=stream.url(reference) if reference else "")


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
