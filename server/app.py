"""The routes: a package's files, an index page and a health check."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from aiohttp import web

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
    return web.FileResponse(file, headers=headers)
