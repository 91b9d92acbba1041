"""A manifest as MPEG-DASH XML (ISO/IEC 23009-1), with tiles placed by SRD (its Annex H)."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import groupby, pairwise
from operator import attrgetter

from lxml import etree

from tilecast.dash.manifest import MAX_CHOICES, MAX_SEGMENTS, MAX_TILES, Manifest, Representation
from tilecast.dash.timeline import Timeline
from tilecast.errors import InputError
from tilecast.sphere.grid import Region
from tilecast.sphere.tiling import Tiling

NAMESPACE = "urn:mpeg:dash:schema:mpd:2011"
MAX_MPD_BYTES = 16 << 20
SRD = "urn:mpeg:dash:srd:2014"
ROLE = "urn:mpeg:dash:role:2011"
OMAF = "urn:mpeg:mpegI:omaf:2017"  # ISO/IEC 23090-2
EQUIRECTANGULAR = "0"  # as OMAF's projection type
PREFIXES = {"d": NAMESPACE}
# A player must pass over a set that has an essential property which it does not know.
SHARED_KEYS = "urn:tilecast:shared-keys"
_KEYS, _DEPENDENT = "keys", "dependent"  # its values
# @qualityRanking is the QP, and this much more for each step down in size. The fallback is last.
_SIZE_RANK = 100

Element = etree._Element


def write_mpd(manifest: Manifest) -> bytes:
    timeline = manifest.timeline
    root = etree.Element(
        f"{{{NAMESPACE}}}MPD",
        nsmap={None: NAMESPACE, "omaf": OMAF},  # type: ignore[dict-item]
        type="static",
        profiles="urn:mpeg:dash:profile:isoff-live:2011",
        mediaPresentationDuration=f"PT{timeline.duration_s:.6f}S",
        # Each @bandwidth is that of the largest segment, so a buffer of one segment is enough.
        minBufferTime=f"PT{math.ceil(timeline.segment_s * 1000) / 1000}S",
    )
    period = _add(root, "Period", id=0, start="PT0S")
    whole, fallback = manifest.whole, manifest.fallback
    pictures = [whole, (fallback,)] if fallback.key else [(*whole, fallback)]
    keys = (
        tuple(each) for _, each in groupby(manifest.keys, attrgetter("region", "size", "spans"))
    )
    for index, members in enumerate(filter(None, [*pictures, *manifest.tiles, *keys])):
        _add_adaptation_set(period, index, members, manifest)
    return etree.tostring(root, xml_declaration=True, encoding="utf-8", pretty_print=True)


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    values = {name: str(value) for name, value in attributes.items()}
    return etree.SubElement(parent, f"{{{NAMESPACE}}}{tag}", values)


def _add_adaptation_set(
    period: Element, index: int, members: Sequence[Representation], manifest: Manifest
) -> None:
    best = members[0]
    adaptation_set = _add(
        period,
        "AdaptationSet",
        id=index,
        contentType="video",
        mimeType="video/mp4",
        frameRate=manifest.timeline.frame_rate,
        par=_ratio(Fraction(best.region.width, best.region.height)),
        segmentAlignment="true",
    )
    if not best.key:
        adaptation_set.set("startWithSAP", "1")
    if best.key or best.spans:
        kind = _DEPENDENT if best.key else _KEYS
        _add(adaptation_set, "EssentialProperty", schemeIdUri=SHARED_KEYS, value=kind)
    picture = manifest.tiling.picture
    position = (0, *best.region, picture.width, picture.height)
    _add(
        adaptation_set, "SupplementalProperty", schemeIdUri=SRD, value=",".join(map(str, position))
    )
    if index == 0 and not best.key:
        _mark_as_the_video(adaptation_set)
    _add_template(adaptation_set, best, manifest.timeline)
    # Stated once if all agree, since every byte of the MPD delays the start.
    is_square = all(member.sar == 1 for member in members)
    if is_square:
        adaptation_set.set("sar", "1:1")
    sizes = list(dict.fromkeys(member.size for member in members if member != manifest.fallback))
    for member in members:
        steps = max(1, len(sizes)) if member == manifest.fallback else sizes.index(member.size)
        representation = _add(
            adaptation_set,
            "Representation",
            id=member.id,
            bandwidth=member.bandwidth_bps,
            codecs=member.codecs,
            width=member.size[0],
            height=member.size[1],
            qualityRanking=member.qp + steps * _SIZE_RANK,
        )
        if member.key:
            representation.set("dependencyId", member.key.id)
        if not is_square:
            representation.set("sar", _ratio(member.sar))
        if member.initialization != best.initialization:
            _add_template(representation, member, manifest.timeline)


def _mark_as_the_video(adaptation_set: Element) -> None:
    """Mark the set that an ordinary player should play.

    A player that does not know SRD takes the main set. Without one, it may take any tile.
    """
    # It is supplemental, because a player must ignore a set with an unknown essential property.
    projection = _add(adaptation_set, "SupplementalProperty", schemeIdUri=f"{OMAF}:pf")
    projection.set(f"{{{OMAF}}}projection_type", EQUIRECTANGULAR)
    _add(adaptation_set, "Role", schemeIdUri=ROLE, value="main")


def _ratio(ratio: Fraction) -> str:
    return f"{ratio.numerator}:{ratio.denominator}"


def _add_template(parent: Element, member: Representation, timeline: Timeline) -> None:
    template = _add(
        parent,
        "SegmentTemplate",
        timescale=timeline.timescale,
        startNumber=member.spans[0].start if member.spans else 0,
        initialization=member.initialization,
        media=member.media,
    )
    entries = _add(template, "SegmentTimeline")
    if member.spans:
        for span in member.spans:
            first, stop = timeline.frames_of(span[0]).start, timeline.frames_of(span[-1]).stop
            ticks = timeline.frame_ticks
            _add(entries, "S", t=first * ticks, n=span.start, d=(stop - first) * ticks)
        return
    full, rest = divmod(timeline.frames, timeline.segment_frames)
    _add(entries, "S", t=0, d=timeline.segment_frames * timeline.frame_ticks, r=full - 1)
    if rest:
        _add(entries, "S", d=rest * timeline.frame_ticks)


def parse_xml(data: bytes, origin: object) -> Element:
    """A DOCTYPE is refused. No MPD needs one, and it could name entities and other files."""
    if len(data) > MAX_MPD_BYTES:
        raise InputError(f"{origin} passes the limit of {MAX_MPD_BYTES >> 20} MiB for a manifest")
    try:
        root = etree.fromstring(data, etree.XMLParser(resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError:
        raise InputError(f"{origin} is not an MPD, or is damaged") from None
    if root.getroottree().docinfo.doctype:  # type: ignore[union-attr]
        raise InputError(f"{origin} has a DOCTYPE, which is refused")
    if root.tag != f"{{{NAMESPACE}}}MPD":
        raise InputError(f"{origin} is not an MPD")
    return root


def is_ours(data: bytes) -> bool:
    return bool(re.search(rb'media="media-[0-9a-f]{8}/', data))


def read_mpd(data: bytes, origin: object) -> Manifest:
    """Read an MPD that Tilecast wrote."""
    sets = parse_xml(data, origin).findall("d:Period/d:AdaptationSet", PREFIXES)
    try:
        timeline = _read_timeline(sets[0])
        marked = f"d:EssentialProperty[@schemeIdUri='{SHARED_KEYS}'][@value='{_KEYS}']"
        key_sets = [each for each in sets if each.find(marked, PREFIXES) is not None]
        keys = {key.id: key for each in key_sets for key in _read_keys(each, timeline)}
        ladders = [_read_adaptation_set(each, keys) for each in sets[: len(sets) - len(key_sets)]]
        count = 1 + [ladder[-1].id for ladder in ladders].index("fallback")
        *whole, fallback = (each for ladder in ladders[:count] for each in ladder)
        tiles = ladders[count:]
        tiling = Tiling.checked(ladder[0].region for ladder in tiles)
        if tiling is None or len({len(ladder) for ladder in tiles}) > 1:
            raise ValueError("the tiles do not cover the picture once, each with every quality")
        choices = timeline.segments * len(tiles) * len(tiles[0])
    except (ValueError, LookupError, ArithmeticError):
        raise InputError(f"{origin} is not the MPD of a Tilecast package") from None
    if len(tiles) > MAX_TILES or timeline.segments > MAX_SEGMENTS or choices > MAX_CHOICES:
        raise InputError(f"{origin} passes the limit on tiles, segments or their product")
    return Manifest(timeline, tiling, tuple(tiles), tuple(whole), fallback)


def _read_adaptation_set(
    adaptation_set: Element, keys: Mapping[str, Representation]
) -> tuple[Representation, ...]:
    srd = adaptation_set.findall(f"d:SupplementalProperty[@schemeIdUri='{SRD}']", PREFIXES)[0]
    _, x, y, width, height, *_ = map(int, _text(srd, "value").split(","))
    inherited = adaptation_set.findall("d:SegmentTemplate", PREFIXES)

    def read(element: Element) -> Representation:
        template = (element.findall("d:SegmentTemplate", PREFIXES) or inherited)[0]
        key_id = element.get("dependencyId")
        return Representation(
            id=_text(element, "id"),
            region=Region(x, y, width, height),
            size=(int(_text(element, "width")), int(_text(element, "height"))),
            qp=int(_text(element, "qualityRanking")) % _SIZE_RANK,
            initialization=_text(template, "initialization"),
            media=_text(template, "media"),
            codecs=_text(element, "codecs"),
            bandwidth_bps=int(_text(element, "bandwidth")),
            key=keys[key_id] if key_id else None,
        )

    return tuple(map(read, adaptation_set.findall("d:Representation", PREFIXES)))


def _read_keys(adaptation_set: Element, timeline: Timeline) -> list[Representation]:
    segment_ticks = timeline.segment_frames * timeline.frame_ticks
    entries = adaptation_set.findall("d:SegmentTemplate/d:SegmentTimeline/d:S", PREFIXES)
    lengths = (
        (int(_text(each, "n")), -(-int(_text(each, "d")) // segment_ticks)) for each in entries
    )
    spans = tuple(range(first, first + count) for first, count in lengths)
    edges = [0, *(edge for span in spans for edge in (span.start, span.stop)), timeline.segments]
    if not (spans and all(spans) and all(a <= b for a, b in pairwise(edges))):
        raise ValueError("the key frames are not in order within the video")
    return [replace(each, spans=spans) for each in _read_adaptation_set(adaptation_set, {})]


def _read_timeline(adaptation_set: Element) -> Timeline:
    template = adaptation_set.findall("d:SegmentTemplate", PREFIXES)[0]
    frame_rate = Fraction(_text(adaptation_set, "frameRate"))
    frames_per_tick = frame_rate / int(_text(template, "timescale"))
    runs = [
        (int(int(_text(entry, "d")) * frames_per_tick), int(entry.get("r", "0")) + 1)
        for entry in template.findall("d:SegmentTimeline/d:S", PREFIXES)
    ]
    return Timeline(frame_rate, runs[0][0], sum(frames * count for frames, count in runs))


def _text(element: Element, attribute: str) -> str:
    return str(element.attrib[attribute])
