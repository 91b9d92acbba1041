import pytest

from tilecast.client.player.throughput import ThroughputEstimator
from tilecast.network.connections import Totals


def estimator_after(window_s, *periods):
    """Each period is its length, its bits, and the time in which responses flowed."""
    estimator, totals = ThroughputEstimator(window_s), Totals()
    for length_s, bits, flowing_s in periods:
        added = length_s, bits / 8, flowing_s, length_s * bool(flowing_s)
        estimator.update(totals := Totals(*(a + b for a, b in zip(totals, added, strict=False))))
    return estimator


def test_round_trips_do_not_lower_the_estimate():
    assert estimator_after(3, (1, 1e6, 0.25)).rate_bps == pytest.approx(4e6)


@pytest.mark.parametrize(("window_s", "mbps"), [(1, 1), (1.5, 2), (2, 2.5), (9, 2.5)])
def test_only_the_bytes_within_the_window_count(window_s, mbps):
    estimator = estimator_after(window_s, (1, 4e6, 1), (1, 1e6, 1))
    assert estimator.rate_bps == pytest.approx(mbps * 1e6)


def test_an_outage_gives_a_low_estimate_that_can_be_divided_by():
    assert 0 < estimator_after(1, (1, 4e6, 1), (2, 0, 2)).rate_bps < 1e4


def test_on_an_idle_link_a_low_estimate_rises_to_the_usual_rate():
    dropped = (3, 12e6, 3), (1, 4e5, 1)
    rates = [estimator_after(1, *dropped, (idle_s, 0, 0)).rate_bps for idle_s in (0.1, 0.5, 60)]
    assert rates[0] == pytest.approx(4e5)
    assert rates[0] < rates[1] < rates[2] == pytest.approx(12.4e6 / 4)


def test_an_outage_before_the_first_file_is_forgotten():
    estimator = estimator_after(3, (30, 8e4, 30), (0.1, 1e5, 0.1))
    estimator.revise_first()
    assert estimator.rate_bps == pytest.approx(1e6)
