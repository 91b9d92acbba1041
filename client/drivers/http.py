"""The HTTP driver: real requests and the real clock.

Each request goes to the server when the link model gives it a connection. Its response is held
until the model has carried it, because reading a socket slowly would shape nothing. A real server,
network or solver that is slower than the model delays the session by the difference.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial

import numpy as np

from tilecast.client.drivers.cmcd import CmcdReporter
from tilecast.client.drivers.emulation import Emulation
from tilecast.client.drivers.remote import TRIES, Attempts, RemotePackage, connected
from tilecast.client.drivers.transport import LostError
from tilecast.client.metrics.recorder import Recorder
from tilecast.client.metrics.scorer import on_screen
from tilecast.client.player.decoders import Decoders
from tilecast.client.player.index import Media
from tilecast.client.player.outlook import Outlook
from tilecast.client.player.player import Played
from tilecast.client.player.requests import Request
from tilecast.client.session import Session
from tilecast.dash.timeline import INSTANT_S
from tilecast.errors import RunError
from tilecast.quality.error_table import ViewedErrors

QUICK_DECISION_S = 0.005  # a slower one is made in a thread, so that the downloads go on meanwhile
NOTABLE_LAG_S = 0.1


async def play(links: Sequence[Sequence[Session]], server: RemotePackage) -> None:
    """Each link has one session or more. `server` is a connection that is not shaped or counted."""
    sessions = [session for link in links for session in link]
    await _load_table(server, sessions[0].recorder, sessions[0].viewer.segments[0])
    await asyncio.to_thread(_compile_playback, sessions[0])
    if len(sessions) > 1 or sessions[0].network.capacity is None:
        # Later, these would compete for the processor or for the real network.
        for session in sessions:
            for segment in session.viewer.segments:
                await _load_table(server, session.recorder, segment)
    unscored: deque[tuple[Recorder, Played]] = deque()
    turn = asyncio.Lock()

    async def score() -> None:
        async with turn:
            recorder, played = unscored[0]
            await _load_table(server, recorder, played.segment)
            recorder.add(unscored.popleft()[1])

    def on_played(session: Session, played: Played) -> None:
        unscored.append((session.recorder, played))
        tasks.create_task(score())

    try:
        async with AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:
            for link in links:
                pools = (
                    connected(server.manifest, each.connections, each.protocol, is_known=True)
                    for each in (session.network for session in link)
                )
                remotes = [await stack.enter_async_context(each) for each in pools]
                tasks.create_task(_LinkDriver(link, remotes, tasks, on_played).run())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
    finally:
        for recorder, played in unscored:
            recorder.add(played)


async def _load_table(server: RemotePackage, recorder: Recorder, segment: int) -> None:
    if recorder.scorer and (path := recorder.scorer.missing_table(segment)):
        # In a thread, since a segment ends just when late tiles are being requested.
        await asyncio.to_thread(recorder.scorer.load, segment, await server.read(path))


def _compile_playback(session: Session) -> None:
    """Decode and score a made-up segment, to compile that code before the clock starts."""
    index, first = session.index, session.viewer.segments[0]
    decoders = Decoders(session.options.headset, index, first)
    decoders.add(Media(first, 0, 0, index.ladders[0][0]), 0, 1, 0.0)
    decoders.backlog_s(first, first + 1, 0.0)
    decoders.advance(math.inf)
    decoders.plays(first, 1e9, 2e9)
    showing = on_screen(decoders.shown(first), first, index)
    decoders.forget(first)
    viewed = ViewedErrors(np.ones(showing.shape), np.ones((*showing.shape, 1)))
    viewed.quality_db(showing, np.zeros(1, np.int64), np.ones(len(showing), bool))


def warm_up(session: Session) -> None:
    """Make a session's first plan, so that its code is compiled before a real clock starts.

    The session is used up, and its link is left out.
    """
    emulation = Emulation([replace(session, network=replace(session.network, capacity=None))])
    for _, action in emulation.advance(math.inf):
        if not isinstance(action, Request):
            break
        emulation.link.answer(action, 0)
    assert isinstance(action, Outlook)
    session.algorithm.plan(action)


class _LinkDriver:
    """Runs one link's players in real time."""

    def __init__(
        self,
        sessions: Sequence[Session],
        remotes: Sequence[RemotePackage],
        tasks: asyncio.TaskGroup,
        on_played: Callable[[Session, Played], None],
    ) -> None:
        self._sessions, self._remotes = sessions, remotes
        self._tasks, self._on_played = tasks, on_played
        self._emulation = Emulation(sessions)
        manifest = sessions[0].index.manifest
        self._reporters = [CmcdReporter(manifest, each) for each in self._emulation.players]
        self._fetching: dict[Request, asyncio.Task[None]] = {}
        self._lost: set[str] = set()  # streams that have failed before, and get a single try
        self._results: asyncio.Queue[Callable[[], None] | None] = asyncio.Queue()

    async def run(self) -> None:
        loop, emulation = asyncio.get_running_loop(), self._emulation
        start, lag_s = loop.time(), 0.0
        for session in self._sessions:
            session.recorder.started_s = time.perf_counter()
        while not emulation.finished:
            due = start + emulation.next_event_s + INSTANT_S  # or rounding could wake it too early
            timer = loop.call_at(due, self._results.put_nowait, None) if due < math.inf else None
            hand_in = await self._results.get()
            if timer:
                timer.cancel()
            lag_s = max(lag_s, loop.time() - due)
            self._advance(now_s := loop.time() - start)
            if hand_in:
                hand_in()
                self._advance(now_s)
        for session in self._sessions if lag_s > NOTABLE_LAG_S else ():
            session.recorder.notes.append(
                f"This machine fell over {NOTABLE_LAG_S} s behind real time, which may have "
                "lowered the result. Play on an idle machine, or in virtual time."
            )

    def _advance(self, to_s: float) -> None:
        for number, action in self._emulation.advance(to_s):
            session = self._sessions[number]
            match action:
                case Request():
                    self._fetching[action] = self._tasks.create_task(self._fetch(number, action))
                case Outlook() if session.options.decision_s <= QUICK_DECISION_S:
                    self._emulation.players[number].adopt(session.plan(action))
                case Outlook():
                    self._tasks.create_task(self._plan(number, action))
                case Played():
                    self._on_played(session, action)
        for request in [each for each in self._fetching if each.is_abandoned]:
            self._fetching.pop(request).cancel()  # which closes its connection or stream

    async def _fetch(self, number: int, request: Request) -> None:
        session, link = self._sessions[number], self._emulation.link
        stream = request.media.stream.id if request.media else ""

        def on_progress(body_bytes: int) -> None:
            self._results.put_nowait(partial(link.trickle, request, body_bytes))

        def on_retry(body_bytes: int) -> None:
            request.retries += 1
            request.retried_bytes += body_bytes + link.header_bytes

        attempts = Attempts(
            tries=1 if stream in self._lost else TRIES,
            size_bytes=self._emulation.listed_bytes(request),
            headers=self._reporters[number].headers(request) if session.network.cmcd else {},
            on_progress=None if session.network.capacity else on_progress,
            on_retry=on_retry,
        )
        try:
            body = await self._remotes[number].read(request.path, attempts)
        except LostError as error:
            self._lost |= {stream} - {""}
            self._results.put_nowait(partial(self._give_up, number, request, error))
        else:
            self._lost.discard(stream)
            writer = session.recorder.writer
            request.body = body if writer and writer.keeps_media else None
            self._results.put_nowait(partial(link.answer, request, attempts.crossed_bytes))
        del self._fetching[request]

    def _give_up(self, number: int, request: Request, error: LostError) -> None:
        if not self._emulation.players[number].do_without(request):
            raise RunError(str(error))

    async def _plan(self, number: int, outlook: Outlook) -> None:
        plan = await asyncio.to_thread(self._sessions[number].plan, outlook)
        self._results.put_nowait(partial(self._emulation.players[number].adopt, plan, is_late=True))
