"""The few parts of fragmented MP4 (ISO/IEC 14496-12) that a packager must read and write."""

import struct

# From the file down to the list of sample entries, with the bytes before each box's first child.
_TO_SAMPLE_ENTRY = {b"moov": 0, b"trak": 0, b"mdia": 0, b"minf": 0, b"stbl": 0, b"stsd": 8}
_VISUAL_SAMPLE_ENTRY_BYTES = 78
_HEADER = struct.Struct(">I4s")
_VERSION_AND_FLAGS = bytes(4)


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
