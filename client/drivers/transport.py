"""What a version of HTTP must offer: one try at one GET, and the ways in which it can fail."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from yarl import URL

from tilecast.errors import RunError


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]  # to be looked up in lower case
    chunks: AsyncIterator[bytes]  # the body as it crosses the network, compressed or not


class Transport(Protocol):
    def get(self, url: URL, headers: Mapping[str, str]) -> AbstractAsyncContextManager[Response]:
        """Leaving the block before the body's end cancels the request. No redirect is followed,
        because it would be a round trip that the link is not charged for.
        """

    async def aclose(self) -> None: ...


class LostError(RunError):
    """This file can't be had, though others may."""

    tries = 1
    pause_s = 0.0  # that the server asked for


class NotFoundError(LostError):
    pass


class BrokenError(LostError):
    def __init__(self, url: URL) -> None:
        super().__init__(f"the response from {public(url)} broke off, or is damaged")


class StalledError(LostError):
    tries = 3

    def __init__(self, url: URL) -> None:
        super().__init__(f"{public(url)} did not answer in time")


class UnreachableError(RunError):
    tries = 0
    pause_s = 0.0


class ProtocolRefusedError(UnreachableError):
    """The server is there, but does not speak this version of HTTP."""


def unreachable(url: URL, error: OSError) -> UnreachableError:
    cause = error.strerror or "it did not answer in time"
    if isinstance(error, ConnectionRefusedError):
        cause = "the connection was refused. Is the server running?"
    return UnreachableError(f"can't reach {public(url)}: {cause}")


def public(url: URL) -> str:
    """An address that is safe to print and to store: no password, and no token in a query."""
    return str(url.with_user(None).with_query(None))
