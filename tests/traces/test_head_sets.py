"""Each data set's coordinates, against the formula that its authors give."""

import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from helpers import real, unpacked, write_head
from tilecast import InputError
from tilecast.sphere.orientation import direction
from tilecast.traces.folder import read_folder
from tilecast.traces.head_formats import to_jin_deg
from tilecast.traces.read import read_head


def as_unity(trace):
    ahead, right, down = direction(trace.angles_rad).T
    return np.column_stack([right, -down, ahead])


def assert_upright(trace):
    assert np.degrees(np.median(np.abs(trace.angles_rad[:, 2]))) < 10


def test_wu_follows_unity_and_drops_the_stale_first_rows():
    path = unpacked("wu2017") / "Experiment_1" / "3" / "video_0.csv"
    playback_s, x, y, z, w = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 6)).T
    forward = np.column_stack([2 * (x * z + y * w), 2 * (y * z - x * w), 1 - 2 * (x * x + y * y)])
    trace = read_head(path)
    rows = slice(100, None, 50)
    assert as_unity(trace)[trace.latest(playback_s[rows])] == pytest.approx(forward[rows], abs=0.15)
    assert as_unity(trace)[-1] == pytest.approx(forward[-1], abs=0.005)
    assert trace.times_s[[0, -1]] == pytest.approx([0, 164], abs=0.5)
    assert_upright(trace)


def test_nasrabadi_follows_its_view_vector():
    path = real("head/nasrabadi2019/Traces/0EUCC2/0EUCC2_2.csv")
    trace = read_head(path)
    assert as_unity(trace) == pytest.approx(np.loadtxt(path, delimiter=",")[:, 5:], abs=1e-3)
    assert (trace.viewer, trace.video) == ("nasrabadi-0EUCC2", "nasrabadi-2")


def test_david_holds_57_observers_as_places_in_the_picture():
    path = real("head/david2018/10_Cows_fixations.csv")
    with pytest.raises(InputError, match="57 viewers"):
        read_head(path)
    rows, trace = np.loadtxt(path, delimiter=",")[100:200], read_head(f"{path}#2")
    yaw, pitch, _ = np.degrees(trace.angles_rad).T
    assert np.column_stack([(yaw + 180) / 360, (90 - pitch) / 180]) == pytest.approx(rows[:, 1:3])
    assert trace.duration_s == pytest.approx(19.8, abs=0.1)


def test_jin_is_in_scipys_zxy_order_and_on_its_videos_clock():
    path = unpacked("jin2022_5hz") / "video21" / "5Hz" / "simple_5Hz_user1.csv"
    rows, trace = np.loadtxt(path, delimiter=","), read_head(path)
    forward = Rotation.from_euler("ZXY", rows[:, 1:], degrees=True).apply([0, 0, 1])
    assert as_unity(trace) == pytest.approx(forward, abs=1e-6)
    assert to_jin_deg(trace.angles_rad) == pytest.approx(rows[:, 1:], abs=1e-4)
    assert trace.times_s == pytest.approx(rows[:, 0] - 120)
    assert_upright(trace)


def test_four_unnamed_columns_are_not_guessed_at(tmp_path):
    (tmp_path / "head.csv").write_text("0,1,2,3\n1,1,2,3\n")
    with pytest.raises(InputError, match="no header"):
        read_head(tmp_path / "head.csv")


def test_a_folder_is_read_as_downloaded(tmp_path):
    shutil.copytree(real("head/nasrabadi2019"), tmp_path / "set", copy_function=shutil.copyfile)
    (tmp_path / "._0EUCC2_2.csv").write_bytes(b"\0\5\26\7Mac OS X")
    (tmp_path / "formAnswers.txt").write_text("Age: 25\nGender: woman\nGlasses, yes\n")
    (tmp_path / "scores.csv").write_text("user,age\n1,25\n2,31\n")
    (tmp_path / "notes.txt").touch()
    (tmp_path / "ratings.txt").write_text("3 5\n1 4\n")
    found = read_folder(tmp_path)
    assert (len(found.heads), len({head.viewer for head in found.heads})) == (24, 8)
    assert {"formAnswers.txt", "scores.csv", "set/SOURCE.md"} < set(found.passed_over)

    write_head(tmp_path / "damaged.csv", [0, 2, 1], 0)
    with pytest.raises(InputError, match=r"damaged\.csv, line 4"):
        read_folder(tmp_path)
