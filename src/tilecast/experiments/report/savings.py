"""The table of BD-rates, with the range of each figure and all that was left out or charged."""

import math
from collections.abc import Callable, Iterator, Mapping

import polars as pl

from tilecast.experiments import curves, statistics
from tilecast.experiments.report.parts import Cell, Table
from tilecast.experiments.statistics import Gap, Obstacle, Range

RATES = {
    "BD-rate, %": curves.ALL_BPS,
    "By link speed, %": curves.LINK_BPS,
    "Media only, %": curves.MEDIA_BPS,
}
TAILS = {"Worst 5%, dB": "ws_psnr_p5_db", "Worst 1%, dB": "ws_psnr_p1_db"}
LEAST_NOTED_CHARGE = 0.0005  # a smaller one rounds to 0.0%

WAITING = (
    f"Waiting is stalls, and start-up beyond {curves.FREE_STARTUP_S:g} s. A point is left out if "
    f"it waits for more than {curves.WAIT_LIMIT_S:g} s and {curves.WAIT_LIMIT_CONSTANT:.0%} of "
    f"the time played ({curves.WAIT_LIMIT_VARYING:.0%} on a varying link). A shorter wait raises "
    "its rate by the same share."
)
EXPLANATIONS = {
    Obstacle.FAILED: "A session of the contender or the baseline failed. Mend the error that "
    "sessions.csv gives, and run the sweep again.",
    Obstacle.STALLS: "The contender or the baseline waits so long that fewer than two points of "
    "its curve remain. Add faster links, or give it a longer buffer.",
    Obstacle.FLAT: "The contender or the baseline has the same quality on every link. Add links "
    "between the package's lowest and highest rates, which `tilecast inspect` gives.",
    Obstacle.THIN: f"The two curves share less than {statistics.LEAST_OVERLAP_DB:g} dB, or, at "
    f"equal bits, less than a factor of {statistics.LEAST_OVERLAP_RATIO:g} in rate. Add slower "
    "and faster links, or widen --range. If the curves still don't meet, use the differences on "
    "the same link.",
    Obstacle.UNPAIRED: "A viewer played only one of the two. Give both the same heads.",
}


def bd_rates(
    contenders: Mapping[str, pl.DataFrame],
    baseline: str,
    range_db: Range | None,
    packagings: Mapping[str, str] | None = None,
) -> Table:
    packagings = packagings or {}
    theirs, within = contenders[baseline], range_db or statistics.ANY_RANGE
    rows: list[list[str | Cell]] = []
    gaps: list[Gap] = []
    for name, ours in contenders.items():
        if name != baseline:
            bits = [statistics.bd_rate(ours, theirs, within, rate) for rate in RATES.values()]
            tails = [statistics.gain_at_equal_rate(ours, theirs, tail) for tail in TAILS.values()]
            who = title(name, ours)
            first = Cell(who, (packagings[name],)) if name in packagings else who
            rows.append([first, *map(bd_rate_cell, bits), *map(gain_cell, tails)])
            gaps += bits + tails
    where = " within {:g} to {:g} dB".format(*range_db) if range_db else ""
    against = f"{baseline} ({packagings[baseline]})" if baseline in packagings else baseline
    caption = (
        f"Bits against {against} for equal WS-PSNR{where}, and the gain of the worst frames at "
        f"equal bits. Each figure is over the range given with it. {statistics.INTERVALS}"
    )
    return Table("bd-rate", caption, ["Contender", *RATES, *TAILS], rows, notes(contenders, gaps))


def title(name: str, sessions: pl.DataFrame) -> str:
    return name + " (reads the future)" * sessions["reads_future"].any()


def bd_rate_cell(gap: Gap) -> Cell:
    return _cell(gap, 1, lambda low, high: f"{low:.1f} to {high:.1f} dB")


def gain_cell(gap: Gap) -> Cell:
    return _cell(gap, 2, lambda low, high: f"{low / 1e6:.3g} to {high / 1e6:.3g} Mb/s")


def _cell(gap: Gap, digits: int, range_text: Callable[[float, float], str]) -> Cell:
    details = [range_text(*gap.range)] if gap.range else []
    if gap.viewers and gap.obstacles:
        details.append(f"{gap.viewers} of {gap.viewers + gap.obstacles.total()} viewers")
    details += [
        "others: " * bool(gap.range) + each.value for each in Obstacle if gap.obstacles[each]
    ]
    return Cell(gap.text(digits, "+"), tuple(details))


def notes(contenders: Mapping[str, pl.DataFrame], gaps: list[Gap]) -> list[str]:
    """The way out of each n/a, and then the points of each contender that were changed."""
    lines = [
        f"{obstacle.value.capitalize()}: {explanation}"
        for obstacle, explanation in EXPLANATIONS.items()
        if any(gap.obstacles[obstacle] for gap in gaps)
    ]
    if any(gap.viewers and math.isnan(gap.value) for gap in gaps):
        lines.append("A figure needs at least half of the viewers, and no failed session.")
    for name, sessions in contenders.items():
        if changes := list(_changes(sessions)):
            lines.append(f"{name}: {' '.join(changes)}")
    if any(
        (curves.points(each)["waiting_s"].fill_nan(0) > 0).any() for each in contenders.values()
    ):
        lines.append(WAITING)
    return lines


def _changes(sessions: pl.DataFrame) -> Iterator[str]:
    points = pl.concat(curves.points(sessions, rate) for rate in RATES.values())
    viewers = sessions["viewer"].n_unique()
    if len(stalled := points.filter("stalls")):
        longest_s = stalled.select(pl.max("waiting_s")).item()
        yield f"Left out for waiting up to {longest_s:.1f} s: {links(stalled, viewers)}."
    if len(flat := points.filter(~pl.any_horizontal("on_curve", "stalls", "failed"))):
        yield f"Left out of a curve as no better than a lower rate: {links(flat, viewers)}."
    charges = {
        "Charged up to {:.1%} for waiting: {}.": curves.WAITING_S / pl.col("played_s"),
        "Link speed raised by up to {:.1%}, to the rate that was used: {}.": (
            curves.LINK_BPS / (pl.col("link_bps") * curves.CHARGE) - 1
        ),
    }
    for sentence, share in charges.items():
        used = curves.points(sessions, curves.LINK_BPS, share).filter(~pl.col("stalls"))
        if len(charged := used.filter(~pl.col("failed"), pl.col("measure") >= LEAST_NOTED_CHARGE)):
            yield sentence.format(charged["measure"].max(), links(charged, viewers))


def links(points: pl.DataFrame, viewers: int) -> str:
    """The links of some points, slowest first, like `1M, 2M (3 of 7 viewers)`."""
    counts = points.group_by("link_bps", "link").agg(pl.n_unique("viewer")).sort("link_bps", "link")
    return ", ".join(
        link + f" ({count} of {viewers} viewers)" * (count < viewers)
        for _, link, count in counts.iter_rows()
    )
