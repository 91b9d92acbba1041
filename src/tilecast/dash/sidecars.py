"""The tables that are stored beside the media, as NumPy `.npz` archives."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from typing import Any, ClassVar, Self
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from tilecast.arrays import Bools, Floats, Ints, Pixels
from tilecast.dash.manifest import Manifest
from tilecast.dash.recipe import Recipe
from tilecast.errors import InputError

# A block's MSE is one byte: 0, or steps of 0.31 dB from 0.001 to 255².
_LEAST_MSE = 1e-3
_MSE_STEP = np.log(255**2 / _LEAST_MSE) / 254
_MSE_OF_CODE = np.append(0, _LEAST_MSE * np.exp(np.arange(255) * _MSE_STEP)).astype(np.float32)
# A pattern matters only for blocks on the viewport's edge, so steps of 0.75 dB are enough.
_PATTERN_STEPS_PER_OCTAVE = 4
_LEAST_PATTERN = 2**-7
_RATE_STEPS_PER_OCTAVE = 24  # of the MSE that policies see: 0.13 dB


@dataclass(frozen=True, slots=True)
class Rates:
    """The size and distortion of each choice, for policies. Shapes: [segments, regions, QPs]."""

    size_bytes: Ints
    mse: Floats  # of luma, unweighted (HSMF-Net, Eq. 8)

    def to_bytes(self, is_packed: bool) -> bytes:
        return _pack_rates(self.size_bytes, self.mse, is_packed)

    @classmethod
    def parse(cls, data: bytes, recipe: Recipe, shape: tuple[int, ...], origin: object) -> Self:
        return cls(*_unpack_rates(data, recipe, shape, shape, origin))


@dataclass(frozen=True, slots=True)
class FallbackRates:
    """The size and distortion of the fallback, which is shown where a tile is missing."""

    size_bytes: Ints  # [segments]
    mse: Floats  # [segments, tiles]

    @classmethod
    def gather(cls, recipe: Recipe, manifest: Manifest, read: Callable[[str], bytes]) -> Self:
        """Compute the table from a package's media and error tables."""
        sizes, mse = [], []
        for segment in range(recipe.timeline.segments):
            sizes.append(len(read(manifest.fallback.segment_path(segment))))
            errors = Errors.parse(read(recipe.errors_path(segment)), recipe, manifest, segment)
            mse.append(_tile_means(errors.block_mse[len(manifest.layers) - 1], recipe))
        return cls(np.array(sizes), np.array(mse))

    def to_bytes(self, is_packed: bool) -> bytes:
        return _pack_rates(self.size_bytes, self.mse, is_packed)

    @classmethod
    def parse(cls, data: bytes, recipe: Recipe) -> Self:
        shape, origin = (
            (recipe.timeline.segments, len(recipe.tiling)),
            recipe.rates_path("fallback"),
        )
        return cls(*_unpack_rates(data, recipe, shape[:1], shape, origin))


@dataclass(frozen=True, slots=True)
class KeyRates:
    """The size of each shared key frame, and a tile's distortion if its key frame shows alone."""

    size_bytes: Ints  # [key frames]
    still_mse: Floats  # [segments, tiles, key levels]; 0 where the tile has no key frame

    def to_bytes(self, is_packed: bool) -> bytes:
        return _pack_rates(self.size_bytes, self.still_mse, is_packed)

    @classmethod
    def parse(cls, data: bytes, recipe: Recipe, key_frames: int) -> Self:
        shape = recipe.timeline.segments, len(recipe.tiling), len(recipe.key_levels)
        return cls(*_unpack_rates(data, recipe, (key_frames,), shape, recipe.rates_path("keys")))


def _pack_rates(size_bytes: Ints, mse: Floats, is_packed: bool) -> bytes:
    """A packed table has similar bytes side by side, so that it compresses to about half."""
    if not is_packed:
        return _pack(size_bytes=size_bytes.astype("<u4"), mse=mse.astype("<f2"))
    codes = np.rint(np.log2(1 + mse / _LEAST_MSE) * _RATE_STEPS_PER_OCTAVE)
    return _pack(
        size_planes=size_bytes.astype("<u4", "C")[..., None].view(np.uint8).T.copy(),
        mse_planes=np.diff(codes, axis=0, prepend=0)
        .astype("<i2", "C")[..., None]
        .view("u1")
        .T.copy(),
    )


def _unpack_rates(
    data: bytes, recipe: Recipe, sizes: tuple[int, ...], errors: tuple[int, ...], origin: object
) -> tuple[Ints, Floats]:
    """`sizes` and `errors` are the two arrays' shapes."""
    if not recipe.has_packed_tables:
        size_bytes = _unpack(data, "size_bytes", sizes, origin)
        return size_bytes.astype(np.int64), _unpack(data, "mse", errors, origin).astype(np.float64)

    def joined(name: str, shape: tuple[int, ...], kind: str) -> Ints:
        planes = _unpack(data, name, (np.dtype(kind).itemsize, *shape[::-1]), origin)
        return planes.T.astype(np.uint8, "C").view(kind)[..., 0].astype(np.int64)

    codes = joined("mse_planes", errors, "<i2").cumsum(axis=0)
    mse = _LEAST_MSE * (np.exp2(codes.clip(0, 1024) / _RATE_STEPS_PER_OCTAVE) - 1)
    return joined("size_planes", sizes, "<u4"), mse


def _tile_means(block_mse: Floats, recipe: Recipe) -> Floats:
    """Shapes: [frames, block rows, block columns] -> [tiles]."""
    if recipe.tiling.is_grid:  # its blocks are of one size, and its published tables can't change
        (rows, columns), (down, across) = recipe.tiling.shape, recipe.blocks_per_tile
        return block_mse.reshape(-1, rows, down, columns, across).mean(axis=(0, 2, 4)).ravel()
    blocks, tiles = recipe.block_grid, recipe.block_tiles.ravel()
    areas = np.outer(np.diff(blocks.y_edges), np.diff(blocks.x_edges)).ravel()
    return np.bincount(tiles, areas * block_mse.mean(axis=0).ravel()) / np.bincount(tiles, areas)


@dataclass(frozen=True, slots=True)
class Errors:
    """One segment's errors: in blocks for each frame, and in finer cells for the whole segment."""

    block_mse: Floats  # [layers, frames, block rows, block columns], weighted for the sphere
    pattern: Floats  # [layers, cell rows, cell columns]: a cell's MSE over that of its block
    stream_mse: Floats  # [streams], unweighted, in the manifest's order
    # With shared key frames, each level of them is one more layer: the key frame shown alone.
    still_mse: Floats  # [tiles, key levels], unweighted
    key_starts: Ints  # [tiles + 1]: where the key frame's span starts, or -1. The fallback is last.

    @classmethod
    def blank(cls, recipe: Recipe, manifest: Manifest, segment: int) -> Self:
        tiles, levels = len(manifest.tiles), len(recipe.key_levels)
        layers, frames = len(manifest.layers) + levels, len(recipe.timeline.frames_of(segment))
        return cls(
            np.zeros((layers, frames, *recipe.block_grid.shape), np.float32),
            np.zeros((layers, *recipe.cell_grid.shape), np.float32),
            np.zeros(len(manifest.layer_of), np.float32),
            np.zeros((tiles, levels), np.float32),
            np.full(tiles + 1, -1),
        )

    def to_bytes(self) -> bytes:
        steps = np.log(np.maximum(self.block_mse, 1e-9) / _LEAST_MSE) / _MSE_STEP
        codes = np.clip(np.rint(steps - self._dither()) + 1, 0, 255).astype(np.uint8)
        octaves = np.log2(np.maximum(self.pattern, _LEAST_PATTERN))
        keys = {
            "still_mse": self.still_mse.astype("<f4"),
            "key_starts": self.key_starts.astype("<i4"),
        }
        return _pack(
            # A block's error changes little from frame to frame, so differences compress well.
            block_changes=np.diff(codes, axis=1, prepend=np.uint8(0)),
            pattern=np.rint(octaves * _PATTERN_STEPS_PER_OCTAVE).astype(np.int8),
            stream_mse=self.stream_mse.astype("<f4"),
            **(keys if self.still_mse.size else {}),
        )

    @classmethod
    def parse(cls, data: bytes, recipe: Recipe, manifest: Manifest, segment: int) -> Self:
        blank, origin = cls.blank(recipe, manifest, segment), recipe.errors_path(segment)
        codes = _unpack(data, "block_changes", blank.block_mse.shape, origin).astype(np.uint8)
        for frame in range(1, codes.shape[1]):  # cumsum is far slower along a middle axis
            codes[:, frame] += codes[:, frame - 1]
        block_mse = _MSE_OF_CODE.take(codes)
        block_mse *= np.exp(blank._dither() * np.float32(_MSE_STEP))
        pattern = _unpack(data, "pattern", blank.pattern.shape, origin).astype(np.float32)
        pattern *= math.log(2) / _PATTERN_STEPS_PER_OCTAVE
        stream_mse = _unpack(data, "stream_mse", blank.stream_mse.shape, origin)
        still_mse, key_starts = blank.still_mse, blank.key_starts
        if still_mse.size:
            still_mse = _unpack(data, "still_mse", still_mse.shape, origin)
            key_starts = _unpack(data, "key_starts", key_starts.shape, origin)
        return cls(block_mse, np.exp(pattern, out=pattern), stream_mse, still_mse, key_starts)

    def _dither(self) -> Floats:
        """Each block's rounding offset. Without it, a flat picture's blocks all round one way."""
        rows, columns = self.block_mse.shape[-2:]
        golden_ratio = (1 + 5**0.5) / 2
        offsets = np.arange(rows * columns) * golden_ratio % 1 - 0.5
        return offsets.reshape(rows, columns).astype(np.float32)


@dataclass(frozen=True, slots=True)
class Maps:
    """Saliency and motion maps of the sphere, ten a second. Shapes: [times, rows, columns]."""

    RATE: ClassVar[int] = 10
    SHAPE: ClassVar[tuple[int, int]] = (32, 64)

    saliency: Pixels
    motion: Pixels
    saliency_source: str
    start_s: float = 0.0  # the time of the first map, on the reader's clock

    @classmethod
    def count(cls, duration_s: float) -> int:
        return math.ceil(duration_s * cls.RATE - 1e-6)

    def index(self, times_s: Floats) -> Ints:
        """The newest map at each time."""
        steps = np.floor((times_s - self.start_s) * self.RATE + 1e-6).astype(int)
        return np.clip(steps, 0, len(self.motion) - 1)

    def covers(self, times_s: Floats) -> Bools:
        steps = (times_s - self.start_s) * self.RATE
        return (steps >= 0) & (steps <= len(self.motion))

    def to_bytes(self) -> bytes:
        return _pack(saliency=self.saliency, motion=self.motion, source=self.saliency_source)

    @classmethod
    def parse(cls, data: bytes, duration_s: float, origin: object) -> Self:
        shape = (cls.count(duration_s), *cls.SHAPE)
        saliency, motion = (_unpack(data, name, shape, origin) for name in ("saliency", "motion"))
        return cls(saliency, motion, str(_unpack(data, "source", (), origin)))


def _pack(**arrays: Any) -> bytes:
    buffer = BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def _unpack(data: bytes, name: str, shape: tuple[int, ...], origin: object) -> NDArray[Any]:
    try:
        # The header is checked first, because a few bytes could unpack to gigabytes.
        with ZipFile(BytesIO(data)) as archive, archive.open(f"{name}.npy") as member:
            np.lib.format.read_magic(member)
            found, _, kind = np.lib.format.read_array_header_1_0(member)
            if found == shape and kind.itemsize <= (8 if shape else 1024):
                member.seek(0)
                return np.lib.format.read_array(member, allow_pickle=False)
    except (ValueError, LookupError, EOFError, BadZipFile, zlib.error):
        raise InputError(f"{origin} is damaged") from None
    raise InputError(f"{origin} belongs to another package")
