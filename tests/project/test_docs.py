import re
import shutil

import numpy as np
import pytest

import tilecast
from clock import on_test_clock
from helpers import ROOT, write_head
from tilecast.cli.main import main
from tilecast.client.settings import AudienceSettings, StreamSettings
from tilecast.encoding.settings import PrepareSettings
from tilecast.experiments.prefetch import PrefetchSettings
from tilecast.experiments.render import RenderSettings
from tilecast.experiments.report.report import ReportSettings
from tilecast.experiments.sweep.run import SweepSettings
from tilecast.options import flag
from tilecast.predictors.evaluation.settings import EvaluateSettings
from tilecast.predictors.training.settings import TrainSettings
from tilecast.server.run import ServeSettings


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)


def printed_by_example(page):
    code = examples(page)[-1]
    lines = []
    exec(code, {"print": lambda *values: lines.append(values)})
    return lines


@pytest.mark.slow
@on_test_clock
def test_the_python_example_runs_and_its_three_scores_agree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores = [line[0] for line in printed_by_example("python.md")]
    assert scores == pytest.approx([scores[0]] * 3, abs=0.1)


def test_the_predictor_example_follows_a_steady_turn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_head(tmp_path / "traces" / "video" / "viewer.csv", np.arange(50) / 10, np.arange(50) * 2)
    assert printed_by_example("prediction.md") == [pytest.approx((5, 0), abs=1e-3)]


@pytest.mark.parametrize(
    ("number", "settings"),
    [
        (0, {"policy": "my.py:Likeliest", "buffer_target_s": 1.1}),
        (1, {"policy": "my.py:JustInTime"}),
        (2, {"policy": "monolithic", "rate_rule": "my.py:Cautious"}),
    ],
)
def test_each_plugin_example_is_short_and_uses_the_link(
    package, tmp_path, monkeypatch, number, settings
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.py").write_text(code := examples("plugins.md")[number])
    summary = tilecast.stream(package, head="synthetic", bandwidth="1M", **settings).summary
    lowest = tilecast.stream(
        package, head="synthetic", bandwidth="10k", policy="monolithic"
    ).summary
    assert len(code.splitlines()) < 30
    assert summary.stall_s == 0
    assert summary.ws_psnr_db > lowest.ws_psnr_db + 2


def test_the_readme_plugin_has_ten_lines_and_uses_the_link(package, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (code,) = examples("../README.md")
    (tmp_path / "my.py").write_text(code)
    fast, slow = (
        tilecast.stream(package, head="synthetic", bandwidth=rate, policy="my.py:Likely").summary
        for rate in ("1M", "100k")
    )
    assert len(code.splitlines()) == 10
    assert fast.stall_s == 0
    assert fast.ws_psnr_db > slow.ws_psnr_db + 2


def test_the_environment_example_earns_about_its_quality(small_package, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(small_package, "package")
    ((total, ws_psnr_db),) = printed_by_example("plugins.md")
    assert total == pytest.approx(3 * ws_psnr_db, rel=0.1)


@pytest.mark.slow
def test_the_tutorial_leads_to_its_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(*examples("tutorial.md"))
    (tmp_path / "experiment.toml").write_text(*examples("tutorial.md", "toml"))
    for command in examples("tutorial.md", "sh")[0].splitlines():
        assert main(command.split()[1:]) == 0
    assert (tmp_path / "results/report/1-rate-quality.pdf").read_bytes().startswith(b"%PDF")
    assert re.search(
        r"mine & (\+|\$-\$)\d", (tmp_path / "results/report/1-bd-rate.tex").read_text()
    )


@pytest.mark.parametrize(
    ("settings", "pages"),
    [
        (PrepareSettings, ["packages.md"]),
        (StreamSettings, ["streaming.md", "network.md", "headset.md", "policies.md"]),
        (EvaluateSettings, ["prediction.md", "sixdof.md"]),
        (TrainSettings, ["prediction.md", "sixdof.md"]),
        (ServeSettings, ["serving.md"]),
        (AudienceSettings, ["streaming.md"]),
        (PrefetchSettings, ["sixdof.md", "prediction.md"]),
        (SweepSettings, ["experiments.md"]),
        (ReportSettings, ["experiments.md"]),
        (RenderSettings, ["experiments.md"]),
    ],
)
def test_every_option_is_documented(settings, pages):
    text = "".join((ROOT / "docs" / page).read_text("utf-8") for page in pages)
    assert [name for name in settings.model_fields if f"`{flag(name)}`" not in text] == []


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors(page):
    """As GitHub makes them from headings. A repeated heading gets a number."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    names = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    repeats = (names[:place].count(name) for place, name in enumerate(names))
    return {f"{name}-{n}" if n else name for name, n in zip(names, repeats, strict=True)}


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name
)
def test_every_relative_link_and_anchor_resolves(page):
    def resolves(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(link)] == []


def test_the_readme_lists_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
