"""What a video file holds, found by reading its packets without decoding them."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from tilecast.encoding.track import Colour, Stamp, Track, describe
from tilecast.errors import InputError
from tilecast.stored import require_file

__all__ = ["CONTAINERS", "Colour", "Video", "probe"]

# Without this list, FFmpeg would play a text file as ANSI art, or follow a playlist to other files.
CONTAINERS = "mov,matroska,mpegts,mpeg,avi,flv,asf,mxf,nut,ogg,ivf,yuv4mpegpipe"

_COVER_ART = Disposition.attached_pic | Disposition.timed_thumbnails


@dataclass(frozen=True)
class Video:
    path: Path
    sha256: str
    tracks: Mapping[int, Track]  # by their number among the video tracks; no cover art
    chosen: int

    @property
    def track(self) -> Track:
        return self.tracks[self.chosen]

    @property
    def colour(self) -> Colour:
        return self.track.colour


def probe(path: Path, track: int | None = None) -> Video:
    """By default it takes the track marked as a sphere, then the default one, then the largest."""
    require_file(path)
    try:
        with _open(path) as container:
            tracks = _moving_tracks(path, container)
    except av.FFmpegError:
        raise InputError(f"{path} is not a video that FFmpeg can read, or is cut short") from None
    if track is None:
        track = max(tracks, key=lambda number: _rank(tracks[number]))
    elif track not in tracks:
        numbers = ", ".join(map(str, tracks))
        raise InputError(f"--track {track}: the video tracks of {path} are {numbers}")
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return Video(path.resolve(), sha256, tracks, track)


def _open(path: Path) -> InputContainer:
    return av.open(
        f"file:{path.resolve()}",
        container_options={"format_whitelist": CONTAINERS},
        metadata_errors="replace",  # titles come in any encoding
    )


def _rank(track: Track) -> tuple[bool, bool, int]:
    return track.sphere.projection is not None, track.is_default, track.pixels


def _may_be_the_video(stream: VideoStream) -> bool:
    """A track that FFmpeg can't decode is an error only if it is the default track."""
    is_readable = stream.codec_context is not None or Disposition.default in stream.disposition
    return is_readable and not stream.disposition & _COVER_ART


def _moving_tracks(path: Path, container: InputContainer) -> dict[int, Track]:
    streams = [each for each in container.streams.video if _may_be_the_video(each)]
    if not streams:
        raise InputError(f"{path} has no video track")
    pictures: dict[int, av.VideoFrame] = {}
    stamps: dict[int, list[Stamp]] = {stream.index: [] for stream in streams}
    for packet in container.demux(streams):
        index = packet.stream.index
        if index not in pictures:
            picture = next(iter(packet.decode()), None)
            if isinstance(picture, av.VideoFrame):
                pictures[index] = picture
        if packet.size and not packet.is_discard:
            stamps[index].append(Stamp.of(packet))
    tracks = {
        number: describe(path, stream, pictures[stream.index], stamps[stream.index])
        for number, stream in enumerate(container.streams.video)
        if stream.index in pictures and len(stamps[stream.index]) > 1
    }
    if not tracks:
        raise InputError(f"{path} has no moving picture")
    return tracks
