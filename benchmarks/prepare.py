"""`tilecast prepare` against the usual script: one FFmpeg run for each stream, and one for PSNR.

Both make the same streams of an ERP video, with the same preset and x265 settings, on all cores.
"""

import argparse
import cProfile
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import imageio_ffmpeg
import loky
import psutil

from common import print_header, print_row
from tilecast.dash.package import PackageFolder
from tilecast.encoding.codec import ENCODERS
from tilecast.encoding.keys import Task
from tilecast.encoding.probe import probe
from tilecast.encoding.segment import encode_segment


def tilecast_s(video, folder, duration_s):
    """The command's wall time, and the peak memory of any worker together with its FFmpeg."""
    command = [
        sys.executable,
        "-m",
        "tilecast",
        "prepare",
        video,
        folder,
        f"--duration={duration_s}",
        "--keys=segment",  # which is all that the script can make
        "--encoder-params=psy-rd=2",  # x265's own tuning, as in the script
    ]
    start, peak_bytes = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for worker in process.children():
                family = [worker, *worker.children()]
                peak_bytes = max(peak_bytes, sum(each.memory_info().rss for each in family))
        time.sleep(0.2)
    if process.returncode:
        raise SystemExit(process.returncode)
    return time.perf_counter() - start, peak_bytes


def script_s(video, folder, package):
    recipe = package.recipe
    ffmpeg = [imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-v", "error", "-filter_threads", "1"]
    source = ["-threads", "1", "-t", f"{recipe.timeline.duration_s}", "-i", video]

    def encode_and_measure(stream):
        params = ENCODERS["hevc"].parameters | {"qp": stream.qp, "keyint": recipe.segment_frames}
        x, y, width, height = stream.region
        crop, size = f"crop={width}:{height}:{x}:{y}", "{}:{}".format(*stream.size)
        output = folder / f"{stream.id}.mpd"
        encoding = [
            *("-an", "-vf", f"{crop},scale={size}", "-c:v", "libx265", "-preset", recipe.preset),
            *("-x265-params", ":".join(f"{name}={value}" for name, value in params.items())),
            *("-seg_duration", f"{recipe.timeline.segment_s}"),
            *("-init_seg_name", f"{stream.id}.mp4", "-media_seg_name", f"{stream.id}-$Number$.m4s"),
        ]
        subprocess.run([*ffmpeg, *source, *encoding, output], check=True)
        graph = f"[0:v]{crop}[a];[1:v]scale={width}:{height}[b];[a][b]psnr"
        measuring = ["-threads", "1", "-i", output, "-an", "-lavfi", graph, "-f", "null", "-"]
        subprocess.run([*ffmpeg, *source, *measuring], check=True)

    start = time.perf_counter()
    with ThreadPoolExecutor(loky.cpu_count()) as pool:
        largest_first = sorted(package.manifest, key=lambda each: -each.size[0])
        list(pool.map(encode_and_measure, largest_first))
    return time.perf_counter() - start


def x265_share(video, recipe):
    """Of one segment's CPU time, FFmpeg's included, the part inside the encoder's calls."""
    source, profile = probe(Path(video)), cProfile.Profile(time.process_time)
    before_s = sum(psutil.Process().cpu_times()[:4])
    profile.runcall(encode_segment, source, recipe, Task(recipe.timeline.segments - 1, {}))
    total_s = sum(psutil.Process().cpu_times()[:4]) - before_s
    calls = (each for each in profile.getstats() if "'encode' of 'av." in str(each.code))
    return sum(each.totaltime for each in calls) / total_s


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("videos", nargs="+", help="ERP videos with even sides")
    parser.add_argument("--duration", default=2, type=float)
    arguments = parser.parse_args()
    print_header("Video", "Size", "Tilecast, s", "Script, s", "Ratio", "CPU in x265", "Worker, GB")
    for video in arguments.videos:
        with TemporaryDirectory() as scratch:
            ours_s, peak_bytes = tilecast_s(video, Path(scratch) / "package", arguments.duration)
            package = PackageFolder(Path(scratch) / "package").package
            theirs_s = script_s(video, Path(scratch), package)
        print_row(
            *(Path(video).name, "{}×{}".format(*package.recipe.size)),
            *(f"{ours_s:.0f}", f"{theirs_s:.0f}", f"{theirs_s / ours_s:.1f}×"),
            *(f"{x265_share(video, package.recipe):.0%}", f"{peak_bytes / 1e9:.2f}"),
        )


if __name__ == "__main__":
    main()
