"""An event loop with real sockets, whose clock does not depend on how busy the machine is.

The clock stands still while anything is working: the loop, one of its threads, or a server outside
it. When all of them wait, it jumps to the next timer.
"""

import asyncio
import functools
import selectors
from contextlib import contextmanager
from unittest.mock import patch

from tilecast.client.drivers.remote import RemotePackage


class _Selector(selectors.DefaultSelector):
    def select(self, timeout=None):
        # Some kernels take a moment to pass on loopback packets, so a long jump waits for that.
        events = super().select(0.001 if timeout and timeout > 0.02 else 0)
        if events or timeout == 0:
            return events
        if self.loop.working or timeout is None:
            return super().select(1)
        self.loop.now_s += timeout
        return []


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(selector := _Selector())
        selector.loop = self
        self.now_s, self.working, self.own_ports = 0.0, 0, set()

    def time(self):
        return self.now_s

    def run_in_executor(self, *arguments):
        self.working += 1
        future = super().run_in_executor(*arguments)
        future.add_done_callback(lambda _: setattr(self, "working", self.working - 1))
        return future

    async def create_server(self, *arguments, **named):
        server = await super().create_server(*arguments, **named)
        self.own_ports.add(server.sockets[0].getsockname()[1])
        return server


@contextmanager
def stopped(count=1):
    """Stop the clock while something outside the loop is working."""
    loop = asyncio.get_running_loop()
    loop.working += count
    try:
        yield
    finally:
        loop.working -= count


def run(coroutine):
    attempt, call_from_thread = RemotePackage._attempt, asyncio.run_coroutine_threadsafe

    async def attempted(self, url, *rest):
        with stopped(url.port not in asyncio.get_running_loop().own_ports):
            return await attempt(self, url, *rest)

    async def awaited_by_thread(inner):
        with stopped(-1):
            return await inner

    with (
        patch.object(RemotePackage, "_attempt", attempted),
        patch(
            "asyncio.run_coroutine_threadsafe",
            lambda c, at: call_from_thread(awaited_by_thread(c), at),
        ),
        asyncio.Runner(loop_factory=_Loop) as runner,
    ):
        return runner.run(coroutine)


def on_test_clock(test):
    """For an async test, or for one that calls `tilecast.stream` with a URL."""

    @functools.wraps(test)
    def wrapped(*arguments, **named):
        with patch("asyncio.run", run):
            result = test(*arguments, **named)
        return run(result) if asyncio.iscoroutine(result) else None

    return wrapped
