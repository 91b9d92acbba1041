"""Prepare the packages that the streaming benchmarks play. It resumes, and takes two hours."""

import argparse
import shutil
import subprocess
from contextlib import ExitStack
from fnmatch import fnmatch
from pathlib import Path
from unittest.mock import patch

import imageio_ffmpeg

import tilecast
from tilecast.dash.package import PackageFolder
from tilecast.dash.sidecars import KeyRates

RHINO = {
    "video": "rhino",
    "projection": "eac",
    "size": "2560x1280",
    "start_s": 15,
    "duration_s": 70,
}
GARAGE = {"video": "garage", "start_s": 10}
TILES = {"whole": "off"}
WHOLE = {"grid": "1x1", "segment_s": 4}
PAPER = {"keys": "segment", "encoder_params": "psy-rd=2"}  # x265 as it comes

# The best settings that were found for the whole picture: see "baseline" in streaming.py.
FINE_KEYS = {"qps": "22", "encoder_params": "ipratio=2.6:pbratio=2.2:bframes=9"}
RHINO_LADDER = "2560x1280:22,2560x1280:26,2560x1280:30,1920x960:32,1920x960:36,1280x640:36"
LOOKAHEAD = {"encoder_params": "rc-lookahead=60:bframes=7"}
GARAGE_LADDER = ",".join([*(f"3840x1920:{crf}" for crf in (22, 26, 30, 34, 38)), "1920x960:38"])

RHINO_TRIAL = RHINO | WHOLE | {"start_s": 35, "duration_s": 16}
GARAGE_TRIAL = GARAGE | WHOLE | {"start_s": 0, "duration_s": 10}
B_FRAMES = "pbratio=2.2:bframes=9"
EXCERPT = RHINO | TILES | {"start_s": 35, "duration_s": 10}

PACKAGES = {
    "rhino-shared": RHINO | TILES,
    "rhino-whole-4s": RHINO | WHOLE | FINE_KEYS | {"whole": RHINO_LADDER},
    "rhino-whole-10s": RHINO
    | WHOLE
    | {"segment_s": 10, "qps": "23", "encoder_params": f"ipratio=3.2:{B_FRAMES}"}
    | {"whole": "2560x1280:23,2560x1280:29,1920x960:33,1920x960:39"},
    "garage-shared": GARAGE | TILES,
    "garage-whole-4s": GARAGE | WHOLE | LOOKAHEAD | {"crf": "22", "whole": GARAGE_LADDER},
    "garage-whole-10s": GARAGE | WHOLE | LOOKAHEAD | {"segment_s": 10, "crf": "22,27,32,37"},
    "rhino": RHINO | PAPER | {"maps": True},
    **{
        f"{video}-{keys}": TILES | {"video": video, "keys": keys}
        for video in ("walk", "drive", "cuts")
        for keys in ("shared", "segment")
    },
    "trial-rhino-qp": RHINO_TRIAL | {"qps": "22,28,34,40"},
    "trial-rhino-crf": RHINO_TRIAL
    | {"crf": "22,28,34,40", "encoder_params": "rc-lookahead=60:bframes=9"},
    "trial-rhino-keys-7": RHINO_TRIAL
    | {"qps": "23,29,35,41", "encoder_params": f"ipratio=2.2:{B_FRAMES}"},
    "trial-rhino-keys-10": RHINO_TRIAL
    | {"qps": "24,30,36,42", "encoder_params": f"ipratio=3.2:{B_FRAMES}"},
    "trial-rhino-keys-7-sizes": RHINO_TRIAL
    | {"qps": "23", "encoder_params": f"ipratio=2.2:{B_FRAMES}"}
    | {"whole": "2560x1280:23,2560x1280:29,1920x960:33,1280x640:35"},
    "trial-garage-crf": GARAGE_TRIAL | LOOKAHEAD | {"crf": "22,27,32,37"},
    "trial-garage-keys-8": GARAGE_TRIAL
    | {"qps": "23,28,33,39", "encoder_params": "ipratio=2.5:pbratio=1.7:bframes=7"},
    "excerpt": EXCERPT,
    "excerpt-segment-keys": EXCERPT | {"keys": "segment"},
    "excerpt-caps": EXCERPT | {"grid": "1,8,8,1"},
    "excerpt-half-seconds": EXCERPT | {"segment_s": 0.5},
}
# The same excerpt, each with one idea taken out of the encoder.
ABLATIONS = {
    "excerpt-no-median": {"keys.MEDIAN_OF": 1},
    "excerpt-plain-key-qp": {"dependent.KEY_FINER": 6},  # which the short span turns into 3
    "excerpt-every-frame": {"thinning._is_disposable": lambda *_: False},
    "excerpt-short-runs": {
        "dependent.LONG_RUNS": {},
        "dependent.CHEAP_B_FRAMES": {},
        "dependent.FIRST_FINER": 0,
    },
}


def write_without_stills(package, copy):
    """A copy whose tables say that no key frame is good enough to show alone."""
    folder = PackageFolder(shutil.copytree(package, copy, dirs_exist_ok=True))
    recipe, count = folder.package.recipe, len(folder.package.manifest.key_frames)
    table = KeyRates.parse(folder.read(recipe.rates_path("keys")), recipe, count)
    table.still_mse[:] = 255**2
    (copy / recipe.rates_path("keys")).write_bytes(table.to_bytes(is_packed=True))


def write_cuts(rhino, garage, path):
    """Five shots from the two still cameras, cut between the segments' edges."""
    shots = [(0, 20, 3.4), (1, 12, 4.3), (0, 60, 2.1), (1, 24, 3.7), (0, 40, 2.5)]
    inputs = [w for n, at, s in shots for w in ("-ss", at, "-t", s, "-i", (rhino, garage)[n])]
    to_erp = "v360=eac:e:w=1280:h=640", "scale=1280:640"
    graph = "".join(f"[{i}]{to_erp[n]},setsar=1[s{i}];" for i, (n, *_) in enumerate(shots))
    graph += "".join(f"[s{i}]" for i in range(len(shots))) + f"concat={len(shots)}"
    output = "-lavfi", graph, "-preset", "veryfast", "-crf", "12", "-g", "30", path
    command = imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", *inputs, *output
    subprocess.run(list(map(str, command)), check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rhino", type=Path, help="Rhino's EAC video")
    parser.add_argument("garage", type=Path, help="the racing car's garage")
    parser.add_argument("walk", type=Path, help="the hand-held walk")
    parser.add_argument("drive", type=Path, help="the drive under overpasses")
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="+", default=["*"], help="names or patterns")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    videos = vars(arguments) | {"cuts": arguments.out / "cuts.mp4"}
    packages = PACKAGES | dict.fromkeys(ABLATIONS, EXCERPT)
    for name in (name for pattern in arguments.only for name in packages if fnmatch(name, pattern)):
        settings = packages[name] | {"jobs": 1 if name in ABLATIONS else arguments.jobs}
        video = videos[settings.pop("video")]
        if video == videos["cuts"] and not video.exists():
            arguments.out.mkdir(parents=True, exist_ok=True)
            write_cuts(arguments.rhino, arguments.garage, video)
        with ExitStack() as stack:
            for target, value in ABLATIONS.get(name, {}).items():
                stack.enter_context(patch(f"tilecast.encoding.{target}", value))
            print(tilecast.prepare(video, arguments.out / name, **settings), flush=True)
        if name in ("rhino-shared", "garage-shared"):
            copy = arguments.out / name.replace("shared", "no-stills")
            write_without_stills(arguments.out / name, copy)


if __name__ == "__main__":
    main()
