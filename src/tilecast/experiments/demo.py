"""`tilecast demo`: the paper's comparison, over real HTTP."""

import asyncio
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from tilecast.client import remote
from tilecast.client.results import Run
from tilecast.client.stream import stream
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


def link_within_ladder(url: str) -> str:
    """A synthetic link that is too slow for the best quality, so that choices matter."""

    async def best_bps() -> int:
        async with remote.connected(remote.manifest_url(url), 1) as server:
            return (await server.files()).package.manifest.whole[0].bandwidth_bps

    return f"fluctuating:{max(1, round(asyncio.run(best_bps()) * 0.5 / 1000))}k,spread=0.2"


def compare(url: str, head: Source, bandwidth: Source, out: Path) -> Iterator[tuple[str, Run]]:
    for name, settings in CONTENDERS.items():
        yield name, stream(url, head=head, bandwidth=bandwidth, out=out / name, **settings)
