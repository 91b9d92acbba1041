"""One segment of a source video as ERP pictures."""

import os
import subprocess
from collections.abc import Iterator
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
    (pictures,) = read_in_parts(video, recipe, in_package, len(in_package))
    return pictures


def read_in_parts(
    video: Video, recipe: Recipe, in_package: range, count: int, threads: int = 1
) -> Iterator[Pictures]:
    """The frames, `count` at a time. With one thread, segments can be read in parallel instead."""
    first, last = (recipe.start_frame + in_package[each] for each in (0, -1))
    command = _command(video, recipe, range(first, last + 1, in_package.step), threads)
    with (
        TemporaryFile() as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        assert process.stdout is not None
        left = len(in_package)
        while left:
            pictures = Pictures.blank(count, *recipe.size)
            if process.stdout.readinto(pictures.data.data) < pictures.data.nbytes:  # type: ignore[attr-defined]
                break
            left -= count
            yield pictures
        status = process.wait()
        log.seek(0)
        complaint = log.readline().decode(errors="replace").strip()
    if status < 0:
        raise RunError(f"FFmpeg was killed by signal {-status}. Is memory short? Try fewer --jobs.")
    if status or left:
        near_s = recipe.timeline.seconds(recipe.start_frame + in_package[-max(left, count)])
        raise InputError(
            f"{recipe.source_name} can't be decoded near {near_s:.1f} s: "
            f"{complaint or 'frames are missing'}"
        )


def _command(video: Video, recipe: Recipe, frames: range, threads: int) -> list[str | bytes]:
    track = video.tracks[recipe.track]
    reading: dict[str, Any] = {
        "format_whitelist": CONTAINERS,
        "threads": threads,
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
    if frames.step > 1:
        stream = stream.filter("framestep", frames.step)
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
