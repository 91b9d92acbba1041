"""One segment of a source video as ERP pictures."""

import subprocess
from tempfile import TemporaryFile
from typing import Any

import ffmpeg
import imageio_ffmpeg

from tilecast.dash.recipe import Recipe
from tilecast.encoding.pictures import Pictures
from tilecast.encoding.probe import CONTAINERS, Video
from tilecast.errors import InputError, RunError

_LEFT_EYE = {"tb": ("iw", "ih/2", 0, 0), "sbs": ("iw/2", "ih", 0, 0)}
_V360_NAMES = {"eac": "eac", "cubemap": "c3x2"}


def read_segment(video: Video, recipe: Recipe, segment: int) -> Pictures:
    """The pictures that are encoded, and against which every error is measured."""
    in_package = recipe.timeline.frames_of(segment)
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


def _command(video: Video, recipe: Recipe, frames: range) -> list[str]:
    reading: dict[str, Any] = {
        "format_whitelist": CONTAINERS,
        "threads": 1,  # segments run side by side instead
        "seek_timestamp": 1,  # -ss is on the file's own clock, which need not start at 0
        "noaccurate_seek": None,  # `trim` cuts, after `fps` has seen the frame before the cut
    }
    if (seek_s := video.seek_s(frames[0])) is not None:
        reading["ss"] = f"{seek_s:.6f}"
    # Frames are numbered from the file's first, so they are the same wherever decoding began.
    stream = (
        ffmpeg.input(f"file:{video.path}", **reading)["v:0"]
        .filter("setpts", f"PTS-({video.first_pts})")
        .filter("fps", fps=str(recipe.frame_rate), eof_action="pass")
        .filter("trim", start_pts=frames.start, end_pts=frames.stop)
    )
    width, height = recipe.size
    if recipe.stereo in _LEFT_EYE:
        stream = stream.filter("crop", *_LEFT_EYE[recipe.stereo])
    if recipe.projection in _V360_NAMES:
        stream = stream.filter("v360", _V360_NAMES[recipe.projection], "e", w=width, h=height)
    output = stream.filter("scale", width, height, flags="bicubic", out_range="limited").output(
        "pipe:", format="rawvideo", pix_fmt="yuv420p", fps_mode="passthrough", vframes=len(frames)
    )
    return [
        imageio_ffmpeg.get_ffmpeg_exe(),
        *("-nostdin", "-loglevel", "error", "-filter_complex_threads", "1"),
        "-copyts",  # keep the timestamps that were probed
        "-xerror",  # a damaged frame must not be patched over and packaged
        *output.get_args(),
    ]
