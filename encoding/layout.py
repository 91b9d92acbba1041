"""How a source's pictures map to the sphere, from metadata and flags. If unknown, it is refused."""

from dataclasses import dataclass
from pathlib import Path

from tilecast.dash.recipe import WHOLE_SPHERE, Angles, Bounds, Projection, Stereo
from tilecast.encoding.probe import Video
from tilecast.encoding.settings import PrepareSettings
from tilecast.encoding.spherical import Unreadable
from tilecast.encoding.track import Track, eye_size
from tilecast.errors import InputError

# Cameras' raw, unstitched files. They are MP4 inside, with no spherical metadata.
RAW_SUFFIXES = {
    ".insv": "Insta360",
    ".360": "GoPro",
    ".lrv": "GoPro or Insta360",
    ".osv": "DJI",
    ".lrf": "DJI",
}
_INSTA360_TRAILER = b"8db42d694ccc418790edff439fe026bf"  # it ends Insta360's raw files
MAX_PADDING_PX = 50  # v360's limit
_STITCH = "Stitch it to an equirectangular video first, with the camera's software"


@dataclass(frozen=True, slots=True)
class Layout:
    projection: Projection
    stereo: Stereo
    eye_is_turned: bool
    padding_px: float
    bounds: Bounds
    front_deg: Angles
    erp_size: tuple[int, int]  # of the whole sphere, at the source's resolution


def layout_of(video: Video, name: str, settings: PrepareSettings) -> Layout:
    track, stated = video.track, video.track.sphere
    if settings.projection is None:
        _refuse_raw(video, name)
    if settings.track is None:
        _refuse_parts(video, name)
    if track.rotation_deg % 90:
        raise InputError(
            f"{name} is shown turned by {track.rotation_deg}°, which fits no projection. "
            "Remove the rotation with FFmpeg's -display_rotation 0."
        )
    projection = settings.projection or stated.projection or "erp"
    if isinstance(projection, Unreadable):
        raise InputError(
            f"{name} states {projection.what}. Name its layout with --projection eac, cubemap or "
            "erp, or convert it to a whole equirectangular sphere first."
        )
    stereo = settings.stereo or track.stereo or _unlabelled_stereo(track, name)
    if isinstance(stereo, Unreadable):
        raise InputError(
            f"{name} states {stereo.what}. Name their layout with --stereo, or convert one eye to "
            "a video of its own first."
        )

    # Bounds and padding belong to the stated projection, and say nothing about another.
    is_as_stated = projection == stated.projection
    left, top, right, bottom = bounds = stated.bounds if is_as_stated else WHOLE_SPHERE
    padding_px = stated.padding_px if is_as_stated else 0
    width, height = eye_size(track.size, stereo)
    if padding_px > min(MAX_PADDING_PX, width / 6, height / 4):
        raise InputError(
            f"{name} states {padding_px:g} pixels of padding at each edge of its cube faces, which "
            "is more than FFmpeg can remove. Convert it to an equirectangular video first."
        )
    # YouTube turns each eye's 3×2 faces by 90°, to fit the two eyes side by side.
    eye_is_turned = projection == "eac" and stereo in ("sbs", "rl") and height >= width
    if projection == "erp":
        erp_size = round(width / (1 - left - right)), round(height / (1 - top - bottom))
    else:
        across = height if eye_is_turned else width
        erp_size = across, across // 2
    front_deg = settings.front_deg or stated.front_deg
    return Layout(projection, stereo, eye_is_turned, padding_px, bounds, front_deg, erp_size)


def _refuse_raw(video: Video, name: str) -> None:
    maker = RAW_SUFFIXES.get(Path(name).suffix.lower())
    if not maker and video.track.sphere.projection is None:
        with video.path.open("rb") as file:
            file.seek(-len(_INSTA360_TRAILER), 2)
            maker = "Insta360" if file.read() == _INSTA360_TRAILER else None
    if maker:
        raise InputError(f"{name} is a camera's raw file ({maker}), not a sphere. {_STITCH}.")


def _refuse_parts(video: Video, name: str) -> None:
    """Refuse a second track of about the same size, as it may be from another lens.

    A much smaller track is only a preview.
    """
    track = video.track
    alike = [n for n, other in video.tracks.items() if 0.5 < other.pixels / track.pixels < 2]
    if len(alike) > 1 and track.sphere.projection is None:
        raise InputError(
            f"{name} has {len(alike)} video tracks of about {track.size[0]}x{track.size[1]}, "
            f"which may be parts of one sphere. {_STITCH}. If each is a whole sphere, choose one "
            "with --track."
        )


def _unlabelled_stereo(track: Track, name: str) -> Stereo:
    """One eye is about 2:1, so a picture stored or shown as a square or as 4:1 is probably two."""
    width, height = track.size
    for wide in (width, round(width * track.pixel_aspect)):
        if likely := "tb" if wide < 1.2 * height else "sbs" if wide > 2.9 * height else None:
            raise InputError(
                f"{name} is {wide}x{height}, the shape of a stereo video, but has no metadata to "
                f"say so. Give --stereo {likely} or --stereo mono."
            )
    return "mono"
