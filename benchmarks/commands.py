"""Each command from the shell and from Python, on a small input and on one ten times as large."""

import argparse
import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import numpy as np

import tilecast
from common import TILECAST, print_header, print_row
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
    "train lstm --traces heads --epochs 2 --out 1.onnx": lambda: tilecast.train(
        "lstm", traces="heads", epochs=2, out="2.onnx"
    ),
    "prefetch garden --traces heads --bandwidth 10M": lambda: tilecast.prefetch(
        "garden", traces="heads", bandwidths="10M"
    ),
}


def lay_out(scale):
    write_scene(Path("video.mp4"), height=128, duration_s=SMALL_S * scale)
    Path("experiment.toml").write_text(EXPERIMENT)
    Path("heads").mkdir()
    head = synthetic_viewer().until(60)
    for viewer in range(10 * scale):
        laps = head.times_s / 10 + viewer
        places_m = 1.5 + np.cos(laps), np.sin(laps), np.full_like(laps, 1.5)
        rows = np.column_stack([head.times_s, np.degrees(head.angles_rad), *places_m])
        header = "time_s,yaw_deg,pitch_deg,roll_deg,forward_m,right_m,up_m"
        np.savetxt(f"heads/{viewer}.csv", rows, "%.4f", ",", header=header, comments="")


def from_shell(words):
    """Seconds, and the peak MB of the command's own process, without its workers."""
    start, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*TILECAST, *words.split()], **quiet) as process:
        most_kb = 0
        while process.poll() is None:
            most_kb = max(most_kb, peak_kb(process))
            time.sleep(0.005)
    assert process.returncode == 0, words
    return f"{time.perf_counter() - start:.2f}", most_kb >> 10


def serve_from_shell():
    """The same, until the server has answered for its first file."""
    start, command = time.perf_counter(), [*TILECAST, "serve", "package", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        urlopen(server.stdout.readline()).read()
        found = f"{time.perf_counter() - start:.2f}", peak_kb(server) >> 10
        server.terminate()
    return found


def serve_from_python():
    with tilecast.serving("package") as url:
        urlopen(f"{url}/manifest.mpd").read()


def peak_kb(process):
    status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
    return int((status.split() or [0])[0])


def time_session(package, head):
    with TemporaryDirectory() as folder:
        words = f"stream {package} --head {head} --bandwidth 1M --out {folder}/"
        print("Seconds:", *sorted(from_shell(f"{words}{n}")[0] for n in range(9)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--session", nargs=2, metavar=("PACKAGE", "HEAD"), help="time this alone")
    if session := parser.parse_args().session:
        time_session(*session)
    else:
        time_commands()


def time_commands():
    commands = COMMANDS | {"serve": serve_from_python}
    rows, home = {words: [] for words in commands}, Path.cwd()
    for scale in (1, 10):
        with TemporaryDirectory() as folder:
            os.chdir(folder)
            lay_out(scale)
            for words, function in commands.items():
                shell_s, peak_mb = serve_from_shell() if words == "serve" else from_shell(words)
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
