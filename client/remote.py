"""A package on an HTTP server."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus

import aiohttp
from yarl import URL

from tilecast.dash.mpd import read_mpd
from tilecast.dash.package import MANIFEST, RECIPE, Package, PackageFiles
from tilecast.errors import InputError, RunError

TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=30)


class NotFoundError(RunError):
    pass


def manifest_url(address: str) -> URL:
    """From the address of an MPD, or of the folder that holds one."""
    try:
        url = URL(address)
    except ValueError as error:
        raise InputError(f"the URL is malformed: {error}") from None
    if not url.host:
        raise InputError("the URL names no host")
    return url if url.suffix == ".mpd" else url / MANIFEST


def public(url: URL) -> str:
    """An address that is safe to print and to store: no password, and no token in a query."""
    return str(url.with_user(None).with_query(None))


class RemotePackage:
    def __init__(self, http: aiohttp.ClientSession, manifest: URL) -> None:
        self._http = http
        self._manifest = manifest

    async def read(self, name: str, on_progress: Callable[[int], None] | None = None) -> bytes:
        url = self._manifest if name == MANIFEST else self._manifest.join(URL(name))
        try:
            # A redirect would be a round trip that the link is not charged for.
            async with self._http.get(url, allow_redirects=False) as response:
                if response.status != HTTPStatus.OK:
                    kind = NotFoundError if response.status == HTTPStatus.NOT_FOUND else RunError
                    raise kind(f"{public(url)} answered with HTTP {response.status}")
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if on_progress:
                        on_progress(len(body))
                return bytes(body)
        except TimeoutError:
            raise RunError(f"{public(url)} did not answer in time") from None
        except aiohttp.ClientConnectorError as error:
            cause = error.os_error.strerror or error.os_error
            if isinstance(error.os_error, ConnectionRefusedError):
                cause = "the connection was refused. Is the server running?"
            raise RunError(f"can't reach {public(url)}: {cause}") from None
        except aiohttp.ClientError:
            raise RunError(f"the response from {public(url)} broke off, or is not HTTP") from None

    async def optional(self, name: str) -> bytes | None:
        try:
            return await self.read(name)
        except NotFoundError:
            return None

    async def files(self) -> PackageFiles:
        """For use from another thread, while this loop runs."""
        try:
            manifest = read_mpd(await self.read(MANIFEST), public(self._manifest))
            package = Package.of(manifest, await self.read(RECIPE), public(self._manifest.parent))
        except NotFoundError as error:
            raise InputError(f"{error}: there is no Tilecast package at that address") from None
        return _Blocking(self, package, public(self._manifest))


class _Blocking(PackageFiles):
    def __init__(self, remote: RemotePackage, package: Package, name: str) -> None:
        self.package, self.name = package, name
        self._remote, self._loop = remote, asyncio.get_running_loop()

    def read(self, name: str) -> bytes:
        return asyncio.run_coroutine_threadsafe(self._remote.read(name), self._loop).result()

    def optional(self, name: str) -> bytes | None:
        return asyncio.run_coroutine_threadsafe(self._remote.optional(name), self._loop).result()


@asynccontextmanager
async def connected(manifest: URL, connections: int) -> AsyncIterator[RemotePackage]:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=connections, keepalive_timeout=3600),
        timeout=TIMEOUT,
        cookie_jar=aiohttp.DummyCookieJar(),
        # Bodies cross the link as they are stored, under no more headers than are charged for.
        skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent"),
    ) as http:
        yield RemotePackage(http, manifest)
