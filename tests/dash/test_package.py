"""A package is standard DASH."""

import os
import re
import subprocess
from fractions import Fraction

import numpy as np
import pytest
from lxml import etree

import tilecast
from helpers import TINY, counting, decoded, ffmpeg, frame_numbers, program, real, write_video
from tilecast import InputError
from tilecast.dash.mpd import read_mpd, write_mpd
from tilecast.dash.package import PackageFolder
from tilecast.encoding.codec import decode_luma


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """29.97 fps, tiles of unequal sizes, and a last segment of one frame."""
    folder = tmp_path_factory.mktemp("awkward")
    video = write_video(folder / "video.mp4", counting(91, 70, 34), "30000/1001")
    return tilecast.prepare(video, folder / "package", grid="2x3", qps="20,10", jobs=1)


@pytest.mark.parametrize("name", ["package", "awkward"])
def test_the_mpd_passes_the_schema(request, name):
    schema = real("dash/schema")
    mpd = request.getfixturevalue(name) / "manifest.mpd"
    command = [program("xmllint"), "--nonet", "--noout", "--schema", schema / "DASH-MPD.xsd", mpd]
    environment = os.environ | {"XML_CATALOG_FILES": str(schema / "catalog.xml")}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_mpd_places_each_tile_with_srd_and_names_its_codec(package):
    root = etree.parse(package / "manifest.mpd")
    tiles = [f"0,{64 * x},{64 * y},64,64,512,256" for y in range(4) for x in range(8)]
    srd = "//*[local-name()='SupplementalProperty'][@schemeIdUri='urn:mpeg:dash:srd:2014']/@value"
    assert root.xpath(srd) == ["0,0,0,512,256,512,256", *tiles]
    codecs = root.xpath("//@codecs")
    assert len(codecs) == 32 * 5 + 5 + 1
    assert all(re.fullmatch(r"hvc1\.1\.6\.L\d+\.90", each) for each in codecs)


def test_a_package_whose_mpd_names_the_encoders_initialisations_still_plays(tmp_path):
    """As the first release wrote it, with no role, projection or aspect ratios."""
    video = write_video(tmp_path / "v.mp4", counting(3))
    folder = tilecast.prepare(video, tmp_path / "p", keys="segment", **TINY)
    added = r'(?<=init-)(whole|tile)-| (par|sar|xmlns:omaf)="[^"]*"|<Role.*|<Supp.*omaf.*'
    (folder / "manifest.mpd").write_text(re.sub(added, "", (folder / "manifest.mpd").read_text()))
    for path in folder.glob("media-*/init-[tw]*"):
        path.unlink()
    session = {"head": "synthetic", "bandwidth": "9M", "predictor": "static"}
    assert tilecast.stream(folder, out=tmp_path / "run", **session).summary.complete


def test_the_mpd_reads_back_as_it_was_written(awkward):
    written = (awkward / "manifest.mpd").read_bytes()
    assert write_mpd(read_mpd(written, "mpd")) == written


def test_ffmpegs_dash_demuxer_decodes_a_tile_to_its_part_of_the_source(package, scene):
    tile, index = 19, 6 + 19 * 5  # after the whole picture's streams, and at the best QP
    raw = ("-f", "rawvideo", "-pix_fmt", "yuv420p", "-fps_mode", "passthrough", "-")
    from_dash = ffmpeg("-i", package / "manifest.mpd", "-map", f"0:v:{index}", *raw)
    crop = f"scale=512:256,crop=64:64:{tile % 8 * 64}:{tile // 8 * 64}"
    from_source = ffmpeg("-i", scene, "-vf", crop, *raw)
    assert len(from_dash) == len(from_source) == 192 * 64 * 96
    error = np.frombuffer(from_dash, np.uint8) - np.frombuffer(from_source, np.uint8).astype(float)
    assert 10 * np.log10(255**2 / np.mean(error**2)) > 37


def test_ffmpegs_dash_demuxer_plays_a_short_last_segment_over_http(awkward):
    with tilecast.serving(awkward) as url:
        raw = ffmpeg("-i", f"{url}/manifest.mpd", "-map", "0:v:3", "-f", "framecrc", "-")
    assert sum(not line.startswith(b"#") for line in raw.splitlines()) == 91


def test_the_timeline_does_not_drift_and_each_segment_stands_alone(awkward):
    manifest = PackageFolder(awkward).package.manifest
    for stream in manifest.tiles[0][0], manifest.tiles[5][1], manifest.whole[0]:
        frames = [frame for segment in range(4) for frame in decoded(awkward, stream, [segment])]
        assert [f.pts * f.time_base for f in frames] == [
            n * Fraction(1001, 30000) for n in range(91)
        ]
        assert [n for n, frame in enumerate(frames) if frame.key_frame] == [0, 30, 60, 90]
        luma = np.array([frame.to_ndarray()[: frame.height] for frame in frames])
        assert frame_numbers(luma) == list(range(91))


def test_the_rate_table_has_each_files_size_and_error(package, scene):
    folder = PackageFolder(package)
    stream = folder.package.manifest.tiles[20][3]
    rates = folder.package.rates("tiles", folder.read(folder.package.recipe.rates_path("tiles")))
    media = folder.read(stream.segment_path(2))
    crop = "trim=2:3,scale=512:256,crop=64:64:256:128,format=yuv420p,extractplanes=y"
    raw = ffmpeg("-i", scene, "-vf", crop, "-fps_mode", "passthrough", "-f", "rawvideo", "-")
    source = np.frombuffer(raw, np.uint8).reshape(24, 64, 64).astype(float)
    luma = decode_luma(stream.coded(2, folder.read), folder.package.recipe.timeline, (24, 64, 64))
    assert rates.size_bytes[2, 20, 3] == len(media)
    assert rates.mse[2, 20, 3] == pytest.approx(np.mean((luma - source) ** 2), rel=1e-3)
    assert (np.diff(rates.size_bytes.sum(axis=(0, 1))) < 0).all()


def test_the_fallback_is_a_quarter_of_the_width(package):
    fallback = PackageFolder(package).package.manifest.fallback
    assert [(f.width, f.height) for f in decoded(package, fallback, [0])] == [(128, 64)] * 24
    assert fallback.qp == 37


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("package.json", b'"format": 2', b'"format": 3', "Upgrade Tilecast"),
        ("package.json", b'"frames": 3', b'"frames": 4', "not of the same package"),
        ("manifest.mpd", b'media="media-', b'media="../media-', "not of the same package"),
        ("manifest.mpd", b"</MPD>", b"", "not an MPD, or is damaged"),
    ],
)
def test_an_altered_package_is_refused(tmp_path, name, old, new, cause):
    folder = tilecast.prepare(write_video(tmp_path / "v.mp4", counting(3)), tmp_path / "p", **TINY)
    (folder / name).write_bytes((folder / name).read_bytes().replace(old, new))
    with pytest.raises(InputError, match=cause):
        PackageFolder(folder)
