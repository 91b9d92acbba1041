"""Players behind one link. A driver gives them the time, the files and their plans."""

from collections.abc import Iterator, Sequence

from tilecast.client.player.outlook import Outlook
from tilecast.client.player.player import Played
from tilecast.client.player.requests import Request
from tilecast.client.session import Session
from tilecast.compression import gzipped
from tilecast.dash.package import MANIFEST
from tilecast.errors import RunError

Action = Request | Outlook | Played


class Emulation:
    """The sessions share the first one's link. Each action comes with its session's number."""

    def __init__(self, sessions: Sequence[Session], by_size: bool = False) -> None:
        """With `by_size`, a file of known size crosses the link without the driver reading it."""
        self._by_size = by_size
        self._checks_sizes = sessions[0].index.is_exact
        self.link = sessions[0].network.link()
        self.players = [each.player(self.link) for each in sessions]
        self._numbers = {each.connections.usage: n for n, each in enumerate(self.players)}
        self._playing = len(sessions)

    @property
    def finished(self) -> bool:
        return not self._playing

    @property
    def next_event_s(self) -> float:
        return min(self.link.next_event_s, *(each.wake_s for each in self.players))

    def answer(self, request: Request, body: bytes) -> None:
        """Hand in a file. The player gets it once it has crossed the link, as a server sends it."""
        if (listed := self.listed_bytes(request)) not in (None, len(body)):
            raise RunError(f"{request.path} has {len(body)} bytes; the package lists {listed}")
        request.body = body
        self.link.answer(request, len(gzipped(body) if request.path == MANIFEST else body))

    def listed_bytes(self, request: Request) -> int | None:
        """The body's size, where the package's tables give it."""
        is_known = request.size_bytes and self._checks_sizes
        return (request.size_bytes or 0) - self.link.header_bytes if is_known else None

    def advance(self, to_s: float) -> Iterator[tuple[int, Action]]:
        """Run up to a time. Each event happens at its own moment, however late this is called."""
        link, players, numbers = self.link, self.players, self._numbers
        wakes_s = [each.wake_s for each in players]
        while self._playing:
            wake_s = min(wakes_s)
            link.advance(wake_s if wake_s < to_s else to_s)
            # Only the players that something has happened to, since there may be a thousand.
            due = [numbers[each.usage] for each in link.just_ended]
            if wake_s <= link.now_s:
                due.append(wakes_s.index(wake_s))
            for number in due if len(due) < 2 else sorted(set(due)):
                player = players[number]
                if player.receive():
                    for action in player.poll():
                        yield number, action
                    self._playing -= player.finished
                sent, player.connections.sent = player.connections.sent, []
                for request in sent:
                    if self._by_size and request.size_bytes:
                        link.answer(request, request.size_bytes - link.header_bytes)
                    elif request.body is None:
                        yield number, request
                    else:
                        self.answer(request, request.body)
                wakes_s[number] = player.wake_s
            if link.now_s >= to_s and self.next_event_s > to_s:
                return
