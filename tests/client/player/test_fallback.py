import numpy as np

from fakes import FALLBACK_BYTES, segment_index
from tilecast.client.player.fallback import FallbackPrefetch


def prefetch(segments=range(100), buffer_s=30):
    return FallbackPrefetch(segment_index(100, has_fallback=True), segments, buffer_s)


def taken(fallback, only_urgent=False):
    return [each.segment for each in iter(lambda: fallback.take(only_urgent), None)]


def test_start_up_waits_for_the_first_segment_only():
    assert taken(prefetch(range(5, 100))) == [5]


def test_two_seconds_are_urgent_and_a_fast_link_fills_the_rest_of_the_buffer():
    (fallback := prefetch(buffer_s=10)).update(0, 1e9)
    assert (taken(fallback, only_urgent=True), taken(fallback)) == ([0, 1, 2], [*range(3, 11)])
    fallback.update(1, 1e9)
    assert taken(fallback) == [11]


def test_filling_takes_at_most_a_quarter_of_a_slow_link():
    fallback, rate_bps, segments = prefetch(), 8 * 8 * FALLBACK_BYTES, []
    for playing in range(10):
        fallback.update(playing, rate_bps)
        segments += taken(fallback)
    ahead = len(segments) - 10
    assert 10 < ahead <= 1 + 10 * 8 / 4


def test_nothing_is_fetched_past_the_last_segment_that_is_played():
    (fallback := prefetch(range(4))).update(0, 1e9)
    assert taken(fallback) == [0, 1, 2, 3]


def test_a_plan_is_told_of_the_bytes_that_are_due():
    (fallback := prefetch(buffer_s=4)).update(0, 1e9)
    fallback.take(only_urgent=True)
    fallback.reserve(reserved_bytes := np.zeros(3))
    assert (reserved_bytes / FALLBACK_BYTES).tolist() == [2, 4, 5]
