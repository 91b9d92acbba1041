"""A tile's segments share a key frame, and stay independent of each other."""

import os
import shutil
import subprocess
from io import BytesIO

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

import tilecast
from helpers import TINY, contents, decoded, ffmpeg, program, real, write_video
from tilecast import InputError
from tilecast.dash import mp4
from tilecast.dash.mpd import PREFIXES
from tilecast.dash.package import PackageFolder
from tilecast.encoding import codec, keys
from tilecast.encoding.pictures import planes_of
from tilecast.encoding.probe import probe
from tilecast.encoding.renewal import key_spans
from tilecast.encoding.source import read_segment

SMALL = {"grid": "2x4", "qps": "27,32", "whole": "off", "jobs": 1}


def spans_of(stream):
    return [(each.start, each.stop) for each in stream.key.spans] if stream.key else []


def test_a_key_frame_is_renewed_at_a_cut_and_not_used_in_noise(keyed_package):
    tiles = PackageFolder(keyed_package).package.manifest.tiles
    assert [spans_of(ladder[0]) for ladder in tiles] == [
        [],
        *[[(0, 8)]] * 3,
        *[[(0, 4), (4, 8)]] * 4,
    ]


@given(st.lists(st.integers(6, 20), min_size=1, max_size=4), st.integers(0, 99))
def test_each_still_shot_gets_one_key_frame(lengths, seed):
    rng = np.random.default_rng(seed)
    shots = [rng.uniform(30, 220, (20, 64)) + rng.normal(0, 2, (n, 20, 64)) for n in lengths]
    edges = np.cumsum([0, *lengths])
    assert key_spans(np.concatenate(shots).astype(np.uint8)) == [*map(range, edges, edges[1:])]


@pytest.mark.parametrize("name", ["hevc", "h264", "av1"])
def test_a_segment_decodes_the_same_whichever_segments_came_before(still_video, tmp_path, name):
    settings = SMALL | {"grid": "1x2", "codec": name, "duration_s": 4}
    folder = PackageFolder(tilecast.prepare(still_video, tmp_path, **settings))
    recipe, ladder = folder.package.recipe, folder.package.manifest.tiles[1]
    assert spans_of(ladder[0]) == [(0, 4)]
    with av.open(BytesIO(folder.read(ladder[0].initialization))) as container:
        decoder = container.streams.video[0].codec_context

        def pictures(stream, segment):
            """From one decoder that is never reset, as in a headset's pool."""
            _, key, media = stream.coded(segment, folder.read)
            for number, sample in enumerate(mp4.samples_of(key) + mp4.samples_of(media)):
                packet = av.Packet(sample.data)
                packet.pts = segment if number and stream is ladder[0] else -1
                yield from decoder.decode(packet)

        order = (ladder[1], 3), (ladder[0], 0), (ladder[1], 2), (ladder[0], 2), (ladder[0], 1)
        frames = [frame for each in order for frame in pictures(*each)] + decoder.decode(None)
    for segment in range(3):
        after_others = [planes_of(f)[0].tobytes() for f in frames if f.pts == segment]
        source = read_segment(probe(still_video), recipe, segment).cropped(ladder[0].region).luma
        alone = codec.decode_luma(
            ladder[0].coded(segment, folder.read), recipe.timeline, source.shape
        )
        assert {*after_others} == {each.tobytes() for each in alone}
        assert np.square(alone - source.astype(float)).mean() < 12


def test_a_still_tile_costs_a_fraction_and_leaves_out_frames(keyed_package, still_video, tmp_path):
    own = tilecast.prepare(still_video, tmp_path, **SMALL | {"qps": "32", "keys": "segment"})
    shared, plain = (
        sum(p.stat().st_size for p in f.rglob("t1-q32.m4s")) for f in (keyed_package, own)
    )
    assert shared < plain / 4
    frames = [
        len(mp4.samples_of(next(folder.rglob(f"00001/{name}.m4s")).read_bytes()))
        for folder, name in [(keyed_package, "t1-q32"), (keyed_package, "t0-q32"), (own, "t1-q32")]
    ]
    assert frames[0] < 7
    assert frames[1:] == [12, 12]
    assert not PackageFolder(own).package.manifest.keys


def test_other_players_get_the_whole_picture_and_pass_over_what_they_cannot_decode(keyed_package):
    schema = real("dash/schema")
    check = [program("xmllint"), "--nonet", "--noout", "--schema", schema / "DASH-MPD.xsd"]
    catalog = os.environ | {"XML_CATALOG_FILES": str(schema / "catalog.xml")}
    subprocess.run([*check, keyed_package / "manifest.mpd"], env=catalog, check=True)
    mpd = etree.parse(keyed_package / "manifest.mpd")
    plain = mpd.xpath("//d:AdaptationSet[not(d:EssentialProperty)]/*/@id", namespaces=PREFIXES)
    assert plain == [f"{name}-q{qp}" for name in ("whole", "t0") for qp in (22, 32, 42)]
    needed = set(mpd.xpath("//@dependencyId"))
    assert "fallback-k34" in needed <= set(mpd.xpath("//d:Representation/@id", namespaces=PREFIXES))
    manifest = PackageFolder(keyed_package).package.manifest
    for stream in (manifest.whole[0], manifest.tiles[0][0]):
        assert [round(f.time * 12) for f in decoded(keyed_package, stream, [5])] == [*range(60, 72)]


def test_ffmpeg_plays_the_whole_picture_beside_a_key_frame_that_starts_late(tmp_path):
    rng = np.random.default_rng(0)
    luma = np.kron(rng.uniform(60, 190, (36, 8, 16)), np.ones((4, 4)))
    luma[12:] = luma[12]
    video = write_video(tmp_path / "v.mp4", luma, rate="4")
    folder = tilecast.prepare(video, tmp_path / "p", **TINY)
    assert spans_of(PackageFolder(folder).package.manifest.tiles[0][0]) == [(3, 9)]
    raw = ffmpeg("-i", folder / "manifest.mpd", "-map", "0:v:0", "-f", "framecrc", "-")
    assert sum(not line.startswith(b"#") for line in raw.splitlines()) == 36


@given(
    st.lists(st.tuples(st.integers(1, 4), st.integers(0, 9), st.binary(min_size=1)), min_size=1),
    st.integers(0, 2**40),
    st.booleans(),
)
def test_a_fragment_gives_back_its_samples(rows, start, is_sync):
    times = np.cumsum([start, *(duration for duration, *_ in rows)]).tolist()
    samples = [
        mp4.Sample(t, t + late, data) for t, (_, late, data) in zip(times, rows, strict=False)
    ]
    assert mp4.samples_of(mp4.fragment(samples, times[-1], 1, is_sync)) == samples


def test_lost_and_cut_key_frames_are_made_again(keyed_package, still_video, tmp_path):
    copy, counts = shutil.copytree(keyed_package, tmp_path / "copy"), []
    first, *_, last = sorted(copy.rglob("t5-k*.m4s"))
    first.unlink()
    last.write_bytes(last.read_bytes()[:50])
    settings = {"grid": "2x4", "qps": "22,32,42", "jobs": 1}
    tilecast.prepare(still_video, copy, progress=lambda done, _: counts.append(done), **settings)
    assert counts == [6, 7, 8]
    assert contents(copy) == contents(keyed_package)


@pytest.mark.parametrize(
    "cut", [("t5-k11-00000.m4s", "00002/t1-q22.m4s"), ("keys-packed.npz", "00001/errors.npz")]
)
def test_several_cut_files_are_mended_together(keyed_package, still_video, tmp_path, cut):
    copy = shutil.copytree(keyed_package, tmp_path / "copy")
    for name in cut:
        os.truncate(next(copy.glob(f"media-*/{name}")), 50)
    tilecast.prepare(still_video, copy, grid="2x4", qps="22,32,42", jobs=1)
    assert contents(copy) == contents(keyed_package)


@pytest.mark.parametrize(
    "settings",
    [
        {"qps": "0,4,48,51"},
        {"qps": "1,4,51", "codec": "h264", "preset": "ultrafast"},
        {"preset": "slower", "encoder_params": "ipratio=1:bframes=2"},
        {"grid": "1x1", "keys": "shared", "whole": "on", "fallback_size": "64x32"},
    ],
)
def test_key_frames_repeat_at_the_ends_of_every_setting(still_video, tmp_path, settings):
    tiny = SMALL | {"size": "64x32", "grid": "1x2", "duration_s": 3.1, "segment_s": 0.5}
    manifest = PackageFolder(
        tilecast.prepare(still_video, tmp_path, **tiny | settings)
    ).package.manifest
    assert spans_of(manifest.tiles[-1][0]) == [(0, 7)]


def test_a_long_video_is_read_in_chapters(still_video, tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "CHAPTER_SEGMENTS", 5)
    folder = tilecast.prepare(still_video, tmp_path, **SMALL | {"qps": "37", "segment_s": 0.9})
    assert spans_of(PackageFolder(folder).package.manifest.tiles[3][0]) == [(0, 4), (4, 9)]


def test_a_key_frame_that_reaches_past_the_video_is_refused(keyed_package, tmp_path):
    copy = shutil.copytree(keyed_package, tmp_path / "copy")
    mpd = copy / "manifest.mpd"
    mpd.write_text(mpd.read_text().replace('n="4"', 'n="7"'))
    with pytest.raises(InputError, match="not the MPD of a Tilecast package"):
        tilecast.inspect(copy)
