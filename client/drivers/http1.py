"""HTTP/1.1, through aiohttp: a pool of connections, each with one request at a time."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import aiohttp
from yarl import URL

from tilecast.client.drivers.transport import (
    BrokenError,
    LostError,
    Response,
    StalledError,
    public,
    unreachable,
)


class Http1:
    def __init__(self, connections: int, timeout_s: float) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=connections, keepalive_timeout=3600),
            timeout=aiohttp.ClientTimeout(sock_connect=timeout_s, sock_read=timeout_s),
            cookie_jar=aiohttp.DummyCookieJar(),
            # The link is charged for a body as it was sent, and for none of these headers.
            skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent"),
            auto_decompress=False,
        )

    @asynccontextmanager
    async def get(self, url: URL, headers: Mapping[str, str]) -> AsyncIterator[Response]:
        try:
            async with self._session.get(url, headers=headers, allow_redirects=False) as response:
                yield Response(response.status, response.headers, response.content.iter_any())
        except aiohttp.ClientConnectorError as error:
            raise unreachable(url, error.os_error) from None
        except aiohttp.ConnectionTimeoutError as error:
            raise unreachable(url, error) from None
        except TimeoutError:
            raise StalledError(url) from None
        except aiohttp.ClientResponseError:  # it could not be parsed
            raise LostError(
                f"the response from {public(url)} is not HTTP/1.1. "
                "If the server speaks only HTTP/2, use --protocol h2."
            ) from None
        except aiohttp.ClientError:
            raise BrokenError(url) from None

    async def aclose(self) -> None:
        await self._session.close()
