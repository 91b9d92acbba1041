"""`tilecast sweep` against real time, on one and two workers, and as the work grows."""

import argparse
import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import psutil

import tilecast
from common import TILECAST, imt_traces, print_header, print_row
from tilecast.encoding.scene import write_scene

ILP = {"policy": "ilp", "predictor": "hsmf"}
EXPECTED = {"policy": "expected"}


def run(package, heads, links, policy, jobs):
    """Through the command line: seconds of video, seconds taken, and the largest process's MB."""
    rates = [f"fluctuating:{rate:.0f}k,seed={n % 7}" for n, rate in enumerate(links)]
    lists = {"packages": [str(package)], "heads": list(map(str, heads)), "bandwidths": rates}
    lists["policies"] = [policy["policy"]]
    lists["predictors"] = [policy.get("predictor", "heatmap")]
    with TemporaryDirectory() as folder:
        file = Path(folder, "experiment.toml")
        file.write_text("\n".join(f"{key} = {json.dumps(each)}" for key, each in lists.items()))
        command = [*TILECAST, "sweep", file, "--out", f"{folder}/out"]
        start, peak_bytes = time.perf_counter(), 0
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with psutil.Popen([*command, f"--jobs={jobs}"], **quiet) as process:
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    sizes = (each.memory_info().rss for each in (process, *process.children()))
                    peak_bytes = max(peak_bytes, *sizes)
                time.sleep(0.2)
        taken_s = time.perf_counter() - start
        assert process.returncode == 0
        return pl.read_parquet(f"{folder}/out/sessions.parquet")["played_s"], taken_s, peak_bytes


def report(name, package, heads, links, policy, jobs):
    played_s, taken_s, peak_bytes = run(package, heads, links, policy, jobs)
    speed = f"{played_s.sum() / taken_s:,.0f}×"
    cells = name, policy["policy"], len(played_s), jobs, f"{taken_s:.1f}", speed, peak_bytes >> 20
    print_row(*cells)


def synthetic(folder, duration_s):
    """Small pictures, since a session's time depends on tiles and not on pixels."""
    if not (folder / "manifest.mpd").exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        write_scene(folder.with_suffix(".mp4"), height=64, duration_s=duration_s)
        tilecast.prepare(folder.with_suffix(".mp4"), folder, qps="27,42", preset="ultrafast")
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="+", choices=["speed", "sessions", "length"])
    parser.add_argument("--data", type=Path, default="data")
    arguments = parser.parse_args()
    packages = arguments.data.absolute() / "packages"
    heads = imt_traces(arguments.data.absolute() / "heads/imt2017", "test", "Rhino")
    rhino = packages / "rhino"
    print_header("Video", "Policy", "Sessions", "Workers", "Time, s", "Real time", "Peak, MB")
    if "speed" in arguments.study:
        for policy in (ILP, EXPECTED):
            report("Rhino", rhino, heads, np.geomspace(700, 4000, 60), policy, 2)
        shared = packages / "rhino-shared"
        report("Rhino, shared keys", shared, heads, np.geomspace(150, 1000, 60), EXPECTED, 2)
    if "sessions" in arguments.study:
        report("Rhino", rhino, heads, np.linspace(700, 4000, 1430), ILP, 2)
    if "length" in arguments.study:
        for duration_s in (60, 600):
            package = synthetic(packages / f"synthetic-{duration_s}", duration_s)
            links = np.linspace(150, 450, 50)
            report(f"Synthetic, {duration_s} s", package, ["synthetic"], links, EXPECTED, 1)


if __name__ == "__main__":
    main()
