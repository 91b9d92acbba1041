"""Play the experiments in experiments/, and print the tables of docs/results.md. It resumes."""

import argparse
from pathlib import Path

import polars as pl

import tilecast
from common import print_header, print_row
from tilecast.experiments.report.comparison import QUALITY, mean_curve
from tilecast.experiments.report.savings import bd_rate_cell, bd_rates, gain_cell, notes
from tilecast.experiments.statistics import bd_rate, gain_at_equal_rate, mean_of, paired

EXPERIMENTS = Path(__file__).with_name("experiments")
RANGE_DB = (36, 43)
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


def headline(played):
    table = pl.concat([played("headline"), played("long-segments")], how="diagonal_relaxed")
    for protocol in ("h2", "http1"):
        print(f"\nProtocol: {protocol}")
        contenders = by(table.filter(protocol=protocol))
        print_bd_rates(contenders, "monolithic")
        for baseline in ("ilp hsmf", "monolithic, 4 s segments"):
            print_bd_rates({each: contenders[each] for each in (baseline, "expected")}, baseline)
    print_header("Contender", "Mean stall on links of 1 Mb/s or more, s")
    for name, rows in contenders.items():
        print_row(name, f"{mean_of(rows.filter(pl.col('link_bps') >= 1e6), STALL).value:.1f}")
    print_header("Link", "dB", "From the fallback, %", "Start-up, s", "ilp's start-up, s")
    theirs = by(contenders["ilp hsmf"], "link")
    for link, rows in by(contenders["expected"], "link").items():
        means = rows.select(DB, 100 * pl.col("fallback_share"), "startup_s").mean().row(0)
        print_row(link, *(f"{each:.1f}" for each in (*means, theirs[link]["startup_s"].mean())))


def ablation(played):
    main, variants = by(played("headline").filter(protocol="http1")), by(played("ablation"))
    ours, monolithic = main["expected"], main["monolithic"]
    titles = "Against monolithic, %", "expected against it, %", "Best, dB"
    print_header("Variant", *titles, "expected's worst 5%, dB", "Its worst 1%, dB")
    gaps = []
    for name, rows in variants.items():
        curve = [point.y.value for point in mean_curve(rows, QUALITY) if point.on_line]
        best_db = f"{max(curve):.1f}" if curve else "n/a; too much waiting"
        rates = bd_rate(rows, monolithic, RANGE_DB), bd_rate(ours, rows, RANGE_DB)
        tails = [gain_at_equal_rate(ours, rows, f"ws_psnr_p{n}_db") for n in (5, 1)]
        print_row(name, *map(bd_rate_cell, rates), best_db, *map(gain_cell, tails))
        gaps += [*rates, *tails]
    print_notes(notes({"monolithic": monolithic, "expected": ours} | variants, gaps))


def logs(played):
    table = played("logs").with_columns(kind=pl.col("link").str.extract(r"(?i)([345]G)"))
    for column in ("condition", "kind"):
        rows = table if column == "condition" else table.filter(rtt_ms=40)
        for name, group in by(rows, column).items():
            print_header(name, "dB", "Stall, s", "expected's gain, dB", "Its stall less, s")
            contenders = by(group)
            for contender, sessions in contenders.items():
                means = (f"{mean_of(sessions, each).value:.2f}" for each in (DB, STALL))
                gains = (paired(contenders["expected"], sessions, each) for each in (DB, STALL))
                print_row(contender, *means, *(each.text(2, "+") for each in gains))


def decoders(played):
    for package, table in by(played("decoders"), "package").items():
        print_header(Path(package).name, *table["link"].unique(maintain_order=True))
        for labels, rows in table.group_by("contender", "condition", maintain_order=True):
            means = (each.select(DB, STALL).mean().row(0) for each in by(rows, "link").values())
            print_row(", ".join(labels), *(f"{db:.2f}, {stall_s:.1f}" for db, stall_s in means))
        for name, rows in by(table.filter(decoders=4)).items():
            load, memory_mb = rows.select("peak_decoding_load", "peak_picture_mb").max().row(0)
            print(f"\n{name}, four decoders: peak load {load:.2f}, and {memory_mb:.0f} MB")


def busier(played):
    for video in ("theta", "moving"):
        print_bd_rates(by(played(video)), "monolithic", None)


def print_packages(table, default):
    packages = {Path(path).name: rows for path, rows in by(table, "package").items()}
    print_header("Package", f"Bits against {default}, %", "Worst 1% at equal bits, dB")
    gaps = []
    for package, rows in packages.items():
        tail = gain_at_equal_rate(rows, packages[default], "ws_psnr_p1_db")
        bits = bd_rate(rows, packages[default], RANGE_DB)
        print_row(package, bd_rate_cell(bits), gain_cell(tail))
        gaps += [bits, tail]
    print_notes(notes(packages, gaps))


def fallbacks(played):
    print_packages(played("fallbacks"), "rhino")


def layouts(played):
    print_packages(played("layouts"), "4x8-1s")


def tuning(played):
    contenders = by(played("tuning"))
    print_bd_rates(contenders, next(iter(contenders)))


def paper(played):
    print_bd_rates(by(played("paper")), "monolithic")


def main():
    functions = headline, ablation, decoders, logs, busier, fallbacks, layouts, tuning, paper
    studies = {each.__name__: each for each in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="+", choices=studies)
    parser.add_argument("--out", type=Path, default="data/sweeps")
    arguments = parser.parse_args()
    for name in arguments.study:
        studies[name](lambda e: tilecast.sweep(EXPERIMENTS / f"{e}.toml", arguments.out / e))


if __name__ == "__main__":
    main()
