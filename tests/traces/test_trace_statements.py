"""What a trace file states is honoured or refused, and never ignored."""

import json
import os
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilecast
from helpers import write_head
from tilecast import InputError
from tilecast.cli.main import main
from tilecast.traces.folder import read_folder, sources_in
from tilecast.traces.read import read_bandwidth, read_head, read_trace

HEAD = "time_s,yaw_deg,pitch_deg"
README = "# Set\n\nNo header: time (s), yaw, pitch.\nIt has 27 videos of 60 s.\n"
TIMES_S = np.arange(0, 6, 0.1)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "trace.txt"

    def save(text):
        path.write_text(text, "utf-8")
        return path

    return save


@given(
    st.sampled_from(["", "# ", "#", "% ", "On the bus\n\n# "]),
    st.sampled_from([("time_s", "rate_kbps"), ("Time (s)", "Rate (kbit/s)")]),
    st.sampled_from([",", ", ", ";", "\t", " "]),
    st.sampled_from([",", ";", "\t", " "]),
    st.lists(st.integers(1, 499), min_size=3, max_size=8),
)
def test_a_headers_units_hold_wherever_it_stands_and_however_it_is_separated(
    saved, before, titles, header_mark, row_mark, rates_kbps
):
    rows = [f"{second}{row_mark}{rate}" for second, rate in enumerate(rates_kbps)]
    link = read_bandwidth(saved("\n".join([before + header_mark.join(titles), *rows])))
    assert link.mean_bps == pytest.approx(1e3 * np.mean(rates_kbps))


@pytest.mark.parametrize(
    ("title", "unit_bps"),
    [
        ("Throughput (MB/S)", 8e6),
        ("throughput_MBps", 8e6),
        ("Rate [kB/s]", 8e3),
        ("Rate (KiB/s)", 8192),
        ("rate (megabytes per second)", 8e6),
        ("Rate (Mb/S)", 1e6),
        ("Bandwidth (Mbits/sec)", 1e6),
        ("RATE_MBPS", 1e6),
        ("rate_gbps", 1e9),
    ],
)
def test_bytes_are_told_from_bits(saved, title, unit_bps):
    assert read_bandwidth(saved(f"time_s,{title}\n0,5\n1,5")).mean_bps == 5 * unit_bps


@pytest.mark.parametrize(
    ("text", "mean_mbps"),
    [
        ("time_s,rate_mbps\n0,4\n0,4\n0,1\n1,6\n1,2\n", 3.5),
        ("0 9\n1 4\n1 2\n2 6\n2 4\n", 4),  # Pensieve's first row only starts the clock
        ("time_s,rate_mbps\n0,1\n2,1\n2,5\n4,5\n4,3\n", 3),  # the corners of steps
        ("time_s;rate_mbps\n0;4.500\n1;3.500\n", 4),
        ("time_s,rate_kbps\n0,4.500\n1,1995.500\n", 1),
        ("# one row every 1000 ms, in Mbit/s\n0 2\n1 2\n", 2),
        ("time_s,rate_mbps,interface\n0,9,wifi\n1,9,wifi\n2,1,4g\n3,1,4g\n", 5),
        ("1\n", 12),
        ("2\n4\n4\n6\n", 8),
    ],
)
def test_a_log_has_the_mean_of_all_its_rows(saved, text, mean_mbps):
    assert read_bandwidth(saved(text)).mean_bps == pytest.approx(mean_mbps * 1e6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# rates in kbps\n0 300\n1 450", 'line 1: "# rates in kbps" names a unit'),
        ("seconds, kB/s, as logged\n0,300\n1,450", "line 1"),
        ("# time_s rate_kbps\n0 300\n# time_s rate_mbps\n1 4\n2 4", "line 3: a new header"),
        ("TIME (S),RATE (MB/S)\n0,5\n1,5", "no known unit"),
        ("Time (s),Rate (MBPS)\n0,5\n1,5", "no known unit"),
        ("time_s;rate_kbps\n0;4.500\n1;3.200", 'line 2: "4.500" is ambiguous'),
        ("time_ms;rate_mbps\n0;4\n1.000;3", 'line 3: "1.000" is ambiguous'),
        ("1\t800\n2\t1.250", 'line 2: "1.250" is ambiguous'),
        ("3000\n3000\n3000", "If they are rates"),
        ("5\n5\n5\n20\n20\n20", "If they are rates"),
        ("1000\n2000\n4000", "If they are rates"),
        ("time_s,rate_mbps\n0,1e305\n1,1", "line 2: the rate is"),
        ("time_s,rate_mbps\n0,1\n1,4e6", "line 3: the rate is above 1 Tbit/s"),
        ('[{"duration_ms": 1, "bandwidth_kbps": 1e305}]', "period 1, bandwidth_kbps"),
        (f"{HEAD}\n0,0,0\n1,1,0\n1700000000,3,0", "line 4: the time jumps"),
        (f"{HEAD}\n0,0,0\n1700000000,1,0\n1700000001,3,0", "line 3: the time jumps"),
        ("time_s,rate_mbps\n0,1\n1,1\n2,1\n90000,1", "line 5: the time jumps"),
        ("run,time_s,rate_mbps\na,0,1\nb,0,9\na,1,1\nb,1,9", '2 links, by its column "run"'),
        (f"who,{HEAD}\na,0,0,0\nb,0,90,0\na,1,0,0\nb,1,90,0", '"who" seems to tell 2 recordings'),
        (f"user,{HEAD}\na,0,0,0\n,1,0,0\na,2,0,0", "line 3: the user is missing"),
        (f"user,{HEAD}\na,0,0,0\nA,1,0,0\na,2,0,0", 'line 3: no other row is of "A"'),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_its_place(saved, text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read_trace(saved(text))


@given(
    st.sampled_from(["user", "Viewer ID", "participant_id", "subject", "id"]),
    st.permutations("aaabbbccc"),
    st.sampled_from(["", "# "]),
)
def test_viewers_are_told_apart_however_their_rows_are_mixed(saved, title, order, before):
    yaws = {"a": 10, "b": 120, "c": -60}
    rows = [f"{who},{order[:n].count(who)},{yaws[who]},0" for n, who in enumerate(order)]
    path = saved("\n".join([f"{before}{title},{HEAD}", *rows]))
    for number, who in enumerate(dict.fromkeys(order), 1):
        head = read_head(f"{path}#{number}")
        assert (head.viewer, head.times_s.tolist()) == (who, [0, 1, 2])
        assert np.degrees(head.angles_rad[:, 0]) == pytest.approx(yaws[who])


def test_a_video_column_names_the_videos_and_a_row_counter_names_nothing(tmp_path):
    rows = ["1,zoo,0,0,0", "2,zoo,1,0,0", "3,sea,0,0,0", "4,sea,1,0,0"]
    (tmp_path / "anna.csv").write_text("\n".join([f"id,video,{HEAD}", *rows]))
    found = [(head.viewer, head.video) for head in read_folder(tmp_path).heads]
    assert found == [("anna", "zoo"), ("anna", "sea")]


def test_rows_marked_as_not_tracked_are_a_gap_and_inspect_states_it(saved):
    rows = [f"{second},0,0,{int(not 2 <= second <= 4)}" for second in range(7)]
    path = saved("\n".join([f"{HEAD},tracked", *rows]))
    assert read_head(path).is_tracked(np.array([0.5, 3, 5.5])).tolist() == [True, False, True]
    found = tilecast.inspect(path)
    assert found["untracked_s"] == 4
    assert "from 1.00 s to 5.00 s" in found["notes"][0]


@pytest.mark.parametrize(
    ("times_s", "yaws_deg", "doubt"),
    [
        (TIMES_S, 1.5 * np.sin(TIMES_S), "radians"),
        (TIMES_S / 1e3, 40 * np.sin(TIMES_S), "faster than people"),
        (TIMES_S // 1, 40 * np.sin(TIMES_S), "54 of the trace's 60 rows"),
        (TIMES_S, 40 * np.sin(TIMES_S), None),
        (TIMES_S, 0, None),
    ],
)
def test_only_a_doubtful_head_has_a_note(tmp_path, times_s, yaws_deg, doubt):
    notes = read_head(write_head(tmp_path / "me.csv", times_s, yaws_deg)).notes
    assert [doubt in note for note in notes] == [True] * bool(doubt)


def test_inspect_and_evaluate_say_each_kind_of_note_once(tmp_path, capsys):
    for name in "ab":
        write_head(tmp_path / f"{name}.csv", TIMES_S, 1.5 * np.sin(TIMES_S))
    for command in (["inspect"], ["evaluate", "--predictor=static", "--horizons=1", "--traces"]):
        assert main([*command, str(tmp_path)]) == 0
        (note,) = re.findall("note: .*", capsys.readouterr().err)
        assert "a.csv (and 1 more like it)" in note and "radians" in note


@pytest.mark.parametrize(
    "text", ['{"a": 1}', "[1, 2]", "[[0, 1],\n[1, 2]]", '[{"t": 0}]', "{", "a,b\n1,2", README]
)
def test_an_unknown_format_is_called_so_and_the_wanted_csv_is_shown(tmp_path, text):
    (tmp_path / "data").write_text(text)
    for place in (tmp_path / "data", tmp_path):
        with pytest.raises(InputError, match=f"unknown format.*{HEAD}"):
            tilecast.inspect(place)


def test_only_a_folder_with_an_archive_is_asked_to_unpack_it(tmp_path):
    (tmp_path / "set.zip").write_bytes(b"PK\3\4\0")
    with pytest.raises(InputError, match=r"set\.zip, unpack it"):
        read_folder(tmp_path)


def test_names_that_are_not_utf_8_are_shown_stored_and_opened_again(tmp_path, capsys):
    traces, out, export = (tmp_path / os.fsdecode(name) for name in (b"\xe9", b"o", b"\xe9.csv"))
    try:
        path = write_head(traces / os.fsdecode(b"ren\xe9.csv"), TIMES_S, np.sin(TIMES_S))
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    path.with_name(os.fsdecode(b"\xe2ge.csv")).write_text("user,age\n1,25")
    assert [main(["inspect", str(place)]) for place in (path, traces)] == [0, 0]
    assert r"ren\xe9" in capsys.readouterr().out
    assert read_head(*sources_in(traces)).viewer == r"ren\xe9"
    command = ["evaluate", "--horizons=1", f"--traces={traces}"]
    assert main([*command, "--predictor=static", f"--export={export}"]) == 0
    assert main([*command, f"--predictor={export}", f"--out={out}"]) == 0
    (entry,) = json.loads((out / "evaluation.json").read_bytes())["entries"]
    assert entry["predictor"].endswith(r"\xe9.csv")
