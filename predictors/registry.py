"""Finding a predictor by its name or file, and saying what a user should know about it."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np

from tilecast.arrays import Floats
from tilecast.errors import InputError
from tilecast.plugins import Plugin, PluginKind, copied, name_of
from tilecast.predictors import qlook
from tilecast.predictors.baselines import Kalman, Linear, Static
from tilecast.predictors.forecast import Causal, Forecast, OneAtATime, Oracle
from tilecast.predictors.heatmap import HeatmapPredictor
from tilecast.predictors.hsmf import INPUTS, CoursePredictor
from tilecast.predictors.interface import Past, Predictor, Scene
from tilecast.predictors.model import MAX_MODEL_BYTES, Architecture, Card, Model
from tilecast.predictors.prediction import Heatmap, Prediction, Trajectory
from tilecast.stored import require_file
from tilecast.traces.head import HeadTrace

ORACLE = "oracle"
_BASELINES: dict[str, Predictor] = {
    "static": Static(),
    "linear": Linear(),
    "kalman": Kalman(),
    # ACE's baselines never stop: on the newest speed, and on a line through the last half second.
    "dead-reckoning": Linear(history_s=0.05, reach_s=math.inf),
    "regression": Linear(history_s=0.5, reach_s=math.inf),
}
_KINDS: dict[str, Callable[[Model], Predictor]] = {
    "heatmap": HeatmapPredictor,
    **dict.fromkeys(qlook.ARCHITECTURES, qlook.QLookPredictor),
}
NAMES = (*_BASELINES, *get_args(Architecture), ORACLE)
PREDICTOR = PluginKind("predictors", ["predict"], NAMES, runs_anew=True)


@dataclass(frozen=True, slots=True)
class _Checked:
    """A user's predictor. A wrong answer ends the run with a line that names it."""

    plugin: Plugin
    lags_s: Floats

    @classmethod
    def of(cls, plugin: Plugin) -> Self:
        with suppress(TypeError, ValueError):
            lags_s = np.array(plugin.attribute("lags_s", [0.0]), float)
            if lags_s.ndim == 1 and lags_s.size and (lags_s >= 0).all():  # less is the future
                return cls(plugin, lags_s)
        raise InputError(f"{plugin.name} must have lags_s that are a list of 0 s or more")

    def predict(self, past: Past, ahead_s: Floats) -> Prediction:
        match prediction := self.plugin.call("predict", past, ahead_s):
            case Trajectory(values) if np.shape(values) == (*ahead_s.shape, 3):
                pass
            case Heatmap(values) if np.ndim(values) == 4 and np.shape(values)[:2] == ahead_s.shape:
                pass
            case _:
                raise self.plugin.wrong(
                    "a Trajectory of shape [batch, horizons, 3], or a Heatmap of shape "
                    "[batch, horizons, rows, columns]"
                )
        if not np.isfinite(values).all():
            raise self.plugin.wrong("finite numbers")
        return prediction


@dataclass(frozen=True, slots=True)
class Chosen:
    """The predictor that a user chose."""

    name: str
    predictor: Predictor | None  # None is the oracle
    card: Card | None = None
    remake: Callable[[], "Chosen"] | None = None  # of a plug-in

    @classmethod
    def named(cls, choice: object, parameters: Mapping[str, Any] | None = None) -> Self:
        """A name, a model file, or a plug-in."""
        name = name_of(choice)
        if plugin := PREDICTOR.make(choice, parameters):
            name += "".join(f" {key}={value}" for key, value in (parameters or {}).items())
            checked = _Checked.of(plugin)
            return cls(name, checked, remake=lambda: cls.named(copied(choice), parameters))
        if name in _BASELINES or name == ORACLE:
            return cls(name, _BASELINES.get(name))
        if name in NAMES:
            shipped = files("tilecast.predictors") / "weights" / f"{name}.onnx"
            return cls.of_model(name, shipped.read_bytes())
        path = Path(name)
        if not path.exists():
            raise InputError(f"{name} is no model file, and no predictor: {', '.join(NAMES)}")
        require_file(path)
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"{path} passes the limit of {MAX_MODEL_BYTES >> 20} MiB for a model")
        return cls.of_model(name, path.read_bytes())

    @classmethod
    def of_model(cls, name: str, data: bytes) -> Self:
        model = Model(data, name)
        kind = _KINDS.get(model.card.architecture, CoursePredictor)
        return cls(name, kind(model), model.card)

    @property
    def reads_future(self) -> bool:
        return self.predictor is None

    @property
    def is_plugin(self) -> bool:
        return isinstance(self.predictor, _Checked)

    @property
    def uses_maps(self) -> bool:
        inputs = INPUTS.get(self.card.architecture, ()) if self.card else ()
        return any(name != "head" for name in inputs)

    @property
    def uses_crowd(self) -> bool:
        return self.is_plugin or (self.card is not None and self.card.architecture == "heatmap")

    def forecast(self, head: HeadTrace, scene: Scene) -> Forecast:
        if self.predictor is None:
            return Oracle(head)
        causal = Causal(self.predictor, head, scene)
        if isinstance(self.predictor, _Checked):
            return OneAtATime(causal, self.predictor.plugin)
        return causal

    def renewed(self) -> "Chosen":
        """A new instance of a plug-in, which remembers nothing of an earlier trace."""
        return self.remake() if self.remake else self

    def seen_viewers(self, heads: Sequence[HeadTrace]) -> int:
        return len({head.viewer for head in heads if self.card and self.card.has_seen(head)})

    def notes(self, heads: Sequence[HeadTrace], scenes: Sequence[Scene]) -> list[str]:
        notes = []
        if self.reads_future:
            notes.append("The oracle predictor reads the future: this is a bound, not a result.")
        if seen := self.seen_viewers(heads):
            viewers = len({head.viewer for head in heads})
            who = "this viewer" if viewers == 1 else f"{seen} of these {viewers} viewers"
            notes.append(f"{self.name} was trained on {who}, so the result flatters it.")
        unmapped = sum(scene.maps is None for scene in scenes)
        if self.uses_maps and unmapped:
            where = "" if unmapped == len(scenes) else f" for {unmapped} of {len(scenes)} traces"
            notes.append(
                f"There are no maps{where}, so {self.name} ran as hnet. See prepare --maps."
            )
        return notes
