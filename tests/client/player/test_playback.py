from fractions import Fraction

import pytest

from tilecast.client.player.playback import Playback
from tilecast.dash.timeline import Timeline

TIMELINE = Timeline(Fraction(10), 20, 70)  # segments of 2, 2, 2 and 1 s


def test_the_wait_for_the_first_segment_is_no_stall():
    playback = Playback(TIMELINE, 1)
    assert (playback.position_s(4), playback.stalled_s(4)) == (2, 0)
    playback.add(5)
    assert (playback.position_s(5.5), playback.stalled_s(5.5)) == (2.5, 0)


def test_an_early_segment_waits_for_the_one_before_it():
    playback = Playback(TIMELINE, 0)
    playback.add(1)
    playback.add(1.5)
    assert playback.starts_s == {0: 1, 1: 3}
    assert (playback.until_s(1, 1.5), playback.until_s(1, 3.5)) == (1.5, -0.5)


def test_the_picture_stands_still_until_a_late_segment_comes():
    playback = Playback(TIMELINE, 0)
    playback.add(1)
    assert (playback.position_s(4), playback.segment_at(4), playback.stalled_s(4)) == (2, 1, 1)
    playback.add(4.5)
    assert playback.stalls_s == {0: 0, 1: 1.5}
    assert (playback.position_s(5), playback.stalled_s(5)) == (2.5, 1.5)


def test_playback_ends_with_its_short_last_segment():
    playback = Playback(TIMELINE, 0)
    for _ in range(4):
        playback.add(1)
    assert [playback.has_ended(range(4), now_s) for now_s in (7.9, 8)] == [False, True]


def test_segments_do_not_drift_at_29_97_frames_a_second():
    playback = Playback(Timeline(Fraction(30000, 1001), 30, 30_000), 0)
    for _ in range(1000):
        playback.add(0)
    assert [playback.segment_at(1.001 * each) for each in range(1000)] == list(range(1000))
    assert playback.ends_s[999] == pytest.approx(1001)
