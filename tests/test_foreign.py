"""Other tools' manifests."""

import pytest
from aiohttp import web

import tilecast
from helpers import real
from test_faults import serving
from tilecast import InputError
from tilecast.dash.foreign import read_foreign

TEMPLATE = """<SegmentTemplate timescale="10" duration="10" startNumber="5"
  initialization="$RepresentationID$/init.mp4" media="$RepresentationID$/$Number%03d$$$.m4s"/>"""


def mpd(addressing=TEMPLATE, head="", root='mediaPresentationDuration="PT2.5S"', tiles=2):
    sets = "".join(
        f"""<AdaptationSet>
        <SupplementalProperty schemeIdUri="urn:mpeg:dash:srd:2014" value="0,{x},0,1,1,{tiles},1"/>
        {addressing}<Representation id="low{x}" bandwidth="80000"/>
        <Representation id="=high{x}" bandwidth="800000"/></AdaptationSet>"""
        for x in reversed(range(tiles))
    )
    return f'<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" {root}>{head}<Period>{sets}</Period></MPD>'


def read(text):
    return read_foreign(text.encode(), "it", "http://a.test/video/it.mpd")


def test_a_template_is_filled_in_under_its_base_urls():
    manifest = read(mpd("<BaseURL> tiles/ </BaseURL>" + TEMPLATE, "<BaseURL>../cdn/</BaseURL>"))
    best = manifest.tiles[1][0]
    assert best.initialization == "http://a.test/cdn/tiles/=high1/init.mp4"
    assert best.segment_path(2) == "http://a.test/cdn/tiles/=high1/007$.m4s"
    assert (manifest.timeline.segments, manifest.timeline.length_s(2)) == (3, 0.5)


@pytest.mark.parametrize(
    "entries", ['<S t="70" d="10" r="1"/><S d="5"/>', '<S t="70" d="10" r="-1"/>']
)
def test_a_timeline_gives_each_segments_time(entries):
    template = f"""<SegmentTemplate timescale="10" media="$Bandwidth$-$Time$.m4s">
        <SegmentTimeline>{entries}</SegmentTimeline></SegmentTemplate>"""
    manifest = read(mpd(template))
    assert manifest.tiles[0][1].segment_path(2) == "http://a.test/video/80000-90.m4s"
    assert manifest.timeline.duration_s == 2.5


@pytest.mark.parametrize(
    ("attributes", "entries", "start", "names"),
    [
        ('duration="1" endNumber="4"', "", 0, ["1-0", "4-3"]),
        ('duration="1"', "", 4, ["1-0", "6-5"]),
        ("", '<S t="4" d="1" r="-1"/>', 0, ["1-4", "6-9"]),
        ('presentationTimeOffset="104"', '<S t="100" d="1" r="-1"/>', 0, ["5-104", "14-113"]),
        ("", '<S n="7" d="1" r="19"/>', 0, ["7-0", "16-9"]),
        ("", '<S d="2" r="-1"/><S t="8" d="1"/>', 0, ["1-0", "5-8"]),
    ],
)
def test_only_the_segments_within_the_period_are_played(attributes, entries, start, names):
    timeline = f"<SegmentTimeline>{entries}</SegmentTimeline>" * bool(entries)
    template = f'<SegmentTemplate media="$Number$-$Time$" {attributes}>{timeline}</SegmentTemplate>'
    text = mpd(template, root='mediaPresentationDuration="P00Y00M00DT10.000000000000000S"')
    manifest = read(text.replace("<Period>", f'<Period start="PT{start}S">'))
    ends = map(manifest.tiles[0][0].segment_path, (0, manifest.timeline.segments - 1))
    assert [url.rpartition("/")[2] for url in ends] == names


def test_units_may_differ_the_finest_spatial_set_is_played_and_trick_modes_are_not():
    def placed(value, extra=""):
        return f"""<AdaptationSet>{extra}{TEMPLATE}<Representation id="{value}" bandwidth="1"/>
        <SupplementalProperty schemeIdUri="urn:mpeg:dash:srd:2014" value="0,{value}"/>
        </AdaptationSet>"""

    trick = '<EssentialProperty schemeIdUri="http://dashif.org/guidelines/trickmode"/>'
    others = placed("0,0,1,1,1,1") + placed("0,0,1,1,3,1,2", trick)
    others += "".join(placed(f"{x},0,1,1,3,1,2") for x in range(3))
    manifest = read(mpd().replace("</Period>", f"{others}</Period>"))
    assert [ladder[0].name for ladder in manifest.tiles] == [f"{x},0,1,1,3,1,2" for x in range(3)]
    assert manifest.whole[0].name == "0,0,1,1,1,1"


@pytest.mark.parametrize(
    ("name", "grid", "segments", "ending"),
    [
        ("gpac_coaster2_10x5", (5, 10), 60, "_dash_track2_27.m4s"),
        ("gpac_tos_srd_3x3", (3, 3), 705, "tile1-576p-5000kbps_dash2.m4s"),
        ("gpac_toucan_2x2", (2, 2), 20, "sp-0,0__track1_2.m4s"),
    ],
)
def test_gpacs_manifests_play_on_their_declared_rates(tmp_path, name, grid, segments, ending):
    path = real(f"dash/manifests/{name}.mpd")
    found = tilecast.inspect(path)
    assert found["grid"] == grid
    assert found["segments"] - segments in (0, 1)  # a list may end on a sliver
    assert read(path.read_text()).tiles[0][0].segment_path(1).endswith(ending)
    (tmp_path / "head.csv").write_text("time_s,yaw_deg,pitch_deg\n0,0,0\n12,90,0")
    best_bps = found["tiles_bps"][0] + sum(found["bases_bps"])
    session = {
        "head": tmp_path / "head.csv",
        "bandwidth": f"{10 * best_bps}",
        "predictor": "static",
    }
    run = tilecast.stream(path, out=tmp_path / "run", **session)
    assert (run.summary.ws_psnr_db, run.summary.complete, run.summary.stall_s) == (None, True, 0)
    assert 8 * run.segments[-1].bytes / found["segment_s"] == pytest.approx(best_bps, rel=0.02)
    assert "no replay" in tilecast.report(tmp_path / "run").read_text()


@pytest.mark.parametrize("number", [1, 2, 3])
def test_mpegs_examples_are_named_as_single_files(number):
    with pytest.raises(InputError, match=r"can't be played: .* single file"):
        tilecast.inspect(real(f"dash/manifests/mpeg_example_H{number}.mpd"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (mpd(root='type="dynamic"'), "it is live"),
        (mpd(head="<Period/>"), "2 periods"),
        (mpd(TEMPLATE + "<ContentProtection/>"), "encrypted"),
        (mpd().replace("srd:2014", "other"), "no tiles placed by SRD"),
        (mpd().replace('"0,1,0,1,1', '"0,0,0,1,1'), "overlap"),
        (mpd(head="<BaseURL>file:///etc/</BaseURL>"), "not on HTTP"),
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "secret.txt">]>' + mpd(), "DOCTYPE"),
        (mpd(root='mediaPresentationDuration="P9999999D"'), "limit of 100,000 segments"),
        (mpd(root='mediaPresentationDuration="PT20H"', tiles=200), "tile segments"),
        (mpd(tiles=3000), "limit of 2048 tiles"),
        (mpd(head=" " * (17 << 20)), "limit of 16 MiB"),
        (mpd().replace('duration="10"', 'duration="0"'), "not a valid MPD"),
        ("<html/>", "not an MPD"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_what_cannot_be_played_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


async def test_over_http_nothing_of_the_manifests_reaches_the_runs_names(tmp_path):
    asked = []

    async def answer(request, *_):
        asked.append(request.path)
        is_manifest = request.path.endswith(".mpd")
        return web.Response(
            body=mpd(head="<BaseURL>../../</BaseURL>") if is_manifest else b"x" * 900
        )

    async with serving(tmp_path, answer) as url:
        session = {"head": "synthetic", "bandwidth": "9M", "out": tmp_path / "a" / "run"}
        run = await tilecast.stream_async(f"{url}/video/it.mpd", **session)
    assert (run.summary.played_s, run.summary.ws_psnr_db) == (2.5, None)
    assert "/=high0/007$.m4s" in asked
    assert {path.parent.name for path in tmp_path.rglob("*.*")} == {"run"}
    assert "=high" not in (tmp_path / "a/run/shown.csv").read_text()
