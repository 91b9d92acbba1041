import numpy as np
import pytest

import tilecast
from helpers import module, write_head

torch = module("torch")
from tilecast.predictors.training.circuit import Circuits  # noqa: E402


@pytest.mark.parametrize("starts_as_identity", [True, False])
def test_values_and_gradients_match_pennylane(starts_as_identity):
    module("pennylane")
    from pennylane_peer import PennyLaneCircuits

    torch.manual_seed(0)
    ours, mix = Circuits(2, starts_as_identity), torch.randn(2, 5, 4)
    inputs = (2 * torch.randn(5, 4)).requires_grad_()

    def outcome(circuits):
        values = circuits(inputs, circuits.matrices())
        return values, *torch.autograd.grad((values * mix).sum(), [inputs, circuits.angles])

    theirs = outcome(PennyLaneCircuits(ours, "default.qubit"))
    for found, expected in zip(outcome(ours), theirs, strict=True):
        assert expected.abs().max() > 0.1
        torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)


def test_a_block_starts_as_the_identity_which_the_papers_own_inverse_is_not():
    torch.manual_seed(0)
    circuits, identity = Circuits(6), torch.eye(32).expand(6, 32, 32)
    torch.testing.assert_close(circuits.matrices(), identity, atol=1e-5, rtol=0)
    circuits.angles.data[:, 1] = -circuits.angles.data[:, 0]
    assert (circuits.matrices() - identity).abs().max() > 0.5


@pytest.mark.slow
def test_training_learns_a_sway_and_the_model_streams(small_package, tmp_path):
    times_s = np.arange(0, 60, 1 / 30)
    for viewer in range(5):
        yaws_deg = 180 + 60 * np.sin(times_s * (1.5 + viewer / 10))
        write_head(tmp_path / "traces" / "video" / f"{viewer}.csv", times_s, yaws_deg)
    model, shared = tmp_path / "mine.onnx", {"traces": tmp_path / "traces"}
    trained = tilecast.train("qlook", out=model, epochs=8, noise_deg=0, **shared)
    static, mine = tilecast.evaluate(
        "static", model, split=trained.split, horizons_s=[0.25], **shared
    )
    errors_deg = [each.measures["error_deg"]["0.25"].value for each in (static, mine)]
    assert errors_deg[1] < 0.5 * errors_deg[0]
    run = tilecast.stream(small_package, head="synthetic", bandwidth="300k", predictor=model)
    assert run.summary.fallback_share < 0.1
