"""The files of E3PO, 360VidStr, Lumos5G, iperf3 and David 2018."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilecast
from helpers import real
from tilecast import InputError
from tilecast.traces.folder import read_folder
from tilecast.traces.read import read_bandwidth, read_head


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("sources") / "log"


def write_series(path, *rows):
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))


def iperf(rates_bps, settings=None, **each):
    sums = [
        {"start": n / 2, "end": n / 2 + 0.5, "seconds": 0.5, "bits_per_second": rate, **each}
        for n, rate in enumerate(rates_bps)
    ]
    start = {"test_start": {"protocol": "TCP", **(settings or {})}}
    return {"start": start, "intervals": [{"sum": one} for one in sums], "end": {}}


def test_e3pos_head_looks_where_its_renderer_does():
    source = real("../cases/real/e3po-head/release_video_1_motion_1.txt")
    (_, pitch, yaw), head = np.loadtxt(source), read_head(source)
    assert head.times_s == pytest.approx(np.arange(6300) / 100)
    # E3PO samples the picture at these shares of its width and height.
    across, down = (0.5 + yaw / (2 * np.pi)) % 1, 0.5 + pitch / np.pi
    assert 0.5 + head.angles_rad[:, 0] / (2 * np.pi) == pytest.approx(across)
    assert 0.5 - head.angles_rad[:, 1] / np.pi == pytest.approx(down)


@given(st.lists(st.integers(2, 12), min_size=1, max_size=4), st.integers(0, 99))
def test_each_viewer_of_a_series_file_lasts_as_long_as_its_rows(path, lengths, seed):
    viewers = [np.random.default_rng(seed).uniform(-1.5, 1.5, (2, each)) for each in lengths]
    write_series(path, np.arange(12) / 10, *(row for rows in viewers for row in rows))
    for number, (pitch, yaw) in enumerate(viewers, 1):
        head = read_head(f"{path}#{number}")
        assert head.duration_s == pytest.approx((len(yaw) - 1) / 10)
        assert head.angles_rad[:, :2] == pytest.approx(np.column_stack([yaw, pitch]))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([[0] * 10], "line 2: this row of pitch has no row of yaw"),
        ([[0] * 10, [0] * 9], "line 3: there are 9 yaws for 10 pitches"),
        ([[0] * 10, [170] * 10], "line 3: 170 is too large"),
        ([[0] * 11, [0] * 11], "line 2: there are 11 values"),
    ],
)
def test_a_faulty_series_is_refused_by_line(path, rows, cause):
    write_series(path, np.arange(10) / 10, *rows)
    with pytest.raises(InputError, match=cause):
        read_head(path)


def test_e3pos_network_is_in_megabytes_and_states_its_round_trips():
    source = real("../cases/real/e3po-network/report_car_0001.json")
    ms, megabytes, rtts_ms = np.array([[*p.values()] for p in json.loads(source.read_text())]).T
    found = tilecast.inspect(source)
    assert found["mean_bps"] == pytest.approx(8e6 * np.average(megabytes, weights=ms))
    assert found["mean_rtt_ms"] == pytest.approx(np.average(rtts_ms, weights=ms), abs=0.001)


def test_lumos5g_has_its_published_mean():
    link = read_bandwidth(real("../cases/real/lumos5g/5g_trace_101_walking"))
    assert link.mean_bps == pytest.approx(655e6, abs=0.5e6)


def test_two_columns_as_fast_as_5g_are_read_only_if_they_count_seconds_like_lumos5g(path):
    path.write_text("1.0\t1800.0\n2.0\t1800.0\n3.0\t1800.0\n")
    assert read_bandwidth(path).mean_bps == 1.8e9
    assert "states no units" in tilecast.inspect(path)["notes"][0]
    path.write_text("0\t1800\n1\t1800\n2\t1800\n")
    with pytest.raises(InputError, match="State its units"):
        read_bandwidth(path)


@given(st.lists(st.integers(10**4, 10**10), min_size=1, max_size=6), st.booleans())
def test_iperf3_gives_its_intervals_as_one_document_or_as_a_stream(path, rates_bps, is_stream):
    test = iperf(rates_bps)
    events = [("start", test["start"]), *(("interval", each) for each in test["intervals"])]
    lines = (json.dumps({"event": event, "data": data}) for event, data in [*events, ("end", {})])
    path.write_text("\n".join(lines) if is_stream else json.dumps(test, indent="\t"))
    link = read_bandwidth(path)
    assert (link.rates_bps.tolist(), link.duration_s) == (rates_bps, len(rates_bps) / 2)


def test_iperf3s_omitted_start_is_left_out_with_the_interval_in_which_it_ends(path):
    test = iperf([1e6, 2e6, 8e6])
    test["intervals"][0]["sum"]["omitted"] = True
    test["intervals"][1]["sum"] |= {"start": 0.50002, "end": 0.50006, "seconds": 1.0}  # as in 3.12
    path.write_text(json.dumps(test))
    assert read_bandwidth(path).rates_bps.tolist() == [8e6]


@pytest.mark.parametrize(
    ("tests", "cause"),
    [
        ([iperf([1e6], {"protocol": "UDP"})], "not what arrived"),
        ([iperf([1e6], {"bidir": 1})], "both directions"),
        ([iperf([]) | {"error": "unable to connect"}], "unable to connect"),
        ([iperf([1e6]), iperf([2e6])], "2 iperf3 tests"),
        ([iperf([1e6, -1])], "interval 2, sum, bits_per_second"),
    ],
)
def test_an_iperf3_log_that_is_not_one_links_capacity_is_refused(path, tests, cause):
    path.write_text("\n".join(map(json.dumps, tests)))
    with pytest.raises(InputError, match=cause):
        read_bandwidth(path)


def test_davids_eye_fixations_are_not_heads_in_its_folder_or_outside_it(tmp_path):
    header = "Idx, longitude, latitude, start timestamp, duration, start frame, end frame"
    files = {"H/Scanpaths": [200] * 3, "HE/Scanpaths/L": [200] * 3, "copied": [120, 310, 95]}
    for folder, durations_ms in files.items():
        (tmp_path / folder).mkdir(parents=True)
        rows = [[n, 0.5, 0.5, 400 * n, ms, 1, 5] for n, ms in enumerate(durations_ms)]
        np.savetxt(tmp_path / folder / "Cows_fixations.csv", rows, "%g", ",", header=header)
    names = [head.name for head in read_folder(tmp_path).heads]
    assert names == ["H/Scanpaths/Cows_fixations.csv"]
    for place in ("HE", "copied/Cows_fixations.csv"):
        with pytest.raises(InputError, match="eye fixations"):
            tilecast.inspect(tmp_path / place)
