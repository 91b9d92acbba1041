"""What a video states about its sphere is honoured or refused, and never ignored."""

import struct

import numpy as np
import pytest

from helpers import counting, ffmpeg, write_video
from tilecast import InputError
from tilecast.encoding.plan import plan
from tilecast.encoding.probe import probe
from tilecast.encoding.settings import PrepareSettings
from tilecast.encoding.source import read_segment

BLACK = 16
RESAMPLING_ERROR = 1.5  # to a cube and back costs 1, and a padding that is 4 pixels off costs 2
LON, LAT = np.meshgrid(
    np.radians((np.arange(192) + 0.5) * 1.875 - 180), np.radians(90 - (np.arange(96) + 0.5) * 1.875)
)
# Each pixel's direction on OpenGL's axes, as in the metadata's RFC: x right, y up and z back.
RAYS = np.stack([np.cos(LAT) * np.sin(LON), np.sin(LAT), -np.cos(LAT) * np.cos(LON)], -1)


def scene(rays):
    """A smooth picture that no turn or mirror leaves the same."""
    x, y, z = np.moveaxis(rays, -1, 0)
    return np.rint(128 + 45 * x + 35 * y + 20 * z + 25 * np.sin(4 * x * z + 2 * y))


SPHERE = scene(RAYS)


def still(path, picture, filters="null"):
    return write_video(path, np.stack([picture] * 2), options=("-vf", filters, "-qp", "0"))


def read(path, **settings):
    video = probe(path, settings.get("track"))
    recipe = plan(video, path.name, PrepareSettings(grid="1x1", **settings))
    return read_segment(video, recipe, 0).luma[0].astype(float)


def box(name, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), name) + b"".join(parts)


def appended(path, parents, boxes):
    """Add boxes at the end of the last of the nested `parents`. FFmpeg writes `moov` last."""
    data = bytearray(path.read_bytes())
    start = data.rindex(b"moov") - 4
    for name in parents:
        start = data.index(name, start + 4) - 4
        (size,) = struct.unpack_from(">I", data, start)
        struct.pack_into(">I", data, start, size + len(boxes))
    path.write_bytes(data[: start + size] + boxes + data[start + size :])
    return path


def v2(path, name=b"equi", fields=(0, 0, 0, 0), pose_deg=(0, 0, 0), stereo_mode=0):
    pose = box(b"prhd", struct.pack(">4x3i", *(angle << 16 for angle in pose_deg)))
    projection = box(b"proj", pose, box(name, struct.pack(f">4x{len(fields)}I", *fields)))
    boxes = box(b"st3d", struct.pack(">4xB", stereo_mode))
    boxes += box(b"sv3d", box(b"svhd", bytes(5)), projection)
    return appended(path, b"moov trak mdia minf stbl stsd avc1".split(), boxes)


def v1_xml(**fields):
    required = {"Spherical": "true", "Stitched": "true", "ProjectionType": "equirectangular"}
    fields = required | {"StitchingSoftware": "test"} | fields
    tags = (f"<GSpherical:{name}>{value}</GSpherical:{name}>" for name, value in fields.items())
    return f"<rdf:SphericalVideo>{''.join(tags)}</rdf:SphericalVideo>"


def v1(path, **fields):
    uuid = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")
    return appended(path, [b"moov", b"trak"], box(b"uuid", uuid, v1_xml(**fields).encode()))


def matroska(path, *options):
    ffmpeg("-i", path, "-c", "copy", "-write_crc32", "0", *options, path.with_suffix(".mkv"))
    return path.with_suffix(".mkv")


def alone(rows, columns):
    picture = np.full(SPHERE.shape, BLACK)
    picture[rows, columns] = SPHERE[rows, columns]
    return picture


@pytest.mark.parametrize("contained", [lambda path: path, matroska], ids=["mp4", "mkv"])
def test_a_part_of_the_sphere_is_placed_in_its_bounds(tmp_path, contained):
    part = slice(12, 72), slice(48, 168)
    path = still(tmp_path / "v.mp4", np.hstack([SPHERE[part], SPHERE[part] + 9]))
    eighths = [1, 2, 2, 1]  # top, bottom, left and right
    path = contained(v2(path, fields=[each << 29 for each in eighths], stereo_mode=2))
    assert (read(path) == alone(*part)).all()


def test_version_1_places_a_cropped_area_in_mp4_and_in_matroska(tmp_path):
    part = slice(8, 80), slice(20, 180)
    area = {
        "FullPanoWidthPixels": 192,
        "FullPanoHeightPixels": "\n 96 \n",
        "CroppedAreaImageWidthPixels": 160,
        "CroppedAreaLeftPixels": 20,
        "CroppedAreaTopPixels": 8,
    }
    path = still(tmp_path / "v.mp4", SPHERE[part])
    tagged = matroska(path, "-metadata:s:v", f"spherical-video={v1_xml(**area)}")
    assert (read(tagged) == alone(*part)).all()
    assert (read(v1(path, **area)) == alone(*part)).all()


@pytest.mark.parametrize("pose_deg", [(90, 0, 180), (-40, 25, 70), (10, -90, 0)])
def test_a_pose_turns_the_sphere_about_opengls_axes(tmp_path, pose_deg):
    (cy, cp, cr), (sy, sp, sr) = np.cos(np.radians(pose_deg)), np.sin(np.radians(pose_deg))
    turn = (
        np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
        @ np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
        @ np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])
    )
    path = v2(still(tmp_path / "v.mp4", SPHERE), pose_deg=pose_deg)
    assert np.abs(read(path) - scene(RAYS @ turn)).mean() < 1
    assert (read(path, front_deg="0,0,0") == SPHERE).all()


def test_version_1s_initial_view_becomes_the_front(tmp_path):
    path = v1(still(tmp_path / "v.mp4", SPHERE), InitialViewHeadingDegrees=270)
    assert np.abs(read(path) - np.roll(SPHERE, 192 // 4, axis=1)).mean() < 1


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        (np.rot90(SPHERE, -1), ("-display_rotation", "90")),
        (np.rot90(SPHERE, 1), ("-display_rotation", "-90")),
        (SPHERE[:, ::-1], ("-display_hflip",)),
    ],
)
def test_a_rotated_or_mirrored_track_is_read_as_it_is_shown(tmp_path, stored, shown):
    ffmpeg(*shown, "-i", still(tmp_path / "a.mp4", stored), "-c", "copy", tmp_path / "b.mp4")
    assert (read(tmp_path / "b.mp4") == SPHERE).all()


@pytest.mark.parametrize(
    ("stated_px", "made"),
    [
        (8, "v360=e:c3x2:w=240:h=160:fout_pad=16"),  # 8 at each edge, as the RFC counts
        (12, "v360=e:c3x2:w=240:h=160:fout_pad=12"),  # as v360 counts
        (8, "v360=e:c3x2:w=192:h=128,untile=3x2,pad=80:80:8:8,tile=3x2"),  # black
    ],
)
def test_a_cubes_padding_is_cut_off(tmp_path, stated_px, made):
    path = v2(still(tmp_path / "v.mp4", SPHERE, made), b"cbmp", (0, stated_px))
    assert np.abs(read(path, size="192x96") - SPHERE).mean() < RESAMPLING_ERROR


@pytest.mark.parametrize("turn", ["transpose=cclock", "null"], ids=["youtube", "upright"])
def test_stereo_eac_gives_the_left_eye_whether_or_not_it_is_turned(tmp_path, turn):
    eyes = f"v360=e:eac:w=288:h=192,{turn},pad=2*iw:ih"
    path = v2(still(tmp_path / "v.mp4", SPHERE, eyes), b"mshp", stereo_mode=2)
    assert np.abs(read(path, projection="eac", size="192x96") - SPHERE).mean() < RESAMPLING_ERROR


def test_the_left_eye_is_found_when_it_comes_second(tmp_path):
    beside = still(tmp_path / "beside.mp4", np.hstack([SPHERE + 9, SPHERE]))
    below = still(tmp_path / "below.mp4", np.vstack([SPHERE + 9, SPHERE]))
    assert (read(matroska(below, "-metadata:s:v", "stereo_mode=bottom_top")) == SPHERE).all()
    assert (read(v2(beside, stereo_mode=4)) == SPHERE).all()


def matroska_mesh(path):
    path, projection_type = matroska(v2(path)), b"\x76\x71\x81"
    path.write_bytes(path.read_bytes().replace(projection_type + b"\1", projection_type + b"\3"))
    return path


def with_insta360_trailer(path):
    path.write_bytes(path.read_bytes() + box(b"inst", b"8db42d694ccc418790edff439fe026bf"))
    return path


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        (lambda path: v1(v2(path, b"mshp")), "mesh.*--projection"),
        (matroska_mesh, "mesh.*--projection"),
        (lambda path: v2(path, b"cbmp", (7, 0)), "layout.*--projection"),
        (lambda path: v2(path, stereo_mode=3), "eyes.*--stereo"),
        (lambda path: matroska(path, "-metadata:s:v", "stereo_mode=anaglyph_cyan_red"), "--stereo"),
        (lambda path: v1(path, Stitched="false"), "not a stitched"),
        (lambda path: v1(path, CroppedAreaLeftPixels=30), "bounds"),
        (lambda path: path.rename(path.with_suffix(".INSV")), "raw.*Stitch"),
        (with_insta360_trailer, "raw.*Stitch"),
    ],
)
def test_a_layout_that_cant_be_known_is_refused_until_it_is_named(tmp_path, marked, message):
    path = marked(still(tmp_path / "v.mp4", SPHERE))
    with pytest.raises(InputError, match=message):
        read(path)
    assert (read(path, projection="erp", stereo="mono") == SPHERE).all()


def joined(path, first, second, *options):
    ffmpeg("-i", first, "-i", second, "-map", "0", "-map", "1", "-c", "copy", *options, path)
    return path


@pytest.mark.parametrize(
    ("name", "dispositions"),
    [("v.mp4", ("0", "default")), ("v.mkv", ("0", "0")), ("v.ts", ("0", "0"))],
)
def test_a_preview_track_that_comes_first_is_passed_over(tmp_path, name, dispositions):
    small, large = write_video(tmp_path / "a.mp4", counting(2)), still(tmp_path / "b.mp4", SPHERE)
    flags = "-disposition:0", dispositions[0], "-disposition:1", dispositions[1]
    path = joined(tmp_path / name, small, large, *flags)
    assert (read(path) == SPHERE).all()
    assert (read(path, track=0) == counting(1)).all()


def test_a_second_track_in_an_unknown_codec_does_no_harm(tmp_path):
    other = write_video(tmp_path / "b.mp4", counting(2))
    path = joined(
        tmp_path / "v.mp4", still(tmp_path / "a.mp4", SPHERE), other, "-disposition:1", "0"
    )
    before, _, after = path.read_bytes().rpartition(b"avc1")
    path.write_bytes(before + b"none" + after)
    assert (read(path) == SPHERE).all()


def test_cover_art_that_comes_first_is_passed_over(tmp_path):
    path = still(tmp_path / "v.mp4", SPHERE)
    jpeg = ffmpeg("-i", path, "-frames:v", "1", "-f", "mjpeg", "-")
    cover = box(b"ilst", box(b"covr", box(b"data", struct.pack(">I4x", 13), jpeg)))
    tags = box(b"udta", box(b"meta", bytes(4), box(b"hdlr", bytes(8), b"mdir", bytes(13)), cover))
    before, _, movie = path.read_bytes().rpartition(b"moov")
    path.write_bytes(before[:-4] + box(b"moov", tags, movie))
    assert probe(path).chosen == 1
    assert (read(path) == SPHERE).all()


def test_two_tracks_of_one_size_are_refused_until_one_is_chosen(tmp_path):
    halves = still(tmp_path / "a.mp4", SPHERE + 9), still(tmp_path / "b.mp4", SPHERE)
    path = joined(tmp_path / "v.mp4", *halves)
    with pytest.raises(InputError, match=r"2 video tracks.*Stitch.*--track"):
        read(path, projection="eac", stereo="mono")
    with pytest.raises(InputError, match="are 0, 1"):
        read(path, track=2)
    assert (read(path, track=1) == SPHERE).all()


def test_a_recipe_without_the_newer_fields_is_read_as_it_was_made(tmp_path):
    """So that such a package is scored against the pictures that it encoded."""
    first = still(tmp_path / "a.mp4", SPHERE[::2, ::2])
    second = v2(still(tmp_path / "b.mp4", SPHERE), pose_deg=(90, 0, 0))
    video = probe(joined(tmp_path / "v.mkv", first, second))
    recipe = plan(video, "v.mkv", PrepareSettings(grid="1x1", size="96x48"))
    stored = recipe.model_dump_json(exclude={"track", "front_deg"}).encode()
    assert (recipe.track, recipe.front_deg) == (1, (90, 0, 0))
    assert (read_segment(video, recipe.parse(stored, "old"), 0).luma == SPHERE[::2, ::2]).all()
