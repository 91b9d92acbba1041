"""The link model against the kernel's TCP: the same sessions in virtual time and over a real link.

Run it as root on Linux. On a busy machine, start it with `nice -n -10`.
"""

import argparse
import asyncio
import multiprocessing.connection
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import tilecast
from common import TILECAST, imt_traces, print_header, print_row
from ip_link import behind_link, enter_new_namespace
from nginx_peer import listening, nginx
from tilecast.client.api import play_session
from tilecast.client.session import SessionBuilder
from tilecast.client.settings import StreamSettings
from tilecast.dash.package import open_files
from tilecast.traces.profiles import parse_rate_bps
from tilecast.traces.read import read_head

PORTS = {"http1": 8080, "h2": 8082}
MODEL_SEEDS = 8  # with loss, the model's figure is a mean over these


class Case(NamedTuple):
    rate: str
    rtt_ms: float
    queue_ms: float
    loss: float
    protocol: str
    policy: str

    @property
    def settings(self):
        # HiGHS would need a core for each session that runs.
        solver = {"solver": "fast"} if self.policy == "ilp" else {}
        return {"policy": self.policy, "protocol": self.protocol, **solver}


def figures(summary):
    return summary.ws_psnr_db, summary.bytes, summary.ws_psnr_p5_db, summary.stall_s


def modelled(builder, case):
    link = {"rtt_ms": case.rtt_ms, "queue_ms": case.queue_ms, "loss": case.loss}
    seeds = range(MODEL_SEEDS if case.loss else 1)
    chosen = [StreamSettings.checked(**case.settings, **link, seed=seed) for seed in seeds]
    return np.mean([figures(play_session(builder, case.rate, each).summary) for each in chosen], 0)


async def _stream(url, head, case):
    # Sessions are built in threads, which must not hold up the sessions that are playing.
    threads = ThreadPoolExecutor(initializer=os.nice, initargs=(8,))
    asyncio.get_running_loop().set_default_executor(threads)
    return await tilecast.stream_async(url, head=head, bandwidth="none", **case.settings)


def _play_for_real(number, head, case, results):
    link = parse_rate_bps(case.rate), case.rtt_ms / 1000, case.queue_ms / 1000, case.loss
    with behind_link(number, *link) as (address, overflow):
        run = asyncio.run(_stream(f"http://{address}:{PORTS[case.protocol]}", head, case))
    lagged = any("behind real time" in note for note in run.summary.notes)
    results[number][:] = *figures(run.summary), overflow.value, lagged


def measured(sessions, jobs):
    """Each (head, case)'s `figures`, overflow and lag. Each plays in a process of its own."""
    context, running = multiprocessing.get_context("fork"), {}
    results = [context.RawArray("d", [np.nan] * 6) for _ in sessions]  # NaN if a session fails
    for number, session in enumerate(sessions):
        if len(running) == jobs:
            running.pop(multiprocessing.connection.wait(running)[0]).join()
        process = context.Process(target=_play_for_real, args=(number, *session, results))
        process.start()
        running[process.sentinel] = process
    for process in running.values():
        process.join()
    return np.array(results)


@contextmanager
def servers(package, scratch):
    """`tilecast serve` for HTTP/1.1 and nginx for HTTP/2, in a namespace of their own."""
    enter_new_namespace()
    serve = [*TILECAST, "serve", package, "--host=0.0.0.0", f"--port={PORTS['http1']}"]
    everywhere = ("root /packages", f"listen {PORTS['h2']} http2; root /packages")
    with (
        listening(serve, PORTS["http1"]),
        nginx("nginx", Path(package).resolve(), scratch, "h2", [everywhere]),
    ):
        yield


def first_seconds(source, duration_s, path):
    """As plain CSV, which starts with any package."""
    head = read_head(source)
    rows = np.column_stack([head.times_s - head.times_s[0], np.degrees(head.angles_rad)])
    header = "time_s,yaw_deg,pitch_deg,roll_deg"
    np.savetxt(path, rows[rows[:, 0] <= duration_s], "%.6f", ",", header=header, comments="")
    return path


def report(cases, model, real):
    """Both have the shape [cases, viewers, figures]."""
    print_header(
        *("Rate", "RTT, ms", "Queue, ms", "Loss, %", "Protocol", "Policy", "Real, dB"),
        *("Model − real, dB", "Worst viewer", "Bytes, %", "Worst 5%, dB", "Stall, s: model, real"),
        "Overflow, %",
    )
    for case, ours, theirs in zip(cases, model, real, strict=True):
        gaps_db, gaps = ours[:, 0] - theirs[:, 0], (ours - theirs[:, :4]).mean(0)
        print_row(
            *(case.rate, f"{case.rtt_ms:g}", f"{case.queue_ms:g}", f"{100 * case.loss:g}"),
            *(case.protocol, case.policy, f"{theirs[:, 0].mean():.2f}", f"{gaps[0]:+.2f}"),
            f"{max(gaps_db, key=abs):+.2f}",
            f"{100 * gaps[1] / theirs[:, 1].mean():+.1f}",
            f"{gaps[2]:+.2f}",
            f"{ours[:, 3].mean():.1f}, {theirs[:, 3].mean():.1f}",
            f"{100 * theirs[:, 4].mean():.1f}",
        )
    lagged = real[..., 5]
    print(f"\nThe machine fell behind real time in {lagged.sum():.0f} of {lagged.size} sessions.")


def _link(text):
    rate, rtt_ms, queue_ms, loss = text.split(",")
    return rate, float(rtt_ms), float(queue_ms), float(loss)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package")
    parser.add_argument("imt", help="the folder of IMT's head traces; Rhino's viewers are used")
    parser.add_argument(
        "links", nargs="+", type=_link, help="like 0.9M,60,200,0.01: rate, round trip, queue, loss"
    )
    parser.add_argument("--policies", nargs="+", default=["expected", "ilp", "monolithic"])
    parser.add_argument("--protocols", nargs="+", default=list(PORTS), choices=PORTS)
    parser.add_argument("--part", default="test", choices=["train", "validation", "test"])
    parser.add_argument("--viewers", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=25)
    parser.add_argument("--jobs", type=int, default=12, help="sessions that play side by side")
    arguments = parser.parse_args()
    grid = product(arguments.links, arguments.protocols, arguments.policies)
    cases = [Case(*link, protocol, policy) for link, protocol, policy in grid]
    sources = imt_traces(arguments.imt, arguments.part, "Rhino")[: arguments.viewers]
    with TemporaryDirectory() as folder, threadpool_limits(1):
        scratch, files = Path(folder), open_files(Path(arguments.package))
        heads = [
            first_seconds(source, arguments.seconds, scratch / f"{number}.csv")
            for number, source in enumerate(sources)
        ]
        builders = [SessionBuilder(files, head, is_shared=True) for head in heads]
        model = np.array([[modelled(each, case) for each in builders] for case in cases])
        with servers(arguments.package, scratch):
            control = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
            print(f"Linux {os.uname().release}, congestion control {control}, {len(heads)} viewers")
            real = measured([(head, case) for case in cases for head in heads], arguments.jobs)
    report(cases, model, real.reshape(len(cases), len(heads), -1))


if __name__ == "__main__":
    main()
