import math

import numpy as np
import polars as pl
import pytest

from tilecast.experiments.statistics import bd_rate, estimate, gain_at_equal_rate, mean_of, paired


def curves(factors, rates_bps=(1e5, 3e5, 1e6, 3e6, 1e7)):
    """10 dB for each decade of rate. A viewer needs `factor` times the bits for any quality."""
    rows = [
        {"viewer": viewer, "head": viewer, "link": f"{rate}", "link_bps": rate, "rate_bps": rate}
        | {"ws_psnr_db": 10 * math.log10(rate / factor) - 20}
        for viewer, factor in factors.items()
        for rate in rates_bps
    ]
    return pl.DataFrame(rows)


def test_bd_rate_recovers_each_viewers_factor():
    ours, theirs = curves({"a": 0.4, "b": 0.6}), curves({"b": 1, "a": 1})
    assert bd_rate(ours, theirs, (36, 43))[:3] == pytest.approx((-50, -60, -40))
    gain_db = -5 * math.log10(0.4 * 0.6)
    assert gain_at_equal_rate(ours, theirs, "ws_psnr_db").value == pytest.approx(gain_db)
    assert paired(ours, theirs, pl.col("ws_psnr_db")).value == pytest.approx(gain_db)


def test_curves_that_never_meet_have_no_bd_rate():
    assert bd_rate(curves({"a": 1e-3}), curves({"a": 1})).text() == "n/a"
    assert bd_rate(curves({"a": 1}), curves({"a": 1}), (70, 80)).text() == "n/a"


def test_a_link_past_the_ladder_adds_nothing_to_a_curve():
    ours = curves({"a": 0.5})
    flat = pl.concat([ours, ours.tail(1).with_columns(link_bps=pl.lit(1e9))])
    assert bd_rate(flat, curves({"a": 1})).value == pytest.approx(-50)


def test_each_viewer_counts_once_however_many_sessions_they_have():
    sessions = pl.DataFrame({"viewer": ["a"] * 9 + ["b"], "x": [0] * 9 + [10]})
    assert mean_of(sessions, pl.col("x")) == (5, 0, 10, 2)


def test_an_interval_is_as_wide_as_the_standard_error_says():
    values = np.random.default_rng(0).normal(size=200)
    found = estimate(values)
    assert found.high - found.low == pytest.approx(2 * 1.96 * values.std() / 200**0.5, rel=0.07)
