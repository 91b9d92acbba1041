"""`tilecast evaluate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tilecast.errors import InputError
from tilecast.plugins import name_of
from tilecast.predictors.ace.exam import STRETCHED, ObjectExam
from tilecast.predictors.ace.study import ACE, Study
from tilecast.predictors.corpus import Corpus
from tilecast.predictors.evaluation.exam import Exam
from tilecast.predictors.evaluation.precomputed import read_answers, to_csv
from tilecast.predictors.evaluation.results import Evaluation, Evaluations
from tilecast.predictors.evaluation.settings import EvaluateSettings
from tilecast.predictors.interface import Predictor
from tilecast.predictors.registry import PREDICTOR, Chosen
from tilecast.predictors.split import Split
from tilecast.progress import Progress, silent
from tilecast.stored import publish
from tilecast.traces.read import Source

PLOT_FORMATS = ("png", "pdf", "svg")
OBJECT_HORIZONS_S = (0.1, 0.5, 1, 2, 3, 5)


def evaluate(
    *predictors: Source | Predictor,
    traces: Source,
    out: Source | None = None,
    plot: Source | None = None,
    export: Source | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> list[Evaluation]:
    """Measure predictors: names, model files, CSV files of predictions, or objects of your own.

    `settings` are the fields of `EvaluateSettings`.
    """
    chosen = EvaluateSettings.checked(**settings)
    _check_outputs(len(predictors), plot, export, overwrite)
    if chosen.scene and (plot or export):
        raise InputError("with a --scene, use --out and `tilecast report` to draw the results")
    for key in chosen.set:
        if not any(_parameters(each, {key: None}) for each in predictors):
            raise InputError(f"--set {key}: the class of no plug-in here takes that keyword")
    with Evaluations.claim(out, "evaluate", overwrite):
        if chosen.scene:
            evaluations = _of_objects(predictors, traces, chosen.scene, chosen)
        else:
            evaluations = _of_poses(predictors, traces, chosen, export, progress)
        if out:
            Evaluations(by="horizon", entries=evaluations).write(Path(out))
    if plot:
        from tilecast.predictors.evaluation import plots  # Matplotlib is slow to load

        publish(Path(plot), plots.plot(evaluations, Path(plot).suffix[1:].lower()))
    return evaluations


def _of_objects(
    predictors: Sequence[object], traces: Source, scene: Source, chosen: EvaluateSettings
) -> list[Evaluation]:
    is_given = "horizons_s" in chosen.model_fields_set
    study = Study.read(scene, traces, chosen, chosen.split, chosen)
    exam = ObjectExam(study, chosen.part, chosen.horizons_s if is_given else OBJECT_HORIZONS_S)
    return [exam.mark(each, _parameters(each, chosen.set)) for each in predictors]


def _of_poses(
    predictors: Sequence[Source | Predictor],
    traces: Source,
    chosen: EvaluateSettings,
    export: Source | None,
    progress: Progress,
) -> list[Evaluation]:
    entrants = [_entrant(each, chosen.set) for each in predictors]
    corpus = Corpus(traces, chosen)
    exam = set_exam(corpus, chosen)
    evaluations: list[Evaluation] = []
    for entrant in entrants:
        progress(len(evaluations), len(entrants))
        if isinstance(entrant, Path):
            answers = read_answers(entrant, exam)
            evaluations.append(exam.mark(str(entrant), answers, None))
        else:
            answers = exam.answers(entrant)
            evaluations.append(exam.mark(entrant.name, answers, entrant))
        evaluations[-1].notes.extend(_passed_over(corpus.passed_over))
    progress(len(entrants), len(entrants))
    if export:
        publish(Path(export), to_csv(exam, answers))
    return evaluations


def set_exam(corpus: Corpus, settings: EvaluateSettings) -> Exam:
    heads = crowd = corpus.heads
    if settings.split:
        split = Split.read(settings.split)
        heads = split.select(corpus.heads, settings.part)
        if split.viewers:
            crowd = [head for head in crowd if head.viewer in split.viewers.get("train", ())]
    elif "part" in settings.model_fields_set:
        raise InputError("--part needs a --split")
    return Exam(heads, corpus.scenes(heads, crowd if settings.crowd else ()), settings)


def _parameters(predictor: object, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those keywords of `--set` that a predictor's class takes."""
    keywords = {key.removeprefix("predictor."): value for key, value in given.items()}
    return {key: value for key, value in keywords.items() if PREDICTOR.takes(predictor, key)}


def _entrant(predictor: Source | Predictor, given: Mapping[str, Any]) -> Chosen | Path:
    if (name := name_of(predictor)) in (ACE, STRETCHED) or name.lower().endswith(".json"):
        raise InputError(f"{name} predicts objects, so it needs a --scene")
    if name.lower().endswith(".csv"):
        return Path(name)
    return Chosen.named(predictor, _parameters(predictor, given))


def _check_outputs(count: int, plot: Source | None, export: Source | None, overwrite: bool) -> None:
    if count == 0 or (export and count > 1):
        raise InputError("name one predictor to --export" if export else "name a predictor")
    if plot and Path(plot).suffix[1:].lower() not in PLOT_FORMATS:
        raise InputError(f"--plot {plot}: end its name with one of {', '.join(PLOT_FORMATS)}")
    for path in (Path(each) for each in (plot, export) if each):
        if not path.parent.is_dir():
            raise InputError(f"{path.parent}: no such folder")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Name another file, or replace it with --overwrite.")


def _passed_over(names: Sequence[str]) -> list[str]:
    """Only tables could have been meant as traces."""
    tables = [name for name in names if name.lower().endswith((".csv", "_0.txt"))]
    return (
        [f"Not read as head traces: {len(tables)} tables, such as {tables[0]}."] if tables else []
    )
