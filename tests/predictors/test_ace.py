import json
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilecast
from tilecast import InputError, Viewport
from tilecast.cli.main import main
from tilecast.experiments.prefetch import BASELINES, ByPattern, play
from tilecast.predictors.ace.access import NOTHING, Visit
from tilecast.predictors.ace.clustering import frustum_clusters, medoids, sequence_distances
from tilecast.predictors.ace.patterns import Matcher, Patterns
from tilecast.predictors.ace.scene import SHIPPED, ArScene
from tilecast.sphere.orientation import direction
from tilecast.traces.head import HeadTrace
from tilecast.traces.profiles import parse_profile


def scene_of(*objects, **settings):
    named = [{"name": str(n), "radius_m": 0.01} | each for n, each in enumerate(objects)]
    return ArScene.model_validate({"objects": named, **settings})


def visit(scene, yaws_deg, forward_m=0):
    """A sample each 0.1 s, at floor level."""
    yaws_deg, forward_m = np.broadcast_arrays(yaws_deg, forward_m)
    angles_rad, places_m = (
        np.outer(np.radians(yaws_deg), [1, 0, 0]),
        np.outer(forward_m, [1.0, 0, 0]),
    )
    times_s = np.arange(len(yaws_deg)) / 10 + 1e-12 * np.arange(len(yaws_deg))
    return Visit.of(scene, HeadTrace(times_s, angles_rad, "csv", positions_m=places_m))


COMPASS = scene_of(*({"position_m": p} for p in ([2, 0, 0], [0, 2, 0], [-2, 0, 0], [0, -2, 0])))


@given(st.floats(-180, 180), st.floats(-60, 60), st.floats(-25, 25))
def test_the_frustum_holds_what_is_within_half_its_height_and_its_depth(yaw, pitch, above):
    pose, target = np.radians([[yaw, pitch, 0], [yaw, pitch + above, 0]])
    offsets = direction(target) * np.array([[2], [-2], [5]])
    assert Viewport(60, 40).contains(pose, offsets, depth=4).tolist() == [
        pytest.approx(abs(above) < 20, abs=abs(abs(above) - 20) < 1e-6),
        False,
        False,
    ]


def test_the_closest_object_in_view_is_watched_and_up_is_up():
    scene = scene_of(*({"position_m": p} for p in ([3, 0, 0], [2, 0.5, 0], [1, 0, 2])))
    assert visit(scene, [0, -20, 90]).watched.tolist() == [1, 0, NOTHING]
    head = HeadTrace(
        np.arange(2.0), np.radians([[0, 60, 0]] * 2), "csv", positions_m=np.zeros((2, 3))
    )
    assert set(Visit.of(scene, head).watched) == {2}


def test_each_kind_of_trigger_fires_when_it_should():
    scene = scene_of(
        {"position_m": [3, 0, 0]},
        {"position_m": [9, 9, 0], "trigger": {"kind": "time", "after_s": 0.7}},
        {"position_m": [2.5, 0, 0], "trigger": {"kind": "action", "on": "0", "within_m": 1.95}},
        {
            "position_m": [1, 1, 0],
            "path_m": [[1, 1, 2]],
            "period_s": 4,
            "trigger": {"kind": "distance", "effect": "move", "within_m": 1.11},
        },
    )
    walk = visit(scene, 0, np.minimum(np.arange(40) / 10, 2))
    assert walk.fired_s == pytest.approx([np.inf, 0.7, 1.1 + 1, 0.6])
    assert walk.watched[[20, 21]].tolist() == [0, 2]
    assert scene.places_m(np.array(1.6), walk.fired_s)[3] == pytest.approx([1, 1, -1])
    assert walk.known_triggers_s(scene, np.array([0]))[0] == pytest.approx(
        [np.inf, 0.7, *[np.inf] * 2]
    )


def test_viewers_cluster_by_frustum_whatever_their_pace():
    turns = [np.linspace(0, end, steps) for end, steps in ((270, 50), (274, 90), (-270, 60))]
    labels = frustum_clusters(COMPASS, [visit(COMPASS, each) for each in turns])
    assert labels[0] == labels[1] != labels[2]


def test_distances_and_medoids():
    sequences = [np.array(list(map(int, s))) for s in ("0001", "0011", "0111", "2220", "2200")]
    assert sequence_distances(sequences[:3], "hamming") == pytest.approx([0.25, 0.5, 0.25])
    changes = [np.array([0, 1, 2]), np.array([0, 0, 1, 3])]
    assert sequence_distances(changes, "jaccard") == pytest.approx([2 / 3])
    assert medoids(sequences, 2, "hamming") == [(1, 3), (3, 2)]


def clockwise(*dwells):
    return [visit(COMPASS, np.repeat([0, 90, 180, 270], abs(d)) * np.sign(d)) for d in dwells]


def test_the_matcher_tells_the_direction_of_a_tour_from_its_past():
    patterns = Patterns.fit(COMPASS, clockwise(20, 22, -20, -22), "hamming", 2)
    for (tour,), later in ((clockwise(21), 3), (clockwise(-21), 1)):
        matcher = Matcher(patterns, np.array([1, 22]))
        guesses = [matcher.watch(each).tolist() for each in tour.watched[:48]]
        assert guesses[-1] == [2, later]


def test_prefetching_counts_the_time_that_the_bytes_need():
    scene = scene_of({"position_m": [2, 0, 0], "megabytes": [3, 1]})
    found = play(scene, visit(scene, np.zeros(100)), parse_profile("8M"), 0, BASELINES["in-view"])
    assert found == pytest.approx((1, 3, (3 * 0.75 + 6) / 10, 4), abs=0.25)


def test_a_known_tour_is_prefetched_ahead_of_the_baselines():
    patterns = Patterns.fit(COMPASS, clockwise(-40, -44), "hamming", None)
    run = partial(play, COMPASS, *clockwise(-42), parse_profile("3M"), 0.04)
    assert run(ByPattern(patterns))[0] < min(run(each)[0] for each in BASELINES.values()) - 0.5


def test_the_five_scenes_cover_the_taxonomy():
    scenes = [ArScene.read(name) for name in SHIPPED]
    assert len({each.layout for each in scenes}) == 5
    assert {sum(bool(o.path_m) for o in each.objects) for each in scenes} == {0, 1, 2}
    kinds = {o.trigger.kind for each in scenes for o in each.objects if o.trigger}
    assert kinds == {"time", "distance", "action"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('objects = [{name = "a", position = [1, 2, 3]}]', "objects 1 position"),
        ('objects = [{name = "a", position_m = [1, 2]}]', "objects 1 position_m"),
        ('objects = [{name = "a", position_m = [1, 2, 3], megabytes = [1, 2]}]', "largest first"),
        ('objects = [{name = "a", position_m = [1, 2, 3], megabytes = [1e-7]}]', "megabytes 1"),
        (
            'objects = [{name = "a", position_m = [1, 2, 3], trigger.kind = "action"}]',
            "never shows",
        ),
        ("objects = [", "not TOML"),
    ],
)
def test_a_fault_in_a_scene_is_named(tmp_path, text, cause):
    (tmp_path / "scene.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        ArScene.read(tmp_path / "scene.toml")


def test_a_scene_that_nobody_sees_earns_no_score(tmp_path):
    scene = tmp_path / "far.toml"
    scene.write_text('[[objects]]\nname = "a"\nposition_m = [500, 0, 100]')
    (tmp_path / "heads").mkdir()
    for viewer in range(5):
        (tmp_path / f"heads/{viewer}.csv").write_text(
            f"time_s,yaw_deg,pitch_deg,forward_m,right_m,up_m\n0,0,0,0,0,1\n9,{viewer},0,1,0,1"
        )
    with pytest.raises(InputError, match="ever has an object in view"):
        tilecast.prefetch(scene, traces=tmp_path / "heads", bandwidths="1M", policies="in-view")
    with pytest.raises(InputError, match="ever has an object in view"):
        tilecast.evaluate("static", scene=scene, traces=tmp_path / "heads")


@pytest.mark.slow
def test_train_evaluate_prefetch_and_report_work_together(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command):
        assert main(command.split()) == 0
        return capsys.readouterr().out

    run("train ace --scene apples --traces synthetic --out ace.json")
    options = "--scene apples --traces synthetic --horizons 0.1,5 --json --out found"
    found = json.loads(run(f"evaluate --predictor ace.json,ace,static,ace-stretched {options}"))
    assert found["ace.json"]["accuracy"] == found["ace"]["accuracy"]
    assert found["ace"]["accuracy"]["5"] > found["static"]["accuracy"]["5"] + 0.1
    assert [each["reads_future"] for each in found.values()] == [False, False, False, True]
    assert (found["ace"]["training_viewers"], "simulated" in found["ace"]["notes"][0]) == (0, True)
    run("report found")
    assert (
        "ace-stretched (reads the future)" in (tmp_path / "found/report/1-accuracy.tex").read_text()
    )
    run("prefetch apples --traces synthetic --bandwidth 20M --policies nearest --out fetched")
    run("report fetched")
    assert "nearest & " in (tmp_path / "fetched/report/1-missing-s.tex").read_text()
    with pytest.raises(InputError, match="another scene"):
        tilecast.evaluate("ace.json", scene="garden", traces="synthetic")
