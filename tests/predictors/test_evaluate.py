import json

import numpy as np
import pytest

import tilecast
from helpers import write_head
from tilecast import InputError
from tilecast.cli.main import main
from tilecast.predictors.evaluation.metrics import Viewers, log_loss
from tilecast.sphere.viewport import Viewport

TIMES_S = np.arange(0, 20, 0.05)


@pytest.fixture
def turners(tmp_path):
    """Viewers who turn steadily along the horizon, over the seam, at 10, 20 and 60° a second."""
    for speed in (10, 20, 60):
        write_head(
            tmp_path / "traces" / "video" / f"={speed}.csv", TIMES_S, 171.3 + speed * TIMES_S
        )
    return tmp_path / "traces"


def values(evaluation, measure):
    return [each.value for each in evaluation.measures[measure].values()]


def test_errors_are_those_of_the_closed_form(turners, capsys):
    main(["evaluate", "--predictor=static", f"--traces={turners}", "--horizons=0.5,1", "--json"])
    found = json.loads(capsys.readouterr().out)
    assert found["error_deg"] == found["yaw_mae_deg"] == pytest.approx({"0.5": 15, "1": 30})
    assert found["yaw_rmse_deg"]["1"] == pytest.approx(np.sqrt((100 + 400 + 3600) / 3))
    assert found["pitch_mae_deg"]["1"] == pytest.approx(0)
    assert found["intervals"]["error_deg"]["1"] == pytest.approx([10, 60])


def test_the_oracle_is_perfect_and_marked(turners):
    (oracle,) = tilecast.evaluate("oracle", traces=turners, horizons_s=[1])
    assert values(oracle, "tile_hit_rate") == values(oracle, "compensation_rate") == [1]
    assert oracle.reads_future and "reads the future" in oracle.notes[0]


def test_the_compensation_rate_is_the_share_of_the_screen_that_the_camera_covers():
    # Turned by 25°, a camera of 90° ends 20° past the middle of the screen, at any height.
    screen, camera, ahead = Viewport(90, 20), Viewport(90, 90), np.zeros((1, 3))
    share = screen.share_within(ahead, camera, np.radians([[25, 0, 0]]))
    assert share == pytest.approx((1 + np.tan(np.radians(20))) / 2, abs=0.025)


def test_log_loss_and_calibration_of_known_chances():
    seen = (np.arange(400) % 4 == 0).reshape(100, 4)
    viewers, entropy = Viewers(np.arange(100) % 5), -(0.25 * np.log(0.25) + 0.75 * np.log(0.75))
    assert log_loss(np.full(seen.shape, 0.25), seen).mean() == pytest.approx(entropy)
    assert viewers.calibration_error(np.full(seen.shape, 0.25), seen).value == 0
    assert viewers.calibration_error(np.full(seen.shape, 0.45), seen).value == pytest.approx(0.2)


class Still:
    lags_s = np.zeros(1)

    def predict(self, past, ahead_s):
        return tilecast.Trajectory(np.repeat(past.angles_rad, ahead_s.shape[1], axis=1))


def test_a_users_object_and_file_are_marked_on_equal_terms(turners, tmp_path):
    options = {"traces": turners, "horizons_s": [0.5, 1]}
    saved = tmp_path / "predictions.csv"
    (static,) = tilecast.evaluate("static", export=saved, **options)
    for own in tilecast.evaluate(Still(), saved, plot=tmp_path / "plot.svg", **options):
        for measure in static.measures:
            assert values(own, measure) == pytest.approx(values(static, measure), abs=2e-3)
    assert "Still" in (tmp_path / "plot.svg").read_text("utf-8")
    lines = saved.read_text().splitlines()
    assert lines[1].startswith("./video/=10.csv,")
    saved.write_text("\n".join(lines[:-1]))
    with pytest.raises(InputError, match=r"no prediction for video/=60\.csv at 18 s, 1 s ahead"):
        tilecast.evaluate(saved, **options)


def test_a_split_selects_by_viewer_or_by_video(turners, tmp_path):
    write_head(turners / "other" / "=10.csv", TIMES_S, 4 * TIMES_S)

    def error_deg(split):
        (tmp_path / "split.json").write_text(json.dumps(split))
        options = {"traces": turners, "horizons_s": [1], "split": str(tmp_path / "split.json")}
        return values(tilecast.evaluate("static", **options)[0], "error_deg")[0]

    assert error_deg({"viewers": {"test": ["=10"]}}) == pytest.approx(7)
    assert error_deg({"videos": {"test": ["other"]}}) == pytest.approx(4)
    assert error_deg(
        {"viewers": {"test": ["=10"]}, "videos": {"train": ["other"]}}
    ) == pytest.approx(10)
    with pytest.raises(InputError, match="two parts"):
        error_deg({"viewers": {"test": ["=10"], "train": ["=10"]}})


@pytest.mark.slow
def test_the_shipped_models_meet_their_marks_on_imts_test_viewers(imt):
    options = {"traces": imt, "split": "shipped", "horizons_s": [0.25, 1, 3]}
    static, hsmf, heatmap = tilecast.evaluate("static", "hsmf", "heatmap", **options)
    assert (heatmap.viewers, heatmap.training_viewers) == (12, 0)
    for model in (hsmf, heatmap):
        shares = np.divide(values(model, "error_deg"), values(static, "error_deg"))
        assert (shares[:2] < [0.7, 0.85]).all()
    assert np.less(values(heatmap, "log_loss"), values(hsmf, "log_loss")).all()
    assert max(values(heatmap, "calibration_error")) < 0.03
    assert max(values(static, "calibration_error")) < 0.03  # its blur is a fair one
