import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

import tilecast
from helpers import real
from tilecast import InputError
from tilecast.encoding.plan import plan
from tilecast.encoding.probe import probe
from tilecast.encoding.settings import PrepareSettings
from tilecast.encoding.source import read_segment
from tilecast.traces.read import read_bandwidth, read_head, read_trace


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("traces") / "trace.txt"

    def save(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "time_s,rate_mbps\n0,1.5\n2,4\n",
        "\ufefftime_s,rate_mbps\r\n0,1.5\r\n2,4\r\n,\r\n",
        "Time (s);Rate (Mbit/s)\n0;1,5\n2;4\n",
        '"rate_kbps","note","time_ms"\n"1500","a, b","0"\n"4000","","2000"',
        "Time on the bus, 2027\n\n# logged by hand\ntime_s\tbandwidth_bps\n10\t1.5e6\n12\t4e6\n",
        "time_s, throughput_mbps\n0, 1.5\n2, 5\n2, 3\n",
        "# time_ms rate_kbps\n0 1500\n2000 4000\n",
        "0 9\n2   1.5\n4 4\n",
        '[{"duration_ms": 2000, "bandwidth_kbps": 1500, "latency_ms": 20},'
        ' {"duration_ms": 2000, "bandwidth_kbps": 4000, "latency_ms": 20}]',
        "1285228899 115956 59.8 10.6 375000 2000\n1285228901 117956 59.8 10.6 1000000 2000\n",
        "steps:1.5M,4000k,every=2",
    ],
)
def test_each_way_of_writing_a_link_gives_the_same_link(saved, text):
    trace = read_bandwidth(text if text.startswith("steps") else saved(text))
    assert [trace.bits_by(t) for t in (1, 2, 4, 5)] == pytest.approx([1.5e6, 3e6, 11e6, 12.5e6])


@given(
    st.lists(st.tuples(st.integers(-1799, 1799), st.integers(-890, 890)), min_size=2, max_size=20),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), (" ", ".")]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_a_head_csv_reads_back_in_any_dialect(saved, tenths, marks, newline):
    rows = [("time_s", "yaw_deg", "pitch_deg")]
    rows += [(i / 4, yaw / 10, pitch / 10) for i, (yaw, pitch) in enumerate(tenths)]
    lines = (marks[0].join(str(cell).replace(".", marks[1]) for cell in row) for row in rows)
    trace = read_head(saved(newline.join(lines)))
    assert trace.times_s.tolist() == [i / 4 for i in range(len(tenths))]
    assert np.degrees(trace.angles_rad[:, :2]) == pytest.approx(np.array(tenths) / 10)


@given(st.text('0123456789.,;-e \t\n"#[{time_syawdgr', max_size=60))
def test_any_text_is_a_trace_or_one_line_of_refusal(saved, text):
    try:
        assert read_trace(saved(text)).duration_s > 0
    except InputError as error:
        assert "trace.txt" in str(error)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("time_s,rate_mbps\n", "no rows"),
        ("time_s,rate_mbps\n0,n/a\n1,2", 'line 2: the rate is "n/a", not a number'),
        ("time_s,rate_mbps\n0,1\n#DIV/0!,1\n2,1", 'line 3: the time is "#DIV/0!"'),
        ("time,rate\ns,Mb/s\n0,1\n1,2", "line 2: this row has no numbers"),
        ("n/a 1\n1 1\n2 1", 'line 1: the time is "n/a"'),
        ("time_s,rate_mbps\n0,1\n1,nan", "line 3"),
        ("time_s,rate_mbps\n0,1\n1", "line 3: the rate is missing"),
        ("time_s,rate_mbps\n0,1\n1,2,5", "line 3: there are 3 values"),
        ("time_s,rate_mbps\n0,1\n2,1\n1,1", "line 4: the time goes backwards"),
        ("time_s,rate_mbps\n0,1\n1,-1", "line 3: the rate is negative"),
        ("time_s,rate_mbps\n0,0\n1,0", "carries nothing"),
        ("time_s,rate\n0,1\n1,1", '"rate" has no known unit'),
        ("time_s;rate_kbps\n0;1,500\n1;2,000", "thousands or decimals"),
        ("seconds,kbit\n0,100\n1,200", "its columns are not a trace's"),
        ("0 4000\n1 5000", "does not look like seconds and Mbit/s"),
        ("time_s,yaw_deg,pitch_deg,roll\n0,0,0,5\n1,0,0,5", '"roll" has no known unit'),
        ("time_s,yaw_deg,pitch_deg\n0,0,0\n1,0,120", "line 3: the pitch is beyond 90°"),
        ("0 0 1 2 3 4\n1 30 1 2 3 4", "not a unit quaternion"),
        ('[{"bandwidth_kbps": 1000}]', "period 1, duration_ms"),
        ("[]", "unknown format"),
        ("0 1\n1 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(saved, text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read_trace(saved(text))


@pytest.mark.parametrize("text", ["10", "0", "steps:", "steps:1M,each=2", "fluctuating:1M,2M"])
def test_a_doubtful_profile_is_refused(text):
    with pytest.raises(InputError):
        read_bandwidth(text)


def test_a_fluctuating_link_has_its_mean_and_follows_its_seed():
    first, again, other = (read_bandwidth(f"fluctuating:4M,seed={seed}") for seed in (1, 1, 2))
    assert first.mean_bps == pytest.approx(4e6)
    assert np.log(first.rates_bps).std() == pytest.approx(0.4, abs=0.08)
    assert first.rates_bps.tolist() == again.rates_bps.tolist() != other.rates_bps.tolist()


def test_a_head_turns_the_short_way_across_the_seam(saved):
    trace = read_head(saved("time_s,yaw_deg,pitch_deg\n0,170,0\n1,-170,0"))
    assert np.degrees(trace.at(np.array([0.25, 0.75, 9]))[:, 0]) == pytest.approx([175, -175, -170])


def test_imt_time_comes_from_frames_and_its_offset_from_the_ini(tmp_path):
    # 30 frames a second, but for a pause of 5 s, after a row from before the tracker started.
    rows = [f"{i / 30 + 5 * (i > 300)} {i} 0.6 0 0.01 0.8" for i in range(600)]
    rows[0] = "0 0 1 0 0 0"
    (tmp_path / "Video").mkdir()
    (tmp_path / "Video" / "Video_0.txt").write_text("\n".join(rows))
    (tmp_path / "Video.ini").write_text("[Video1]\nstartOffsetInSecond=40\n")
    trace = read_head(tmp_path / "Video" / "Video_0.txt")
    assert trace.times_s == pytest.approx(np.arange(1, 600) / 30)
    assert trace.offset_s == 40


def test_imt_directions_follow_the_data_sets_formula(rhino_heads):
    w, x, y, z = np.loadtxt(rhino_heads[0])[:, 2:].T
    dx, dy, dz = -(1 - 2 * (y * y + z * z)), -2 * (x * y + w * z), -2 * (x * z - w * y)
    yaw, pitch, roll = read_head(rhino_heads[0]).angles_rad.T
    assert 0.5 + yaw / (2 * np.pi) == pytest.approx(
        0.5 - np.arctan2(dy, dx) / (2 * np.pi), abs=1e-4
    )
    assert 0.5 - pitch / np.pi == pytest.approx(np.arccos(dz) / np.pi, abs=1e-4)
    assert np.degrees(np.median(np.abs(roll))) < 15  # people hold their heads upright


@pytest.mark.slow
def test_imt_traces_last_as_long_as_their_ini_says(imt):
    paths = sorted(imt.glob("results/*/*/*/*_0.txt"))
    assert len(paths) == 282
    for path in paths[::5]:
        frames = int(re.search(r"nbFrame=(\d+)", path.parent.with_suffix(".ini").read_text())[1])
        rate = {"Paris": 60, "Venise": 25}.get(path.name.split("-")[0], 30)
        assert read_head(path).times_s[-1] == pytest.approx(frames / rate, abs=0.1), path


@pytest.mark.slow
def test_imt_viewers_look_at_the_rhinos_and_not_at_their_mirror_image(rhino_video, rhino_heads):
    video = probe(rhino_video)
    recipe = plan(video, "rhino", PrepareSettings(projection="eac", size="720x360", start_s=15))
    heads, motion_seen = [read_head(path) for path in rhino_heads], []
    for second in range(10, 66, 6):
        # The camera is fixed, so what moves just below the horizon is the rhinos.
        band = read_segment(video, recipe, second).luma[:, 172:200].astype(float)
        motion = gaussian_filter1d((abs(band[0] - band[-1]) > 25).mean(axis=0), 20, mode="wrap")
        times_s = np.arange(second - 2.5, second + 3.5, 0.2)
        yaws = np.concatenate([h.at(times_s)[:, 0] for h in heads if h.duration_s > second + 3])
        candidates = np.array([yaws, -yaws, yaws + np.pi, np.pi - yaws])
        columns = (2 * np.degrees(candidates) + 360).astype(int) % 720
        motion_seen.append(motion[columns].mean(axis=1) / motion.mean())
    as_read, *mirrored_or_turned = np.mean(motion_seen, axis=0)
    assert as_read > 1.25 * max(mirrored_or_turned)


def test_real_bandwidth_logs_have_the_means_that_their_numbers_give():
    checked = 0
    for path in real("bandwidth").rglob("*"):
        if path.suffix == ".json":
            periods = json.loads(path.read_text())
            seconds = np.array([period["duration_ms"] / 1e3 for period in periods])
            bits = seconds @ [period["bandwidth_kbps"] * 1e3 for period in periods]
        elif path.suffix == ".log":
            seconds, bits = np.loadtxt(path)[:, 5] / 1e3, np.loadtxt(path)[:, 4].sum() * 8
        elif path.parent.name == "pensieve" and path.name.startswith("norway"):
            seconds = np.diff(np.loadtxt(path)[:, 0])
            bits = seconds @ np.loadtxt(path)[1:, 1] * 1e6
        elif path.suffix in (".up", ".down"):
            times_ms = np.loadtxt(path)
            seconds, bits = times_ms[-1:] / 1e3, len(times_ms) * 1500 * 8
        else:
            continue
        found = tilecast.inspect(path)
        assert found["duration_s"] == pytest.approx(seconds.sum()), path
        assert found["mean_bps"] == pytest.approx(bits / seconds.sum(), abs=1), path
        checked += 1
    assert checked == 53


def test_a_5g_log_averages_the_rows_of_a_second_and_holds_over_a_gap(saved):
    rows = ["23.59.58,1000,D", "23.59.58,3000,D", "23.59.59,0,I"]
    text = "Timestamp,DL_bitrate,State\n" + "".join(f"2019.12.31_{row}\n" for row in rows)
    link = read_bandwidth(saved(text + "2020.01.01_00.00.02,500,D"))
    assert (link.durations_s.tolist(), link.rates_bps.tolist()) == ([1, 3, 1], [2e6, 0, 5e5])


def test_real_5g_logs_are_read_unless_they_show_demand():
    downloads = sorted(real("bandwidth/ucc_5g/Download").rglob("*.csv"))
    assert read_bandwidth(downloads[0]).duration_s == 19 * 60 + 23  # 10:16:30 to 10:35:52
    assert all(7e6 < read_bandwidth(path).mean_bps < 8e7 for path in downloads)
    with pytest.raises(InputError, match="mostly idle"):
        read_bandwidth(next(real("bandwidth/ucc_5g/Netflix").rglob("*.csv")))
