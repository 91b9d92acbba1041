"""`tilecast train`."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np

from tilecast.errors import InputError
from tilecast.options import flag
from tilecast.predictors.ace.study import ACE, Study
from tilecast.predictors.corpus import Corpus
from tilecast.predictors.evaluation.exam import Exam
from tilecast.predictors.evaluation.settings import EvaluateSettings
from tilecast.predictors.model import Architecture
from tilecast.predictors.registry import Chosen
from tilecast.predictors.split import Split
from tilecast.predictors.training.settings import TrainSettings
from tilecast.progress import Progress, silent
from tilecast.stored import publish, remove
from tilecast.traces.head import HeadTrace
from tilecast.traces.read import Source

TRAINABLE = (*get_args(Architecture), ACE)
Heads = Sequence[HeadTrace]
_CHECK = EvaluateSettings.checked(horizons_s=[0.25, 0.5, 1])


@dataclass(frozen=True, slots=True)
class Trained:
    model: Path
    split: str  # as `evaluate --split` takes it
    validation_error_deg: dict[str, float]  # by horizon
    fold_errors_deg: list[dict[str, float]]


def train(
    name: str,
    *,
    traces: Source,
    out: Source,
    stage: Callable[[str], AbstractContextManager[Progress]] = lambda _: nullcontext(silent),
    **settings: Any,
) -> Trained:
    """Train a predictor, or go on with one that was interrupted.

    `settings` are the fields of `TrainSettings`.
    """
    chosen, path = TrainSettings.checked(**settings), Path(out)
    _check(name, path, chosen)
    if chosen.scene:
        return _train_ace(chosen.scene, traces, path, chosen)
    architecture, corpus = cast(Architecture, name), Corpus(traces, chosen)
    if chosen.split:
        split = Split.read(chosen.split)
    else:
        split = Split.at_random(corpus.heads, chosen.split_by, chosen.seed)
    training, validation = (split.select(corpus.heads, part) for part in ("train", "validation"))
    checkpoints = chosen.checkpoints or path.with_name(f"{path.name}.checkpoints")

    from tilecast.predictors.training.trainer import Trainer

    def fit(training: Heads, validation: Heads, test: Heads) -> tuple[bytes, dict[str, float]]:
        trainer = Trainer(corpus, training, validation, chosen, checkpoints, stage)
        model = trainer.model(architecture, _command(name, chosen))
        predictor = Chosen.of_model(name, model)
        if predictor.uses_maps:
            test = [head for head in test if corpus.maps_for(head)] or test
        exam = Exam(test, corpus.scenes(test), _CHECK)
        return model, exam.error_deg(predictor)

    folds = _folds(corpus, [*training, *validation], chosen) if chosen.folds else ()
    fold_errors = [fit(*fold)[1] for fold in folds]
    model, errors = fit(training, validation, validation)
    split_name = _save(model, split, path, chosen)
    if not chosen.checkpoints:
        remove([checkpoints])
    return Trained(path, split_name, errors, fold_errors)


def _train_ace(scene: str, traces: Source, path: Path, chosen: TrainSettings) -> Trained:
    study = Study.read(scene, traces, chosen, chosen.split, chosen, chosen.seed)
    model = study.fitted.model_dump_json().encode()
    return Trained(path, _save(model, study.split, path, chosen), {}, [])


def _save(model: bytes, split: Split, path: Path, chosen: TrainSettings) -> str:
    """Gives the split's name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not chosen.split:
        publish(_split_path(path), split.model_dump_json(indent=2).encode())
    publish(path, model)
    return chosen.split or str(_split_path(path))


def _split_path(model: Path) -> Path:
    return model.with_name(f"{model.name}.split.json")


def _check(name: str, path: Path, settings: TrainSettings) -> None:
    if name not in TRAINABLE:
        raise InputError(f"{name} can't be trained. These can: {', '.join(TRAINABLE)}")
    if (name == ACE) != bool(settings.scene):
        raise InputError("ace needs a --scene, and no other predictor takes one")
    if name == ACE and path.suffix.lower() != ".json":
        raise InputError(f"--out {path}: ace's model is a .json file")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the model, such as {name}.onnx.")
    for each in [path] if settings.split else [path, _split_path(path)]:
        if each.exists() and not settings.overwrite:
            raise InputError(f"{each} exists. Name another model, or replace it with --overwrite.")
    if name != ACE and not (find_spec("torch") and find_spec("onnx")):
        raise InputError('training needs torch and onnx. In the checkout: pip install ".[train]"')


def _folds(
    corpus: Corpus, heads: Heads, settings: TrainSettings
) -> Iterator[tuple[Heads, Heads, Heads]]:
    """Each fold is tested on once. The next validates, and the others train."""
    by, folds = settings.split_by, settings.folds or 0
    names = sorted({getattr(head, by) for head in heads})
    if len(names) < folds:
        raise InputError(f"--folds {folds}: there are only {len(names)} {by}s to train on")
    np.random.RandomState(settings.seed).shuffle(names)
    mapped = {getattr(head, by) for head in heads if corpus.maps_for(head)}
    # Those with maps are dealt first, so that each fold gets its share.
    order = sorted(names, key=lambda name: name not in mapped)
    for fold in range(folds):
        turns = [(order.index(getattr(head, by)) - fold) % folds for head in heads]
        test, validation, training = (
            [head for head, turn in zip(heads, turns, strict=True) if min(turn, 2) == role]
            for role in range(3)
        )
        yield training, validation, test


def _command(name: str, settings: TrainSettings) -> str:
    """For the model's card. A model may be shared, so this names no path of the machine."""
    values = settings.model_dump(exclude_defaults=True, exclude={"checkpoints", "overwrite"})
    if settings.split:
        values["split"] = Path(settings.split).name
    if settings.maps:
        values["maps"] = [pair.partition("=")[0] + "=PACKAGE" for pair in settings.maps]
    words = ["tilecast", "train", name, "--traces", "FOLDER", "--out", "MODEL"]
    for field, value in values.items():
        words += [flag(field), ",".join(value) if isinstance(value, list) else str(value)]
    return shlex.join(words)
