"""The routes: a package's files, an index page and a health check."""

import asyncio

from aiohttp import web

from tilecast.dash.package import MANIFEST, MAPS, RECIPE
from tilecast.server.catalog import Catalog
from tilecast.server.overview import index_page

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


def make_app(catalog: Catalog) -> web.Application:
    async def index(_: web.Request) -> web.Response:
        page = await asyncio.to_thread(index_page, catalog)  # viewers' tiles must not wait for it
        return web.Response(text=page, content_type="text/html")

    async def health(_: web.Request) -> web.Response:
        return web.json_response({"status": "ok"}, headers={"Cache-Control": "no-store"})

    async def file(request: web.Request) -> web.StreamResponse:
        path = catalog.file(request.match_info["path"])
        if path is None:
            raise web.HTTPNotFound(headers=ANY_ORIGIN)
        may_change = path.name in (MANIFEST, RECIPE, MAPS)
        headers = ANY_ORIGIN | {
            "Content-Type": CONTENT_TYPES[path.suffix],
            "Cache-Control": CACHE_BUT_CHECK if may_change else CACHE_FOR_GOOD,
            "Server": "tilecast",  # shorter than aiohttp's, and every tile pays for it
        }
        if "Range" in request.headers:
            headers["Access-Control-Expose-Headers"] = "Content-Range"
        return web.FileResponse(path, headers=headers)

    async def preflight(_: web.Request) -> web.Response:
        return web.Response(status=204, headers=PREFLIGHT)

    app = web.Application()
    app.router.add_get("/", index)
    app.router.add_get("/health", health)
    app.router.add_get("/{path:.+}", file)
    app.router.add_options("/{path:.+}", preflight)
    return app
