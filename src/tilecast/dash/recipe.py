"""`package.json`: how a package was made. The names of its files follow from that."""

import hashlib
import math
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from tilecast.arrays import Ints
from tilecast.dash.manifest import NUMBER, Manifest, Representation, StreamSet
from tilecast.dash.timeline import Timeline
from tilecast.sphere.grid import Grid, Region
from tilecast.sphere.tiling import Tiling
from tilecast.stored import Document

Projection = Literal["erp", "eac", "cubemap"]
Stereo = Literal["mono", "tb", "sbs", "bt", "rl"]  # the last two have the left eye second
Codec = Literal["hevc", "h264", "av1"]
Keys = Literal["shared", "segment"]
Table = Literal[StreamSet, "fallback", "keys"]
MAX_SIDE = 16384
_Side = Annotated[int, Field(gt=0, le=MAX_SIDE)]
Pair = tuple[_Side, _Side]
# Rows and columns, or the number of tiles in each row, as text such as "1,8,8,1".
TileCounts = Pair | Annotated[str, Field(pattern=r"^[1-9][0-9]{0,3}(,[1-9][0-9]{0,3})+$")]
Rung = tuple[_Side, _Side, int]  # the whole picture's width, height and QP
Angles = tuple[float, float, float]  # yaw, pitch and roll, as of a head
Bounds = tuple[float, float, float, float]  # the shares missing at the left, top, right and bottom
AHEAD: Angles = (0.0, 0.0, 0.0)
WHOLE_SPHERE: Bounds = (0.0, 0.0, 0.0, 0.0)

# The values for a source that needs no conversion. Older packages lack these fields, and use them.
PLAIN_READING = {
    "track": 0,
    "eye_is_turned": False,
    "padding_px": 0,
    "bounds": WHOLE_SPHERE,
    "front_deg": AHEAD,
}
# The same for the encoding: every package of format 1 was made with these.
FORMAT_1_ENCODING = {
    "keys": "segment",
    "key_qps": (),
    "is_crf": False,
    "whole": None,
    "tune": "",
    "encoder_params": "",
}
FALLBACK_KEY_FINER = 11  # QP steps


def tiles_in_rows(grid: TileCounts) -> list[int]:
    return list(map(int, grid.split(","))) if isinstance(grid, str) else [grid[1]] * grid[0]


def written_grid(grid: TileCounts) -> str:
    """As `--grid` takes it."""
    return grid if isinstance(grid, str) else f"{grid[0]}x{grid[1]}"


class Recipe(Document):
    KIND: ClassVar[str] = "package"
    NEWEST: ClassVar[int] = 2

    format: int = NEWEST
    media: str = Field(default="media-00000000", pattern=r"^media-[0-9a-f]{8}$")
    source_name: str
    source_sha256: str
    projection: Projection
    stereo: Stereo
    frame_rate: Fraction = Field(gt=0)
    start_frame: int
    frames: PositiveInt
    segment_frames: PositiveInt
    size: Pair
    grid: TileCounts
    blocks_per_tile: Pair  # for the row with the most tiles
    cells_per_block: Pair
    qps: tuple[int, ...]
    fallback_size: Pair
    fallback_qp: int
    preset: str
    encoder: str
    codec: Codec = "hevc"
    track: int = 0  # among the source's video tracks
    eye_is_turned: bool = False  # by 90° counter-clockwise
    padding_px: float = 0.0  # at each edge of each cube face
    bounds: Bounds = WHOLE_SPHERE
    front_deg: Angles = AHEAD  # the direction in the source that is the package's centre
    keys: Keys = "segment"
    key_qps: tuple[int, ...] = ()  # for each of `qps`, the QP of a shared key frame that lasts long
    is_crf: bool = False  # then every QP here is a constant rate factor
    whole: tuple[Rung, ...] | None = None  # None for the full size at each of `qps`
    tune: str = ""
    encoder_params: str = ""

    @model_validator(mode="after")
    def _has_a_key_for_each_qp(self) -> Self:
        if len(self.key_qps) != len(self.qps) * (self.keys == "shared"):
            raise ValueError("key_qps does not fit keys and qps")
        return self

    def named(self) -> "Recipe":
        """Name the media folder by a hash of all that affects its bytes, so caches stay valid."""
        usual = PLAIN_READING | FORMAT_1_ENCODING
        plain = {name for name, value in usual.items() if getattr(self, name) == value}
        # The codec is left out, because `encoder` implies it.
        decisive = self.model_dump_json(exclude={"media", "source_name", "codec", *plain})
        digest = hashlib.sha256(decisive.encode()).hexdigest()
        return self.model_validate(self.model_dump() | {"media": f"media-{digest[:8]}"})

    @property
    def timeline(self) -> Timeline:
        return Timeline(self.frame_rate, self.segment_frames, self.frames)

    @property
    def start_s(self) -> float:
        """Where in its source the package starts."""
        return self.timeline.seconds(self.start_frame)

    @property
    def table_values(self) -> int:
        """How many numbers one segment's error table holds, at most."""
        by_block = self.segment_frames + math.prod(self.cells_per_block)
        blocks = len(self.tiling.pieces) * math.prod(self.blocks_per_tile)
        return (len(self.qps) + len(self.rungs) + 1 + len(self.key_levels)) * blocks * by_block

    @property
    def rungs(self) -> tuple[Rung, ...]:
        """The whole picture's ladder, best first."""
        return tuple((*self.size, qp) for qp in self.qps) if self.whole is None else self.whole

    @property
    def key_levels(self) -> list[int]:
        """The QPs of a tile's key streams, finest first. Several qualities may share one."""
        return sorted(set(self.key_qps))

    @cached_property
    def tiling(self) -> Tiling:
        return Tiling.in_rows(tiles_in_rows(self.grid), *self.size)

    @cached_property
    def block_grid(self) -> Grid:
        return self.tiling.pieces.split_by_size(*self.blocks_per_tile)

    @property
    def block_tiles(self) -> Ints:
        """The tile of each block. Shape: [block rows, block columns]."""
        return self.tiling.tiles_of(self.block_grid)

    @cached_property
    def cell_grid(self) -> Grid:
        return self.block_grid.split(*self.cells_per_block)

    def segment_folder(self, segment: int) -> str:
        return f"{self.media}/{segment:05d}"

    def errors_path(self, segment: int) -> str:
        return f"{self.segment_folder(segment)}/errors.npz"

    @property
    def has_packed_tables(self) -> bool:
        """With shared key frames, rates are so low that plain tables would delay the start."""
        return self.keys == "shared"

    def rates_path(self, table: Table, is_packed: bool | None = None) -> str:
        """By default, of the form that a player reads."""
        is_packed = self.has_packed_tables if is_packed is None else is_packed
        return f"{self.media}/{table}{'-packed' * is_packed}.npz"

    def planned(self) -> Manifest:
        """The package's streams before encoding, so with no codecs, bandwidths or spans."""

        def stream(name: str, region: Region, size: tuple[int, int], qp: int) -> Representation:
            initialization = f"{self.media}/init-{size[0]}x{size[1]}.mp4"
            media = f"{self.media}/{NUMBER}/$RepresentationID$.m4s"
            return Representation(name, region, size, qp, initialization, media)

        def keyed(dependent: Representation, name: str, key_qp: int) -> Representation:
            media = f"{self.media}/$RepresentationID$-{NUMBER}.m4s"
            # Their longer runs of B frames give them other parameter sets than a plain stream's.
            own = dependent.initialization.replace("init-", "init-keyed-")
            dependent = replace(dependent, initialization=own)
            key = replace(dependent, id=f"{name}-k{key_qp}", qp=key_qp, media=media)
            return replace(dependent, key=key)

        def ladder(name: str, region: Region) -> tuple[Representation, ...]:
            streams = (stream(f"{name}-q{qp}", region, region[2:], qp) for qp in self.qps)
            if self.key_qps:
                streams = (keyed(s, name, qp) for s, qp in zip(streams, self.key_qps, strict=True))
            return tuple(streams)

        def rung(width: int, height: int, qp: int) -> Representation:
            name = "whole" if (width, height) == self.size else f"whole-{width}x{height}"
            return stream(f"{name}-q{qp}", tiling.picture, (width, height), qp)

        tiling = self.tiling
        fallback = stream("fallback", tiling.picture, self.fallback_size, self.fallback_qp)
        if self.key_qps:
            fallback = keyed(fallback, "fallback", max(self.fallback_qp - FALLBACK_KEY_FINER, 1))
        return Manifest(
            self.timeline,
            tiling,
            tuple(ladder(f"t{tile}", region) for tile, region in enumerate(tiling.regions)),
            tuple(rung(*each) for each in self.rungs),
            fallback,
        )
