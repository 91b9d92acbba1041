"""A package, or another tool's manifest, on an HTTP server."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import quote, urlsplit

import aiohttp
from yarl import URL

from tilecast.dash.foreign import read_foreign
from tilecast.dash.mpd import MAX_MPD_BYTES, is_ours, read_mpd
from tilecast.dash.package import MANIFEST, RECIPE, Package, PackageFiles, Presentation
from tilecast.errors import InputError, RunError

TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=4, sock_read=4)
TRIES = 5  # of one file; a stalled response uses up three
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 1.0
LONGEST_RETRY_AFTER_S = 4.0
PATIENCE_S = 20.0  # of nothing but failures, before the server counts as gone
MAX_BODY_BYTES = 512 << 20


class LostError(RunError):
    """This file can't be had, though others may."""

    tries = 1
    pause_s = 0.0  # that the server asked for


class NotFoundError(LostError):
    pass


class StalledError(LostError):
    tries = 3


class UnreachableError(RunError):
    tries = 0
    pause_s = 0.0


@dataclass(slots=True)
class Asking:
    """How to ask for one file, and what its failed attempts cost."""

    tries: int = TRIES
    size_bytes: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    on_progress: Callable[[int], None] | None = None
    on_retry: Callable[[int], None] | None = None  # with the bytes of the body that were read
    crossed_bytes: int = 0  # of the body, which a server may have compressed unasked


def manifest_url(address: str) -> URL:
    """From the address of an MPD, or of the folder that holds one."""
    try:
        url = _as_written(address)
    except ValueError as error:
        raise InputError(f"the URL is malformed: {error}") from None
    if not url.host:
        raise InputError("the URL names no host")
    return url if url.suffix == ".mpd" else url / MANIFEST


def _as_written(address: str) -> URL:
    """yarl would change the escapes in a query, which may be a signature."""
    url, query = URL(address), quote(urlsplit(address).query, safe="%/:?&=@+,;$!*'()[]")
    return (
        URL(f"{url.with_query(None).with_fragment(None)}?{query}", encoded=True) if query else url
    )


def _refusal(url: URL, response: aiohttp.ClientResponse) -> LostError:
    kind = NotFoundError if response.status in (403, 404) else LostError
    error = kind(f"{public(url)} answered with HTTP {response.status}")
    if (asked := response.headers.get("Retry-After", "")).isdecimal():
        error.pause_s = min(float(asked), LONGEST_RETRY_AFTER_S)
    return error


def public(url: URL) -> str:
    """An address that is safe to print and to store: no password, and no token in a query."""
    return str(url.with_user(None).with_query(None))


class RemotePackage:
    def __init__(self, http: aiohttp.ClientSession, manifest: URL, is_known: bool) -> None:
        self._http = http
        self._manifest = manifest
        self._is_known = is_known  # a server that was never there is not waited for
        self._failing_since: float | None = None

    async def read(self, name: str, asking: Asking | None = None) -> bytes:
        asking, url, pause_s = asking or Asking(), self._url(name), FIRST_PAUSE_S
        tries, limit_bytes = (
            asking.tries,
            MAX_MPD_BYTES if name in (MANIFEST, RECIPE) else MAX_BODY_BYTES,
        )
        while True:
            body, asking.crossed_bytes = bytearray(), 0
            try:
                await self._attempt(url, asking, body, limit_bytes)
            except (LostError, UnreachableError) as error:
                self._failing_since = self._failing_since or time.monotonic()
                if time.monotonic() - self._failing_since > PATIENCE_S:
                    raise RunError(f"{error}. Nothing has come for {PATIENCE_S:g} s.") from None
                tries -= error.tries
                if tries <= 0 or not (error.tries or self._is_known):
                    raise
                pause_s = max(pause_s, error.pause_s)
            else:
                self._is_known, self._failing_since = True, None
                return bytes(body)
            if asking.on_retry:
                asking.on_retry(asking.crossed_bytes)
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, LONGEST_PAUSE_S)

    def _url(self, name: str) -> URL:
        """The manifest's password goes to its own server alone."""
        own = self._manifest
        if name == MANIFEST:
            return own
        try:
            url = own.join(_as_written(name))
            is_own = own.user and url.origin() == own.origin()
        except ValueError:
            raise RunError("the manifest names a malformed URL") from None
        return url.with_user(own.user).with_password(own.password) if is_own else url

    async def _attempt(self, url: URL, asking: Asking, body: bytearray, limit_bytes: int) -> None:
        try:
            # A redirect would be a round trip that the link is not charged for.
            async with self._http.get(
                url, headers=asking.headers, allow_redirects=False
            ) as response:
                if response.status != HTTPStatus.OK:
                    raise _refusal(url, response)
                async for chunk in response.content.iter_any():
                    body += chunk
                    if max(len(body), response.content_length or 0) > limit_bytes:
                        raise InputError(
                            f"{public(url)} passes the limit of {limit_bytes >> 20} MiB"
                        )
                    asking.crossed_bytes = response.content.total_raw_bytes
                    if asking.on_progress:
                        asking.on_progress(asking.crossed_bytes)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            cause = error.strerror or "it did not answer in time"
            if isinstance(getattr(error, "os_error", None), ConnectionRefusedError):
                cause = "the connection was refused. Is the server running?"
            raise UnreachableError(f"can't reach {public(url)}: {cause}") from None
        except TimeoutError:
            raise StalledError(f"{public(url)} did not answer in time") from None
        except aiohttp.ClientError:
            raise LostError(f"the response from {public(url)} broke off, or is not HTTP") from None
        if asking.size_bytes not in (None, len(body)):
            listed = asking.size_bytes
            raise LostError(f"{public(url)} has {len(body)} bytes; the package lists {listed}")

    async def optional(self, name: str) -> bytes | None:
        try:
            return await self.read(name, Asking(tries=3))
        except NotFoundError:
            self._failing_since = None
            return None

    async def files(self) -> PackageFiles:
        """For use from another thread, while this loop runs."""
        name = public(self._manifest)
        try:
            mpd = await self.read(MANIFEST, Asking(tries=3))
        except NotFoundError as error:
            raise InputError(f"{error}: there is no manifest at that address") from None
        if is_ours(mpd) and (recipe := await self.optional(RECIPE)):
            package = Package.of(read_mpd(mpd, name), recipe, public(self._manifest.parent))
            return _Blocking(self, package, name)
        return _Blocking(self, Presentation(read_foreign(mpd, name, name)), name)


class _Blocking(PackageFiles):
    def __init__(self, remote: RemotePackage, package: Presentation, name: str) -> None:
        self.package, self.name = package, name
        self._remote, self._loop = remote, asyncio.get_running_loop()

    def read(self, name: str) -> bytes:
        return asyncio.run_coroutine_threadsafe(self._remote.read(name), self._loop).result()

    def optional(self, name: str) -> bytes | None:
        return asyncio.run_coroutine_threadsafe(self._remote.optional(name), self._loop).result()


@asynccontextmanager
async def connected(
    manifest: URL, connections: int, is_known: bool = False
) -> AsyncIterator[RemotePackage]:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=connections, keepalive_timeout=3600),
        timeout=TIMEOUT,
        cookie_jar=aiohttp.DummyCookieJar(),
        # Bodies cross the link as they are stored, under no more headers than are charged for.
        skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent"),
    ) as http:
        yield RemotePackage(http, manifest, is_known)
