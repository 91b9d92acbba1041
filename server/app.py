"""The routes: a package's files, an index page and a health check."""

import asyncio
import logging
from collections.abc import Callable

from aiohttp import web

from tilecast.server.catalog import Catalog
from tilecast.server.conditional import respond
from tilecast.server.connection import END_OF_INPUT
from tilecast.server.files import ANY_ORIGIN, FileCache

PREFLIGHT = ANY_ORIGIN | {
    "Access-Control-Allow-Methods": "GET, HEAD",
    "Access-Control-Allow-Headers": "*",
    "Access-Control-Max-Age": "86400",
}

OnRequest = Callable[[web.BaseRequest], None]


class App:
    def __init__(self, catalog: Catalog, cache_bytes: int, on_request: OnRequest | None) -> None:
        self._catalog, self._on_request = catalog, on_request
        self._files = FileCache(catalog, cache_bytes)
        self._reported: set[int | None] = set()

    async def answer(self, request: web.BaseRequest) -> web.Response:
        path = request.rel_url.raw_path
        if path == END_OF_INPUT and request.transport:
            request.transport.close()  # after it has sent the earlier responses
            return web.Response()
        if self._on_request:
            self._on_request(request)
        if request.method not in ("GET", "HEAD"):
            if request.method == "OPTIONS":
                return web.Response(status=204, headers=PREFLIGHT)
            raise web.HTTPMethodNotAllowed(request.method, ["GET", "HEAD", "OPTIONS"])
        if path == "/health":
            return web.json_response({"status": "ok"}, headers={"Cache-Control": "no-store"})
        try:
            if path == "/":
                return await self._index_page()
            if file := self._files.get(path):
                return respond(request, file)
        except OSError as error:
            self._report(error)
            raise web.HTTPServiceUnavailable(headers=ANY_ORIGIN) from None
        raise web.HTTPNotFound(headers=ANY_ORIGIN)

    async def _index_page(self) -> web.Response:
        from tilecast.server.overview import index_page  # a worker may never need its libraries

        page = await asyncio.to_thread(index_page, self._catalog)  # tiles must not wait for it
        body = page.encode(errors="backslashreplace")  # a folder's name may not be UTF-8
        return web.Response(body=body, content_type="text/html", charset="utf-8")

    def _report(self, error: OSError) -> None:
        """Once for each cause. At the limit of open files, every request may fail alike."""
        if error.errno not in self._reported:
            self._reported.add(error.errno)
            logging.getLogger(__name__).warning(
                "warning: can't read %s: %s. Such requests get a 503.",
                error.filename,
                error.strerror,
            )
