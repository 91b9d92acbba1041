"""ACE's Fig. 5: how often each predictor names the object that is watched, and at what cost."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tilecast.arrays import Floats, Ints
from tilecast.errors import InputError
from tilecast.plugins import name_of
from tilecast.predictors.ace.access import STEP_S, Visit, closest, distances_in_view
from tilecast.predictors.ace.patterns import Matcher, Patterns, match_stretched
from tilecast.predictors.ace.study import ACE, Study
from tilecast.predictors.evaluation.metrics import Estimate, Viewers
from tilecast.predictors.evaluation.results import Evaluation
from tilecast.predictors.forecast import Forecast
from tilecast.predictors.interface import Scene
from tilecast.predictors.prediction import Trajectory
from tilecast.predictors.registry import Chosen
from tilecast.predictors.split import Part
from tilecast.stored import legible

STRETCHED = "ace-stretched"
FIRST_STEP = 10
TIMED_STEPS = 50


class ObjectExam:
    def __init__(self, study: Study, part: Part, horizons_s: Sequence[float]) -> None:
        self._study = study
        self._ahead = np.rint(np.array(horizons_s) / STEP_S).astype(int)
        if not np.allclose(self._ahead * STEP_S, horizons_s):
            raise InputError(f"with a --scene, each horizon is a multiple of {STEP_S:g} s")
        self._labels = [f"{each:g}" for each in horizons_s]
        least = FIRST_STEP + self._ahead[-1]
        self._visits = [each for each in study.visits(part) if len(each.watched) > least]
        if not self._visits:
            raise InputError(f"no trace is long enough to predict {horizons_s[-1]:g} s ahead")
        self._true = np.concatenate(
            [each.watched[self._steps(each)[:, None] + self._ahead] for each in self._visits]
        )
        names = [each.head.viewer for each in self._visits for _ in self._steps(each)]
        self._viewers = Viewers(np.unique(names, return_inverse=True)[1])

    def mark(self, predictor: object, parameters: Mapping[str, Any] | None = None) -> Evaluation:
        name, heads = name_of(predictor), [each.head for each in self._visits]
        if name in (ACE, STRETCHED) or name.lower().endswith(".json"):
            patterns = self._study.patterns(ACE if name == STRETCHED else name)
            reads_future = name == STRETCHED
            answers = [self._by_pattern(patterns, each, reads_future) for each in self._visits]
            seen = len({head.viewer for head in heads if head.fingerprint in patterns.fingerprints})
            notes = [f"{name} knows when each visit will end, as in the paper."] * reads_future
            notes += [f"{name} was trained on {seen} of these viewers."] * bool(seen)
        else:
            chosen = Chosen.named(predictor, parameters)
            name = chosen.name
            answers = [self._by_pose(chosen, each) for each in self._visits]
            seen, reads_future = chosen.seen_viewers(heads), chosen.reads_future
            notes = chosen.notes(heads, [Scene()] * len(heads))
        is_right = np.concatenate([guesses for guesses, _ in answers]) == self._true
        cost = Estimate(round(1e3 * float(np.median([taken_s for _, taken_s in answers])), 4), None)
        return Evaluation(
            predictor=legible(name),
            viewers=len({head.viewer for head in heads}),
            traces=len(heads),
            predictions=len(is_right),
            training_viewers=seen,
            reads_future=reads_future,
            notes=self._study.notes + notes,
            measures={
                "accuracy": dict(
                    zip(self._labels, map(self._viewers.mean, is_right.T), strict=True)
                ),
                "predict_ms": dict.fromkeys(self._labels, cost),
            },
        )

    def _steps(self, visit: Visit) -> Ints:
        return np.arange(FIRST_STEP, len(visit.watched) - self._ahead[-1])

    def _by_pattern(self, patterns: Patterns, visit: Visit, stretches: bool) -> tuple[Ints, float]:
        """And the time of one prediction for all horizons, with that of finding what is watched."""
        matcher, start = Matcher(patterns, self._ahead), time.perf_counter()
        if stretches:
            guesses = match_stretched(patterns, visit.watched, self._ahead)
        else:
            guesses = np.array([matcher.watch(each) for each in visit.watched.tolist()])
        matching_s, start = (time.perf_counter() - start) / len(guesses), time.perf_counter()
        for step in (steps := self._steps(visit)[:TIMED_STEPS, None]):
            pose = visit.positions_m[step, None], visit.angles_rad[step, None]
            self._watched_from(visit, step, step[:, None], *pose)
        return guesses[self._steps(visit)], matching_s + (time.perf_counter() - start) / len(steps)

    def _by_pose(self, chosen: Chosen, visit: Visit) -> tuple[Ints, float]:
        head = visit.head.shifted(-visit.times_s[0])
        scored, timed = (chosen.renewed().forecast(head, Scene()) for _ in range(2))

        def guess(forecast: Forecast, steps: Ints) -> Ints:
            later = steps[:, None] + self._ahead
            prediction = forecast(steps * STEP_S, later * STEP_S)
            moved_m = prediction.positions_m if isinstance(prediction, Trajectory) else None
            positions_m = visit.positions_m[steps, None] if moved_m is None else moved_m
            known = np.full_like(steps, len(visit.watched)) if chosen.reads_future else steps
            return self._watched_from(visit, known, later, positions_m, prediction.trajectory())

        guesses, start = guess(scored, self._steps(visit)), time.perf_counter()
        for step in (steps := self._steps(visit)[:TIMED_STEPS, None]):
            guess(timed, step)
        return guesses, (time.perf_counter() - start) / len(steps)

    def _watched_from(
        self, visit: Visit, steps: Ints, later: Ints, positions_m: Floats, angles_rad: Floats
    ) -> Ints:
        scene = self._study.scene
        places_m = scene.places_m(later * STEP_S, visit.known_triggers_s(scene, steps)[:, None])
        return closest(distances_in_view(scene, places_m, positions_m, angles_rad))
