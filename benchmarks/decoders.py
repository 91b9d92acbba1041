"""FFmpeg's software decoder on real sessions' streams: the model's costs, and how well it fits."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from heapq import heapreplace
from io import BytesIO
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import local

import av
import numpy as np
from scipy.optimize import nnls

import tilecast
from common import print_header, print_row
from tilecast.client.headset.costs import Headset
from tilecast.client.metrics.run_folder import opened_run

REPEATS = 3
MODEL = Headset(decoders=1, memory_bytes=1e12, slowdown=1)
_own = local()


def session_streams(package, head, link, policy, segments):
    """The timeline, and each segment's shown streams as (stream, header, packets, bytes)."""
    with TemporaryDirectory() as out:
        tilecast.stream(package, head=head, bandwidth=link, policy=policy, out=out)
        with opened_run(Path(out)) as run:
            chosen = list(run.segments)[:: max(1, len(run.segments) // segments)]
            return run.package.manifest.timeline, [list(map(demuxed, run.shown(s))) for s in chosen]


def demuxed(shown):
    initialization, key, media = shown.coded
    if key:
        raise SystemExit("give packages that were made with --keys segment")
    with av.open(BytesIO(initialization + media), format="mp4") as container:
        track = container.streams.video[0]
        header = track.codec_context.name, track.codec_context.extradata
        return shown.stream, header, [p for p in container.demux(track) if p.size], len(media)


def decode(job):
    """As one decoder of a pool: switch to the stream, and keep all its pictures."""
    _, header, packets, _ = job
    if header not in vars(_own):
        context = vars(_own)[header] = av.CodecContext.create(header[0], "r")
        context.extradata, context.thread_count = header[1], 1
    context = vars(_own)[header]
    context.flush_buffers()
    return [picture for packet in (*packets, None) for picture in context.decode(packet)]


def quickest_s(work):
    times_s = []
    for _ in range(REPEATS):
        start_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - start_s)
    return min(times_s)


def fit(segments):
    """Each segment is also cut to a third of its frames, to tell the switch from the frames."""
    rows, times_s = [], []
    for whole, share in product(segments, (1, 3)):
        jobs = [
            (each, header, packets[: len(packets) // share], 0)
            for each, header, packets, _ in whole
        ]
        counts = (
            [1, len(p), len(p) * each.pixels, sum(x.size for x in p)] for each, _, p, _ in jobs
        )
        rows.append(np.sum(list(counts), axis=0))
        times_s.append(quickest_s(lambda jobs=jobs: list(map(decode, jobs))))
    scaled = np.array(rows) / np.array(times_s)[:, None]  # so that errors count as ratios
    print_header("Switch, s", "A frame, s", "A pixel, s", "A byte, s")
    print_row(*(f"{each:.2g}" for each in nnls(scaled, np.ones(len(rows)))[0]))


def modelled_s(timeline, jobs, decoders):
    free_s = [0.0] * decoders
    for stream, _, packets, size_bytes in jobs:
        work_s = MODEL.decode_s(timeline, len(packets), stream.pixels, size_bytes)
        heapreplace(free_s, free_s[0] + work_s)
    return max(free_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("head")
    parser.add_argument("sessions", nargs="+", metavar="PACKAGE,LINK,POLICY")
    parser.add_argument("--fit", action="store_true", help="fit the costs to these sessions")
    parser.add_argument("--segments", type=int, default=6, help="of each session")
    parser.add_argument("--pools", type=int, nargs="+", default=[1, 2], help="at most the cores")
    arguments = parser.parse_args()
    played = {}
    for name in arguments.sessions:
        package, link, policy = name.split(",")
        played[name] = session_streams(package, arguments.head, link, policy, arguments.segments)
    if arguments.fit:
        fit([jobs for _, segments in played.values() for jobs in segments])
    print_header("Session", "Decoders", "Measured, ms a segment", "Model, ms", "Error, %")
    for name, (timeline, segments) in played.items():
        for decoders in arguments.pools:
            with ThreadPoolExecutor(decoders) as pool:
                runs = (lambda jobs=jobs: list(pool.map(decode, jobs)) for jobs in segments)
                real_ms = 1e3 * np.mean(list(map(quickest_s, runs)))
            model_ms = 1e3 * np.mean([modelled_s(timeline, jobs, decoders) for jobs in segments])
            error = f"{100 * (model_ms / real_ms - 1):+.0f}"
            print_row(Path(name).name, decoders, f"{real_ms:.0f}", f"{model_ms:.0f}", error)


if __name__ == "__main__":
    main()
