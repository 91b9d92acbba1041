"""Viewport-adaptive 360° video: prepare, serve, stream, score and predict."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tilecast.errors import InputError, RunError

if TYPE_CHECKING:
    from tilecast.client.audience import stream_many
    from tilecast.client.policies.interface import Outlook, Plan, Policy, Scheduler, Situation
    from tilecast.client.rate import Conditions, RateRule
    from tilecast.client.stream import stream, stream_async
    from tilecast.encoding.estimate import estimate
    from tilecast.encoding.prepare import prepare
    from tilecast.experiments.describe import inspect
    from tilecast.experiments.environment import StreamingEnv as StreamingEnv
    from tilecast.experiments.prefetch import prefetch
    from tilecast.experiments.qoe import Qoe
    from tilecast.experiments.render import render
    from tilecast.experiments.report.report import report
    from tilecast.experiments.score import score
    from tilecast.experiments.sweep.run import sweep
    from tilecast.predictors.evaluation.evaluate import evaluate
    from tilecast.predictors.interface import Past, Predictor
    from tilecast.predictors.prediction import Heatmap, Spread, Trajectory
    from tilecast.predictors.training.train import train
    from tilecast.server.run import serving
    from tilecast.sphere.viewport import Viewport

__all__ = [
    "Conditions",
    "Heatmap",
    "InputError",
    "Outlook",
    "Past",
    "Plan",
    "Policy",
    "Predictor",
    "Qoe",
    "RateRule",
    "RunError",
    "Scheduler",
    "Situation",
    "Spread",
    "Trajectory",
    "Viewport",
    "estimate",
    "evaluate",
    "inspect",
    "prefetch",
    "prepare",
    "render",
    "report",
    "score",
    "serving",
    "stream",
    "stream_async",
    "stream_many",
    "sweep",
    "train",
]

_HOMES = {
    "Conditions": "tilecast.client.rate",
    "Heatmap": "tilecast.predictors.prediction",
    "Outlook": "tilecast.client.policies.interface",
    "Past": "tilecast.predictors.interface",
    "Plan": "tilecast.client.policies.interface",
    "Policy": "tilecast.client.policies.interface",
    "Predictor": "tilecast.predictors.interface",
    "Qoe": "tilecast.experiments.qoe",
    "RateRule": "tilecast.client.rate",
    "Scheduler": "tilecast.client.policies.interface",
    "Situation": "tilecast.client.policies.interface",
    "Spread": "tilecast.predictors.prediction",
    "StreamingEnv": "tilecast.experiments.environment",  # not in __all__: it needs an extra
    "Trajectory": "tilecast.predictors.prediction",
    "Viewport": "tilecast.sphere.viewport",
    "estimate": "tilecast.encoding.estimate",
    "evaluate": "tilecast.predictors.evaluation.evaluate",
    "inspect": "tilecast.experiments.describe",
    "prefetch": "tilecast.experiments.prefetch",
    "prepare": "tilecast.encoding.prepare",
    "render": "tilecast.experiments.render",
    "report": "tilecast.experiments.report.report",
    "score": "tilecast.experiments.score",
    "serving": "tilecast.server.run",
    "stream": "tilecast.client.stream",
    "stream_async": "tilecast.client.stream",
    "stream_many": "tilecast.client.audience",
    "sweep": "tilecast.experiments.sweep.run",
    "train": "tilecast.predictors.training.train",
}

# A clone without symbolic links, as on Windows, has text files where the links to the four
# top-level folders belong.
if not (Path(__file__).parent / "client").is_dir():
    __path__.append(str(Path(__file__).parents[2]))


def __getattr__(name: str) -> Any:
    """Import on first use, so that a command pays only for the libraries that it needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'tilecast' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
