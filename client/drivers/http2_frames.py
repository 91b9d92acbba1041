"""Opening an HTTP/2 connection, and reading it one frame at a time.

h2 could split the bytes into frames itself. It is done here because h2 says nothing of a DATA frame
until it is whole, and closes at GOAWAY though the server goes on with the streams that it took.
"""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator
from functools import cache

from aiohappyeyeballs import start_connection
from hyperframe.frame import DataFrame, Frame, SettingsFrame
from yarl import URL

FRAME_HEADER_BYTES = 9


class NotHttp2Error(Exception):
    pass


@cache  # loading the system's certificates takes tens of milliseconds
def tls_context() -> ssl.SSLContext:
    context = ssl.create_default_context()
    # With h2 alone on offer, a server that lacks it may end the handshake with an obscure alert.
    context.set_alpn_protocols(["h2", "http/1.1"])
    return context


async def connect(origin: URL) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """TLS agrees on HTTP/2 by ALPN. Without TLS, it is assumed (RFC 9113, section 3.3)."""
    tls = tls_context() if origin.scheme == "https" else None
    host, loop = origin.raw_host or "", asyncio.get_running_loop()
    addresses = await loop.getaddrinfo(host.encode(), origin.port, type=socket.SOCK_STREAM)
    # As aiohttp connects. asyncio's own way loses the cause when several addresses fail.
    plain = await start_connection(addresses, happy_eyeballs_delay=0.25)
    reader, writer = await asyncio.open_connection(
        sock=plain, ssl=tls, server_hostname=host if tls else None
    )
    if tls and writer.get_extra_info("ssl_object").selected_alpn_protocol() != "h2":
        writer.transport.abort()
        raise NotHttp2Error
    return reader, writer


async def read_frames(reader: asyncio.StreamReader) -> AsyncIterator[tuple[Frame, bytes]]:
    """Each frame's parsed header, and all its bytes. DATA is passed on in parts, as it arrives."""
    try:
        header = await reader.readexactly(FRAME_HEADER_BYTES)
    except (EOFError, OSError):
        raise NotHttp2Error from None
    if header[3] != SettingsFrame.type:  # which a server must send first
        raise NotHttp2Error
    while True:
        frame, left_bytes = Frame.parse_frame_header(memoryview(header))
        if isinstance(frame, DataFrame) and left_bytes and "PADDED" not in frame.flags:
            while left_bytes:
                if not (part := await reader.read(left_bytes)):
                    raise EOFError
                left_bytes -= len(part)
                flags = () if left_bytes else frame.flags
                yield frame, DataFrame(frame.stream_id, part, flags=flags).serialize()
        else:
            yield frame, header + await reader.readexactly(left_bytes)
        header = await reader.readexactly(FRAME_HEADER_BYTES)
