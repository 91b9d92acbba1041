"""What a user may choose about an evaluation."""

from typing import Annotated

from pydantic import Field, field_validator

from tilecast.options import FieldOfView, Parameters, written_like
from tilecast.predictors.ace.study import PatternSettings, SceneName
from tilecast.predictors.corpus import CorpusSettings
from tilecast.predictors.split import Part

Horizon = Annotated[float, Field(gt=0, le=30)]
Tiles = Annotated[int, Field(ge=1, le=32)]


class EvaluateSettings(PatternSettings, CorpusSettings):
    scene: SceneName | None = None
    """an AR scene's name or file: measure which of its objects is watched, and not the pose"""
    set: Parameters = Field(default_factory=dict)
    """a keyword for a plug-in's class, like gain=2; give it again for each one"""
    horizons_s: Annotated[
        list[Horizon], written_like("0.1,1"), Field(min_length=1, max_length=50)
    ] = [  # noqa: RUF012
        0.1,
        0.25,
        0.5,
        1,
        2,
        3,
        5,
    ]
    """seconds ahead"""
    split: str | None = None
    """a split file, or "shipped" (default: use every trace)"""
    part: Part = "test"
    """the part of the split to measure on"""
    crowd: bool = False
    """show predictors the video's other viewers: with a split, only its training viewers"""
    every_s: float = Field(1.0, ge=0.1, multiple_of=0.1)
    """seconds between the predictions made along a trace"""
    grid: Annotated[tuple[Tiles, Tiles], written_like("4x8")] = (4, 8)
    """rows x columns of tiles"""
    fov_deg: FieldOfView = (100, 100)
    """the viewport's width x height, in degrees"""
    camera_fov_deg: FieldOfView = (140, 140)
    """the telepresence camera's width x height, in degrees"""

    @field_validator("horizons_s")
    @classmethod
    def _in_order(cls, horizons_s: list[float]) -> list[float]:
        return sorted(set(horizons_s))
