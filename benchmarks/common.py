"""What the benchmarks share: IMT's viewers by split, intervals, and Markdown tables."""

import sys
from pathlib import Path

import numpy as np

from tilecast.experiments.statistics import estimate
from tilecast.predictors.split import SHIPPED, Split

SPLIT = Split.read(SHIPPED)
TILECAST = [sys.executable, "-m", "tilecast"]


def imt_traces(folder, part, video=""):
    """The traces of one part of the split, from the unpacked data set."""
    paths = sorted(Path(folder).rglob(f"{video}*_0.txt"))
    chosen = [path for path in paths if path.parts[-4] in SPLIT.viewers[part]]
    if not chosen:
        raise SystemExit(f"{folder} has no IMT traces of {part} viewers")
    return chosen


def with_interval(by_viewer, digits=2):
    """A mean, and its 95% bootstrap interval over viewers."""
    return estimate(by_viewer).text(digits)


def gains(exam, errors, baseline, label):
    """How much lower the error is than a baseline's, with a paired interval over viewers."""
    viewers = np.array([q.head.viewer for q in exam.questions for _ in q.now_s])
    ours, theirs = (
        np.array([e[viewers == v].sum(0) for v in np.unique(viewers)]) for e in (errors, baseline)
    )
    draws = np.random.default_rng(0).integers(len(ours), size=(2000, len(ours)))
    low, high = np.percentile(100 - 100 * ours[draws].sum(1) / theirs[draws].sum(1), [2.5, 97.5], 0)
    means = 100 - 100 * ours.sum(0) / theirs.sum(0)
    print_row(
        label, *(f"{m:.1f} ({a:.1f} to {b:.1f})" for m, a, b in zip(means, low, high, strict=True))
    )


def print_header(*titles):
    print("\n| " + " | ".join(titles) + " |\n" + "|---" * len(titles) + "|")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
