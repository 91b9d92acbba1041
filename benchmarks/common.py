"""What the benchmarks share: IMT's viewers by split, intervals, and Markdown tables."""

from pathlib import Path

from tilecast.experiments.statistics import estimate
from tilecast.predictors.split import SHIPPED, Split

SPLIT = Split.read(SHIPPED)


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


def print_header(*titles):
    print("\n| " + " | ".join(titles) + " |\n" + "|---" * len(titles) + "|")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
