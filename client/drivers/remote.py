"""A package, or another tool's manifest, on an HTTP server of either version."""

import asyncio
import zlib
from base64 import b64encode
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import quote, unquote_to_bytes, urljoin, urlsplit

from yarl import URL

from tilecast.client.drivers.http1 import Http1
from tilecast.client.drivers.http2 import Http2
from tilecast.client.drivers.transport import (
    BrokenError,
    LostError,
    NotFoundError,
    ProtocolRefusedError,
    Response,
    Transport,
    UnreachableError,
    public,
)
from tilecast.dash.foreign import read_foreign
from tilecast.dash.mpd import MAX_MPD_BYTES, is_ours, read_mpd
from tilecast.dash.package import MANIFEST, RECIPE, Package, PackageFiles, Presentation
from tilecast.errors import InputError, RunError

TIMEOUT_S = 4.0  # to connect, and for each part of a response
TRIES = 5  # of one file; a stalled response uses up three
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 1.0
LONGEST_RETRY_AFTER_S = 4.0
PATIENCE_S = 20.0  # of nothing but failures, before the server counts as gone
MAX_BODY_BYTES = 512 << 20


@dataclass(slots=True)
class Attempts:
    """How often to try one file, and whom to tell of each try."""

    tries: int = TRIES
    size_bytes: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    on_progress: Callable[[int], None] | None = None
    on_retry: Callable[[int], None] | None = None  # with the bytes of the body that were read
    crossed_bytes: int = 0  # of the body as it was sent, compressed or not


def manifest_url(address: str) -> URL:
    """From the address of an MPD, or of the folder that holds one."""
    try:
        url = _as_written(address)
    except ValueError as error:
        raise InputError(f"the URL is malformed: {error}") from None
    if not url.host:
        raise InputError("the URL names no host")
    return (
        url if url.suffix.lower() == ".mpd" else _with_query(url / MANIFEST, url.raw_query_string)
    )


def _as_written(address: str) -> URL:
    """yarl would change the escapes in a query, which may be a signature."""
    query = quote(urlsplit(address).query, safe="%/:?&=@+,;$!*'()[]")
    return _with_query(URL(address), query)


def _with_query(url: URL, raw_query: str) -> URL:
    bare = url.with_query(None).with_fragment(None)
    return URL(f"{bare}?{raw_query}", encoded=True) if raw_query else bare


def _refusal(url: URL, response: Response) -> LostError:
    kind = NotFoundError if response.status in (403, 404) else LostError
    error = kind(f"{public(url)} answered with HTTP {response.status}")
    if (asked := response.headers.get("retry-after", "")).isdecimal():
        error.pause_s = min(float(asked), LONGEST_RETRY_AFTER_S)
    return error


def _authorization(url: URL) -> dict[str, str]:
    if url.raw_user is None and url.raw_password is None:
        return {}
    pair = unquote_to_bytes(f"{url.raw_user or ''}:{url.raw_password or ''}")
    return {"Authorization": f"Basic {b64encode(pair).decode()}"}


async def _body(url: URL, response: Response, attempts: Attempts, limit_bytes: int) -> bytes:
    stated = response.headers.get("content-length", "")
    stated_bytes, body = int(stated) if stated.isdecimal() else 0, bytearray()
    is_packed = response.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
    unpacker = zlib.decompressobj(32 + zlib.MAX_WBITS)  # which takes either format
    async for chunk in response.chunks:
        attempts.crossed_bytes += len(chunk)
        try:
            body += unpacker.decompress(chunk, limit_bytes + 1 - len(body)) if is_packed else chunk
        except zlib.error:
            raise BrokenError(url) from None
        if max(len(body), attempts.crossed_bytes, stated_bytes) > limit_bytes:
            raise InputError(f"{public(url)} passes the limit of {limit_bytes >> 20} MiB")
        if attempts.on_progress:
            attempts.on_progress(attempts.crossed_bytes)
    if is_packed and not unpacker.eof:
        raise BrokenError(url)
    return bytes(body)


class RemotePackage:
    def __init__(self, transport: Transport, manifest: URL, is_known: bool) -> None:
        self._transport = transport
        self.manifest = manifest
        self._is_known = is_known  # a server that was never there is not waited for
        self._failing_since: float | None = None

    async def read(self, name: str, attempts: Attempts | None = None) -> bytes:
        attempts, url, pause_s = attempts or Attempts(), self._url(name), FIRST_PAUSE_S
        tries, limit_bytes = (
            attempts.tries,
            MAX_MPD_BYTES if name in (MANIFEST, RECIPE) else MAX_BODY_BYTES,
        )
        while True:
            attempts.crossed_bytes = 0
            try:
                body = await self._attempt(url, attempts, limit_bytes)
            except (LostError, UnreachableError) as error:
                now_s = asyncio.get_running_loop().time()
                self._failing_since = self._failing_since or now_s
                if now_s - self._failing_since > PATIENCE_S:
                    raise RunError(f"{error}. Nothing has come for {PATIENCE_S:g} s.") from None
                tries -= error.tries
                if tries <= 0 or not (error.tries or self._is_known):
                    raise
                pause_s = max(pause_s, error.pause_s)
            else:
                self._is_known, self._failing_since = True, None
                return body
            if attempts.on_retry:
                attempts.on_retry(attempts.crossed_bytes)
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, LONGEST_PAUSE_S)

    def _url(self, name: str) -> URL:
        """The manifest's password and token go with each request to its server, and to no other."""
        own = self.manifest
        if name == MANIFEST:
            return own
        try:
            # yarl's own join would undo the escapes in the manifest's path.
            url = URL(urljoin(public(own), str(_as_written(name))), encoded=True)
            if url.scheme not in ("http", "https"):
                raise ValueError
            if url.origin() != own.origin():
                return url
        except ValueError:
            raise RunError("the manifest names a malformed URL") from None
        url = url.with_user(own.user).with_password(own.password) if own.user else url
        return _with_query(url, url.raw_query_string or own.raw_query_string)

    async def _attempt(self, url: URL, attempts: Attempts, limit_bytes: int) -> bytes:
        headers = {**attempts.headers, **_authorization(url)}
        if url == self.manifest:  # media would not shrink, and each tile would pay for the header
            headers["Accept-Encoding"] = "gzip"
        async with self._transport.get(url.with_user(None), headers) as response:
            if response.status != HTTPStatus.OK:
                raise _refusal(url, response)
            body = await _body(url, response, attempts, limit_bytes)
        if attempts.size_bytes not in (None, len(body)):
            listed = attempts.size_bytes
            raise LostError(f"{public(url)} has {len(body)} bytes; the package lists {listed}")
        return body

    async def optional(self, name: str) -> bytes | None:
        try:
            return await self.read(name, Attempts(tries=3))
        except NotFoundError:
            self._failing_since = None
            return None

    async def files(self) -> PackageFiles:
        """For use from another thread, while this loop runs."""
        name = public(self.manifest)
        try:
            mpd = await self.read(MANIFEST, Attempts(tries=3))
        except NotFoundError as error:
            raise InputError(f"{error}: there is no manifest at that address") from None
        except ProtocolRefusedError as error:
            raise InputError(str(error)) from None
        if is_ours(mpd) and (recipe := await self.optional(RECIPE)):
            package = Package.of(read_mpd(mpd, name), recipe, public(self.manifest.parent))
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
    manifest: URL, connections: int, protocol: str = "http1", is_known: bool = False
) -> AsyncIterator[RemotePackage]:
    transport: Transport = Http2(TIMEOUT_S) if protocol == "h2" else Http1(connections, TIMEOUT_S)
    async with aclosing(transport):
        yield RemotePackage(transport, manifest, is_known)
