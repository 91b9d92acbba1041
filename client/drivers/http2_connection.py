"""One HTTP/2 connection and its streams. The h2 package keeps the protocol's state."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.events import DataReceived, Event, ResponseReceived, StreamEnded, StreamReset
from h2.exceptions import H2Error
from h2.settings import SettingCodes, Settings
from hpack import NeverIndexedHeaderTuple
from hyperframe.exceptions import HyperframeError
from hyperframe.frame import Frame, GoAwayFrame
from yarl import URL

from tilecast.client.drivers.http2_frames import (
    FRAME_HEADER_BYTES,
    NotHttp2Error,
    connect,
    read_frames,
)
from tilecast.client.drivers.transport import (
    BrokenError,
    ProtocolRefusedError,
    StalledError,
    public,
    unreachable,
)
from tilecast.errors import RunError

# Large enough that TCP sets the rate, and small enough that nginx does not queue too many frames.
WINDOW_BYTES = 32 << 20
LOCAL_SETTINGS = {SettingCodes.ENABLE_PUSH: 0, SettingCodes.INITIAL_WINDOW_SIZE: WINDOW_BYTES}
UNSENT_ID = 1 << 31  # after every real stream's


class Stream:
    connection: "Connection"
    id = UNSENT_ID
    heard_s = 0.0  # when the server last sent something for this stream, or for one ahead of it

    def __init__(self, url: URL, headers: Mapping[str, str]) -> None:
        self.url = url
        self.fields: list[tuple[str, str] | NeverIndexedHeaderTuple] = [
            (":method", "GET"),
            (":scheme", url.scheme),
            (":authority", url.host_port_subcomponent or ""),
            # No path is asked for twice. In HPACK's table it would push out the fields that repeat.
            NeverIndexedHeaderTuple(":path", url.raw_path_qs),
            *headers.items(),
        ]
        self.events: asyncio.Queue[Event | RunError] = asyncio.Queue()

    async def next_event(self) -> Event:
        if isinstance(event := await self.events.get(), RunError):
            raise event
        return event


class Connection:
    """It takes streams at once, and sends them when `run` has connected.

    `resend` is given each stream that this connection will not carry after all.
    """

    def __init__(self, origin: URL, timeout_s: float, resend: Callable[[Stream], None]) -> None:
        self.is_retired = False  # it takes no new streams, and closes after its last
        self._origin, self._timeout_s, self._resend = origin, timeout_s, resend
        self._loop = asyncio.get_running_loop()
        self._writer: asyncio.StreamWriter | None = None
        self._waiting: list[Stream] = []
        self._open: dict[int, Stream] = {}
        self._heard_s = 0.0
        self._h2 = H2Connection()
        self._h2.local_settings = Settings(initial_values=LOCAL_SETTINGS)
        self._h2.initiate_connection()
        self._h2.increment_flow_control_window(WINDOW_BYTES)

    def add(self, stream: Stream) -> None:
        stream.connection, stream.id = self, UNSENT_ID
        self._waiting.append(stream)
        self._loop.call_soon(self._flush)  # so that requests made together share packets

    def release(self, stream: Stream) -> None:
        """Forget a stream. If it has not ended, RST_STREAM cancels it."""
        if stream in self._waiting:
            self._waiting.remove(stream)
        elif self._open.pop(stream.id, None):
            self._h2.reset_stream(stream.id, ErrorCodes.CANCEL)
        self._loop.call_soon(self._flush)

    async def run(self) -> None:
        failure: Callable[[URL], RunError] = BrokenError
        try:
            async with asyncio.timeout(self._timeout_s):
                reader, self._writer = await connect(self._origin)
            self._flush()
            with suppress(EOFError, OSError, H2Error, HyperframeError):
                async for frame, data in read_frames(reader):
                    self._receive(frame, data)
        except NotHttp2Error:
            failure = _not_http2
        except OSError as error:
            failure = partial(unreachable, error=error)
        finally:
            for stream in (*self._open.values(), *self._waiting):
                stream.events.put_nowait(failure(stream.url))
            self.is_retired, self._open, self._waiting = True, {}, []
            self._flush()

    def _flush(self) -> None:
        if not self._writer or self._writer.is_closing():
            return
        while self._waiting and len(self._open) < self._h2.remote_settings.max_concurrent_streams:
            self._start(self._waiting.pop(0))
        self._writer.write(self._h2.data_to_send())
        if self.is_retired and not self._open:
            self._writer.transport.abort()  # TLS would wait for a server that may be gone

    def _start(self, stream: Stream) -> None:
        stream.id, stream.heard_s = self._h2.get_next_available_stream_id(), self._loop.time()
        # Each stream depends on the one before it, which asks for the responses in the order of
        # sending (RFC 7540, section 5.3). Under RFC 9218, that order is the default.
        self._h2.send_headers(
            stream.id,
            stream.fields,
            end_stream=True,
            priority_depends_on=next(reversed(self._open), 0),
            priority_exclusive=True,
        )
        self._open[stream.id] = stream
        self._watch(stream)

    def _watch(self, stream: Stream) -> None:
        """Fail a stream that gets nothing. One that waits behind others has not stalled."""
        if self._open.get(stream.id) is not stream:
            return
        if (due_s := stream.heard_s + self._timeout_s) > self._loop.time():
            self._loop.call_at(due_s, self._watch, stream)
            return
        stream.events.put_nowait(StalledError(stream.url))
        if self._heard_s <= stream.heard_s:  # all is silent, so the connection may be dead
            self._retire(UNSENT_ID)

    def _receive(self, frame: Frame, data: bytes) -> None:
        self._heard_s = self._loop.time()
        for stream in self._open.values():
            if 0 < frame.stream_id <= stream.id:
                stream.heard_s = self._heard_s
        if isinstance(frame, GoAwayFrame):
            frame.parse_body(memoryview(data)[FRAME_HEADER_BYTES:])
            if not frame.last_stream_id:  # to send them all again could go on for ever
                raise EOFError
            self._retire(frame.last_stream_id)
        else:
            for event in self._h2.receive_data(data):
                self._deliver(event)
        self._flush()

    def _deliver(self, event: Event) -> None:
        if isinstance(event, DataReceived):
            self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        match event:
            case ResponseReceived() | DataReceived() if stream := self._open.get(event.stream_id):
                stream.events.put_nowait(event)
            case StreamEnded() if stream := self._open.pop(event.stream_id, None):
                stream.events.put_nowait(event)
            case StreamReset() if stream := self._open.pop(event.stream_id, None):
                stream.events.put_nowait(BrokenError(stream.url))

    def _retire(self, last_id: int) -> None:
        """The server has done nothing for the streams after `last_id`, so they move at no cost."""
        moved = [self._open.pop(each) for each in list(self._open) if each > last_id]
        moved, self._waiting, self.is_retired = moved + self._waiting, [], True
        for stream in moved:
            self._resend(stream)


def _not_http2(url: URL) -> RunError:
    return ProtocolRefusedError(
        f"the server of {public(url)} does not speak HTTP/2. Use --protocol http1, "
        "or a server such as nginx."
    )
