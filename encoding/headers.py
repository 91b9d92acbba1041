"""The spherical metadata that FFmpeg drops, read from the headers of MP4 and Matroska files.

The boxes and elements are those of Google's Spherical Video RFCs, versions 1 and 2.
"""

import mmap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from av.video.stream import VideoStream

_V1_UUID = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")
_VISUAL_SAMPLE_ENTRY_BYTES = 78  # its fixed fields, before its child boxes

_SEGMENT, _TRACKS, _TRACK_ENTRY, _VIDEO = 0x18538067, 0x1654AE6B, 0xAE, 0xE0
_PROJECTION, _PROJECTION_TYPE = 0x7670, 0x7671
_MATROSKA_PROJECTIONS = {0: None, 1: "equi", 2: "cbmp", 3: "mshp"}

Span = tuple[int, int]  # a start and an end in the file
Name = bytes | int
Children = Callable[[mmap.mmap, Span], Iterator[tuple[Name, Span]]]


@dataclass(frozen=True, slots=True)
class Header:
    projection: str | None = None  # the name of version 2's box, such as "mshp"
    stereo_mode: int | None = None  # of the `st3d` box
    v1_xml: bytes | None = None


def read_header(path: Path, stream: VideoStream) -> Header:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if stream.container.format.name.startswith("mov"):
            return _of_mp4(data, stream)
        if stream.container.format.name.startswith("matroska"):
            return _of_matroska(data, stream)
    return Header()


def _of_mp4(data: mmap.mmap, stream: VideoStream) -> Header:
    def find(span: Span, *names: Name) -> list[Span]:
        return _find(_boxes, data, span, names)

    def track_id(track: Span) -> int | None:
        for start, _ in find(track, b"tkhd"):
            start += 20 if data[start : start + 1] == b"\1" else 12  # skip two timestamps
            return int.from_bytes(data[start : start + 4])
        return None

    projection = stereo_mode = v1_xml = None
    for track in find((0, len(data)), b"moov", b"trak"):
        if track_id(track) != stream.id:
            continue
        for start, end in find(track, b"uuid"):
            if data[start : start + 16] == _V1_UUID:
                v1_xml = data[start + 16 : end]
        for start, end in find(track, b"mdia", b"minf", b"stbl", b"stsd"):
            for _, (fields, last) in _boxes(data, (start + 8, end)):
                entry = fields + _VISUAL_SAMPLE_ENTRY_BYTES, last
                for mode, _ in find(entry, b"st3d"):
                    stereo_mode = int.from_bytes(data[mode + 4 : mode + 5])
                for span in find(entry, b"sv3d", b"proj"):
                    names = (name for name, _ in _boxes(data, span) if name != b"prhd")
                    projection = next(names, b"none").decode("latin-1")
    return Header(projection, stereo_mode, v1_xml)


def _of_matroska(data: mmap.mmap, stream: VideoStream) -> Header:
    entries = _find(_elements, data, (0, len(data)), (_SEGMENT, _TRACKS, _TRACK_ENTRY))
    videos = [video for entry in entries for video in _find(_elements, data, entry, (_VIDEO,))]
    streams = [each.index for each in stream.container.streams.video]
    projection = None
    # Cover art has no track entry, and FFmpeg numbers it after the real tracks.
    for index, video in zip(streams, videos, strict=False):
        if index == stream.index:
            for start, end in _find(_elements, data, video, (_PROJECTION, _PROJECTION_TYPE)):
                number = int.from_bytes(data[start:end])
                projection = _MATROSKA_PROJECTIONS.get(number, f"type {number}")
    tags = {name.lower(): value for name, value in stream.metadata.items()}
    xml = tags.get("spherical-video") or tags.get("spherical-video-eng")
    return Header(projection, v1_xml=xml.encode() if xml else None)


def _find(children: Children, data: mmap.mmap, span: Span, path: tuple[Name, ...]) -> list[Span]:
    """The contents of every box or element at a path of names."""
    spans = [span]
    for wanted in path:
        spans = [inner for each in spans for name, inner in children(data, each) if name == wanted]
    return spans


def _boxes(data: mmap.mmap, span: Span) -> Iterator[tuple[bytes, Span]]:
    """The MP4 boxes in a span (ISO/IEC 14496-12, 4.2)."""
    start, end = span
    while start + 8 <= end:
        size, content = int.from_bytes(data[start : start + 4]), start + 8
        if size == 1:
            size, content = int.from_bytes(data[content : content + 8]), content + 8
        stop = min(start + size, end) if size else end
        yield data[start + 4 : start + 8], (content, stop)
        start = max(stop, content)


def _elements(data: mmap.mmap, span: Span) -> Iterator[tuple[int, Span]]:
    """The EBML elements in a span (RFC 8794). Leading zeros give each name's and size's length."""
    start, end = span
    while (middle := start + 9 - int.from_bytes(data[start : start + 1]).bit_length()) < end:
        length = 9 - data[middle].bit_length()
        content, unknown = middle + length, (1 << 7 * length) - 1
        size = int.from_bytes(data[middle:content]) & unknown
        stop = end if size == unknown else min(content + size, end)
        yield int.from_bytes(data[start:middle]), (content, stop)
        start = stop
