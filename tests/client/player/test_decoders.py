"""The pool of decoders on a fake clock, and sessions on headsets that can or can't keep up."""

import math
from fractions import Fraction
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilecast
from tilecast.client.headset.costs import Headset
from tilecast.client.headset.pool import BEGUN
from tilecast.client.player.decoders import Decoders
from tilecast.client.player.index import Media
from tilecast.dash.timeline import Timeline

TILE = SimpleNamespace(pixels=1000)
PICTURE_BYTES = 1500
TIMELINE = Timeline(Fraction(10), 10, 30)


def pool(decoders=1, speed=10, pictures=1000, tiles=4):
    """Segments have 10 frames in 1 s. The first plays from 1 s, and the second from 2 s."""
    manifest = SimpleNamespace(timeline=TIMELINE)
    index = SimpleNamespace(manifest=manifest, ladders=[()] * tiles, fallback_bytes=None)
    made = Decoders(Headset(decoders, pictures * PICTURE_BYTES, 1, speed), index, first=0)
    made.plays(0, 1.0, 2.0)
    made.plays(1, 2.0, 3.0)
    return made


def arrive(decoders, time_s, segment, tile, quality=0):
    decoders.add(Media(segment, tile, quality, TILE), 100 * quality + tile, 100, float(time_s))


def shown(decoders, segment):
    found = decoders.shown(segment)
    return dict(zip(found.numbers.tolist(), found.from_frames.tolist(), strict=True))


@pytest.mark.parametrize(
    ("count", "frames"), [(4, [0, 0, 0, 0]), (2, [0, 0, 2, 2]), (1, [0, 2, 4, 7])]
)
def test_tiles_wait_for_a_decoder_and_show_once_they_have_caught_up(count, frames):
    # A frame takes 0.02 s, so a tile that is t late gains 0.08 s with each frame.
    decoders = pool(count, speed=5)
    for tile in range(4):
        arrive(decoders, 0.9, 0, tile)
    assert shown(decoders, 0) == dict(enumerate(frames))
    assert decoders.decoding(0).peak_decoders == count


def test_the_playing_segment_goes_before_a_later_one_that_arrived_first():
    decoders = pool(speed=5)
    arrive(decoders, 0.5, 1, 0)  # it may begin at 1 s
    arrive(decoders, 0.6, 1, 1)
    arrive(decoders, 1.1, 0, 2)
    assert shown(decoders, 0) == {2: 3}  # from 1.2 s, and not from 1.4 s


def test_a_tile_that_is_replaced_while_it_waits_is_not_decoded():
    decoders = pool()
    arrive(decoders, 0.1, 1, 0, quality=3)
    arrive(decoders, 0.2, 1, 0, quality=1)
    assert shown(decoders, 1) == {100: 0}
    assert decoders.decoding(1).work_s == pytest.approx(0.1)


def test_a_tile_waits_until_enough_pictures_have_been_shown():
    decoders = pool(decoders=4, pictures=25, tiles=2)
    for segment, tile in ((0, 0), (0, 1), (1, 0)):
        arrive(decoders, 0.5, segment, tile)
    assert decoders.advance(1.0) == pytest.approx(1.25)  # 5 of the 20 pictures go by then


def test_a_segment_too_large_for_the_memory_holds_its_decoder_while_it_plays():
    decoders = pool(pictures=8, tiles=1)
    arrive(decoders, 0.5, 0, 0)
    arrive(decoders, 0.6, 1, 0)
    assert decoders.advance(1.0) == pytest.approx(1.6)  # it is 4 frames ahead of the screen
    assert (shown(decoders, 0), shown(decoders, 1)) == ({0: 0}, {0: 0})


@given(
    st.lists(st.tuples(st.floats(0, 3), st.integers(0, 1), st.integers(0, 5)), max_size=20),
    st.integers(1, 4),
    st.sampled_from([1.5, 4, 30]),
    st.sampled_from([20, 45, 1000]),
)
def test_no_limit_is_ever_passed(arrivals, count, speed, pictures):
    decoders = pool(count, speed, pictures, tiles=6)
    unique = sorted({each[1:]: each for each in arrivals}.values())
    for time_s, segment, tile in unique:
        arrive(decoders, time_s, segment, tile)
    decoders.advance(math.inf)
    begun = decoders._jobs[decoders._jobs["state"] == BEGUN]
    assert len(begun) or not any(time_s < 1 for time_s, _, _ in unique)
    assert all(begun["first_s"] - begun["step_s"] >= begun["arrived_s"] - 1e-9)
    starts_s = list(zip(begun["segment"], begun["first_s"] - begun["step_s"], strict=True))
    for _, now_s in starts_s:
        earlier = [(segment, start_s) for segment, start_s in starts_s if start_s <= now_s + 1e-9]
        assert sum(start_s + 1 / speed > now_s + 1e-9 for _, start_s in earlier) <= count
        unshown = sum(min(max(10 * (segment + 2 - now_s), 0), 10) for segment, _ in earlier)
        assert unshown <= pictures + 1e-6


def play(stored, bandwidth="400k", **settings):
    head = stored / "heads/scene/viewer1.csv"
    return tilecast.stream(stored / "package", head=head, bandwidth=bandwidth, **settings).summary


def test_the_summary_has_the_peak_load_and_memory(stored):
    summary = play(stored, "50M", policy="monolithic", decoders=2, decoder_speed=5)
    assert (summary.decoders, play(stored, policy="monolithic").decoders) == (2, 4)
    assert summary.peak_decoding_load == pytest.approx(1 / 5 / 2)
    assert summary.peak_picture_mb == pytest.approx(2 * 24 * 192 * 96 * 1.5e-6, abs=1e-3)
    assert play(stored, decoders="unlimited").peak_decoding_load is None


def test_a_policy_that_needs_every_tile_stalls_while_the_decoders_work(stored):
    summary = play(stored, "50M", policy="viewport", decoders=3, decoder_speed=4)
    assert summary.stall_s == pytest.approx(7 * (18 / 3 / 4 - 1), abs=0.6)
    assert any("more work than time" in note for note in summary.notes)


def test_expected_plans_for_slow_decoders_on_a_fast_link(stored):
    slow = play(stored, "50M", decoders=1, decoder_speed=16)
    assert (slow.stall_s, slow.notes[1:]) == (0, [])
    assert slow.ws_psnr_db > play(stored, "50M", decoders=None).ws_psnr_db - 0.5


def test_a_headset_that_cannot_keep_up_with_tiles_plays_the_whole_picture(stored):
    ours, whole = (
        play(stored, "80k", policy=each, decoders=1, decoder_speed=3)
        for each in ("expected", "monolithic")
    )
    assert (ours.ws_psnr_db, ours.bytes) == (whole.ws_psnr_db, whole.bytes)
    assert "whole picture" in ours.notes[0]
