"""What `--overwrite` may replace."""

from pathlib import Path

import pytest

import tilecast
from helpers import contents

STREAM = "stream package --head short.csv --bandwidth 1M --policy monolithic --out run --overwrite"


def test_a_second_run_cannot_write_the_folder_of_a_running_one(cli):
    def intrude(_):
        assert "another `tilecast stream` is writing run" in cli(STREAM, status=2).err

    session = {"head": "short.csv", "bandwidth": "200k", "policy": "monolithic", "overwrite": True}
    tilecast.stream("package", out="run", on_segment=intrude, **session)
    tilecast.stream("package", out="alone", **session)
    for name in ("segments.csv", "frames.csv", "shown.csv"):
        assert Path("run", name).read_text() == Path("alone", name).read_text()


@pytest.mark.parametrize("text", ['{"format": 1, "mine": true}', "[1, 2]", ""])
@pytest.mark.parametrize(("name", "more"), [("summary.json", ""), ("viewers.json", "--viewers 2")])
def test_a_users_own_file_is_never_replaced(cli, name, more, text):
    Path("run").mkdir()
    Path("run", name).write_text(text)
    assert name in cli(f"{STREAM} {more}", status=2).err
    assert contents(Path("run")) == {name: text.encode()}


def test_the_old_runs_report_and_trace_go_and_the_users_notes_stay(cli):
    cli(f"{STREAM} --trace")
    Path("run/report").mkdir()
    Path("run/report/report.json").write_text('{"format": 1, "files": ["index.html"]}')
    for name in ("notes.txt", "report/index.html", "report/mine.txt"):
        Path("run", name).write_text("text")
    before = contents(Path("run"))
    cli(f"{STREAM} --predictor missing.py:Mine", status=2)
    assert contents(Path("run")) == before
    cli(STREAM)
    gone = before.keys() - contents(Path("run")).keys()
    assert gone == {"trace.json", "report/index.html", "report/report.json"}
