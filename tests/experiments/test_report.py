"""The report and the server's index, in a real browser."""

import re
import shutil
from io import BytesIO

import numpy as np
import polars as pl
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import tilecast
from helpers import QUIET, program, write_head
from tilecast import InputError
from tilecast.experiments.report.parts import Cell, Table
from tilecast.experiments.sweep.run import SessionsFailed

HOSTILE = "<img src=x onerror=alert(1)>$\\frac_&"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture
def visit(browser):
    """A page that raises an error, opens a dialog or loads anything fails the test."""
    page, complaints, requests = browser.new_page(), [], []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda each: complaints.append(each))
    page.on("request", lambda each: requests.append(each.url))
    yield lambda url: page.goto(url) and page
    page.close()
    assert (complaints, len(requests)) == ([], 1)


class Broken:
    def choose(self, situation):
        raise ValueError(HOSTILE)


def cells(page, caption):
    rows = page.locator("table", has_text=caption).first.locator("tr").all()
    return {
        texts[0]: texts[1:] for texts in (row.locator("td").all_inner_texts() for row in rows[1:])
    }


@pytest.mark.slow
def test_a_sweeps_page_has_its_figures_and_keeps_names_as_text(small_package, tmp_path, visit):
    heads = [write_head(tmp_path / f"{yaw}.csv", [0, 3], yaw) for yaw in (0, 120)]
    policies = [
        {"policy": "monolithic", "buffer_target": 1.1},
        {"name": HOSTILE, "policy": "expected"},
    ]
    experiment = {
        "packages": [small_package],
        "heads": heads,
        "bandwidths": ["80k", "200k", "600k"],
        "predictor": "static",
        "policies": [*policies, Broken],
    }
    with pytest.warns(SessionsFailed):
        table = tilecast.sweep(experiment, tmp_path / "out", jobs=1)
    path = tilecast.report(tmp_path / "out")
    page = visit(path.as_uri())

    assert "6 of 18 sessions failed" in page.locator(".notice").first.inner_text()
    quality = cells(page, "Spatial deviation")
    mean_db = table.filter(contender=HOSTILE)["ws_psnr_db"].mean()
    assert quality[HOSTILE][0].startswith(f"{mean_db:.2f} (")
    assert set(quality["Broken"]) == {"n/a"}
    savings = {name.split("\n")[0]: row for name, row in cells(page, "BD-rate").items()}
    assert re.match(r"[−+]\d+\.\d \(.*\)\n[\d.]+ to [\d.]+ dB", savings[HOSTILE][0])
    assert set(savings["Broken"]) == {"n/a\nfailed sessions"}
    assert "run the sweep again" in page.locator("li", has_text="Failed sessions").inner_text()
    assert page.evaluate("[...document.images].map(each => each.naturalWidth)") == [1020] * 4
    width_pt = re.search(
        rb"/MediaBox \[ 0 0 ([\d.]+)", (path.parent / "2-rate-quality.pdf").read_bytes()
    )
    assert float(width_pt[1]) == pytest.approx(3.4 * 72)
    with pytest.raises(InputError, match="the contenders are"):
        tilecast.report(tmp_path / "out", baseline="ilp")
    assert (path.parent / "2-bd-rate.tex").exists()


def test_latex_takes_no_name_for_a_command():
    table = Table("t", "a\nb", ["Name", "%"], [["[x]\\input{y}_&", "−1"]]).latex()
    assert table.splitlines()[0].startswith("% a b")
    assert r"{[}x]\textbackslash{}input\{y\}\_\& & $-$1 \\" in table


def test_latex_keeps_small_print_under_its_figure_and_notes_as_comments():
    rows = [["x", Cell("1", ("36 to 43 dB", "a_b"))]]
    lines = Table("t", "c", ["Name", "Bits"], rows, ["one\n\\input{y}"]).latex().splitlines()
    assert lines[1] == r"% one \textbackslash{}input\{y\}"
    assert lines[6:9] == [r"x & 1 \\", r" & \scriptsize 36 to 43 dB \\", r" & \scriptsize a\_b \\"]


def test_a_replay_shows_no_score_for_frames_that_have_none(small_package, tmp_path, visit):
    session = {"head": "synthetic", "bandwidth": "1M", "policy": "monolithic"}
    run = tilecast.stream(small_package, out=tmp_path, predictor="static", **session)
    for name, blanks in (("frames.csv", ["nan"] * 12 + [None] * 12), ("segments.csv", [None])):
        table = pl.read_csv(tmp_path / name, infer_schema=False)
        scores = blanks + table["ws_psnr_db"].to_list()[len(blanks) :]
        table.with_columns(ws_psnr_db=pl.Series(scores)).write_csv(tmp_path / name)
    page = visit(tilecast.report(tmp_path).as_uri())

    assert "gaps where frames were not scored" in page.locator("figcaption").inner_text()
    for step, text in (
        (0, "0.0 s"),
        (6, "0.5 s"),
        (12, f"1.0 s, {run.frame_ws_psnr_db[24]:.1f} dB"),
    ):
        page.locator("input").fill(str(step))
        assert page.locator("output").inner_text() == text


@pytest.mark.slow
def test_the_replay_follows_the_slider_and_draws_the_viewport_where_it_was(
    small_package, tmp_path, visit
):
    head = write_head(tmp_path / "head.csv", [0, 1.4, 1.5, 3], [-90, -90, 90, 90], [0, 0, 20, 20])
    session = {"bandwidth": "150k", "predictor": "static", "fov_deg": "60x60"}
    run = tilecast.stream(small_package, head=head, out=tmp_path / "run", **session)
    (tmp_path / "run" / "report").mkdir()
    tilecast.report(tmp_path / "run")
    (tmp_path / "run" / "report" / "mine.txt").write_text("kept")
    page = visit(tilecast.report(tmp_path / "run").as_uri())
    assert (tmp_path / "run" / "report" / "mine.txt").exists()

    for step, yaw_deg, pitch_deg in ((6, -90, 0), (33, 90, 20)):
        page.locator("input").fill(str(step))
        expected = f"{step / 12:.1f} s, {run.frame_ws_psnr_db[2 * step]:.1f} dB"
        assert page.locator("output").inner_text() == expected
        picture = np.asarray(
            Image.open(BytesIO(page.locator("canvas").screenshot())).convert("RGB")
        )
        height, width, _ = picture.shape
        column = picture[:, round((yaw_deg + 4) / 360 * width + width / 2)].astype(int)
        is_outline = (column.min(axis=1) > 245) | (np.abs(column - [255, 92, 57]).max(axis=1) < 20)
        pitches_deg = 90 - 180 * np.flatnonzero(is_outline) / height
        for edge_deg in (pitch_deg - 30, pitch_deg + 30):
            assert np.abs(pitches_deg - edge_deg).min() < 1.5


def test_the_servers_index_shows_each_packages_tiles(small_package, tmp_path, visit):
    shutil.copytree(small_package, tmp_path / "<b>&")
    with tilecast.serving(tmp_path) as url:
        page = visit(url)
    assert page.locator("h2").inner_text() == "<b>&/manifest.mpd"
    best = page.locator("canvas").screenshot()
    page.locator("select").select_option(index=2)
    assert page.locator("canvas").screenshot() != best
    page.locator("input").fill("2")
    assert page.locator("output").inner_text() == "2.0 s"
