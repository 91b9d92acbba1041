"""What to fetch in place of a file that the server will not give."""

from tilecast.client.buffer import Buffer, Fetch
from tilecast.client.session import Session
from tilecast.dash.manifest import Representation


class Substitutes:
    """For a tile: another quality of it, then the fallback. For the fallback: the whole picture."""

    def __init__(self, session: Session, buffer: Buffer) -> None:
        self._buffer = buffer
        self._manifest = session.package.manifest
        self._qualities = session.menu.size_bytes.shape[2]
        self._keeps_fallback = session.menu.fallback_bytes is not None
        self._initialized = set(session.documents)

    def replace(self, lost: Fetch) -> bool:
        """Tells whether its segment can still play."""
        manifest, segment = self._manifest, lost.segment
        if lost.stream is None:
            return False
        if lost.region is None:
            is_left = bool(manifest.whole) and lost.stream is not manifest.whole[-1]
            return is_left and self._cover(segment, manifest.whole[-1])
        is_covered = self._keeps_fallback or segment < self._buffer.playback.awaited
        if is_covered or any(self._is_cover(each, segment) for each in self._coming()):
            return True
        if lost.is_substitute or self._qualities == 1:
            return manifest.spare is not None and self._cover(segment, manifest.spare)
        lowest = self._qualities - 1
        other = self._buffer.region_fetch(segment, lost.region, lowest - (lost.quality == lowest))
        other.is_substitute = True
        self._buffer.extras.append(other)
        return True

    def _coming(self) -> tuple[Fetch, ...]:
        return *self._buffer.open, *self._buffer.extras

    @staticmethod
    def _is_cover(fetch: Fetch, segment: int) -> bool:
        return fetch.is_substitute and fetch.region is None and fetch.segment == segment

    def _cover(self, segment: int, stream: Representation) -> bool:
        if stream.initialization and stream.initialization not in self._initialized:
            self._initialized.add(stream.initialization)
            self._buffer.require(segment, stream.initialization)
        self._buffer.extras.append(Fetch(segment, None, stream, is_substitute=True))
        return True
