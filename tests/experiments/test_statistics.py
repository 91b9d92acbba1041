"""Means, BD-rates and their table, on hand-made sessions whose right figures are known."""

import math
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from scipy.integrate import fixed_quad
from scipy.interpolate import pchip_interpolate

from tilecast.experiments.curves import LINK_BPS
from tilecast.experiments.report.comparison import QUALITY, mean_curve
from tilecast.experiments.report.savings import RATES, bd_rates
from tilecast.experiments.statistics import bd_rate, estimate, gain_at_equal_rate, mean_of, paired

RATES_BPS = (1e5, 3e5, 1e6, 3e6, 1e7)


def session(rate_bps, db, viewer="a", **others):
    """40 s of video, on a constant link that it fills, with no stall."""
    link_bps = float(others.pop("link_bps", rate_bps))
    return (
        {"viewer": viewer, "head": viewer, "link": f"{link_bps / 1e6:g}M", "link_bps": link_bps}
        | {"rate_bps": float(rate_bps), "media_bytes": 4.0 * rate_bps, "played_s": 40.0}
        | {"ws_psnr_db": float(db), "ws_psnr_p5_db": db - 2.0, "ws_psnr_p1_db": db - 3.0}
        | {"stall_s": 0.0, "startup_s": 1.0, "link_is_constant": True, "reads_future": False}
        | others
    )


def curves(factors, rates_bps=RATES_BPS, **others):
    """10 dB for each decade of rate, and 40 dB at 1 Mb/s. A viewer needs `factor` times that."""
    return pl.DataFrame(
        session(rate, 10 * math.log10(rate / factor) - 20, viewer, **others)
        for viewer, factor in factors.items()
        for rate in rates_bps
    )


def with_sessions(table, *sessions):
    return pl.concat([table, pl.DataFrame(sessions)])


def reported(ours, theirs, range_db=None):
    """The cells of our row, and the table's notes."""
    table = bd_rates({"theirs": theirs, "ours": ours}, "theirs", range_db)
    return list(map(str, table.rows[0][1:])), "\n".join(table.notes)


BASELINE = curves({"a": 1})


def test_bd_rate_recovers_each_viewers_factor():
    ours, theirs = curves({"a": 0.4, "b": 0.6}), curves({"b": 1, "a": 1})
    found = bd_rate(ours, theirs, (36, 43))
    assert (found.value, *found.interval, *found.range) == pytest.approx((-50, -60, -40, 36, 43))
    gain_db = -5 * math.log10(0.4 * 0.6)
    assert gain_at_equal_rate(ours, theirs, "ws_psnr_db").value == pytest.approx(gain_db)
    assert paired(ours, theirs, pl.col("ws_psnr_db")).value == pytest.approx(gain_db)


@pytest.mark.parametrize("seed", range(8))
def test_straight_curves_differ_by_their_gap_at_the_middle_of_the_overlap(seed):
    random = np.random.default_rng(seed)
    slopes = random.uniform(0.1, 0.3, 2)
    dbs = 30 + random.uniform(1.5, 4, (2, 5)).cumsum(axis=1)
    ours, theirs = (
        pl.DataFrame(
            session(1e5 * math.exp(slope * (db - 30)), db) for db in random.permutation(row)
        )
        for slope, row in zip(slopes, dbs, strict=True)
    )
    low, high = dbs[:, 0].max(), dbs[:, -1].min()
    ratio = math.exp((slopes[0] - slopes[1]) * ((low + high) / 2 - 30))
    found = bd_rate(ours, theirs)
    assert (found.value, *found.range) == pytest.approx((100 * ratio - 100, low, high), abs=1e-9)
    assert bd_rate(theirs, ours).value == pytest.approx(100 / ratio - 100, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_bent_curves_are_integrated_exactly(seed):
    random = np.random.default_rng(seed)
    dbs = 30 + random.uniform(1.5, 4, (2, 5)).cumsum(axis=1)
    logs = 11 + random.uniform(0.1, 1.5, (2, 5)).cumsum(axis=1)
    ours, theirs = (pl.DataFrame(map(session, np.exp(logs[i]), dbs[i])) for i in (0, 1))
    low, high = dbs[:, 0].max(), dbs[:, -1].min()

    def gap(db):
        return pchip_interpolate(dbs[0], logs[0], db) - pchip_interpolate(dbs[1], logs[1], db)

    # Between two knots the gap is a cubic, for which two Gauss points are exact.
    area = sum(fixed_quad(gap, *ends, n=2)[0] for ends in pairwise(np.unique(dbs.clip(low, high))))
    assert bd_rate(ours, theirs).value == pytest.approx(100 * math.expm1(area / (high - low)), 1e-9)


@pytest.mark.parametrize("waiting", [{"stall_s": 194.0}, {"startup_s": 195.0}, {"stall_s": 1.0}])
def test_quality_that_was_bought_with_waiting_is_no_saving(waiting):
    ours = with_sessions(curves({"a": 1}, RATES_BPS[2:]), session(1e5, 36, **waiting))
    cells, notes = reported(ours, BASELINE)
    assert cells == ["+0.0; 40.0 to 50.0 dB"] * 3 + ["+0.00; 1 to 10 Mb/s"] * 2
    assert f"ours: Left out for waiting up to {waiting.get('stall_s', 190):.1f} s: 0.1M." in notes
    assert [point.on_line for point in mean_curve(ours, QUALITY)] == [False, True, True, True]
    assert reported(BASELINE, ours)[0] == cells


@pytest.mark.parametrize(
    ("waiting", "percent"),
    [
        ({"stall_s": 0.4}, 1),
        ({"startup_s": 5.4}, 1),
        ({"startup_s": 4.5}, 0),
        ({"stall_s": 3.2, "link_is_constant": False}, 8),
        ({"stall_s": 0.2, "played_s": 4.0}, 5),
    ],
)
def test_a_short_wait_costs_its_share_of_the_time_played(waiting, percent):
    ours = curves({"a": 1}, **waiting)
    ours = ours.with_columns(media_bytes=pl.col("rate_bps") * pl.col("played_s") / 10)
    for rate in RATES.values():
        assert bd_rate(ours, BASELINE, rate=rate).value == pytest.approx(percent, abs=1e-9)
    gain_db = gain_at_equal_rate(ours, BASELINE, "ws_psnr_p5_db").value
    assert gain_db == pytest.approx(-10 * math.log10(1 + percent / 100), abs=1e-9)
    assert mean_curve(ours, QUALITY)[2].x == pytest.approx(1 + percent / 100)
    assert (f"Charged up to {percent}.0%" in reported(ours, BASELINE)[1]) == (percent > 0)


def test_loading_a_short_clip_before_it_starts_does_not_make_a_slow_link_enough():
    ours = curves({"a": 1}, played_s=4.0, startup_s=4.5).with_columns(pl.col("link_bps") / 2)
    assert bd_rate(ours, BASELINE, rate=LINK_BPS).value == pytest.approx(0, abs=1e-9)
    assert "Link speed raised by up to 100.0%" in reported(ours, BASELINE)[1]


@pytest.mark.parametrize(
    ("ours", "range_db", "reason", "way_out"),
    [
        (curves({"a": 10**1.92}), None, "too little overlap", "Add slower and faster links"),
        (curves({"a": 1e-3}), None, "too little overlap", "Add slower and faster links"),
        (BASELINE, (49, 60), "too little overlap", "widen --range"),
        (curves({"a": 1}, stall_s=9.0), None, "too much waiting", "a longer buffer"),
        (curves({"a": 1}, ws_psnr_db=44.0), None, "no curve", "tilecast inspect"),
        (curves({"b": 1}), None, "other viewers", "the same heads"),
        (with_sessions(BASELINE, session(2e6, math.nan)), None, "failed sessions", "sweep again"),
    ],
)
def test_a_figure_that_is_refused_has_its_reason_and_a_way_out(ours, range_db, reason, way_out):
    cells, notes = reported(ours, BASELINE, range_db)
    assert cells[:3] == [f"n/a; {reason}"] * 3
    assert way_out in notes


def test_a_gain_over_a_narrow_range_of_rates_is_refused():
    cells, _ = reported(curves({"a": 1}, (9e6, 2e7, 4e7)), BASELINE)
    assert cells[3:] == ["n/a; too little overlap"] * 2


def test_a_figure_stands_while_half_of_the_viewers_count():
    theirs = curves({"a": 1, "b": 1, "c": 1})
    cells, _ = reported(curves({"a": 0.5, "b": 0.5, "c": 1e-3}), theirs)
    assert cells[0] == "−50.0; 33.0 to 50.0 dB; 2 of 3 viewers; others: too little overlap"
    cells, notes = reported(curves({"a": 0.5, "b": 1e-3, "c": 1e-3}), theirs)
    assert cells[0] == "n/a; 1 of 3 viewers; too little overlap"
    assert "at least half of the viewers" in notes


@pytest.mark.parametrize(
    "useless",
    [
        session(1e7, 50, link_bps=1e9),  # past the top of the ladder
        session(3e7, 50.05),  # and with a little more quality for many more bits
        session(2e6, 33),  # a collapse between two good points
        session(2e5, 29, link_bps=1.5e5),  # more bits than a better point, on a slower link
    ],
)
def test_a_point_that_is_no_better_than_a_cheaper_one_is_left_out(useless):
    cells, notes = reported(with_sessions(BASELINE, useless), curves({"a": 2}, (2e5, 2e6, 2e8)))
    assert cells[:3] == ["−50.0; 30.0 to 50.0 dB"] * 3
    assert f"no better than a lower rate: {useless['link']}." in notes


def test_each_viewer_counts_once_however_many_sessions_they_have():
    sessions = pl.DataFrame({"viewer": ["a"] * 9 + ["b"], "x": [0] * 9 + [10]})
    assert mean_of(sessions, pl.col("x")).text(0) == "5 (0 to 10)"


def test_an_interval_is_as_wide_as_the_standard_error_says():
    values = np.random.default_rng(0).normal(size=200)
    low, high = estimate(values).interval
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 200**0.5, rel=0.07)
