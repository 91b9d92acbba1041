"""What another tool's MPD says about its projection (OMAF, ISO/IEC 23090-2).

The client plays only one equirectangular view of the whole sphere. Any other layout is refused,
whether its descriptor is essential or supplemental, because the picture is the same either way.
"""

import re
from collections.abc import Sequence
from typing import cast

from lxml import etree

from tilecast.dash.addressing import UnplayableError
from tilecast.dash.mpd import EQUIRECTANGULAR, OMAF, PREFIXES, Element
from tilecast.dash.srd import Placed
from tilecast.sphere.grid import Region

_PROJECTIONS = {"1": "a cubemap", "": "not named"}
# Each scheme of frame packing, with its value for a plain picture. They agree on 3 and 4.
_UNPACKED = {
    "urn:mpeg:mpegB:cicp:VideoFramePackingType": "6",
    "urn:mpeg:dash:14496:10:frame_packing_arrangement_type:2011": "6",
    "urn:mpeg:dash:13818:1:stereo_video_format_type:2011": "8",
}
_PACKINGS = {"3": "side by side", "4": "top and bottom"}
_REFUSED = {
    f"{OMAF}:rwpk": "it has region-wise packing",
    f"{OMAF}:fomv": "it is fisheye video",
    "urn:mpeg:dash:stereoid:2011": "it is stereo, with streams for each eye",
}
_UNITS_PER_DEGREE = 2**16
_COVERAGE_TOLERANCE_DEG = 1  # packagers round, some of them to whole degrees


def require_whole_mono_erp(root: Element, placed: Sequence[Placed], picture: Region) -> None:
    """Check the MPD, the period, the placed sets, and any set that joins the tiles.

    Other adaptation sets are other videos, so they are not checked.
    """
    parts = "d:Period/d:Preselection | d:Period/d:AdaptationSet[d:Representation/@dependencyId]"
    regions = {each.adaptation_set: each.region for each in placed}
    joining = cast(list[Element], root.xpath(parts, namespaces=PREFIXES))
    descriptors = [*root.findall("*[@schemeIdUri]"), *root.findall("*/*[@schemeIdUri]")]
    regions = dict.fromkeys((*descriptors, *joining), picture) | regions
    within = {each: list(each.iter("{*}*")) for each in regions}
    _require_mono_erp([each for elements in within.values() for each in elements])
    for each, region in regions.items():
        _require_coverage(
            within[each], region if region.width * region.height else picture, picture
        )


def _require_mono_erp(elements: list[Element]) -> None:
    for each in elements:
        scheme, value = each.get("schemeIdUri", "").strip(), each.get("value", "").strip()
        if scheme in _REFUSED:
            raise UnplayableError(_REFUSED[scheme])
        if scheme == f"{OMAF}:pf":
            for kind in _attributes(each).get("projection_type", value).split() or [""]:
                if kind != EQUIRECTANGULAR:
                    name = _PROJECTIONS.get(kind, f"OMAF's type {kind[:9]}")
                    raise UnplayableError(f"its projection is {name}, not equirectangular")
        is_packing = scheme in _UNPACKED or etree.QName(each).localname == "FramePacking"
        if is_packing and value != _UNPACKED.get(scheme):
            name = _PACKINGS.get(value, f"type {value[:9]!r}")
            raise UnplayableError(f"it is stereo, with frame packing ({name})")
        views = (text for name, text in _attributes(each).items() if name.endswith("view_idc"))
        if any(map(int, views)):
            raise UnplayableError("it is stereo, with regions for each eye")
    # OMAF's sample entries name a family of layouts, which a descriptor may narrow.
    codecs = set(re.findall(r"\w+", " ".join(each.get("codecs", "") for each in elements)))
    if "fodv" in codecs:
        raise UnplayableError(_REFUSED[f"{OMAF}:fomv"])
    if "ercm" in codecs and all(each.get("schemeIdUri") != f"{OMAF}:pf" for each in elements):
        raise UnplayableError("its projection may be a cubemap (ercm), and is not named")


def _require_coverage(elements: list[Element], region: Region, picture: Region) -> None:
    """Any content coverage in `elements` must match where SRD puts `region` on the sphere."""
    width_deg, height_deg = 360 * region.width / picture.width, 180 * region.height / picture.height
    placed_deg = (
        180 - 360 * region.x / picture.width - width_deg / 2,  # azimuth grows to the left
        90 - 180 * region.y / picture.height - height_deg / 2,
        0,
        width_deg,
        height_deg,
    )
    for each in elements:
        if etree.QName(each).localname == "coverageInfo":
            stated_deg = _coverage_deg(each)
            errors_deg = [a - b for a, b in zip(stated_deg, placed_deg, strict=True)]
            errors_deg[0] = (errors_deg[0] + 180) % 360 - 180
            if max(map(abs, errors_deg)) > _COVERAGE_TOLERANCE_DEG:
                raise UnplayableError(
                    f"it states a coverage of {_described(stated_deg)}, where a picture of the "
                    f"whole sphere has {_described(placed_deg)}"
                )


def _coverage_deg(info: Element) -> tuple[float, ...]:
    defaults_deg = {
        "centre_azimuth": 0,
        "centre_elevation": 0,
        "centre_tilt": 0,
        "azimuth_range": 360,
        "elevation_range": 180,
    }
    stated = _attributes(info)
    return tuple(
        int(stated[name]) / _UNITS_PER_DEGREE if name in stated else default
        for name, default in defaults_deg.items()
    )


def _described(coverage_deg: tuple[float, ...]) -> str:
    azimuth, elevation, tilt, width, height = map(round, coverage_deg)
    return f"{width}x{height} degrees at azimuth {azimuth}, elevation {elevation} and tilt {tilt}"


def _attributes(element: Element) -> dict[str, str]:
    """The attributes without namespaces, since packagers differ on which have OMAF's prefix."""
    return {str(name).rpartition("}")[2]: str(value) for name, value in element.items()}
