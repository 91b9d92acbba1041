"""Where another tool's adaptation sets lie in the picture (SRD: ISO/IEC 23009-1, Annex H)."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import mul
from typing import NamedTuple

from tilecast.dash.addressing import UnplayableError
from tilecast.dash.mpd import PREFIXES, SRD, Element
from tilecast.sphere.grid import Region
from tilecast.sphere.tiling import Tiling


class Placed(NamedTuple):
    adaptation_set: Element
    source: int
    region: Region
    total: tuple[int, ...]  # the picture's size in the region's units, if it is stated
    spatial_set: tuple[int, ...]


def placed_sets(adaptation_sets: Iterable[Element]) -> Iterator[Placed]:
    for each in adaptation_sets:
        for kind in ("Essential", "Supplemental"):
            for found in each.iterfind(f"d:{kind}Property[@schemeIdUri='{SRD}']", PREFIXES):
                source, x, y, width, height, *rest = map(int, found.get("value", "").split(","))
                if min(x, y, width, height, *rest) < 0:
                    raise ValueError("an SRD is negative")
                total = tuple(rest[:2]) if all(rest[:2]) else ()
                yield Placed(each, source, Region(x, y, width, height), total, tuple(rest[2:]))


def in_one_unit(placed: list[Placed]) -> tuple[list[Placed], Region]:
    """The regions and the whole picture in one common unit. Each SRD may use its own unit."""
    extent = max(p.region.columns.stop for p in placed), max(p.region.rows.stop for p in placed)
    totals = [each.total for each in placed if each.total] or [extent]
    width, height = (math.lcm(*sides) for sides in zip(*totals, strict=True))
    if max(width, height) >= 2**31:
        raise ValueError("an SRD is too large")

    def scaled(each: Placed) -> Placed:
        across, down = each.total or totals[0]
        factors = [width // across, height // down] * 2
        return each._replace(region=Region(*map(mul, each.region, factors)))

    return list(map(scaled, placed)), Region(0, 0, width, height)


def tiling_of(placed: list[Placed], picture: Region) -> tuple[Tiling, list[int]]:
    """The tiles, and each one's adaptation set. Of several spatial sets, the finest is played."""
    areas = [n for n, each in enumerate(placed) if each.region.area]
    parts = [n for n in areas if placed[n].region != picture] or areas[:1]
    parts.sort(key=lambda n: (placed[n].region.y, placed[n].region.x))
    by_set = defaultdict(list)
    for n in parts:
        by_set[placed[n].spatial_set].append(n)
    for sets in (parts, *sorted(by_set.values(), key=len, reverse=True)):
        tiling = Tiling.checked(placed[n].region for n in sets)
        if tiling and tiling.picture == picture:
            return tiling, sets
    raise UnplayableError("its tiles overlap, leave a gap, or have too many different edges")
