"""A sweep's part of a report: contenders beside one another, for each video and condition."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from tilecast.errors import InputError
from tilecast.experiments import curves
from tilecast.experiments.report import figures, savings
from tilecast.experiments.report.parts import Section, Table
from tilecast.experiments.statistics import (
    INTERVALS,
    LEAST_SHARE_OF_VIEWERS,
    estimate,
    mean_of,
    paired,
)
from tilecast.experiments.sweep.table import Sweep
from tilecast.predictors.evaluation.metrics import Estimate

LEAST_SPEEDS = 3  # of one link, to draw a curve through
MOST_FAILURES = 20

Contenders = dict[str, pl.DataFrame]


class Measure(NamedTuple):
    title: str
    value: pl.Expr
    digits: int = 2


QUALITY = Measure("WS-PSNR, dB", pl.col("ws_psnr_db"))
TAIL = Measure("Worst 5%, dB", pl.col("ws_psnr_p5_db"))
STALL = Measure("Stall, s", pl.col("stall_s"))
STARTUP = Measure("Start-up, s", pl.col("startup_s"))
QOE = Measure("QoE", pl.col("qoe"))
RATE = Measure("Rate, Mb/s", pl.col("rate_bps") / 1e6)
SWITCHES = Measure("Switches, dB/s", pl.col("switches_db") / pl.col("played_s"))
SPREAD = Measure("Spatial deviation, dB", pl.col("spread_db"))
WASTE = Measure("Wasted bytes, %", 100 * pl.col("wasted_bytes") / pl.col("bytes"), 1)
REQUESTS = Measure("Requests a second", pl.col("requests") / pl.col("played_s"), 1)
MEANS = {
    "quality": [QUALITY, TAIL, Measure("Worst 1%, dB", pl.col("ws_psnr_p1_db")), SWITCHES, SPREAD],
    "playback": [
        STALL,
        STARTUP,
        Measure("From the fallback, %", 100 * pl.col("fallback_share"), 1),
        QOE,
    ],
    "cost": [RATE, WASTE, REQUESTS, Measure("Decoders", pl.col("peak_decoders"), 0)],
}


def sections(
    sweep: Sweep, table: pl.DataFrame, baseline: str | None, range_db: tuple[float, float] | None
) -> Iterator[Section]:
    names = table["contender"].unique(maintain_order=True).to_list()
    if baseline is not None and baseline not in names:
        raise InputError(f"--baseline {baseline}: the contenders are {', '.join(names)}")
    if failed := table.filter(pl.col("error").is_not_null()).to_dicts():
        yield _failures(failed, len(table))
    for (video, condition), sessions in table.group_by("video", "condition", maintain_order=True):
        place = ", ".join(filter(None, [video, condition]))
        against = baseline or table.filter(video=video)["contender"][0]
        for links, rows, is_curve in _by_links(sessions):
            section = _compared(f"{place}: {links}", rows, against)
            if is_curve:
                _add_curves(section, _contenders(rows), against, range_db)
            elif len(names) > 1:
                section.notices.append(
                    f"There is no BD-rate here, since it needs {LEAST_SPEEDS} speeds of one link. "
                    "Sweep over more constant rates, or scale one trace."
                )
            yield section
    yield _storage(sweep)


def _by_links(sessions: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame, bool]]:
    """Links that differ only in speed make a curve. All others are taken together."""
    shape = pl.format("{} from {} s", "bandwidth", "bandwidth_offset_s")
    family = pl.when("link_is_constant").then(pl.lit("constant links")).otherwise(shape)
    sessions = sessions.with_columns(family=family)
    is_curve = pl.col("link_bps").n_unique().over("family") >= LEAST_SPEEDS
    for (name,), rows in sessions.filter(is_curve).group_by("family", maintain_order=True):
        yield str(name), rows, True
    if len(rest := sessions.filter(~is_curve)):
        links = rest["link"].unique(maintain_order=True)
        yield ", ".join(links) if len(links) <= 3 else f"{len(links)} links", rest, False


def _contenders(sessions: pl.DataFrame) -> Contenders:
    return {
        str(name): rows for (name,), rows in sessions.group_by("contender", maintain_order=True)
    }


def _packagings(contenders: Contenders) -> dict[str, str]:
    """What each contender fetched. Older sweeps do not say."""
    return {name: text for name, rows in contenders.items() if (text := rows["packaging"][0])}


def _packaging_notes(contenders: Contenders) -> list[str]:
    """A sentence for each packaging, with its contenders and its package."""
    users = defaultdict(list)
    for name, packaging in _packagings(contenders).items():
        users[packaging, contenders[name]["package"][0]].append(name)
    return [
        f"{', '.join(names)}: {packaging}, from {package}."
        for (packaging, package), names in users.items()
    ]


def _compared(title: str, sessions: pl.DataFrame, baseline: str) -> Section:
    contenders = _contenders(sessions)
    viewers, links = sessions["viewer"].n_unique(), sessions["link"].n_unique()
    over = f"{viewers} viewer{'s' * (viewers > 1)} on {links} link{'s' * (links > 1)}"
    section = Section(title, notices=_notices(sessions["notes"].to_list()))
    section.notices += _long_waits(contenders)
    if baseline not in contenders:
        section.notices.append(f"{baseline} did not play here. Choose another with --baseline.")
    if len({frozenset(rows["link"]) for rows in contenders.values()}) > 1:
        section.notices.append(
            "The contenders played on different links, so their means can't be compared. "
            "Differences are over the links that both played."
        )
    means: dict[str, dict[str, Estimate]] = {}
    for name, measures in MEANS.items():
        for each in measures:
            means[each.title] = {
                savings.title(*c): mean_of(c[1], each.value) for c in contenders.items()
            }
        rows = [
            [who, *(means[each.title][who].text(each.digits) for each in measures)]
            for who in means[measures[0].title]
        ]
        header = ["Contender", *(each.title for each in measures)]
        notes = _packaging_notes(contenders) if name == "quality" else []
        section.tables.append(Table(name, f"Means of {over}. {INTERVALS}", header, rows, notes))
    for name, pair in {"quality": (QUALITY, STALL), "evenness": (SWITCHES, SPREAD)}.items():
        panels = {each.title: means[each.title] for each in pair}
        section.figures.append(figures.side_by_side(name, f"Means of {over}.", panels))
    if baseline in contenders and len(contenders) > 1:
        section.tables.append(_paired(contenders, baseline))
    return section


def _notices(notes: list[str | None]) -> list[str]:
    counts = Counter(line for note in notes if note for line in note.splitlines())
    return [f"In {count} of {len(notes)} sessions: {line}" for line, count in counts.items()]


def _long_waits(contenders: Contenders) -> list[str]:
    """Means keep every session, so the reader is told whose quality was bought with waiting."""
    places = [
        f"{name} on {savings.links(stalled, sessions['viewer'].n_unique())}"
        for name, sessions in contenders.items()
        if len(stalled := curves.points(sessions).filter("stalls"))
    ]
    notice = (
        f"Viewers wait too long with {'; '.join(places)}. The tables of means and differences "
        "include those sessions, so read quality there together with stalls and start-up."
    )
    return [notice] if places else []


def _paired(contenders: Contenders, baseline: str) -> Table:
    measures, theirs = [QUALITY, TAIL, STALL, QOE, RATE, STARTUP], contenders[baseline]
    return Table(
        "paired",
        f"Differences from {baseline}, for the same viewer on the same link. {INTERVALS}",
        ["Contender", *(each.title for each in measures)],
        [
            [
                savings.title(name, ours),
                *(paired(ours, theirs, m.value).text(2, "+") for m in measures),
            ]
            for name, ours in contenders.items()
            if name != baseline
        ],
    )


def _add_curves(
    section: Section, contenders: Contenders, baseline: str, range_db: tuple[float, float] | None
) -> None:
    plots = []
    for name, what, measure in (
        ("rate-quality", "Viewport quality", QUALITY),
        ("rate-tail", "The 5th percentile of frames", TAIL),
    ):
        lines = {savings.title(*each): mean_curve(each[1], measure) for each in contenders.items()}
        caption = f"{what} against the rate of all that crossed the link, with waiting charged."
        if not all(point.on_line for line in lines.values() for point in line):
            caption += " Hollow points wait too long, and are not part of a curve."
        caption = " ".join([caption, *_packaging_notes(contenders)])
        plots.append(figures.curves(name, caption, (RATE.title, measure.title), lines))
    section.figures[:0] = plots
    if baseline in contenders and len(contenders) > 1:
        table = savings.bd_rates(contenders, baseline, range_db, _packagings(contenders))
        section.tables.insert(0, table)


def mean_curve(sessions: pl.DataFrame, measure: Measure) -> list[figures.Point]:
    """The mean of all viewers at each link speed. It is off the line if most wait too long."""
    points = curves.points(sessions, measure=measure.value).sort("link_bps", "viewer")
    return [
        figures.Point(
            at["rate"].to_numpy().mean() / 1e6,
            estimate(at["measure"].to_numpy()),
            on_line=(~at["stalls"]).sum() >= LEAST_SHARE_OF_VIEWERS * len(at),
        )
        for at in points.partition_by("link_bps")
    ]


def _failures(failed: list[dict[str, str]], sessions: int) -> Section:
    columns = ["contender", "package", "head", "link", "error"]
    rows = [[row[column] for column in columns] for row in failed[:MOST_FAILURES]]
    notice = (
        f"{len(failed)} of {sessions} sessions failed. Any figure that needs one shows as n/a. "
        "Mend the errors below, and run the sweep again."
    )
    caption = f"The first {len(rows)}. sessions.csv has them all."
    table = Table("failures", caption, [each.capitalize() for each in columns], rows)
    return Section("Failed sessions", [notice], tables=[table])


def _storage(sweep: Sweep) -> Section:
    kinds = {"tiles": "Tiles, MB", "whole": "Whole picture, MB", "fallback": "Fallback, MB"}
    rows = [
        [package, *(f"{sizes[kind] / 1e6:.2f}" for kind in kinds)]
        for package, sizes in sweep.storage_bytes.items()
    ]
    versions = ", ".join(f"{name} {version}" for name, version in sweep.versions.items())
    caption = f"Media on the server, at all QPs. The sweep ran with {versions}."
    return Section(
        "Storage", tables=[Table("storage", caption, ["Package", *kinds.values()], rows)]
    )
