"""The index page: each package, with the quality of its tiles over time."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np

from tilecast.dash.package import PackageFolder
from tilecast.errors import InputError
from tilecast.pages.render import render
from tilecast.pages.scene import Scene, Tiles, Track
from tilecast.quality.wspsnr import decibels
from tilecast.server.catalog import Catalog, url_path

MOST_CELLS = 2000  # segments times tiles, for each package; a longer one is sampled
SHADED_DB = (28, 48)


def index_page(catalog: Catalog) -> str:
    packages = {}
    for name, path in catalog.packages().items():
        with suppress(InputError):  # one damaged package should not hide the rest
            folder = PackageFolder(path)
            packages[name] = folder.package, _scene(folder)
    return render(Path(__file__).with_name("index.html"), packages=packages, url_path=url_path)


def _scene(folder: PackageFolder) -> Scene:
    package = folder.package
    timeline, tiling = package.manifest.timeline, package.manifest.tiling
    rates = package.rates("tiles", folder.read(package.recipe.rates_path("tiles")))
    stride = math.ceil(timeline.segments * len(tiling) / MOST_CELLS)
    psnr_db = decibels(rates.mse[::stride]).transpose(2, 0, 1)
    shades = np.interp(psnr_db, SHADED_DB, (0, 1)).round(2)

    def track(quality: int, qp: int) -> Track:
        changes = [
            Tiles(
                step=step, labels=[f"{db:.0f}" for db in row], shades=shades[quality, step].tolist()
            )
            for step, row in enumerate(psnr_db[quality])
        ]
        rate_mbps = rates.size_bytes[..., quality].sum() * 8e-6 / timeline.duration_s
        return Track(name=f"QP {qp}, {rate_mbps:.2f} Mb/s", changes=changes)

    return Scene(
        regions=tiling.regions,
        step_s=stride * timeline.segment_s,
        captions=[f"{timeline.start_s(s):.1f} s" for s in range(0, timeline.segments, stride)],
        legend="Each tile's PSNR, in dB.",
        tracks=[track(*each) for each in enumerate(package.recipe.qps)],
    )
