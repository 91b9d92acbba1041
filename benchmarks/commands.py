"""Each command from the shell and from Python, on a small input and on one ten times as large."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import tilecast
from common import print_header, print_row
from tilecast.encoding.scene import write_scene
from tilecast.traces.synthetic import synthetic_viewer

SMALL_S = 6
SESSION = {"head": "synthetic", "bandwidth": "500k"}
EXPERIMENT = 'packages = "package"\nheads = "synthetic"\nbandwidths = ["300k", "500k", "1M"]\n'
EXPERIMENT += 'policies = ["expected", "monolithic"]\n'
# The shell's words, and the same in Python. The second writes beside the first.
COMMANDS = {
    "prepare video.mp4 package --qps 22,32,42": lambda: tilecast.prepare(
        "video.mp4", "package-2", qps="22,32,42"
    ),
    "inspect package": lambda: tilecast.inspect("package"),
    "stream package --head synthetic --bandwidth 500k --out run": lambda: tilecast.stream(
        "package", out="run-2", **SESSION
    ),
    "score run --source video.mp4": lambda: tilecast.score("run", "video.mp4"),
    "render run --out run.mp4 --width 256": lambda: tilecast.render("run", out="2.mp4", width=256),
    "report run": lambda: tilecast.report("run-2"),
    "sweep experiment.toml --out sweep": lambda: tilecast.sweep("experiment.toml", "sweep-2"),
    "evaluate --predictor heatmap --traces heads": lambda: tilecast.evaluate(
        "heatmap", traces="heads"
    ),
}


def lay_out(scale):
    write_scene(Path("video.mp4"), height=128, duration_s=SMALL_S * scale)
    Path("experiment.toml").write_text(EXPERIMENT)
    Path("heads").mkdir()
    head = synthetic_viewer().until(60)
    for viewer in range(10 * scale):
        rows = np.column_stack([head.times_s, np.degrees(head.angles_rad)])
        header = "time_s,yaw_deg,pitch_deg,roll_deg"
        np.savetxt(f"heads/{viewer}.csv", rows, "%.4f", ",", header=header, comments="")


def from_shell(words):
    """Seconds, and the peak MB of the command's own process, without its workers."""
    start, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-m", "tilecast", *words.split()], **quiet) as process:
        peak_kb = 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak_kb = max(peak_kb, int((status.split() or [0])[0]))
            time.sleep(0.005)
    assert process.returncode == 0, words
    return f"{time.perf_counter() - start:.2f}", peak_kb >> 10


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    rows, home = {words: [] for words in COMMANDS}, Path.cwd()
    for scale in (1, 10):
        with TemporaryDirectory() as folder:
            os.chdir(folder)
            lay_out(scale)
            for words, function in COMMANDS.items():
                shell_s, peak_mb = from_shell(words)
                start = time.perf_counter()
                function()
                rows[words] += [shell_s, f"{time.perf_counter() - start:.2f}", peak_mb]
            os.chdir(home)
    print_header("Command", "Shell, s", "Python, s", "MB", "10×: shell, s", "Python, s", "MB")
    for words, cells in rows.items():
        print_row(words.split()[0], *cells)
    print_row("--help", *from_shell("--help"))


if __name__ == "__main__":
    main()
