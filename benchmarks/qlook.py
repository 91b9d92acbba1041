"""QLook: its speed beside PennyLane, its Tables II and III, and the identity block."""

import argparse
import time
from copy import deepcopy
from itertools import product
from pathlib import Path

import numpy as np
import torch

import tilecast
from common import SPLIT, gains, print_header, print_row
from tilecast.predictors.corpus import Corpus
from tilecast.predictors.evaluation.evaluate import set_exam
from tilecast.predictors.evaluation.settings import EvaluateSettings
from tilecast.predictors.interface import Scene
from tilecast.predictors.registry import Chosen
from tilecast.predictors.training.examples import for_qlook
from tilecast.predictors.training.qlook_networks import BodyNetwork, HeadNetwork
from tilecast.sphere.orientation import wrap
from tilecast.traces.folder import read_folder

HORIZONS_S = [0.033, 0.1, 0.5, 1]
MODELS = [(name, noise, "identity") for noise in (2, 0) for name in ("qlook", "cascade", "gru")]
MODELS.append(("qlook", 0, "random"))
BATCH = 64


def examples(data):
    found = for_qlook(SPLIT.select(read_folder(data / "sixdof").heads, "train"), 0, 0)
    return found | {"foreseen": found["moves"]}


def step(network, optimiser, train, rows):
    optimiser.zero_grad()
    loss = network.loss({name: values[rows] for name, values in train.items()})
    loss.backward()
    optimiser.step()
    return loss.item()


def median_ms(work, repeats):
    times_s = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - start)
    return 1e3 * np.median(times_s[1:])


def speed(data):
    from pennylane_peer import PennyLaneCircuits

    train = examples(data)
    ours = HeadNetwork("qlook", BodyNetwork(train), train, starts_as_identity=True)
    networks = {"Tilecast": (ours, 50)}
    for device, repeats in (("default.qubit", 5), ("lightning.qubit", 1)):
        networks[device] = deepcopy(ours), repeats
        core = networks[device][0].stage.core[0]
        core.circuits = PennyLaneCircuits(core.circuits, device)
    print_header("A training step", "ms", "Ratio")
    taken_ms = {}
    for name, (network, repeats) in networks.items():
        work = network, torch.optim.Adam(network.stage.parameters()), train, slice(BATCH)
        taken_ms[name] = median_ms(lambda work=work: step(*work), repeats)
        print_row(name, f"{taken_ms[name]:.1f}", f"{taken_ms[name] / taken_ms['Tilecast']:.0f}×")
    head = read_folder(data / "sixdof/questset").heads[0]
    forecast, now_s = Chosen.named("qlook").forecast(head, Scene()), np.array([20.0])
    print(f"\nOne prediction: {median_ms(lambda: forecast(now_s, now_s[None] + 1), 500):.2f} ms")
    for kind in ("qlook", "cascade", "gru"):
        network = HeadNetwork(kind, ours.body, train, starts_as_identity=True)
        counts = (
            sum(p.numel() for p in part.parameters()) for part in (network.body, network.stage)
        )
        print(kind, "parameters in each stage:", *counts)


def identity(data):
    """The paper's Fig. 6: the training loss over the first epoch."""
    train, parts = examples(data), 4
    print_header("Start", *(f"Quarter {n + 1}" for n in range(parts)))
    for starts_as_identity in (True, False):
        curves = []
        for seed in range(5):
            torch.manual_seed(seed)
            network = HeadNetwork("qlook", BodyNetwork(train), train, starts_as_identity)
            optimiser = torch.optim.Adam(network.stage.parameters(), 1e-3)
            batches = torch.randperm(len(train["head"])).split(BATCH)
            losses = [step(network, optimiser, train, rows) for rows in batches]
            curves.append([np.mean(each) for each in np.array_split(losses, parts)])
        pairs = zip(np.mean(curves, 0), np.std(curves, 0, ddof=1), strict=True)
        print_row(
            ("random", "identity")[starts_as_identity], *(f"{m:.2f} ± {s:.2f}" for m, s in pairs)
        )


def tables(data):
    folder, shared = data / "models", {"traces": data / "sixdof", "split": "shipped"}
    predictors = {"static": "static", "linear": "linear", "heatmap": "heatmap"}
    for name, noise, start in MODELS:
        path = predictors[f"{name}, σ = {noise}°, {start}"] = (
            folder / f"{name}-noise{noise}-{start}.onnx"
        )
        if not path.exists():
            settings = {"noise_deg": noise, "start": start, "checkpoints": folder / "checkpoints"}
            tilecast.train(name, out=path, **shared, **settings)
    asked = {"horizons_s": HORIZONS_S, "every_s": 0.2}
    results = tilecast.evaluate(*predictors.values(), **shared, **asked)
    print(f"{results[0].traces} traces of {results[0].viewers} viewers")
    columns = [("mse_deg2", f"{each:g}") for each in HORIZONS_S]
    columns += [(f"{axis}_rmse_deg", "0.033") for axis in ("pitch", "yaw", "roll")]
    columns.append(("position_error_m", "1"))
    print_header("Predictor", *(f"{measure}, {horizon} s" for measure, horizon in columns))
    for name, result in zip(predictors, results, strict=True):
        print_row(name, *(f"{result.measures[m][h].value:.3g}" for m, h in columns))

    settings = EvaluateSettings(split="shipped", **asked)
    exam = set_exam(Corpus(shared["traces"], settings), settings)
    print_header("qlook's MSE, % below", *(f"{horizon:g} s" for horizon in HORIZONS_S))
    for noise, rival in product((2, 0), ("cascade", "gru")):
        pair = (predictors[f"{name}, σ = {noise}°, identity"] for name in ("qlook", rival))
        gains(exam, *(squared_errors(exam, path) for path in pair), f"{rival}, σ = {noise}°")


def squared_errors(exam, path):
    answers = zip(exam.questions, exam.answers(Chosen.named(str(path))), strict=True)
    errors = [wrap(answer.trajectory() - q.head.at(q.times_s)) for q, answer in answers]
    return np.mean(np.concatenate(errors) ** 2, axis=-1)


def main():
    studies = {each.__name__: each for each in (speed, identity, tables)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="+", choices=studies)
    parser.add_argument("--data", type=Path, default="data")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for name in arguments.study:
        studies[name](arguments.data)


if __name__ == "__main__":
    main()
