"""The little of fragmented MP4 (ISO/IEC 14496-12 and -15) that a packager must read."""

import struct


def split_initialization(fragmented: bytes) -> tuple[bytes, bytes]:
    """Cut a file into its initialisation segment and its media segment."""
    offset = 0
    while True:
        size, kind = struct.unpack_from(">I4s", fragmented, offset)
        if kind == b"moof":
            return fragmented[:offset], fragmented[offset:]
        offset += size


def codecs_string(initialization: bytes) -> str:
    """Such as `hvc1.1.6.L63.90` (14496-15, Annex E). Browsers refuse a bare `hvc1`."""
    if record := initialization.find(b"avcC") + 1:
        return f"avc1.{initialization[record + 4 : record + 7].hex()}"
    if record := initialization.find(b"av1C") + 1:
        first, second = initialization[record + 4 : record + 6]
        return f"av01.{first >> 5}.{first & 0x1F:02d}{'MH'[second >> 7]}.08"
    record = initialization.index(b"hvcC") + 4
    profile, compatible, constraints, level = struct.unpack_from(">xBI6sB", initialization, record)
    tier = "H" if profile & 0x20 else "L"
    reversed_bits = int(f"{compatible:032b}"[::-1], 2)
    flags = "".join(f".{byte:02X}" for byte in constraints.rstrip(b"\0"))
    return f"hvc1.{profile & 0x1F}.{reversed_bits:X}.{tier}{level}{flags}"
