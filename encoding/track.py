"""One video track: its picture, its sphere and the times of its frames."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, Self

import av
import numpy as np
from av.stream import Disposition, Stream
from av.video.stream import VideoStream

from tilecast.arrays import Floats
from tilecast.dash.recipe import Stereo
from tilecast.encoding.headers import read_header
from tilecast.encoding.spherical import Sphere, Unreadable, stated_sphere, stated_stereo
from tilecast.errors import InputError

# These store when a frame is decoded, and not when it is shown.
_DECODING_TIMES_ONLY = ("avi", "asf")


@dataclass(frozen=True, slots=True)
class Colour:
    """Code points of ITU-T H.273, passed on so that players show the source's colours."""

    primaries: int = 2  # unspecified
    transfer: int = 2
    matrix: int = 2


class Stamp(NamedTuple):
    """A packet, without its data."""

    ticks: int | None
    is_key: bool
    duration_ticks: int

    @classmethod
    def of(cls, packet: "av.Packet[Stream]") -> Self:
        by_decoding = packet.stream.container.format.name in _DECODING_TIMES_ONLY
        ticks = packet.dts if by_decoding else packet.pts
        return cls(ticks, packet.is_keyframe, packet.duration or 0)


@dataclass(frozen=True)
class Track:
    size: tuple[int, int]  # once it is rotated
    rotation_deg: int
    pixel_aspect: float  # width over height, once it is rotated
    frame_rate: Fraction
    frames: int  # at that constant rate
    first_pts: int
    first_s: float
    key_frames_s: Floats  # from the first frame
    has_index: bool
    is_default: bool
    colour: Colour
    stereo: Stereo | Unreadable | None
    sphere: Sphere

    @property
    def pixels(self) -> int:
        return self.size[0] * self.size[1]

    def seek_s(self, frame: int) -> float | None:
        """The timestamp from which to decode to reach a frame. None means the start of the file."""
        key = int(np.searchsorted(self.key_frames_s, frame / self.frame_rate + 1e-6)) - 1
        # Without an index, a seek may land just past its key frame, so seek to the one before.
        key -= not self.has_index
        return self.first_s + float(self.key_frames_s[key]) + 1e-4 if key > 0 else None


def eye_size(size: tuple[int, int], stereo: Stereo | Unreadable | None) -> tuple[int, int]:
    width, height = size
    return (
        width // 2 if stereo in ("sbs", "rl") else width,
        height // 2 if stereo in ("tb", "bt") else height,
    )


def describe(path: Path, stream: VideoStream, picture: av.VideoFrame, stamps: list[Stamp]) -> Track:
    """Describe a track. `picture` is its first decoded frame."""
    if not stream.time_base or any(stamp.ticks is None for stamp in stamps):
        raise InputError(f"{path} has frames with no timestamp. Convert it to MP4 first.")
    ticks, is_key, durations = np.array(sorted(stamps)).T
    tick_s = float(stream.time_base)
    times_s = (ticks - ticks[0]) * tick_s
    found_s, stated_s = times_s[-1] + durations[-1] * tick_s, _stated_duration_s(stream)
    if stated_s > found_s + 0.5:
        raise InputError(f"{path} is cut short: it holds {found_s:.1f} s of its {stated_s:.1f} s")
    frame_rate, container = _frame_rate(path, stream, times_s), stream.container.format.name
    # A picture with no timestamp gets that of the packet at which the decoder outputs it.
    first_pts = (picture.dts or 0) if container in _DECODING_TIMES_ONLY else int(ticks[0])

    size, pixel_aspect = (picture.width, picture.height), float(stream.sample_aspect_ratio or 1)
    if picture.rotation % 180 == 90:
        size, pixel_aspect = (picture.height, picture.width), 1 / pixel_aspect
    header = read_header(path, stream)
    stereo = stated_stereo(header, picture, stream.metadata.get("stereo_mode"))
    is_yuv = not picture.format.is_rgb and picture.colorspace != 0
    colour = Colour(picture.color_primaries, picture.color_trc, picture.colorspace)
    return Track(
        size=size,
        rotation_deg=picture.rotation,
        pixel_aspect=pixel_aspect,
        frame_rate=frame_rate,
        frames=round(times_s[-1] * frame_rate) + 1,
        first_pts=first_pts,
        first_s=ticks[0] * tick_s,
        key_frames_s=times_s[is_key > 0],
        has_index=container.startswith(("mov", "matroska")),
        is_default=Disposition.default in stream.disposition,
        colour=colour if is_yuv else Colour(),
        stereo=stereo,
        sphere=stated_sphere(header, picture, eye_size(size, stereo)),
    )


def _stated_duration_s(stream: VideoStream) -> float:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    # Matroska states the time at which a track ends, in a tag.
    hours, minutes, seconds = map(float, stream.metadata.get("DURATION", "0:0:0").split(":"))
    start_s = float((stream.start_time or 0) * (stream.time_base or 0))
    return hours * 3600 + minutes * 60 + seconds - start_s


def _frame_rate(path: Path, stream: VideoStream, times_s: Floats) -> Fraction:
    """The stated frame rate, unless most frames disagree, as they may at a variable rate."""
    usual_gap_s = float(np.median(np.diff(times_s)))
    if usual_gap_s <= 0:
        raise InputError(f"{path} has frames with repeated timestamps. Convert it to MP4 first.")
    stated = stream.guessed_rate
    if stated and abs(stated * usual_gap_s - 1) < 0.05:
        return Fraction(stated.numerator, stated.denominator)
    return Fraction(max(1, round(1 / usual_gap_s)))
