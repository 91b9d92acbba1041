"""ACE's Fig. 5 and prefetching, on simulated walkers and on real viewers among placed objects."""

import argparse
import json
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import tilecast
from common import SPLIT, print_header, print_row
from tilecast.predictors.ace.scene import SHIPPED
from tilecast.traces.folder import read_folder

PREDICTORS = ["static", "dead-reckoning", "regression", "linear", "ace", "ace-stretched"]
REAL = ["eyenavgs-berlin", "eyenavgs-bicycle", "eyenavgs-nyc"]
HORIZONS = ["0.1", "0.5", "1", "2", "3", "5"]
LINKS = ["10M", "40M"]


def place_objects(traces, video, folder):
    """Twelve, at a little below eye level, on a lattice over where training viewers walked."""
    heads = [h for h in SPLIT.select(read_folder(traces).heads, "train") if h.video == video]
    low, middle, high = np.percentile(
        np.concatenate([h.positions_m for h in heads]), [5, 50, 95], 0
    )
    lattice = product(*(np.linspace(low[a] - 0.5, high[a] + 0.5, n) for a, n in ((0, 4), (1, 3))))
    objects = [
        f'[[objects]]\nname = "{number}"\nradius_m = 0.25\n'
        f"position_m = {json.dumps([*place, -middle[2] - 0.3])}\n"
        for number, place in enumerate(lattice)
    ]
    (path := Path(folder, f"{video}.toml")).write_text("".join(objects))
    return path


def studies(sixdof, folder):
    """Each group's scenes, as keywords for `evaluate` and `prefetch`."""
    real = {"traces": sixdof / "eyenavgs", "split": "shipped"}
    return {
        "Simulated": [{"scene": name, "traces": "synthetic"} for name in SHIPPED],
        "Real": [
            real | {"scene": place_objects(real["traces"], v, folder), "videos": v} for v in REAL
        ],
    }


def accuracy(group, scenes, part):
    results = [tilecast.evaluate(*PREDICTORS, part=part, **scene) for scene in scenes]
    jaccard = {"distance": "jaccard", "clusters": 5}
    for name, settings in (("5 by Hamming", {"clusters": 5}), ("5 by Jaccard", jaccard)):
        for found, scene in zip(results, scenes, strict=True):
            found += tilecast.evaluate("ace", part=part, **scene, **settings)
        PREDICTORS.append(f"ace, {name}")
    print_header(f"{group}, %", *(f"{each} s" for each in HORIZONS), "ms")
    for name, column in zip(PREDICTORS, zip(*results, strict=True), strict=True):
        values = [[e.measures["accuracy"][h].value for h in HORIZONS] for e in column]
        cost_ms = np.mean([e.measures["predict_ms"]["1"].value for e in column])
        print_row(name, *(f"{each:.1f}" for each in 100 * np.mean(values, 0)), f"{cost_ms:.2f}")
    del PREDICTORS[-2:]


def prefetching(group, scenes, part):
    results = [tilecast.prefetch(bandwidths=LINKS, part=part, **scene) for scene in scenes]
    measures = list(product(LINKS, ["missing_s", "coarse_s", "worth"]))
    print_header(group, *(f"{link}: {measure}" for link, measure in measures))
    for column in zip(*results, strict=True):
        means = (np.mean([e.measures[m][link].value for e in column]) for link, m in measures)
        print_row(column[0].predictor, *(f"{each:.3f}" for each in means))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sixdof", type=Path, default="data/sixdof")
    parser.add_argument("--part", default="test")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        for group, scenes in studies(arguments.sixdof, folder).items():
            accuracy(group, scenes, arguments.part)
            prefetching(group, scenes, arguments.part)


if __name__ == "__main__":
    main()
