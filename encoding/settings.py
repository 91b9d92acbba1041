"""What a user may choose about a package."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from tilecast.dash.manifest import MAX_TILES
from tilecast.dash.recipe import Angles, Codec, Keys, Projection, Stereo, TileCounts
from tilecast.options import Settings, written_like

Qp = Annotated[int, Field(ge=0, le=63)]
Size = Annotated[tuple[PositiveInt, PositiveInt], written_like("3840x1920")]
Qps = Annotated[list[Qp], written_like("22,27"), Field(min_length=1)]
Preset = Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower"]


class PrepareSettings(Settings):
    grid: TileCounts = (4, 8)
    """rows x columns of tiles, or the number of tiles in each row, like 1,8,8,1"""
    qps: Qps = [22, 27, 32, 37, 42]  # noqa: RUF012
    """the QP of each quality"""
    crf: Qps | None = None
    """in place of --qps, the constant rate factor of each quality"""
    keys: Keys | None = None
    """whether a tile's segments share key frames (default: shared, unless --crf or --grid 1x1)"""
    whole: tuple[tuple[PositiveInt, PositiveInt, Qp], ...] | None = None
    """the whole picture's ladder, like 3840x1920:22,1920x960:27, or off (default: as the tiles')"""
    segment_s: float = Field(1.0, gt=0, le=30)
    """seconds in a segment, rounded to whole frames"""
    start_s: float = Field(0.0, ge=0)
    """seconds into the video at which the package starts"""
    duration_s: float | None = Field(None, gt=0)
    """the most seconds to take (default: to the end)"""
    track: NonNegativeInt | None = None
    """which video track, from 0 (default: the spherical, the default or the largest one)"""
    projection: Projection | None = None
    """the video's projection (default: its metadata's, or erp)"""
    stereo: Stereo | None = None
    """how the eyes are packed; the left one is used (default: its metadata's, or mono)"""
    front_deg: Annotated[Angles, written_like("90,0,0")] | None = None
    """the yaw, pitch and roll in the video that become the centre (default: its metadata's pose)"""
    size: Size | None = None
    """width x height of the ERP picture (default: the video's; 2:1 for eac and cubemap)"""
    codec: Codec = "hevc"
    """through x265, x264 or SVT-AV1"""
    preset: Preset = "superfast"
    """the encoder's preset"""
    encoder_params: str = ""
    """the encoder's own parameters, like ipratio=2:bframes=7"""
    fallback_size: Size | None = None
    """width x height of the fallback stream (default: a quarter of each side)"""
    fallback_qp: Qp | None = None
    """the QP of the fallback stream (default: 45, or 37 with --keys segment)"""
    maps: bool = False
    """also compute saliency and motion maps, for hsmf; they can be added to a finished package"""
    saliency: Path | None = None
    """your own saliency maps, as a grey ERP video as long as the source; implies --maps"""
    jobs: PositiveInt | None = None
    """segments encoded at once (default: one for each core, as memory allows)"""
    scheduler: str | None = None
    """a Dask scheduler's address, to encode on its workers"""
    overwrite: bool = False
    """replace the package that is in the folder"""

    @field_validator("qps", "crf")
    @classmethod
    def _best_first(cls, qps: list[int] | None) -> list[int] | None:
        return qps and sorted(set(qps))

    @field_validator("whole", mode="before")
    @classmethod
    def _rungs(cls, whole: object) -> object:
        if whole in ("on", True, "off", False):
            return None if whole in ("on", True) else ()
        if not isinstance(whole, str):
            return whole
        found = [re.fullmatch(r"\s*(\d+)[xX×](\d+):(\d+)\s*", each) for each in whole.split(",")]
        if not all(found):
            raise ValueError("write it like 3840x1920:22,1920x960:27, or off")
        return [each.groups() for each in found if each]

    @field_validator("encoder_params")
    @classmethod
    def _pairs(cls, text: str) -> str:
        if text and not re.fullmatch(r"[\w-]+=[^:\s]+(:[\w-]+=[^:\s]+)*", text):
            raise ValueError("write it like ipratio=2:bframes=7")
        if re.search(r"(^|:)(qp|crf|bitrate|tbr|rc)=", text):
            raise ValueError("set the quality with --qps or --crf")
        return text

    @model_validator(mode="after")
    def _one_rate_control(self) -> Self:
        if self.crf and "qps" in self.model_fields_set:
            raise ValueError("give --qps or --crf, not both")
        if self.crf and self.keys == "shared":
            raise ValueError(
                "--keys shared needs --qps: at a CRF, a key frame's bytes don't repeat"
            )
        return self

    @model_validator(mode="after")
    def _on_the_codecs_scale(self) -> Self:
        # H.264 at QP 0 is lossless, in a profile that browsers don't play.
        least, most = {"hevc": (0, 51), "h264": (1, 51), "av1": (1, 63)}[self.codec]
        qps = *(self.crf or self.qps), self.fallback_qp, *(qp for *_, qp in self.whole or ())
        if not all(least <= qp <= most for qp in qps if qp is not None):
            options = f"{'--crf' if self.crf else '--qps'}{', --whole' * bool(self.whole)}"
            raise ValueError(
                f"{options} and --fallback-qp run from {least} to {most} for {self.codec}"
            )
        return self

    @field_validator("front_deg", mode="before")
    @classmethod
    def _three_angles(cls, angles: object) -> object:
        if isinstance(angles, str) and angles.count(",") != 2:
            raise ValueError("write it like 90,0,0")
        return angles

    @field_validator("grid", mode="before")
    @classmethod
    def _counted(cls, grid: object) -> TileCounts:
        """Two numbers are rows and columns, like "4x8". More are each row's tiles."""
        is_pair = isinstance(grid, tuple | list) and len(grid) <= 2
        if isinstance(grid, str):
            is_pair = "," not in grid
            grid = re.split("[xX×]" if is_pair else ",", grid)
        parts = [str(each).strip() for each in grid] if isinstance(grid, tuple | list) else []
        if not parts or not all(map(str.isdecimal, parts)) or (is_pair and len(parts) != 2):
            raise ValueError("write it like 4x8 or 1,8,8,1")
        counts = list(map(int, parts))
        if min(counts) < 1:
            raise ValueError("each number must be at least 1")
        if (counts[0] * counts[1] if is_pair else sum(counts)) > MAX_TILES:
            raise ValueError(f"the limit is {MAX_TILES} tiles")
        if is_pair:
            return counts[0], counts[1]
        # Equal rows are a plain grid, so both ways to write one give the same package.
        return (len(counts), counts[0]) if len(set(counts)) == 1 else ",".join(map(str, counts))
