import pickle
from contextlib import contextmanager

import numpy as np
import pytest
from test_predictors import Trap

import tilecast
from helpers import TINY, counting, module, write_head, write_video
from tilecast import InputError


@pytest.fixture(scope="module")
def swayers(tmp_path_factory):
    """Synthetic viewers who sway regularly, which is easy to learn."""
    module("torch")
    folder, times_s = tmp_path_factory.mktemp("swayers"), np.arange(0, 12, 0.04)
    for viewer in range(6):
        write_head(folder / "video" / f"{viewer}.csv", times_s, 40 * np.sin(1.5 * times_s + viewer))
    return folder


def stopping_after(epochs):
    def progress(done, total):
        if done == epochs:
            raise KeyboardInterrupt

    @contextmanager
    def stage(name):
        yield progress

    return stage


@pytest.mark.slow
@pytest.mark.parametrize(("name", "epochs"), [("hnet", 25), ("lstm", 60), ("heatmap", 25)])
def test_a_model_learns_and_knows_its_own_viewers(swayers, tmp_path, name, epochs):
    trained = tilecast.train(name, traces=swayers, out=tmp_path / "model.onnx", epochs=epochs)
    options = {"traces": swayers, "split": trained.split, "horizons_s": [0.25]}
    static, model = tilecast.evaluate("static", trained.model, **options)
    errors = [each.measures["error_deg"]["0.25"].value for each in (static, model)]
    assert errors[1] < 0.6 * errors[0]
    assert (model.viewers, model.training_viewers) == (1, 0)
    assert tilecast.evaluate(trained.model, part="train", **options)[0].training_viewers == 4
    assert str(tmp_path).encode() not in trained.model.read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "model.onnx",
        "model.onnx.split.json",
    ]


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_model_and_the_seed_matters(swayers, tmp_path):
    def model(name, **options):
        path = tilecast.train(
            "heatmap", traces=swayers, out=tmp_path / name, epochs=3, **options
        ).model
        return path.read_bytes()

    with pytest.raises(KeyboardInterrupt):
        model("resumed", stage=stopping_after(2))
    assert not (tmp_path / "resumed").exists()
    resumed = model("resumed", stage=stopping_after(0))  # which would stop a fresh start
    assert resumed == model("whole") != model("other", seed=1)


def test_a_checkpoint_runs_no_code(swayers, tmp_path):
    options = {"traces": swayers, "out": tmp_path / "model.onnx", "epochs": 2}
    with pytest.raises(KeyboardInterrupt):
        tilecast.train("lstm", stage=stopping_after(1), **options)
    next(tmp_path.rglob("*.pt")).write_bytes(pickle.dumps(Trap(tmp_path / "sprung"), protocol=2))
    with pytest.raises(InputError, match="not a checkpoint"):
        tilecast.train("lstm", **options)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.slow
def test_fusion_leaves_its_cores_frozen_and_cross_validates(swayers, tmp_path):
    options = {"traces": swayers, "epochs": 3}
    with pytest.raises(InputError, match="needs --maps"):
        tilecast.train("hsmf", out=tmp_path / "hsmf", **options)
    video = write_video(tmp_path / "video.mp4", counting(4), rate="1")
    package = tilecast.prepare(video, tmp_path / "package", maps=True, **TINY)
    fused = tilecast.train("hsmf", out=tmp_path / "hsmf", maps=[f"video={package}"], **options)
    alone = tilecast.train("hnet", out=tmp_path / "hnet", folds=3, **options)
    without_maps = tilecast.evaluate(fused.model, alone.model, traces=swayers, horizons_s=[1])
    assert without_maps[0].measures["error_deg"] == without_maps[1].measures["error_deg"]
    assert fused.validation_error_deg != alone.validation_error_deg
    assert len({fold["1"] for fold in alone.fold_errors_deg}) == 3
