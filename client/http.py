"""The HTTP driver: real requests and the real clock.

Each request goes to the server when the link model gives it a connection. Its response is held
until the model has carried it, since to read a socket slowly would shape nothing. A real server,
network or solver that is slower than the model delays the session by the difference.
"""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from tilecast.client.buffer import Fetch
from tilecast.client.emulation import Emulation
from tilecast.client.player import Played
from tilecast.client.policies.interface import Policy, Situation
from tilecast.client.recorder import Recorder
from tilecast.client.remote import TRIES, Asking, LostError, RemotePackage
from tilecast.client.reporter import Reporter
from tilecast.client.session import Session
from tilecast.errors import RunError


class Seat(NamedTuple):
    session: Session
    media: RemotePackage
    recorder: Recorder


async def play(links: Sequence[Sequence[Seat]], tables: RemotePackage) -> None:
    """Each link has one viewer or more. `tables` is a connection that is not shaped or counted."""
    unscored: deque[tuple[Recorder, Played]] = deque()
    turn = asyncio.Lock()
    # Otherwise scoring waits, so as not to compete for a real network or for the processor.
    scores_at_once = sum(map(len, links)) == 1 and links[0][0].session.capacity

    async def score() -> None:
        async with turn:
            recorder, played = unscored[0]
            if path := recorder.scorer.missing_table(played.segment):
                table = await tables.read(path)
                # Off the loop, since a segment ends just when late tiles are being asked for.
                await asyncio.to_thread(recorder.scorer.load, played.segment, table)
            recorder.add(unscored.popleft()[1])

    def on_played(seat: Seat, played: Played) -> None:
        unscored.append((seat.recorder, played))
        if scores_at_once:
            tasks.create_task(score())

    try:
        with _first_failure():
            async with asyncio.TaskGroup() as tasks:
                for seats in links:
                    tasks.create_task(_Driver(seats, tasks, on_played).run())
        while unscored:
            await score()
    finally:
        for recorder, played in unscored:
            recorder.add(played)


@contextmanager
def _first_failure() -> Iterator[None]:
    try:
        yield
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__


class _Driver:
    """Of one link."""

    def __init__(
        self,
        seats: Sequence[Seat],
        tasks: asyncio.TaskGroup,
        on_played: Callable[[Seat, Played], None],
    ) -> None:
        self._seats, self._tasks, self._on_played = seats, tasks, on_played
        self._emulation = Emulation([each.session for each in seats])
        self._reporters = list(map(Reporter, (s.session for s in seats), self._emulation.players))
        self._fetching: dict[Fetch, asyncio.Task[None]] = {}
        self._lost: set[str] = set()  # streams that have failed before, and get a single try
        self._results: asyncio.Queue[Callable[[], None] | None] = asyncio.Queue()

    async def run(self) -> None:
        loop, emulation = asyncio.get_running_loop(), self._emulation
        start = loop.time()
        while not emulation.finished:
            due = start + emulation.next_event_s
            timer = loop.call_at(due, self._results.put_nowait, None) if due < math.inf else None
            hand_in = await self._results.get()
            if timer:
                timer.cancel()
            self._advance(now_s := loop.time() - start)
            if hand_in:
                hand_in()
                self._advance(now_s)

    def _advance(self, to_s: float) -> None:
        for viewer, action in self._emulation.advance(to_s):
            match action:
                case Fetch():
                    self._fetching[action] = self._tasks.create_task(self._fetch(viewer, action))
                case Situation():
                    self._tasks.create_task(self._decide(viewer, action))
                case Played():
                    self._on_played(self._seats[viewer], action)
        for request in [each for each in self._fetching if each.is_abandoned]:
            self._fetching.pop(request).cancel()  # which closes its connection

    async def _fetch(self, viewer: int, fetch: Fetch) -> None:
        (session, media, recorder), emulation = self._seats[viewer], self._emulation
        stream = fetch.stream.id if fetch.stream else ""

        def on_progress(body_bytes: int) -> None:
            self._results.put_nowait(partial(emulation.link.trickle, fetch, body_bytes))

        def on_retry(body_bytes: int) -> None:
            fetch.retries += 1
            fetch.charged_bytes += body_bytes + session.header_bytes

        asking = Asking(
            tries=1 if stream in self._lost else TRIES,
            size_bytes=emulation.listed_bytes(fetch),
            headers=self._reporters[viewer].headers(fetch) if session.settings.cmcd else {},
            on_progress=None if session.capacity else on_progress,
            on_retry=on_retry,
        )
        try:
            body = await media.read(fetch.path, asking)
        except LostError as error:
            self._lost |= {stream} - {""}
            self._results.put_nowait(partial(self._give_up, viewer, fetch, error))
        else:
            self._lost.discard(stream)
            fetch.body = body if recorder.keeps_media else None
            self._results.put_nowait(partial(emulation.link.answer, fetch, asking.crossed_bytes))
        del self._fetching[fetch]

    def _give_up(self, viewer: int, fetch: Fetch, error: LostError) -> None:
        if not self._emulation.players[viewer].do_without(fetch):
            raise RunError(str(error))

    async def _decide(self, viewer: int, situation: Situation) -> None:
        policy = self._seats[viewer].session.policy
        assert isinstance(policy, Policy)
        qualities = await asyncio.to_thread(policy.choose, situation)
        self._results.put_nowait(partial(self._emulation.players[viewer].decide, qualities))
