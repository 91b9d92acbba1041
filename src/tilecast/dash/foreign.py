"""Reading another tool's MPD: tiles placed by SRD, addressed by templates, timelines or lists."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from urllib.parse import urljoin, urlsplit

from tilecast.dash.addressing import (
    JITTER,
    Segments,
    UnplayableError,
    children,
    fraction,
    inherited,
    segments_of,
)
from tilecast.dash.manifest import MAX_CHOICES, MAX_TILES, Manifest, Representation
from tilecast.dash.mpd import OMAF, PREFIXES, SHARED_KEYS, SRD, Element, parse_xml
from tilecast.dash.projection import require_whole_mono_erp
from tilecast.dash.srd import in_one_unit, placed_sets, tiling_of
from tilecast.dash.timeline import Timeline
from tilecast.errors import InputError
from tilecast.sphere.grid import Region

USUAL_FRAME_RATE = 30
_IDENTIFIER = re.compile(r"\$(?:(RepresentationID|Number|Time|Bandwidth)(?:%0(\d{1,2})d)?)?\$")
# An element with any other EssentialProperty, such as a fast-forward stream, must be ignored.
_UNDERSTOOD = (SRD, "urn:mpeg:mpegB:cicp:", f"{OMAF}:")
_WAY_OUT = "Package its video with `tilecast prepare`."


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
        number, tick = self.segments.number_and_tick(segment)
        values = {
            "RepresentationID": self.name,
            "Number": number,
            "Time": tick,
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
        raise InputError(f"{origin} can't be played: {error}. {_WAY_OUT}") from None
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
    if root.find(f".//d:EssentialProperty[@schemeIdUri='{SHARED_KEYS}']", PREFIXES) is not None:
        raise UnplayableError("its tiles share key frames, which needs the rest of its package")
    sets = periods[0].findall("d:AdaptationSet", PREFIXES)
    _require_any_understood([root])
    _require_any_understood(periods)
    placed = list(placed_sets(filter(_is_understood, sets)))
    if not placed:
        _require_any_understood([each.adaptation_set for each in placed_sets(sets)])
        raise UnplayableError("it has no tiles placed by SRD")
    if len(placed) > MAX_TILES + 2:
        raise UnplayableError(f"it passes the limit of {MAX_TILES} tiles")
    if len({each.source for each in placed}) > 1:
        raise UnplayableError("its tiles are of several sources")
    placed, picture = in_one_unit(placed)
    require_whole_mono_erp(root, placed, picture)
    ladders = [(each.region, _ladder(each.adaptation_set, each.region, url)) for each in placed]
    whole = next((ladder for region, ladder in ladders if region == picture), ())
    tiling, tile_sets = tiling_of(placed, picture)
    tiles = [ladders[index][1] for index in tile_sets]

    needed = {name for ladder in tiles for each in ladder for name in each.needs}
    bases = [each for _, ladder in ladders for each in ladder if each.name in needed]
    if len(bases) != len(needed) or any(each.region.area for each in bases):
        raise UnplayableError("its streams are layered on one another")
    timeline = _timeline([each for ladder in (*tiles, whole, bases) for each in ladder])
    qualities = max(map(len, tiles))
    if timeline.segments * len(tiles) * qualities > MAX_CHOICES:
        raise UnplayableError(f"it passes the limit of {MAX_CHOICES:,} tile segments")
    return Manifest(
        timeline,
        tiling,
        tuple(_named(f"t{tile}", ladder, qualities) for tile, ladder in enumerate(tiles)),
        _named("whole", whole, len(whole)),
        replace(whole[-1], id="fallback") if whole and len(tiles) > 1 else None,
        tuple(bases),
    )


def _unknown_essentials(element: Element) -> list[str]:
    essentials = element.iterfind("d:EssentialProperty", PREFIXES)
    schemes = (each.get("schemeIdUri", "") for each in essentials)
    return [scheme for scheme in schemes if not scheme.startswith(_UNDERSTOOD)]


def _is_understood(element: Element) -> bool:
    return not _unknown_essentials(element)


def _require_any_understood(alternatives: Sequence[Element]) -> None:
    if alternatives and not any(map(_is_understood, alternatives)):
        scheme = _unknown_essentials(alternatives[0])[0]
        raise UnplayableError(f"it needs the essential property {scheme[:80]!r}")


def _ladder(adaptation_set: Element, region: Region, url: str) -> tuple[_Stream, ...]:
    elements = adaptation_set.findall("d:Representation", PREFIXES)
    _require_any_understood(elements)
    elements = list(filter(_is_understood, elements))
    if not 1 <= len(elements) <= 64:
        raise UnplayableError(f"a tile has {len(elements)} qualities, not 1 to 64")
    streams = (_stream(each, region, url) for each in elements)
    return tuple(sorted(streams, key=lambda each: -each.bandwidth_bps))


def _named(name: str, ladder: Sequence[_Stream], qualities: int) -> tuple[Representation, ...]:
    """Name a tile's streams. If it has fewer qualities than the others, its last is repeated."""
    ranks = (min(rank, len(ladder) - 1) for rank in range(qualities))
    return tuple(replace(ladder[rank], id=f"{name}-r{rank}", qp=rank) for rank in ranks)


def _stream(element: Element, region: Region, url: str) -> _Stream:
    levels = [element, *element.iterancestors()]  # an element overrides its ancestors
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
        stream.segment_path(segment)  # this checks the URL's scheme
    template = inherited(addressing, "initialization", "")
    reference = inherited(initializations, "sourceURL", stream.filled(template, 0))
    return replace(stream, initialization=stream.url(reference) if reference else "")


def _timeline(streams: Sequence[_Stream]) -> Timeline:
    """The frame rate is adjusted slightly, if needed, so that a segment holds whole frames."""
    length_s = streams[0].segments.length_s
    drifts_s = ((each.segments.length_s - length_s) * each.segments.count for each in streams)
    if max(map(abs, drifts_s)) > JITTER * length_s:
        raise UnplayableError("its streams' segments are not aligned")
    if not 0.05 <= length_s <= 30:
        raise UnplayableError(f"its segments last {float(length_s):g} s, not 0.05 to 30 s")
    segment_frames = max(1, round(length_s * min(streams[0].frame_rate, Fraction(240))))
    frame_rate = segment_frames / length_s
    total_s = min(each.segments.total_s for each in streams)
    frames = math.floor(total_s * frame_rate + 0.25)  # a rounded duration may cut the last a little
    most_frames = min(each.segments.count for each in streams) * segment_frames
    return Timeline(frame_rate, segment_frames, max(1, min(frames, most_frames)))
