"""`tilecast stream`."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from tilecast.client import virtual
from tilecast.client.recorder import OnSegment, Recorder
from tilecast.client.results import Run
from tilecast.client.run_folder import RunWriter
from tilecast.client.session import Session
from tilecast.client.settings import StreamSettings
from tilecast.client.stage import Stage
from tilecast.dash.package import open_files
from tilecast.traces.read import Source


def is_url(package: Source) -> bool:
    return isinstance(package, str) and package.lower().startswith(("http://", "https://"))


def stream(
    package: Source,
    *,
    head: Source,
    bandwidth: Source,
    out: Source | None = None,
    on_segment: OnSegment | None = None,
    **settings: Any,
) -> Run:
    """Play a package's folder in virtual time, or its URL over HTTP in real time.

    `settings` are the fields of `StreamSettings`. With `out`, the run is also written there.
    """
    if is_url(package):
        return asyncio.run(
            stream_async(
                str(package),
                head=head,
                bandwidth=bandwidth,
                out=out,
                on_segment=on_segment,
                **settings,
            )
        )
    chosen = StreamSettings.checked(**settings)
    with threadpool_limits(1):  # the matrices are small, and threads would only wait for each other
        return stream_on(Stage(open_files(Path(package)), head), bandwidth, chosen, out, on_segment)


def stream_on(
    stage: Stage,
    bandwidth: Source,
    settings: StreamSettings,
    out: Source | None = None,
    on_segment: OnSegment | None = None,
) -> Run:
    """One of a stage's sessions, in virtual time."""
    session = stage.session("virtual", bandwidth, settings)
    with _recording(stage, session, out, on_segment) as recorder:
        virtual.play(stage, [session], [recorder])
    return recorder.run()


async def stream_async(
    url: str,
    *,
    head: Source,
    bandwidth: Source,
    out: Source | None = None,
    on_segment: OnSegment | None = None,
    **settings: Any,
) -> Run:
    """`stream` over HTTP, for code that already has an event loop, such as a notebook."""
    from tilecast.client import http, remote  # virtual time need not wait for aiohttp to load

    chosen, address = StreamSettings.checked(**settings), remote.manifest_url(url)
    async with (
        remote.connected(address, 1) as tables,
        remote.connected(address, chosen.connections, is_known=True) as media,
    ):
        stage = Stage(await tables.files(), head)
        session = await asyncio.to_thread(stage.session, "http", bandwidth, chosen)
        await asyncio.to_thread(virtual.rehearse, session)
        with _recording(stage, session, out, on_segment) as recorder:
            await http.play([[http.Seat(session, media, recorder)]], tables)
    return recorder.run()


@contextmanager
def _recording(
    stage: Stage, session: Session, out: Source | None, on_segment: OnSegment | None
) -> Iterator[Recorder]:
    if out is None:
        yield Recorder(session, stage.scorer(session), None, on_segment)
        return
    writer = RunWriter(Path(out), session.package, session.settings.overwrite)
    recorder = Recorder(session, stage.scorer(session), writer, on_segment)
    try:
        writer.summarise(recorder.run().summary)
        yield recorder
    finally:
        writer.close()
        writer.summarise(recorder.run().summary)
