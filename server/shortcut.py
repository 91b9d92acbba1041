"""The short way for a plain GET of a file, which is nearly all that a player sends.

It answers from memory, in about a quarter of the time that aiohttp needs. At the first request
that is anything but plain, it hands the connection to aiohttp for good.
"""

import asyncio
import re
import time
from collections import OrderedDict
from collections.abc import Callable
from email.utils import formatdate
from functools import lru_cache
from math import ceil
from typing import cast

from tilecast.server.app import etag_of, headers_of, may_change
from tilecast.server.catalog import Catalog

# One whole request, with no body, range, condition or change to the connection.
_PLAIN_GET = re.compile(
    rb"GET /([\w./-]{1,255}) HTTP/1\.1\r\n"
    rb"(?i:host):[ -~]{0,999}\r\n"
    rb"(?:(?i:(?:accept[a-z-]*|user-agent|origin|referer|cmcd-[a-z]+|sec-[a-z-]+):[ -~]{0,999}"
    rb"|connection: keep-alive)\r\n){0,40}\r\n"
)
_ENTRY_BYTES = 300  # what remembering a response costs, beside its bytes
_LARGEST_BYTES = 4 << 20


class Responses:
    """Whole responses but for their first lines, the recent ones from memory."""

    def __init__(self, catalog: Catalog, cache_bytes: int) -> None:
        self._catalog = catalog
        self._room_bytes = cache_bytes
        self._recent: OrderedDict[bytes, bytes] = OrderedDict()

    def get(self, path: bytes) -> bytes | None:
        if response := self._recent.get(path):
            self._recent.move_to_end(path)
            return response
        file = self._catalog.file(path.decode())
        if file is None or (stat := file.stat()).st_size > _LARGEST_BYTES:
            return None
        body = file.read_bytes()
        headers = headers_of(file) | {
            "Etag": etag_of(stat),
            "Last-Modified": formatdate(ceil(stat.st_mtime), usegmt=True),
            "Content-Length": str(len(body)),
            "Accept-Ranges": "bytes",
        }
        response = "".join(f"{k}: {v}\r\n" for k, v in headers.items()).encode() + b"\r\n" + body
        if not may_change(file):
            self._recent[path] = response
            self._room_bytes -= len(response) + _ENTRY_BYTES
            while self._room_bytes < 0:
                self._room_bytes += len(self._recent.popitem(last=False)[1]) + _ENTRY_BYTES
        return response


@lru_cache(maxsize=1)
def _first_lines(second: int) -> bytes:
    return f"HTTP/1.1 200 OK\r\nDate: {formatdate(second, usegmt=True)}\r\n".encode()


class Shortcut(asyncio.Protocol):
    def __init__(
        self,
        responses: Responses,
        long_way: Callable[[], asyncio.Protocol],
        held: set[asyncio.Transport],
    ) -> None:
        self._responses, self._long_way, self._held = responses, long_way, held

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._held.add(self._transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._held.discard(self._transport)

    def data_received(self, data: bytes) -> None:
        if (plain := _PLAIN_GET.fullmatch(data)) and (rest := self._responses.get(plain[1])):
            self._transport.write(_first_lines(int(time.time())) + rest)
            return
        self._held.discard(self._transport)
        self._transport.set_protocol(protocol := self._long_way())
        protocol.connection_made(self._transport)
        protocol.data_received(data)

    # A client that asks and does not read must not fill the memory.
    def pause_writing(self) -> None:
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._transport.resume_reading()
