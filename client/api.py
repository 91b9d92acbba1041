"""`tilecast stream`: one viewer, or many at once."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from tilecast.client.abr.mix import settings_by_policy
from tilecast.client.drivers import virtual
from tilecast.client.metrics.audience import VIEWERS, Audience
from tilecast.client.metrics.recorder import OnSegment
from tilecast.client.metrics.results import Run
from tilecast.client.metrics.run_folder import TRACE, writing_run
from tilecast.client.metrics.trace import is_trace, tracing
from tilecast.client.parts import UNSHAPED
from tilecast.client.session import Driver, Session, SessionBuilder
from tilecast.client.settings import POLICIES, AudienceSettings, StreamSettings
from tilecast.dash.package import PackageFiles, open_files
from tilecast.errors import InputError
from tilecast.stored import claimed, publish
from tilecast.traces.folder import sources_in
from tilecast.traces.read import Source

_Links = list[list[Session]]  # the sessions behind each link
_Build = Callable[[PackageFiles, Driver], _Links]


def is_url(package: Source) -> bool:
    return isinstance(package, str) and package.lower().startswith(("http://", "https://"))


def stream(
    package: Source,
    *,
    head: Source,
    bandwidth: Source,
    out: Source | None = None,
    trace: Source | bool = False,
    on_segment: OnSegment | None = None,
    **settings: Any,
) -> Run:
    """Play a package's folder in virtual time, or its URL over HTTP in real time.

    `settings` are the fields of `StreamSettings`. With `out`, the run is also written there.
    `trace` is a file for Perfetto, or True for one in `out`.
    """
    with _one_viewer(head, bandwidth, out, trace, on_segment, settings) as (build, protocol):
        [[session]] = _play(package, build, protocol, is_shared=False)
    return session.recorder.run()


async def stream_async(
    url: str,
    *,
    head: Source,
    bandwidth: Source,
    out: Source | None = None,
    trace: Source | bool = False,
    on_segment: OnSegment | None = None,
    **settings: Any,
) -> Run:
    """`stream` over HTTP, for code that already has an event loop, such as a notebook."""
    with _one_viewer(head, bandwidth, out, trace, on_segment, settings) as (build, protocol):
        [[session]] = await _play_over_http(url, build, protocol)
    return session.recorder.run()


def stream_many(
    package: Source, *, head: Source, bandwidth: Source, out: Source | None = None, **settings: Any
) -> Audience:
    """As `stream`, with the fields of `AudienceSettings` too. Each viewer's summary is kept.

    `policy` may be a list, whose policies the viewers take in turn.
    """
    own = {name: settings.pop(name) for name in AudienceSettings.model_fields if name in settings}
    audience = AudienceSettings.checked(**own)
    mix = settings_by_policy(settings, audience.viewers, is_url(package))
    if audience.shared and bandwidth == UNSHAPED:
        raise InputError("--shared needs a shaped link: a real network is shared already")
    heads = sources_in(head)[: -(-audience.viewers // len(mix))]

    def build(files: PackageFiles, driver: Driver) -> _Links:
        builders = [SessionBuilder(files, each, is_shared=True) for each in heads]
        # Every policy gets each trace, so that a difference between policies is not a viewer's.
        seats = islice(cycle(product(builders, mix)), audience.viewers)
        sessions = [_build(builder, driver, bandwidth, chosen) for builder, chosen in seats]
        # Later seats repeat these, and share their predictions.
        for session in sessions[: len(heads) * len(mix)] if driver == "http" else ():
            session.viewer.predictions.fill(session.viewer.segments)
        return [sessions] if audience.shared else [[each] for each in sessions]

    with ExitStack() as stack:
        if out:
            stack.enter_context(claimed(Path(out), VIEWERS, Audience, "stream", mix[0].overwrite))
        links = _play(package, build, mix[0].protocol, is_shared=True)
        summaries = [each.recorder.run().summary for link in links for each in link]
        result = Audience.of(summaries, audience.shared)
        if out:
            publish(Path(out) / VIEWERS, result.to_bytes())
    return result


def play_session(builder: SessionBuilder, bandwidth: Source, settings: StreamSettings) -> Run:
    """One of a builder's sessions, in virtual time."""
    session = builder.build("virtual", bandwidth, settings)
    virtual.play(builder.files, [session], builder.is_shared)
    return session.recorder.run()


def _play(package: Source, build: _Build, protocol: str, is_shared: bool) -> _Links:
    if is_url(package):
        return asyncio.run(_play_over_http(str(package), build, protocol))
    with threadpool_limits(1):  # the matrices are small, and threads would only wait for each other
        links = build(files := open_files(Path(package)), "virtual")
        for sessions in links:
            virtual.play(files, sessions, is_shared)
    return links


async def _play_over_http(url: str, build: _Build, protocol: str) -> _Links:
    from tilecast.client.drivers import http, remote  # virtual time need not wait for aiohttp

    async with remote.connected(remote.manifest_url(url), 1, protocol) as server:
        links = await asyncio.to_thread(build, await server.files(), "http")
        await http.play(links, server)
    return links


def _build(
    builder: SessionBuilder, driver: Driver, bandwidth: Source, settings: StreamSettings
) -> Session:
    session = builder.build(driver, bandwidth, settings)
    if driver == "http":
        from tilecast.client.drivers.http import warm_up

        predictions, first = session.viewer.predictions, session.viewer.segments[0]
        predictions.shares(
            predictions.step_at(session.index.manifest.timeline.start_s(first)), first
        )
        if settings.policy in POLICIES:
            # Plug-ins are left out, because they might remember it.
            plain = {"rate_rule": "bola", "set": {}}
            plain |= {"predictor": "static"} if predictions.may_keep_state else {}
            warm_up(builder.build(driver, bandwidth, settings.model_copy(update=plain)))
    return session


@contextmanager
def _one_viewer(
    head: Source,
    bandwidth: Source,
    out: Source | None,
    trace: Source | bool,
    on_segment: OnSegment | None,
    settings: dict[str, Any],
) -> Iterator[tuple[_Build, str]]:
    """Gives the way to build the session, and its protocol.

    Its files are opened only once the session is built, so that bad input replaces nothing.
    """
    [chosen] = settings_by_policy(settings, viewers=1, is_real_time=False)
    trace_path = _trace_path(trace, out, chosen.overwrite)

    def build(files: PackageFiles, driver: Driver) -> _Links:
        session = _build(builder := SessionBuilder(files, head), driver, bandwidth, chosen)
        recorder = session.recorder
        recorder.on_segment = on_segment
        if out is not None:
            contents = files.package.manifest, builder.tables.recipe, lambda: recorder.run().summary
            recorder.writer = stack.enter_context(
                writing_run(Path(out), *contents, chosen.overwrite)
            )
        if trace_path:
            recorder.tracer = stack.enter_context(tracing(trace_path))
        return [[session]]

    with ExitStack() as stack:
        yield build, chosen.protocol


def _trace_path(trace: Source | bool, out: Source | None, overwrite: bool) -> Path | None:
    if isinstance(trace, bool):
        if trace and out is None:
            raise InputError("--trace needs a file's name, or a run's folder from --out")
        return Path(out) / TRACE if trace and out else None
    path = Path(trace)
    if not (path.parent.is_dir() or (out and path.parent == Path(out))):
        raise InputError(f"--trace {path}: there is no folder {path.parent}")
    if path.exists() and not (overwrite and is_trace(path)):
        raise InputError(f"{path} exists. Name another, or replace a trace with --overwrite.")
    return path
