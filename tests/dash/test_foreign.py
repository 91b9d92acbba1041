"""Other tools' manifests."""

import re
from itertools import product

import pytest
from aiohttp import web

import tilecast
from clock import on_test_clock
from faulty import serving
from helpers import real
from tilecast import InputError
from tilecast.dash.foreign import read_foreign

OMAF = "urn:mpeg:mpegI:omaf:2017"
PACKING = "urn:mpeg:mpegB:cicp:VideoFramePackingType"
AVC_PACKING = "urn:mpeg:dash:14496:10:frame_packing_arrangement_type:2011"
UNKNOWN = '<EssentialProperty schemeIdUri="urn:new"/>'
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


def timed(entries, duration_s=4):
    template = f"""<SegmentTemplate timescale="90000" media="$Number$-$Time$">
        <SegmentTimeline>{entries}</SegmentTimeline></SegmentTemplate>"""
    return mpd(template, root=f'mediaPresentationDuration="PT{duration_s}S"')


@pytest.mark.parametrize(
    ("entries", "ticks"),
    [
        ('<S d="90090"/><S d="90091"/><S d="90089"/><S d="89730"/>', [0, 90090, 180181, 270270]),
        ('<S d="89999"/><S d="90000" r="1"/><S d="90009"/>', [0, 89999, 179999, 269999]),
        ('<S d="93000"/><S d="87000"/><S d="90000" r="1"/>', [0, 93000, 180000, 270000]),
        ('<S d="90000" r="-1"/><S t="180001" d="90000" r="1"/>', [0, 90000, 180001, 270001]),
    ],
    ids=["ticks", "a long last one", "a frame", "a gap"],
)
def test_segments_whose_lengths_jitter_are_fetched_at_their_own_times(entries, ticks):
    manifest = read(timed(entries, duration_s=5))
    urls = map(manifest.tiles[1][0].segment_path, range(manifest.timeline.segments))
    assert [url.rpartition("/")[2] for url in urls] == [f"{n + 1}-{t}" for n, t in enumerate(ticks)]
    assert manifest.timeline.frames == 4 * 30


def test_tiles_that_jitter_each_in_its_own_way_play_to_the_end(tmp_path):
    even, uneven = '<S d="90000" r="3"/>', '<S d="90001"/><S d="90000" r="1"/><S d="89999"/>'
    (tmp_path / "it.mpd").write_text(timed(even).replace(even, uneven, 1))
    session = {"head": "synthetic", "bandwidth": "30M", "predictor": "static"}
    run = tilecast.stream(tmp_path / "it.mpd", out=tmp_path / "run", **session)
    assert (len(run.segments), run.summary.played_s) == (4, pytest.approx(4, abs=1e-3))


def stating(statement, level):
    """An MPD of two tiles with the statement in the first element of that name."""
    text = mpd(root=f'xmlns:omaf="{OMAF}" mediaPresentationDuration="PT2S"')
    text = text.replace('"80000"/>', '"80000"></Representation>')
    text = text.replace("</Period>", "<Preselection></Preselection></Period>")
    return re.sub(f"<{level}\\b[^>]*>", rf"\g<0>{statement}", text, count=1)


def coverage(**degrees):
    angles = " ".join(f'{name}="{value << 16}"' for name, value in degrees.items())
    return f"""<SupplementalProperty schemeIdUri="{OMAF}:cc">
        <omaf:cc shape_type="1"><omaf:coverageInfo {angles}/></omaf:cc></SupplementalProperty>"""


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (f'<KIND schemeIdUri="{OMAF}:pf" omaf:projection_type="1"/>', "is a cubemap"),
        (f'<KIND schemeIdUri="{OMAF}:pf" projection_type="0 7"/>', "OMAF's type 7"),
        (f'<KIND schemeIdUri="{OMAF}:rwpk" omaf:packing_type="0"/>', "region-wise packing"),
        (f'<KIND schemeIdUri="{OMAF}:fomv"/>', "fisheye"),
        (f'<KIND schemeIdUri="{PACKING}" value="4"/>', "stereo.*top and bottom"),
        (f'<FramePacking schemeIdUri="{AVC_PACKING}" value="3"/>', "stereo.*side by side"),
        ('<Role schemeIdUri="urn:mpeg:dash:stereoid:2011" value="l0"/>', "stereo"),
        (coverage().replace("shape_type", "default_view_idc"), "stereo"),
        (coverage(azimuth_range=90).replace("SupplementalProperty", "KIND"), "coverage of 90x180"),
    ],
    ids=lambda value: "" if "<" in value else value,
)
def test_another_layout_on_the_sphere_is_refused_by_name_wherever_it_is_stated(statement, cause):
    levels = "MPD", "Period", "Preselection", "AdaptationSet", "Representation"
    for level, kind in product(levels, ("EssentialProperty", "SupplementalProperty")):
        with pytest.raises(InputError, match=f"can't be played: .*{cause}.*tilecast prepare"):
            read(stating(statement.replace("KIND", kind), level))


@pytest.mark.parametrize(
    ("statement", "level"),
    [
        (f'<EssentialProperty schemeIdUri="{OMAF}:pf" omaf:projection_type="0"/>', "MPD"),
        (f'<EssentialProperty schemeIdUri="{PACKING}" value="6"/>', "AdaptationSet"),
        (coverage(), "Period"),
        # The first set is the right half, and OMAF's azimuth grows to the left.
        (coverage(centre_azimuth=-90, azimuth_range=180), "AdaptationSet"),
        (f'<AdaptationSet><FramePacking schemeIdUri="{PACKING}"/></AdaptationSet>', "Period"),
    ],
    ids=["projection", "no packing", "the sphere", "a tile's place", "another video"],
)
def test_a_manifest_that_states_the_layout_that_is_played_is_read(statement, level):
    assert read(stating(statement, level)).tiling.shape == (1, 2)


def test_our_own_manifest_is_read_as_another_tools(package, small_package):
    assert read((package / "manifest.mpd").read_text()).tiling.shape == (4, 8)
    with pytest.raises(tilecast.InputError, match="its tiles share key frames"):
        read((small_package / "manifest.mpd").read_text())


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
        # One of them declares 25 Gb/s, which neither TCP's start nor a phone could follow.
        "rtt_ms": 0,
        "decoder_speed": 1000,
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
        (timed('<S d="90000"/><S d="45000"/><S d="90000" r="1"/>'), "differ in length"),
        (timed('<S d="90000"/><S t="135000" d="90000" r="1"/>'), "have gaps"),
        (timed('<S d="90000" r="1"/><S d="135000"/>'), "differ in length"),
        (mpd().replace('duration="10"', 'duration="11"', 1), "not aligned"),
        (stating(coverage(centre_azimuth=90, azimuth_range=180), "AdaptationSet"), "azimuth 90"),
        (mpd().replace(' id="', ' codecs="resv.podv+ercm.hvc1" id="'), "may be a cubemap"),
        (mpd(head=UNKNOWN), "essential property 'urn:new'"),
        (mpd(UNKNOWN + TEMPLATE), "essential property 'urn:new'"),
        ("<html/>", "not an MPD"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_what_cannot_be_played_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@on_test_clock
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
