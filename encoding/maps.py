"""Saliency and motion maps of a video, for HSMF-Net (its sections 3.2 and 3.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from tilecast.arrays import Floats, Pixels
from tilecast.dash.recipe import PLAIN_READING, Recipe
from tilecast.dash.sidecars import Maps
from tilecast.encoding.probe import Video, probe
from tilecast.encoding.source import read_segment
from tilecast.errors import InputError
from tilecast.sphere.orientation import cell_centres_rad, direction

READ_SIZE = (1024, 512)
FLOW_SIZE = (384, 192)
SEAM_PX = 24  # flow is found on a picture that repeats this far past the seam
EQUATOR_SPREAD_RAD = 0.35  # viewers keep near the horizon
CLASSICAL = "centre-surround"


@dataclass(frozen=True, slots=True)
class Mapper:
    video: Video
    recipe: Recipe
    own_saliency: Video | None

    @classmethod
    def of(cls, video: Video, recipe: Recipe, saliency: Path | None) -> Self:
        own = probe(saliency) if saliency else None
        needed_s = recipe.start_s + recipe.timeline.duration_s
        if own and round(own.track.frames / own.track.frame_rate * recipe.frame_rate) < round(
            needed_s * recipe.frame_rate
        ):
            raise InputError(f"{saliency} ends before {needed_s:.1f} s, where the package does")
        return cls(video, recipe.model_copy(update={"size": READ_SIZE}), own)

    @property
    def saliency_source(self) -> str:
        return self.own_saliency.sha256 if self.own_saliency else CLASSICAL

    def of_segment(self, segment: int) -> tuple[int, Pixels]:
        """Shape: [times, (saliency, motion), rows, columns]."""
        cv2.setNumThreads(1)
        timeline = self.recipe.timeline
        in_segment = timeline.frames_of(segment)
        steps = range(
            *(Maps.count(timeline.seconds(f)) for f in (in_segment.start, in_segment.stop))
        )
        frames = [int(step * timeline.frame_rate / Maps.RATE) - in_segment.start for step in steps]
        pictures = read_segment(self.video, self.recipe, segment)
        luma, chroma, last = pictures.luma, pictures.chroma, len(in_segment) - 1
        own = None
        if self.own_saliency:
            as_it_is = {"projection": "erp", "stereo": "mono", "track": self.own_saliency.chosen}
            plain = self.recipe.model_copy(update=PLAIN_READING | as_it_is)
            own = np.maximum(read_segment(self.own_saliency, plain, segment).luma, 16) - 16

        maps = np.zeros((len(frames), 2, *Maps.SHAPE), np.uint8)
        for index, frame in enumerate(np.clip(frames, 0, last)):
            salient = saliency([luma[frame], *chroma[frame]]) if own is None else own[frame]
            before = max(0, frame - 1)
            moving = motion(luma[before], luma[min(before + 1, last)])
            maps[index] = _as_bytes(salient), _as_bytes(moving)
        return segment, maps

    def joined(self, parts: Sequence[Pixels]) -> Maps:
        maps = np.concatenate(parts)
        return Maps(maps[:, 0], maps[:, 1], self.saliency_source)


def saliency(planes: Sequence[Pixels]) -> Floats:
    """How much each place differs from its surroundings in Y, U and V, near the horizon."""
    contrast = np.zeros((64, 128))
    for plane in planes:
        small = _resized(plane, (128, 64))
        for centre, surround in ((0.5, 3), (1, 6)):
            contrast += np.abs(_blurred(small, centre) - _blurred(small, surround))
    pitch = cell_centres_rad(*contrast.shape)[..., 1]
    return _blurred(contrast, 3) * np.exp(-0.5 * (pitch / EQUATOR_SPREAD_RAD) ** 2)


def motion(before: Pixels, after: Pixels) -> Floats:
    """The angle by which each place moves (Farnebäck's flow), minus the whole view's rotation."""
    pair = [
        np.pad(_resized(each, FLOW_SIZE), ((0, 0), (SEAM_PX, SEAM_PX)), "wrap")
        for each in (before, after)
    ]
    flow_px = np.zeros((*pair[0].shape, 2), np.float32)
    cv2.calcOpticalFlowFarneback(pair[0], pair[1], flow_px, 0.5, 3, 15, 3, 5, 1.2, 0)
    flow_rad = _resized(flow_px[:, SEAM_PX:-SEAM_PX], (128, 64)) * 2 * np.pi / FLOW_SIZE[0]

    centres = cell_centres_rad(64, 128)
    area = np.cos(centres[..., 1])
    moved = flow_rad * np.stack([area, -np.ones_like(area)], -1)  # to the east and north
    east = direction(centres * [1, 0] + [np.pi / 2, 0])
    north = direction(centres + np.array([0, np.pi / 2]))
    # A rotation ω moves direction d by ω × d. Each new fit favours places that match the last.
    by_turn = np.cross(direction(centres)[..., None, :], np.stack([east, north], -2))
    trust = area
    for _ in range(5):
        weighted = (by_turn * trust[..., None, None]).reshape(-1, 3).T
        turn = np.linalg.solve(weighted @ by_turn.reshape(-1, 3), weighted @ moved.ravel())
        speed = np.linalg.norm(moved - by_turn @ turn, axis=-1)
        trust = area / (speed + 1e-4)
    return _blurred(speed, 1.5)


def _resized(image: Floats | Pixels, size: tuple[int, int]) -> Floats:
    return np.asarray(cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA))


def _blurred(image: Floats, sigma_px: float) -> Floats:
    return gaussian_filter(image, sigma_px, mode=("nearest", "wrap"))


def _as_bytes(values: Floats | Pixels) -> Pixels:
    small = _resized(values, Maps.SHAPE[::-1])
    return np.rint(255 * small / max(small.max(), 1e-9)).astype(np.uint8)
