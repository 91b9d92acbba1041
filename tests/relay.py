"""A TCP relay that limits and counts bytes. It shares no code with the link model."""

import asyncio
import re
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from clock import stopped


@dataclass
class Relay:
    url: str = ""
    connections: list = field(default_factory=list)  # each a dict of requests and bytes

    @property
    def media(self):
        """The session's connections: all but the first, which is for measurement."""
        return self.connections[1:]


@asynccontextmanager
async def relayed(url, rate_bps):
    """The session's responses cross in packets of 1,448 bytes, with 52 of TCP's and IP's headers.

    Requests go the other way, and take no time. Time counts from the first response,
    on the test clock.
    """
    relay, wire, started = Relay(), asyncio.Lock(), None
    now = asyncio.get_running_loop().time

    async def cross(data, counts):
        nonlocal started
        counts["bytes"] += len(data)
        if counts is not relay.connections[0]:
            started = started or now()
            async with wire:
                await asyncio.sleep(8 * (len(data) + 52) / rate_bps(now() - started))

    async def join(client_reader, client_writer):
        counts = {"requests": b"", "bytes": 0}
        relay.connections.append(counts)
        with stopped():
            reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while request := await client_reader.readuntil(b"\r\n\r\n"):
                counts["requests"] += request
                counts["bytes"] += len(request)
                with stopped():
                    writer.write(request)
                    response = await reader.readuntil(b"\r\n\r\n")
                    length = int(re.search(rb"(?i)content-length: (\d+)", response)[1])
                    response += await reader.readexactly(length)
                for start in range(0, len(response), 1448):
                    if client_reader.at_eof():
                        break
                    await cross(packet := response[start : start + 1448], counts)
                    client_writer.write(packet)
        writer.close()
        client_writer.close()

    async with await asyncio.start_server(join, "127.0.0.1", 0) as server:
        relay.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield relay
