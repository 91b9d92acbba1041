"""The CMCD headers (CTA-5004) of a player's requests."""

import secrets
from itertools import chain

from tilecast.client.player.player import Player
from tilecast.client.player.requests import Request
from tilecast.dash import cmcd
from tilecast.dash.manifest import Manifest
from tilecast.dash.package import MANIFEST


class CmcdReporter:
    def __init__(self, manifest: Manifest, player: Player) -> None:
        self._timeline, self._player = manifest.timeline, player
        self._id = secrets.token_urlsafe(8)  # shorter than a UUID, as every request pays for it
        streams = *chain(*manifest.tiles), *manifest.whole, *manifest.bases, manifest.spare
        self._initializations = {each.initialization for each in streams if each}
        self._stalled_s = 0.0

    def headers(self, request: Request) -> dict[str, str]:
        playback, now_s = self._player.playback, self._player.connections.link.now_s
        stalled_s = playback.stalled_s(now_s)
        was_starved, self._stalled_s = stalled_s > self._stalled_s, stalled_s
        is_waiting = not self._player.buffer_s()
        state: dict[str, cmcd.Value] = {"su": is_waiting}
        if request.media:
            # The standard has both rounded to hundreds.
            state["bl"] = 100 * round(self._player.buffer_s() * 10)
            state["mtp"] = 100 * round(self._player.throughput.rate_bps / 1e5)
        status: dict[str, cmcd.Value] = {"bs": was_starved}
        about: dict[str, cmcd.Value] = {"sid": self._id}
        if request.path == MANIFEST:
            about |= {"sf": "d", "st": "v"}
        texts = map(cmcd.written, [self._object(request), state, about, status])
        return {name: text for name, text in zip(cmcd.HEADERS, texts, strict=True) if text}

    def _object(self, request: Request) -> dict[str, cmcd.Value]:
        if request.key is not None:
            return {"ot": "v"}
        if request.media is None:
            kind = "i" if request.path in self._initializations else "o"
            return {"ot": "m" if request.path == MANIFEST else kind}
        return {
            "br": round(request.media.stream.bandwidth_bps / 1000),
            "d": round(1000 * self._timeline.length_s(request.segment)),
            "ot": "v",
        }
