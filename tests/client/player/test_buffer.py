from fakes import NOTHING, segment_index
from tilecast.client.player.buffer import Buffer
from tilecast.client.player.index import Media


def holding(*arrivals):
    buffer = Buffer(segment_index(segments=2))
    for segment, tile, quality in arrivals:
        buffer.add(Media(segment, tile, quality, None))
    return buffer


def test_a_tile_keeps_the_best_quality_that_arrived():
    held = holding((0, 1, 2), (0, 1, 0), (0, 1, 1)).held
    assert held.tolist() == [[NOTHING, 0], [NOTHING, NOTHING]]


def test_two_qualities_of_one_tile_do_not_cover_a_segment_but_both_tiles_do():
    assert not holding((0, 0, 2), (0, 0, 1)).covers(0)
    assert holding((0, 0, 2), (0, 1, 2)).covers(0)


def test_the_fallback_covers_its_own_segment_only():
    buffer = holding((1, None, 0))
    assert [buffer.covers(segment) for segment in range(3)] == [False, True, False]
