"""The player behind the link. A driver gives this the time, the files and the policy's answers."""

from collections.abc import Iterator

from tilecast.client.buffer import Fetch
from tilecast.client.player import Played, Player
from tilecast.client.policies.interface import Situation
from tilecast.client.session import Session
from tilecast.delivery.link import HEADER_BYTES, Carrier, Link
from tilecast.delivery.wire import Wire
from tilecast.errors import RunError

Action = Fetch | Situation | Played


class Emulation:
    def __init__(self, session: Session) -> None:
        connections = session.settings.connections
        self.link: Carrier[Fetch] = (
            Link(session.capacity, session.rtt_s, connections)
            if session.capacity
            else Wire(session.rtt_s, connections)
        )
        self.player = Player(session, self.link)

    @property
    def next_event_s(self) -> float:
        return min(self.player.wake_s, self.link.next_event_s)

    def answer(self, fetch: Fetch, body: bytes) -> None:
        """Hand in the server's response. The player gets it once it has crossed the link."""
        if fetch.size_bytes not in (None, len(body) + HEADER_BYTES):
            listed = (fetch.size_bytes or 0) - HEADER_BYTES
            raise RunError(f"{fetch.path} has {len(body)} bytes; the package lists {listed}")
        fetch.body = body
        self.link.answer(fetch, len(body))

    def advance(self, to_s: float) -> Iterator[Action]:
        """Run up to a time. Each event happens at its own moment, however late this is called."""
        link, player = self.link, self.player
        while not player.finished:
            if player.receive(link.advance(min(to_s, player.wake_s))):
                yield from player.poll()
            sent, link.sent = link.sent, []
            for fetch in sent:
                if fetch.body is None:
                    yield fetch
                else:
                    self.answer(fetch, fetch.body)
            if link.now_s >= to_s and self.next_event_s > to_s:
                return
