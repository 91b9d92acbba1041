"""`tilecast demo`: the paper's comparison and Tilecast's own policy, over real HTTP."""

import asyncio
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from tilecast.client.api import stream
from tilecast.client.drivers import remote
from tilecast.client.metrics.results import Run
from tilecast.dash.manifest import Manifest
from tilecast.traces.read import Source

CONTENDERS: dict[str, dict[str, Any]] = {
    "monolithic": {"policy": "monolithic"},
    "ilp-static": {"policy": "ilp", "predictor": "static"},
    "ilp-hsmf": {"policy": "ilp", "predictor": "hsmf"},
    "expected": {"policy": "expected", "predictor": "heatmap"},
}


def unused_folder(parent: Path) -> Path:
    """`demo-1`, or the first after it that is free: earlier results are kept."""
    return next(path for n in count(1) if not (path := parent / f"demo-{n}").exists())


def manifest_at(url: str) -> Manifest:
    async def read() -> Manifest:
        async with remote.connected(remote.manifest_url(url), 1) as server:
            return (await server.files()).package.manifest

    return asyncio.run(read())


def link_within_ladder(manifest: Manifest) -> str:
    """A synthetic link that is too slow for the best quality, so that choices matter."""
    rate_kbps = max(1, round(manifest.ladders("whole")[0][0].bandwidth_bps * 0.25 / 1000))
    return f"fluctuating:{rate_kbps}k,spread=0.2"


def compare(
    url: str, manifest: Manifest, head: Source, bandwidth: Source, out: Path
) -> Iterator[tuple[str, Run]]:
    # The usual target would have the paper's policies spend a short video filling their buffer.
    target_s = manifest.timeline.segment_s + 0.3
    for name, settings in CONTENDERS.items():
        own = settings if name == "expected" else settings | {"buffer_target_s": target_s}
        yield name, stream(url, head=head, bandwidth=bandwidth, out=out / name, **own)
