"""Traces with positions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilecast
from helpers import real, unpacked
from tilecast import InputError
from tilecast.sphere.orientation import direction
from tilecast.traces.folder import read_folder
from tilecast.traces.read import read_head


@given(st.sampled_from([("m", 1), ("cm", 100), ("mm", 1000)]), st.permutations(range(6)))
def test_a_plain_csv_gives_metres_forward_right_and_down(tmp_path_factory, unit, order):
    name, scale = unit
    titles = [
        "time_s",
        "yaw_deg",
        "pitch_deg",
        *(f"{w}_{name}" for w in ("forward", "right", "up")),
    ]
    rows = [titles, [0, 0, 0, 0, 0, 0], [1, 10, 5, scale, 2 * scale, 3 * scale]]
    path = tmp_path_factory.mktemp("csv") / "me.csv"
    path.write_text("\n".join(",".join(str(row[i]) for i in order) for row in rows))
    assert read_head(path).positions_m[1] == pytest.approx([1, 2, -3])


@pytest.mark.parametrize(
    ("titles", "cause"),
    [
        ("x_m,y_m,z_m", "which way they point"),
        ("PosX,PosY,PosZ", "which way they point"),
        ("head_forward_m,head_right_m,head_up_m", "name the column head_forward_m"),
        ("forward,right,up", "no known unit"),
        ("forward_ft,right_ft,up_ft", "no known unit"),
        ("forward_m,left_m,up_m", "right is missing"),
    ],
)
def test_unknown_axes_or_units_are_not_guessed(tmp_path, titles, cause):
    (tmp_path / "me.csv").write_text(f"time_s,yaw_deg,pitch_deg,{titles}\n0,0,0,1,2,3\n1,0,0,1,2,3")
    with pytest.raises(InputError, match=cause):
        read_head(tmp_path / "me.csv")


def test_questsets_calibration_moves_come_in_the_order_that_its_authors_list():
    head = read_head(real("sixdof/questset/sample_movement_data.csv"))
    forward, right, down = head.positions_m.T
    yaw, pitch, roll = head.angles_rad.T
    # Back, forward, left, right, crouch; look down, up, left, right; tilt left, right.
    moves = [-forward, forward, -right, right, down, -pitch, pitch, -yaw, yaw, -roll, roll]
    assert np.all(np.diff([each.argmax() for each in moves]) > 0)
    assert head.controllers_m.shape == (7942, 2, 3)


def test_cwis_viewers_look_at_the_figure_from_a_persons_height():
    heads = read_folder(real("sixdof/cwi_6dof")).heads
    assert (len(heads), len({head.viewer for head in heads})) == (4 * 27 + 13, 27)  # 13 restarts
    assert heads[0].duration_s + heads[1].duration_s == pytest.approx((549 - 2) / 30)
    places_m = np.concatenate([head.positions_m for head in heads])
    rays = direction(np.concatenate([head.angles_rad for head in heads]))
    to_figure = [0.3, 0, -1.5] - places_m
    cosines = np.vecdot(rays, to_figure) / np.linalg.norm(to_figure, axis=1)
    assert np.median(cosines) > np.cos(np.radians(20))
    assert 1.5 < np.median(-places_m[:, 2]) < 2


def test_eyenavgs_is_levelled_and_its_viewers_walk_forwards(tmp_path):
    folder = unpacked("eyenavgs", "sixdof")
    for path in sorted(folder.rglob("user10[1-4]_nyc.csv")):
        head = read_head(path)
        steps_m = np.diff(head.positions_m, axis=0)
        assert head.positions_m[:, 2].std() < 0.2 < head.positions_m[:, :2].std()
        assert np.vecdot(steps_m, direction(head.angles_rad[1:])).sum() > 1
    (tmp_path / path.name).write_bytes(path.read_bytes())
    with pytest.raises(InputError, match=r"scene_setting\.csv"):
        read_head(tmp_path / path.name)


def test_errors_are_right_across_the_seam(tmp_path):
    """A steady walk and turn, which passes ±180° again and again."""
    times_s = np.arange(600) / 30
    rows = np.column_stack(
        [times_s, (100 * times_s + 180) % 360 - 180, *[0 * times_s] * 3, times_s]
    )
    header = "time_s,yaw_deg,pitch_deg,up_m,right_m,forward_m"
    np.savetxt(tmp_path / "me.csv", rows, delimiter=",", header=header, comments="")
    static, moving, qlook = (
        {name: found["0.1"].value for name, found in each.measures.items()}
        for each in tilecast.evaluate(
            "static", "dead-reckoning", "qlook", traces=tmp_path, horizons_s=[0.1], every_s=0.1
        )
    )
    expected = {"yaw_rmse_deg": 10, "mse_deg2": 100 / 3, "position_error_m": 0.1}
    assert {name: static[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert [moving[name] for name in expected] == pytest.approx([0, 0, 0], abs=1e-3)
    assert qlook["yaw_rmse_deg"] < 5
