import json
import os
import shlex
import socket
import subprocess
import sys
from io import BytesIO, TextIOWrapper

import pytest

import tilecast
from helpers import TINY, counting, write_head, write_video
from tilecast.cli.main import COMMANDS, main


@pytest.fixture(scope="module")
def files(tmp_path_factory, package):
    folder = tmp_path_factory.mktemp("files")
    write_video(folder / "video.mp4", counting(30, 256, 128))
    (folder / "empty").touch()
    (folder / "link.txt").write_text("0 1\n1 2\n" + "2 2\n" * 500)
    (folder / "head.csv").write_text(
        "time_s,yaw_deg,pitch_deg\n" + "".join(f"{t},0,0\n" for t in range(10))
    )
    tilecast.stream(
        package, head="synthetic", bandwidth="1M", policy="monolithic", out=folder / "run"
    )
    return folder


@pytest.fixture
def command(files, package, url, monkeypatch, capfd):
    monkeypatch.chdir(files)

    def run(line):
        places = {"PACKAGE": str(package), "URL": url, "PORT": url.rpartition(":")[2]}
        words = [places.get(word, word).replace("URL/", f"{url}/") for word in shlex.split(line)]
        return main(words), *capfd.readouterr()

    return run


PLAY = "--head head.csv --bandwidth 1M --out new"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("prepare missing.mp4 new", "missing.mp4: no such file"),
        ("prepare empty new", "empty is empty"),
        ("prepare link.txt new", "link.txt is not a video"),
        ("prepare run new", "run is not a file"),
        ("prepare video.mp4 new --grid 16x32", "Use --grid 8x16 or --size 512x256"),
        ("prepare video.mp4 new --grid 1,20,1", "Use --grid 1,16,1 or --size 320x128"),
        ("prepare video.mp4 new --grid 4", "--grid 4: write it like 4x8"),
        ("prepare video.mp4 new --grid 0x8", "--grid 0x8"),
        ("prepare video.mp4 new --grid 99x99", "limit is 2048 tiles"),
        ("prepare video.mp4 new --size 255x128", "must be even"),
        ("prepare video.mp4 new --qps 22,60", "run from 0 to 51"),
        ("prepare video.mp4 new --start 5", "ends at 1.0 s"),
        ("prepare video.mp4 new --segment nan", "--segment nan"),
        ("prepare video.mp4 new --segment 0.001", "shorter than one frame"),
        ("prepare video.mp4 head.csv", "head.csv is a file"),
        ("prepare video.mp4", "required: PACKAGE"),
        ("serve missing", "missing: no such folder"),
        ("serve run", "no finished package"),
        ("serve PACKAGE --port PORT", "can't listen on 127.0.0.1"),
        (f"stream missing {PLAY}", "missing: no such package"),
        (f"stream video.mp4 {PLAY}", "not a Tilecast package"),
        (f"stream URL/other/manifest.mpd {PLAY}", "no manifest at that address"),
        (f"stream PACKAGE {PLAY} --head link.txt", "not a head trace"),
        (f"stream PACKAGE {PLAY} --head video.mp4", "unknown format"),
        (f"stream PACKAGE {PLAY} --bandwidth head.csv", "not a bandwidth trace"),
        (f"stream PACKAGE {PLAY} --bandwidth 10", "Did you mean 10M?"),
        (f"stream PACKAGE {PLAY} --bandwidth none", "needs a URL"),
        (f"stream PACKAGE {PLAY} --policy best", "name one of expected"),
        (f"stream PACKAGE {PLAY} --fov 200x100", "--fov 200x100"),
        (f"stream PACKAGE {PLAY} --head-offset 50", "--head-offset"),
        (f"stream PACKAGE {PLAY} --out run", "--overwrite"),
        (f"stream PACKAGE {PLAY} --out . --overwrite", "holds other files"),
        ("score missing --source video.mp4", "missing: no such run"),
        ("score run --source video.mp4", "not the video that run played"),
        ("inspect empty", "empty is empty"),
        ("inspect 'two\nlines'", "two lines: no such file"),
        ("demo --head missing.csv --out new", "missing.csv: no such file"),
        (f"stream PACKAGE {PLAY} --predictor best", "no predictor: static"),
        (f"stream PACKAGE {PLAY} --predictor video.mp4", "not an ONNX model"),
        (f"stream PACKAGE {PLAY} --predictor mnet", "needs maps"),
        (f"stream PACKAGE {PLAY} --crowd .", "no other viewers"),
        ("prepare video.mp4 new --saliency missing.mp4", "missing.mp4: no such file"),
        ("evaluate --predictor static --traces missing", "missing: no such folder"),
        ("evaluate --predictor static --traces PACKAGE", "no head traces"),
        ("evaluate --predictor static --traces . --horizons 20", "long enough"),
        ("evaluate --predictor static --traces . --horizons 0,1", "--horizons 0,1"),
        ("evaluate --predictor static --traces . --split shipped", "split's test part"),
        ("evaluate --predictor static --traces . --split link.txt", "not a split file"),
        ("evaluate --predictor static --traces . --export head.csv", "--overwrite"),
        ("evaluate --predictor static --traces . --videos Rhino", "starts with Rhino"),
        ("train static --traces . --out new", "can't be trained"),
        ("train hnet --traces . --out head.csv", "--overwrite"),
        ("play", "invalid choice"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(command, files, line, cause):
    status, out, err = command(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("error: ")
    assert cause in err
    assert not (files / "new").exists()


def test_an_unreachable_server_gives_one_line(command, files):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        status, _, err = command(f"stream http://127.0.0.1:{unanswered.getsockname()[1]} {PLAY}")
    assert (status, err.count("\n")) == (1, 1)
    assert "Is the server running?" in err
    assert not (files / "new").exists()


def test_json_output_has_its_documented_keys(command, scene):
    summary = json.loads(command("stream PACKAGE --head head.csv --bandwidth 1M --rtt 7 --json")[1])
    figures = "ws_psnr_db ws_psnr_p5_db stall_s startup_s played_s bytes wasted_bytes wall_s"
    assert all(summary[key] >= 0 for key in figures.split())
    assert (summary["policy"], summary["rtt_ms"], summary["buffer_max_s"]) == ("expected", 7, 3)
    score = json.loads(command(f"score run --source {shlex.quote(str(scene))} --json")[1])
    assert score["ws_psnr_db"] == pytest.approx(sum(score["segments"]) / 8, abs=1e-3)
    link, head = (json.loads(command(f"inspect {n} --json")[1]) for n in ("link.txt", "head.csv"))
    assert (link["duration_s"], link["mean_bps"]) == (2, 2e6)
    assert (head["duration_s"], head["samples"]) == (9, 10)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(name, capsys):
    with pytest.raises(SystemExit) as stop:
        main([name, "--help"])
    assert stop.value.code == 0
    assert capsys.readouterr().out.startswith(f"usage: tilecast {name}")


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
@pytest.mark.parametrize("words", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_prints_on_a_console_that_lacks_some_letters(words, encoding, monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := TextIOWrapper(BytesIO(), encoding))
    with pytest.raises(SystemExit, match="0"):
        main([*words, "--help"])
    console.seek(0)
    assert console.read().startswith("usage: tilecast")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_latin_1_file_name_is_printed_with_an_escape(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    name = os.fsdecode(b"caf\xe9")
    write_video(tmp_path / "video.mp4", counting(3))
    write_head(tmp_path / f"{name}.csv", [0, 1], 0)
    assert main(["prepare", "video.mp4", name, *(f"--{k}={v}" for k, v in TINY.items())]) == 0
    assert r"caf\udce9" in capsys.readouterr().out
    assert main(["inspect", f"{name}.csv", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["viewer"] == r"caf\xe9"
    assert main(["inspect", f"{name}.txt"]) == 2
    assert r"caf\udce9.txt: no such file" in capsys.readouterr().err


def test_the_overview_loads_no_heavy_library():
    code = "import sys, tilecast.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "aiohttp", "av"} & set(loaded)


def test_every_listed_export_loads_without_gymnasium_or_dask():
    code = (
        "import sys; sys.modules.update(gymnasium=None, distributed=None)\n"
        "from tilecast import *\n"
        "import inspect, tilecast; print(*dict(inspect.getmembers(tilecast)))"
    )
    listed = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"stream", "prepare", "Policy", "InputError"} <= set(listed)
