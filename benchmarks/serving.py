"""The server beside aiohttp's `add_static` and nginx, under wrk; and many real-time viewers."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from common import TILECAST, imt_traces, print_header, print_row
from nginx_peer import free_port, listening, nginx

ADD_STATIC = """
import sys
from aiohttp import web
app = web.Application()
app.router.add_static("/", sys.argv[1])
web.run_app(app, host="127.0.0.1", port=int(sys.argv[2]), access_log=None)
"""
IN_TURN = """
local paths, count = {%s}, 0
request = function() count = count + 1; return wrk.format("GET", paths[count %% #paths + 1]) end
"""


def tilecast_server(package, *options):
    port = free_port()
    return listening([*TILECAST, "serve", package, f"--port={port}", *options], port)


def add_static(package):
    port = free_port()
    return listening([sys.executable, "-c", ADD_STATIC, package, str(port)], port)


def requests(package, scratch, _):
    """Five segments' tiles in turn, on 32 connections. The server and wrk have a core each."""
    tiles = sorted(package.glob("*/0000[0-4]/t[0-9]*.m4s"))
    paths = ", ".join(json.dumps(f"/{each.relative_to(package).as_posix()}") for each in tiles)
    (scratch / "paths.lua").write_text(IN_TURN % paths)
    servers = {
        "Tilecast": lambda: tilecast_server(package),
        "aiohttp's add_static": lambda: add_static(package),
        "nginx": lambda: nginx("nginx", package, scratch, edits=[("sendfile off", "sendfile on")]),
    }
    print_header("Server", "Requests a second", "Tilecast's, as a ratio", "Memory, MB")
    rates = {}
    for name, start in servers.items():
        os.sched_setaffinity(0, {0})
        with start() as url:
            os.sched_setaffinity(0, {1})
            for seconds in (2, 8):  # the first warms it up
                load = ["wrk", "-t1", "-c32", f"-d{seconds}s", "-s", scratch / "paths.lua", url]
                report = subprocess.check_output(load, text=True)
            memory = sum(each.memory_info().rss for each in psutil.Process().children())
        assert "Non-2xx" not in report
        rates[name] = float(re.search(r"Requests/sec: *(\S+)", report)[1])
        print_row(
            name, f"{rates[name]:,.0f}", f"{rates['Tilecast'] / rates[name]:.2f}×", memory >> 20
        )
    os.sched_setaffinity(0, {0, 1})


def viewers(package, scratch, imt):
    for number, trace in enumerate(imt_traces(imt, "test", "Rhino")):
        shutil.copytree(
            trace.parents[1], scratch / "heads" / f"uid-{number}" / "test0", ignore=others
        )
    with tilecast_server(package) as url:
        options = f"--head={scratch / 'heads'}", "--bandwidth=1M", "--viewers=100", "--json"
        start, before = time.perf_counter(), psutil.cpu_times()
        found = json.loads(subprocess.check_output([*TILECAST, "stream", url, *options]))
        taken_s, idle_s = time.perf_counter() - start, psutil.cpu_times().idle - before.idle
    virtual = json.loads(subprocess.check_output([*TILECAST, "stream", package, *options]))
    print_header(
        "Viewers", "Complete", "Retries", "Stall, s", "dB", "In virtual time", "Cores busy"
    )
    complete = sum(each["complete"] for each in found["sessions"])
    cells = found["viewers"], complete, found["retries"], found["stall_s"], found["ws_psnr_db"]
    print_row(*cells, virtual["ws_psnr_db"], f"{psutil.cpu_count() - idle_s / taken_s:.2f}")


def others(folder, names):
    """Of a viewer's videos, all but Rhino."""
    return [n for n in names if Path(folder, n).is_dir() and not n.startswith("Rhino")]


def main():
    studies = {each.__name__: each for each in (requests, viewers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="+", choices=studies)
    parser.add_argument("--data", type=Path, default="data")
    arguments = parser.parse_args()
    for name in arguments.study:
        with TemporaryDirectory() as scratch:
            package = (arguments.data / "packages/rhino").resolve()
            studies[name](package, Path(scratch), arguments.data / "heads/imt2017")


if __name__ == "__main__":
    main()
