"""Every predictor on IMT's test viewers, HSMF-Net's ablation on Rhino, and their speed."""

import argparse
import subprocess
import time
from dataclasses import replace

import numpy as np

import tilecast
from common import TILECAST, gains, print_header, print_row
from tilecast.predictors.corpus import Corpus
from tilecast.predictors.evaluation.evaluate import set_exam
from tilecast.predictors.evaluation.settings import EvaluateSettings
from tilecast.predictors.registry import Chosen

MAIN = ["static", "linear", "kalman", "lstm", "hnet", "hsmf", "heatmap"]
ABLATION = ["static", "lstm", "mnet", "snet-centroid", "snet-max", "hnet", "hsmf-max", "hsmf"]


def table(evaluations, measure, digits):
    print_header(measure, *(f"{horizon} s" for horizon in evaluations[0].measures[measure]))
    for each in evaluations:
        values = (f"{e.value:.{digits}f}" for e in each.measures[measure].values())
        print_row(f"`{each.predictor}`", *values)


def accuracy(corpus, settings):
    alone = set_exam(corpus, settings)
    together = set_exam(corpus, settings.model_copy(update={"crowd": True}))
    sittings = {name: (alone, Chosen.named(name)) for name in MAIN}
    sittings["heatmap --crowd"] = together, Chosen.named("heatmap")
    results = [exam.mark(n, exam.answers(chosen), chosen) for n, (exam, chosen) in sittings.items()]
    print(f"IMT: {results[0].traces} traces of {results[0].viewers} test viewers")
    for measure, digits in ("error_deg", 1), ("log_loss", 4), ("calibration_error", 3):
        table(results, measure, digits)
    errors = {name: exam.errors_rad(chosen) for name, (exam, chosen) in sittings.items()}
    print_header("% below static", *(f"{horizon:g} s" for horizon in alone.horizons_s))
    for name in ("hsmf", "heatmap", "heatmap --crowd"):
        gains(alone, errors[name], errors["static"], f"`{name}`")
    gains(alone, errors["hnet"], errors["lstm"], "`hnet` below `lstm`")
    return together


def ablation(arguments, options):
    rhino = options | {"videos": ["Rhino"], "horizons_s": [0.1, 0.25, 0.5, 0.75, 1], "every_s": 0.2}
    with_roll = replace(Chosen.named("hnet").predictor, holds_roll=False)
    results = tilecast.evaluate(
        *ABLATION, traces=arguments.imt, plot=arguments.plot, overwrite=True, **rhino
    )
    print(f"\nRhino: {results[0].viewers} test viewers")
    for measure, digits in ("yaw_mae_deg", 2), ("compensation_rate", 4), ("overlap_rate", 4):
        table(results, measure, digits)
    settings = EvaluateSettings(**rhino)
    exam = set_exam(Corpus(arguments.imt, settings), settings)
    rolling = Chosen("hnet, predicting roll", with_roll)
    table([results[0], exam.mark(rolling.name, exam.answers(rolling), None)], "roll_mae_deg", 2)
    print_header("% below", *(f"{horizon:g} s" for horizon in exam.horizons_s))
    for pair in ("hsmf", "static"), ("hsmf", "hnet"), ("hsmf", "hsmf-max"):
        gains(exam, *(exam.errors_rad(Chosen.named(name)) for name in pair), " below ".join(pair))


def speed(arguments, exam):
    question = next(each for each in exam.questions if each.scene.maps and each.scene.crowd)
    print_header("One prediction of 10 poses", "Median, ms", "99th percentile, ms")
    for name, crowd in [*((name, None) for name in MAIN), ("heatmap", question.scene.crowd)]:
        forecast = Chosen.named(name).forecast(question.head, replace(question.scene, crowd=crowd))
        times_ms = []
        for now_s in np.arange(1, 40, 0.05)[:, None]:
            ahead = now_s[:, None] + np.arange(1, 11) / 10
            start = time.perf_counter()
            forecast(now_s, ahead)
            times_ms.append(1000 * (time.perf_counter() - start))
        print_row(
            f"`{name}{' --crowd' if crowd else ''}`", *np.percentile(times_ms, [50, 99]).round(2)
        )
    print_header("`evaluate` on all of IMT", "Seconds")
    for options in ("hsmf", f"--maps=Rhino={arguments.package}"), ("heatmap", "--crowd"):
        command = [*TILECAST, "evaluate", "--traces", arguments.imt, "--predictor", *options]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        print_row(options[0], f"{time.perf_counter() - start:.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imt", help="the unpacked IMT traces")
    parser.add_argument("package", help="Rhino, prepared from 15 s with --maps")
    parser.add_argument("--plot", help="where to draw the ablation")
    arguments = parser.parse_args()
    options = {"split": "shipped", "maps": [f"Rhino={arguments.package}"]}
    settings = EvaluateSettings(**options, every_s=0.5)
    exam = accuracy(Corpus(arguments.imt, settings), settings)
    ablation(arguments, options)
    speed(arguments, exam)


if __name__ == "__main__":
    main()
