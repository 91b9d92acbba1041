import pytest

from fakes import requests_of, segment_index, sent
from tilecast.client.player.recovery import Recovery
from tilecast.client.player.requests import Request


def losing(index):
    """A function that loses a request, and gives those that are sent in its place, or None."""
    requests, _ = requests_of(index)

    def lose(request, is_playable=False):
        if not Recovery(index, requests).replace(request, is_playable):
            return None
        substitutes = list(requests.urgent)
        requests.urgent.clear()
        return substitutes

    return requests, lose


def test_each_loss_falls_back_one_step_until_nothing_is_left():
    requests, lose = losing(segment_index())
    lost, paths = sent(requests, 1, 0, 0), []
    while substitutes := lose(lost):
        paths.append([each.path for each in substitutes])
        lost = substitutes[-1]
    assert substitutes is None
    assert paths == [
        ["tile0-q2-00001.m4s"],
        ["fallback.mp4", "fallback-00001.m4s"],
        ["whole-worst.mp4", "whole-worst-00001.m4s"],
    ]


def test_the_lowest_quality_is_replaced_by_the_next_one_up():
    requests, lose = losing(segment_index())
    assert [each.path for each in lose(sent(requests, 0, 1, 2))] == ["tile1-q1-00000.m4s"]


@pytest.mark.parametrize(("has_fallback", "is_playable"), [(True, False), (False, True)])
def test_a_tile_that_is_covered_anyway_is_not_replaced(has_fallback, is_playable):
    requests, lose = losing(segment_index(has_fallback=has_fallback))
    assert lose(sent(requests, 0, 0, 0), is_playable) == []


def test_a_lost_document_ends_playback():
    _, lose = losing(segment_index())
    assert lose(Request(0, None, document="init.mp4")) is None
