import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import poses
from tilecast.errors import InputError
from tilecast.sphere.grid import Region
from tilecast.sphere.tiling import Tiling
from tilecast.sphere.viewport import Viewport

counts = st.lists(st.integers(1, 12), min_size=1, max_size=6)
sizes = st.tuples(st.integers(96, 200), st.integers(48, 100)).map(lambda s: (2 * s[0], 2 * s[1]))
tilings = st.builds(lambda rows, size: Tiling.in_rows(rows, *size), counts, sizes)
few = settings(max_examples=12)
CAPPED = Tiling.in_rows([1, 8, 8, 1], 256, 128)
# Four tiles turn around a fifth, so no edge crosses the whole picture.
PINWHEEL = [(0, 0, 2, 1), (2, 0, 1, 2), (0, 1, 1, 2), (1, 1, 1, 1), (1, 2, 2, 1)]


def painted(tiling):
    """The tile of each pixel."""
    tiles = np.full((tiling.picture.height, tiling.picture.width), -1)
    for tile, region in enumerate(tiling.regions):
        assert (tiles[region.rows, region.columns] == -1).all()
        tiles[region.rows, region.columns] = tile
    return tiles


@few
@given(counts, sizes)
def test_each_row_has_its_number_of_nearly_equal_tiles_with_even_sides(rows, size):
    tiling = Tiling.in_rows(rows, *size)
    tiles = painted(tiling)
    assert tiles.shape == size[::-1]
    assert tiles.min() == 0
    lines = tiles[sorted({region.y for region in tiling.regions})]
    widths = [np.unique_counts(line).counts for line in lines]
    assert list(map(len, widths)) == rows
    assert max(map(np.ptp, widths)) <= 2
    assert not any(side % 2 for region in tiling.regions for side in region)
    assert Tiling.checked(tiling.regions) == tiling


@few
@given(tilings, st.integers(1, 4), st.integers(1, 8))
def test_each_block_lies_in_the_tile_that_it_is_given(tiling, down, across):
    blocks = tiling.pieces.split_by_size(down, across)
    heights, widths = np.diff(blocks.y_edges), np.diff(blocks.x_edges)
    assert min(*heights, *widths) > 0
    assert widths.max() <= -(-min(each.width + 2 for each in tiling.regions) // across)
    by_pixel = tiling.tiles_of(blocks).repeat(heights, axis=0).repeat(widths, axis=1)
    assert np.array_equal(by_pixel, painted(tiling))


@few
@given(tilings, poses)
def test_a_tiles_coverage_is_that_of_its_pixels_in_view(tiling, pose):
    _, _, width, height = tiling.picture
    view, latitudes = Viewport(), (0.5 - (np.arange(height) + 0.5) / height) * np.pi
    spans = view.spans(pose[None], latitudes)[0, :, None]
    u = ((np.arange(width) + 0.5) / width)[:, None]
    in_view = ((spans[..., 0] <= u) & (u < spans[..., 1])).any(axis=-1)
    areas = in_view * np.cos(latitudes)[:, None] * 2 * np.pi**2 / (width * height)
    expected = np.bincount(painted(tiling).ravel(), areas.ravel())
    covered = tiling.by_tile(view.coverage(pose[None], tiling.pieces))[0]
    assert covered == pytest.approx(expected, abs=0.04)


@few
@given(tilings)
def test_sphere_factors_turn_the_tiles_areas_into_solid_angles(tiling):
    areas = np.bincount(painted(tiling).ravel()) / tiling.picture.area * 2 * np.pi**2
    solid_angles = tiling.by_tile(tiling.pieces.solid_angles())
    assert tiling.sphere_factors() * areas == pytest.approx(solid_angles)
    assert solid_angles.sum() == pytest.approx(4 * np.pi)


@few
@given(st.integers(1, 6), st.integers(1, 12), sizes)
def test_steps_on_a_grid_count_columns_and_rows(rows, columns, size):
    row, column = np.indices((rows, columns)).reshape(2, -1, 1)
    across = np.minimum((column - column.T) % columns, (column.T - column) % columns)
    steps = Tiling.even(rows, columns, *size).steps_to(np.ones(rows * columns, bool))
    assert np.array_equal(steps, np.stack([across, abs(row - row.T)], axis=-1))


def test_a_cap_is_centred_on_its_pole_and_next_to_the_whole_row_below():
    assert np.degrees(CAPPED.centres_rad[[0, -1], 1]) == pytest.approx([90, -90])
    assert np.degrees(CAPPED.centres_rad[1]) == pytest.approx([-157.5, 22.5])
    steps = CAPPED.steps_to(np.arange(18) == 0)[:, 0]
    assert steps.tolist() == [[0, 0]] + [[0, 1]] * 8 + [[0, 2]] * 8 + [[0, 3]]


def test_only_a_grid_has_a_shape():
    assert Tiling.in_rows([3, 3], 96, 48).shape == (2, 3)
    with pytest.raises(InputError, match="not in rows and columns"):
        _ = CAPPED.shape


def test_any_rectangles_that_cover_the_picture_are_a_tiling():
    tiling = Tiling.checked(Region(*each) for each in PINWHEEL)
    assert tiling.by_tile(np.arange(9).reshape(3, 3)).tolist() == [0 + 1, 2 + 5, 3 + 6, 4, 7 + 8]
    assert np.flatnonzero(tiling.within(Region(0, 1, 3, 2))).tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    "regions",
    [[], PINWHEEL[1:], [*PINWHEEL, (1, 1, 0, 0)], [*PINWHEEL[:3], (0, 0, 1, 1), PINWHEEL[4]]],
    ids=["none", "a gap", "an empty tile", "an overlap as large as the gap"],
)
def test_other_rectangles_are_not(regions):
    assert Tiling.checked(Region(*each) for each in regions) is None
