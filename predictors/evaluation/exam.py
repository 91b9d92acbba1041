"""The same questions for every predictor: where will each viewer look, from each moment?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tilecast.arrays import Bools, Floats
from tilecast.errors import InputError
from tilecast.predictors.evaluation.blur import blurred
from tilecast.predictors.evaluation.metrics import Estimate, Viewers, log_loss
from tilecast.predictors.evaluation.results import Evaluation
from tilecast.predictors.evaluation.settings import EvaluateSettings
from tilecast.predictors.interface import Scene
from tilecast.predictors.prediction import Prediction, Trajectory, touched
from tilecast.predictors.registry import Chosen
from tilecast.sphere.orientation import great_circle_rad, wrap
from tilecast.sphere.tiling import Tiling
from tilecast.sphere.viewport import Viewport
from tilecast.stored import legible
from tilecast.traces.head import HeadTrace
from tilecast.traces.notes import notes_on

FIRST_S = 1.0  # of a trace, that pass before the first question


@dataclass(frozen=True, slots=True)
class Question:
    head: HeadTrace
    scene: Scene
    now_s: Floats  # [moments]
    times_s: Floats  # [moments, horizons]


class Exam:
    def __init__(
        self, heads: Sequence[HeadTrace], scenes: Sequence[Scene], settings: EvaluateSettings
    ) -> None:
        self.horizons_s = np.array(settings.horizons_s)
        self.questions = []
        for head, scene in zip(heads, scenes, strict=True):
            first = np.ceil((head.times_s[0] + FIRST_S) / settings.every_s - 1e-6)
            now_s = np.arange(first, head.times_s[-1] / settings.every_s) * settings.every_s
            now_s = now_s[head.is_tracked(now_s)]
            now_s = now_s[head.is_tracked(now_s[:, None] + self.horizons_s).all(axis=1)]
            if len(now_s):
                times_s = now_s[:, None] + self.horizons_s
                self.questions.append(Question(head, scene, now_s, times_s))
        if not self.questions:
            raise InputError(
                f"no trace is tracked for long enough to predict {self.horizons_s[-1]:g} s ahead. "
                "Give shorter --horizons, or longer traces with no gaps."
            )
        self._notes = notes_on(heads)
        self._labels = [f"{horizon:g}" for horizon in self.horizons_s]
        self._tiling = Tiling.even(*settings.grid, 720 * settings.grid[1], 360 * settings.grid[0])
        self._view, self._camera = Viewport(*settings.fov_deg), Viewport(*settings.camera_fov_deg)
        self._true_rad = np.concatenate([each.head.at(each.times_s) for each in self.questions])
        names = [each.head.viewer for each in self.questions for _ in each.now_s]
        self._viewers = Viewers(np.unique(names, return_inverse=True)[1])

    def answers(self, chosen: Chosen) -> list[Prediction]:
        return [
            chosen.renewed().forecast(q.head, q.scene)(q.now_s, q.times_s) for q in self.questions
        ]

    def errors_rad(self, chosen: Chosen) -> Floats:
        """Shape: [predictions, horizons]."""
        return great_circle_rad(self._poses(self.answers(chosen)), self._true_rad)

    def error_deg(self, chosen: Chosen) -> dict[str, float]:
        means = np.degrees(self.errors_rad(chosen).mean(axis=0)).round(3).tolist()
        return dict(zip(self._labels, means, strict=True))

    def mark(self, name: str, answers: Sequence[Prediction], chosen: Chosen | None) -> Evaluation:
        poses, chances = self._poses(answers), None
        if not any(isinstance(each, Trajectory) and not each.spread for each in answers):
            chances = np.concatenate([each.in_view(self._tiling, self._view) for each in answers])
        measures: dict[str, dict[str, Estimate]] = {}
        for index, label in enumerate(self._labels):
            given = None if chances is None else chances[:, index]
            for measure, estimate in self._measures(poses[:, index], given, index).items():
                measures.setdefault(measure, {})[label] = estimate
        if all(each.head.positions_m is not None for each in self.questions):
            errors_m = np.concatenate(list(map(_position_errors_m, self.questions, answers)))
            means = map(self._viewers.mean, errors_m.T)
            measures["position_error_m"] = dict(zip(self._labels, means, strict=True))
        heads, scenes = [q.head for q in self.questions], [q.scene for q in self.questions]
        return Evaluation(
            predictor=legible(name),
            viewers=len({head.viewer for head in heads}),
            traces=len(heads),
            predictions=len(poses),
            training_viewers=chosen.seen_viewers(heads) if chosen else 0,
            reads_future=bool(chosen and chosen.reads_future),
            notes=[*map(legible, chosen.notes(heads, scenes) if chosen else []), *self._notes],
            measures=measures,
        )

    def _poses(self, answers: Sequence[Prediction]) -> Floats:
        poses = [each.trajectory() for each in answers]
        for question, each in zip(self.questions, poses, strict=True):
            if each.shape != (*question.times_s.shape, 3) or not np.isfinite(each).all():
                raise InputError(
                    f"for {question.head.name}, the poses are not [batch, horizons, 3] numbers"
                )
        return np.concatenate(poses)

    @cached_property
    def _seen(self) -> Bools:
        return touched(self._true_rad, self._tiling, self._view)

    def _measures(self, poses: Floats, chances: Floats | None, horizon: int) -> dict[str, Estimate]:
        true, seen, tiling, view = (
            self._true_rad[:, horizon],
            self._seen[:, horizon],
            self._tiling,
            self._view,
        )
        mean: Callable[..., Estimate] = self._viewers.mean
        measures = {"error_deg": mean(np.degrees(great_circle_rad(poses, true)))}
        errors_deg = np.degrees(wrap(poses - true))
        measures["mse_deg2"] = mean(np.mean(errors_deg**2, axis=1))
        for axis, errors in zip(("yaw", "pitch", "roll"), errors_deg.T, strict=True):
            measures[f"{axis}_mae_deg"] = mean(np.abs(errors))
            measures[f"{axis}_rmse_deg"] = mean(errors**2, then=np.sqrt)
        if chances is None:
            chances = blurred(poses, true, seen, tiling, view)
        hits = (touched(poses, tiling, view) & seen).sum(axis=1)
        return measures | {
            "tile_hit_rate": mean(hits / seen.sum(axis=1)),
            "log_loss": mean(log_loss(chances, seen)),
            "calibration_error": self._viewers.calibration_error(chances, seen),
            "compensation_rate": mean(view.share_within(true, self._camera, poses)),
            "overlap_rate": mean(view.share_within(true, view, poses)),
        }


def _position_errors_m(question: Question, answer: Prediction) -> Floats:
    head, places_m = question.head, question.head.positions_m
    assert places_m is not None
    given_m = answer.positions_m if isinstance(answer, Trajectory) else None
    positions_m = places_m[head.latest(question.now_s), None] if given_m is None else given_m
    return np.linalg.norm(positions_m - head.between(places_m, question.times_s), axis=-1)
