from typing import Any

import numpy as np

from tilecast.cli.output import progress_bar, show
from tilecast.cli.parser import Parser
from tilecast.predictors.training.settings import TrainSettings
from tilecast.predictors.training.train import TRAINABLE, train


def add_arguments(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", help=", ".join(TRAINABLE))
    parser.add_argument("--traces", required=True, metavar="FOLDER", help="head traces")
    parser.add_argument(
        "--out", required=True, metavar="MODEL", help="the ONNX file to write, or JSON for ace"
    )
    parser.add_json()
    parser.add_settings(TrainSettings)


def run(name: str, as_json: bool, **options: Any) -> None:
    trained = train(name, stage=progress_bar, **options)
    values: dict[str, Any] = {"model": str(trained.model), "split": trained.split}
    if as_json:
        values["validation_error_deg"] = trained.validation_error_deg
        values["fold_errors_deg"] = trained.fold_errors_deg
    else:
        for horizon, error_deg in trained.validation_error_deg.items():
            values[f"error at {horizon} s"] = f"{error_deg:.2f}° on validation viewers"
            if folds := [fold[horizon] for fold in trained.fold_errors_deg]:
                across = f"; {np.mean(folds):.2f}° ± {np.std(folds, ddof=1):.2f}° over the folds"
                values[f"error at {horizon} s"] += across
    show(values, as_json)
