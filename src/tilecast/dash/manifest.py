"""What an MPD says: which streams there are, and where their segments are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Literal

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
    """One region of the picture at one quality."""

    id: str
    region: Region
    size: tuple[int, int]  # coded width and height; the fallback's are less than its region's
    qp: int
    initialization: str
    media: str  # a DASH template
    codecs: str = ""
    bandwidth_bps: int = 0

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
            raise InputError("the manifest has no stream of the whole picture, for this policy")
        return self.tiles if stream_set == "tiles" else (self.whole,)

    @cached_property
    def layers(self) -> list[tuple[Representation, ...]]:
        pictures = (*self.whole, self.fallback)
        return [*zip(*self.tiles, strict=True), *((picture,) for picture in pictures)]

    @cached_property
    def layer_of(self) -> dict[str, int]:
        return {each.id: index for index, layer in enumerate(self.layers) for each in layer}

    def __iter__(self) -> Iterator[Representation]:
        return (each for layer in self.layers for each in layer)

    def with_each(self, change: Callable[[Representation], Representation]) -> "Manifest":
        return replace(
            self,
            tiles=tuple(tuple(map(change, ladder)) for ladder in self.tiles),
            whole=tuple(map(change, self.whole)),
            spare=change(self.fallback),
        )
