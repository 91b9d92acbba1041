"""Cutting traces into examples, through the same code that shows a predictor its past."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from tilecast.arrays import Floats
from tilecast.errors import InputError
from tilecast.predictors import heatmap, hsmf, qlook
from tilecast.predictors.corpus import Corpus, by_video
from tilecast.predictors.crowd import Crowd
from tilecast.predictors.interface import Scene, observe
from tilecast.traces.head import HeadTrace

Examples = dict[str, Tensor]

HEAD_STRIDE_S = 0.25
QLOOK_STRIDE_S = 0.2
SCENE_STRIDE_S = 0.025  # videos with maps are few, and an epoch must be more than a step or two
HEATMAP_STRIDE_S = 0.05  # or each sample, where they are further apart
HEATMAP_HORIZONS = 4  # drawn for each example
WITHOUT_CROWD = 0.35  # one model serves with a crowd and without
FORGETFUL = 0.15  # and with only a short past
SHORT_MEMORY_S = 1.8


def for_course(corpus: Corpus, heads: Sequence[HeadTrace], inputs: Sequence[str]) -> Examples:
    needs_maps, parts = set(inputs) != {"head"}, []
    for head, scene in zip(heads, corpus.scenes(heads), strict=True):
        stride_s = SCENE_STRIDE_S if needs_maps else HEAD_STRIDE_S
        now_s = np.arange(head.times_s[0] + hsmf.LAGS_S[0], head.times_s[-1], stride_s)
        now_s = now_s[head.is_tracked(now_s[:, None] + hsmf.COURSE_S).all(axis=1)]
        if needs_maps:
            now_s = now_s[scene.maps.covers(now_s)] if scene.maps else now_s[:0]
        if len(now_s):
            past = observe(head, scene, now_s, hsmf.LAGS_S)
            future = head.unwrapped_at(past.now_s[:, None] + hsmf.COURSE_S)
            course = {"course": future - past.angles_rad[:, -1:]}
            parts.append({name: hsmf.features(past, name) for name in inputs} | course)
    if needs_maps and not parts:
        raise InputError(
            "this network needs --maps of a video with training and validation viewers"
        )
    return _joined(parts)


def for_qlook(heads: Sequence[HeadTrace], noise_deg: float, seed: int) -> Examples:
    """The noise is added to the angles that are shown, once (QLook, section IV-B)."""
    rng, parts = np.random.default_rng(seed), []
    for head in heads:
        now_s = np.arange(head.times_s[0] + qlook.LAGS_S[0], head.times_s[-1], QLOOK_STRIDE_S)
        now_s = now_s[head.is_tracked(now_s[:, None] + qlook.COURSE_S).all(axis=1)]
        if not len(now_s):
            continue
        past = observe(head, Scene(), now_s, qlook.LAGS_S)
        noise_rad = rng.normal(0, np.radians(noise_deg), past.angles_rad.shape)
        past = replace(past, angles_rad=past.angles_rad + noise_rad)
        times_s = past.now_s[:, None] + qlook.COURSE_S
        course = head.unwrapped_at(times_s) - past.angles_rad[:, -1:]
        moves: Floats = np.zeros_like(course)
        if head.positions_m is not None and past.positions_m is not None:
            moves_m = head.between(head.positions_m, times_s) - past.positions_m[:, -1:]
            moves = qlook.as_faced(past, moves_m)
        parts.append(qlook.features(past) | {"course": course, "moves": moves})
    return _joined(parts)


def for_heatmap(heads: Sequence[HeadTrace], crowd: Sequence[HeadTrace], seed: int) -> Examples:
    """Each trace counts as it is and in a mirror, with a random part of the crowd."""
    rng = np.random.default_rng(seed)
    parts = []
    for signs in ([1, 1, 1], [-1, 1, -1]):
        watchers = by_video([replace(head, angles_rad=head.angles_rad * signs) for head in crowd])
        for original in heads:
            head = replace(original, angles_rad=original.angles_rad * signs)
            others = watchers[head.video]
            size = rng.integers(len(others) + 1) if rng.random() < 0.4 else len(others)
            scene = Scene(
                crowd=Crowd.of([others[i] for i in rng.permutation(len(others))[:size]], head)
            )
            parts += _heatmap_examples(head, scene, rng)
    return _joined(parts)


def _heatmap_examples(
    head: HeadTrace, scene: Scene, rng: np.random.Generator
) -> list[dict[str, Floats]]:
    marks_s = np.arange(head.times_s[0], head.times_s[-1], HEATMAP_STRIDE_S)
    now_s = head.times_s[np.unique(head.latest(marks_s + rng.random() * HEATMAP_STRIDE_S))]
    ahead_s = 0.04 + (heatmap.REACH_S - 0.04) * rng.random((len(now_s), HEATMAP_HORIZONS)) ** 2
    is_kept = head.is_tracked(now_s[:, None] + ahead_s).all(axis=1)
    if not is_kept.any():
        return []
    now_s, ahead_s = now_s[is_kept], ahead_s[is_kept]
    memory_s = np.where(rng.random(len(now_s)) < FORGETFUL, SHORT_MEMORY_S, np.inf)
    past = observe(head, scene, now_s, heatmap.LAGS_S, memory_s)
    example = heatmap.features(past, ahead_s)
    example["crowd"] *= rng.random((len(now_s), 1, 1)) >= WITHOUT_CROWD
    example["turn"] = head.unwrapped_at(now_s[:, None] + ahead_s) - past.angles_rad[:, -1:]
    example["pitch"] = past.angles_rad[:, -1, 1]
    return [{name: values.astype(np.float32) for name, values in example.items()}]


def _joined(parts: Sequence[dict[str, Floats]]) -> Examples:
    if not parts:
        raise InputError("the traces are too short to learn from")

    def column(arrays: Iterable[Floats]) -> Tensor:
        return torch.from_numpy(np.concatenate(list(arrays), dtype=np.float32))

    return {name: column(part[name] for part in parts) for name in parts[0]}
