import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilecast
from helpers import ROOT, write_head
from tilecast import Heatmap, InputError, Spread, Trajectory
from tilecast.dash.sidecars import Maps
from tilecast.predictors import hsmf
from tilecast.predictors.crowd import Crowd
from tilecast.predictors.interface import Scene, observe
from tilecast.predictors.prediction import touched
from tilecast.predictors.registry import NAMES, Chosen
from tilecast.predictors.split import Split
from tilecast.sphere.orientation import great_circle_rad, wrap
from tilecast.sphere.tiling import Tiling
from tilecast.sphere.viewport import Viewport
from tilecast.traces.head import HeadTrace

TIMES_S = np.arange(0, 14, 0.03)
GRID, VIEW = Tiling.even(4, 8, 3840, 1920), Viewport()
NOISE = np.random.default_rng(0).integers(0, 255, (2, 140, *Maps.SHAPE), np.uint8)
MAPS = Maps(*NOISE, "test")


def head_of(yaw_deg, viewer="me"):
    angles = np.column_stack([wrap(np.radians(yaw_deg)), np.full((len(TIMES_S), 2), 0.1)])
    return HeadTrace(TIMES_S, angles, "test", viewer=viewer)


def turning(deg_per_s):
    return head_of(150 + deg_per_s * TIMES_S)


def predict(name, head, now_s, ahead_s, **scene):
    forecast = Chosen.named(name).forecast(head, Scene(**scene))
    return forecast(np.array([now_s]), now_s + np.array([ahead_s]))


@pytest.mark.parametrize("name", [name for name in NAMES if name != "oracle"])
def test_a_prediction_ignores_samples_after_now(name):
    head = turning(30)
    scene = {"maps": MAPS, "crowd": Crowd.of([head_of(TIMES_S * 9, "other")], head)}
    for now_s in (0, 0.1, 1.21, 7.5):
        altered = replace(
            head, angles_rad=head.angles_rad + (now_s + 1e-6 < TIMES_S)[:, None] * 0.7
        )
        first, second = (predict(name, each, now_s, [0.1, 1], **scene) for each in (head, altered))
        assert (first.trajectory() == second.trajectory()).all()


@pytest.mark.parametrize("name", ["kalman", "hsmf", "heatmap"])
def test_a_batch_gives_the_same_as_one_at_a_time(name):
    head, now_s = head_of(60 * np.sin(TIMES_S)), np.array([2.0, 5.0, 9.0])
    scene = {"maps": MAPS, "crowd": Crowd.of([head_of(TIMES_S * 9, "other")], head)}
    batch = Chosen.named(name).forecast(head, Scene(**scene))(now_s, now_s[:, None] + [0.3, 2])
    singles = [predict(name, head, each, [0.3, 2], **scene).trajectory()[0] for each in now_s]
    assert batch.trajectory() == pytest.approx(np.array(singles), abs=1e-4)


def test_static_holds_the_last_sample_before_the_100_ms_grid():
    pose = predict("static", turning(10), 0.59, [2]).trajectory()
    assert pose[0, 0, 0] == pytest.approx(np.radians(154.8))


@pytest.mark.parametrize("name", ["linear", "kalman", "lstm", "hnet", "heatmap", "oracle"])
def test_a_steady_turn_is_followed_across_the_seam(name):
    pose = predict(name, turning(30), 1.0, [0.15]).trajectory()[0, 0]
    tolerance_deg = 1e-6 if name in ("linear", "oracle") else 1.7  # of a turn of 4.8°
    assert np.degrees(wrap(pose[0])) == pytest.approx(150 + 30 * 1.15 - 360, abs=tolerance_deg)


def test_hsmf_holds_its_roll_and_its_last_pose_and_needs_maps_to_differ_from_hnet():
    head, ahead_s = turning(30), [0.5, 1.1, 3]
    of_head = predict("hnet", head, 3, ahead_s).trajectory()[0]
    fused = predict("hsmf", head, 3, ahead_s, maps=MAPS).trajectory()[0]
    assert predict("hsmf", head, 3, ahead_s).trajectory()[0] == pytest.approx(of_head, abs=1e-6)
    assert np.abs(fused - of_head).max() > 1e-5
    assert fused[:, 2] == pytest.approx(0.1)
    assert fused[1] == pytest.approx(fused[2])


def test_max_picks_one_place_in_view_and_the_centroid_lies_between():
    saliency = np.zeros((140, *Maps.SHAPE), np.uint8)
    saliency[:, 15, [28, 36, 0]] = 100, 200, 255  # 19.7° left, 25.3° right, and behind
    level = HeadTrace(TIMES_S, np.zeros((len(TIMES_S), 3)), "test")
    past = observe(level, Scene(Maps(saliency, saliency, "")), np.array([3.0]), hsmf.LAGS_S)
    assert hsmf.features(past, "saliency_max")[0, -1] * 50 == pytest.approx(
        [25.3, 2.8, 0, 0], abs=0.1
    )
    assert hsmf.features(past, "saliency_centroid")[0, -1, 0] * 50 == pytest.approx(10.5, abs=0.2)


def test_heatmap_follows_a_crowd_that_turns_and_grows_less_sure_with_time():
    wandering = 20 * np.sin(TIMES_S * np.pi / 4)  # at rest at 10 s
    viewer, right = head_of(wandering - 20), np.clip(60 * (TIMES_S - 10.5), 0, 90)
    yaws_deg = []
    for sign in (-1, 1):
        others = [head_of(wandering + sign * right + n - 29.5, str(n)) for n in range(20)]
        found = predict("heatmap", viewer, 10, [0.1, 3], crowd=Crowd.of(others, viewer))
        yaws_deg.append(np.degrees(found.trajectory()[0, 1, 0]))
    assert yaws_deg[1] - yaws_deg[0] > 20
    behind = predict("heatmap", viewer, 10, [0.1, 1, 5]).in_view(GRID, VIEW)[0, :, 8]
    assert behind[0] < 0.001 < behind[2]
    assert behind[0] < behind[1] < behind[2]


def test_a_crowd_leaves_out_the_viewer_under_any_name_and_aligns_offsets():
    head = turning(10)
    assert Crowd.of([replace(head, viewer="copy"), turning(20)], head) is None
    later = replace(head_of(10 * TIMES_S, "other"), offset_s=5)
    crowd = Crowd.of([later], replace(head, offset_s=2))
    before, during = crowd.heading[crowd.index(np.array([1.0, 7.0])), 0]
    assert (before, np.angle(during, deg=True)) == (0, pytest.approx(40))


def test_a_spread_gives_the_chances_that_sampling_it_does():
    rng = np.random.default_rng(0)
    weights, centres = np.array([0.7, 0.3]), np.array([[3.0, 0.2], [-1.0, -0.3]])
    scales = np.array([[0.2, 0.05], [0.1, 0.1]])
    pick = rng.choice(2, 8000, p=weights)
    poses = np.column_stack([rng.logistic(centres[pick], scales[pick]), rng.normal(0, 0.06, 8000)])
    spread = Spread(weights[None, None], centres[None, None], scales[None, None])
    expected = touched(poses, GRID, VIEW).mean(axis=0)
    assert spread.in_view(GRID, VIEW)[0, 0] == pytest.approx(expected, abs=0.03)


@given(st.floats(-180, 180), st.floats(-60, 60))
def test_a_trajectory_survives_becoming_a_heatmap(yaw, pitch):
    pose = np.radians([[[yaw, pitch, 0]]])
    heatmap = Trajectory(pose).heatmap(VIEW, rows=36, columns=72)
    assert np.degrees(great_circle_rad(heatmap.trajectory(), pose)) < 3
    assert (heatmap.in_view(GRID, VIEW) >= Trajectory(pose).in_view(GRID, VIEW)).all()


def test_a_heatmap_gives_each_tile_its_likeliest_cell():
    chances = np.zeros((1, 1, 8, 16))
    chances[0, 0, 2:4, 4] = 0.3, 0.6
    tiles = Heatmap(chances).in_view(GRID, VIEW)[0, 0]
    assert (tiles[10], tiles.sum()) == (0.6, 0.6)


def test_the_shipped_models_are_small_and_saw_no_test_viewer():
    paths = list((ROOT / "predictors" / "weights").glob("*.onnx"))
    assert len(paths) == 11
    assert sum(path.stat().st_size for path in paths) < 10e6
    test_viewers = set(Split.read("shipped").viewers["test"])
    for path in paths:
        card = tilecast.inspect(path)
        assert card["viewers"] and not test_viewers & set(card["viewers"])
        assert card["command"] in path.with_name("README.md").read_text("utf-8")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_loading_a_model_runs_no_code(tmp_path):
    (tmp_path / "model.onnx").write_bytes(pickle.dumps(Trap(tmp_path / "sprung")))
    with pytest.raises(InputError, match="not an ONNX model"):
        Chosen.named(str(tmp_path / "model.onnx"))
    assert not (tmp_path / "sprung").exists()


def test_streaming_a_training_viewer_is_flagged_under_any_name(package, rhino_heads, tmp_path):
    viewers = Split.read("shipped").viewers
    for part in ("train", "test"):
        shutil.copy(
            next(p for p in rhino_heads if p.parts[-4] in viewers[part]), tmp_path / "a.txt"
        )
        summary = tilecast.stream(package, head=tmp_path / "a.txt", bandwidth="1M").summary
        assert summary.training_viewer == (part == "train")
        assert any("trained on this viewer" in note for note in summary.notes) == (part == "train")


def test_streaming_says_when_hsmf_has_no_maps_and_charges_for_a_crowd(package, tmp_path):
    for viewer in range(4):
        write_head(tmp_path / f"{viewer}.csv", TIMES_S, 40 * np.sin(TIMES_S + viewer))
    session = {"head": tmp_path / "0.csv", "bandwidth": "200k", "policy": "ilp"}
    alone = tilecast.stream(package, predictor="hsmf", **session).summary
    together = tilecast.stream(package, crowd=tmp_path, out=tmp_path / "run", **session).summary
    assert "ran as hnet" in alone.notes[0]
    assert 438 < together.bytes - alone.bytes < 438 + 3 * 40 * 4
