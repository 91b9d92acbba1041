"""Players behind a link. A driver gives this the time, the files and the policies' answers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from tilecast.client.buffer import Fetch
from tilecast.client.player import Played, Player
from tilecast.client.policies.interface import Situation
from tilecast.client.session import Session
from tilecast.delivery.link import Carrier, Connections, Link
from tilecast.delivery.port import Port
from tilecast.delivery.wire import Wire
from tilecast.errors import RunError

Action = Fetch | Situation | Played
_Ended = list[tuple[Fetch, int]]


class Emulation:
    """Several sessions share the first one's link. Each action comes with its viewer's number."""

    def __init__(self, sessions: Sequence[Session], by_size: bool = False) -> None:
        """`by_size`: a file whose size is listed crosses the link, and the driver is not asked."""
        self._by_size = by_size
        first, connections = sessions[0], sessions[0].settings.connections
        self.link: Carrier[Fetch] = (
            Link(first.capacity, first.rtt_s, connections, first.header_bytes)
            if first.capacity
            else Wire(first.rtt_s, connections, first.header_bytes)
        )
        self._ports: list[Port[Fetch]] = []
        if len(sessions) > 1:
            assert isinstance(self.link, Link)
            self._ports = [Port(self.link, connections) for _ in sessions]
        self._views: Sequence[Connections[Fetch]] = self._ports or [self.link]
        self.players = list(map(Player, sessions, self._views))
        self._playing = set(range(len(sessions)))
        self._owners: dict[Fetch, int] = {}
        self._checks_sizes = first.menu.is_exact

    @property
    def finished(self) -> bool:
        return not self._playing

    @property
    def next_event_s(self) -> float:
        return min(self._wake_s(), self.link.next_event_s)

    def answer(self, fetch: Fetch, body: bytes) -> None:
        """Hand in the server's response. The player gets it once it has crossed the link."""
        if (listed := self.listed_bytes(fetch)) not in (None, len(body)):
            raise RunError(f"{fetch.path} has {len(body)} bytes; the package lists {listed}")
        fetch.body = body
        self.link.answer(fetch, len(body))

    def listed_bytes(self, fetch: Fetch) -> int | None:
        """The body's size, where the package's tables give it."""
        is_known = fetch.size_bytes and self._checks_sizes
        return (fetch.size_bytes or 0) - self.link.header_bytes if is_known else None

    def advance(self, to_s: float) -> Iterator[tuple[int, Action]]:
        """Run up to a time. Each event happens at its own moment, however late this is called."""
        link, first = self.link, self.players[0]
        while self._playing:
            ended = link.advance(min(to_s, self._wake_s() if self._ports else first.wake_s))
            for viewer, own in self._concerned(ended) if self._ports else ((0, ended),):
                player, view = self.players[viewer], self._views[viewer]
                if player.receive(own):
                    for action in player.poll():
                        yield viewer, action
                    if player.finished:
                        self._playing.discard(viewer)
                sent, view.sent = view.sent, []
                for fetch in sent:
                    if self._ports:
                        self._owners[fetch] = viewer
                    if self._by_size and fetch.size_bytes:
                        link.answer(fetch, fetch.size_bytes - link.header_bytes)
                    elif fetch.body is None:
                        yield viewer, fetch
                    else:
                        self.answer(fetch, fetch.body)
            if link.now_s >= to_s and self.next_event_s > to_s:
                return

    def _wake_s(self) -> float:
        return min(each.wake_s for each in self.players)

    def _concerned(self, ended: _Ended) -> Iterable[tuple[int, _Ended]]:
        """The viewers whose transfers have ended, or whose time has come."""
        now_s, concerned = self.link.now_s, defaultdict[int, _Ended](list)
        concerned.update((n, []) for n, each in enumerate(self.players) if each.wake_s <= now_s)
        for each in ended:
            concerned[self._owners.pop(each[0])].append(each)
        for viewer, own in concerned.items():
            self._ports[viewer].catch_up(own)
        return concerned.items()
