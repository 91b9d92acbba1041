"""The HTTP driver: real requests and the real clock.

Each request goes to the server when the link model gives it a connection. Its response is held
until the model has carried it, since to read a socket slowly would shape nothing. A real server,
network or solver that is slower than the model delays the session by the difference.
"""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from tilecast.client.buffer import Fetch
from tilecast.client.emulation import Emulation
from tilecast.client.player import Played
from tilecast.client.policies.interface import Policy, Situation
from tilecast.client.recorder import Recorder
from tilecast.client.remote import RemotePackage
from tilecast.client.session import Session


async def play(
    session: Session, media: RemotePackage, tables: RemotePackage, recorder: Recorder
) -> None:
    """`tables` is the same package, on a connection that is neither shaped nor counted."""
    unscored: deque[Played] = deque()
    turn = asyncio.Lock()

    async def score() -> None:
        async with turn:
            table = await tables.read(session.package.recipe.errors_path(unscored[0].segment))
            # Off the loop, since a segment ends just when late tiles are being asked for.
            await asyncio.to_thread(recorder.scorer.viewed, unscored[0].segment, lambda _: table)
            recorder.add(unscored.popleft(), lambda _: table)

    def on_played(played: Played) -> None:
        unscored.append(played)
        if session.capacity:
            tasks.create_task(score())

    try:
        async with asyncio.TaskGroup() as tasks:
            await _drive(session, media, tasks, on_played)
        while unscored:  # the real network was the link, and tables would have competed for it
            await score()
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
    finally:
        for played in unscored:
            recorder.add(played, None)


async def _drive(
    session: Session,
    media: RemotePackage,
    tasks: asyncio.TaskGroup,
    on_played: Callable[[Played], None],
) -> None:
    emulation = Emulation(session)
    results: asyncio.Queue[Callable[[], None]] = asyncio.Queue()
    fetching: dict[Fetch, asyncio.Task[None]] = {}
    clock = asyncio.get_running_loop().time
    start = clock()

    async def fetch(request: Fetch) -> None:
        def on_progress(body_bytes: int) -> None:
            results.put_nowait(partial(emulation.link.trickle, request, body_bytes))

        body = await media.read(request.path, None if session.capacity else on_progress)
        del fetching[request]
        results.put_nowait(partial(emulation.answer, request, body))

    async def decide(situation: Situation) -> None:
        assert isinstance(session.policy, Policy)
        qualities = await asyncio.to_thread(session.policy.choose, situation)
        results.put_nowait(partial(emulation.player.decide, qualities))

    def advance(to_s: float) -> None:
        for action in emulation.advance(to_s):
            match action:
                case Fetch():
                    fetching[action] = tasks.create_task(fetch(action))
                case Situation():
                    tasks.create_task(decide(action))
                case Played():
                    on_played(action)
        for request in [each for each in fetching if each.is_abandoned]:
            fetching.pop(request).cancel()  # which closes its connection

    while not emulation.player.finished:
        hand_in, due = None, start + emulation.next_event_s
        with suppress(TimeoutError):
            async with asyncio.timeout_at(due if math.isfinite(due) else None):
                hand_in = await results.get()
        now_s = clock() - start
        advance(now_s)
        if hand_in:
            hand_in()
            advance(now_s)
