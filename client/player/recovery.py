"""Recovery: what to fetch in place of a file that the server will not give."""

from tilecast.client.player.index import Media, SegmentIndex
from tilecast.client.player.requests import Request, Requests
from tilecast.dash.manifest import Representation


class Recovery:
    """A lost tile is replaced by another quality, and then by the fallback. A lost fallback is
    replaced by the whole picture."""

    def __init__(self, index: SegmentIndex, requests: Requests) -> None:
        self._index = index
        self._requests = requests
        self._covered: set[int] = set()  # segments that were given a whole picture as a substitute

    def replace(self, lost: Request, is_playable: bool) -> bool:
        """Returns whether the segment can still play."""
        manifest, qualities = self._index.manifest, self._index.size_bytes.shape[2]
        if lost.media is None:
            return False
        segment, region, quality, stream = lost.media
        self._requests.lost.add((segment, region, quality))
        if region is None:
            is_left = bool(manifest.whole) and stream is not manifest.whole[-1]
            return is_left and self._cover(segment, manifest.whole[-1])
        if is_playable or self._index.fallback_bytes is not None or segment in self._covered:
            return True
        if lost.is_substitute or qualities == 1:
            return manifest.spare is not None and self._cover(segment, manifest.spare)
        other = qualities - 1 - (quality == qualities - 1)
        if keys := self._requests.keys:
            other = keys.usable(segment, region, other)
        return self._substitute(self._requests.for_region(segment, region, other))

    def _cover(self, segment: int, stream: Representation) -> bool:
        self._covered.add(segment)
        self._requests.require(segment, stream.initialization)
        return self._substitute(Request(segment, None, Media(segment, None, 0, stream)))

    def _substitute(self, request: Request) -> bool:
        request.is_substitute = True
        self._requests.urgent.append(request)
        return True
