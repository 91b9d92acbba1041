"""Packages whose rows have their own numbers of tiles."""

import numpy as np
import pytest

import tilecast
from helpers import TINY
from tilecast.client.abr.registry import POLICIES
from tilecast.dash.foreign import read_foreign
from tilecast.dash.package import PackageFolder
from tilecast.dash.tables import tables_of
from tilecast.encoding.settings import PrepareSettings
from tilecast.errors import InputError


@pytest.fixture(scope="module")
def uneven(scene, tmp_path_factory):
    """Its rows of 6 and 7 have edges only 4 pixels apart."""
    settings = {"grid": "1,6,7,2", "qps": "22,42", "size": "192x96", "segment_s": 0.2}
    folder = tmp_path_factory.mktemp("packages") / "uneven"
    return tilecast.prepare(scene, folder, duration_s=0.4, **TINY | settings)


def test_each_policy_plays_them_and_the_table_matches_the_pixels(uneven, scene, tmp_path):
    session, gaps_db = {"head": "synthetic", "bandwidth": "1M", "predictor": "static"}, []
    for policy in POLICIES:
        run = tilecast.stream(uneven, policy=policy, out=tmp_path / policy, **session)
        exact = tilecast.score(tmp_path / policy, scene, jobs=1)
        gaps_db.append(np.subtract(exact.segments, [row.ws_psnr_db for row in run.segments]))
    assert np.abs(gaps_db).mean() <= 0.03
    assert np.abs(gaps_db).max() <= 0.1


def test_their_mpd_also_reads_as_another_tools(scene, tmp_path):
    settings = {"grid": "1,6,7,2", "size": "192x96", "keys": "segment", "duration_s": 0.1}
    uneven = tilecast.prepare(scene, tmp_path, **TINY | settings)
    manifest = read_foreign((uneven / "manifest.mpd").read_bytes(), "it", "http://a.test/")
    assert manifest.tiling == PackageFolder(uneven).package.manifest.tiling
    assert np.unique_counts([y for _, y, *_ in manifest.tiling.regions])[1].tolist() == [1, 6, 7, 2]


def test_the_fallbacks_errors_in_the_tiles_add_up_to_its_error_in_the_picture(uneven):
    folder = PackageFolder(uneven)
    tables, manifest, recipe = tables_of(folder), folder.package.manifest, folder.package.recipe
    by_tile = tables.fallback(tables.rates("tiles", {}), {}).mse[0]
    whole = np.load(uneven / recipe.errors_path(0))["stream_mse"][-1]
    areas = [each.area for each in manifest.tiling.regions]
    assert np.average(by_tile, weights=areas) == pytest.approx(whole, rel=0.03)


@pytest.mark.parametrize(
    ("given", "grid"),
    [
        ("4x8", (4, 8)),
        ((4, 8), (4, 8)),
        ("8,8,8,8", (4, 8)),
        ("4,8", "4,8"),
        ([4, 8], (4, 8)),
        ([1, 8, 1], "1,8,1"),
        ("1, 8, 8, 1", "1,8,8,1"),
    ],
)
def test_a_pair_is_rows_by_columns_and_more_numbers_count_each_row(given, grid):
    assert PrepareSettings.checked(grid=given).grid == grid


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ("1,0,1", "at least 1"),
        ("", "write it like"),
        ([], "write it like"),
        ("1,,8", "write it like"),
        ([4], "write it like"),
        ("2000,1,2000", "limit is 2048 tiles"),
    ],
)
def test_bad_counts_are_refused(grid, cause):
    with pytest.raises(InputError, match=cause):
        PrepareSettings.checked(grid=grid)
