"""The routes: a package's files, an index page and a health check.

A plain request for a tile is nearly all the work, so it is answered from memory, with no router.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from email.utils import formatdate
from math import ceil
from pathlib import Path

from aiohttp import web
from multidict import CIMultiDict

from tilecast.dash.package import MANIFEST, MAPS, RECIPE
from tilecast.server.catalog import Catalog

CONTENT_TYPES = {
    ".mpd": "application/dash+xml",
    ".mp4": "video/mp4",
    ".m4s": "video/iso.segment",
    ".json": "application/json",
    ".npz": "application/octet-stream",
}
# A media folder is named after what made it, so its files never change. Those beside it may.
CACHE_FOR_GOOD = "max-age=31536000, immutable"
CACHE_BUT_CHECK = "no-cache"
ANY_ORIGIN = {"Access-Control-Allow-Origin": "*"}
PREFLIGHT = ANY_ORIGIN | {
    "Access-Control-Allow-Methods": "GET, HEAD",
    "Access-Control-Allow-Headers": "*",
    "Access-Control-Max-Age": "86400",
}
_CONDITIONS = ("Range", "If-None-Match", "If-Modified-Since", "If-Match", "If-Unmodified-Since")
_ENTRY_BYTES = 2000  # what remembering a file costs, beside its body
_LARGEST_BYTES = 4 << 20

OnRequest = Callable[[web.BaseRequest], None]


class Handler:
    def __init__(self, catalog: Catalog, cache_bytes: int, on_request: OnRequest | None) -> None:
        self._catalog = catalog
        self._room_bytes = cache_bytes
        self._largest_bytes = min(_LARGEST_BYTES, cache_bytes - _ENTRY_BYTES)
        self._on_request = on_request
        self._recent: OrderedDict[str, tuple[bytes, CIMultiDict[str]]] = OrderedDict()

    async def __call__(self, request: web.BaseRequest) -> web.StreamResponse:
        if self._on_request:
            self._on_request(request)
        path, method = request.path, request.method
        is_plain = method == "GET" and not any(map(request.headers.__contains__, _CONDITIONS))
        if is_plain and (kept := self._recent.get(path)):
            self._recent.move_to_end(path)
            return web.Response(body=kept[0], headers=kept[1])
        if method == "OPTIONS":
            return web.Response(status=204, headers=PREFLIGHT)
        if method not in ("GET", "HEAD"):
            raise web.HTTPMethodNotAllowed(method, ["GET", "HEAD", "OPTIONS"])
        if path == "/health":
            return web.json_response({"status": "ok"}, headers={"Cache-Control": "no-store"})
        if path == "/":
            from tilecast.server.overview import index_page  # a worker may never need its libraries

            page = await asyncio.to_thread(index_page, self._catalog)  # tiles must not wait for it
            return web.Response(text=page, content_type="text/html")
        if (file := self._catalog.file(path[1:])) is None:
            raise web.HTTPNotFound(headers=ANY_ORIGIN)
        return self._from_disk(request, file, is_plain)

    def _from_disk(
        self, request: web.BaseRequest, file: Path, is_plain: bool
    ) -> web.StreamResponse:
        may_change, stat = file.name in (MANIFEST, RECIPE, MAPS), file.stat()
        headers = CIMultiDict(ANY_ORIGIN)
        headers["Content-Type"] = CONTENT_TYPES[file.suffix]
        headers["Cache-Control"] = CACHE_BUT_CHECK if may_change else CACHE_FOR_GOOD
        headers["Server"] = "tilecast"  # shorter than aiohttp's, and every tile pays for it
        if "Range" in request.headers:
            headers["Access-Control-Expose-Headers"] = "Content-Range"
        if may_change or not is_plain or stat.st_size > self._largest_bytes:
            return web.FileResponse(file, headers=headers)
        # The validators that FileResponse gives, since it answers the requests that use them.
        headers["Etag"] = f'"{stat.st_mtime_ns:x}-{stat.st_size:x}"'
        headers["Last-Modified"] = formatdate(ceil(stat.st_mtime), usegmt=True)
        headers["Accept-Ranges"] = "bytes"
        body = file.read_bytes()
        self._recent[request.path] = body, headers
        self._room_bytes -= len(body) + _ENTRY_BYTES
        while self._room_bytes < 0:
            self._room_bytes += len(self._recent.popitem(last=False)[1][0]) + _ENTRY_BYTES
        return web.Response(body=body, headers=headers)
