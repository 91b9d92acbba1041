"""VMAF, from the libvmaf in FFmpeg, with its default model."""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import ffmpeg
import imageio_ffmpeg
import numpy as np

from tilecast.arrays import Floats, Pixels
from tilecast.encoding.pictures import Pictures
from tilecast.errors import RunError


def vmaf(source: Pixels, shown: Pixels) -> Floats:
    """Each frame's VMAF, from luma alone. Shapes: [frames, height, width] twice -> [frames]."""
    frames, height, width = source.shape
    # VMAF assumes no motion in a first frame. So the second frame also goes first, unscored.
    order = [min(1, frames - 1), *range(frames)]
    stacked = Pictures.blank(len(order), width, 2 * height)
    stacked.luma[:, :height], stacked.luma[:, height:] = shown[order], source[order]
    raw = ffmpeg.input("pipe:", format="rawvideo", pix_fmt="yuv420p", s=f"{width}x{2 * height}")
    both = raw.split()
    halves = [both[half].filter("crop", width, height, 0, half * height) for half in (0, 1)]
    graph = ffmpeg.filter(halves, "libvmaf", log_fmt="json", log_path="log.json")
    arguments = graph.output("-", format="null").get_args()
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-loglevel", "error", *arguments]
    with TemporaryDirectory() as folder:
        ran = subprocess.run(command, input=stacked.data.tobytes(), cwd=folder, capture_output=True)
        if ran.returncode:
            raise RunError(
                f"FFmpeg can't compute VMAF: {ran.stderr.decode(errors='replace')[:200]}"
            )
        log = json.loads(Path(folder, "log.json").read_bytes())
    return np.array([frame["metrics"]["vmaf"] for frame in log["frames"][1:]])
