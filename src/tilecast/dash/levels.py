"""A codec level that fits the bitrate, and the `@codecs` string that states it.

At a constant QP an encoder can't know its bitrate, so its level covers only the picture's size
and the frame rate. Each function here takes a decoder configuration record (ISO/IEC 14496-15), and
gives the record and the string at the lowest level that also covers the bitrate.
"""

import re
import struct
from collections.abc import Callable, Mapping

Limits = Mapping[tuple[int, int], float]
"""The highest rate in Mb/s, by tier (1 is High) and the level's code. Both rise."""

# fmt: off
_H264: Limits = {  # H.264, Table A-1
    (0, 10): 0.064, (0, 11): 0.192, (0, 12): 0.384, (0, 13): 0.768, (0, 20): 2, (0, 21): 4,
    (0, 22): 4, (0, 30): 10, (0, 31): 14, (0, 32): 20, (0, 40): 20, (0, 41): 50, (0, 42): 50,
    (0, 50): 135, (0, 51): 240, (0, 52): 240, (0, 60): 240, (0, 61): 480, (0, 62): 800,
}
_HEVC: Limits = {  # H.265, Annex A
    (0, 30): 0.128, (0, 60): 1.5, (0, 63): 3, (0, 90): 6, (0, 93): 10, (0, 120): 12, (0, 123): 20,
    (0, 150): 25, (0, 153): 40, (0, 156): 60, (0, 180): 60, (0, 183): 120, (0, 186): 240,
    (1, 183): 480, (1, 186): 800,
}
_AV1: Limits = {  # AV1, Annex A
    (0, 0): 1.5, (0, 1): 3, (0, 4): 6, (0, 5): 10, (0, 8): 12, (0, 9): 20, (0, 12): 30,
    (0, 13): 40, (0, 14): 60, (0, 15): 60, (0, 16): 60, (0, 17): 100, (0, 18): 160, (0, 19): 160,
    (1, 17): 480, (1, 18): 800, (1, 19): 800,
}
# fmt: on
_H264_PROFILE_FACTORS = {100: 1.25, 244: 4}  # High, and the lossless one, may carry more


def _fitting(limits: Limits, tier: int, level: int, rate_bps: float) -> tuple[int, int]:
    """The lowest level that allows the bitrate, but never below the encoder's own level.

    The High tier is the last resort, because fewer decoders support it.
    """
    allowed = [each for each in limits if each[0] >= tier and each[1] >= level] or [(tier, level)]
    return next((each for each in allowed[:-1] if rate_bps <= limits[each] * 1e6), allowed[-1])


def _h264(record: bytes, rate_bps: float) -> tuple[bytes, str]:
    stated = record[1:4]  # profile, constraints and level, which also begin the SPS
    _, level = _fitting(_H264, 0, stated[2], rate_bps / _H264_PROFILE_FACTORS.get(stated[0], 1))
    fitted = stated[:2] + bytes([level])
    return record.replace(stated, fitted, 2), f"avc1.{fitted.hex()}"


def _hevc(record: bytes, rate_bps: float) -> tuple[bytes, str]:
    stated = record[1:13]  # profile, tier and level, which the VPS and the SPS repeat
    first, compatible, constraints, level = struct.unpack(">BI6sB", stated)
    tier, level = _fitting(_HEVC, first >> 5 & 1, level, rate_bps)
    fitted = struct.pack(">BI6sB", first | tier << 5, compatible, constraints, level)
    parameter_sets = record[13:].replace(_escaped(stated), _escaped(fitted), 2)
    reversed_bits = int(f"{compatible:032b}"[::-1], 2)
    flags = "".join(f".{byte:02X}" for byte in constraints.rstrip(b"\0"))
    codecs = f"hvc1.{first & 0x1F}.{reversed_bits:X}.{'LH'[tier]}{level}{flags}"
    return record[:1] + fitted + parameter_sets, codecs


def _escaped(payload: bytes) -> bytes:
    """The bytes as a NAL unit stores them, escaped so that none look like a start code."""
    return re.sub(rb"\x00\x00(?=[\x00-\x03])", b"\0\0\3", payload)


def _av1(record: bytes, rate_bps: float) -> tuple[bytes, str]:
    """The record is not changed, since it must match the sequence header in each media segment."""
    tier, level = _fitting(_AV1, record[2] >> 7, record[1] & 0x1F, rate_bps)
    return record, f"av01.{record[1] >> 5}.{level:02d}{'MH'[tier]}.08"


AT_FITTING_LEVEL: dict[bytes, Callable[[bytes, float], tuple[bytes, str]]] = {
    b"avcC": _h264,
    b"hvcC": _hevc,
    b"av1C": _av1,
}
