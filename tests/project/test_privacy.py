"""No test here runs ONNX Runtime with its telemetry on."""

import os
import subprocess
import sys

import pytest

from helpers import ROOT, TILECAST
from tilecast.predictors.model import Model

SWITCH = "ORT_DISABLE_TELEMETRY"


def test_importing_tilecast_turns_telemetry_off_before_onnx_runtime_loads():
    """A worker, in a pool or on a cluster, imports Tilecast to unpickle its task."""
    code = f"import os, sys, tilecast; print(os.environ['{SWITCH}'], 'onnxruntime' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {SWITCH: "0"})
    assert output.split() == [b"1", b"False"]


def test_events_are_turned_off_before_a_model_loads_if_onnx_runtime_came_first(monkeypatch):
    import onnxruntime

    calls, load = [], onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "disable_telemetry_events", lambda: calls.append("off"))
    monkeypatch.setattr(
        onnxruntime, "InferenceSession", lambda *a: calls.append("load") or load(*a)
    )
    Model((ROOT / "predictors/weights/lstm.onnx").read_bytes(), "lstm")
    assert calls == ["off", "load"]


@pytest.mark.skipif(sys.platform != "linux", reason="caches are elsewhere on other systems")
def test_a_stream_with_a_model_writes_nothing_in_an_empty_home(small_package, tmp_path):
    environment = {k: v for k, v in os.environ.items() if k != SWITCH and not k.startswith("XDG_")}
    environment |= {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    options = "--head=synthetic", "--bandwidth=1M", "--predictor=lstm"
    command = [*TILECAST, "stream", small_package, *options]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in written if not path.is_relative_to(tmp_path / ".cache/numba")] == []
