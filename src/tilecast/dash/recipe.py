"""`package.json`: how a package was made. The names of its files follow from that."""

import hashlib
import math
from fractions import Fraction
from functools import cached_property
from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveInt

from tilecast.arrays import Ints
from tilecast.dash.manifest import NUMBER, Manifest, Representation, StreamSet
from tilecast.dash.timeline import Timeline
from tilecast.sphere.grid import Grid, Region
from tilecast.sphere.tiling import Tiling
from tilecast.stored import Document

Projection = Literal["erp", "eac", "cubemap"]
Stereo = Literal["mono", "tb", "sbs", "bt", "rl"]  # the last two have the left eye second
Codec = Literal["hevc", "h264", "av1"]
MAX_SIDE = 16384
_Side = Annotated[int, Field(gt=0, le=MAX_SIDE)]
Pair = tuple[_Side, _Side]
# Rows and columns, or the number of tiles in each row, as text such as "1,8,8,1".
TileCounts = Pair | Annotated[str, Field(pattern=r"^[1-9][0-9]{0,3}(,[1-9][0-9]{0,3})+$")]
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


def tiles_in_rows(grid: TileCounts) -> list[int]:
    return list(map(int, grid.split(","))) if isinstance(grid, str) else [grid[1]] * grid[0]


def written_grid(grid: TileCounts) -> str:
    """As `--grid` takes it."""
    return grid if isinstance(grid, str) else f"{grid[0]}x{grid[1]}"


class Recipe(Document):
    KIND: ClassVar[str] = "package"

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

    def named(self) -> "Recipe":
        """Name the media folder by a hash of all that affects its bytes, so caches stay valid."""
        plain = {name for name, value in PLAIN_READING.items() if getattr(self, name) == value}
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
        return (2 * len(self.qps) + 1) * blocks * by_block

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

    def rates_path(self, streams: StreamSet | Literal["fallback"]) -> str:
        return f"{self.media}/{streams}.npz"

    def planned(self) -> Manifest:
        """The package's streams before encoding, so without their codecs and bandwidths."""

        def stream(name: str, region: Region, size: tuple[int, int], qp: int) -> Representation:
            initialization = f"{self.media}/init-{size[0]}x{size[1]}.mp4"
            media = f"{self.media}/{NUMBER}/$RepresentationID$.m4s"
            return Representation(name, region, size, qp, initialization, media)

        def ladder(name: str, region: Region) -> tuple[Representation, ...]:
            size = region.width, region.height
            return tuple(stream(f"{name}-q{qp}", region, size, qp) for qp in self.qps)

        tiling = self.tiling
        return Manifest(
            self.timeline,
            tiling,
            tuple(ladder(f"t{tile}", region) for tile, region in enumerate(tiling.regions)),
            ladder("whole", tiling.picture),
            stream("fallback", tiling.picture, self.fallback_size, self.fallback_qp),
        )
