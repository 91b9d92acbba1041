"""Starts and stops the server and its workers, for the command and for Python programs."""

import asyncio
import json
import multiprocessing
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

from aiohttp import web
from pydantic import Field
from yarl import URL

from tilecast.dash import cmcd
from tilecast.errors import InputError
from tilecast.options import Settings
from tilecast.server.app import App, OnRequest
from tilecast.server.catalog import Catalog, url_path
from tilecast.server.connection import Connection

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    # It is faster, and at the limit of open files it turns clients away without a traceback.
    from uvloop import new_event_loop

SHUTDOWN_S = 3  # how long responses in flight get to finish
BACKLOG = 2048  # a hundred viewers open six connections each at once


class ServeSettings(Settings):
    host: str = Field("127.0.0.1", min_length=1)
    """the address to listen on; 0.0.0.0 offers the packages to other machines"""
    port: int = Field(8080, ge=0, le=65535)
    """0 takes any free port"""
    workers: int = Field(1, ge=1, le=256)
    """processes that answer requests"""
    cache_mb: int = Field(256, ge=0)
    """megabytes of recent tiles that each worker keeps in memory"""
    cmcd_log: Path | None = None
    """append each request's CMCD to this file, as a line of JSON"""


def serve(folder: Path, settings: ServeSettings, announce: Callable[[str], None]) -> None:
    """Serve until Ctrl-C or SIGTERM. `announce` is given each manifest's URL."""
    stop = threading.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda *_: stop.set())
    with serving(folder, **settings.model_dump()) as url:
        for name in Catalog(folder).packages():
            announce(url + url_path(name))
        while not stop.wait(1):  # on Windows, only a wait that ends lets a signal in
            pass


@contextmanager
def serving(folder: str | PathLike[str], **settings: Any) -> Iterator[str]:
    """Serve while the block runs, by default on a free port. Gives the server's URL."""
    chosen, catalog = ServeSettings.checked(**{"port": 0} | settings), Catalog(Path(folder))
    with ExitStack() as stack:
        listener, url = stack.enter_context(_listening(chosen))
        for _ in range(chosen.workers - 1):
            arguments = catalog, chosen, listener
            worker = multiprocessing.get_context("spawn").Process(target=_work, args=arguments)
            worker.start()
            stack.callback(worker.join)
            stack.callback(worker.terminate)
        stack.enter_context(_answering(catalog, chosen, listener))
        yield str(url)


def _work(catalog: Catalog, settings: ServeSettings, listener: socket.socket) -> None:
    """Run an extra worker process. Its parent handles Ctrl-C, and it ends when its parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with _answering(catalog, settings, listener):
        if parent := multiprocessing.parent_process():
            parent.join()


@contextmanager
def _answering(
    catalog: Catalog, settings: ServeSettings, listener: socket.socket
) -> Iterator[None]:
    """Answer requests on another thread while the block runs."""
    loop, stop = new_event_loop(), asyncio.Event()

    async def run(on_request: OnRequest | None) -> None:
        http = web.Server(App(catalog, settings.cache_mb << 20, on_request).answer)
        server = await loop.create_server(partial(Connection, http), sock=listener, backlog=BACKLOG)
        await stop.wait()
        server.close()
        await asyncio.sleep(0)  # so that connections which were just accepted are closed too
        http.pre_shutdown()
        await http.shutdown(SHUTDOWN_S)

    with ExitStack() as stack:
        stack.callback(loop.close)
        log = settings.cmcd_log and stack.enter_context(settings.cmcd_log.open("ab", buffering=0))
        work = run(partial(_log_cmcd, log) if log else None)
        thread = threading.Thread(target=loop.run_until_complete, args=[work], daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(loop.call_soon_threadsafe, stop.set)
        yield


def _log_cmcd(log: BinaryIO, request: web.BaseRequest) -> None:
    """One write for each line, so that workers can share the file."""
    parts = [request.query.get(cmcd.QUERY), *map(request.headers.get, cmcd.HEADERS)]
    if values := cmcd.parsed(",".join(filter(None, parts))):
        line = {"time_s": round(time.time(), 3), "path": request.path, "cmcd": values}
        log.write(json.dumps(line).encode() + b"\n")


@contextmanager
def _listening(settings: ServeSettings) -> Iterator[tuple[socket.socket, URL]]:
    host, port = settings.host, settings.port
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise InputError(f"can't listen on {host}:{port}: {cause}") from None
    with listener:
        yield listener, URL.build(scheme="http", host=host, port=listener.getsockname()[1])
