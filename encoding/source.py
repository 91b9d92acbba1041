"""One segment of a source video as ERP pictures."""

import os
import subprocess
from tempfile import TemporaryFile
from typing import Any

import ffmpeg
import imageio_ffmpeg

from tilecast.dash.recipe import Recipe
from tilecast.encoding.pictures import Pictures
from tilecast.encoding.probe import CONTAINERS, Video
from tilecast.encoding.unfold import unfolded
from tilecast.errors import InputError, RunError


def read_segment(video: Video, recipe: Recipe, segment: int) -> Pictures:
    """The pictures that are encoded, and against which every error is measured."""
    return read_frames(video, recipe, recipe.timeline.frames_of(segment))


def read_frames(video: Video, recipe: Recipe, in_package: range) -> Pictures:
    frames = range(recipe.start_frame + in_package.start, recipe.start_frame + in_package.stop)
    pictures = Pictures.blank(len(frames), *recipe.size)
    with (
        TemporaryFile() as log,
        subprocess.Popen(
            _command(video, recipe, frames), stdout=subprocess.PIPE, stderr=log
        ) as process,
    ):
        assert process.stdout is not None
        received = process.stdout.readinto(pictures.data.data)  # type: ignore[attr-defined]
        status = process.wait()
        log.seek(0)
        complaint = log.readline().decode(errors="replace").strip()
    if status < 0:
        raise RunError(f"FFmpeg was killed by signal {-status}. Is memory short? Try fewer --jobs.")
    if status or received != pictures.data.nbytes:
        raise InputError(
            f"{recipe.source_name} can't be decoded near {recipe.timeline.seconds(frames[0]):.1f} "
            f"s: {complaint or 'frames are missing'}"
        )
    return pictures


def _command(video: Video, recipe: Recipe, frames: range) -> list[str | bytes]:
    track = video.tracks[recipe.track]
    reading: dict[str, Any] = {
        "format_whitelist": CONTAINERS,
        "threads": 1,  # segments are processed in parallel instead
        "seek_timestamp": 1,  # -ss is on the file's own clock, which need not start at 0
        "noaccurate_seek": None,  # `trim` cuts, after `fps` has seen the frame before the cut
    }
    if (seek_s := track.seek_s(frames[0])) is not None:
        reading["ss"] = f"{seek_s:.6f}"
    url = b"file:" + os.fsencode(video.path)  # bytes, since ffmpeg-python needs text to be UTF-8
    # Frames are numbered from the file's first, so they are the same wherever decoding began.
    stream = (
        ffmpeg.input(url, **reading)[f"v:{recipe.track}"]
        .filter("setpts", f"PTS-({track.first_pts})")
        .filter("fps", fps=str(recipe.frame_rate), eof_action="pass")
        .filter("trim", start_pts=frames.start, end_pts=frames.stop)
    )
    output = unfolded(stream, recipe).output(
        "pipe:", format="rawvideo", pix_fmt="yuv420p", fps_mode="passthrough", vframes=len(frames)
    )
    return [
        imageio_ffmpeg.get_ffmpeg_exe(),
        *("-nostdin", "-loglevel", "error", "-filter_complex_threads", "1"),
        "-copyts",  # keep the timestamps that were probed
        "-xerror",  # stop at a damaged frame, so that it is not concealed and packaged
        *output.get_args(),
    ]
