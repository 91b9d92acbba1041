from pathlib import Path
from typing import Any

from tilecast.cli.output import progress_bar, readable, say, show
from tilecast.cli.parser import Parser
from tilecast.predictors.ace.scene import SHIPPED
from tilecast.predictors.evaluation.evaluate import evaluate
from tilecast.predictors.evaluation.results import Evaluation
from tilecast.predictors.evaluation.settings import EvaluateSettings
from tilecast.predictors.registry import NAMES

SCENE_HELP = f"a scene file, or one of {', '.join(SHIPPED)}"


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "--predictor",
        required=True,
        action="append",
        metavar="NAME",
        help=f"{', '.join(NAMES)}, ace, a model, or a CSV of predictions; or several, with commas",
    )
    parser.add_argument("--traces", required=True, metavar="FOLDER", help="head traces")
    parser.add_argument("--out", metavar="FOLDER", help="keep the results, for `tilecast report`")
    parser.add_argument("--plot", metavar="FILE", help="draw the results, as PNG, PDF or SVG")
    parser.add_argument("--export", metavar="FILE", help="write the predictions as CSV")
    parser.add_argument("--overwrite", action="store_true", help="replace those files")
    parser.add_json()
    parser.add_settings(EvaluateSettings)


def run(predictor: list[str], as_json: bool, **options: Any) -> None:
    names = [n for each in predictor for n in ([each] if Path(each).exists() else each.split(","))]
    with progress_bar("predictors") as progress:
        evaluations = evaluate(*names, progress=progress, **options)
    show_evaluations(evaluations, "horizon_s", as_json)


def show_evaluations(evaluations: list[Evaluation], by: str, as_json: bool) -> None:
    if not as_json:
        for evaluation in evaluations:
            _print_table(evaluation, by)
    elif len(evaluations) == 1:
        show(evaluations[0].to_json(), as_json)
    else:
        show({each.predictor: each.to_json() for each in evaluations}, as_json)
    for note in dict.fromkeys(note for each in evaluations for note in each.notes):
        say(f"note: {readable(note)}")


def _print_table(evaluation: Evaluation, by: str) -> None:
    flags = ", reads the future" * evaluation.reads_future
    flags += f", {evaluation.training_viewers} of them trained on" * bool(
        evaluation.training_viewers
    )
    counts = f"{evaluation.traces} traces of {evaluation.viewers} viewers"
    print(f"\n{readable(evaluation.predictor)}: {counts}{flags}")
    errors = next(iter(evaluation.measures.values()))
    width = max(9, 1 + max(len(readable(label)) for label in errors))
    print(f"{by:<18}" + "".join(f"{readable(label):>{width}}" for label in errors))
    for measure, estimates in evaluation.measures.items():
        digits = 2 if measure.endswith(("_deg", "_deg2", "_s", "bytes")) else 4
        print(
            f"{measure:<18}"
            + "".join(f"{each.value:{width}.{digits}f}" for each in estimates.values())
        )
        if estimates is errors and evaluation.viewers > 1:
            for end, title in enumerate(("  95% from", "  to")):
                ends = (each.interval[end] for each in errors.values() if each.interval)
                print(f"{title:<18}" + "".join(f"{value:{width}.2f}" for value in ends))
