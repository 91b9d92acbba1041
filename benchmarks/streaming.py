"""Play the experiments in experiments/, and print the tables of docs/results.md. It resumes."""

import argparse
from pathlib import Path

import matplotlib as mpl
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

import tilecast
from common import print_header, print_row
from tilecast.experiments.report import figures
from tilecast.experiments.report.comparison import QUALITY, mean_curve
from tilecast.experiments.report.savings import bd_rates
from tilecast.experiments.statistics import mean_of, paired

EXPERIMENTS = Path(__file__).with_name("experiments")
RANGE_DB = (36, 43)
SERVICE, LONG = "whole picture, 4 s", "whole picture, 10 s"
DB, STALL = pl.col("ws_psnr_db"), pl.col("stall_s")


def by(table, column="contender"):
    return {name: rows for (name,), rows in table.group_by(column, maintain_order=True)}


def print_bd_rates(contenders, baseline, range_db=RANGE_DB):
    table = bd_rates(contenders, baseline, range_db)
    print(f"\n{table.caption}")
    print_header(*table.header)
    for row in table.rows:
        print_row(*row)
    print_notes(table.notes)


def print_notes(lines):
    print("".join(f"\n- {line}" for line in lines))


def videos(table):
    for video, rows in by(table, "video").items():
        print(f"\n## {Path(video).name}")
        yield by(rows)


def headline(played):
    for video in ("rhino", "garage"):
        # A first segment of 10 s takes long to come. That wait is not held against it.
        is_long = pl.col("contender") == LONG
        table = played(video)
        startup_s = pl.when(is_long).then(0).otherwise("startup_s")
        for protocol, rows in by(table.with_columns(startup_s=startup_s), "protocol").items():
            print(f"\n## {video}, {protocol}")
            contenders = by(rows)
            print_bd_rates(contenders, SERVICE)
            print_bd_rates({each: contenders[each] for each in (LONG, "expected")}, LONG)
        shares = (pl.col(each) * 100 for each in ("still_share", "fallback_share"))
        columns = pl.col("rate_bps") / 1000, DB, *shares, "startup_s", STALL
        print_header(
            "Contender", "Link", "kb/s", "dB", "Still, %", "Fallback, %", "Start-up", "Stall"
        )
        links = table.filter(protocol="h2").group_by("contender", "link", maintain_order=True)
        for labels, rows in links:
            print_row(*labels, *(f"{each:.1f}" for each in rows.select(*columns).mean().row(0)))


def figure(played):
    """The README's figure."""
    with mpl.rc_context(figures.STYLE):
        canvas = Figure(figsize=(7, 2.7), layout="constrained")
        for axes, video in zip(
            canvas.subplots(1, 2, sharey=True), ("rhino", "garage"), strict=True
        ):
            contenders = by(played(video).filter(protocol="h2"))
            for style, name in enumerate((SERVICE, "expected")):
                points = [p for p in mean_curve(contenders[name], QUALITY) if p.on_line]
                axes.errorbar(
                    [1000 * each.x for each in points],
                    [each.y.value for each in points],
                    np.transpose([np.abs(np.subtract(p.y.bounds, p.y.value)) for p in points]),
                    label=("The whole picture in 4 s segments", "Tilecast")[style],
                    color=figures.COLOURS[style],
                    marker=figures.MARKERS[style],
                    elinewidth=0.5,
                )
            axes.set(title=video.title(), xscale="log", xlabel="All bytes on the link, kb/s")
            axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:.0f}")
            axes.xaxis.set_minor_formatter("")
        canvas.axes[0].set_ylabel("Viewport WS-PSNR, dB")
        canvas.axes[0].legend(loc="lower right")
        canvas.savefig(EXPERIMENTS.parents[1] / "docs/images/headline.png", dpi=130)


def baseline(played):
    for experiment in ("baseline", "baseline-rules"):
        for contenders in videos(played(experiment)):
            print_bd_rates(contenders, next(iter(contenders)))


def moving(played):
    for contenders in videos(played("moving")):
        print_bd_rates(contenders, "segment", None)


def encoder(played):
    print_bd_rates(by(played("encoder-ideas")), "complete")


def player(played):
    for contenders in videos(played("player-ideas")):
        print_bd_rates(contenders, "complete")


def logs(played):
    measures = DB, pl.col("rate_bps") / 1e6, STALL, pl.col("startup_s")
    for experiment in ("logs", "one-second-logs"):
        for contenders in videos(played(experiment)):
            print_header(
                "Contender", "dB", "Mb/s", "Stall, s", "Start-up, s", "expected's gain, dB"
            )
            for name, sessions in contenders.items():
                means = (f"{mean_of(sessions, each).value:.2f}" for each in measures)
                print_row(name, *means, paired(contenders["expected"], sessions, DB).text(2, "+"))


def paper(played):
    contenders = by(played("one-second"))
    print_bd_rates(contenders, "monolithic")
    print_bd_rates({each: contenders[each] for each in ("ilp hsmf", "expected")}, "ilp hsmf")
    print_bd_rates(by(played("paper")), "monolithic")


def decoders(played):
    for package, table in by(played("decoders"), "package").items():
        print_header(Path(package).name, *table["link"].unique(maintain_order=True))
        for labels, rows in table.group_by("contender", "condition", maintain_order=True):
            means = (each.select(DB, STALL).mean().row(0) for each in by(rows, "link").values())
            print_row(", ".join(labels), *(f"{db:.2f}, {stall_s:.1f}" for db, stall_s in means))
        peaks = table.filter(decoders=4).select("peak_decoding_load", "peak_picture_mb").max()
        print("\nFour decoders: peak load {:.2f}, and {:.0f} MB".format(*peaks.row(0)))


def tuning(played):
    contenders = by(played("tuning"))
    print_bd_rates(contenders, next(iter(contenders)))


def main():
    functions = headline, figure, baseline, moving, encoder, player, logs, decoders, paper, tuning
    studies = {each.__name__: each for each in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="+", choices=studies)
    parser.add_argument("--out", type=Path, default="data/sweeps")
    arguments = parser.parse_args()
    for name in arguments.study:
        studies[name](lambda e: tilecast.sweep(EXPERIMENTS / f"{e}.toml", arguments.out / e))


if __name__ == "__main__":
    main()
