from fakes import NOTHING, requests_of, segment_index, sent


def test_a_request_is_open_until_it_ends_and_knows_what_is_left():
    requests, _ = requests_of(segment_index())
    request = sent(requests, 2, 1, 0)
    request.received_bytes = 3000
    assert (request.path, requests.left_bytes(request)) == ("tile1-q0-00002.m4s", 5000)
    assert requests.awaits_tiles()
    requests.end(request)
    assert (requests.awaits_tiles(), requests.ended[2], requests.unended[2]) == (0, [request], 0)


def test_abandoning_a_tile_goes_back_to_the_quality_that_had_arrived():
    requests, _ = requests_of(segment_index())
    requests.end(sent(requests, 0, 0, 2))
    for tile in (0, 1):
        requests.abandon(sent(requests, 0, tile, 0))
    assert requests.best[0].tolist() == [2, NOTHING]
    assert requests.unended[0] == 2  # their bytes may still be on the way


def test_a_file_that_tiles_depend_on_is_fetched_once():
    requests, _ = requests_of(segment_index(base="base.m4s"))
    for tile in (0, 1):
        sent(requests, 0, tile, 0)
    (base,) = requests.urgent
    assert (base.path, requests.missing_dependencies[0]) == ("base.m4s", 1)
    requests.send(base)
    requests.end(base)
    assert requests.missing_dependencies[0] == 0
