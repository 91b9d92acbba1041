"""`tilecast score` beside stitching with FFmpeg and running its v360 and psnr filters."""

import argparse
import re
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import imageio_ffmpeg
import numpy as np

import tilecast
from common import TILECAST, print_header, print_row
from tilecast.client.metrics.run_folder import opened_run


def ffmpeg_command(folder, source):
    """One process, on all cores, with a viewport of the pixels that it covers in the picture."""
    with opened_run(folder / "run") as run:
        recipe, regions = run.package.recipe, run.package.manifest.tiling.regions
        for segment in run.segments:
            for tile, each in enumerate(run.shown(segment)):
                with (folder / f"{tile}.mp4").open("ab") as file:
                    file.write(each.coded.initialization * (file.tell() == 0) + each.coded.media)
        poses_deg = np.degrees(np.concatenate(list(run.angles_rad.values())))
    lines = [
        f"{max(0, float((frame - 0.5) / recipe.frame_rate)):.4f} v360@NAME yaw {yaw:.3f}, "
        f"v360@NAME pitch {pitch:.3f}, v360@NAME roll {roll:.3f};"
        for frame, (yaw, pitch, roll) in enumerate(poses_deg)
    ]
    side, (width, height) = 2 * round(recipe.size[0] * 100 / 720), recipe.size

    def viewport(name):
        (folder / f"{name}.txt").write_text("\n".join(lines).replace("NAME", name))
        lens = f"e:flat:h_fov=100:v_fov=100:w={side}:h={side}:interp=near:reset_rot=1"
        luma = "setpts=PTS-STARTPTS,format=yuv420p,extractplanes=y"
        return f"{luma},sendcmd=f={name}.txt,v360@{name}={lens}[{name}]"

    to_erp = f"v360=eac:e:w={width}:h={height}," if recipe.projection == "eac" else ""
    layout = "|".join(f"{each.x}_{each.y}" for each in regions)
    tiles = "".join(f"[{tile}]" for tile in range(len(regions)))
    graph = (
        f"{tiles}xstack=inputs={len(regions)}:layout={layout},{viewport('shown')};"
        f"[{len(regions)}:v]{to_erp}scale={width}:{height},{viewport('source')};"
        "[shown][source]psnr=shortest=1"
    )
    inputs = [word for tile in range(len(regions)) for word in ("-i", f"{tile}.mp4")]
    cut = ["-ss", str(recipe.start_s), "-t", str(recipe.timeline.duration_s), "-i", source]
    return [
        imageio_ffmpeg.get_ffmpeg_exe(),
        *inputs,
        *cut,
        "-lavfi",
        graph,
        "-an",
        "-f",
        "null",
        "-",
    ]


def timed(command, folder):
    start = time.perf_counter()
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, ran.stdout + ran.stderr


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path, help="made with --keys segment, for FFmpeg")
    parser.add_argument("source", type=Path)
    parser.add_argument("head", help="a trace that covers the package from its start")
    parser.add_argument("link")
    arguments = parser.parse_args()
    source = arguments.source.resolve()
    with TemporaryDirectory() as name:
        folder = Path(name)
        session = {"head": arguments.head, "bandwidth": arguments.link, "policy": "ilp"}
        tilecast.stream(arguments.package, out=folder / "run", solver="fast", **session)
        score = [*TILECAST, "score", "run", "--source", source]
        ours_s, ours = timed(score, folder)
        theirs_s, theirs = timed(ffmpeg_command(folder, source), folder)
    found = re.search(r"ws_psnr_db +(\S+)", ours)[1], re.search(r"PSNR y:(\S+)", theirs)[1]
    print_header("Tilecast, s", "FFmpeg, s", "Ratio", "WS-PSNR, dB", "FFmpeg's flat PSNR, dB")
    print_row(f"{ours_s:.1f}", f"{theirs_s:.1f}", f"{theirs_s / ours_s:.1f}×", *found)


if __name__ == "__main__":
    main()
