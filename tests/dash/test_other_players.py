"""What a package tells players that know nothing of Tilecast."""

import re
import subprocess
from urllib.parse import urlsplit

import imageio_ffmpeg
import numpy as np
import pytest
from lxml import etree
from playwright.sync_api import sync_playwright

import tilecast
from helpers import QUIET, ROOT, TINY, counting, decoded, program, unavailable, write_video
from tilecast.dash.levels import AT_FITTING_LEVEL
from tilecast.dash.mp4 import configuration
from tilecast.dash.package import PackageFolder

DASH_JS = ROOT / ".cache" / "dashjs" / "dash.all.min.js"
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
PLAY_TO_THE_END = """async url => {
    const video = document.querySelector("video"), player = dashjs.MediaPlayer().create();
    player.updateSettings({streaming: {utcSynchronization: {enabled: false}}});
    await new Promise((resolve, reject) => {
        video.onended = resolve;
        player.on("error", event => reject(new Error(event.error.message)));
        setTimeout(() => reject(new Error("the video did not end")), 120_000);
        player.initialize(video, url, true);
    });
    const canvas = new OffscreenCanvas(128, 64).getContext("2d");
    canvas.drawImage(video, 0, 0, 128, 64);
    const grey = (x, y) => canvas.getImageData(x, y, 1, 1).data[1];
    return [video.currentTime, [16, 48].map(y => [32, 96].map(x => grey(x, y)))];
}"""
# For the 128x64 tiles of noise: the level that their size needs, the lowest level that allows
# their rate, and the limits in Mb/s of the level below it and of its own, from each standard.
LEVELS = {
    "h264": ("avc1.64000a", "avc1.640014", 0.768 * 1.25, 2 * 1.25),
    "hevc": ("hvc1.1.6.L30.90", "hvc1.1.6.L63.90", 1.5, 3),
    "av1": ("av01.0.00M.08", "av01.0.01M.08", 1.5, 3),
}


@pytest.fixture(scope="module", params=LEVELS)
def noisy(request, tmp_path_factory):
    """Far more bits than its size suggests, and a fallback of a tile's size."""
    folder = tmp_path_factory.mktemp("noisy")
    video = write_video(folder / "v.mp4", np.random.default_rng(0).integers(0, 256, (3, 128, 256)))
    settings = {"grid": "2x2", "qps": "10,40", "fallback_size": "128x64", "preset": "superfast"}
    return PackageFolder(
        tilecast.prepare(video, folder / "package", codec=request.param, jobs=1, **settings)
    )


def ffmpeg_log(*arguments, stdin=None):
    command = [imageio_ffmpeg.get_ffmpeg_exe(), *map(str, arguments), "-f", "null", "-"]
    return subprocess.run(command, input=stdin, check=True, capture_output=True).stderr.decode()


@pytest.mark.slow
@pytest.mark.realtime
def test_dash_js_plays_the_whole_sphere(tmp_path):
    if not DASH_JS.exists():
        unavailable("dash.js")
    quarters = np.array([[40, 100], [160, 220]])
    luma = np.tile(np.kron(quarters, np.ones((32, 64))), (15, 1, 1))
    # Left to itself, dash.js takes the set with the fewest bits for a pixel: here, a flat tile.
    luma[:, :8, :64] = np.random.default_rng(0).integers(0, 256, (15, 8, 64))
    settings = TINY | {"codec": "h264", "grid": "2x2", "qps": "20,30", "segment_s": 0.2}
    folder = tilecast.prepare(write_video(tmp_path / "v.mp4", luma), tmp_path / "p", **settings)

    with tilecast.serving(folder) as url, sync_playwright() as playwright:
        flags = [*QUIET, ONLY_LOOPBACK]
        page = playwright.chromium.launch(
            executable_path=program("chromium"), args=flags
        ).new_page()
        requests = []
        page.on("request", lambda each: requests.append(each.url.removeprefix("blob:")))
        page.route(
            "**/player", lambda it: it.fulfill(content_type="text/html", body="<video muted>")
        )
        page.goto(f"{url}/player")
        page.add_script_tag(path=DASH_JS)
        played_s, shown = page.evaluate(PLAY_TO_THE_END, f"{url}/manifest.mpd")
    assert played_s == pytest.approx(0.5, abs=0.04)
    on_screen = (quarters - 16) * 255 / 219  # from the range of video
    assert np.array(shown) == pytest.approx(on_screen, abs=8)
    assert {urlsplit(each).netloc for each in requests} == {urlsplit(url).netloc}


def test_ffmpeg_reports_the_whole_pictures_as_equirectangular_and_no_tile(noisy):
    log = ffmpeg_log("-i", noisy.folder / "manifest.mpd").partition("Stream mapping")[0]
    streams = {re.search(r"id +: (\S+)", each)[1]: each for each in log.split("Stream #")[1:]}
    spheres = {name for name, said in streams.items() if "equirectangular" in said}
    assert (len(streams), spheres) == (11, {"whole-q10", "whole-q40", "fallback"})
    assert all(re.search(r"stereo ?3d: 2D", streams[name], re.IGNORECASE) for name in spheres)


def test_the_level_is_the_lowest_that_allows_the_bitrate(noisy):
    _, codecs, below_mbps, limit_mbps = LEVELS[noisy.package.recipe.codec]
    for ladder in noisy.package.manifest.tiles:
        rate_mbps = len(noisy.read(ladder[0].segment_path(0))) * 8 / 0.1 / 1e6
        assert below_mbps < rate_mbps <= limit_mbps
        assert {each.codecs for each in ladder} == {codecs}


def test_the_encoders_level_stays_if_it_is_enough_and_a_huge_rate_takes_the_highest(noisy):
    codec, tile = noisy.package.recipe.codec, noisy.package.recipe.planned().tiles[0][0]
    kind, record = configuration(noisy.read(tile.initialization))
    highest = {"h264": "avc1.64003e", "hevc": "hvc1.1.6.H186.90", "av1": "av01.0.19H.08"}
    assert AT_FITTING_LEVEL[kind](record, 1000) == (record, LEVELS[codec][0])
    assert AT_FITTING_LEVEL[kind](record, 2e9)[1] == highest[codec]


@pytest.mark.parametrize(
    ("noisy", "levels"), [("h264", ["20"]), ("hevc", ["63", "63"])], indirect=["noisy"]
)
def test_the_parameter_sets_state_the_same_level_and_decode_the_same(noisy, levels):
    tile, as_encoded = (
        noisy.package.manifest.tiles[0][0],
        noisy.package.recipe.planned().tiles[0][0],
    )
    data = noisy.read(tile.initialization) + noisy.read(tile.segment_path(0))
    trace = ffmpeg_log("-i", "-", "-c", "copy", "-bsf:v", "trace_headers", stdin=data)
    assert re.findall(r"level_idc +[01]+ = (\d+)", trace) == levels
    ours, theirs = (decoded(noisy.folder, each, [0]) for each in (tile, as_encoded))
    assert len(ours) == 3
    assert np.array_equal([f.to_ndarray() for f in ours], [f.to_ndarray() for f in theirs])


def test_only_the_whole_picture_is_main_and_its_projection_is_supplemental(small_package):
    root = etree.parse(small_package / "manifest.mpd")
    prefixes = {"d": "urn:mpeg:dash:schema:mpd:2011", "omaf": "urn:mpeg:mpegI:omaf:2017"}
    for descriptor in (
        "d:Role[@schemeIdUri='urn:mpeg:dash:role:2011'][@value='main']",
        "d:SupplementalProperty[@schemeIdUri='urn:mpeg:mpegI:omaf:2017:pf'][@omaf:projection_type=0]",
    ):
        marked = root.xpath(f"//{descriptor}/../d:Representation/@id", namespaces=prefixes)
        assert marked == ["whole-q22", "whole-q32", "whole-q42"]  # the fallback shares key frames


def test_a_fallback_of_another_shape_is_shown_in_the_shape_of_the_picture(tmp_path):
    video = write_video(tmp_path / "v.mp4", counting(2))
    folder = tilecast.prepare(video, tmp_path / "p", fallback_size="16x16", **TINY)
    root = etree.parse(folder / "manifest.mpd")
    assert root.xpath("//@par") == ["2:1", "1:1", "1:1"]
    streams = root.xpath("//*[@bandwidth]")
    ratios = [each.get("sar", each.getparent().get("sar")) for each in streams]
    assert ratios == ["1:1", "2:1", "1:1", "1:1"]
    fallback = PackageFolder(folder).package.manifest.fallback
    names = fallback.initialization, fallback.segment_path(0)
    log = ffmpeg_log("-i", "-", stdin=b"".join((folder / name).read_bytes() for name in names))
    assert re.search(r"16x16.*SAR 2:1 DAR 2:1", log)
