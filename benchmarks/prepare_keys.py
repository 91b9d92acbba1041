"""The time and disk of `tilecast prepare` at its defaults, against another version of Tilecast."""

import argparse
import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from common import TILECAST, print_header, print_row


def cost(options, environment=os.environ):
    """Seconds, and megabytes."""
    with TemporaryDirectory() as folder:
        start_s = time.perf_counter()
        command = [*TILECAST, "prepare", options[0], folder, *options[1:]]
        subprocess.run(command, env=environment, capture_output=True, check=True)
        files = (each for each in Path(folder).rglob("*") if each.is_file())
        return time.perf_counter() - start_s, sum(each.stat().st_size for each in files) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the src folder of another clone")
    parser.add_argument("jobs", nargs="+", metavar='"VIDEO [OPTION...]"')
    arguments = parser.parse_args()
    other = os.environ | {"PYTHONPATH": str(arguments.other)}
    for environment in (os.environ, other):  # so that compiling is not timed
        cost(["synthetic", "--size=64x32", "--grid=1x2", "--duration=3", "--jobs=1"], environment)
    print_header("Video", "Time, s", "Ratio", "Disk, MB", "Ratio")
    for options in map(str.split, arguments.jobs):
        (time_s, disk_mb), (their_s, their_mb) = cost(options), cost(options, other)
        figures = f"{time_s:.0f}", f"{time_s / their_s:.2f}", f"{disk_mb:.1f}"
        print_row(Path(options[0]).name, *figures, f"{disk_mb / their_mb:.2f}")


if __name__ == "__main__":
    main()
