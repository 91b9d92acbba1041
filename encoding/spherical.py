"""What a track's metadata states about its sphere and its eyes."""

import re
import struct
from dataclasses import dataclass, replace

import av
import numpy as np

from tilecast.dash.recipe import AHEAD, WHOLE_SPHERE, Angles, Bounds, Projection, Stereo
from tilecast.encoding.headers import Header
from tilecast.encoding.padding import edge_padding_px, first_eye
from tilecast.sphere.orientation import to_angles, to_rotation

# FFmpeg's AVSphericalProjection.
_ERP, _CUBEMAP, _ERP_TILE, _HALF_ERP = range(4)
_UNREADABLE = {4: "a flat picture", 5: "a fisheye picture"}
# Its AVStereo3DType, with the flag that swaps the eyes.
_PACKINGS: dict[tuple[int, int], Stereo] = {
    (0, 0): "mono",
    (0, 1): "mono",
    (1, 0): "sbs",
    (1, 1): "rl",
    (2, 0): "tb",
    (2, 1): "bt",
}
_UNSPECIFIED_PACKING = 8  # as in MV-HEVC, whose base layer is one eye
_ST3D_MODES: dict[int, Stereo] = {0: "mono", 1: "tb", 2: "sbs", 4: "rl"}
_V1_MODES: dict[str, Stereo] = {"mono": "mono", "top-bottom": "tb", "left-right": "sbs"}


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A layout that a file states but Tilecast can't read. The user must name the layout."""

    what: str


@dataclass(frozen=True, slots=True)
class Sphere:
    projection: Projection | Unreadable | None = None
    front_deg: Angles = AHEAD
    bounds: Bounds = WHOLE_SPHERE
    padding_px: float = 0  # at each edge of each cube face


def stated_sphere(header: Header, picture: av.VideoFrame, eye_size: tuple[int, int]) -> Sphere:
    """Version 2 of the metadata has priority over version 1, as its RFC says."""
    if header.projection is None and header.v1_xml:
        return _of_v1(_v1_fields(header.v1_xml), eye_size)
    mapping = _side_data(picture, "SPHERICAL")
    if header.projection == "mshp":
        return Sphere(Unreadable("a mesh projection, as YouTube's EAC does"))
    if header.projection and not (mapping and header.projection in ("equi", "cbmp")):
        return Sphere(Unreadable(f'an unknown projection or layout ("{header.projection}")'))
    if not mapping:
        return Sphere()
    kind, yaw, pitch, roll, left, top, right, bottom, padding = struct.unpack_from("4i5I", mapping)
    sphere = Sphere("erp", _front_deg(yaw / 2**16, pitch / 2**16, roll / 2**16))
    if kind == _ERP:
        return sphere
    if kind == _CUBEMAP:
        padding_px = edge_padding_px(padding, first_eye(picture, eye_size))
        return replace(sphere, projection="cubemap", padding_px=padding_px)
    if kind == _ERP_TILE:
        return _bounded(sphere, left / 2**32, top / 2**32, right / 2**32, bottom / 2**32)
    if kind == _HALF_ERP:
        return _bounded(sphere, 0.25, 0, 0.25, 0)
    return replace(sphere, projection=Unreadable(_UNREADABLE.get(kind, "an unknown projection")))


def stated_stereo(
    header: Header, picture: av.VideoFrame, matroska_mode: str | None
) -> Stereo | Unreadable | None:
    other = Unreadable("eyes that are neither side by side nor top and bottom")
    if header.stereo_mode is not None:
        return _ST3D_MODES.get(header.stereo_mode, other)
    if packing := _side_data(picture, "STEREO3D"):
        kind, flags = struct.unpack_from("2i", packing)
        return None if kind == _UNSPECIFIED_PACKING else _PACKINGS.get((kind, flags & 1), other)
    if v1_mode := _v1_fields(header.v1_xml or b"").get("StereoMode"):
        return _V1_MODES.get(v1_mode, other)
    return other if matroska_mode not in (None, "mono") else None  # anaglyphs have no side data


def _side_data(picture: av.VideoFrame, name: str) -> bytes | None:
    found = (bytes(data) for kind, data in picture.side_data.items() if kind.name == name)
    return next(found, None)


def _front_deg(yaw_deg: float, pitch_deg: float, roll_deg: float) -> Angles:
    """The direction in the picture that a pose turns to the front.

    A pose turns the sphere about OpenGL's y, x and z axes: to the left, up and counter-clockwise.
    """
    pose = to_rotation(np.radians([-yaw_deg, pitch_deg, -roll_deg]))
    yaw, pitch, roll = (np.degrees(to_angles(pose.inv())).round(4) + 0.0).tolist()  # never -0.0
    return yaw, pitch, roll


def _bounded(sphere: Sphere, left: float, top: float, right: float, bottom: float) -> Sphere:
    left, top, right, bottom = bounds = tuple(round(b, 6) for b in (left, top, right, bottom))
    if not (min(bounds) >= 0 and left + right < 1 and top + bottom < 1):
        return replace(sphere, projection=Unreadable("bounds that are not within the sphere"))
    return replace(sphere, bounds=(left, top, right, bottom))


def _v1_fields(xml: bytes) -> dict[str, str]:
    """Version 1's fields. No XML parser is used, because tools often leave out the namespaces."""
    found = re.findall(r"<\w+:(\w+)>([^<]*)</", xml.decode(errors="replace"))
    return {name: value.strip().lower() for name, value in found}


def _of_v1(fields: dict[str, str], eye_size: tuple[int, int]) -> Sphere:
    if "false" in (fields.get("Spherical"), fields.get("Stitched")):
        return Sphere(Unreadable("that it is not a stitched sphere"))
    if (name := fields.get("ProjectionType", "equirectangular")) != "equirectangular":
        return Sphere(Unreadable(f'an unknown projection ("{name}")'))

    def margins(side: str, edge: str, pixels: int) -> tuple[float, float]:
        full = float(fields.get(f"FullPano{side}Pixels", pixels))
        before = float(fields.get(f"CroppedArea{edge}Pixels", 0))
        area = float(fields.get(f"CroppedAreaImage{side}Pixels", pixels))
        return before / full, (full - before - area) / full

    try:
        left, right = margins("Width", "Left", eye_size[0])
        top, bottom = margins("Height", "Top", eye_size[1])
        yaw, pitch, roll = (
            float(fields.get(f"InitialView{angle}Degrees", 0))
            for angle in ("Heading", "Pitch", "Roll")
        )
        np.asarray_chkfinite([yaw, pitch, roll])
    except (ValueError, ZeroDivisionError):
        return Sphere(Unreadable("a size or an angle that is not valid"))
    return _bounded(Sphere("erp", (yaw, pitch, roll)), left, top, right, bottom)
