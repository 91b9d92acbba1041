"""Predictions as a CSV file, so that a model in any language can sit the same exam."""

import csv
from collections.abc import Sequence
from io import StringIO
from pathlib import Path

import numpy as np

from tilecast.arrays import Floats
from tilecast.errors import InputError
from tilecast.predictors.evaluation.exam import Exam
from tilecast.predictors.prediction import Prediction, Trajectory
from tilecast.sphere.orientation import wrap
from tilecast.stored import require_file
from tilecast.traces.head_formats import read_angles_rad
from tilecast.traces.table import TIME_UNITS, Table

COLUMNS = ("trace", "time_s", "horizon_s", "yaw_deg", "pitch_deg", "roll_deg")


def to_csv(exam: Exam, answers: Sequence[Prediction]) -> bytes:
    text = StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    for question, answer in zip(exam.questions, answers, strict=True):
        trace = f"./{question.head.name}"  # a spreadsheet won't take that for a formula
        poses_deg = np.degrees(wrap(answer.trajectory())).round(4).tolist()
        for now_s, poses in zip(question.now_s.round(3).tolist(), poses_deg, strict=True):
            pairs = zip(exam.horizons_s.tolist(), poses, strict=True)
            writer.writerows([trace, now_s, horizon_s, *pose] for horizon_s, pose in pairs)
    return text.getvalue().encode()


def read_answers(path: Path, exam: Exam) -> list[Prediction]:
    """Every question must be answered, or a model could leave out the hard ones."""
    require_file(path)
    table = Table.parse(path, path.read_text("utf-8-sig", "replace"))
    if not table.find(["trace"]):
        raise InputError(f"{path} needs the columns {', '.join(COLUMNS)}, as --export writes them")
    table.check_width()
    traces = [name.removeprefix("./") for name in table.texts(table.find(["trace"])[0])]
    now_ms, ahead_ms = (_ms(table.quantity([name], TIME_UNITS)) for name in ("time", "horizon"))
    keys = list(zip(traces, now_ms, ahead_ms, strict=True))
    row_of = {key: row for row, key in enumerate(keys)}
    is_repeated = np.array([row_of[key] != row for row, key in enumerate(keys)])
    table.refuse(is_repeated, "this trace, time and horizon come again further down")
    poses_rad, horizons_ms = read_angles_rad(table), _ms(exam.horizons_s)
    try:
        rows = [
            [
                [row_of[each.head.name, now, ahead] for ahead in horizons_ms]
                for now in _ms(each.now_s)
            ]
            for each in exam.questions
        ]
    except KeyError as missing:
        trace, now, ahead = missing.args[0]
        raise InputError(
            f"{path} has no prediction for {trace} at {now / 1e3:g} s, {ahead / 1e3:g} s ahead"
        ) from None
    return [Trajectory(poses_rad[each]) for each in rows]


def _ms(times_s: Floats) -> list[int]:
    return np.rint(times_s * 1e3).astype(int).tolist()
