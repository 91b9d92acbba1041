"""HTTP/2: one connection to each server, with a stream for each request."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from h2.events import DataReceived, ResponseReceived
from yarl import URL

from tilecast.client.drivers.http2_connection import Connection, Stream
from tilecast.client.drivers.transport import BrokenError, Response


class Http2:
    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._newest: dict[URL, Connection] = {}  # by origin; older ones only finish their streams
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def get(self, url: URL, headers: Mapping[str, str]) -> AsyncIterator[Response]:
        self._send(stream := Stream(url, headers))
        try:
            head = await stream.next_event()
            fields = head.headers if isinstance(head, ResponseReceived) else []
            found = {name.decode("latin-1"): value.decode("latin-1") for name, value in fields}
            if not found.get(":status", "").isdecimal():
                raise BrokenError(url)
            yield Response(int(found[":status"]), found, _chunks(stream))
        finally:
            stream.connection.release(stream)

    def _send(self, stream: Stream) -> None:
        """This never waits, so requests go out in the order in which they were made."""
        origin = stream.url.origin()
        if origin not in self._newest or self._newest[origin].is_retired:
            self._newest[origin] = Connection(origin, self._timeout_s, resend=self._send)
            self._tasks.add(task := asyncio.create_task(self._newest[origin].run()))
            task.add_done_callback(self._tasks.discard)
        self._newest[origin].add(stream)

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


async def _chunks(stream: Stream) -> AsyncIterator[bytes]:
    while isinstance(event := await stream.next_event(), DataReceived):
        yield event.data
