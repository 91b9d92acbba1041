"""The player's behaviour, pinned. Run this file to record it again."""

import json
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import tilecast

DATA = Path(__file__).parents[1] / "data"
FIGURES = ("bytes", "requests", "ws_psnr_db", "stall_s", "startup_s")
LINKS = [
    "190k",
    "fluctuating:200k,spread=0.6",
    {"trace": "steps:400k,0,120k,every=2.5", "rtt": 120},
]
POLICIES = [
    *("expected", "flare", "ilp", "monolithic", "viewport", "two-tier"),
    {"policy": "monolithic", "rate_rule": ["bola", "mpc"]},
    {"policy": "expected", "fallback": False},
    {"policy": "ilp", "fallback": True},
    {"policy": ["expected", "two-tier"], "decoders": 1, "decoder_speed": 16},
]


def played(stored):
    """The predictor is not a network, whose last digits would vary with the processor."""
    inputs = {"packages": stored / "package", "heads": stored / "heads/scene/viewer1.csv"}
    grid = {"bandwidths": LINKS, "policies": POLICIES, "predictor": "linear"}
    rows = tilecast.sweep(inputs | grid, jobs=1).to_dicts()
    return {f"{row['contender']} on {row['link']}": [row[name] for name in FIGURES] for row in rows}


def test_every_policy_plays_as_it_was_recorded(stored):
    recorded = json.loads((DATA / "sessions.json").read_text())
    assert played(stored) == {
        name: pytest.approx(each, abs=2e-4) for name, each in recorded.items()
    }


if __name__ == "__main__":
    with TemporaryDirectory() as folder, tarfile.open(DATA / "format1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
        lines = (f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in played(Path(folder)).items())
        (DATA / "sessions.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
