"""One client's connection: aiohttp's own, with an idle timeout and support for a half-close."""

import asyncio
import logging

from aiohttp import web
from aiohttp.http import HttpProcessingError

IDLE_S = 75  # as in nginx
END_OF_INPUT = "/.end-of-input"

# A malformed request is its sender's fault, and the 400 says why. Only ours get a traceback.
_FAULTS = logging.getLogger(__name__)
_FAULTS.addFilter(
    lambda log: not (log.exc_info and isinstance(log.exc_info[1], HttpProcessingError))
)


class Connection(web.RequestHandler):
    def __init__(self, server: web.Server) -> None:
        loop = asyncio.get_running_loop()
        super().__init__(
            server,
            loop=loop,
            keepalive_timeout=IDLE_S,
            logger=_FAULTS,
            access_log=None,  # type: ignore[arg-type]  # the documented way to have none
        )

    def eof_received(self) -> bool:  # type: ignore[override]
        """The client will send no more, but it may still wait for answers.

        aiohttp would close at once, and drop them. It answers in order, so we queue one last
        request, at which the application closes the connection.
        """
        self.data_received(f"GET {END_OF_INPUT} HTTP/1.1\r\nHost: self\r\n\r\n".encode())
        return True
