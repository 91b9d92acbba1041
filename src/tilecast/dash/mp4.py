"""The few parts of fragmented MP4 (ISO/IEC 14496-12) that a packager must read and write."""

import struct
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

# From the file down to the list of sample entries, with the bytes before each box's first child.
_TO_SAMPLE_ENTRY = {b"moov": 0, b"trak": 0, b"mdia": 0, b"minf": 0, b"stbl": 0, b"stsd": 8}
_VISUAL_SAMPLE_ENTRY_BYTES = 78
_HEADER = struct.Struct(">I4s")
_VERSION_AND_FLAGS = bytes(4)

# The optional fields of the boxes `tfhd` and `trun`, in their order, by the flag that adds each.
_DESCRIPTION, _USUAL_DURATION, _USUAL_SIZE, _USUAL_FLAGS = 0x2, 0x8, 0x10, 0x20
_DATA_OFFSET, _FIRST_FLAGS = 0x1, 0x4
_DURATION, _SIZE, _FLAGS, _TIME_OFFSET = 0x100, 0x200, 0x400, 0x800
_BASE_IS_MOOF = 0x20000
_SYNC_SAMPLE, _DEPENDENT_SAMPLE = 0x2000000, 0x1010000


class Coded(NamedTuple):
    """The files that decode to one segment of one stream."""

    initialization: bytes
    key: bytes  # empty if the media starts with a key frame of its own
    media: bytes  # empty if the key frame shows alone


class Sample(NamedTuple):
    """One coded frame. Its times are in the track's ticks."""

    decoded_at: int
    shown_at: int
    data: bytes

    def moved(self, ticks: int) -> "Sample":
        return Sample(self.decoded_at + ticks, self.shown_at + ticks, self.data)


def samples_of(fragment: bytes) -> list[Sample]:
    """The frames of one of our media segments, in the order of decoding."""
    track = _find(fragment, b"traf", _find(fragment, b"moof", 0) + _HEADER.size) + _HEADER.size
    header, clock, run = (_find(fragment, kind, track) + 8 for kind in (b"tfhd", b"tfdt", b"trun"))

    def fields(flags: int, optional: Sequence[int], offset: int) -> dict[int, int]:
        present = [each for each in optional if flags & each]
        values = struct.unpack_from(f">{len(present)}i", fragment, offset)
        return dict(zip(present, values, strict=True))

    (flags,) = struct.unpack_from(">I", fragment, header)
    usual = fields(flags, (_DESCRIPTION, _USUAL_DURATION, _USUAL_SIZE), header + 8)
    (time,) = struct.unpack_from(">Q" if fragment[clock] else ">I", fragment, clock + 4)
    flags, count = struct.unpack_from(">II", fragment, run)
    offset = run + 8 + 4 * len(fields(flags, (_DATA_OFFSET, _FIRST_FLAGS), run + 8))
    start, samples = _find(fragment, b"mdat", 0) + _HEADER.size, []
    for _ in range(count):
        own = fields(flags, (_DURATION, _SIZE, _FLAGS, _TIME_OFFSET), offset)
        stop = start + (own.get(_SIZE) or usual[_USUAL_SIZE])
        if not start < stop <= len(fragment):
            raise ValueError("a frame lies outside its file")
        samples.append(Sample(time, time + own.get(_TIME_OFFSET, 0), fragment[start:stop]))
        time += own.get(_DURATION) or usual[_USUAL_DURATION]
        offset, start = offset + 4 * len(own), stop
    return samples


def fragment(samples: Sequence[Sample], ends_at: int, number: int, is_sync: bool) -> bytes:
    """A media segment. FFmpeg's muxer can't place one in time unless it starts with a key frame.

    `is_sync` says that it does start with one.
    """
    durations = [b - a for a, b in pairwise([*(each.decoded_at for each in samples), ends_at])]
    columns = {_DURATION: durations} if len(set(durations)) > 1 else {}
    columns[_SIZE] = [len(each.data) for each in samples]
    columns[_TIME_OFFSET] = [each.shown_at - each.decoded_at for each in samples]
    rows = [value for row in zip(*columns.values(), strict=True) for value in row]
    flags = _DATA_OFFSET | _FIRST_FLAGS * is_sync | sum(columns)
    usual = _BASE_IS_MOOF | _USUAL_DURATION | _USUAL_FLAGS, 1, durations[0], _DEPENDENT_SAMPLE

    def moof(data_offset: int) -> bytes:
        run = _words(flags, len(samples), data_offset, *[_SYNC_SAMPLE] * is_sync, *rows)
        clock = struct.pack(">B3xQ", 1, samples[0].decoded_at)
        track = _box(b"tfhd", _words(*usual)) + _box(b"tfdt", clock) + _box(b"trun", run)
        return _box(b"moof", _box(b"mfhd", _words(0, number)) + _box(b"traf", track))

    data = _box(b"mdat", b"".join(each.data for each in samples))
    return moof(len(moof(0)) + _HEADER.size) + data


def _words(*values: int) -> bytes:
    return struct.pack(f">{len(values)}I", *values)


def split_initialization(fragmented: bytes) -> tuple[bytes, bytes]:
    """Cut a file into its initialisation segment and its media segment."""
    offset = _find(fragmented, b"moof", 0)
    return fragmented[:offset], fragmented[offset:]


def configuration(initialization: bytes) -> tuple[bytes, bytes]:
    """The type of the box that configures the decoder, such as `hvcC`, and its record."""
    start = _path_to_configuration(initialization)[-1]
    size, kind = _HEADER.unpack_from(initialization, start)
    return kind, initialization[start + _HEADER.size : start + size]


def with_configuration(initialization: bytes, record: bytes, following: bytes) -> bytes:
    """The segment with its decoder configuration replaced, and more boxes added after it."""
    *parents, start = _path_to_configuration(initialization)
    size, kind = _HEADER.unpack_from(initialization, start)
    changed = bytearray(initialization)
    changed[start : start + size] = _box(kind, record) + following
    for parent in parents:
        size, kind = _HEADER.unpack_from(initialization, parent)
        _HEADER.pack_into(changed, parent, size + len(changed) - len(initialization), kind)
    return bytes(changed)


def spherical_boxes() -> bytes:
    """The boxes that mark a mono, equirectangular, whole sphere (Google's Spherical Video V2)."""
    mono = _box(b"st3d", _VERSION_AND_FLAGS + b"\0")
    tool = _box(b"svhd", _VERSION_AND_FLAGS + b"Tilecast\0")
    pose = _box(b"prhd", _VERSION_AND_FLAGS + bytes(12))  # yaw, pitch and roll
    bounds = _box(b"equi", _VERSION_AND_FLAGS + bytes(16))  # nothing is cropped at any edge
    return mono + _box(b"sv3d", tool + _box(b"proj", pose + bounds))


def pixel_aspect_box(width: int, height: int) -> bytes:
    return _box(b"pasp", struct.pack(">II", width, height))


def _box(kind: bytes, content: bytes) -> bytes:
    return _HEADER.pack(_HEADER.size + len(content), kind) + content


def _find(data: bytes, kind: bytes, offset: int) -> int:
    while (header := _HEADER.unpack_from(data, offset))[1] != kind:
        if header[0] < _HEADER.size:
            raise ValueError(f"a box has a size of {header[0]}")
        offset += header[0]
    return offset


def _path_to_configuration(initialization: bytes) -> list[int]:
    """The start of each box on the path to the decoder configuration.

    FFmpeg puts the configuration first in a sample entry.
    """
    starts, offset = [], 0
    for kind, own_bytes in _TO_SAMPLE_ENTRY.items():
        starts.append(_find(initialization, kind, offset))
        offset = starts[-1] + _HEADER.size + own_bytes
    return [*starts, offset, offset + _HEADER.size + _VISUAL_SAMPLE_ENTRY_BYTES]
