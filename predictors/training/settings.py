"""What a user may choose about training."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from tilecast.options import written_like
from tilecast.predictors.ace.study import PatternSettings, SceneName
from tilecast.predictors.corpus import CorpusSettings

Input = Literal["motion", "history", "person", "crowd"]


class TrainSettings(PatternSettings, CorpusSettings):
    scene: SceneName | None = None
    """ace: an AR scene's name or file"""
    split: str | None = None
    """a split file, or "shipped" (default: a new one, written beside the model)"""
    split_by: Literal["viewer", "video"] = "viewer"
    """what a new split keeps apart"""
    seed: int = Field(0, ge=0, lt=2**32)
    """for the split, the weights and the order of examples"""
    epochs: PositiveInt | None = None
    """the most epochs of a network (default: 1000, stopping early; heatmap 3, QLook's 50)"""
    folds: int | None = Field(None, ge=3)
    """first cross-validate over the training and validation viewers, in this many folds"""
    inputs: Annotated[list[Input], written_like("motion,crowd")] = [  # noqa: RUF012
        "motion",
        "history",
        "person",
        "crowd",
    ]
    """heatmap: what it may see"""
    noise_deg: float = Field(2.0, ge=0, le=90)
    """qlook, cascade, gru: the deviation of the noise that is added to training angles"""
    start: Literal["identity", "random"] = "identity"
    """qlook: how its circuits start"""
    checkpoints: Path | None = None
    """keep the checkpoints in this folder, where other models can reuse them"""
    overwrite: bool = False
    """replace the model that is at --out"""
