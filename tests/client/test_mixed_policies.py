"""Viewers with different policies behind one link."""

import json

import pytest

import tilecast
from clock import on_test_clock
from tilecast import InputError
from tilecast.cli.main import main
from tilecast.client.metrics.audience import Audience

SESSION = {"head": "synthetic", "bandwidth": "100k", "predictor": "static"}
PLUGIN = """
class Fixed:
    def __init__(self, share=1.0):
        self.share = share

    def rate_bps(self, *state):
        return 1e6 * self.share
"""


def many(package, policy, viewers=2, **settings):
    return tilecast.stream_many(package, policy=policy, viewers=viewers, **SESSION | settings)


def test_viewers_take_the_policies_in_turn_and_each_policy_has_its_means(small_package):
    audience = many(small_package, "viewport,monolithic", 3, shared=True)
    first, whole, third = audience.sessions
    assert [each.policy for each in audience.sessions] == ["viewport", "monolithic", "viewport"]
    assert audience.policies["viewport"].model_dump() == pytest.approx(
        {
            "viewers": 2,
            "ws_psnr_db": (first.ws_psnr_db + third.ws_psnr_db) / 2,
            "rate_bps": 8 * (first.bytes + third.bytes) / 2 / 3,
            "stall_s": (first.stall_s + third.stall_s) / 2,
        },
        rel=1e-4,
    )
    assert first.stall_s > 0
    assert audience.policies["monolithic"].ws_psnr_db == pytest.approx(whole.ws_psnr_db, abs=1e-4)


def test_each_policy_plays_as_it_would_alone_with_the_settings_that_it_uses(small_package):
    own = {"two-tier": {"margin_deg": 40, "skip": True}, "monolithic": {}}
    audience = many(small_package, list(own), **own["two-tier"])
    for summary, (policy, settings) in zip(audience.sessions, own.items(), strict=True):
        alone = tilecast.stream(small_package, policy=policy, **SESSION, **settings).summary
        assert (summary.bytes, summary.ws_psnr_db) == (alone.bytes, alone.ws_psnr_db)
        assert summary.notes == []


def test_a_setting_that_no_policy_uses_gets_its_note_or_refusal(small_package):
    audience = many(small_package, "viewport,monolithic", nu=1)
    assert [[note[:18] for note in each.notes] for each in audience.sessions] == [
        ["--nu had no effect"]
    ] * 2
    with pytest.raises(InputError, match="--skip on needs --fallback on"):
        many(small_package, "viewport,monolithic", skip=True)
    with pytest.raises(InputError, match="--set V: the class of no plug-in"):
        many(small_package, "viewport,monolithic", set="V=2")


def test_a_keyword_goes_only_to_the_plug_in_that_takes_it(small_package, tmp_path):
    (path := tmp_path / "rule.py").write_text(PLUGIN)
    audience = many(small_package, "flare,monolithic", rate_rule=f"{path}:Fixed", set="share=0.001")
    assert [(each.set, each.notes) for each in audience.sessions] == [
        ({}, []),
        ({"share": 0.001}, []),
    ]


@pytest.mark.parametrize(
    ("options", "line"),
    [
        (["--policy=flare,ilp"], "--policy names 2 policies, so it needs --viewers 2 or more"),
        (["--policy=flare,", "--viewers=2"], "--policy lacks a name"),
        (["--policy=flare,best", "--viewers=2"], "--policy best: name one of"),
    ],
)
def test_a_wrong_list_of_policies_gets_one_line(small_package, capsys, options, line):
    assert main(["stream", str(small_package), "--head=synthetic", "--bandwidth=1M", *options]) == 2
    [printed] = capsys.readouterr().err.splitlines()
    assert printed.startswith(f"error: {line}")


def test_the_command_shows_each_policy_and_replaces_a_file_that_has_none(
    small_package, tmp_path, capsys
):
    command = ["stream", str(small_package), *(f"--{k}={v}" for k, v in SESSION.items())]
    command += ["--policy=viewport,monolithic", "--viewers=2", "--shared", f"--out={tmp_path}"]
    assert main(command) == 0
    stored = json.loads((path := tmp_path / "viewers.json").read_text())
    policies = stored.pop("policies")
    last_line = capsys.readouterr().out.splitlines()[-1]
    assert f"monolithic  1 of 2: {policies['monolithic']['ws_psnr_db']:.2f} dB" in last_line
    path.write_text(json.dumps(stored | {"format": 1}))
    assert Audience.parse(path.read_bytes(), path).model_dump()["policies"] == policies
    assert main([*command, "--overwrite"]) == 0


@on_test_clock
def test_mixed_viewers_play_over_http_as_in_virtual_time(small_package):
    with tilecast.serving(small_package) as url:
        real = many(url, "monolithic,two-tier", shared=True).policies
    for name, virtual in many(small_package, "monolithic,two-tier", shared=True).policies.items():
        assert real[name].ws_psnr_db == pytest.approx(virtual.ws_psnr_db, abs=0.2)
        assert real[name].rate_bps == pytest.approx(virtual.rate_bps, rel=0.03)
