"""Each service's own command, run on this machine. The image itself is not built."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from helpers import ROOT, TILECAST, program, wait_for
from nginx_peer import SERVER, free_port


def services(**variables):
    command = [
        program("docker-compose"),
        "-f",
        ROOT / "docker-compose.yml",
        "config",
        "--format=json",
    ]
    return json.loads(subprocess.check_output(command, env=os.environ | variables))["services"]


def test_by_default_the_services_run_the_synthetic_demo_in_order():
    found = services()
    assert found["prepare"]["command"][-2:] == ["synthetic", "/packages/synthetic"]
    assert found["server"]["depends_on"]["prepare"]["condition"] == "service_completed_successfully"
    assert found["client"]["depends_on"]["server"]["condition"] == "service_healthy"
    assert [port["host_ip"] for port in found["server"]["ports"]] == ["127.0.0.1"]


def test_the_cluster_is_off_by_default_publishes_nothing_and_shares_its_paths():
    assert "scheduler" not in services()
    found = services(
        COMPOSE_PROFILES="cluster", TILECAST_WORKERS="3", TILECAST_EXPERIMENT="my.toml"
    )
    assert not any("ports" in found[name] for name in ("scheduler", "worker", "sweep"))
    assert (found["worker"]["scale"], found["sweep"]["command"][-1]) == (3, "my.toml")
    assert found["worker"]["volumes"] == found["sweep"]["volumes"][:2]


def test_the_edge_is_off_by_default_and_publishes_the_tested_http2_port_on_loopback():
    assert "edge" not in services()
    found = services(COMPOSE_PROFILES="edge", TILECAST_EDGE_PORT="9000")
    [port], (configuration, packages) = found["edge"]["ports"], found["edge"]["volumes"]
    assert (port["host_ip"], port["published"]) == ("127.0.0.1", "9000")
    assert SERVER.samefile(configuration["source"])  # which the tests of HTTP/2 run
    text = SERVER.read_text()
    assert re.findall(r"listen (\d+) http2;", text) == [str(port["target"])]
    assert re.findall(r"root (\S+);", text) == [packages["target"]]
    assert [packages] == found["server"]["volumes"]


@pytest.mark.slow
@pytest.mark.realtime
def test_the_services_stream_a_users_own_video(scene, tmp_path):
    shutil.copy(scene, tmp_path / "my video.mp4")
    (tmp_path / "my head.csv").write_text("time_s,yaw_deg,pitch_deg\n0,0,0\n2,40,0\n")
    found = services(
        TILECAST_DATA=str(tmp_path),
        TILECAST_VIDEO="my video.mp4",
        TILECAST_HEAD="my head.csv",
        TILECAST_BANDWIDTH="2M",
        TILECAST_PREPARE_OPTIONS="--size 256x128 --duration 1",
    )
    port = free_port()
    outside = {"0.0.0.0": "127.0.0.1", "//server:": "//127.0.0.1:", "8080": str(port)}

    def localised(words, service):
        volumes = found[service]["volumes"]
        places = {v["target"]: str(tmp_path / v["source"]) for v in volumes} | outside
        for inside, here in places.items():
            words = [word.replace(inside, here) for word in words]
        return words

    def start(service):
        command = [*TILECAST, *localised(found[service]["command"], service)]
        (folder,) = localised([found[service]["working_dir"]], service)
        return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)

    with start("prepare") as prepare:
        assert prepare.wait() == 0
    check = [sys.executable, *localised(found["server"]["healthcheck"]["test"][2:], "server")]
    assert subprocess.run(check, capture_output=True).returncode != 0
    with start("server") as server:
        try:
            wait_for(lambda: subprocess.run(check, capture_output=True).returncode == 0)
            with start("client") as client:
                table = client.stdout.read()
        finally:
            server.terminate()
    assert client.returncode == 0
    runs = sorted(tmp_path.glob("results/demo-1/*/summary.json"))
    assert len(runs) == 4
    assert "expected with heatmap" in (tmp_path / "results/demo-1/report/index.html").read_text()
    for path in runs:
        summary = json.loads(path.read_text())
        assert (summary["head"], summary["bandwidth"]) == ("my head.csv", "2M")
        assert f"{summary['ws_psnr_db']:.2f} dB" in table
