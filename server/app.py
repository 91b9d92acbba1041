"""The routes: a package's files, an index page and a health check."""

import asyncio
import re
from collections.abc import Callable
from http import HTTPStatus
from os import stat_result
from pathlib import Path

from aiohttp import web
from aiohttp.abc import AbstractStreamWriter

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

OnRequest = Callable[[web.BaseRequest], None]


def may_change(file: Path) -> bool:
    return file.name in (MANIFEST, RECIPE, MAPS)


def headers_of(file: Path) -> dict[str, str]:
    return ANY_ORIGIN | {
        "Content-Type": CONTENT_TYPES[file.suffix],
        "Cache-Control": CACHE_BUT_CHECK if may_change(file) else CACHE_FOR_GOOD,
        "Server": "tilecast",  # shorter than aiohttp's, and every tile pays for it
    }


def etag_of(stat: stat_result) -> str:
    """As aiohttp writes it, since it answers the requests that use one."""
    return f'"{stat.st_mtime_ns:x}-{stat.st_size:x}"'


async def answer(
    catalog: Catalog, on_request: OnRequest | None, request: web.BaseRequest
) -> web.StreamResponse:
    if on_request:
        on_request(request)
    if request.method == "OPTIONS":
        return web.Response(status=204, headers=PREFLIGHT)
    if request.method not in ("GET", "HEAD"):
        raise web.HTTPMethodNotAllowed(request.method, ["GET", "HEAD", "OPTIONS"])
    if request.path == "/health":
        return web.json_response({"status": "ok"}, headers={"Cache-Control": "no-store"})
    if request.path == "/":
        from tilecast.server.overview import index_page  # a worker may never need its libraries

        page = await asyncio.to_thread(index_page, catalog)  # tiles must not wait for it
        return web.Response(text=page, content_type="text/html")
    if (file := catalog.file(request.path[1:])) is None:
        raise web.HTTPNotFound(headers=ANY_ORIGIN)
    headers = headers_of(file)
    if "Range" in request.headers:
        headers["Access-Control-Expose-Headers"] = "Content-Range"
    return _FileResponse(file, headers=headers)


class _FileResponse(web.FileResponse):
    """aiohttp's, put right where it departs from RFC 9110."""

    async def prepare(self, request: web.BaseRequest) -> AbstractStreamWriter | None:
        headers = request.headers.copy()
        headers.popall("Accept-Encoding", None)  # or it would send any .gz beside the file
        if not self._takes_range(request):
            headers.popall("Range", None)
        return await super().prepare(request.clone(headers=headers))

    def _takes_range(self, request: web.BaseRequest) -> bool:
        """If not, the whole file is the answer. aiohttp itself judges an If-Range with a date."""
        is_plain = re.fullmatch(r"bytes=\d*-\d*", request.headers.get("Range", ""))
        if not is_plain or request.method != "GET":
            return False
        wanted = request.headers.get("If-Range")
        return bool(request.if_range) or wanted in (None, etag_of(self._path.stat()))

    def set_status(self, status: int, reason: str | None = None) -> None:
        super().set_status(status, reason)
        if status >= HTTPStatus.BAD_REQUEST:
            self.headers["Cache-Control"] = "no-store"
