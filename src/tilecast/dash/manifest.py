"""What an MPD says: which streams there are, and where their segments are."""

from bisect import bisect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from operator import attrgetter
from typing import Literal, NamedTuple

from tilecast.dash.mp4 import Coded
from tilecast.dash.timeline import Timeline
from tilecast.errors import InputError
from tilecast.sphere.grid import Region
from tilecast.sphere.tiling import Tiling

NUMBER = "$Number%05d$"
MAX_SEGMENTS = 100_000  # segment folders have five digits
MAX_TILES = 2048
MAX_CHOICES = 20_000_000  # segments times tiles times qualities, which a player holds in memory

StreamSet = Literal["tiles", "whole"]


@dataclass(frozen=True, slots=True)
class Representation:
    """One region of the picture at one quality.

    Its segments may depend on a `key`, which is a stream of shared key frames. Such a stream has
    one file for each of its `spans` of segments, numbered by the span's first segment.
    """

    id: str
    region: Region
    size: tuple[int, int]  # coded width and height; the fallback's are less than its region's
    qp: int
    initialization: str
    media: str  # a DASH template
    codecs: str = ""
    bandwidth_bps: int = 0
    key: "Representation | None" = None
    spans: tuple[range, ...] = ()

    @property
    def pixels(self) -> int:
        """Another tool's manifest need not state a size."""
        return self.size[0] * self.size[1] or 1

    @property
    def sar(self) -> Fraction:
        """A coded pixel's width over its height, when the picture is shown in its region."""
        return Fraction(self.region.width * self.size[1], self.region.height * self.size[0])

    def segment_path(self, segment: int) -> str:
        return self.media.replace("$RepresentationID$", self.id).replace(NUMBER, f"{segment:05d}")

    def key_path(self, segment: int) -> str | None:
        """The key frame that this stream needs in a segment, or has for it, if any."""
        key = self.key or self
        after = bisect(key.spans, segment, key=attrgetter("start"))
        has_one = after and segment in key.spans[after - 1]
        return key.segment_path(key.spans[after - 1].start) if has_one else None

    def coded(self, segment: int, read: Callable[[str], bytes]) -> Coded:
        """All the files that one segment needs. For a stream of key frames, that is a still."""
        key = read(path) if (path := self.key_path(segment)) else b""
        media = b"" if self.spans else read(self.segment_path(segment))
        return Coded(read(self.initialization), key, media)


class KeyFrame(NamedTuple):
    stream: Representation
    span: range  # the segments that share it

    @property
    def path(self) -> str:
        return self.stream.segment_path(self.span.start)


Ladder = tuple[Representation, ...]
"""One region at each QP, best first."""


@dataclass(frozen=True)
class Manifest:
    """The streams of one video.

    A *layer* is one way to fill the picture: the tiles at one QP, the whole picture at one QP, or
    the fallback.
    """

    timeline: Timeline
    tiling: Tiling
    tiles: tuple[Ladder, ...]
    whole: Ladder
    spare: Representation | None  # the fallback; another tool's manifest may have none
    bases: tuple[Representation, ...] = ()  # streams that every tile needs beside its own

    @property
    def fallback(self) -> Representation:
        if self.spare is None:
            raise InputError("the manifest has no stream of the whole picture, for a fallback")
        return self.spare

    def ladders(self, stream_set: StreamSet) -> tuple[Ladder, ...]:
        if stream_set == "whole" and not self.whole:
            raise InputError(
                "the manifest has no stream of the whole picture, for this policy. "
                "A package has none if it was prepared with --whole off."
            )
        return self.tiles if stream_set == "tiles" else (self.whole,)

    @cached_property
    def layers(self) -> list[tuple[Representation, ...]]:
        pictures = (*self.whole, self.fallback)
        return [*zip(*self.tiles, strict=True), *((picture,) for picture in pictures)]

    @cached_property
    def layer_of(self) -> dict[str, int]:
        return {each.id: index for index, layer in enumerate(self.layers) for each in layer}

    @cached_property
    def keys(self) -> list[Representation]:
        """The streams of key frames: each tile's from the finest, and then the fallback's."""
        streams = *(each for ladder in self.tiles for each in ladder), self.spare
        return list({each.key.id: each.key for each in streams if each and each.key}.values())

    @cached_property
    def key_frames(self) -> list[KeyFrame]:
        """A key frame's number is its place here."""
        return [KeyFrame(key, span) for key in self.keys for span in key.spans]

    def __iter__(self) -> Iterator[Representation]:
        """The streams that have a file for every segment."""
        return (each for layer in self.layers for each in layer)

    def with_each(self, change: Callable[[Representation], Representation]) -> "Manifest":
        """Change every stream. A stream's key is changed before it."""

        def changed(stream: Representation) -> Representation:
            return change(replace(stream, key=stream.key and change(stream.key)))

        return replace(
            self,
            tiles=tuple(tuple(map(changed, ladder)) for ladder in self.tiles),
            whole=tuple(map(changed, self.whole)),
            spare=changed(self.fallback),
        )
